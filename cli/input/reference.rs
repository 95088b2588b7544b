//! Reads the whole of a reference, whose rows have no times and no sites.

use std::path::Path;

use geomon::{Column, Kind, Table};

use super::lineup::Lineup;
use super::names::printable;
use super::options::InputOptions;
use super::reader::Reader;
use super::tally::Summary;
use crate::failure::Failure;

/// Cells are spelled as `input` says. The layout may be another, as when training data in CSV stands beside a log, so
/// the flags that describe it are used only for a file that cannot be read without them.
pub(crate) fn read_reference(
    path: &Path,
    input: &InputOptions,
    columns: &[(String, Kind)],
) -> Result<(Table, Summary), Failure> {
    let as_the_input = input.untimed_file(path.into());
    let is_pipe = path.as_os_str() == "-" || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
    // A pipe has only one try.
    let Some(worked_out) = without_layout(&as_the_input).filter(|_| !is_pipe) else {
        return read_all(path, &as_the_input, columns);
    };
    read_all(path, &worked_out, columns).or_else(|first| match read_all(path, &as_the_input, columns) {
        Err(second) if second.to_string() != first.to_string() => {
            Err(Failure::Invalid(format!("{first}\nNor can it be read with the input's flags: {second}")))
        }
        outcome => outcome,
    })
}

/// `None` if no flag describes the layout.
fn without_layout(options: &InputOptions) -> Option<InputOptions> {
    let mut rest = options.clone();
    let given = [
        rest.input_format.take().is_some(),
        rest.pattern.take().is_some(),
        rest.log_format.take().is_some(),
        rest.delimiter.take().is_some(),
        rest.header_row.take().is_some(),
        rest.skip_rows.take().is_some(),
        !std::mem::take(&mut rest.header).is_empty(),
    ];
    given.contains(&true).then_some(rest)
}

fn read_all(path: &Path, options: &InputOptions, columns: &[(String, Kind)]) -> Result<(Table, Summary), Failure> {
    let mut reader = Reader::start(Lineup::open(options, columns, 0)?)?;
    let mut table: Table = columns.iter().map(|&(_, kind)| Column::new(kind)).collect();
    while let Some(chunk) = reader.next()? {
        for (whole, part) in table.iter_mut().zip(&chunk.table) {
            for row in 0..part.rows() {
                whole.push_from(part, row);
            }
        }
    }
    let summary = reader.summary();
    if summary.rows == 0 {
        return Err(Failure::Invalid(format!("{} has no readable row", printable(&path.to_string_lossy()))));
    }
    Ok((table, summary))
}
