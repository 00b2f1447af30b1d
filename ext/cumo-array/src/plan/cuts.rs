//! Deciding which values are stored. All others are computed inside the kernels that use them.
//!
//! A pass from the oldest entry weighs computing again against storing, and keeps kernels within their limits. A pass
//! from the newest then knows every kernel that needs a value, and stores what one of them cannot take in.

use smallvec::SmallVec;

use super::body::Body;
use super::outline::{Edge, Future, Id, Kind, Outline, Reading};
use super::routes::{Form, Mode, Route};

/// A formula of more ops than this is not repeated for several views, however cheap: the kernel would grow too long.
const MAX_REPEATED_OPS: usize = 8;
/// Reading a little more than all of a value, such as a row besides the whole, does not count as repeating it.
const TOLERATED_DEMAND: f32 = 1.3;
/// Computing this share of a value twice costs next to nothing.
const GLANCE: f32 = 1.0 / 32.0;
/// A million elements, which outgrow a processor's own cache.
const LARGE_MAGNITUDE: u8 = 10;

/// Why a value is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Wanted,
    OwnKernel,
    ReadAsBlock,
    Extracted,
    UsedLater,
    Repeated,
    Shared,
    TooLarge,
    Rearranged,
    Unfused,
}

impl Reason {
    pub fn text(self) -> &'static str {
        match self {
            Reason::Wanted => "it is asked for",
            Reason::OwnKernel => "it needs a kernel of its own",
            Reason::ReadAsBlock => "a routine or a write needs it in memory",
            Reason::Extracted => "it is a small part of an array that may be overwritten",
            Reason::UsedLater => "later work is expected to use it",
            Reason::Repeated => "computing it for each view or broadcast would cost more",
            Reason::Shared => "several kernels use it",
            Reason::TooLarge => "the kernel that uses it would be too large",
            Reason::Rearranged => "the kernel that uses it cannot compute it in the order that it needs",
            Reason::Unfused => "the compile budget is spent",
        }
    }
}

pub struct Cuts<'a> {
    pub outline: &'a Outline,
    pub forms: Vec<Form>,
    pub reasons: Vec<Option<Reason>>,
    /// For each entry, the edges that lead to it, with their users.
    users: Vec<SmallVec<[(Id, Edge); 2]>>,
    /// It costs less to compute than to load, and holds nothing large.
    is_cheap: Vec<bool>,
    /// It follows from fold steps, and so is the same all along a row.
    is_row_statistic: Vec<bool>,
}

/// What a kernel has taken in, of the things that exclude each other.
#[derive(Clone, Copy, Default)]
pub struct Features {
    pub rows: Option<u32>,
    pub has_shifts: bool,
}

impl<'a> Cuts<'a> {
    /// With the features of the kernel of each stored entry.
    pub fn of(outline: &'a Outline) -> (Cuts<'a>, Vec<Features>) {
        let count = outline.entries.len();
        let mut users = vec![SmallVec::new(); count];
        for (id, entry) in outline.entries.iter().enumerate() {
            entry.edges.iter().for_each(|edge| users[edge.source].push((id, *edge)));
        }
        let mut may_be_fold_step = vec![outline.may_fuse; count];
        loop {
            let mut cuts = Cuts {
                outline,
                forms: vec![Form::Plain; count],
                reasons: vec![None; count],
                users: users.clone(),
                is_cheap: vec![false; count],
                is_row_statistic: vec![false; count],
            };
            let pending = || (0..count).filter(|&id| outline.entries[id].kind != Kind::Stored);
            pending().for_each(|id| cuts.forms[id] = cuts.form_for(id, may_be_fold_step[id]));
            pending().for_each(|id| cuts.weigh(id));
            let features = cuts.check_from_newest();
            // The entries between such a fold and its users were weighed as if it were a step, so start again.
            let failed = pending().filter(|&id| cuts.forms[id] == Form::FoldStep && cuts.is_stored(id));
            // A fold of another's results, as the softmax of a product is, may have failed only because that one did.
            let (later, first): (Vec<Id>, _) =
                failed.partition(|&id| outline.entries[id].edges.iter().any(|edge| cuts.is_row_statistic[edge.source]));
            if first.is_empty() && later.is_empty() {
                return (cuts, features);
            }
            if first.is_empty() { later } else { first }.into_iter().for_each(|id| may_be_fold_step[id] = false);
        }
    }

    pub fn is_stored(&self, id: Id) -> bool {
        self.reasons[id].is_some() || self.outline.entries[id].kind == Kind::Stored
    }

    /// Whether it gives one element for each position of its kernel, and so can be a step of another's.
    pub fn is_elementwise(&self, id: Id) -> bool {
        matches!(self.outline.entries[id].kind, Kind::Map | Kind::Extract | Kind::Roll) || self.forms[id] != Form::Plain
    }

    /// The shape that its kernel runs over.
    pub fn space_of(&self, id: Id) -> u32 {
        if self.is_elementwise(id) { self.outline.entries[id].shape } else { self.outline.entries[id].space }
    }

    fn form_for(&self, id: Id, may_be_fold_step: bool) -> Form {
        let entry = &self.outline.entries[id];
        match entry.kind {
            Kind::Reduce { rows: Some(_), .. } if may_be_fold_step && entry.future < Future::Likely => Form::FoldStep,
            Kind::Reduce { terms: 1.., .. } if self.outline.may_fuse => Form::Unrolled,
            Kind::Update { box_divisor: Some(divisor), .. }
                if self.outline.may_fuse
                    && entry.magnitude >= self.outline.prices.least_chosen_magnitude
                    && (divisor <= 2 || self.is_being_built(id)) =>
            {
                Form::Select
            }
            _ => Form::Plain,
        }
    }

    /// Whether an update's old values are in no block yet, as with the parts of a join, so that none can be written in place.
    fn is_being_built(&self, id: Id) -> bool {
        let is_unstored =
            |base: Id| self.forms[base] == Form::Select && self.outline.entries[base].future < Future::Likely;
        self.outline.entries[id].base().is_none_or(|base| is_unstored(base.source) && self.is_being_built(base.source))
    }

    fn weigh(&mut self, id: Id) {
        let (entry, prices) = (&self.outline.entries[id], self.outline.prices);
        let body = self.trimmed_body(id);
        let keeps_rows = |edge: &Edge| matches!(edge.reading, Reading::Same | Reading::Whole);
        self.is_row_statistic[id] = self.forms[id] == Form::FoldStep
            || entry
                .edges
                .iter()
                .any(|edge| keeps_rows(edge) && self.is_row_statistic[edge.source] && !self.is_stored(edge.source));
        let round_trip = 3.0 * entry.read_price(prices);
        self.is_cheap[id] = !body.streams_memory && body.cost <= round_trip && body.ops <= MAX_REPEATED_OPS;
        let (demand, launch) = (self.demand(id), prices.launch as f32 / 4f32.powi(entry.magnitude.into()));
        let is_read_as_block =
            |(user, edge): &(Id, Edge)| edge.reading == Reading::Block && self.forms[*user] != Form::Select;
        let is_extracted_from =
            self.users[id].iter().any(|&(user, _)| self.outline.entries[user].kind == Kind::Extract);
        // Reading a column of a formula need not store it, since the later work may fuse it. That is tried only once.
        let is_first_glance =
            || demand <= GLANCE && body.members.iter().all(|&(member, _)| !self.outline.entries[member].was_visited);
        self.reasons[id] = match entry.future {
            Future::Wanted => Some(Reason::Wanted),
            _ if !self.is_elementwise(id) => Some(Reason::OwnKernel),
            _ if self.users[id].iter().any(is_read_as_block) => Some(Reason::ReadAsBlock),
            _ if entry.kind == Kind::Extract => Some(Reason::Extracted),
            _ if entry.is_result && !self.outline.may_fuse => Some(Reason::Unfused),
            _ if self.is_shifted(id)
                && !self.users[id].iter().all(|(user, edge)| self.is_in_place(id, *user, edge)) =>
            {
                Some(Reason::Rearranged)
            }
            Future::Likely if !self.is_cheap[id] && !is_first_glance() => Some(Reason::UsedLater),
            _ if is_extracted_from && !self.is_cheap[id] && demand >= 0.5 => Some(Reason::Shared),
            _ if demand <= TOLERATED_DEMAND => None,
            // Its users' kernels could not fold its rows, as a product cannot for the softmax before it.
            _ if body.members.iter().any(|&(member, _)| member != id && self.forms[member] == Form::FoldStep) => {
                Some(Reason::Repeated)
            }
            _ if body.ops > MAX_REPEATED_OPS || (demand - 1.0) * body.cost > round_trip + launch => {
                Some(Reason::Repeated)
            }
            _ => None,
        };
        self.store_narrower(id, demand);
    }

    /// Stores a conversion's operand in its place, where memory matters more than converting twice: in a large table
    /// that is read at random, or for later work.
    fn store_narrower(&mut self, id: Id, demand: f32) {
        let entry = &self.outline.entries[id];
        let [Edge { source, reading: Reading::Same, .. }] = entry.edges[..] else { return };
        let is_looked_up = self.users[id].iter().any(|(_, edge)| edge.index_lists > 0);
        if let Some(reason @ (Reason::UsedLater | Reason::Repeated)) = self.reasons[id]
            && entry.widens
            && entry.bits >= 32
            && entry.magnitude >= LARGE_MAGNITUDE
            && (is_looked_up || demand <= TOLERATED_DEMAND)
        {
            self.reasons[id] = None;
            if !self.is_stored(source) {
                self.reasons[source] = Some(reason);
            }
        }
    }

    /// How many times over its users need it, if each of them is computed once and all in one kernel.
    fn demand(&self, id: Id) -> f32 {
        let mut views = SmallVec::<[(u32, Id, i8); 8]>::new();
        for &(user, edge) in &self.users[id] {
            let turns = self.outline.entries[user].kind == Kind::Roll;
            let view = match edge.reading {
                _ if self.is_in_place(id, user, &edge) => (0, 0, 0),
                Reading::Rows(_) if self.is_row_statistic[id] => (0, 0, 0),
                _ => (edge.view, if turns { user } else { 0 }, edge.share),
            };
            if !views.contains(&view) {
                views.push(view);
            }
        }
        views.iter().map(|&(.., share)| 2f32.powi(share.into())).sum()
    }

    /// Whether an edge can lead to the same positions as its kernel's, as one through a region that is being updated does.
    fn is_in_place(&self, id: Id, user: Id, edge: &Edge) -> bool {
        let updates_view = |&(update, by): &(Id, Edge)| {
            let is_choice = by.reading == Reading::Block && self.forms[update] == Form::Select;
            is_choice
                && user <= update
                && matches!(self.outline.entries[update].kind, Kind::Update { region, .. } if region == edge.view)
        };
        match edge.reading {
            _ if self.outline.entries[user].kind == Kind::Roll => false,
            Reading::Same => true,
            Reading::Block => self.forms[user] == Form::Select,
            _ => self.users[id].iter().any(updates_view),
        }
    }

    /// Its body, once enough of that is stored for the rest to fit a kernel.
    fn trimmed_body(&mut self, id: Id) -> Body {
        loop {
            let body = Body::of(self, &[id]);
            if body.fits(self) {
                return body;
            }
            if self.forms[id] == Form::Unrolled {
                self.forms[id] = Form::Plain;
                continue;
            }
            // A value with several users is what a loop carries, so a cut there stores one array and not several.
            let rank = |&member: &Id| {
                let ops = Body::of(self, &[member]).ops;
                (!self.is_row_statistic[member], self.users[member].len() > 1 && 2 * ops >= body.ops, ops)
            };
            let members = body.members.iter().map(|&(member, _)| member).filter(|&member| member != id);
            let Some(cut) = members.max_by_key(rank) else { return body };
            self.reasons[cut] = Some(Reason::TooLarge);
        }
    }

    fn check_from_newest(&mut self) -> Vec<Features> {
        let entries = &self.outline.entries;
        let mut features = vec![Features::default(); entries.len()];
        // For each entry, the kernels that need it, by their results.
        let mut needs: Vec<SmallVec<[(Id, Route); 2]>> = vec![SmallVec::new(); entries.len()];
        for (id, entry) in entries.iter().enumerate().rev() {
            let mut own = std::mem::take(&mut needs[id]);
            if !self.is_stored(id) {
                self.reasons[id] = self.objection(id, &own, &features);
            }
            if self.is_stored(id) {
                own = SmallVec::from_elem((id, Route::IDENTITY), 1);
            }
            for (kernel, route) in own {
                features[kernel].has_shifts |= self.is_shifted(id);
                if let (Form::FoldStep, Kind::Reduce { rows, .. }) = (self.forms[id], entry.kind) {
                    features[kernel].rows = rows;
                }
                route.descend(id, entry, self.forms[id], |edge, route| {
                    if !needs[edge.source].contains(&(kernel, route)) {
                        needs[edge.source].push((kernel, route));
                    }
                });
            }
        }
        features
    }

    fn is_shifted(&self, id: Id) -> bool {
        self.outline.entries[id].kind == Kind::Roll || self.forms[id] == Form::Select
    }

    /// Why the kernels that need an entry should not compute it themselves.
    fn objection(&self, id: Id, needs: &[(Id, Route)], features: &[Features]) -> Option<Reason> {
        let entry = &self.outline.entries[id];
        let can_take_in = |&(kernel, route): &(Id, Route)| match (entry.kind, self.forms[id]) {
            (Kind::Reduce { rows: Some(rows), .. }, Form::FoldStep) => {
                route.mode == Mode::Rows(rows)
                    && kernel == needs[0].0
                    && self.admits(kernel, Features { rows: Some(rows), has_shifts: false }, features[kernel])
            }
            _ if self.is_shifted(id) => {
                route.mode == Mode::Identity
                    && self.admits(kernel, Features { rows: None, has_shifts: true }, features[kernel])
            }
            _ => route.mode != Mode::Flat || entry.is_flat,
        };
        let mut busy = needs.iter().filter(|(_, route)| route.covers_much()).map(|&(kernel, _)| kernel);
        let is_shared = busy.next().is_some_and(|first| busy.any(|other| other != first));
        match () {
            _ if !needs.iter().all(can_take_in) => Some(Reason::Rearranged),
            _ if is_shared && !self.is_cheap[id] => Some(Reason::Shared),
            _ => None,
        }
    }

    /// Whether the kernel of a result can have both sets of features.
    pub fn admits(&self, result: Id, one: Features, other: Features) -> bool {
        let (has_rows, has_shifts) = (one.rows.or(other.rows).is_some(), one.has_shifts || other.has_shifts);
        let is_allowed = match self.outline.entries[result].kind {
            _ if self.is_elementwise(result) => true,
            Kind::Update { scatters: false, .. } => true,
            Kind::Reduce { .. } => !has_rows && (!has_shifts || self.outline.prices.folds_through_shifts),
            _ => !has_rows && !has_shifts,
        };
        is_allowed && !(has_rows && has_shifts) && one.rows.zip(other.rows).is_none_or(|(one, other)| one == other)
    }
}
