//! What a kernel would hold, given the cuts made so far.

use rustc_hash::FxHashSet;

use super::cuts::Cuts;
use super::outline::{Edge, Id, Kind, Reading};
use super::routes::{Form, Mode, Route};

/// These bound the time to compile a kernel, its parameters, and the depth of recursion.
const MAX_OPS: usize = 72;
const MAX_STEPS: usize = 200;
const MAX_SHIFTS: usize = 12;
/// An index list is loaded, widened, scaled and added.
const STEPS_OF_A_LIST: usize = 5;
const _: () = assert!(MAX_STEPS <= cumo_ir::MAX_STEPS && MAX_SHIFTS <= cumo_ir::MAX_SHIFTS);

#[derive(Default)]
pub struct Body {
    /// The entries that it computes, its results among them.
    pub members: Vec<(Id, Route)>,
    /// The stored entries that it reads.
    pub loads: Vec<(Id, Route)>,
    pub ops: usize,
    pub shifts: usize,
    steps: usize,
    accesses: usize,
    /// For one position, in additions.
    pub cost: f32,
    /// Whether it reads anything of about its own size.
    pub streams_memory: bool,
}

impl Body {
    /// Of one kernel with all these results. Where it needs one of them at its own positions, it does not load that.
    pub fn of(cuts: &Cuts<'_>, results: &[Id]) -> Body {
        let entries = &cuts.outline.entries;
        let (mut body, mut seen) = (Body { accesses: results.len(), ..Body::default() }, FxHashSet::default());
        let mut waiting: Vec<_> = results.iter().map(|&id| (id, Route::IDENTITY)).collect();
        seen.extend(results.iter().map(|&id| (id, 0)));
        while let Some((id, route)) = waiting.pop() {
            let (entry, form) = (&entries[id], cuts.forms[id]);
            body.compute(cuts, id, route);
            route.descend(id, entry, form, |edge, route| {
                if seen.insert((edge.source, route.path)) {
                    body.accesses += usize::from(edge.index_lists);
                    body.steps += usize::from(edge.index_lists) * (STEPS_OF_A_LIST + 3);
                    if cuts.is_stored(edge.source) {
                        body.load(cuts, edge, route);
                    } else {
                        waiting.push((edge.source, route));
                    }
                }
            });
            let blocks = entry.edges.iter().filter(|edge| edge.reading == Reading::Block && form != Form::Select);
            body.loads.extend(blocks.map(|edge| (edge.source, Route { mode: Mode::Flat, path: 1, share: 0 })));
        }
        body
    }

    fn compute(&mut self, cuts: &Cuts<'_>, id: Id, route: Route) {
        let (entry, form) = (&cuts.outline.entries[id], cuts.forms[id]);
        let ops = match (entry.kind, form) {
            (Kind::Reduce { terms, .. }, Form::Unrolled) => usize::from(terms),
            _ => 1,
        };
        let generated = usize::from(entry.generated) * ops;
        let lists_of_target = if let Kind::Update { scatters: true, .. } = entry.kind { 3 } else { 0 };
        self.members.push((id, route));
        self.ops += ops;
        self.steps += 2 * ops
            + usize::from(entry.scalars)
            + usize::from(entry.conversions) * ops
            + 4 * generated
            + STEPS_OF_A_LIST * lists_of_target;
        // A sum starts from a zero and ends in a cast, and a gather's displacement may be scaled on its way through.
        self.steps += 2 * (usize::from(form == Form::Unrolled) + usize::from(route.mode == Mode::Flat));
        self.accesses += generated + lists_of_target;
        self.shifts += usize::from(entry.kind == Kind::Roll || form == Form::Select);
        self.cost += (usize::from(entry.cost) * ops + 2 * generated) as f32;
    }

    fn load(&mut self, cuts: &Cuts<'_>, edge: &Edge, route: Route) {
        let is_streamed = route.share <= 1 && self.loads.iter().all(|&(other, _)| other != edge.source);
        self.cost += if is_streamed { cuts.outline.entries[edge.source].read_price(cuts.outline.prices) } else { 1.0 };
        self.streams_memory |= is_streamed;
        self.loads.push((edge.source, route));
        self.accesses += 1;
        // A displacement may have to be scaled for it.
        self.steps += if route.mode == Mode::Flat { 3 } else { 1 };
    }

    pub fn fits(&self, cuts: &Cuts<'_>) -> bool {
        self.fits_with(&Body::default(), cuts)
    }

    /// Whether one kernel has room for both.
    pub fn fits_with(&self, other: &Body, cuts: &Cuts<'_>) -> bool {
        self.ops + other.ops <= MAX_OPS
            && self.steps + other.steps <= MAX_STEPS
            && self.shifts + other.shifts <= MAX_SHIFTS
            && self.accesses + other.accesses <= cuts.outline.max_accesses
    }
}
