//! The counter-based generators of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).

use cumo_ir::{Algorithm, Stream};

type Words = [u32; 4];

/// Blocks made at a time. Their counters differ in the lowest word only, so the loop over them vectorises.
const BATCH: usize = 64;

#[inline(always)]
fn philox(mut x: Words, key: &Words) -> Words {
    let (mut k0, mut k1) = (key[0], key[1]);
    for _ in 0..10 {
        let (low, high) = (u64::from(x[0]) * 0xd251_1f53, u64::from(x[2]) * 0xcd9e_8d57);
        x = [(high >> 32) as u32 ^ x[1] ^ k0, high as u32, (low >> 32) as u32 ^ x[3] ^ k1, low as u32];
        (k0, k1) = (k0.wrapping_add(0x9e37_79b9), k1.wrapping_add(0xbb67_ae85));
    }
    x
}

#[inline(always)]
fn threefry(mut x: Words, key: &Words) -> Words {
    const ROTATIONS: [[[u32; 2]; 4]; 2] =
        [[[10, 26], [11, 21], [13, 27], [23, 5]], [[6, 20], [17, 11], [25, 10], [18, 20]]];
    let keys = [key[0], key[1], key[2], key[3], 0x1bd1_1bda ^ key[0] ^ key[1] ^ key[2] ^ key[3]];
    macro_rules! inject {
        ($count:expr) => {
            for lane in 0..4 {
                x[lane] = x[lane].wrapping_add(keys[($count + lane) % 5]);
            }
            x[3] = x[3].wrapping_add($count as u32);
        };
    }
    macro_rules! four_rounds_each {
        ($($count:literal)+) => {$(
            for [first, second] in ROTATIONS[($count - 1) % 2] {
                let (a, b) = (x[0].wrapping_add(x[1]), x[2].wrapping_add(x[3]));
                x = [a, x[3].rotate_left(second) ^ b, b, x[1].rotate_left(first) ^ a];
            }
            inject!($count);
        )+};
    }
    inject!(0usize);
    four_rounds_each!(1usize 2usize 3usize 4usize 5usize);
    x
}

#[inline(always)]
fn batch(blocks: &mut [Words], algorithm: Algorithm, counter: Words, key: &Words) {
    let nth = |index: usize| [counter[0].wrapping_add(index as u32), counter[1], counter[2], counter[3]];
    match algorithm {
        Algorithm::Philox4x32 => {
            for (index, block) in blocks.iter_mut().enumerate() {
                *block = philox(nth(index), key);
            }
        }
        Algorithm::Threefry4x32 => {
            for (index, block) in blocks.iter_mut().enumerate() {
                *block = threefry(nth(index), key);
            }
        }
    }
}

/// Writes the stream's words from the `first` on.
pub fn fill(algorithm: Algorithm, stream: &Stream, mut first: u128, mut words: &mut [u32]) {
    let batch = best_build!(batch(blocks: &mut [Words], algorithm: Algorithm, counter: Words, key: &Words));
    let mut blocks = [[0; 4]; BATCH];
    while !words.is_empty() {
        let (counter, skipped) = (stream.counter.wrapping_add(first / 4), (first % 4) as usize);
        let before_carry = (1 << 32) - u64::from(counter as u32);
        let count = (skipped + words.len()).div_ceil(4).min(BATCH).min(before_carry as usize);
        let counter = [0, 32, 64, 96].map(|shift| (counter >> shift) as u32);
        // SAFETY: the build suits the machine.
        unsafe { batch(&mut blocks[..count], algorithm, counter, &stream.key) };
        let (now, later) = words.split_at_mut((4 * count - skipped).min(words.len()));
        now.copy_from_slice(&blocks.as_flattened()[skipped..][..now.len()]);
        (first, words) = (first + now.len() as u128, later);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_block(algorithm: Algorithm, fill_word: u32) -> Words {
        let stream = Stream { key: [fill_word; 4], counter: if fill_word == 0 { 0 } else { u128::MAX } };
        let mut words = [0; 4];
        fill(algorithm, &stream, 0, &mut words);
        words
    }

    #[test]
    fn the_known_answers_of_random123() {
        assert_eq!(first_block(Algorithm::Philox4x32, 0), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
        assert_eq!(first_block(Algorithm::Philox4x32, !0), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
        assert_eq!(first_block(Algorithm::Threefry4x32, 0), [0x9c6ca96a, 0xe17eae66, 0xfc10ecd4, 0x5256a7d8]);
        assert_eq!(first_block(Algorithm::Threefry4x32, !0), [0x2a881696, 0x57012287, 0xf6c7446e, 0xa16a6732]);
    }

    #[test]
    fn a_run_across_a_carry_equals_its_single_words() {
        let stream = Stream { key: [1, 2, 3, 4], counter: (1 << 32) - 70 };
        let mut run = [0; 700];
        fill(Algorithm::Philox4x32, &stream, 3, &mut run);
        for (index, &word) in run.iter().enumerate() {
            let mut single = [0];
            fill(Algorithm::Philox4x32, &stream, 3 + index as u128, &mut single);
            assert_eq!(single, [word]);
        }
    }
}
