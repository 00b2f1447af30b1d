//! The two steps of a quicksort in vectors: a partition, and a bitonic network for what fits in registers.

use super::items::Key;
use super::lanes::{Avx2, Avx512, Lanes};
use super::quick::Steps;
use crate::InstructionSet;

/// The most vectors in a network.
const VECTORS: usize = 16;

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
        for (index, vector) in vectors.into_iter().enumerate() {
            vector.store_first(to.add(span(index).0), span(index).1);
        }
    }
}

/// Orders each key `i` with key `i ^ MASK`, whose highest bit is `TOP`.
///
/// # Safety
/// As for [`Lanes`].
#[inline(always)]
unsafe fn exchange<L: Lanes, const N: usize, const MASK: usize, const TOP: usize>(vectors: &mut [L; N]) {
    for index in 0..N {
        let (own, partner) = (vectors[index], index ^ (MASK / L::LEN));
        // SAFETY: the caller's promise.
        unsafe {
            if TOP < L::LEN {
                let [low, high] = own.ordered(own.swapped(MASK));
                vectors[index] = low.blended(high, TOP);
            } else if index < partner && partner < N {
                let [low, high] = own.ordered(vectors[partner].swapped(MASK % L::LEN));
                (vectors[index], vectors[partner]) = (low, high.swapped(MASK % L::LEN));
            }
        }
    }
}
