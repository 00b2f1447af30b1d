//! How numbers are written in cells.

use cumo_ir::{DType, Scalar};

/// Beyond this, a double may have lost digits of a whole number.
const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

#[derive(Clone)]
pub struct Notation {
    /// While it is not known, no number may have a point or a comma.
    pub decimal: Option<u8>,
    /// Empty if digits are not grouped.
    pub thousands: Vec<u8>,
    /// Words for a missing value, in any case.
    pub missing: Vec<Vec<u8>>,
}

/// What a cell may be, whichever the decimal mark is. Each is a letter for the code that surveys a file.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Kind {
    Empty = b'e',
    Missing = b'm',
    /// A number without a mark.
    Plain = b'n',
    WithPoint = b'p',
    WithComma = b'c',
    /// A number only if one of the marks groups thousands.
    Grouped = b'g',
    Text = b't',
}

#[inline]
fn parse<T: fast_float2::FastFloat>(text: &[u8]) -> Option<T> {
    fast_float2::parse(text).ok()
}

/// Copies a number without the marks between groups of three digits.
fn ungroup(cell: &[u8], mark: &[u8], plain: &mut Vec<u8>) {
    let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let sign = usize::from(matches!(cell.first(), Some(b'-' | b'+')));
    let leading = digits(&cell[sign..]);
    let (head, mut rest) = cell.split_at(sign + leading);
    plain.extend_from_slice(head);
    if !mark.is_empty() && (1..=3).contains(&leading) && cell[sign] != b'0' {
        while let Some(group) = rest.strip_prefix(mark).filter(|group| digits(group) == 3) {
            plain.extend_from_slice(&group[..3]);
            rest = &group[3..];
        }
    }
    plain.extend_from_slice(rest);
}

/// The cell as Rust writes numbers.
#[inline]
fn respelled<'a>(cell: &'a [u8], decimal: Option<u8>, thousands: &[u8], room: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    if decimal == Some(b'.') && thousands.is_empty() {
        return Some(cell);
    }
    room.clear();
    ungroup(cell, thousands, room);
    let is_digit = |at: usize| room.get(at).is_some_and(u8::is_ascii_digit);
    match room.iter().position(|&byte| byte == b'.' || byte == b',') {
        None => {}
        Some(at) if Some(room[at]) != decimal => return None,
        // A comma that is not between digits is a separator.
        Some(at) if room[at] == b',' && !(is_digit(at.wrapping_sub(1)) && is_digit(at + 1)) => return None,
        Some(at) => room[at] = b'.',
    }
    Some(room)
}

/// Takes `12.0` and `1.2e1` too.
fn whole_number(text: &[u8]) -> Option<i128> {
    let point = text.iter().position(|&byte| byte == b'.');
    let without_zeros =
        point.filter(|&at| text[at + 1..].iter().all(|&byte| byte == b'0')).map_or(text, |at| &text[..at]);
    let by_float = || parse::<f64>(text).filter(|value| value.fract() == 0.0 && value.abs() < LARGEST_EXACT);
    str::from_utf8(without_zeros).ok()?.parse().ok().or_else(|| by_float().map(|value| value as i128))
}

impl Notation {
    #[inline]
    pub fn is_missing(&self, cell: &[u8]) -> bool {
        cell.is_empty() || self.missing.iter().any(|word| word.eq_ignore_ascii_case(cell))
    }

    /// The cell's number, if a real dtype can hold it. `room` is scratch space.
    #[inline]
    pub fn number(&self, cell: &[u8], dtype: DType, room: &mut Vec<u8>) -> Option<Scalar> {
        let text = respelled(cell, self.decimal, &self.thousands, room)?;
        match dtype {
            DType::DFloat => parse::<f64>(text).map(Scalar::new),
            DType::SFloat => parse::<f32>(text).map(Scalar::new),
            _ => {
                let (least, greatest) = dtype.integer_range()?;
                let whole = whole_number(text).filter(|whole| (least..=greatest).contains(whole))?;
                Some(Scalar::integer(dtype, whole))
            }
        }
    }

    pub fn kind(&self, cell: &[u8], room: &mut Vec<u8>) -> Kind {
        if self.is_missing(cell) {
            return if cell.is_empty() { Kind::Empty } else { Kind::Missing };
        }
        let readings: [(Kind, Option<u8>, &[u8]); 5] = [
            (Kind::Plain, None, &self.thousands),
            (Kind::WithPoint, Some(b'.'), &self.thousands),
            (Kind::WithComma, Some(b','), &self.thousands),
            (Kind::Grouped, Some(b'.'), b","),
            (Kind::Grouped, Some(b','), b"."),
        ];
        let reading = readings.into_iter().find(|&(_, decimal, thousands)| {
            respelled(cell, decimal, thousands, room).and_then(parse::<f64>).is_some()
        });
        reading.map_or(Kind::Text, |(kind, ..)| kind)
    }
}
