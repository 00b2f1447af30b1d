//! The inner loops of reading and writing CSV. `lib/cumo/files/csv/` works out a file's layout and words the errors.

mod notation;
mod plain;
mod reading;
mod records;
mod writing;

pub use notation::{Kind, Notation};
pub use reading::{Rows, Selection, read};
pub use records::{Cell, Dialect, Fault, FaultKind, Place, Records};
pub use writing::write;
