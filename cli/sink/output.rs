//! Standard output or `--output`, which a resumed job carries on from where its checkpoint was.

use super::lines::Layout;
use super::news::{News, Sink};
use crate::checkpoint::stored;
use crate::failure::Failure;
use crate::output::{Bar, Format, Output, OutputOptions};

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
    ) -> Result<Self, Failure> {
        let gains_column = saved.length > 0 && layout.names_rules && !saved.names_rules;
        if let Some(path) = options.file().filter(|path| path.is_file())
            && gains_column
            && options.format == Some(Format::Csv)
        {
            return Err(Failure::Invalid(format!(
                "cannot resume: the changed rules need a column \"rule\", which the header of {} lacks\n\
                 With --allow-changes, --output can name a new file.",
                path.display()
            )));
        }
        let mut output = Output::open(options.clone(), &layout.columns(), Some(saved.length))?;
        if gains_column {
            output.write_header();
        }
        if let Some(bar) = bar {
            output.share_terminal_with(bar);
        }
        Ok(Self { output, names_rules: layout.names_rules })
    }
}

impl Sink for OutputSink {
    fn take(&mut self, news: &News) -> Result<(), Failure> {
        news.line.map_or(Ok(()), |line| self.output.write(line))
    }

    fn flush(&mut self) -> Result<(), Failure> {
        self.output.flush()
    }

    fn save(&mut self, state: &mut stored::Sinks) -> Result<(), Failure> {
        state.output = stored::Output { length: self.output.sync()?, names_rules: self.names_rules };
        Ok(())
    }
}
