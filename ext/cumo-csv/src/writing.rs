//! From elements to lines.

use std::io::Write;

use cumo_ir::{DType, with_element};

/// Lines of `width` real elements, each in the fewest digits that read back as the same value.
pub fn write(elements: &[u8], dtype: DType, width: usize, separator: u8, decimal: u8) -> Vec<u8> {
    let mut text = Vec::with_capacity(3 * elements.len());
    for row in elements.chunks_exact(width * dtype.size()) {
        for element in row.chunks_exact(dtype.size()) {
            let (start, scalar) = (text.len(), cumo_ir::Scalar::from_bytes(dtype, element));
            with_element!(dtype, T => write!(text, "{:?}", scalar.get::<T>())).expect("a Vec takes any bytes");
            if decimal != b'.' {
                text[start..].iter_mut().filter(|byte| **byte == b'.').for_each(|point| *point = decimal);
            }
            text.push(separator);
        }
        text.pop();
        text.push(b'\n');
    }
    text
}
