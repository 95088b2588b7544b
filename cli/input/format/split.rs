//! Splitting any text into lines, and delimited text into cells.

use std::borrow::Cow;

use memchr::{memchr, memchr2, memchr3};

use crate::input::intake::Raw;

pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// Text copied from a README or a chat comes with these.
pub(super) const CODE_FENCE: &[u8] = b"```";

/// Some of an input, starting at a record.
#[derive(Clone, Copy)]
pub(in crate::input) struct Text<'a> {
    pub bytes: &'a [u8],
    /// Whether the input ends here, so that a last line needs no line end.
    pub at_end: bool,
}

impl<'a> Text<'a> {
    pub(in crate::input) fn from(self, offset: usize) -> Self {
        Self { bytes: &self.bytes[offset..], ..self }
    }

    /// Where the line end that starts at `at` stops, unless that depends on what is still to come.
    fn past_line_end(self, at: usize) -> Option<usize> {
        // Text written twice over in Windows' text mode ends its lines with CR CR LF.
        match self.bytes[at..] {
            [b'\r', b'\r', b'\n', ..] => Some(at + 3),
            [b'\r', b'\n', ..] => Some(at + 2),
            [] | [b'\r'] | [b'\r', b'\r'] if !self.at_end => None,
            [] => Some(at),
            _ => Some(at + 1),
        }
    }

    pub(super) fn first_line(self) -> Option<Raw<'a>> {
        let end = self.past_line_end(memchr2(b'\n', b'\r', self.bytes).unwrap_or(self.bytes.len()))?;
        (end > 0).then(|| Raw { bytes: &self.bytes[..end], lines: 1 })
    }

    pub(super) fn lines(mut self) -> impl Iterator<Item = Raw<'a>> {
        std::iter::from_fn(move || self.first_line().inspect(|line| self = self.from(line.bytes.len())))
    }
}

/// A record without its line end.
pub(super) fn content(raw: Raw<'_>) -> &[u8] {
    &raw.bytes[..raw.bytes.iter().rposition(|byte| !matches!(byte, b'\r' | b'\n')).map_or(0, |last| last + 1)]
}

#[derive(Clone, Copy, Debug)]
pub(in crate::input) struct Dialect {
    /// A line feed stands for none, in a file of one column.
    pub delimiter: u8,
    pub quotes: bool,
}

pub(in crate::input) enum Split<'a> {
    Record(Raw<'a>),
    /// This line opens a quote that is not properly closed.
    Unclosed(Raw<'a>),
    /// More text is needed, or there is none left.
    Incomplete,
}

impl<'a> Split<'a> {
    /// Gives up on a record of `text` that has run past its first line and is still incomplete, if `is_stray`.
    pub(super) fn or_unclosed(self, text: Text<'a>, is_stray: impl FnOnce() -> bool) -> Self {
        match self {
            Self::Incomplete => text.first_line().filter(|_| is_stray()).map_or(Self::Incomplete, Self::Unclosed),
            split => split,
        }
    }
}

impl Dialect {
    /// Splits the first record. `starts` gets the offset of each cell, then one past the byte that ends the last.
    pub(in crate::input) fn split<'a>(self, text: Text<'a>, starts: &mut Vec<u32>) -> Split<'a> {
        let bytes = text.bytes;
        let unclosed = || text.first_line().map_or(Split::Incomplete, Split::Unclosed);
        let mut at = 0;
        let mut lines = 1;
        starts.clear();
        loop {
            starts.push(at as u32);
            let is_padding = |byte: &&u8| matches!(byte, b' ' | b'\t') && **byte != self.delimiter;
            let open = at + bytes[at..].iter().take_while(is_padding).count();
            let mut inner_lines = 0;
            if self.quotes && bytes.get(open) == Some(&b'"') {
                let Some(length) = quoted_length(&bytes[open..]) else {
                    return if text.at_end { unclosed() } else { Split::Incomplete };
                };
                at = open + length;
                inner_lines = Text { bytes: &bytes[open..at], at_end: true }.lines().count() as u64 - 1;
            }
            let end = memchr3(self.delimiter, b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |length| at + length);
            // Two stray quotes, lines apart, would otherwise swallow the rows between them.
            if inner_lines > 0 && !bytes[at..end].trim_ascii().is_empty() {
                return unclosed();
            }
            at = end + 1;
            lines += inner_lines;
            if matches!(bytes.get(end), None | Some(b'\n' | b'\r')) {
                starts.push(at as u32);
                let end = text.past_line_end(end).filter(|&end| end > 0);
                return end.map_or(Split::Incomplete, |end| Split::Record(Raw { bytes: &bytes[..end], lines }));
            }
        }
    }
}

/// The length of the quoted string that `bytes` starts with, both quotes included.
fn quoted_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr(b'"', &bytes[at..])? + 1;
        if bytes.get(at) != Some(&b'"') {
            return Some(at);
        }
        at += 1;
    }
}

/// The cells of one record.
#[derive(Clone, Copy)]
pub(in crate::input) struct Cells<'a> {
    pub bytes: &'a [u8],
    /// As [`Dialect::split`] gives them.
    pub starts: &'a [u32],
    pub quotes: bool,
}

impl<'a> Cells<'a> {
    #[inline]
    pub(super) fn len(self) -> usize {
        self.starts.len() - 1
    }

    /// A cell without its padding and quotes.
    #[inline]
    pub(super) fn get(self, cell: usize) -> Cow<'a, [u8]> {
        let written = self.bytes[self.starts[cell] as usize..self.starts[cell + 1] as usize - 1].trim_ascii();
        if self.quotes && written.first() == Some(&b'"') { unquote(written) } else { written.into() }
    }

    pub(in crate::input) fn iter(self) -> impl Iterator<Item = Cow<'a, [u8]>> {
        (0..self.len()).map(move |cell| self.get(cell))
    }
}

/// A cell that is not one quoted string, such as `"Big" Joe`, stays as it is written.
fn unquote(written: &[u8]) -> Cow<'_, [u8]> {
    if quoted_length(written) != Some(written.len()) {
        return written.into();
    }
    let mut inner = &written[1..written.len() - 1];
    let mut unescaped = Vec::new();
    while let Some(quote) = memchr(b'"', inner) {
        unescaped.extend_from_slice(&inner[..=quote]);
        inner = &inner[quote + 2..];
    }
    if unescaped.is_empty() { inner.into() } else { [&unescaped, inner].concat().into() }
}
