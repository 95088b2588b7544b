//! Where answers go, and in what form.

mod format;
mod progress;
#[cfg(test)]
mod tests;
pub(crate) mod text;

use std::fs::File;
use std::io::{self, IsTerminal, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::checkpoint::store::sync_folder;
use crate::failure::Failure;
use crate::input::InputArgs;
use format::Table;
pub(crate) use progress::Progress;

/// One answer, with its fields in order.
pub(crate) type Line = serde_json::Map<String, Value>;

const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Table,
    Jsonl,
    Csv,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct OutputArgs {
    /// The form of the answers [default: table on a terminal, otherwise jsonl]
    #[arg(long, value_enum, help_heading = "Output")]
    pub(crate) format: Option<Format>,
    /// Write the answers to this file instead of standard output
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(crate) output: Option<PathBuf>,
}

/// A buffered writer of answers. Nothing is sure to be out until `flush`.
pub(crate) struct Output {
    /// `None` is standard output.
    file: Option<(File, PathBuf)>,
    format: Format,
    columns: Vec<String>,
    table: Table,
    on_terminal: bool,
    progress: Option<Progress>,
    buffer: String,
    /// Bytes written, with those of the runs that this one resumes.
    length: u64,
    name_is_durable: bool,
}

impl Output {
    /// Tables and CSV show just `columns`, and JSON Lines every field.
    /// `resume_at` is a length that `sync` returned: a file is cut back to it, and the header is not repeated.
    pub(crate) fn open(args: &OutputArgs, columns: &[&str], resume_at: Option<u64>) -> Result<Self, Failure> {
        let (path, length) = (args.output.clone().filter(|path| path != Path::new("-")), resume_at.unwrap_or(0));
        let file = path.map(|path| open_at(&path, length).map(|file| (file, path))).transpose()?;
        let on_terminal = file.as_ref().map_or_else(|| io::stdout().is_terminal(), |(file, _)| file.is_terminal());
        let format = args.format.unwrap_or(if on_terminal { Format::Table } else { Format::Jsonl });
        let mut buffer = String::new();
        if format == Format::Csv && length == 0 {
            let names: Vec<Value> = columns.iter().map(|&name| name.into()).collect();
            format::csv(names.iter().map(Some), on_terminal, &mut buffer);
        }
        let table = Table::new(columns.len(), file.is_none());
        let columns = columns.iter().map(|&name| name.to_owned()).collect();
        Ok(Self { file, format, columns, table, on_terminal, progress: None, buffer, length, name_is_durable: false })
    }

    /// Keeps the answers and the bar from garbling each other.
    pub(crate) fn share_terminal_with(&mut self, progress: &Progress) {
        self.progress = self.on_terminal.then(|| progress.clone());
    }

    pub(crate) fn write(&mut self, line: &Line) -> Result<(), Failure> {
        let is_first = self.length == 0 && self.buffer.is_empty();
        let out = &mut self.buffer;
        match self.format {
            Format::Table => self.table.row(&self.columns, line, is_first, out),
            Format::Jsonl => format::json(line, out),
            Format::Csv => format::csv(self.columns.iter().map(|name| line.get(name)), self.on_terminal, out),
        }
        if self.buffer.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    pub(crate) fn flush(&mut self) -> Result<(), Failure> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let (bytes, file) = (self.buffer.as_bytes(), &mut self.file);
        let mut write = || match file {
            Some((file, _)) => file.write_all(bytes),
            None => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        };
        let written = match &self.progress {
            Some(progress) => progress.suspend(write),
            None => write(),
        };
        self.length += bytes.len() as u64;
        self.buffer.clear();
        written.map_err(|error| self.failure(error))
    }

    /// Makes all lines so far durable, and returns their length in bytes.
    pub(crate) fn sync(&mut self) -> Result<u64, Failure> {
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

pub(crate) fn cannot_write(path: &Path, error: io::Error) -> Failure {
    Failure::Io(format!("cannot write to {}: {error}", path.display()))
}

/// Refuses, before any work is done, to write over an input or into a folder that is not there.
pub(crate) fn check_destinations(input: &InputArgs, destinations: &[(&str, &Option<PathBuf>)]) -> Result<(), Failure> {
    let file = |path: &Path| path.canonicalize().ok().filter(|path| path.is_file());
    for (flag, path) in destinations.iter().chain([&("--rejects", &input.rejects)]) {
        let Some(path) = path else { continue };
        if file(path).is_some_and(|target| input.files.iter().any(|read| file(read).as_ref() == Some(&target))) {
            return Err(Failure::Invalid(format!("{flag} would overwrite {}, which is an input", path.display())));
        }
        folder_of(path).metadata().map_err(|error| cannot_write(path, error))?;
    }
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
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
    let mut file = File::options().write(true).create(true).truncate(false).open(path).map_err(failed)?;
    file.set_len(length).and_then(|()| file.seek(SeekFrom::Start(length))).map_err(failed)?;
    Ok(file)
}

/// Prints to standard error, which may be closed.
pub(crate) fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "{}", text::plain(message));
}

/// A struct's fields as a line.
pub(crate) fn line_of(fields: &impl serde::Serialize) -> Line {
    if let Ok(Value::Object(line)) = serde_json::to_value(fields) { line } else { Line::new() }
}
