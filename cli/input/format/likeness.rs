//! Telling rows of data from other lines of delimited text, by what their cells look like.

use super::split::{Cells, Dialect, Split, Text};
use crate::input::options::InputOptions;
use crate::input::values::habits::Habits;
use crate::input::values::number::{self, Points};

/// How many rows show what a column holds. Every input pays for looking at them.
const BODY_ROWS: usize = 50;
/// More rows of words than this above the first number are data whose numbers start late.
const MAX_ANNOTATIONS: usize = 8;
/// More words than this make a sentence, and hardly a column's name.
const MAX_NAME_WORDS: usize = 4;
/// How many lines with the cells of a row show that a quote above them is stray: if they hold a number or a time,
/// which prose hardly does, and if they do not.
const STRAY_AFTER_VALUED_ROWS: usize = 10;
const STRAY_AFTER_ROWS: usize = 200;

pub(super) fn is_numeric(cell: &str) -> bool {
    cell.trim_start_matches(['-', '+', '.']).starts_with(|c: char| c.is_ascii_digit())
}

/// Whether the cell is plainly a number or a time.
pub(super) fn is_value(cell: &str) -> bool {
    is_numeric(cell) && cell.chars().all(|c| c.is_ascii_digit() || "+-.,:/ TZ".contains(c))
}

#[derive(Clone, Copy, PartialEq)]
enum Look {
    Value,
    Word,
    /// NULL, or something like `<0.5`.
    Neither,
}

fn look(cell: &str, options: &InputOptions) -> Look {
    if options.null_words.iter().any(|word| word == cell) {
        return Look::Neither;
    }
    let has_digit = cell.contains(|c: char| c.is_ascii_digit());
    match number::number(cell.as_bytes(), Points::Certain, &mut Habits::default()) {
        Ok(number) if number.is_nan() => Look::Neither,
        Ok(_) => Look::Value,
        Err(_) if is_value(cell) => Look::Value,
        Err(_) if cell.parse::<f64>().is_ok() || (has_digit && !cell.contains(char::is_alphabetic)) => Look::Neither,
        Err(_) => Look::Word,
    }
}

/// The first rows below a header.
pub(super) struct Body<'a> {
    rows: Vec<&'a [String]>,
    options: &'a InputOptions,
    /// The columns that hold mostly numbers or times, from the first such on.
    valued: Vec<usize>,
    /// How many numbers and times those hold.
    values: usize,
}

impl<'a> Body<'a> {
    pub(super) fn new(rows: impl Iterator<Item = &'a [String]>, width: usize, options: &'a InputOptions) -> Self {
        let rows: Vec<_> = rows.take(BODY_ROWS).collect();
        let mut valued = Vec::new();
        let mut all_values = 0;
        for column in 0..width {
            let looks = rows.iter().filter_map(|row| row.get(column)).map(|cell| look(cell, options));
            let looks: Vec<_> = looks.skip_while(|&look| look != Look::Value).collect();
            let values = looks.iter().filter(|&&look| look == Look::Value).count();
            let words = looks.iter().filter(|&&look| look == Look::Word).count();
            if values > 2 * words {
                valued.push(column);
                all_values += values;
            }
        }
        Self { rows, options, valued, values: all_values }
    }

    /// The columns of numbers or times in which the row's cell has this look.
    fn columns_with(&self, row: &[String], wanted: Look) -> Vec<usize> {
        let has_look = |&column: &usize| row.get(column).is_some_and(|cell| look(cell, self.options) == wanted);
        self.valued.iter().copied().filter(has_look).collect()
    }

    /// For each of the first rows that holds units or annotations, a column in which it has a word above numbers:
    /// one of `preferred`, if it can be.
    pub(super) fn annotations(&self, preferred: &[usize]) -> Vec<usize> {
        let telling_column = |row: &&[String]| {
            let words = self.columns_with(row, Look::Word);
            let column = words.iter().find(|column| preferred.contains(column)).or(words.first());
            column.copied().filter(|_| words.len() > self.columns_with(row, Look::Value).len())
        };
        let mut columns: Vec<_> = self.rows.iter().map_while(telling_column).collect();
        if columns.len() > MAX_ANNOTATIONS || self.values < 2 {
            return Vec::new();
        }
        // A row that shares a word with the data, such as a site's name, is data.
        let (above, data) = self.rows.split_at(columns.len());
        let is_shared = |(column, cell): (usize, &String)| {
            look(cell, self.options) == Look::Word && data.iter().any(|row| row.get(column) == Some(cell))
        };
        columns.truncate(above.iter().take_while(|row| !row.iter().enumerate().any(is_shared)).count());
        columns
    }

    /// Whether the row above these may be one of them, or the first line of a log, rather than their header.
    pub(super) fn may_include(&self, names: &[String]) -> bool {
        let first = self.rows.first().copied().unwrap_or_default();
        let are_stamped = names.iter().zip(first).any(|(name, cell)| has_clock_time(name) && has_clock_time(cell));
        if names.iter().any(|name| is_value(name)) || first == names || are_stamped {
            return true;
        }
        if !self.columns_with(names, Look::Word).is_empty() {
            return false;
        }
        let is_plain_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
        let is_like_data = |(column, name): (usize, &String)| {
            let name_form = form(name);
            // A header that is repeated, as in files joined end to end, is still one.
            let mut below = self.rows.iter().filter(|&&row| row != names).filter_map(|row| row.get(column));
            let recurs = !name.is_empty() && below.any(|cell| form(cell) == name_form);
            recurs || has_clock_time(name) || name.split_whitespace().count() > MAX_NAME_WORDS
        };
        matches!(names, [only] if !is_plain_name(only)) || names.iter().enumerate().any(is_like_data)
    }
}

/// The cell with each digit made a zero.
fn form(cell: &str) -> String {
    cell.replace(|c: char| c.is_ascii_digit(), "0")
}

fn has_clock_time(cell: &str) -> bool {
    form(cell).contains("0:00")
}

/// Whether to stop waiting for the end of a quoted cell in the first record of `text`, because the lines after it
/// are rows of `width` cells. A finished file keeps nobody waiting, so it is first searched up to the limit on a row.
pub(super) fn is_stray_quote(text: Text, dialect: Dialect, width: Option<usize>, options: &InputOptions) -> bool {
    let is_live = options.follow || options.files.iter().any(|file| file.as_os_str() == "-");
    if !is_live && text.bytes.len() <= options.line_limit {
        return false;
    }
    let mut width = width;
    let mut starts = Vec::new();
    let mut rows = 0;
    let mut valued_rows = 0;
    for (lines, line) in text.lines().enumerate().skip(1) {
        let Split::Record(_) = dialect.split(Text { bytes: line.bytes, at_end: true }, &mut starts) else { continue };
        let cells = Cells { bytes: line.bytes, starts: &starts, quotes: dialect.quotes };
        if cells.len() == *width.get_or_insert(cells.len()) {
            rows += 1;
            valued_rows += usize::from(cells.iter().any(|cell| str::from_utf8(&cell).is_ok_and(is_value)));
        }
        let are_enough = |count: usize, least: usize| count >= least && 2 * count >= lines;
        if are_enough(valued_rows, STRAY_AFTER_VALUED_ROWS) || are_enough(rows, STRAY_AFTER_ROWS) {
            return true;
        }
    }
    false
}
