//! Standard output or `--output`, which a resumed job carries on from where its checkpoint was.

use std::path::Path;

use super::lines::Layout;
use super::news::{News, Revision, Sink};
use crate::checkpoint::stored;
use crate::failure::Failure;
use crate::output::{Bar, Format, Output, OutputOptions, tail_of, warn};

pub(super) struct OutputSink {
    output: Output,
    names_rules: bool,
}

impl OutputSink {
    pub(super) fn open(
        options: &OutputOptions,
        layout: &Layout,
        saved: &stored::Output,
        bar: Option<&Bar>,
        follows: bool,
    ) -> Result<Self, Failure> {
        let gains_column = saved.length > 0 && layout.names_rules && !saved.names_rules;
        if let Some(path) = file_of_fixed_columns(options).filter(|_| gains_column) {
            return Err(Failure::Invalid(format!(
                "cannot resume: the changed rules need a column \"rule\", which the header of {} lacks\n\
                 With --allow-changes, --output can name a new file.",
                path.display()
            )));
        }
        let length = options.file().map_or(saved.length, |path| length_to_keep(path, saved, follows));
        let mut output = Output::open(options.clone(), &layout.columns(), Some(length))?;
        if gains_column {
            output.write_header();
        }
        if let Some(bar) = bar {
            output.share_terminal_with(bar);
        }
        Ok(Self { output, names_rules: layout.names_rules })
    }
}

/// The file, if it is one whose header holds for all its lines.
pub(super) fn file_of_fixed_columns(options: &OutputOptions) -> Option<&Path> {
    options.file().filter(|path| path.is_file() && options.format == Some(Format::Csv))
}

/// A file that has taken the output's name since the checkpoint is added to, and never cut.
fn length_to_keep(path: &Path, saved: &stored::Output, follows: bool) -> u64 {
    let found = path.metadata().map_or(0, |file| file.len());
    let is_file = path.is_file() || !path.exists();
    let is_other = found < saved.length || saved.tail.is_some_and(|tail| tail_of(path, saved.length) != Some(tail));
    // The output of finished files is whole or it is nothing, so `Output::open` refuses one that is too short.
    if !is_file || !is_other || (!follows && found < saved.length) {
        return saved.length;
    }
    warn(&format!("{} has been rotated since the checkpoint; lines written after that come again", path.display()));
    found
}

impl Sink for OutputSink {
    fn take(&mut self, news: &News) -> Result<(), Failure> {
        news.line.map_or(Ok(()), |line| self.output.write(line))
    }

    fn revise(&mut self, Revision { layout, .. }: &Revision) {
        if layout.names_rules != self.names_rules {
            self.output.change_columns(&layout.columns());
            self.names_rules = layout.names_rules;
        }
    }

    fn flush(&mut self) -> Result<(), Failure> {
        self.output.flush()
    }

    fn reopen(&mut self) -> Result<(), Failure> {
        self.output.follow_name()
    }

    fn save(&mut self, state: &mut stored::Sinks) -> Result<(), Failure> {
        let length = self.output.sync()?;
        state.output = stored::Output { length, names_rules: self.names_rules, tail: self.output.tail() };
        Ok(())
    }
}
