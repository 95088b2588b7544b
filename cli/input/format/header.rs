//! Finding the delimiter and the header of delimited text.
//!
//! The header is the row that holds the names which the job asks for, so titles need no rules of their own.

use std::cmp::Reverse;

use super::delimited::{Delimited, ZeekMarks};
use super::split::{Cells, Dialect, Split, Text, content};
use crate::failure::Failure;
use crate::input::intake::{Flow, Intake, Obstacle, Raw};
use crate::input::names::{places, quoted, unknown};
use crate::input::tally::Passed;
use crate::input::values::number::Points;
use crate::input::values::text;

/// The header must be among this many rows, unless `--header-row` says where it is.
pub(super) const SAMPLE_ROWS: usize = 200;
const MAX_COLUMNS: usize = 100_000;
const DELIMITERS: [u8; 4] = *b",;\t|";
const HINT: &str = "If the header is misread, see --header-row, --header, --delimiter, --encoding and --input-format.";

/// The first rows as one delimiter splits them.
struct Sample<'a> {
    dialect: Dialect,
    rows: Vec<(Raw<'a>, Vec<String>)>,
    /// The commonest number of cells, and how many rows have it.
    width: usize,
    agreeing: usize,
}

impl<'a> Sample<'a> {
    fn take(mut text: Text<'a>, dialect: Dialect, intake: &Intake) -> Self {
        let mut rows = Vec::new();
        let mut starts = Vec::new();
        let mut habits = intake.mark.habits;
        let mut widths = std::collections::BTreeMap::new();
        while rows.len() < SAMPLE_ROWS + 256 {
            let (raw, cells): (_, Vec<_>) = match dialect.split(text, &mut starts) {
                Split::Incomplete => break,
                Split::Unclosed(raw) => (raw, Vec::new()),
                Split::Record(raw) => {
                    let cells = Cells { bytes: raw.bytes, starts: &starts, quotes: dialect.quotes }.iter();
                    let mut name = |cell: &[u8]| text::decode(cell, &intake.request, &mut habits).map(String::from);
                    (raw, cells.take(MAX_COLUMNS + 1).map(|cell| name(&cell).unwrap_or_default()).collect())
                }
            };
            if filled(&cells) > 0 && !raw.bytes.starts_with(b"#") {
                *widths.entry(cells.len()).or_insert(0) += 1;
            }
            text = text.from(raw.bytes.len());
            rows.push((raw, cells));
        }
        let (width, agreeing) = widths.into_iter().max_by_key(|&(_, rows)| rows).unwrap_or((1, 0));
        Self { dialect, rows, width, agreeing }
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

fn is_numeric(cell: &str) -> bool {
    cell.trim_start_matches(['-', '+', '.']).starts_with(|c: char| c.is_ascii_digit())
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
            return if text.at_end {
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
        if request.names.is_empty() && options.header_row.is_none() && best.names.iter().any(|name| is_value(name)) {
            return Err(refusal(
                intake,
                "the first row looks like data; name the columns with --header, or confirm that \
                                        it holds their names with --header-row",
            ));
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
    let fields = resolve(&names, intake)?;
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
    Ok(Some(Delimited::new(dialect, names, fields, None)))
}

fn is_value(cell: &str) -> bool {
    is_numeric(cell) && cell.chars().all(|c| c.is_ascii_digit() || "+-.,:/ TZ".contains(c))
}

/// Reads the # lines with which a Zeek log describes itself.
pub(super) fn zeek(text: Text, intake: &mut Intake) -> Flow<Option<Delimited>> {
    let mut delimiter = b'\t';
    let mut names = None;
    let mut marks = ZeekMarks::default();
    let mut list_separator = ',';
    for line in text.lines().map(content).take_while(|line| line.starts_with(b"#") || line.is_empty()) {
        let line = String::from_utf8_lossy(line);
        if let Some(code) = line.strip_prefix("#separator \\x") {
            delimiter = u8::from_str_radix(code.trim(), 16).ok().filter(u8::is_ascii).unwrap_or(delimiter);
        }
        match line.split_once(char::from(delimiter)) {
            Some(("#fields", all)) => names = Some(all.split(char::from(delimiter)).map(String::from).collect()),
            Some(("#unset_field", mark)) => marks.unset = mark.into(),
            Some(("#empty_field", mark)) => marks.empty = mark.into(),
            Some(("#set_separator", mark)) => list_separator = mark.chars().next().unwrap_or(','),
            _ => {}
        }
    }
    let names: Vec<String> = names.ok_or_else(|| refusal(intake, "this Zeek log has no #fields line"))?;
    let fields = resolve(&names, intake)?;
    intake.converter.list_separator = Some(list_separator);
    Ok(Some(Delimited::new(Dialect { delimiter, quotes: false }, names, fields, Some(marks))))
}

/// For each name in the request, its place among `names`.
pub(super) fn resolve(names: &[String], intake: &mut Intake) -> Flow<Vec<usize>> {
    let place = |name: &String| match places(name, names)[..] {
        [place] => Ok(place),
        [] => Err(refusal(intake, &format!("{}\n{HINT}", unknown(name, names)))),
        [first, second, ..] => Err(refusal(
            intake,
            &format!(
                "columns {} and {} are both named {}\n--header with --skip-rows 1 gives the columns other names.",
                first + 1,
                second + 1,
                quoted(name)
            ),
        )),
    };
    let fields = intake.request.names.iter().map(place).collect::<Flow<_>>()?;
    intake.seen.fill(true);
    Ok(fields)
}

fn refusal(intake: &Intake, reason: &str) -> Box<Obstacle> {
    Box::new(Obstacle { failure: Failure::Invalid(format!("{}: {reason}", intake.name)), doubt: None })
}
