//! `--stats`: one JSON object, at the end.

use std::path::PathBuf;

use serde_json::json;

use super::news::{News, Sink};
use super::stats::Stats;
use crate::failure::Failure;
use crate::output::cannot_write;

pub(super) struct StatsFile(pub PathBuf);

impl Sink for StatsFile {
    fn take(&mut self, _: &News) -> Result<(), Failure> {
        Ok(())
    }

    fn finish(self: Box<Self>, stats: &Stats) -> Result<(), Failure> {
        std::fs::write(&self.0, format!("{}\n", json!(stats))).map_err(|error| cannot_write(&self.0, error))
    }
}
