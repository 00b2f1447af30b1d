//! Sorting rows. Elements become unsigned keys in the same order; long rows then take a radix sort.

use std::marker::PhantomData;
use std::{mem, slice};

use cumo_ir::interrupt::Interrupt;
use cumo_ir::routines::Sort;
use cumo_ir::{DType, Family, Result};
use num_traits::{AsPrimitive, PrimInt, WrappingAdd, WrappingSub};

use crate::{Memory, threads};

/// Below this length, comparing beats counting.
const RADIX_LEN: usize = 512;
const DIGIT_BITS: usize = 8;
const DIGITS: usize = 1 << DIGIT_BITS;
/// A thread's share of a pass over one row: short enough for interrupts, long enough to outweigh its counts.
const SHARE_LEN: usize = 1 << 17;

trait Key: PrimInt + WrappingAdd + WrappingSub + AsPrimitive<usize> + Send + Sync {}
impl<K: PrimInt + WrappingAdd + WrappingSub + AsPrimitive<usize> + Send + Sync> Key for K {}

/// A one-to-one map from the bits of elements to keys.
#[derive(Clone, Copy)]
struct Order<K> {
    sign: K,
    /// For floats, the bits that count down below zero.
    magnitude: K,
    /// For floats, the number of negative NaNs, which are rotated from the bottom of the order to its top.
    nans: K,
}

impl<K: Key> Order<K> {
    fn of(dtype: DType) -> Order<K> {
        let (none, sign) = (K::zero(), K::one() << (dtype.bits() - 1));
        match dtype.family() {
            Family::Float => {
                let digits = if dtype == DType::SFloat { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
                Order { sign, magnitude: !sign, nans: (K::one() << (digits as usize - 1)) - K::one() }
            }
            Family::Signed => Order { sign, magnitude: none, nans: none },
            _ => Order { sign: none, magnitude: none, nans: none },
        }
    }

    #[inline(always)]
    fn flipped(self, bits: K) -> K {
        bits ^ if bits & self.sign == K::zero() { K::zero() } else { self.magnitude }
    }

    #[inline(always)]
    fn key(self, bits: K) -> K {
        (self.flipped(bits) ^ self.sign).wrapping_sub(&self.nans)
    }

    #[inline(always)]
    fn bits(self, key: K) -> K {
        self.flipped(key.wrapping_add(&self.nans) ^ self.sign)
    }

    /// All NaNs share a key, so that they keep their order.
    #[inline(always)]
    fn tying_key(self, bits: K) -> K {
        if self.key(bits) > !(self.nans + self.nans) { K::max_value() } else { self.key(bits) }
    }
}

/// What is moved: a key, alone or with a position. Its own order is the stable one.
trait Item<K>: Copy + Ord + Send + Sync {
    type Output;

    fn new(order: Order<K>, bits: K, position: usize) -> Self;
    fn key(self) -> K;
    fn output(self, order: Order<K>) -> Self::Output;
}

impl<K: Key> Item<K> for (K,) {
    type Output = K;

    #[inline(always)]
    fn new(order: Order<K>, bits: K, _: usize) -> Self {
        (order.key(bits),)
    }

    #[inline(always)]
    fn key(self) -> K {
        self.0
    }

    #[inline(always)]
    fn output(self, order: Order<K>) -> K {
        order.bits(self.0)
    }
}

impl<K: Key, P: Key> Item<K> for (K, P)
where
    usize: AsPrimitive<P>,
{
    type Output = P;

    #[inline(always)]
    fn new(order: Order<K>, bits: K, position: usize) -> Self {
        (order.tying_key(bits), position.as_())
    }

    #[inline(always)]
    fn key(self) -> K {
        self.0
    }

    #[inline(always)]
    fn output(self, _: Order<K>) -> P {
        self.1
    }
}

/// # Safety
/// As for [`super::call`].
pub unsafe fn run(job: &Sort, threads: usize, interrupt: &Interrupt) -> Result<()> {
    macro_rules! with_key {
        ($key:ty) => {
            // SAFETY: the caller's promise; keys are as wide as the elements, and positions as the output.
            unsafe {
                match job.positions {
                    None => Sorter::<$key, ($key,)>::run(job, threads, interrupt),
                    Some(DType::Int32) => Sorter::<$key, ($key, u32)>::run(job, threads, interrupt),
                    Some(_) => Sorter::<$key, ($key, u64)>::run(job, threads, interrupt),
                }
            }
        };
    }
    match job.dtype.size() {
        1 => with_key!(u8),
        2 => with_key!(u16),
        4 => with_key!(u32),
        _ => with_key!(u64),
    }
}

/// Room to sort one row.
struct Sorter<'a, K, I> {
    job: &'a Sort,
    interrupt: &'a Interrupt,
    order: Order<K>,
    items: Memory,
    spare: Memory,
    /// For each share and digit, a count and then the next place in `spare`.
    places: Memory,
    item: PhantomData<I>,
}

impl<'a, K: Key, I: Item<K>> Sorter<'a, K, I> {
    /// # Safety
    /// As for [`super::call`], with `K` and `I::Output` as wide as the input and the output.
    unsafe fn run(job: &'a Sort, threads: usize, interrupt: &'a Interrupt) -> Result<()> {
        let (row_threads, threads) =
            if job.len >= 2 * SHARE_LEN && job.rows < 2 * threads { (threads, 1) } else { (1, threads) };
        let group = (SHARE_LEN / 8 / job.len).max(1);
        threads::share(job.rows.div_ceil(group), threads, interrupt, &|units| {
            let room = || Memory::allocate(job.len.saturating_mul(size_of::<I>()));
            let places = Memory::allocate(job.len.div_ceil(SHARE_LEN) * size_of::<[usize; DIGITS]>())?;
            let order = Order::of(job.dtype);
            let mut sorter = Self { job, interrupt, order, items: room()?, spare: room()?, places, item: PhantomData };
            while let Some(unit) = units.claim() {
                // SAFETY: the caller's promise. A row fails only when interrupted, which the next claim notices.
                let _ = (unit * group..job.rows.min((unit + 1) * group))
                    .try_for_each(|row| unsafe { sorter.sort(row, row_threads) });
                units.is_abandoned();
            }
            Ok(())
        })
    }

    /// Calls `work` with each share's number, first position and items.
    fn each_share(&self, threads: usize, work: impl Fn(usize, usize, &mut [I]) + Sync) -> Result<()> {
        let share = |index: usize| {
            let first = index * SHARE_LEN;
            // SAFETY: shares do not overlap, and their items are written before they are read.
            work(index, first, unsafe {
                slice::from_raw_parts_mut(self.items.pointer::<I>().add(first), SHARE_LEN.min(self.job.len - first))
            });
        };
        if self.job.len <= SHARE_LEN {
            share(0);
            return Ok(());
        }
        threads::for_each(self.job.len.div_ceil(SHARE_LEN), threads, self.interrupt, &share)
    }

    /// # Safety
    /// As for [`Sorter::run`].
    unsafe fn sort(&mut self, row: usize, threads: usize) -> Result<()> {
        let (job, order, start) = (self.job, self.order, row * self.job.len);
        self.each_share(threads, |_, first, items| {
            // SAFETY: the caller's promise.
            let elements = unsafe { slice::from_raw_parts((job.input as *const K).add(start + first), items.len()) };
            items
                .iter_mut()
                .zip(elements)
                .enumerate()
                .for_each(|(i, (item, &bits))| *item = I::new(order, bits, first + i));
            if job.len < RADIX_LEN {
                items.sort_unstable();
            }
        })?;
        if job.len >= RADIX_LEN {
            (0..job.dtype.bits()).step_by(DIGIT_BITS).try_for_each(|shift| self.sort_by_digit(shift, threads))?;
        }
        self.each_share(threads, |_, first, items| {
            let output = (job.output as *mut I::Output).wrapping_add(start + first);
            // SAFETY: the caller's promise.
            items.iter().enumerate().for_each(|(i, item)| unsafe { output.add(i).write(item.output(order)) });
        })
    }

    fn sort_by_digit(&mut self, shift: usize, threads: usize) -> Result<()> {
        let digit = move |item: &I| (item.key() >> shift).as_() % DIGITS;
        // SAFETY: each share has places of its own, which it writes first.
        let places = |share: usize| unsafe { &mut *self.places.pointer::<[usize; DIGITS]>().add(share) };
        self.each_share(threads, |share, _, items| {
            // Two tables, so that a run of equal digits does not wait on one counter.
            let mut counts = [[0u32; DIGITS]; 2];
            let (pairs, rest) = items.as_chunks::<2>();
            pairs.iter().for_each(|pair| (0..2).for_each(|i| counts[i][digit(&pair[i])] += 1));
            rest.iter().for_each(|item| counts[0][digit(item)] += 1);
            *places(share) = std::array::from_fn(|digit| (counts[0][digit] + counts[1][digit]) as usize);
        })?;
        let mut next = 0;
        for digit in 0..DIGITS {
            let first = next;
            for share in 0..self.job.len.div_ceil(SHARE_LEN) {
                next += mem::replace(&mut places(share)[digit], next);
            }
            if next - first == self.job.len {
                return Ok(());
            }
        }
        self.each_share(threads, |share, _, items| {
            let (mut places, spare) = (*places(share), self.spare.pointer::<I>());
            for item in &*items {
                // SAFETY: the places come from the counts of these very items, so each is written once.
                unsafe { spare.add(places[digit(item)]).write(*item) };
                places[digit(item)] += 1;
            }
        })?;
        mem::swap(&mut self.items, &mut self.spare);
        Ok(())
    }
}
