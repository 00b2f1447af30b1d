//! The folds of floats and complex numbers. Their state is in double precision whatever the element's.

use std::marker::PhantomData;

use cumo_ir::DType;
use num_complex::Complex;

pub use super::dot::dot;
use super::extremes::{self, Extreme, Itself, Ordered};
use super::folder::{Folder, MAX_PARTS, Outcome, RUN_LINE, Rule, Spilled, State};
use crate::math::Float;

pub trait Inexact: Copy {
    type Real: Float;
    /// 1, or 2 for a complex number.
    const DIMENSIONS: usize;

    fn components(self) -> [f64; 2];
    fn from_components(components: [f64; 2]) -> Self;

    #[inline(always)]
    fn is_present<const SKIP_NAN: bool>(self) -> bool {
        !SKIP_NAN | !(self.components()[0].is_nan() | self.components()[1].is_nan())
    }

    /// The components, or `absent` if they are skipped.
    #[inline(always)]
    fn or<const SKIP_NAN: bool>(self, absent: [f64; 2]) -> [f64; 2] {
        let choose = |i: usize| if self.is_present::<SKIP_NAN>() { self.components()[i] } else { absent[i] };
        [choose(0), choose(1)]
    }

    #[inline(always)]
    fn weight<const SKIP_NAN: bool>(self) -> f64 {
        if self.is_present::<SKIP_NAN>() { 1.0 } else { 0.0 }
    }
}

macro_rules! inexact {
    ($($float:ident)+) => {$(
        impl Inexact for $float {
            type Real = $float;
            const DIMENSIONS: usize = 1;

            #[inline(always)]
            fn components(self) -> [f64; 2] {
                [self.widen(), 0.0]
            }

            #[inline(always)]
            fn from_components([re, _]: [f64; 2]) -> Self {
                Float::of(re)
            }
        }

        impl Inexact for Complex<$float> {
            type Real = $float;
            const DIMENSIONS: usize = 2;

            #[inline(always)]
            fn components(self) -> [f64; 2] {
                [self.re.widen(), self.im.widen()]
            }

            #[inline(always)]
            fn from_components([re, im]: [f64; 2]) -> Self {
                Complex::new(Float::of(re), Float::of(im))
            }
        }
    )+};
}

inexact!(f32 f64);

type Sums = State<f64>;

#[inline(always)]
fn add_parts(mut state: Sums, other: Sums) -> Sums {
    state.parts.iter_mut().zip(other.parts).for_each(|(part, other)| *part += other);
    state
}

macro_rules! rule {
    ($(#[$doc:meta])* $name:ident, $parts:expr, $(takes_runs: $runs:expr,)? { $($functions:item)+ }) => {
        $(#[$doc])*
        struct $name<T, const SKIP_NAN: bool>(PhantomData<T>);

        impl<T: Inexact, const SKIP_NAN: bool> Rule for $name<T, SKIP_NAN> {
            type Element = T;
            type Part = f64;
            const PARTS: usize = $parts;
            $(const TAKES_RUNS: bool = $runs;)?

            $(#[inline(always)] $functions)+
        }
    };
}

rule! {
    /// The components, then the count if it is not known.
    Sum, T::DIMENSIONS + SKIP_NAN as usize, takes_runs: !SKIP_NAN, {
        fn empty() -> [f64; MAX_PARTS] {
            [0.0; MAX_PARTS]
        }

        fn add(mut state: Sums, element: T, _: i64) -> Sums {
            (0..T::DIMENSIONS).for_each(|i| state.parts[i] += element.or::<SKIP_NAN>([0.0; 2])[i]);
            state.parts[T::DIMENSIONS] += element.weight::<SKIP_NAN>();
            state
        }

        fn add_run(mut state: Sums, run: &[T], _: i64) -> Sums {
            for line in run.chunks(RUN_LINE) {
                // SAFETY: an element is its components, side by side.
                let components = unsafe { std::slice::from_raw_parts(line.as_ptr().cast::<T::Real>(), line.len() * T::DIMENSIONS) };
                let (groups, rest) = components.as_chunks::<16>();
                let mut lanes = [0.0; 16];
                for group in groups {
                    lanes = std::array::from_fn(|lane| lanes[lane] + group[lane].widen());
                }
                let mut sums = std::hint::black_box(Spilled(lanes)).0;
                for half in [8, 4, 2, 1].into_iter().filter(|&half| half >= T::DIMENSIONS) {
                    (0..half).for_each(|lane| sums[lane] += sums[lane + half]);
                }
                for element in rest.chunks_exact(T::DIMENSIONS) {
                    (0..T::DIMENSIONS).for_each(|i| sums[i] += element[i].widen());
                }
                (0..T::DIMENSIONS).for_each(|i| state.parts[i] += sums[i]);
            }
            state
        }

        fn merge(state: Sums, other: Sums) -> Sums {
            add_parts(state, other)
        }
    }
}

/// A product's part is brought back by `RESCALE` once it is beyond `WIDE` or below its inverse, so no two overflow.
const WIDE: f64 = f64::from_bits((1023 + 200) << 52);
const RESCALE_EXPONENT: u64 = 600;
const RESCALE: f64 = f64::from_bits((1023 + RESCALE_EXPONENT) << 52);

/// Keeps `z × 2^exponent` as it is, and moves `z` toward 1.
#[inline(always)]
fn rescaled(z: Complex<f64>, exponent: f64) -> (Complex<f64>, f64) {
    let (size, step) = (z.re.abs().at_least(z.im.abs()), RESCALE_EXPONENT as f64);
    let (factor, shift) = if size > WIDE {
        (1.0 / RESCALE, step)
    } else if size < 1.0 / WIDE {
        (RESCALE, -step)
    } else {
        (1.0, 0.0)
    };
    (z * factor, exponent + shift)
}

rule! {
    /// A power of two, then the components that it scales. Without it, one lane could overflow while another reached
    /// zero, and make NaN of a finite product. A complex 1 is never multiplied in, since it turns an infinity into NaN.
    Product, 1 + T::DIMENSIONS, {
        fn empty() -> [f64; MAX_PARTS] {
            [0.0, 1.0, 0.0, 0.0, 0.0, 0.0]
        }

        fn add(state: Sums, element: T, position: i64) -> Sums {
            let [re, im] = element.or::<SKIP_NAN>([1.0, 0.0]);
            let (z, exponent) = rescaled(Complex::new(re, im), 0.0);
            Self::merge(state, State { parts: [exponent, z.re, z.im, 0.0, 0.0, 0.0], position })
        }

        fn merge(State { parts: own, position }: Sums, State { parts: other, .. }: Sums) -> Sums {
            let (x, y) = (Complex::new(own[1], own[2]), Complex::new(other[1], other[2]));
            let is_one = |z: Complex<f64>| (z.re == 1.0) & (z.im == 0.0);
            let product = if T::DIMENSIONS == 1 { (x.re * y.re).into() } else if is_one(x) { y } else if is_one(y) { x } else { x * y };
            let (z, exponent) = rescaled(product, own[0] + other[0]);
            State { parts: [exponent, z.re, z.im, 0.0, 0.0, 0.0], position }
        }
    }
}

rule! {
    /// For each component, its sum and what rounding has dropped from it.
    Compensated, 2 * T::DIMENSIONS, {
        fn empty() -> [f64; MAX_PARTS] {
            [0.0; MAX_PARTS]
        }

        fn add(state: Sums, element: T, position: i64) -> Sums {
            let [re, im] = element.or::<SKIP_NAN>([0.0; 2]);
            Self::merge(state, State { parts: [re, -0.0, im, -0.0, 0.0, 0.0], position })
        }

        fn merge(mut state: Sums, other: Sums) -> Sums {
            for i in 0..T::DIMENSIONS {
                let (x, y) = (state.parts[2 * i], other.parts[2 * i]);
                let (sum, taken) = (x + y, (x + y) - x);
                state.parts[2 * i] = sum;
                state.parts[2 * i + 1] += ((x - (sum - taken)) + (y - taken)) + other.parts[2 * i + 1];
            }
            state
        }
    }
}

const COUNT: usize = 0;
const SQUARES: usize = 1;

rule! {
    /// The count and the sum of squared deviations, then for each component a centre and the sum of deviations.
    /// A lane's first element is its centre and a merge moves it to the mean, so a common offset costs no digits.
    Moments, 2 + 2 * T::DIMENSIONS, {
        fn empty() -> [f64; MAX_PARTS] {
            [0.0; MAX_PARTS]
        }

        fn add(State { mut parts, position }: Sums, element: T, _: i64) -> Sums {
            let is_present = element.is_present::<SKIP_NAN>();
            for i in 0..T::DIMENSIONS {
                let (centre, x) = (2 + 2 * i, element.or::<SKIP_NAN>([0.0; 2])[i]);
                // An empty lane's centre is zero. The product also makes NaN of an infinity that does not come first.
                parts[centre] += x * if parts[COUNT] == 0.0 { 1.0 } else { 0.0 };
                let deviation = if is_present { x - parts[centre] } else { 0.0 };
                parts[centre + 1] += deviation;
                parts[SQUARES] += deviation * deviation;
            }
            parts[COUNT] += element.weight::<SKIP_NAN>();
            State { parts, position }
        }

        fn merge(State { parts: x, position }: Sums, State { parts: y, .. }: Sums) -> Sums {
            let mut parts = [x[COUNT] + y[COUNT], x[SQUARES] + y[SQUARES], 0.0, 0.0, 0.0, 0.0];
            let share = 1.0 / parts[COUNT].at_least(1.0);
            for i in 0..T::DIMENSIONS {
                let (centre, sum) = (2 + 2 * i, 3 + 2 * i);
                let from_x = if x[COUNT] == 0.0 { y[centre] } else { x[centre] };
                let from_y = if y[COUNT] == 0.0 { from_x } else { y[centre] };
                parts[centre] = from_x + (x[sum] + y[sum] + y[COUNT] * (from_y - from_x)) * share;
                for (side, from) in [(x, from_x), (y, from_y)] {
                    let shift = from - parts[centre];
                    let moved = side[sum] + side[COUNT] * shift;
                    parts[sum] += moved;
                    parts[SQUARES] += shift * (side[sum] + moved);
                }
            }
            State { parts, position }
        }
    }
}

/// Blue's scaling: the square of a double beyond `1 / TINY` or below `TINY` is summed apart, scaled by `SCALE`.
const TINY: f64 = f64::from_bits((1023 - 480) << 52);
const SCALE: f64 = f64::from_bits((1023 + 560) << 52);

rule! {
    /// The count, and the squares of ordinary, tiny and huge components.
    Squares, if T::Real::SINGLE { 2 } else { 4 }, {
        fn empty() -> [f64; MAX_PARTS] {
            [0.0; MAX_PARTS]
        }

        fn add(State { mut parts, position }: Sums, element: T, _: i64) -> Sums {
            for x in element.or::<SKIP_NAN>([0.0; 2]).into_iter().take(T::DIMENSIONS) {
                let (is_tiny, is_huge) = (!T::Real::SINGLE & (x.abs() < TINY), !T::Real::SINGLE & (x.abs() > 1.0 / TINY));
                let square = (x * if is_tiny { SCALE } else if is_huge { 1.0 / SCALE } else { 1.0 }).powi(2);
                for (part, belongs) in [(SQUARES, !(is_tiny | is_huge)), (2, is_tiny), (3, is_huge)] {
                    parts[part] += if belongs { square } else { 0.0 };
                }
            }
            parts[COUNT] += element.weight::<SKIP_NAN>();
            State { parts, position }
        }

        fn merge(state: Sums, other: Sums) -> Sums {
            add_parts(state, other)
        }
    }
}

fn variance<T: Inexact>(parts: [f64; MAX_PARTS]) -> f64 {
    let drift: f64 = (0..T::DIMENSIONS).map(|i| parts[3 + 2 * i] * (parts[3 + 2 * i] / parts[COUNT])).sum();
    let squares = if drift.is_finite() { parts[SQUARES] - drift } else { parts[SQUARES] };
    if parts[COUNT] < 2.0 { f64::NAN } else { squares.at_least(0.0) / (parts[COUNT] - 1.0) }
}

fn root_mean_square([count, ordinary, tiny, huge, ..]: [f64; MAX_PARTS]) -> f64 {
    if huge > 0.0 {
        ((huge + ordinary / SCALE / SCALE) / count).sqrt() * SCALE
    } else if ordinary == 0.0 {
        (tiny / count).sqrt() / SCALE
    } else {
        ((ordinary + tiny / SCALE / SCALE) / count).sqrt()
    }
}

/// Defines the function that the reduction table names, from a rule and what its parts come to.
macro_rules! folder {
    ($name:ident: $rule:ident, |$parts:ident, $count:pat_param| -> $value:ty $body:block) => {
        pub fn $name<T: Inexact, const SKIP_NAN: bool>() -> Folder {
            struct Finished;

            impl<T: Inexact, const SKIP_NAN: bool> Outcome<$rule<T, SKIP_NAN>> for Finished {
                type Value = $value;

                #[inline(always)]
                fn of(State { parts: $parts, .. }: Sums, $count: f64) -> $value $body
            }

            Folder::of::<$rule<T, SKIP_NAN>, Finished>()
        }
    };
}

folder!(sum: Sum, |parts, _| -> T { T::from_components([parts[0], parts[1]]) });
folder!(prod: Product, |parts, _| -> T { T::from_components([1, 2].map(|i| libm::ldexp(parts[i], parts[0].clamp(-1e4, 1e4) as i32))) });
folder!(var: Moments, |parts, _| -> T::Real { Float::of(variance::<T>(parts)) });
folder!(stddev: Moments, |parts, _| -> T::Real { Float::of(variance::<T>(parts).sqrt()) });
folder!(rms: Squares, |parts, _| -> T::Real { Float::of(root_mean_square(parts)) });

folder!(mean: Sum, |parts, count| -> T {
    let count = if SKIP_NAN { parts[T::DIMENSIONS] } else { count };
    T::from_components([parts[0] / count, parts[1] / count])
});

folder!(kahan_sum: Compensated, |parts, _| -> T {
    T::from_components([0, 2].map(|i| if parts[i].is_finite() { parts[i] + parts[i + 1] } else { parts[i] }))
});

// The position settles a tie between 0.0 and -0.0.
pub fn min<T: Ordered, const SKIP_NAN: bool>() -> Folder {
    Folder::of::<Extreme<T, false, SKIP_NAN, true>, Itself>()
}

pub fn max<T: Ordered, const SKIP_NAN: bool>() -> Folder {
    Folder::of::<Extreme<T, true, SKIP_NAN, true>, Itself>()
}

pub fn argmin<T: Ordered, const SKIP_NAN: bool>(result: DType) -> Folder {
    extremes::position::<Extreme<T, false, SKIP_NAN, true>>(result)
}

pub fn argmax<T: Ordered, const SKIP_NAN: bool>(result: DType) -> Folder {
    extremes::position::<Extreme<T, true, SKIP_NAN, true>>(result)
}
