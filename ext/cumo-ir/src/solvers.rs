//! Dense linear algebra. Every matrix here is dense and lies by columns, as the libraries want it.

use crate::{Address, DType};

/// Work on an `m × n` matrix of floats or complex numbers, with no extent 0. The CPU takes double precision only.
#[derive(Clone, Copy, Debug)]
pub struct Solve {
    pub solver: Solver,
    pub dtype: DType,
    pub m: usize,
    pub n: usize,
    /// All solvers but [`Solver::Substitution`] may overwrite it.
    pub matrix: Address,
    /// An Int32 that is 0, and that a failure sets to the position it concerns, from 1.
    pub status: Address,
}

#[derive(Clone, Copy, Debug)]
pub enum Solver {
    /// Both factors replace the matrix. Row `i` was exchanged with row `pivots[i] - 1`; `places` are where that has
    /// put each of the `m` rows. Both are Int32. A zero pivot is a failure, but the factors are whole.
    Lu { pivots: Address, places: Address },
    /// The lower factor replaces the lower triangle.
    Cholesky,
    /// Solutions for one triangle of the square matrix replace `count` columns of right-hand sides.
    Substitution { is_lower: bool, has_unit_diagonal: bool, sides: Address, count: usize },
    /// R and the reflectors replace the matrix. `q` gets `q_columns` columns: none, `min(m, n)` or `m`.
    Qr { scales: Address, q: Address, q_columns: usize },
    /// Of the lower triangle: real values in ascending order, and if wanted, vectors in place of the matrix.
    Eigh { values: Address, has_vectors: bool },
    /// For `m >= n`: real values in descending order, `u_columns` of U (none, `n` or `m`), and with any, V's adjoint.
    Svd { values: Address, u: Address, u_columns: usize, vt: Address },
    /// Complex values, and vectors of the matrix's dtype. A real matrix's conjugate pair has the value above the axis
    /// first, and that one's vector as a real and an imaginary column.
    Eig { values: Address, left: Option<Address>, right: Option<Address> },
}

impl Solve {
    /// In additions, roughly.
    pub fn cost(&self) -> usize {
        let (depth, weight) = match self.solver {
            Solver::Substitution { count, .. } => (count.max(8), 1),
            Solver::Lu { .. } | Solver::Cholesky => (self.m.min(self.n), 1),
            Solver::Qr { q_columns, .. } => (q_columns.max(self.m.min(self.n)), 2),
            Solver::Eigh { .. } => (self.n, 8),
            Solver::Svd { u_columns, .. } => (u_columns.max(self.n), 16),
            Solver::Eig { .. } => (self.n, 32),
        };
        (self.m * self.n).saturating_mul(depth * weight)
    }
}
