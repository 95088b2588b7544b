//! Writing lines to standard output or a file.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::format::{self, Format, Table};
use super::line::Line;
use super::progress::Bar;
use crate::checkpoint::store::sync_folder;
use crate::failure::Failure;

const BUFFER_BYTES: usize = 64 << 10;
/// How much of its end tells an output file from another. Part of the stored format.
const TAIL_BYTES: u64 = 1024;

#[derive(Clone, Debug)]
pub(crate) struct OutputOptions {
    /// By default a table on a terminal, and JSON Lines elsewhere.
    pub format: Option<Format>,
    /// `None` and `-` are standard output.
    pub path: Option<PathBuf>,
}

impl OutputOptions {
    pub(crate) fn file(&self) -> Option<&Path> {
        self.path.as_deref().filter(|&path| path != Path::new("-"))
    }
}

/// A buffered writer of answers. Nothing is sure to be out until `flush`.
pub(crate) struct Output {
    /// `None` is standard output.
    file: Option<(File, PathBuf)>,
    format: Format,
    columns: Vec<String>,
    table: Table,
    on_terminal: bool,
    bar: Option<Bar>,
    buffer: String,
    /// Bytes written, with those of the runs that this one resumes.
    length: u64,
    /// A table's header waits for the first row, which tells the columns' widths.
    needs_table_header: bool,
    name_is_durable: bool,
}

impl Output {
    /// Tables and CSV show just `columns`, and JSON Lines every field.
    /// `resume_at` is a length that `sync` returned: a file is cut back to it, and the header is not repeated.
    pub(crate) fn open(
        options: impl Into<OutputOptions>,
        columns: &[&str],
        resume_at: Option<u64>,
    ) -> Result<Self, Failure> {
        let options = options.into();
        let length = resume_at.unwrap_or(0);
        let file = options.file().map(|path| open_at(path, length).map(|file| (file, path.to_owned()))).transpose()?;
        let on_terminal = file.as_ref().map_or_else(|| io::stdout().is_terminal(), |(file, _)| file.is_terminal());
        let mut output = Self {
            format: options.format.unwrap_or(if on_terminal { Format::Table } else { Format::Jsonl }),
            columns: columns.iter().map(|&name| name.to_owned()).collect(),
            table: Table::new(columns.len(), file.is_none()),
            file,
            on_terminal,
            bar: None,
            buffer: String::new(),
            length,
            needs_table_header: false,
            name_is_durable: false,
        };
        if length == 0 {
            output.write_header();
        }
        Ok(output)
    }

    /// Names the columns, in a format that does so.
    pub(crate) fn write_header(&mut self) {
        match self.format {
            Format::Table => self.needs_table_header = true,
            Format::Jsonl => {}
            Format::Csv => {
                let names: Vec<Value> = self.columns.iter().map(|name| name.as_str().into()).collect();
                format::csv(names.iter().map(Some), self.on_terminal, &mut self.buffer);
            }
        }
    }

    /// Goes on with other columns, under a new header.
    pub(crate) fn change_columns(&mut self, columns: &[&str]) {
        self.columns = columns.iter().map(|&name| name.to_owned()).collect();
        self.table = Table::new(columns.len(), self.file.is_none());
        self.write_header();
    }

    /// Keeps the answers and the bar from garbling each other.
    pub(crate) fn share_terminal_with(&mut self, bar: &Bar) {
        self.bar = self.on_terminal.then(|| bar.clone());
    }

    pub(crate) fn write(&mut self, line: &Line) -> Result<(), Failure> {
        if self.buffer.is_empty() {
            self.follow_name()?;
        }
        let with_header = std::mem::take(&mut self.needs_table_header);
        let out = &mut self.buffer;
        match self.format {
            Format::Table => self.table.row(&self.columns, line, with_header, out),
            Format::Jsonl => format::json(line, out),
            Format::Csv => format::csv(self.columns.iter().map(|name| line.get(name)), self.on_terminal, out),
        }
        if self.buffer.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    pub(crate) fn flush(&mut self) -> Result<(), Failure> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let bytes = self.buffer.as_bytes();
        let mut write = || match &mut self.file {
            Some((file, _)) => file.write_all(bytes),
            None => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        };
        let written = match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        };
        self.length += bytes.len() as u64;
        self.buffer.clear();
        written.map_err(|error| self.failure(error))
    }

    /// If the file has been moved away or truncated, starts on whatever has its name, with a header if that is empty.
    pub(crate) fn follow_name(&mut self) -> Result<(), Failure> {
        self.flush()?;
        let Some((file, path)) = &mut self.file else { return Ok(()) };
        let Some(ours) = file.metadata().ok().filter(|file| file.is_file()) else { return Ok(()) };
        let is_named = path.metadata().is_ok_and(|named| named.dev() == ours.dev() && named.ino() == ours.ino());
        if is_named && ours.len() >= self.length {
            return Ok(());
        }
        let failed = |error| cannot_write(path, error);
        file.sync_data().map_err(failed)?;
        *file = File::options().append(true).create(true).open(&path).map_err(failed)?;
        self.length = file.metadata().map_err(failed)?.len();
        self.name_is_durable = false;
        if self.length == 0 {
            self.write_header();
        }
        Ok(())
    }

    /// The [`tail_of`] its file, after a `sync`.
    pub(crate) fn tail(&self) -> Option<u64> {
        tail_of(&self.file.as_ref()?.1, self.length)
    }

    /// Makes all lines so far durable, and returns their length in bytes.
    pub(crate) fn sync(&mut self) -> Result<u64, Failure> {
        self.follow_name()?;
        self.flush()?;
        if let Some((file, path)) = self.file.as_ref().filter(|(file, _)| file.metadata().is_ok_and(|m| m.is_file())) {
            file.sync_data().map_err(|error| self.failure(error))?;
            if !self.name_is_durable {
                sync_folder(folder_of(path)).map_err(|error| self.failure(error))?;
                self.name_is_durable = true;
            }
        }
        Ok(self.length)
    }

    fn failure(&self, error: io::Error) -> Failure {
        match &self.file {
            _ if error.kind() == io::ErrorKind::BrokenPipe => Failure::OutputClosed,
            Some((_, path)) => cannot_write(path, error),
            None => cannot_write(Path::new("standard output"), error),
        }
    }
}

/// Answers that were decided before a failure still go out.
impl Drop for Output {
    fn drop(&mut self) {
        self.flush().ok();
    }
}

/// A hash of the bytes just before `length` in a regular file.
pub(crate) fn tail_of(path: &Path, length: u64) -> Option<u64> {
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    let from = length.saturating_sub(TAIL_BYTES);
    let mut tail = vec![0; (length - from) as usize];
    file.read_exact_at(&mut tail, from).ok()?;
    Some(xxhash_rust::xxh3::xxh3_64(&tail))
}

pub(crate) fn cannot_write(path: &Path, error: io::Error) -> Failure {
    Failure::Io(format!("cannot write to {}: {error}", path.display()))
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn open_at(path: &Path, length: u64) -> Result<File, Failure> {
    let failed = |error| cannot_write(path, error);
    let found = match path.metadata() {
        Ok(device) if !device.is_file() => return File::create(path).map_err(failed),
        Ok(file) => file.len(),
        Err(error) if error.kind() == io::ErrorKind::NotFound => 0,
        Err(error) => return Err(failed(error)),
    };
    if found < length {
        return Err(Failure::Invalid(format!(
            "cannot resume: {} has {found} bytes, and had {length} at the checkpoint\n\
             restore the file, or remove the checkpoint to start again",
            path.display()
        )));
    }
    // Appending leaves no hole if the file is truncated under the job.
    let file = File::options().append(true).create(true).open(path).map_err(failed)?;
    file.set_len(length).map_err(failed)?;
    Ok(file)
}
