//! Everything that a run needs to know.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use geomon::{Reference, Strategy};

use super::ask::{Alert, Ask};
use super::placement::Placement;
use super::query::Query;
use super::settings::{COMMAND, NOT_SET, Settings, setting};
use super::webhook::{Labels, Webhook};
use crate::checkpoint::stored::Identity;
use crate::failure::Failure;
use crate::input::InputOptions;
use crate::output::OutputOptions;

#[derive(Clone)]
pub(crate) struct Job {
    pub ask: Ask,
    /// `None` just for a sketch.
    pub strategy: Option<Strategy>,
    /// Never together with `saving`.
    pub verify: bool,
    pub query: Query,
    pub input: InputOptions,
    pub destinations: Destinations,
    pub saving: Option<Saving>,
    pub placement: Placement,
    /// On live input, how long a process may gather ticks before it checks in.
    pub max_delay: Duration,
    /// Just for the hub of a fleet, whose `input` has no files.
    pub hosting: Option<Hosting>,
}

/// How a hub keeps its fleet.
#[derive(Clone, PartialEq)]
pub(crate) struct Hosting {
    pub listen: String,
    /// How many must join before the first answer. The job then ends with their inputs.
    pub agents: Option<usize>,
    pub peer_timeout: Duration,
    pub forget_after: Duration,
    pub max_agents: Option<usize>,
}

/// The file of `--job`, for a job that can take it up again while it runs.
pub(crate) struct JobFile {
    pub path: PathBuf,
    /// Gives the job that the command line means with the file as it is now.
    pub read: Box<dyn Fn() -> Result<Job, Failure> + Send + Sync>,
}

/// Where the answers go.
#[derive(Clone)]
pub(crate) struct Destinations {
    pub output: OutputOptions,
    pub stats: Option<PathBuf>,
    /// An address to listen on.
    pub metrics: Option<String>,
    pub webhook: Option<Webhook>,
    /// Those of every alert.
    pub labels: Labels,
    pub report: Option<PathBuf>,
    /// No summary and no progress bar.
    pub quiet: bool,
}

impl Destinations {
    /// Each flag that may name a file to write.
    pub(crate) fn files(&self) -> [(&'static str, &Option<PathBuf>); 3] {
        [("--output", &self.output.path), ("--stats", &self.stats), ("--report", &self.report)]
    }
}

/// Where and when checkpoints are saved.
#[derive(Clone)]
pub(crate) struct Saving {
    pub folder: PathBuf,
    /// `None` for a hub, which saves before each line.
    pub pace: Option<Pace>,
    pub allows_changes: bool,
}

/// What lies between two checkpoints. It is never zero.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pace {
    /// Over all processes.
    Rows(u64),
    Time(Duration),
}

impl fmt::Display for Pace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rows(rows) => write!(f, "{rows}"),
            Self::Time(time) => write!(f, "{time:?}"),
        }
    }
}

impl Job {
    /// The same job, with its columns read as release 0.1.0 read them.
    pub(crate) fn typed_by_rules(&self) -> Self {
        let mut job = self.clone();
        job.query.is_typed_by_cells = false;
        job
    }

    pub(crate) fn with_reference(&self, reference: Option<Reference>) -> Self {
        let mut job = self.clone();
        job.query.reference = reference;
        job
    }

    /// Whether it may differ from the job that saved its checkpoint.
    pub(crate) fn allows_changes(&self) -> bool {
        self.saving.as_ref().is_some_and(|saving| saving.allows_changes)
    }

    /// It tells apart the jobs whose checkpoints can never stand for each other.
    pub(crate) fn command(&self) -> &'static str {
        match (&self.hosting, &self.ask) {
            (None, ask) => ask.command(),
            (Some(_), Ask::Track(_)) => "serve --value",
            (Some(_), _) => "serve",
        }
    }

    /// What the answers mean, but for the alerts.
    pub(crate) fn settings(&self) -> Settings {
        let mut settings = vec![setting(COMMAND, Some(self.command()))];
        settings.extend(self.ask.settings());
        settings.push(setting("--strategy", self.strategy));
        settings.push(setting("--verify", self.verify.then_some("set")));
        settings.push(setting("grouping by --having", self.query.is_grouped.then_some("set")));
        settings.extend(self.query.settings.iter().cloned());
        settings
    }

    /// What all the processes of a cluster must share.
    pub(crate) fn shared_settings(&self) -> Settings {
        let mut settings = self.settings();
        settings.extend(Alert::settings(self.ask.alerts(), self.query.condition_flag()));
        settings.push(setting("--checkpoint-every", self.saving.as_ref().and_then(|saving| saving.pace)));
        settings
    }

    /// What a checkpoint is compared with. The values are spelled as version 1 spelled them.
    pub(crate) fn identity(&self) -> Identity {
        let output = &self.destinations.output;
        let file_name = output.path.as_deref().and_then(Path::file_name).unwrap_or_default();
        let mut settings = self.settings();
        settings.push(setting("--processes", Some(self.placement.seat.processes)));
        settings.push(setting("--output", Some(format!("{file_name:?}"))));
        settings.push(setting("--format", output.format.map(|format| format.name())));
        Identity {
            settings: settings.into_iter().filter(|(_, value)| value != NOT_SET).collect(),
            alerts: self.ask.alerts().iter().cloned().map(Into::into).collect(),
        }
    }
}
