//! From records to elements.

use cumo_ir::{DType, Scalar};

use crate::plain::PlainReader;
use crate::{Cell, Fault, FaultKind, Notation, Records};

pub struct Selection {
    /// How many cells a record has. Any further ones must be empty.
    pub width: usize,
    /// The positions of the cells to read as numbers, and of those to keep as text.
    pub numbers: Vec<usize>,
    pub texts: Vec<usize>,
    /// An integer or a float.
    pub dtype: DType,
    /// Whether a cell that is absent or holds no number counts as missing.
    pub is_lenient: bool,
}

#[derive(Default)]
pub struct Rows {
    pub count: usize,
    /// Both in row-major order.
    pub elements: Vec<u8>,
    pub texts: Vec<String>,
}

/// Reads all the records that are complete.
pub fn read(records: &mut Records<'_>, notation: &Notation, selection: &Selection) -> Result<Rows, Fault> {
    let Selection { width, dtype, is_lenient, .. } = *selection;
    let nan = dtype.is_inexact().then(|| Scalar::float(dtype, f64::NAN));
    let (mut rows, mut cells, mut room) = (Rows::default(), Vec::new(), Vec::new());
    let mut plain = PlainReader::new(notation, selection);
    loop {
        if let Some(plain) = &mut plain {
            plain.read(records, &mut rows);
        }
        let Some(place) = records.next(&mut cells)? else { return Ok(rows) };
        let fault = |kind, column| Fault { kind, place, column };
        if cells.len() < width && !is_lenient || cells.iter().skip(width).any(|cell| !cell.bytes.is_empty()) {
            return Err(fault(FaultKind::WrongWidth, cells.len()));
        }
        for &column in &selection.numbers {
            let cell = cells.get(column).map_or(&[][..], |cell| cell.bytes);
            let is_number_in_some_notation = |room: &mut Vec<u8>| notation.kind(cell, room) != crate::Kind::Text;
            let number = match notation.is_missing(cell) {
                true => nan,
                // A number that is written otherwise needs an option, and must not turn into NaN.
                false => notation
                    .number(cell, dtype, &mut room)
                    .or_else(|| nan.filter(|_| is_lenient && !is_number_in_some_notation(&mut room))),
            };
            rows.elements.extend_from_slice(number.ok_or_else(|| fault(FaultKind::NoNumber, column))?.bytes());
        }
        rows.texts.extend(selection.texts.iter().map(|&column| cells.get(column).map(Cell::text).unwrap_or_default()));
        rows.count += 1;
    }
}
