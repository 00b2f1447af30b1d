//! Evaluates the tables of `coefficients`.

use crate::math::Float;

/// Constants for each precision.
pub struct Table {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

impl Table {
    #[inline(always)]
    fn numbers<F: Float>(&self) -> &'static [f64] {
        if F::SINGLE { self.single } else { self.double }
    }

    /// The two pieces of a split constant.
    #[inline(always)]
    pub fn pieces<F: Float>(&self) -> (F, F) {
        (F::of(self.numbers::<F>()[0]), F::of(self.numbers::<F>()[1]))
    }

    #[inline(always)]
    pub fn at<F: Float>(&self, x: F) -> F {
        polynomial(self.numbers::<F>(), x)
    }
}

/// Up to this many terms, one chain of dependent operations is short enough to overlap with the next element's.
const SHORT: usize = 4;

/// Sums even and odd powers apart, which halves the latency. The constant term comes last, for accuracy.
#[inline(always)]
pub fn polynomial<F: Float>(coefficients: &[f64], x: F) -> F {
    if coefficients.len() <= SHORT {
        return horner(coefficients, 0, 1, x);
    }
    let square = x * x;
    F::of(coefficients[0]) + (x * horner(coefficients, 1, 2, square) + square * horner(coefficients, 2, 2, square))
}

#[inline(always)]
fn horner<F: Float>(coefficients: &[f64], first: usize, step: usize, x: F) -> F {
    let mut index = first + (coefficients.len() - 1 - first) / step * step;
    let mut sum = F::of(coefficients[index]);
    while index > first {
        index -= step;
        sum = sum * x + F::of(coefficients[index]);
    }
    sum
}
