//! A window's outline and plan. Work that comes back in just the same shapes and places also keeps its programs.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock, OnceLock};

use cumo_ir::Result;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::budget::{allows_fusing, fusion_is_on};
use super::fingerprint::Fingerprint;
use super::lowering::Lowered;
use super::updates::Target;
use super::window::Window;
use crate::plan::{self, Id, Outline, Plan};

/// The items of all kept windows together, at some 400 bytes each.
const MAX_KEPT_ITEMS: usize = 1 << 13;
/// A window is kept if it comes again while it is among so many, so a loop over rows keeps none. Each takes an arbitrary
/// place, which lets in a longer round bit by bit.
const RECENT_WINDOWS: usize = 64;

pub struct Prepared {
    pub outline: Outline,
    pub plan: Arc<Plan>,
    fingerprint: Box<[usize]>,
    /// For each item, the launch whose last kernel has it as its first output. It is empty unless the window is kept.
    launches: Box<[OnceLock<Box<Lowered>>]>,
}

struct Cache {
    /// By the digests of their fingerprints.
    kept: FxHashMap<u64, Arc<Prepared>>,
    items: usize,
    recent: [u64; RECENT_WINDOWS],
    meetings: u64,
}

static CACHE: LazyLock<Mutex<Cache>> =
    LazyLock::new(|| Mutex::new(Cache { kept: FxHashMap::default(), items: 0, recent: [0; _], meetings: 0 }));

impl Prepared {
    pub fn of(window: &Window, target: Target) -> Result<Arc<Prepared>> {
        let (is_fusing, mut room) = (fusion_is_on(), Fingerprint::default());
        let mut recurring = None;
        if let Some(fingerprint) = room.take(window, is_fusing, target) {
            let (digest, mut cache) = (FxBuildHasher.hash_one(fingerprint), CACHE.lock());
            if let Some(kept) = cache.kept.get(&digest).filter(|kept| *kept.fingerprint == *fingerprint) {
                return Ok(kept.clone());
            }
            recurring = cache.has_met(digest).then_some((digest, fingerprint));
        }
        let mut outline = window.outline(is_fusing, target);
        outline.may_fuse = is_fusing && allows_fusing(window, &outline)?;
        let plan = plan::for_outline(&outline);
        // One that the budget has refused must be able to ask again.
        let Some((digest, fingerprint)) = recurring.filter(|_| outline.may_fuse == is_fusing) else {
            return Ok(Arc::new(Prepared { outline, plan, fingerprint: Box::default(), launches: Box::default() }));
        };
        let launches = window.items.iter().map(|_| OnceLock::new()).collect();
        let prepared = Arc::new(Prepared { outline, plan, fingerprint: fingerprint.into(), launches });
        CACHE.lock().keep(digest, &prepared);
        Ok(prepared)
    }

    /// Where a launch is kept, if it may be.
    pub fn launch(&self, first_output: Id) -> Option<&OnceLock<Box<Lowered>>> {
        self.launches.get(first_output)
    }
}

impl Cache {
    fn has_met(&mut self, digest: u64) -> bool {
        let has_met = self.recent.contains(&digest);
        self.meetings += 1;
        self.recent[FxBuildHasher.hash_one((digest, self.meetings)) as usize % RECENT_WINDOWS] = digest;
        has_met
    }

    fn keep(&mut self, digest: u64, prepared: &Arc<Prepared>) {
        if self.items + prepared.launches.len() > MAX_KEPT_ITEMS {
            self.kept.clear();
            self.items = 0;
        }
        self.items += prepared.launches.len();
        self.kept.insert(digest, prepared.clone());
    }
}
