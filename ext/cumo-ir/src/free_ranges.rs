//! The free parts of a back end's memory, joined where they touch.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct FreeRanges {
    /// The length of each range, by its start.
    by_start: BTreeMap<usize, usize>,
    by_len: BTreeSet<(usize, usize)>,
    bytes: usize,
}

impl FreeRanges {
    pub const fn new() -> FreeRanges {
        FreeRanges { by_start: BTreeMap::new(), by_len: BTreeSet::new(), bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn count(&self) -> usize {
        self.by_start.len()
    }

    /// The ranges of at least this length, shortest first.
    pub fn at_least(&self, len: usize) -> impl Iterator<Item = Range<usize>> {
        self.by_len.range((len, 0)..).map(|&(len, start)| start..start + len)
    }

    /// Takes the start of the shortest range that is long enough.
    pub fn take(&mut self, len: usize) -> Option<usize> {
        self.take_if(len, |_| true)
    }

    /// The same among the ranges that may be cut.
    pub fn take_if(&mut self, len: usize, may_cut: impl Fn(&Range<usize>) -> bool) -> Option<usize> {
        let range = self.at_least(len).find(may_cut)?;
        self.remove(&range);
        self.add(range.start + len..range.end);
        Some(range.start)
    }

    /// Takes a range out, if it is free and no part of a longer one.
    pub fn remove(&mut self, range: &Range<usize>) -> bool {
        let was_free = self.by_len.remove(&(range.len(), range.start));
        if was_free {
            self.by_start.remove(&range.start);
            self.bytes -= range.len();
        }
        was_free
    }

    /// Frees a range, and joins it with its free neighbours that lie within the bounds.
    pub fn insert(&mut self, mut range: Range<usize>, bounds: &Range<usize>) {
        let before = self.by_start.range(bounds.start..range.start).next_back();
        if let Some((&start, _)) = before.filter(|(start, len)| *start + *len == range.start) {
            self.remove(&(start..range.start));
            range.start = start;
        }
        if let Some(&len) = self.by_start.get(&range.end).filter(|_| range.end < bounds.end) {
            self.remove(&(range.end..range.end + len));
            range.end += len;
        }
        self.add(range);
    }

    fn add(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.by_start.insert(range.start, range.len());
            self.by_len.insert((range.len(), range.start));
            self.bytes += range.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_join_within_their_bounds_only() {
        let mut free = FreeRanges::new();
        for (range, bounds) in [(0..4, 0..10), (10..13, 10..20), (6..10, 0..10), (4..6, 0..10)] {
            free.insert(range, &bounds);
        }
        assert_eq!(free.at_least(0).collect::<Vec<_>>(), [10..13, 0..10]);
        assert_eq!([11, 2, 2].map(|len| free.take(len)), [None, Some(10), Some(0)]);
        assert_eq!((free.remove(&(2..9)), free.remove(&(2..10)), free.bytes(), free.count()), (false, true, 1, 1));
    }
}
