//! Fourier transforms on the CPU. The entry points are not generic, so that rustfft is instantiated here alone.

use std::slice::from_raw_parts_mut;
use std::sync::{Arc, Mutex, PoisonError};

use cumo_ir::routines::Transform;
use cumo_ir::{Complex, DType, Result, heap};
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};

/// The plans that are kept: at most this many, for lengths that add up to at most that, besides the latest.
const MAX_PLANS: usize = 32;
const MAX_PLANNED_LEN: usize = 1 << 24;
/// Planning takes at most the memory of this many rows. A prime length takes the most.
const PLANNING_ROWS: usize = 12;

/// An unscaled transform of one length.
pub trait Plan: Send + Sync {
    /// The complex numbers of scratch that it needs.
    fn scratch_len(&self) -> usize;

    /// Transforms `rows` dense rows. Complex ones may be transformed where they lie.
    ///
    /// # Safety
    /// Both sides hold that many rows, aligned for the plan's types, and the scratch is that long.
    unsafe fn run(&self, input: *const u8, output: *mut u8, rows: usize, scratch: *mut u8);
}

struct Planned<T: ?Sized>(Arc<T>);

impl<R: FftNum> Plan for Planned<dyn Fft<R>> {
    fn scratch_len(&self) -> usize {
        self.0.get_inplace_scratch_len().max(self.0.get_immutable_scratch_len())
    }

    unsafe fn run(&self, input: *const u8, output: *mut u8, rows: usize, scratch: *mut u8) {
        let len = rows * self.0.len();
        // SAFETY: the caller's promise.
        unsafe {
            let (results, scratch) =
                (from_raw_parts_mut(output.cast(), len), from_raw_parts_mut(scratch.cast(), self.scratch_len()));
            if std::ptr::eq(input, output) {
                self.0.process_with_scratch(results, scratch);
            } else {
                self.0.process_immutable_with_scratch(std::slice::from_raw_parts(input.cast(), len), results, scratch);
            }
        }
    }
}

/// realfft overwrites its input, so each row is copied to the scratch first.
macro_rules! real_plan {
    ($kind:ident, $from:ty: $from_len:ident, $to:ty: $to_len:ident) => {
        impl<R: FftNum> Plan for Planned<dyn $kind<R>> {
            fn scratch_len(&self) -> usize {
                self.0.complex_len() + self.0.get_scratch_len()
            }

            unsafe fn run(&self, input: *const u8, output: *mut u8, rows: usize, scratch: *mut u8) {
                let (from_len, to_len) = (self.0.$from_len(), self.0.$to_len());
                for row in 0..rows {
                    // SAFETY: the caller's promise; a row of either kind fits `complex_len` complex numbers.
                    unsafe {
                        let copy = from_raw_parts_mut(scratch.cast::<$from>(), from_len);
                        copy.as_mut_ptr().copy_from_nonoverlapping(input.cast::<$from>().add(row * from_len), from_len);
                        let rest = from_raw_parts_mut(
                            scratch.cast::<Complex<R>>().add(self.0.complex_len()),
                            self.0.get_scratch_len(),
                        );
                        // Its one complaint, given these lengths, is of imaginary parts that it has ignored, as NumPy does.
                        let _ = self.0.process_with_scratch(
                            copy,
                            from_raw_parts_mut(output.cast::<$to>().add(row * to_len), to_len),
                            rest,
                        );
                    }
                }
            }
        }
    };
}

real_plan!(RealToComplex, R: len, Complex<R>: complex_len);
real_plan!(ComplexToReal, Complex<R>: complex_len, R: len);

fn new_plan<R: FftNum>(transform: Transform, len: usize) -> Arc<dyn Plan> {
    match transform {
        Transform::Forward => Arc::new(Planned(FftPlanner::<R>::new().plan_fft(len, FftDirection::Forward))),
        Transform::Inverse => Arc::new(Planned(FftPlanner::<R>::new().plan_fft(len, FftDirection::Inverse))),
        Transform::FromReal => Arc::new(Planned(RealFftPlanner::<R>::new().plan_fft_forward(len))),
        Transform::ToReal => Arc::new(Planned(RealFftPlanner::<R>::new().plan_fft_inverse(len))),
    }
}

/// `dtype` is SComplex or DComplex, and `len` that of the real side if there is one.
pub fn plan(transform: Transform, dtype: DType, len: usize) -> Result<Arc<dyn Plan>> {
    type Entry = ((Transform, DType, usize), Arc<dyn Plan>);
    /// The least recently used come first.
    static PLANS: Mutex<Vec<Entry>> = Mutex::new(Vec::new());
    let plans = || PLANS.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (transform, dtype, len);
    let known = plans().iter().find(|entry| entry.0 == key).map(|entry| entry.1.clone());
    if known.is_none() {
        // Planning aborts if it runs out of memory.
        heap::probe(len.saturating_mul(PLANNING_ROWS * dtype.size()))?;
    }
    let plan = known.unwrap_or_else(|| {
        if dtype == DType::SComplex { new_plan::<f32>(transform, len) } else { new_plan::<f64>(transform, len) }
    });
    let mut plans = plans();
    plans.retain(|entry| entry.0 != key);
    while plans.len() >= MAX_PLANS || plans.iter().map(|entry| entry.0.2).sum::<usize>() > MAX_PLANNED_LEN {
        plans.remove(0);
    }
    plans.push((key, plan.clone()));
    Ok(plan)
}
