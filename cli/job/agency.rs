//! All that an agent knows before its hub has given it a job.

use std::path::PathBuf;
use std::sync::Arc;

use super::description::Pace;
use crate::failure::Failure;
use crate::input::{InputOptions, Timing};

/// The reading flags, which can be checked only against the job's timing.
type Reading = Arc<dyn Fn(&Timing) -> Result<InputOptions, Failure> + Send + Sync>;

pub(crate) struct Agency {
    pub id: String,
    /// The hub's host and port.
    pub hub: String,
    pub reading: Reading,
    pub checkpoint: Option<PathBuf>,
    pub pace: Pace,
    pub quiet: bool,
}

impl Agency {
    /// The input under a job with times, which suits every flag. So what is wrong with it is wrong under any job.
    pub(crate) fn provisional_input(&self) -> Result<InputOptions, Failure> {
        (self.reading)(&Timing { columns: vec!["time".into()], ..Timing::default() })
    }
}
