//! The account of every line: used, rejected or passed over.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use geomon::{Column, Datum, Kind};
use serde::Serialize;

use super::names::printable;
use super::order::rows::Rows;
use super::request::Request;
use crate::checkpoint::stored;
use crate::failure::Failure;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Summary {
    /// Rows handed out.
    pub rows: u64,
    pub rejected_rows: u64,
    /// By column, for those that had any.
    pub nulls: BTreeMap<String, u64>,
    /// Printable phrases, such as "passed over 2 blank rows".
    pub notes: Vec<String>,
}

/// A line of the `--rejects` file.
#[derive(Clone, Serialize)]
pub(super) struct Reject {
    pub file: String,
    pub line: u64,
    pub reason: String,
    pub text: String,
}

/// Something that is not data, or that can no longer count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Passed {
    Title,
    Blank,
    Comment,
    Header,
    Units,
    Summary,
    Total,
    /// A row of an input that joined the job after the row's tick was answered.
    Early,
    /// A record that its broker had deleted before it was read.
    Expired,
}

impl Passed {
    /// The names under which checkpoints hold the counts.
    const STORED: [(Self, &str); 9] = [
        (Self::Title, "title"),
        (Self::Blank, "blank"),
        (Self::Comment, "comment"),
        (Self::Header, "header"),
        (Self::Units, "units"),
        (Self::Summary, "summary"),
        (Self::Total, "total"),
        (Self::Early, "early"),
        (Self::Expired, "expired"),
    ];
}

pub(super) struct Tally {
    /// Rows handed out.
    pub rows: u64,
    rejected_rows: u64,
    /// For each requested column.
    nulls: Vec<u64>,
    /// For each name in the request, whether any input has had it.
    pub seen: Vec<bool>,
    passed: BTreeMap<Passed, u64>,
    rejects: Option<(PathBuf, File)>,
    rejects_bytes: u64,
}

impl Tally {
    /// Carries on from `saved`, and cuts the rejects file back to what that has counted.
    /// A column that was not read then starts with no NULLs, and one that is not read now is forgotten.
    pub(super) fn open(request: &Request, saved: &stored::Tally) -> Result<Self, Failure> {
        let count = |(what, name): (Passed, &str)| Some((what, *saved.passed.get(name)?));
        let mut tally = Self {
            rows: saved.rows,
            rejected_rows: saved.rejected_rows,
            nulls: request.columns().map(|(name, kind)| saved_nulls(saved, name, kind)).collect(),
            seen: request.names.iter().map(|name| saved.seen.contains(name)).collect(),
            passed: Passed::STORED.into_iter().filter_map(count).collect(),
            rejects: None,
            rejects_bytes: saved.rejects_bytes,
        };
        if let Some(path) = &request.options.rejects {
            let file = cut_back(path, &mut tally.rejects_bytes).map_err(|error| unwritable(path, &error))?;
            tally.rejects = Some((path.clone(), file));
        }
        Ok(tally)
    }

    pub(super) fn stored(&self, request: &Request) -> stored::Tally {
        let nulls = |((name, kind), &count): ((&str, Kind), &u64)| stored::Nulls {
            column: name.to_owned(),
            kind: stored::kind_name(kind).to_owned(),
            count,
        };
        let seen = request.names.iter().zip(&self.seen).filter(|(_, seen)| **seen);
        let count = |(what, name): (Passed, &str)| Some((name.to_owned(), *self.passed.get(&what)?));
        stored::Tally {
            rows: self.rows,
            rejected_rows: self.rejected_rows,
            rejects_bytes: self.rejects_bytes,
            nulls: request.columns().zip(&self.nulls).map(nulls).collect(),
            seen: seen.map(|(name, _)| name.clone()).collect(),
            passed: Passed::STORED.into_iter().filter_map(count).collect(),
        }
    }

    /// Enters what a stretch of input had besides rows.
    pub(super) fn enter(&mut self, rejects: &[Reject], passed: BTreeMap<Passed, u64>) -> Result<(), Failure> {
        for (what, count) in passed {
            self.pass(what, count);
        }
        self.rejected_rows += rejects.len() as u64;
        let Some((path, file)) = &mut self.rejects else { return Ok(()) };
        let mut lines = Vec::new();
        for reject in rejects {
            serde_json::to_writer(&mut lines, reject).map_err(|error| unwritable(path, &error.into()))?;
            lines.push(b'\n');
        }
        self.rejects_bytes += lines.len() as u64;
        file.write_all(&lines).map_err(|error| unwritable(path, &error))
    }

    pub(super) fn pass(&mut self, what: Passed, count: u64) {
        if count > 0 {
            *self.passed.entry(what).or_default() += count;
        }
    }

    pub(super) fn see(&mut self, seen: &[bool]) {
        for (ever, now) in self.seen.iter_mut().zip(seen) {
            *ever |= now;
        }
    }

    pub(super) fn deliver(&mut self, rows: &Rows) {
        self.rows += rows.len() as u64;
        for (nulls, column) in self.nulls.iter_mut().zip(&rows.table) {
            *nulls += match column {
                Column::Number(numbers) => numbers.iter().filter(|number| number.is_nan()).count(),
                Column::Text(texts) => texts.iter().filter(|text| text.is_empty()).count(),
                Column::Datums(datums) => datums.iter().filter(|datum| *datum == Datum::Null).count(),
                _ => 0,
            } as u64;
        }
    }

    pub(super) fn summary(&self, request: &Request) -> Summary {
        let mut nulls = BTreeMap::new();
        for (name, &count) in request.names.iter().zip(&self.nulls).filter(|(_, count)| **count > 0) {
            let most: &mut u64 = nulls.entry(name.clone()).or_default();
            *most = count.max(*most);
        }
        let notes = self.passed.iter().map(|(&what, &count)| note(what, count)).collect();
        Summary { rows: self.rows, rejected_rows: self.rejected_rows, nulls, notes }
    }
}

/// The count for a column as it is read now or, failing that, as any other kind.
fn saved_nulls(saved: &stored::Tally, name: &str, kind: Kind) -> u64 {
    let of_column = saved.nulls.iter().filter(|nulls| nulls.column == name);
    of_column.max_by_key(|nulls| nulls.kind == stored::kind_name(kind)).map_or(0, |nulls| nulls.count)
}

fn cut_back(path: &Path, length: &mut u64) -> io::Result<File> {
    let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() {
        *length = metadata.len().min(*length);
        file.set_len(*length)?;
        file.seek(SeekFrom::End(0))?;
    }
    Ok(file)
}

fn unwritable(path: &Path, error: &io::Error) -> Failure {
    Failure::Io(format!("cannot write {}: {error}", printable(&path.to_string_lossy())))
}

fn note(what: Passed, count: u64) -> String {
    let (noun, rest) = match what {
        Passed::Title => ("line", " above the header"),
        Passed::Blank => ("blank row", ""),
        Passed::Comment => ("comment line", ""),
        Passed::Header => ("repeated header", ""),
        Passed::Units => ("row", " below the header"),
        Passed::Summary => ("summary line", ""),
        Passed::Total => ("closing row", " of totals"),
        Passed::Early => ("row", " of added inputs, from before the checkpoint"),
        Passed::Expired => ("expired offset", ""),
    };
    format!("passed over {count} {noun}{}{rest}", if count == 1 { "" } else { "s" })
}
