//! Planning: cutting a window of recorded work into kernels, and saying when each value's memory is free again.
//!
//! A plan is a pure function of an [`Outline`]. Nothing here sees an element, a block or a device.

mod body;
mod cache;
mod cuts;
mod epilogues;
mod merging;
mod outline;
mod routes;

pub use cache::{for_outline, has_recurred};
use cuts::Cuts;
pub use cuts::Reason;
pub use outline::*;
pub use routes::{Form, Mode};

pub struct Plan {
    /// One for each entry.
    pub forms: Vec<Form>,
    pub kernels: Vec<Kernel>,
}

pub struct Kernel {
    /// What it stores, and why.
    pub outputs: Vec<(Id, Reason)>,
    /// All that it computes, in the order of recording.
    pub members: Vec<Id>,
    /// The stored values that it reads.
    pub sources: Vec<Id>,
    /// The sources that nothing is expected to read after it. It may overwrite them.
    pub releases: Vec<Id>,
    /// The members that nothing waits for after it, each with whether a good part of it has been computed.
    pub retires: Vec<(Id, bool)>,
    /// It works on the results of the reductions just before it, one by one, and can share their launch.
    pub is_epilogue: bool,
}

/// The kernels that are launched, each with its epilogue.
pub fn launches(kernels: &[Kernel]) -> impl Iterator<Item = (&Kernel, Option<&Kernel>)> {
    kernels.chunk_by(|_, next| next.is_epilogue).map(|launch| (&launch[0], launch.get(1)))
}

impl Plan {
    pub fn of(outline: &Outline) -> Plan {
        let ((cuts, features), entries) = (Cuts::of(outline), &outline.entries);
        let mut groups = merging::groups(&cuts, &features);
        epilogues::attach(&cuts, &mut groups);
        let (mut last_kernel, mut is_loaded, mut is_covered) =
            (vec![0; entries.len()], vec![false; entries.len()], vec![false; entries.len()]);
        for (position, group) in groups.iter().enumerate() {
            for &(id, route) in group.body.members.iter().chain(&group.body.loads) {
                last_kernel[id] = position;
                is_covered[id] |= route.covers_much();
            }
            group.body.loads.iter().for_each(|&(id, _)| is_loaded[id] = true);
        }
        // What stays pending still needs its operands.
        let mut is_needed: Vec<bool> = entries.iter().map(|entry| entry.future >= Future::Likely).collect();
        for id in (0..entries.len()).rev() {
            if is_needed[id] && !cuts.is_stored(id) {
                entries[id].edges.iter().for_each(|edge| is_needed[edge.source] = true);
            }
        }
        let is_output =
            |id: Id| cuts.reasons[id].is_some() && (is_needed[id] || is_loaded[id] || !cuts.is_elementwise(id));
        let kernel = |(position, group): (usize, &merging::Group)| {
            let (members, sources) = (distinct(&group.body.members), distinct(&group.body.loads));
            let ends_here = |&id: &Id| last_kernel[id] == position && !is_needed[id];
            let outputs = group.results.iter().filter(|&&id| is_output(id));
            let retired = members.iter().copied().filter(ends_here).filter(|&id| !is_output(id));
            Kernel {
                outputs: outputs.filter_map(|&id| Some((id, cuts.reasons[id]?))).collect(),
                releases: sources
                    .iter()
                    .copied()
                    .filter(ends_here)
                    .filter(|&id| entries[id].future == Future::Never)
                    .collect(),
                retires: retired.map(|id| (id, is_covered[id])).collect(),
                members,
                sources,
                is_epilogue: group.is_epilogue,
            }
        };
        Plan { kernels: groups.iter().enumerate().map(kernel).collect(), forms: cuts.forms }
    }
}

fn distinct<T>(uses: &[(Id, T)]) -> Vec<Id> {
    let mut ids: Vec<Id> = uses.iter().map(|&(id, _)| id).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}
