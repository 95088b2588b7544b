//! Combines the sites' reports in an order that does not depend on their arrival.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::kept::Kept;
use super::summary::Report;
use super::{SketchAnswer, SketchJob};
use crate::Tick;
use crate::synopses::SynopsisError;

/// Each site that reported, with its encoded summary.
type Reports = Vec<(u64, Result<Vec<u8>, SynopsisError>)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Coordinator {
    job: SketchJob,
    pending: BTreeMap<(Tick, Option<String>), Reports>,
    has_failed: bool,
}

impl Coordinator {
    pub(super) fn new(job: SketchJob) -> Self {
        Self { job, pending: BTreeMap::new(), has_failed: false }
    }

    pub(super) fn handle_report(&mut self, report: Report) {
        if !self.has_failed {
            self.pending.entry((report.at, report.key)).or_default().extend(report.from);
        }
    }

    /// The next answer and its tick, given that every report before `frontier`, or every report, has been handled.
    pub(super) fn poll_answer(
        &mut self,
        frontier: Option<Tick>,
    ) -> Option<(Tick, Result<SketchAnswer, SynopsisError>)> {
        let complete = self.pending.first_entry().filter(|entry| frontier.is_none_or(|next| entry.key().0 < next))?;
        let ((at, key), reports) = complete.remove_entry();
        let answer = self.combine(at, key, reports);
        if answer.is_err() {
            self.has_failed = true;
            self.pending.clear();
        }
        Some((at, answer))
    }

    fn combine(&self, at: Tick, key: Option<String>, mut reports: Reports) -> Result<SketchAnswer, SynopsisError> {
        reports.sort_by_key(|(site, summary)| (summary.is_ok(), *site));
        let mut total = Kept::new(&self.job)?.summarize(at, self.job.decay)?;
        let (messages, mut payload_bytes, mut previous) = (reports.len() as u64, 0, None);
        for (site, summary) in reports {
            let blame = |cause| SynopsisError::AtSite { tick: at, site, cause: Box::new(cause) };
            let summary = summary.map_err(blame)?;
            if previous.replace(site) == Some(site) {
                return Err(blame(SynopsisError::SplitSite));
            }
            total.absorb(&summary).map_err(blame)?;
            let address = postcard::to_stdvec(&(at, &key, site)).unwrap_or_default();
            payload_bytes += (address.len() + summary.len()) as u64;
        }
        Ok(SketchAnswer { at, key, value: total.evaluate(self.job.question)?, messages, payload_bytes })
    }
}
