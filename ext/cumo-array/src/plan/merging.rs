//! Joining kernels that run over the same shape and touch the same memory or formula, so that it is read or computed once.

use super::body::Body;
use super::cuts::{Cuts, Features};
use super::outline::{Id, Kind};

/// How many kernels one may pass to join an earlier one. Further back, it would rarely keep its chance to run in place.
pub const REACH: usize = 4;

pub struct Group {
    /// In the order in which they were recorded.
    pub results: Vec<Id>,
    pub body: Body,
    pub features: Features,
    pub is_epilogue: bool,
}

/// A group for each kernel, in the order in which they run.
pub fn groups(cuts: &Cuts<'_>, features: &[Features]) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for id in (0..features.len()).filter(|&id| cuts.reasons[id].is_some()) {
        let body = Body::of(cuts, &[id]);
        let mut alone = Some(Group { results: vec![id], body, features: features[id], is_epilogue: false });
        for earlier in groups.iter_mut().rev().take(REACH) {
            let Some(later) = alone.as_ref().filter(|_| cuts.outline.may_fuse) else { break };
            let depends = later.body.loads.iter().any(|(source, _)| earlier.results.contains(source));
            if let Some(joined) = (depends || share_memory(earlier, later) || share_work(earlier, later))
                .then(|| join(cuts, earlier, later))
                .flatten()
            {
                (*earlier, alone) = (joined, None);
            } else if depends {
                break;
            }
        }
        groups.extend(alone);
    }
    groups
}

fn share_memory(one: &Group, other: &Group) -> bool {
    let mut streamed = one.body.loads.iter().filter(|(_, route)| route.share <= 1);
    streamed.any(|(source, _)| other.body.loads.iter().any(|(other, _)| other == source))
}

fn share_work(one: &Group, other: &Group) -> bool {
    one.body.members.iter().any(|member| member.1.covers_much() && other.body.members.contains(member))
}

fn join(cuts: &Cuts<'_>, earlier: &Group, later: &Group) -> Option<Group> {
    let (entries, results) = (&cuts.outline.entries, [&earlier.results[..], &later.results[..]].concat());
    let folds: Vec<Id> = results.iter().copied().filter(|&id| !cuts.is_elementwise(id)).collect();
    let run_alike = |one: Id, other: Id| match (entries[one].kind, entries[other].kind) {
        (Kind::Reduce { along, order, .. }, Kind::Reduce { along: its_along, order: its_order, .. }) => {
            along == its_along && order.suits(its_order)
        }
        _ => false,
    };
    let is_possible = results.iter().all(|&id| cuts.space_of(id) == cuts.space_of(results[0]))
        && folds.len() <= cumo_ir::MAX_FOLDS
        && folds.iter().all(|&one| folds.iter().all(|&other| run_alike(one, other)))
        && later.body.loads.iter().all(|(source, _)| !folds.contains(source))
        && results.iter().all(|&id| cuts.admits(id, earlier.features, later.features));
    let body = is_possible.then(|| Body::of(cuts, &results))?;
    let features = Features {
        rows: earlier.features.rows.or(later.features.rows),
        has_shifts: earlier.features.has_shifts || later.features.has_shifts,
    };
    let reads_own_results = body.loads.iter().any(|(source, _)| results.contains(source));
    (body.fits(cuts) && !reads_own_results).then_some(Group { results, body, features, is_epilogue: false })
}
