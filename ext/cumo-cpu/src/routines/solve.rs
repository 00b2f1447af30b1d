//! Dense linear algebra, on our own threads.

use cumo_ir::Result;
use cumo_ir::solvers::Solve;

use crate::threads;

/// Below this cost faer's many short parallel sections lose to one thread.
const SHARED_COST: usize = 1 << 25;

/// # Safety
/// As for [`super::call`].
pub unsafe fn run(job: &Solve, threads: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    let solve = |threads| unsafe { cumo_dense::solve(job, threads) };
    if threads > 1
        && job.cost() >= SHARED_COST
        && let Some(pool) = threads::PrivatePool::take()
    {
        pool.broadcast(|_| cumo_dense::prepare_thread()).into_iter().collect::<Result<()>>()?;
        return pool.install(|| solve(threads));
    }
    solve(1)
}
