//! Decompositions and substitution, in double precision.

use std::ops::Mul;
use std::slice::from_raw_parts_mut;

use cumo_ir::solvers::{Solve, Solver};
use cumo_ir::{Address, DType, Result, heap};
use faer::diag::{Diag, DiagMut};
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::qr::no_pivoting::factor as qr;
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::linalg::{householder, temp_mat_scratch, temp_mat_zeroed, triangular_solve};
use faer::mat::AsMatMut;
use faer::reborrow::*;
use faer::traits::ComplexField;
use faer::{Conj, MatMut, MatRef, Par, c64};

use crate::{lu, packing};

type Vectors<'a, T> = [Option<MatMut<'a, T>>; 2];

pub trait Element: ComplexField<Canonical = Self, Real = f64> + Copy + Mul<Output = Self> {
    /// A cheap magnitude, by which pivots are chosen.
    fn weight(&self) -> f64;

    /// As [`Solver::Eig`] describes. Says whether it converged.
    fn eig(
        matrix: MatRef<'_, Self>,
        values: &mut [c64],
        vectors: Vectors<'_, Self>,
        par: Par,
        stack: &mut MemStack,
    ) -> bool;
}

impl Element for f64 {
    fn weight(&self) -> f64 {
        self.abs()
    }

    fn eig(
        matrix: MatRef<'_, f64>,
        values: &mut [c64],
        mut vectors: Vectors<'_, f64>,
        par: Par,
        stack: &mut MemStack,
    ) -> bool {
        let (mut re, mut im, [left, right]) = (Diag::zeros(values.len()), Diag::zeros(values.len()), &mut vectors);
        let (left, right) = (left.rb_mut(), right.rb_mut());
        let outcome = evd::evd_real(matrix, re.as_mut(), im.as_mut(), left, right, par, stack, Default::default());
        let mut index = 0;
        while index < values.len() {
            values[index] = c64::new(re[index], im[index].abs());
            if im[index] != 0.0 && index + 1 < values.len() {
                values[index + 1] = values[index].conj();
                for side in vectors.iter_mut().flatten().filter(|_| im[index] < 0.0) {
                    side.rb_mut().col_mut(index + 1).iter_mut().for_each(|entry| *entry = -*entry);
                }
                index += 1;
            }
            index += 1;
        }
        outcome.is_ok()
    }
}

impl Element for c64 {
    fn weight(&self) -> f64 {
        self.l1_norm()
    }

    fn eig(
        matrix: MatRef<'_, c64>,
        values: &mut [c64],
        [left, right]: Vectors<'_, c64>,
        par: Par,
        stack: &mut MemStack,
    ) -> bool {
        evd::evd_cplx(matrix, DiagMut::from_slice_mut(values), left, right, par, stack, Default::default()).is_ok()
    }
}

fn scratch(need: StackReq) -> Result<MemBuffer> {
    MemBuffer::try_new(need).map_err(|_| heap::out_of_memory(need.size_bytes()))
}

fn eigenvectors(are_wanted: bool) -> ComputeEigenvectors {
    if are_wanted { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No }
}

fn lu<T: Element>(mut matrix: MatMut<'_, T>, pivots: &mut [i32], places: &mut [i32], par: Par) -> usize {
    lu::factor(matrix.rb_mut(), pivots, par);
    places.iter_mut().zip(0..).for_each(|(place, row)| *place = row);
    pivots.iter().enumerate().rev().for_each(|(row, &other)| places.swap(row, other as usize));
    pivots.iter_mut().for_each(|pivot| *pivot += 1);
    (0..pivots.len()).find(|&step| matrix[(step, step)].weight() == 0.0).map_or(0, |step| step + 1)
}

fn cholesky<T: Element>(matrix: MatMut<'_, T>, par: Par) -> Result<usize> {
    let mut memory = scratch(llt::cholesky_in_place_scratch::<T>(matrix.nrows(), par, Default::default()))?;
    let outcome =
        llt::cholesky_in_place(matrix, Default::default(), par, MemStack::new(&mut memory), Default::default());
    Ok(outcome.map_or_else(|llt::LltError::NonPositivePivot { index }| index + 1, |_| 0))
}

fn qr<T: Element>(mut matrix: MatMut<'_, T>, scales: &mut [T], mut q: MatMut<'_, T>, par: Par) -> Result<usize> {
    let (m, n) = matrix.shape();
    let block = qr::recommended_block_size::<T>(m, n);
    let work = temp_mat_scratch::<T>(block, n.max(q.ncols()));
    let mut memory = scratch(temp_mat_scratch::<T>(block, scales.len()).and(work))?;
    let (mut factors, stack) = temp_mat_zeroed::<T, _, _>(block, scales.len(), MemStack::new(&mut memory));
    let mut factors = factors.as_mat_mut();
    qr::qr_in_place(matrix.rb_mut(), factors.rb_mut(), par, stack, Default::default());
    // faer divides by the factor that LAPACK multiplies by.
    for (step, scale) in scales.iter_mut().enumerate() {
        *scale = T::from_f64_impl(1.0 / T::real_part_impl(&factors[(step % block, step)]));
    }
    q.fill(T::zero_impl());
    q.rb_mut().diagonal_mut().fill(T::one_impl());
    let reflectors = matrix.rb().subcols(0, scales.len());
    householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
        reflectors,
        factors.rb(),
        Conj::No,
        q,
        par,
        stack,
    );
    Ok(0)
}

fn real_parts<T: Element>(found: &Diag<T>, values: &mut [f64]) {
    values.iter_mut().zip(found.column_vector().iter()).for_each(|(value, found)| *value = T::real_part_impl(found));
}

fn eigh<T: Element>(mut matrix: MatMut<'_, T>, values: &mut [f64], has_vectors: bool, par: Par) -> Result<usize> {
    let (n, mut found) = (values.len(), Diag::zeros(values.len()));
    let work = evd::self_adjoint_evd_scratch::<T>(n, eigenvectors(has_vectors), par, Default::default());
    let mut memory = scratch(temp_mat_scratch::<T>(n, n).and(work))?;
    let (mut copy, stack) = temp_mat_zeroed::<T, _, _>(n, n, MemStack::new(&mut memory));
    let mut copy = copy.as_mat_mut();
    copy.copy_from_triangular_lower(matrix.rb());
    let vectors = has_vectors.then_some(matrix.rb_mut());
    let outcome = evd::self_adjoint_evd(copy.rb(), found.as_mut(), vectors, par, stack, Default::default());
    real_parts(&found, values);
    Ok(outcome.is_err().into())
}

fn svd<T: Element>(
    matrix: MatMut<'_, T>,
    values: &mut [f64],
    [mut u, mut vt]: Vectors<'_, T>,
    par: Par,
) -> Result<usize> {
    let ((m, n), mut found) = (matrix.shape(), Diag::zeros(values.len()));
    let wanted = match &u {
        None => ComputeSvdVectors::No,
        Some(u) if u.ncols() == m => ComputeSvdVectors::Full,
        Some(_) => ComputeSvdVectors::Thin,
    };
    let mut memory = scratch(svd::svd_scratch::<T>(m, n, wanted, wanted, par, Default::default()))?;
    let stack = MemStack::new(&mut memory);
    let outcome = svd::svd(matrix.rb(), found.as_mut(), u.rb_mut(), vt.rb_mut(), par, stack, Default::default());
    real_parts(&found, values);
    if let Some(mut vt) = vt {
        let mut copy = matrix.subrows_mut(0, n);
        copy.copy_from(vt.rb());
        vt.copy_from(copy.rb().adjoint());
    }
    Ok(outcome.is_err().into())
}

/// # Safety
/// As for [`solve`], with elements of type `T`.
unsafe fn run<T: Element>(job: &Solve, par: Par) -> Result<usize> {
    let Solve { m, n, .. } = *job;
    // SAFETY: the caller's promise. The matrix of a substitution, which may be shared, is only read.
    unsafe {
        let at = |address: Address, rows: usize, columns: usize| {
            MatMut::<T>::from_raw_parts_mut(address as _, rows, columns, 1, rows as isize)
        };
        match job.solver {
            Solver::Lu { pivots, places } => Ok(lu(
                at(job.matrix, m, n),
                from_raw_parts_mut(pivots as _, m.min(n)),
                from_raw_parts_mut(places as _, m),
                par,
            )),
            Solver::Cholesky => cholesky(at(job.matrix, n, n), par),
            Solver::Substitution { is_lower, has_unit_diagonal, sides, count } => {
                let (matrix, sides) =
                    (MatRef::<T>::from_raw_parts(job.matrix as _, n, n, 1, n as isize), at(sides, n, count));
                let (matrix, sides) =
                    if is_lower { (matrix, sides) } else { (matrix.reverse_rows_and_cols(), sides.reverse_rows_mut()) };
                if has_unit_diagonal {
                    triangular_solve::solve_unit_lower_triangular_in_place(matrix, sides, par);
                } else {
                    triangular_solve::solve_lower_triangular_in_place(matrix, sides, par);
                }
                Ok(0)
            }
            Solver::Qr { scales, q, q_columns } => {
                qr(at(job.matrix, m, n), from_raw_parts_mut(scales as _, m.min(n)), at(q, m, q_columns), par)
            }
            Solver::Eigh { values, has_vectors } => {
                eigh(at(job.matrix, n, n), from_raw_parts_mut(values as _, n), has_vectors, par)
            }
            Solver::Svd { values, u, u_columns, vt } => {
                let vectors =
                    if u_columns == 0 { [None, None] } else { [Some(at(u, m, u_columns)), Some(at(vt, n, n))] };
                svd(at(job.matrix, m, n), from_raw_parts_mut(values as _, n), vectors, par)
            }
            Solver::Eig { values, left, right } => {
                let [has_left, has_right] = [left, right].map(|side| eigenvectors(side.is_some()));
                let mut memory = scratch(evd::evd_scratch::<T>(n, has_left, has_right, par, Default::default()))?;
                let (values, vectors) =
                    (from_raw_parts_mut(values as _, n), [left, right].map(|side| side.map(|side| at(side, n, n))));
                Ok((!T::eig(at(job.matrix, n, n).rb(), values, vectors, par, MemStack::new(&mut memory))).into())
            }
        }
    }
}

/// More than one thread means those of the current rayon pool.
///
/// # Safety
/// The job's addresses are live, initialised host blocks of the sizes that it describes, and do not overlap.
pub unsafe fn solve(job: &Solve, threads: usize) -> Result<()> {
    // The other solvers take triangular products, which are packed at any size.
    if job.cost() > packing::LARGEST_UNPACKED || !matches!(job.solver, Solver::Lu { .. } | Solver::Substitution { .. })
    {
        packing::prepare_thread()?;
    }
    let par = if threads > 1 { Par::rayon(threads) } else { Par::Seq };
    // SAFETY: the caller's promise.
    unsafe {
        let status = match job.dtype {
            DType::DFloat => run::<f64>(job, par),
            DType::DComplex => run::<c64>(job, par),
            other => unreachable!("the CPU solves in double precision, not in {other}"),
        }?;
        (job.status as *mut i32).write(status as i32);
    }
    Ok(())
}
