//! The two steps of a quicksort in vectors: a partition, and a bitonic network for what fits in registers.

use super::items::Key;
use super::lanes::{Avx2, Avx512, Lanes};
use super::quick::Steps;
use crate::InstructionSet;
use crate::memory::{Cache, prefetch_line};

/// The most vectors in a network.
const VECTORS: usize = 16;
/// How far a partition asks ahead of its two places of writing. It reads twice as fast, so there it asks further.
const AHEAD_BYTES: usize = 512;

pub fn for_this_machine<K: Key>() -> Option<Steps<K>> {
    macro_rules! steps {
        ($set:ident) => {{
            compiled_for!(
                $set,
                unsafe fn built_partition<K: Key>(from: *const K, to: *mut K, len: usize, pivot: K) -> usize {
                    // SAFETY: the caller keeps the promises of `Steps`.
                    unsafe { partition::<$set<K>>(from, to, len, pivot) }
                }
            );
            compiled_for!(
                $set,
                unsafe fn built_sort_short<K: Key>(from: *const K, to: *mut K, len: usize) {
                    // SAFETY: as above.
                    unsafe { sort_short::<$set<K>>(from, to, len) }
                }
            );
            Some(Steps {
                partition: built_partition,
                sort_short: built_sort_short,
                short_len: VECTORS * $set::<K>::LEN,
            })
        }};
    }
    match InstructionSet::in_use() {
        InstructionSet::Baseline => None,
        InstructionSet::Avx2 => steps!(Avx2),
        InstructionSet::Avx512 => steps!(Avx512),
    }
}

/// # Safety
/// As for [`Steps`] and [`Lanes`].
#[inline(always)]
unsafe fn partition<L: Lanes>(from: *const L::Key, to: *mut L::Key, len: usize, pivot: L::Key) -> usize {
    let (mut left, mut right, odd) = (0, len, len % L::LEN);
    // SAFETY: `left..right` has a slot for each key that is still to come, so after the odd ones it is whole vectors.
    unsafe {
        for position in 0..odd {
            let key = *from.add(position);
            (*to.add(left), *to.add(right - 1)) = (key, key);
            (left, right) = (left + usize::from(key < pivot), right - usize::from(key >= pivot));
        }
        let pivots = L::splat(pivot);
        for position in (odd..len).step_by(L::LEN) {
            prefetch_line(Cache::L1, from.add(position) as usize + 4 * AHEAD_BYTES);
            prefetch_line(Cache::L1, to.add(left) as usize + AHEAD_BYTES);
            prefetch_line(Cache::L1, (to.add(right) as usize).wrapping_sub(AHEAD_BYTES));
            let lows = L::load(from.add(position)).distribute(pivots, to.add(left), to.add(right));
            (left, right) = (left + lows, right + lows - L::LEN);
        }
    }
    left
}

/// # Safety
/// As for [`Steps`] and [`Lanes`].
#[inline(always)]
unsafe fn sort_short<L: Lanes>(from: *const L::Key, to: *mut L::Key, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match len.div_ceil(L::LEN) {
            ..=1 => network::<L, 1>(from, to, len),
            2 => network::<L, 2>(from, to, len),
            3..=4 => network::<L, 4>(from, to, len),
            5..=8 => network::<L, 8>(from, to, len),
            _ => network::<L, VECTORS>(from, to, len),
        }
    }
}

/// # Safety
/// As for [`Steps`] and [`Lanes`].
#[inline(always)]
unsafe fn network<L: Lanes, const N: usize>(from: *const L::Key, to: *mut L::Key, len: usize) {
    let span = |vector: usize| (len.min(vector * L::LEN), len.saturating_sub(vector * L::LEN).min(L::LEN));
    // SAFETY: the caller's promise; the spans lie within `len`.
    unsafe {
        let mut vectors = [L::splat(num_traits::zero()); N];
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = L::load_first(from.add(span(index).0), span(index).1);
        }
        // Spelt out, so that the vectors stay in registers.
        macro_rules! merge_runs {
            ($($half:literal: $($gap:literal)*;)+) => {$(
                if $half < N * L::LEN {
                    exchange::<L, N, { 2 * $half - 1 }, $half>(&mut vectors);
                    $(exchange::<L, N, $gap, $gap>(&mut vectors);)*
                }
            )+};
        }
        merge_runs! {
            1: ; 2: 1; 4: 2 1; 8: 4 2 1; 16: 8 4 2 1; 32: 16 8 4 2 1; 64: 32 16 8 4 2 1; 128: 64 32 16 8 4 2 1;
        }
        transpose::<L, N, 1>(&mut vectors);
        transpose::<L, N, 2>(&mut vectors);
        transpose::<L, N, 4>(&mut vectors);
        transpose::<L, N, 8>(&mut vectors);
        for (index, vector) in vectors.into_iter().enumerate() {
            vector.store_first(to.add(span(index).0), span(index).1);
        }
    }
}

/// A network mostly compares near keys, which takes no shuffle if they lie in different vectors. So until its end, the
/// lowest bits of a key's number trade places with the highest. This is how many values those bits have.
const fn traded(vectors: usize, lanes: usize) -> usize {
    if vectors < lanes { vectors } else { lanes }
}

/// Where key `number` lies meanwhile, counted in lanes.
const fn place(number: usize, vectors: usize, lanes: usize) -> usize {
    let values = traded(vectors, lanes);
    let unit = vectors * lanes / values;
    let difference = (number ^ (number / unit)) % values;
    number ^ difference ^ (difference * unit)
}

/// Orders each key `i` with key `i ^ MASK`, whose highest bit is `TOP`.
///
/// # Safety
/// As for [`Lanes`].
#[inline(always)]
unsafe fn exchange<L: Lanes, const N: usize, const MASK: usize, const TOP: usize>(vectors: &mut [L; N]) {
    let (mask, top) = const { (place(MASK, N, L::LEN), place(TOP, N, L::LEN)) };
    let across = mask % L::LEN;
    for index in 0..N {
        let partner = (index ^ (mask / L::LEN)) % N;
        let is_first = if top < L::LEN { index <= partner } else { index & (top / L::LEN) == 0 };
        if is_first {
            // SAFETY: the caller's promise.
            unsafe {
                let [low, high] = vectors[index].ordered(vectors[partner].swapped(across));
                let [own, other] =
                    if top < L::LEN { [low.blended(high, top), high.blended(low, top)] } else { [low, high] };
                vectors[partner] = other.swapped(across);
                vectors[index] = own;
            }
        }
    }
}

/// Undoes the trade of one bit, if it was part of it.
///
/// # Safety
/// As for [`Lanes`].
#[inline(always)]
unsafe fn transpose<L: Lanes, const N: usize, const BIT: usize>(vectors: &mut [L; N]) {
    let gap = const { if BIT < traded(N, L::LEN) { place(BIT, N, L::LEN) / L::LEN } else { 0 } };
    for index in 0..N {
        if index & gap != 0 {
            let (first, second) = (vectors[index ^ gap], vectors[index]);
            // SAFETY: the caller's promise.
            unsafe {
                vectors[index ^ gap] = first.blended(second.swapped(BIT), BIT);
                vectors[index] = first.swapped(BIT).blended(second, BIT);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::array;

    use proptest::prelude::*;

    use super::*;

    /// Vectors of any width, so that each network is tested whatever the machine has.
    #[allow(unsafe_op_in_unsafe_fn)]
    impl<const LEN: usize> Lanes for [u32; LEN] {
        type Key = u32;
        const LEN: usize = LEN;

        unsafe fn splat(key: u32) -> Self {
            [key; LEN]
        }

        unsafe fn load(from: *const u32) -> Self {
            Self::load_first(from, LEN)
        }

        unsafe fn load_first(from: *const u32, count: usize) -> Self {
            array::from_fn(|lane| if lane < count { *from.add(lane) } else { u32::MAX })
        }

        unsafe fn store_first(self, to: *mut u32, count: usize) {
            to.copy_from(self.as_ptr(), count);
        }

        unsafe fn ordered(self, other: Self) -> [Self; 2] {
            [u32::min, u32::max].map(|pick| array::from_fn(|lane| pick(self[lane], other[lane])))
        }

        unsafe fn swapped(self, mask: usize) -> Self {
            array::from_fn(|lane| self[lane ^ mask])
        }

        unsafe fn blended(self, other: Self, bit: usize) -> Self {
            array::from_fn(|lane| if lane & bit == 0 { self[lane] } else { other[lane] })
        }

        unsafe fn distribute(self, _: Self, _: *mut u32, _: *mut u32) -> usize {
            unreachable!("a network does not partition")
        }
    }

    fn check<L: Lanes<Key = u32>>(keys: &[u32]) {
        for len in 1..=VECTORS * L::LEN {
            let (mut sorted, mut expected) = (vec![0; len], keys[..len].to_vec());
            // SAFETY: both sides hold `len` keys, and these lanes need no instruction set.
            unsafe { sort_short::<L>(keys.as_ptr(), sorted.as_mut_ptr(), len) };
            expected.sort_unstable();
            assert_eq!(sorted, expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(8))]

        #[test]
        fn networks_of_each_width_sort_each_length(keys in prop::collection::vec(any::<u32>(), VECTORS * 16)) {
            check::<[u32; 4]>(&keys);
            check::<[u32; 8]>(&keys);
            check::<[u32; 16]>(&keys);
        }
    }
}
