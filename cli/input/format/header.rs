//! Finding the delimiter and the header of delimited text.
//!
//! The header is the row that holds the names which the job asks for, so titles need no rules of their own.

use std::cmp::Reverse;

use super::columns::{refusal, resolve};
use super::delimited::{Annotation, AnnotationDoubt, Delimited, Heading};
use super::likeness::{Body, is_numeric, is_stray_quote, is_value};
use super::nfdump;
use super::split::{Cells, Dialect, Split, Text, content};
use super::zeek::{Preamble, Zeek};
use crate::input::intake::{Flow, Intake, Raw};
use crate::input::names::places;
use crate::input::options::InputOptions;
use crate::input::tally::Passed;
use crate::input::values::number::Points;
use crate::input::values::text;

/// The header must be among this many rows, unless `--header-row` says where it is.
pub(super) const SAMPLE_ROWS: usize = 200;
const MAX_COLUMNS: usize = 100_000;
const DELIMITERS: [u8; 4] = *b",;\t|";
const HINT: &str = "If the header is misread, see --header-row, --header, --delimiter, --encoding and --input-format.\n\
                    A log with no header needs --pattern.";
const NO_HEADER: &str = "the first row looks like data; name the columns with --header, read the lines of a log with \
                         --pattern, or confirm that the row holds names with --header-row";

/// The first rows as one delimiter splits them.
struct Sample<'a> {
    dialect: Dialect,
    /// A line that can be neither the header nor data has no cells.
    rows: Vec<(Raw<'a>, Vec<String>)>,
    /// The commonest number of cells, and how many rows have it.
    width: usize,
    agreeing: usize,
    /// Whether nfdump says that it has no rows.
    has_no_flows: bool,
}

impl<'a> Sample<'a> {
    fn take(mut text: Text<'a>, dialect: Dialect, intake: &Intake) -> Self {
        let mut rows: Vec<(_, Vec<_>)> = Vec::new();
        let mut starts = Vec::new();
        let mut habits = intake.mark.habits;
        let mut widths = std::collections::BTreeMap::new();
        let mut has_no_flows = false;
        while rows.len() < SAMPLE_ROWS + 256 {
            let width_above = rows.last().map(|row| row.1.len()).filter(|&width| width > 1);
            let is_stray = || is_stray_quote(text, dialect, width_above, &intake.request.options);
            let (raw, mut cells): (_, Vec<_>) = match dialect.split(text, &mut starts).or_unclosed(text, is_stray) {
                Split::Incomplete => break,
                Split::Unclosed(raw) => (raw, Vec::new()),
                Split::Record(raw) => {
                    let cells = Cells { bytes: raw.bytes, starts: &starts, quotes: dialect.quotes }.iter();
                    let mut name = |cell: &[u8]| text::decode(cell, &intake.request, &mut habits).map(String::from);
                    (raw, cells.take(MAX_COLUMNS + 1).map(|cell| name(&cell).unwrap_or_default()).collect())
                }
            };
            // With no rows to outweigh it, nfdump's summary would pass for the table.
            let is_no_flows = nfdump::is_no_flows(raw.bytes);
            has_no_flows |= is_no_flows;
            if is_no_flows || (has_no_flows && nfdump::is_summary_line(content(raw), &mut habits.summary_lines)) {
                cells.clear();
            }
            if filled(&cells) > 0 && !raw.bytes.starts_with(b"#") {
                *widths.entry(cells.len()).or_insert(0) += 1;
            }
            text = text.from(raw.bytes.len());
            rows.push((raw, cells));
        }
        let (width, agreeing) = widths.into_iter().max_by_key(|&(_, rows)| rows).unwrap_or((1, 0));
        Self { dialect, rows, width, agreeing, has_no_flows }
    }

    /// The places of the rows from `first` on that are neither blank nor comments.
    fn records_from(&self, first: usize) -> impl Iterator<Item = usize> {
        (first..self.rows.len())
            .filter(|&row| filled(&self.rows[row].1) > 0 && !self.rows[row].0.bytes.starts_with(b"# "))
    }

    fn cells_from(&self, first: usize) -> impl Iterator<Item = &[String]> {
        self.records_from(first).map(|row| &*self.rows[row].1)
    }

    /// The rows of units and the like that start at `first`. `fields` are the columns that the job reads.
    fn annotations(&self, first: usize, names: &[String], fields: &[usize], options: &InputOptions) -> Vec<Annotation> {
        if options.skip_rows == Some(0) {
            return Vec::new();
        }
        let skipped = usize::from(options.skip_rows.unwrap_or(0));
        // Below a repeated header they come again, and would look like words of the data.
        let body = Body::new(self.cells_from(first).take_while(|&row| row != names), names.len(), options);
        let found: Vec<_> = self.records_from(first).zip(body.annotations(fields)).collect();
        let rows_to_skip = found.last().map_or(0, |(row, _)| row + 1 - first);
        let annotation = |(row, column): (usize, usize)| Annotation {
            cells: self.written_cells(row),
            doubt: (row >= first + skipped).then_some(AnnotationDoubt { column, rows_to_skip }),
        };
        found.into_iter().map(annotation).collect()
    }

    /// A row's cells in the input's own encoding.
    fn written_cells(&self, row: usize) -> Vec<Vec<u8>> {
        let bytes = self.rows[row].0.bytes;
        let mut starts = Vec::new();
        self.dialect.split(Text { bytes, at_end: true }, &mut starts);
        Cells { bytes, starts: &starts, quotes: self.dialect.quotes }.iter().map(Vec::from).collect()
    }

    /// Whether the row is followed by what looks like data of its width. One cell alone is more likely a title.
    fn heads_data(&self, row: usize) -> bool {
        let width = self.rows[row].1.len();
        let below = self.rows[row + 1..].iter().map(|row| &row.1).find(|cells| filled(cells) > 0);
        let is_data = |cells: &Vec<String>| cells.len() == width && cells.iter().any(|cell| is_numeric(cell));
        (width > 1 || self.width == 1) && below.is_some_and(is_data)
    }

    /// The rows that may be the header. Nothing below the start of the data is, whatever words it holds.
    fn candidates(&self, wanted: &[String], only_first: bool) -> Vec<Candidate<'_>> {
        let mut candidates = Vec::new();
        let mut is_in_data = false;
        for (row, (_, cells)) in self.rows.iter().enumerate().take(if only_first { 1 } else { SAMPLE_ROWS }) {
            let has_values = cells.iter().any(|cell| is_value(cell));
            if is_in_data && has_values {
                continue;
            }
            is_in_data |= !has_values && self.heads_data(row);
            let mut names = cells.clone();
            let is_commented = cells.first().is_some_and(|first| first.starts_with('#'));
            if is_commented && wanted.iter().all(|name| places(name, &cells[..1]).is_empty()) {
                names[0] = cells[0][1..].trim().to_owned();
            }
            let found = wanted.iter().filter(|name| !places(name, &names).is_empty()).count();
            let is_shaped = names.len() == self.width && 2 * filled(&names) > self.width && !is_commented;
            if found > 0 || is_shaped || (candidates.is_empty() && filled(&names) > 0 && !is_commented) {
                candidates.push(Candidate { sample: self, row, names, found, is_shaped });
                if found == wanted.len() && (found > 0 || is_shaped) && self.heads_data(row) {
                    break;
                }
            }
        }
        candidates
    }
}

struct Candidate<'a> {
    sample: &'a Sample<'a>,
    row: usize,
    names: Vec<String>,
    /// How many of the wanted names it has.
    found: usize,
    is_shaped: bool,
}

impl Candidate<'_> {
    /// The greater, the likelier to be the header. With no name to go by, the shape of the table decides.
    fn merit(&self) -> impl Ord + use<> {
        let by_shape = if self.is_shaped && self.sample.width > 1 { self.sample.agreeing } else { 0 };
        let merit = if self.found > 0 { (filled(&self.names), self.names.len()) } else { (by_shape, 0) };
        (self.found, merit, self.is_shaped, Reverse(self.row), self.names.len())
    }
}

fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.is_empty()).count()
}

/// Finds the header and moves `intake` past it. `None` asks for more text.
pub(super) fn find(text: Text, intake: &mut Intake) -> Flow<Option<Delimited>> {
    let request = intake.request.clone();
    let options = &request.options;
    let above: Vec<_> = text.lines().take(options.header_row.map_or(0, |line| line as usize - 1)).collect();
    let text = text.from(above.iter().map(|line| line.bytes.len()).sum());
    let declared = text.first_line().and_then(|line| match content(line) {
        [b's', b'e', b'p', b'=', delimiter] => Some(*delimiter),
        _ => None,
    });
    let delimiters = options.delimiter.or(declared).map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
    let take = |delimiter| Sample::take(text, Dialect { delimiter, quotes: !options.no_quotes }, intake);
    let samples: Vec<_> = delimiters.into_iter().map(take).collect();
    let (sample, names, data_row) = if options.header.is_empty() {
        let candidates =
            samples.iter().flat_map(|sample| sample.candidates(&request.names, options.header_row.is_some()));
        let Some(best) = candidates.rev().max_by_key(Candidate::merit) else {
            return if text.at_end && !samples[0].has_no_flows {
                Err(refusal(intake, &format!("no row has column names\n{HINT}")))
            } else {
                Ok(None)
            };
        };
        let below = &best.sample.rows[best.row + 1..];
        let is_settled = match best.found == request.names.len() {
            true => below.iter().any(|row| filled(&row.1) > 0),
            false => best.sample.heads_data(best.row) || best.sample.rows.len() >= SAMPLE_ROWS,
        };
        if !is_settled && !text.at_end {
            return Ok(None);
        }
        let is_guess = request.names.is_empty() && options.header_row.is_none();
        let body = || Body::new(best.sample.cells_from(best.row + 1), best.names.len(), options);
        if is_guess && body().may_include(&best.names) {
            return Err(refusal(intake, NO_HEADER));
        }
        (best.sample, best.names, best.row + 1)
    } else {
        let fitting = samples.iter().find(|sample| sample.width == options.header.len());
        (fitting.unwrap_or(&samples[0]), options.header.clone(), 0)
    };
    if names.len() > MAX_COLUMNS {
        return Err(refusal(intake, &format!("the header is beyond the limit of {MAX_COLUMNS} columns")));
    }
    let rows_to_skip = usize::from(options.skip_rows.unwrap_or(0));
    if sample.rows.len() < data_row + rows_to_skip && !text.at_end {
        return Ok(None);
    }
    let fields = resolve(&names, HINT, intake)?;
    let annotations = sample.annotations(data_row, &names, &fields, options);
    for line in above {
        intake.pass(Passed::Title, line);
    }
    for (row, &(raw, _)) in sample.rows.iter().enumerate().take(data_row + rows_to_skip) {
        match (row + 1).cmp(&data_row) {
            std::cmp::Ordering::Less => intake.pass(Passed::Title, raw),
            std::cmp::Ordering::Equal => intake.advance(raw),
            std::cmp::Ordering::Greater => intake.pass(Passed::Units, raw),
        }
    }
    let is_undivided = names.len() == 1 && options.delimiter.is_none();
    let dialect = Dialect { delimiter: if is_undivided { b'\n' } else { sample.dialect.delimiter }, ..sample.dialect };
    intake.converter.points = if dialect.delimiter == b';' { Points::Doubtful } else { Points::Assumed };
    Ok(Some(Delimited::new(Heading { dialect, names, fields, annotations, zeek: None })))
}

/// Reads the # lines with which a Zeek log describes itself.
pub(super) fn zeek(text: Text, intake: &mut Intake) -> Flow<Option<Delimited>> {
    let preamble = Preamble::read(text);
    if preamble.names.is_empty() {
        return Err(refusal(intake, "this Zeek log has no #fields line"));
    }
    let dialect = Dialect { delimiter: preamble.delimiter, quotes: false };
    let names = preamble.names.clone();
    let fields = resolve(&names, "The columns of a Zeek log are its #fields.", intake)?;
    let zeek = Some(Zeek::new(preamble, &fields, &intake.request.kinds));
    Ok(Some(Delimited::new(Heading { dialect, names, fields, annotations: Vec::new(), zeek })))
}
