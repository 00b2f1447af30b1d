//! Sparing a process that makes ever new formulas from compiling each.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use cumo_ir::{Program, Result, error, stats};

use super::policy::{MAX_REMEMBERED, digest};
use crate::storage::{Device, lock};

/// After this many compiles, about 30 s of them, an expression has to recur before it gets a kernel of its own.
const DEFAULT_BUDGET: u64 = 512;
const SIGHTINGS_TO_COMPILE: u8 = 4;
/// Op by op, a formula may take one part in this many of the device's memory. A larger one might run out.
const MEMORY_SHARE: usize = 16;

static BUDGET: LazyLock<Result<u64>> = LazyLock::new(|| {
    let Some(text) = std::env::var_os("CUMO_COMPILE_BUDGET").filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT_BUDGET);
    };
    let count = text.to_str().and_then(|digits| digits.parse().ok());
    count.ok_or_else(|| error!(Argument, "CUMO_COMPILE_BUDGET is {text:?}; give a number of compiles"))
});

/// Whether these steps may be compiled as one kernel.
pub fn allows(device: Device, program: &Program) -> Result<bool> {
    Ok(device == Device::Cpu
        || stats::COMPILES.get() < BUDGET.clone()?
        || intermediate_bytes(program) > device.capacity() / MEMORY_SHARE
        || has_recurred(program))
}

fn intermediate_bytes(program: &Program) -> usize {
    let computed = program.steps.iter().filter(|step| !step.kind.inputs().is_empty());
    program.size().saturating_mul(computed.map(|step| step.dtype.size()).sum())
}

/// Counts this sighting.
fn has_recurred(program: &Program) -> bool {
    static SIGHTINGS: LazyLock<Mutex<HashMap<u64, u8>>> = LazyLock::new(Mutex::default);
    let mut sightings = lock(&SIGHTINGS);
    if sightings.len() >= MAX_REMEMBERED {
        sightings.clear();
    }
    let count = sightings.entry(digest(&program.steps)).or_default();
    *count = count.saturating_add(1);
    *count >= SIGHTINGS_TO_COMPILE
}
