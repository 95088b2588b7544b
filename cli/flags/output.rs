//! The flags that say where lines go.

use std::path::{Path, PathBuf};

use super::choices::one_of;
use super::webhook::WebhookArgs;
use crate::failure::Failure;
use crate::input::{FilePattern, InputOptions};
use crate::job::{Ask, Destinations};
use crate::output::{Format, OutputOptions, cannot_write, folder_of};

pub(super) const OUTPUT: &str = "Output";
const FORMATS: &[(Format, &[&str])] = &[
    (Format::Table, &[Format::Table.name()]),
    (Format::Jsonl, &[Format::Jsonl.name()]),
    (Format::Csv, &[Format::Csv.name()]),
];

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct OutputArgs {
    /// The form of the answers [default: table on a terminal, otherwise jsonl]
    #[arg(long, value_parser = one_of(FORMATS), help_heading = OUTPUT)]
    format: Option<Format>,
    /// Write the answers to this file instead of standard output
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    pub(crate) output: Option<PathBuf>,
}

impl From<&OutputArgs> for OutputOptions {
    fn from(args: &OutputArgs) -> Self {
        Self { format: args.format, path: args.output.clone() }
    }
}

/// For the commands that run a job.
#[derive(clap::Args, Clone, Debug)]
pub(super) struct DestinationArgs {
    #[command(flatten)]
    output: OutputArgs,
    /// Write what the job read and what it cost, as JSON
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    stats: Option<PathBuf>,
    /// Serve states, estimates, traffic and lag for Prometheus, and /healthz
    #[arg(long, value_name = "ADDRESS", help_heading = OUTPUT)]
    metrics: Option<String>,
    /// Print no summary and no progress bar
    #[arg(long, short, help_heading = OUTPUT)]
    quiet: bool,
    #[command(flatten)]
    webhook: WebhookArgs,
}

impl DestinationArgs {
    /// `has_agents` says that the job is a hub.
    pub(super) fn check(self, ask: &Ask, has_agents: bool, report: Option<PathBuf>) -> Result<Destinations, Failure> {
        let Self { output, stats, metrics, webhook, quiet } = self;
        let labels = webhook.labels();
        let webhook = webhook.check(ask, has_agents)?;
        Ok(Destinations { output: (&output).into(), stats, metrics, webhook, labels, report, quiet })
    }
}

/// Refuses, before any work is done, to write over an input or into a folder that is not there.
pub(crate) fn check_destinations(
    input: &InputOptions,
    destinations: &[(&str, &Option<PathBuf>)],
) -> Result<(), Failure> {
    let file = |path: &Path| path.canonicalize().ok().filter(|path| path.is_file());
    for (flag, path) in destinations.iter().chain([&("--rejects", &input.rejects)]) {
        let Some(path) = path else { continue };
        let mut all_read = input.files.iter().chain(&input.reference);
        if file(path).is_some_and(|target| all_read.any(|read| file(read).as_ref() == Some(&target))) {
            return Err(Failure::Invalid(format!("{flag} would overwrite {}, which is an input", path.display())));
        }
        let is_matched = |read: &&PathBuf| FilePattern::of(read).is_some_and(|pattern| pattern.matches(path));
        if let Some(read) = input.files.iter().filter(|_| path.as_os_str() != "-").find(is_matched) {
            let problem = format!("{flag} {} would be read as one of the inputs in {}", path.display(), read.display());
            return Err(Failure::Invalid(problem));
        }
        folder_of(path).metadata().map_err(|error| cannot_write(path, error))?;
    }
    Ok(())
}
