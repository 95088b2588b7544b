//! `--report`: records the run, and writes its page at the end.

use std::path::PathBuf;

use super::chronicle::Chronicle;
use super::news::{News, Revision, Sink};
use super::stats::Stats;
use crate::failure::Failure;

pub(super) struct ReportSink {
    pub path: PathBuf,
    pub chronicle: Chronicle,
}

impl Sink for ReportSink {
    fn take(&mut self, news: &News) -> Result<(), Failure> {
        if let Some(clock) = news.clock {
            self.chronicle.take(news.event, clock);
        }
        Ok(())
    }

    fn take_from_tracker(&mut self, news: &News) {
        self.chronicle.take_from_tracker(news.event, news.clock);
    }

    fn revise(&mut self, revision: &Revision) {
        self.chronicle.revise(revision);
    }

    fn finish(self: Box<Self>, stats: &Stats) -> Result<(), Failure> {
        crate::report::save(&self.path, &self.chronicle.report(stats))
    }
}
