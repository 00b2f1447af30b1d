//! Finding the elementwise kernels that can run at the end of a reduction's, such as a product's bias and activation.

use super::cuts::Cuts;
use super::merging::{Group, REACH};
use super::outline::{Id, Kind};
use super::routes::Mode;

/// An epilogue takes about this many times as long as a kernel of its own, since most threads are idle by then.
const SLOWDOWN: f32 = 16.0;

/// Marks the epilogues, and moves each to just after its reductions.
pub fn attach(cuts: &Cuts<'_>, groups: &mut [Group]) {
    if !cuts.outline.may_fuse || !cuts.outline.prices.has_epilogues {
        return;
    }
    for position in 0..groups.len() {
        let (own, later) = groups[position..].split_first_mut().expect("it is in range");
        let is_ready = |next: usize| later[..next].iter().all(|between| !reads(&later[next], between));
        if let Some(next) = (0..later.len().min(REACH)).find(|&next| can_end(cuts, own, &later[next]) && is_ready(next))
        {
            later[next].is_epilogue = true;
            later[..=next].rotate_right(1);
        }
    }
}

fn reads(later: &Group, earlier: &Group) -> bool {
    later.body.loads.iter().any(|(source, _)| earlier.results.contains(source))
}

fn can_end(cuts: &Cuts<'_>, reductions: &Group, next: &Group) -> bool {
    let Cuts { outline, .. } = cuts;
    let is_fold = |id: Id| matches!(outline.entries[id].kind, Kind::Reduce { .. }) && !cuts.is_elementwise(id);
    let mut taken = next.body.loads.iter().filter(|(source, _)| reductions.results.contains(source));
    let size = 4f32.powi(outline.entries[next.results[0]].magnitude.into());
    reads(next, reductions)
        && taken.all(|&(source, route)| is_fold(source) && route.mode == Mode::Identity)
        && next.results.iter().all(|&id| cuts.is_elementwise(id))
        && next.features.rows.is_none()
        && !next.features.has_shifts
        && SLOWDOWN * size * next.body.cost <= outline.prices.launch as f32
        && reductions.body.fits_with(&next.body, cuts)
}
