//! Everything that a run needs to know.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use geomon::{Reference, Strategy};

use super::ask::{Alert, Ask};
use super::placement::Placement;
use super::query::Query;
use super::settings::{NOT_SET, Settings, setting};
use crate::checkpoint::stored::Identity;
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
}

/// Where the answers go.
#[derive(Clone)]
pub(crate) struct Destinations {
    pub output: OutputOptions,
    pub stats: Option<PathBuf>,
    /// An address to listen on.
    pub metrics: Option<String>,
    pub webhook: Option<String>,
    pub report: Option<PathBuf>,
    /// No summary and no progress bar.
    pub quiet: bool,
}

/// Where and when checkpoints are saved.
#[derive(Clone)]
pub(crate) struct Saving {
    pub folder: PathBuf,
    pub pace: Pace,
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

    /// What the answers mean, but for the alerts.
    pub(crate) fn settings(&self) -> Settings {
        let mut settings = self.ask.settings();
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
        settings.push(setting("--checkpoint-every", self.saving.as_ref().map(|saving| saving.pace)));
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
