//! The usual record, of bare numbers, read in one pass. Any other is left to the general reader.

use cumo_ir::DType;

use crate::records::ends_line;
use crate::{Notation, Place, Records, Rows, Selection};

/// So many digits fit an i64.
const MAX_DIGITS: usize = 18;

pub struct PlainReader<'a> {
    selection: &'a Selection,
    takes_points: bool,
    /// Both have an entry for each column.
    is_wanted: Vec<bool>,
    words: Vec<u64>,
}

/// The number at the start of the text, and its length.
#[inline]
fn leading_integer(text: &[u8]) -> Option<(i64, usize)> {
    let sign = usize::from(*text.first()? == b'-');
    let (mut magnitude, mut digits) = (0, 0);
    for byte in text[sign..].iter().take(MAX_DIGITS).take_while(|byte| byte.is_ascii_digit()) {
        (magnitude, digits) = (10 * magnitude + i64::from(byte - b'0'), digits + 1);
    }
    (digits > 0).then_some((if sign == 1 { -magnitude } else { magnitude }, sign + digits))
}

impl<'a> PlainReader<'a> {
    /// `None` if the options change what bare numbers mean.
    pub fn new(notation: &Notation, selection: &'a Selection) -> Option<PlainReader<'a>> {
        let mut is_wanted = vec![false; selection.width];
        for &column in &selection.numbers {
            *is_wanted.get_mut(column)? = true;
        }
        let is_number = |word: &Vec<u8>| fast_float2::parse::<f64, _>(word).is_ok();
        let applies =
            selection.texts.is_empty() && !selection.numbers.is_empty() && !notation.missing.iter().any(is_number);
        let (takes_points, words) = (notation.decimal == Some(b'.'), vec![0; selection.width]);
        applies.then_some(PlainReader { selection, takes_points, is_wanted, words })
    }

    /// Reads records for as long as they are plain.
    pub fn read(&mut self, records: &mut Records<'_>, rows: &mut Rows) {
        let takes_points = self.takes_points;
        let is_allowed = |number: &[u8]| takes_points || !number.contains(&b'.');
        match self.selection.dtype {
            DType::DFloat => self.read_with(records, rows, |text| {
                let (value, len) = fast_float2::parse_partial::<f64, _>(text).ok()?;
                is_allowed(&text[..len]).then_some((value.to_bits(), len))
            }),
            DType::SFloat => self.read_with(records, rows, |text| {
                let (value, len) = fast_float2::parse_partial::<f32, _>(text).ok()?;
                is_allowed(&text[..len]).then_some((value.to_bits().into(), len))
            }),
            dtype => {
                let Some((least, greatest)) = dtype.integer_range() else { return };
                self.read_with(records, rows, |text| {
                    let (value, len) = leading_integer(text)?;
                    (least..=greatest).contains(&value.into()).then_some((value as u64, len))
                })
            }
        }
    }

    /// `leading` gives the bits of the number at the start of some text, and its length.
    fn read_with(
        &mut self,
        records: &mut Records<'_>,
        rows: &mut Rows,
        leading: impl Fn(&[u8]) -> Option<(u64, usize)>,
    ) {
        while let Some(next) = self.record(records, &leading) {
            for word in self.selection.numbers.iter().map(|&column| self.words[column]) {
                match self.selection.dtype.size() {
                    8 => rows.elements.extend_from_slice(&word.to_ne_bytes()),
                    4 => rows.elements.extend_from_slice(&(word as u32).to_ne_bytes()),
                    2 => rows.elements.extend_from_slice(&(word as u16).to_ne_bytes()),
                    _ => rows.elements.push(word as u8),
                }
            }
            (rows.count, records.place) = (rows.count + 1, next);
        }
    }

    /// Returns where the next record starts.
    #[inline]
    fn record(&mut self, records: &Records<'_>, leading: impl Fn(&[u8]) -> Option<(u64, usize)>) -> Option<Place> {
        let (text, separator, start) = (records.text, records.dialect.separator, records.place);
        if records.is_passed_over(start) {
            return None;
        }
        let mut at = start.offset;
        for (column, (word, &is_wanted)) in self.words.iter_mut().zip(&self.is_wanted).enumerate() {
            if column > 0 {
                at += (*text.get(at)? == separator).then_some(1)?;
            }
            at = records.after_blanks(at);
            if is_wanted {
                let (bits, len) = leading(&text[at..])?;
                (*word, at) = (bits, at + len);
            } else {
                let end =
                    records.find(at, |byte| byte == separator || byte == b'"' || byte == b'\t' || ends_line(byte));
                at = (end > at).then_some(end)?;
            }
        }
        at = records.after_blanks(at);
        ends_line(*text.get(at)?).then(|| records.after_line_end(Place { offset: at, ..start }))?
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{Dialect, read};

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(20_000))]

        #[test]
        fn the_general_reader_agrees(
            rows in prop::collection::vec(("( ?-?[0-9]{1,3}(\\.5|e1)?|[-+.e,\t \"#x0]{0,3}|nan|[0-9]{19})", 0..20), 0..8),
            separator in prop::sample::select(&b", \t"[..]),
            decimal in prop::sample::select(&[None, Some(b'.'), Some(b',')][..]),
            dtype in prop::sample::select(&[DType::DFloat, DType::SFloat, DType::Int8, DType::UInt64][..]),
            numbers in prop::collection::vec(0..2usize, 1..3),
        ) {
            let mut text = Vec::new();
            for (position, (cell, chance)) in rows.iter().enumerate() {
                text.extend(cell.bytes().chain([if (position % 2 == 0) == (*chance > 0) { separator } else { b'\n' }]));
            }
            let dialect = Dialect { separator, comment: b"#".into(), skipped_lines: vec![3..=3] };
            let selection = Selection { width: 2, numbers, texts: Vec::new(), dtype, is_lenient: false };
            // A number among the missing words turns the plain reader off.
            let [plain, general] = [Vec::new(), vec![b"77777".to_vec()]].map(|missing| {
                let mut records = Records::new(&text, &dialect, Place { offset: 0, line: 1 }, true);
                read(&mut records, &Notation { decimal, thousands: Vec::new(), missing }, &selection).map(|rows| rows.elements)
            });
            prop_assert_eq!(plain, general);
        }
    }
}
