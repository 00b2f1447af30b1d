//! Between Ruby's values and ours.

pub mod arguments;
pub mod lists;
pub mod numbers;
pub mod operands;
pub mod subscripts;

use magnus::Value;
use magnus::value::ReprValue;

pub fn class_name(value: Value) -> String {
    // SAFETY: the name is copied at once.
    unsafe { value.classname() }.into_owned()
}
