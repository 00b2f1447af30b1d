//! The native parts of `Cumo::CUDA`.

use magnus::{Error, RModule};

pub fn define(_cuda: RModule) -> Result<(), Error> {
    Ok(())
}
