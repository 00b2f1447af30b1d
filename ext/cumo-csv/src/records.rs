//! Cutting text into records and cells.

use std::ops::RangeInclusive;

/// Bounds the memory that one record's cells take.
const MAX_CELLS: usize = 1 << 20;
/// What spreadsheets write for a formula that failed. They start as a comment does.
const SPREADSHEET_ERRORS: [&[u8]; 8] =
    [b"#N/A", b"#DIV/0!", b"#VALUE!", b"#REF!", b"#NAME?", b"#NUM!", b"#NULL!", b"#SPILL!"];

pub struct Dialect {
    /// A space stands for any run of spaces and tabs.
    pub separator: u8,
    /// What starts a line of comment. Empty if nothing does.
    pub comment: Vec<u8>,
    pub skipped_lines: Vec<RangeInclusive<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    /// In bytes, from the start of the text.
    pub offset: usize,
    pub line: usize,
}

/// Without the quotes and blanks around it.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub bytes: &'a [u8],
    is_quoted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    OpenQuote,
    TooManyCells,
    WrongWidth,
    NoNumber,
}

#[derive(Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    /// Of the record's start.
    pub place: Place,
    pub column: usize,
}

pub struct Records<'a> {
    pub(crate) text: &'a [u8],
    pub(crate) dialect: &'a Dialect,
    /// If it is not, a record that reaches the end of the text may go on, and is left unread.
    is_last: bool,
    /// The start of what has not been read.
    pub place: Place,
}

impl Cell<'_> {
    pub fn text(&self) -> String {
        let text = String::from_utf8_lossy(self.bytes);
        if self.is_quoted { text.replace("\"\"", "\"") } else { text.into_owned() }
    }
}

#[inline]
pub(crate) fn ends_line(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

fn count_lines(text: &[u8]) -> usize {
    (0..text.len()).filter(|&at| text[at] == b'\n' || text[at] == b'\r' && text.get(at + 1) != Some(&b'\n')).count()
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], dialect: &'a Dialect, place: Place, is_last: bool) -> Records<'a> {
        Records { text, dialect, is_last, place }
    }

    /// Fills `cells` with the next record that is neither blank, a comment nor skipped, and says where it starts.
    pub fn next(&mut self, cells: &mut Vec<Cell<'a>>) -> Result<Option<Place>, Fault> {
        while self.place.offset < self.text.len() {
            let start = self.place;
            cells.clear();
            let end = if self.is_passed_over(start) {
                Some(Place { offset: self.find(start.offset, ends_line), ..start })
            } else {
                self.split(start, cells)?
            };
            let Some(next) = end.and_then(|end| self.after_line_end(end)) else { break };
            self.place = next;
            // A lone `""` is how a missing value is told from a blank line.
            if matches!(cells[..], [Cell { is_quoted: true, .. }]) || cells.iter().any(|cell| !cell.bytes.is_empty()) {
                return Ok(Some(start));
            }
        }
        Ok(None)
    }

    #[inline]
    pub(crate) fn find(&self, from: usize, wanted: impl Fn(u8) -> bool) -> usize {
        self.text[from..].iter().position(|&byte| wanted(byte)).map_or(self.text.len(), |count| from + count)
    }

    #[inline]
    pub(crate) fn after_blanks(&self, from: usize) -> usize {
        self.find(from, |byte| byte != b' ' && (byte != b'\t' || self.dialect.separator == b'\t'))
    }

    pub(crate) fn is_passed_over(&self, start: Place) -> bool {
        let (Dialect { comment, skipped_lines, .. }, line) =
            (self.dialect, &self.text[self.after_blanks(start.offset)..]);
        skipped_lines.iter().any(|lines| lines.contains(&start.line))
            || !comment.is_empty()
                && line.starts_with(comment)
                && !SPREADSHEET_ERRORS.iter().any(|error| line.starts_with(error))
    }

    pub(crate) fn after_line_end(&self, end: Place) -> Option<Place> {
        let len = match self.text[end.offset..] {
            [] | [b'\r'] if !self.is_last => return None,
            [] => 0,
            [b'\r', b'\n', ..] => 2,
            _ => 1,
        };
        Some(Place { offset: end.offset + len, line: end.line + 1 })
    }

    /// Returns where the record ends, unless more text is needed to tell.
    #[inline]
    fn split(&self, start: Place, cells: &mut Vec<Cell<'a>>) -> Result<Option<Place>, Fault> {
        let (separator, Place { mut offset, mut line }) = (self.dialect.separator, start);
        let other_separator = if separator == b' ' { b'\t' } else { separator };
        let ends_cell = |byte: u8| byte == separator || byte == other_separator || ends_line(byte);
        let is_record_end = |at: usize| self.text.get(at).is_none_or(|&byte| ends_line(byte));
        loop {
            let fault = |kind| Err(Fault { kind, place: start, column: cells.len() });
            if cells.len() == MAX_CELLS {
                return fault(FaultKind::TooManyCells);
            }
            let first = self.after_blanks(offset);
            if separator == b' ' && is_record_end(first) {
                return Ok(Some(Place { offset: first, line }));
            }
            let cell = if self.text.get(first) == Some(&b'"') {
                let Some(close) = self.closing_quote(first + 1) else {
                    return if self.is_last { fault(FaultKind::OpenQuote) } else { Ok(None) };
                };
                offset = self.find(close + 1, ends_cell);
                let (inside, after) = (&self.text[first + 1..close], self.text[close + 1..offset].trim_ascii());
                let lines = count_lines(inside);
                line += lines;
                match (after, lines) {
                    ([], _) => Cell { bytes: inside.trim_ascii(), is_quoted: true },
                    (_, 0) => Cell { bytes: self.text[first..offset].trim_ascii_end(), is_quoted: false },
                    // The quote that seems to close it opens a later cell.
                    _ => return fault(FaultKind::OpenQuote),
                }
            } else {
                offset = self.find(first, ends_cell);
                Cell { bytes: self.text[first..offset].trim_ascii_end(), is_quoted: false }
            };
            cells.push(cell);
            if is_record_end(offset) {
                return Ok(Some(Place { offset, line }));
            }
            offset += 1;
        }
    }

    fn closing_quote(&self, mut from: usize) -> Option<usize> {
        loop {
            let quote = self.find(from, |byte| byte == b'"');
            match self.text[quote..] {
                [] => return None,
                [_, b'"', ..] => from = quote + 2,
                _ => return Some(quote),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Place = Place { offset: 0, line: 1 };

    fn collect(records: &mut Records<'_>, found: &mut Vec<(usize, Vec<String>)>) {
        let mut cells = Vec::new();
        while let Some(place) = records.next(&mut cells).unwrap() {
            found.push((place.line, cells.iter().map(Cell::text).collect()));
        }
    }

    #[test]
    fn text_that_is_cut_anywhere_gives_the_same_records() {
        let text = b"# note\r\n \"a \"\"b\"\"\r\nc\" , 2\r\r,\n#N/A,\"\"\r\n\"x\"y,5";
        let dialect = Dialect { separator: b',', comment: b"#".into(), skipped_lines: Vec::new() };
        let expected = [(2, ["a \"b\"\r\nc", "2"]), (6, ["#N/A", ""]), (7, ["\"x\"y", "5"])]
            .map(|(line, cells)| (line, cells.map(String::from).to_vec()));
        for cut in 0..=text.len() {
            let (mut found, mut first) = (Vec::new(), Records::new(&text[..cut], &dialect, START, false));
            collect(&mut first, &mut found);
            collect(&mut Records::new(text, &dialect, first.place, true), &mut found);
            assert_eq!(found, expected, "cut at {cut}");
        }
    }
}
