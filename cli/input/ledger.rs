//! The account of every line: used, rejected or passed over.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use geomon::Column;
use serde::{Deserialize, Serialize};

use super::names::printable;
use super::order::rows::Rows;
use super::plan::Plan;
use super::position::{Passed, Tally};
use crate::failure::Failure;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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

pub(super) struct Ledger {
    pub tally: Tally,
    rejects: Option<(PathBuf, File)>,
}

impl Ledger {
    /// Carries on from `tally`, and cuts the rejects file back to what that has counted.
    pub(super) fn open(plan: &Plan, mut tally: Tally) -> Result<Self, Failure> {
        tally.nulls.resize(plan.kinds.len(), 0);
        tally.seen.resize(plan.names.len(), false);
        let Some(path) = &plan.args.rejects else { return Ok(Self { tally, rejects: None }) };
        if let Ok(real) = path.canonicalize()
            && plan.args.files.iter().any(|input| input.canonicalize().is_ok_and(|input| input == real))
        {
            let name = printable(&path.to_string_lossy());
            return Err(Failure::Invalid(format!("--rejects {name} would overwrite an input")));
        }
        let file = cut_back(path, &mut tally.rejects_bytes).map_err(|error| unwritable(path, &error))?;
        Ok(Self { tally, rejects: Some((path.clone(), file)) })
    }

    pub(super) fn reject(&mut self, rejects: &[Reject]) -> Result<(), Failure> {
        self.tally.rejected += rejects.len() as u64;
        let Some((path, file)) = &mut self.rejects else { return Ok(()) };
        let mut lines = Vec::new();
        for reject in rejects {
            serde_json::to_writer(&mut lines, reject).map_err(|error| unwritable(path, &error.into()))?;
            lines.push(b'\n');
        }
        self.tally.rejects_bytes += lines.len() as u64;
        file.write_all(&lines).map_err(|error| unwritable(path, &error))
    }

    pub(super) fn pass(&mut self, what: Passed, count: u64) {
        if count > 0 {
            *self.tally.passed.entry(what).or_default() += count;
        }
    }

    pub(super) fn see(&mut self, seen: &[bool]) {
        self.tally.seen.iter_mut().zip(seen).for_each(|(ever, now)| *ever |= now);
    }

    pub(super) fn deliver(&mut self, rows: &Rows) {
        self.tally.rows += rows.len() as u64;
        for (nulls, column) in self.tally.nulls.iter_mut().zip(&rows.table) {
            *nulls += match column {
                Column::Number(numbers) => numbers.iter().filter(|number| number.is_nan()).count(),
                Column::Text(texts) => texts.iter().filter(|text| text.is_empty()).count(),
                _ => 0,
            } as u64;
        }
    }

    pub(super) fn summary(&self, plan: &Plan) -> Summary {
        let mut nulls = BTreeMap::new();
        for (name, &count) in plan.names.iter().zip(&self.tally.nulls).filter(|(_, count)| **count > 0) {
            let most: &mut u64 = nulls.entry(name.clone()).or_default();
            *most = count.max(*most);
        }
        let notes = self.tally.passed.iter().map(|(&what, &count)| note(what, count)).collect();
        Summary { rows: self.tally.rows, rejected_rows: self.tally.rejected, nulls, notes }
    }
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
    };
    format!("passed over {count} {noun}{}{rest}", if count == 1 { "" } else { "s" })
}
