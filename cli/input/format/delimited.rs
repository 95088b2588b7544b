//! Delimited text, Zeek logs included: which records are rows, and which are not data.

use std::borrow::Cow;

use super::index::{Index, WINDOW_BYTES};
use super::likeness::is_stray_quote;
use super::nfdump;
use super::split::{BYTE_ORDER_MARK, CODE_FENCE, Cells, Dialect, Split, Text, content};
use super::zeek::Zeek;
use crate::input::intake::{Flow, Intake, Raw};
use crate::input::names::quoted;
use crate::input::tally::Passed;
use crate::input::values::number::short_integer;
use crate::input::values::{Fault, Record};

const TOTAL_LABELS: [&str; 7] = ["total", "totals", "total:", "grand total", "sum", "summe", "gesamt"];

/// A row of units or the like below the header. It is known by its cells, since files joined end to end repeat it.
#[derive(Clone)]
pub(super) struct Annotation {
    pub cells: Vec<Vec<u8>>,
    /// `None` if `--skip-rows` covers it.
    pub doubt: Option<AnnotationDoubt>,
}

#[derive(Clone, Copy)]
pub(super) struct AnnotationDoubt {
    /// A column in which the row has a word above numbers or times.
    pub column: usize,
    /// The `--skip-rows` that covers every such row.
    pub rows_to_skip: usize,
}

/// What the top of an input says about its rows.
pub(super) struct Heading {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// For each name in the request, its cell.
    pub fields: Vec<usize>,
    pub annotations: Vec<Annotation>,
    pub zeek: Option<Zeek>,
}

#[derive(Clone)]
pub(in crate::input) struct Delimited {
    layout: Layout,
    index: Index,
    starts: Vec<u32>,
}

#[derive(Clone)]
struct Layout {
    dialect: Dialect,
    names: Vec<String>,
    /// For each name in the request, its cell.
    fields: Vec<usize>,
    /// The cells up to the last that has a name, which every row must have.
    least_width: usize,
    annotations: Vec<Annotation>,
    zeek: Option<Zeek>,
    suspects: Suspects,
    /// Blank lines before this offset are known to have a row below them.
    row_ahead: u64,
}

/// The ways in which a line that is not data can start: for each first byte, a bit for the low bits of each second.
#[derive(Clone)]
struct Suspects([u32; 256]);

impl Suspects {
    fn new(names: &[String], annotations: &[Annotation], delimiter: u8) -> Self {
        let mut seconds = [0; 256];
        let labels = TOTAL_LABELS.into_iter().chain(names.iter().map(String::as_str)).map(str::as_bytes);
        for label in labels.chain(annotations.iter().map(|annotation| &*annotation.cells[0])) {
            for first in label.first().into_iter().flat_map(|first| [*first, first.to_ascii_uppercase()]) {
                seconds[usize::from(first)] |= label.get(1).map_or(u32::MAX, |second| 1 << (second % 32));
            }
        }
        for first in b"#`\" \t\x0c\r\n".iter().chain([&delimiter, &BYTE_ORDER_MARK[0]]) {
            seconds[usize::from(*first)] = u32::MAX;
        }
        Self(seconds)
    }

    #[inline]
    fn hold(&self, line: &[u8]) -> bool {
        match line.strip_prefix(b"\"").unwrap_or(line) {
            [first, second, ..] => self.0[usize::from(*first)] >> (second % 32) & 1 == 1,
            _ => true,
        }
    }
}

struct Row<'a> {
    layout: &'a Layout,
    cells: Cells<'a>,
}

impl Record for Row<'_> {
    #[inline]
    fn cell(&self, wanted: usize) -> Cow<'_, [u8]> {
        let cell = self.cells.get(self.layout.fields[wanted]);
        match (&self.layout.zeek, cell) {
            // Zeek has no quotes, so its cells are always borrowed.
            (Some(zeek), Cow::Borrowed(written)) => zeek.cell(written, wanted),
            (_, cell) => cell,
        }
    }

    #[inline(always)]
    fn short_integer(&self, wanted: usize) -> Option<f64> {
        let field = self.layout.fields[wanted];
        let start = self.cells.starts[field] as usize;
        let next = self.cells.starts[field + 1] as usize;
        short_integer(u64::from_le_bytes(*self.cells.bytes.get(start..)?.first_chunk()?), next - 1 - start)
    }

    #[inline(always)]
    fn has_leading_zero(&self, wanted: usize) -> bool {
        let start = self.cells.starts[self.layout.fields[wanted]] as usize;
        let written = &self.cells.bytes[start..];
        let digits = &written[usize::from(written.first() == Some(&b'-'))..];
        matches!(digits, [b'0', b'0'..=b'9', ..])
    }
}

impl Delimited {
    pub(super) fn new(Heading { dialect, names, fields, annotations, zeek }: Heading) -> Self {
        let suspects = Suspects::new(&names, &annotations, dialect.delimiter);
        let least_width = names.iter().rposition(|name| !name.is_empty()).into_iter().chain(fields.iter().copied());
        let least_width = least_width.max().map_or(1, |last| last + 1);
        let layout = Layout { dialect, names, fields, least_width, annotations, zeek, suspects, row_ahead: 0 };
        Self { layout, index: Index::default(), starts: Vec::new() }
    }

    pub(super) fn read(&mut self, text: Text, intake: &mut Intake) -> Flow {
        let Self { layout, index, starts } = self;
        let width = layout.names.len();
        let quotes = layout.dialect.quotes;
        layout.row_ahead = 0;
        while intake.used() < text.bytes.len() {
            let base = intake.used();
            let bytes = &text.bytes[intake.used()..];
            let window = &bytes[..bytes.len().min(WINDOW_BYTES)];
            index.build(window, layout.dialect);
            let mut first = 0;
            for line in &index.lines {
                let indexed = &index.starts[first..=line.end as usize];
                let start = indexed[0] as usize;
                let end = indexed[indexed.len() - 1] as usize;
                first = line.end as usize;
                if line.is_plain && intake.used() == base + start && !intake.is_full() {
                    // Made anew in each branch: a shared value would go through memory and stall the common case.
                    let cells = || Cells { bytes, starts: indexed, quotes };
                    let raw = || Raw { bytes: &bytes[start..end], lines: 1 };
                    let is_in_table = intake.mark.rows > 0 && intake.mark.habits.summary_lines == 0;
                    if is_in_table && indexed.len() == width + 1 && !layout.suspects.hold(&bytes[start..end]) {
                        intake.accept(&Row { layout, cells: cells() }, raw())?;
                    } else if !layout.take(cells(), raw(), text, intake)? {
                        return Ok(());
                    }
                } else if !layout.split_until(base + end, text, starts, intake)? {
                    return Ok(());
                }
            }
            if index.lines.is_empty() && !layout.split_until(base + window.len(), text, starts, intake)? {
                break;
            }
        }
        Ok(())
    }
}

impl Layout {
    /// Reads records the general way up to `end`, and says whether it got there.
    fn split_until(&mut self, end: usize, text: Text, starts: &mut Vec<u32>, intake: &mut Intake) -> Flow<bool> {
        while intake.used() < end {
            if intake.is_full() {
                return Ok(false);
            }
            let rest = text.from(intake.used());
            // A comment may hold anything, an odd quote included.
            let quotes = self.dialect.quotes && !rest.bytes.starts_with(b"# ");
            let dialect = Dialect { quotes, ..self.dialect };
            let is_stray = || is_stray_quote(rest, dialect, Some(self.names.len()), &intake.request.options);
            match dialect.split(rest, starts).or_unclosed(rest, is_stray) {
                Split::Incomplete => return Ok(false),
                Split::Unclosed(raw) => {
                    let fault = Fault::new("a quote opens a cell and is not closed at the end of one".into());
                    intake.reject(fault.advise("--no-quotes reads quotes as ordinary characters."), raw)?;
                }
                Split::Record(raw) if self.take(Cells { bytes: rest.bytes, starts, quotes }, raw, text, intake)? => {}
                Split::Record(_) => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Deals with any record, unless that has to wait for the text after it.
    fn take(&mut self, cells: Cells, raw: Raw, text: Text, intake: &mut Intake) -> Flow<bool> {
        let label = cells.iter().find(|cell| !cell.is_empty());
        let is_table = self.names.len() > 1;
        let is_total = |label: &[u8]| TOTAL_LABELS.iter().any(|total| label.eq_ignore_ascii_case(total.as_bytes()));
        let passed = match label.as_deref() {
            None if is_table || intake.request.options.timing.is_timed() => Some(Passed::Blank),
            // In a file of one column, an empty line is how a missing value is written. Those at the end are not.
            None if content(raw).is_empty() => match self.has_row_below(raw, text, intake) {
                None => return Ok(false),
                Some(has_row) => (!has_row).then_some(Passed::Blank),
            },
            None => content(raw).trim_ascii().is_empty().then_some(Passed::Blank),
            Some(_) if raw.bytes.starts_with(b"#") && self.is_comment(cells, raw, intake)? => Some(Passed::Comment),
            Some(label) if cells.len() == 1 && label == CODE_FENCE => Some(Passed::Comment),
            Some(_) if !is_table => None,
            Some(label) if nfdump::is_summary(label, cells.len(), &mut intake.mark.habits.summary_lines) => {
                Some(Passed::Summary)
            }
            Some(label) if cells.len() == 1 && nfdump::is_no_flows(label) => Some(Passed::Summary),
            Some(_) if self.is_header(cells, intake)? => Some(Passed::Header),
            Some(label) if !intake.mark.habits.total_is_data && self.zeek.is_none() && is_total(label) => {
                let Some(has_row) = self.has_row_below(raw, text, intake) else { return Ok(false) };
                intake.mark.habits.total_is_data = has_row || intake.mark.rows == 0;
                (!intake.mark.habits.total_is_data).then_some(Passed::Total)
            }
            Some(_) if intake.mark.rows == 0 && cells.iter().all(|cell| cell.iter().all(|&byte| byte == b'-')) => {
                Some(Passed::Units)
            }
            Some(_) => None,
        };
        match passed {
            Some(what) => intake.pass(what, raw),
            None => self.take_row(cells, raw, intake)?,
        }
        Ok(true)
    }

    /// Deals with a record that stands where a row should.
    fn take_row(&self, cells: Cells, raw: Raw, intake: &mut Intake) -> Flow {
        if let Some(annotation) =
            self.annotations.iter().find(|known| cells.iter().eq(known.cells.iter().map(Vec::as_slice)))
        {
            let Some(doubt) = annotation.doubt else {
                intake.pass(Passed::Units, raw);
                return Ok(());
            };
            return intake.reject(self.annotation_fault(cells, doubt), raw);
        }
        if !self.fits(cells) {
            let found = cells.len();
            let expected = self.names.len();
            let cells = if found == 1 { "cell" } else { "cells" };
            return intake
                .reject(Fault::new(format!("the row has {found} {cells}, but the header has {expected}")), raw);
        }
        intake.accept(&Row { layout: self, cells }, raw).map_err(|obstacle| {
            let may_be_units = intake.mark.rows == 0 && !raw.bytes.iter().any(u8::is_ascii_digit);
            if may_be_units {
                obstacle.adding("If this is a row of units, --skip-rows 1 passes over it.")
            } else {
                obstacle
            }
        })
    }

    fn annotation_fault(&self, cells: Cells, AnnotationDoubt { column, rows_to_skip }: AnnotationDoubt) -> Box<Fault> {
        let mut fault = Fault::new(format!(
            "{} is not a number or a time, as the cells below it are; if the row holds units or notes, \
             --skip-rows {rows_to_skip} passes over it",
            quoted(cells.get(column))
        ));
        fault.column = Some(self.names[column].clone());
        fault.advise("If it is data, say so with --skip-rows 0.")
    }

    fn fits(&self, cells: Cells) -> bool {
        cells.len() >= self.least_width && (self.names.len()..cells.len()).all(|extra| cells.get(extra).is_empty())
    }

    /// A line such as `#ff0000,5` is a row if it has the cells of one.
    fn is_comment(&self, cells: Cells, raw: Raw, intake: &Intake) -> Flow<bool> {
        if self.zeek.is_some() && *cells.get(0) == *b"#fields" {
            let names = cells.iter().skip(1);
            if !names.eq(self.names.iter().map(|name| name.trim().as_bytes())) {
                return Err(intake.obstacle("the #fields change here; give logs of different kinds as separate inputs"));
            }
        }
        Ok(self.zeek.is_some() || raw.bytes.starts_with(b"# ") || !self.fits(cells))
    }

    /// Files joined end to end repeat their header.
    fn is_header(&self, cells: Cells, intake: &Intake) -> Flow<bool> {
        let is = |cell: &[u8], name: &String| cell.strip_prefix(BYTE_ORDER_MARK).unwrap_or(cell) == name.as_bytes();
        let first = cells.get(0);
        if !self.names.iter().any(|name| is(&first, name)) {
            return Ok(false);
        }
        if self.fits(cells) && cells.iter().zip(&self.names).all(|(cell, name)| is(&cell, name)) {
            return Ok(true);
        }
        let mut names = self.names.iter().filter(|name| !name.is_empty());
        if names.clone().count() > 1 && names.all(|name| cells.iter().any(|cell| is(&cell, name))) {
            return Err(intake.obstacle("a header with other columns starts here; give the parts as separate inputs"));
        }
        Ok(false)
    }

    /// Whether anything but blank rows follows the record; `None` if that is not known yet.
    fn has_row_below(&mut self, raw: Raw, text: Text, intake: &Intake) -> Option<bool> {
        let end = intake.mark.offset + raw.bytes.len() as u64;
        if self.row_ahead < end {
            let is_filled = |byte: &u8| !byte.is_ascii_whitespace() && *byte != self.dialect.delimiter;
            self.row_ahead = match text.bytes[intake.used() + raw.bytes.len()..].iter().position(is_filled) {
                Some(gap) => end + gap as u64,
                None if text.at_end => u64::MAX,
                None => return None,
            };
        }
        Some(self.row_ahead != u64::MAX)
    }
}
