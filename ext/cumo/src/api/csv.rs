//! `Cumo::CsvText`, the private module through which `lib/cumo/files/csv/` reads and writes text.
//!
//! A call sees a piece of a file, and is short enough to keep Ruby's lock.

use cumo_array::Array;
use cumo_csv::{Cell, Dialect, Fault, Notation, Place, Records, Selection};
use cumo_ir::bail;
use magnus::value::ReprValue;
use magnus::{Error, IntoValue, Module, RHash, RModule, RString, TryConvert, Value};

use crate::boundary::{Call, Outcome, compute, ruby};
use crate::object::Object;

pub fn define(cumo: RModule) -> Result<(), Error> {
    singleton_methods!(cumo.define_module("CsvText")?.as_value(), {
        "survey" => survey,
        "cells" => cells,
        "read" => read,
        "write" => write,
    });
    cumo.funcall::<_, _, Value>("private_constant", ("CsvText",)).map(drop)
}

fn field<T: TryConvert>(fields: Value, name: &str) -> Outcome<T> {
    Ok(RHash::try_convert(fields)?.fetch(ruby().to_symbol(name))?)
}

/// Some of a file, and how the file is written.
struct Piece {
    text: RString,
    start: Place,
    is_last: bool,
    dialect: Dialect,
    notation: Notation,
}

impl Piece {
    fn from(fields: Value) -> Outcome<Piece> {
        let skipped: Vec<(usize, usize)> = field(fields, "skipped_lines")?;
        Ok(Piece {
            text: field(fields, "text")?,
            start: Place { offset: field(fields, "offset")?, line: field(fields, "line")? },
            is_last: field(fields, "last")?,
            dialect: Dialect {
                separator: field(fields, "separator")?,
                comment: field::<String>(fields, "comment")?.into(),
                skipped_lines: skipped.into_iter().map(|(first, last)| first..=last).collect(),
            },
            notation: Notation {
                decimal: field(fields, "decimal")?,
                thousands: field::<String>(fields, "thousands")?.into(),
                missing: field::<Vec<String>>(fields, "missing")?.into_iter().map(Vec::from).collect(),
            },
        })
    }

    /// `work` must not call Ruby.
    fn with_records<T>(&self, work: impl FnOnce(&mut Records<'_>) -> T) -> T {
        // SAFETY: nothing changes or moves the String while we hold Ruby's lock and do not call it.
        work(&mut Records::new(unsafe { self.text.as_slice() }, &self.dialect, self.start, self.is_last))
    }
}

/// `[offset, line, kinds]` for the first records, with a letter for each cell. It stops at a fault, or once it has
/// seen enough of both records and bytes.
fn survey(call: Call<'_>) -> Outcome<Value> {
    let [piece, enough_records, enough_bytes] = call.exactly()?;
    let (piece, enough_records) = (Piece::from(piece)?, usize::try_convert(enough_records)?);
    let end = piece.start.offset.saturating_add(usize::try_convert(enough_bytes)?);
    let found = piece.with_records(|records| {
        let (mut found, mut cells, mut room) = (Vec::new(), Vec::new(), Vec::new());
        while (found.len() < enough_records || records.place.offset < end)
            && let Ok(Some(place)) = records.next(&mut cells)
        {
            let kinds = cells.iter().map(|cell| char::from(piece.notation.kind(cell.bytes, &mut room) as u8));
            found.push((place.offset, place.line, kinds.collect::<String>()));
        }
        found
    });
    Ok(ruby().ary_from_iter(found).as_value())
}

/// The cells of the first record.
fn cells(call: Call<'_>) -> Outcome<Value> {
    let texts: Vec<String> = Piece::from(call.exactly::<1>()?[0])?.with_records(|records| {
        let mut cells = Vec::new();
        if let Ok(Some(_)) = records.next(&mut cells) { cells.iter().map(Cell::text).collect() } else { Vec::new() }
    });
    Ok(ruby().ary_from_iter(texts).as_value())
}

/// `[:Rows, offset, line, matrix, texts]` with where it stopped, or `[fault, offset, line, column]`. The matrix has
/// the class and the device of the selection's `model`.
fn read(call: Call<'_>) -> Outcome<Value> {
    let [piece, fields] = call.exactly()?;
    let (piece, model) = (Piece::from(piece)?, Object::expect(field(fields, "model")?)?.numbers()?);
    let selection = Selection {
        width: field(fields, "width")?,
        numbers: field(fields, "numbers")?,
        texts: field(fields, "texts")?,
        dtype: model.dtype(),
        is_lenient: field(fields, "lenient")?,
    };
    let outcome = piece
        .with_records(|records| cumo_csv::read(records, &piece.notation, &selection).map(|rows| (rows, records.place)));
    let ruby = ruby();
    Ok(match outcome {
        Ok((rows, Place { offset, line })) => {
            let shape = [rows.count, selection.numbers.len()];
            let matrix = compute(|| Array::from_bytes(model.dtype(), &shape, model.device(), &rows.elements))?;
            let texts = ruby.ary_from_iter(rows.texts);
            (ruby.to_symbol("Rows"), offset, line, Object::numeric(matrix), texts).into_value_with(&ruby)
        }
        Err(Fault { kind, place, column }) => {
            (ruby.to_symbol(format!("{kind:?}")), place.offset, place.line, column).into_value_with(&ruby)
        }
    })
}

fn write(call: Call<'_>) -> Outcome<Value> {
    let [matrix, separator, decimal] = call.exactly()?;
    let (matrix, separator, decimal) =
        (Object::expect(matrix)?.numbers()?, u8::try_convert(separator)?, u8::try_convert(decimal)?);
    let &[_, width @ (1..)] = matrix.shape() else { bail!(Shape, "shape {:?} has no rows to write", matrix.shape()) };
    let text = compute(|| matrix.on_host())?
        .with_host_bytes(|bytes| cumo_csv::write(bytes, matrix.dtype(), width, separator, decimal))?;
    Ok(ruby().str_from_slice(&text).as_value())
}
