//! Dense linear algebra, on our own threads.

use cumo_ir::Result;
use cumo_ir::solvers::Solve;
use rayon::ThreadPool;

use crate::threads;

/// Below this cost faer's many short parallel sections lose to one thread.
const SHARED_COST: usize = 1 << 25;

/// # Safety
/// As for [`super::call`].
pub unsafe fn run(job: &Solve, threads: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    let solve = |threads| unsafe { cumo_dense::solve(job, threads) };
    let shared = |pool: &ThreadPool| {
        pool.broadcast(|_| cumo_dense::prepare_thread()).into_iter().collect::<Result<()>>()?;
        pool.install(|| solve(threads))
    };
    let is_shared = threads > 1 && job.cost() >= SHARED_COST;
    is_shared.then(|| threads::with_private_pool(shared)).flatten().unwrap_or_else(|| solve(1))
}
