//! The sites of one worker, with no I/O or timely.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::kept::Kept;
use super::summary::Report;
use super::{SketchJob, SketchRow};
use crate::Tick;
use crate::synopses::SynopsisError;

/// All that workers tell each other about their rows, which is enough to agree on the schedule.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Extent {
    first: Tick,
    last: Tick,
    has_unkeyed_rows: bool,
}

impl Extent {
    #[inline]
    fn join(self, other: Option<Self>) -> Option<Self> {
        let other = other.unwrap_or(self);
        let has_unkeyed_rows = self.has_unkeyed_rows || other.has_unkeyed_rows;
        Some(Self { first: self.first.min(other.first), last: self.last.max(other.last), has_unkeyed_rows })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sites {
    /// Its `start` is filled in once the first row of all workers is known.
    job: SketchJob,
    unkeyed: HashMap<u64, Site>,
    keyed: HashMap<String, HashMap<u64, Site>>,
    /// Rows that came before the start of the schedule was known.
    waiting: Vec<SketchRow<'static>>,
    unpublished: Option<Extent>,
    everyone: Option<Extent>,
    /// The next tick of the schedule that some site may not have reported.
    due: Option<Tick>,
    outbox: Vec<Report>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Site {
    /// An error ends the site's part in the job.
    kept: Result<Kept, SynopsisError>,
    rows: u64,
    reached: Tick,
    due: Option<Tick>,
}

impl Site {
    fn new(job: &SketchJob, tick: Tick) -> Self {
        let first_due = |(start, step): (Tick, u64)| {
            tick.saturating_sub(start).div_ceil(step).checked_mul(step)?.checked_add(start)
        };
        Self { kept: Kept::new(job), rows: 0, reached: tick, due: job.start.zip(job.step).and_then(first_due) }
    }

    /// Reports at every scheduled tick before the row's, and then adds the row.
    #[inline]
    fn handle_row(&mut self, job: &SketchJob, row: &SketchRow, outbox: &mut Vec<Report>) {
        while let Some(due) = self.due.filter(|&due| due < row.tick) {
            outbox.push(self.report(job, due, row.key.as_deref(), row.site));
        }
        let Ok(kept) = &mut self.kept else { return };
        let outcome = match row.tick < self.reached {
            true => Err(SynopsisError::OutOfOrder { tick: row.tick, reached: self.reached }),
            false => kept.update(job.question, row, self.rows),
        };
        (self.rows, self.reached) = (self.rows + 1, row.tick);
        if let Err(error) = outcome {
            outbox.push(failure(row.tick, row, error.clone()));
            (self.kept, self.due) = (Err(error), None);
        }
    }

    fn report(&mut self, job: &SketchJob, at: Tick, key: Option<&str>, site: u64) -> Report {
        self.due = job.step.and_then(|step| at.checked_add(step));
        let kept = self.kept.as_mut().map_err(|error| error.clone());
        let summary = kept.and_then(|kept| kept.summarize(at, job.decay)?.encode());
        Report { at, key: key.map(String::from), from: Some((site, summary)) }
    }
}

fn failure(at: Tick, row: &SketchRow, error: SynopsisError) -> Report {
    Report { at, key: row.key.as_deref().map(String::from), from: Some((row.site, Err(error))) }
}

impl Sites {
    pub(super) fn new(job: SketchJob) -> Self {
        let (unkeyed, keyed, waiting, outbox) = Default::default();
        Self { job, unkeyed, keyed, waiting, unpublished: None, everyone: None, due: job.step.and(job.start), outbox }
    }

    /// Takes a row whose tick was promised to be `earliest` or later.
    #[inline]
    pub(super) fn handle_row(&mut self, row: &SketchRow, earliest: Tick) {
        if row.tick < earliest {
            let error = SynopsisError::OutOfOrder { tick: row.tick, reached: earliest };
            return self.outbox.push(failure(earliest, row, error));
        }
        let extent = Extent { first: row.tick, last: row.tick, has_unkeyed_rows: row.key.is_none() };
        self.unpublished = extent.join(self.unpublished);
        if self.awaits_start() { self.waiting.push(row.to_static()) } else { self.apply(row) }
    }

    fn awaits_start(&self) -> bool {
        self.job.step.is_some() && self.job.start.is_none()
    }

    #[inline]
    fn apply(&mut self, row: &SketchRow) {
        let sites = match row.key.as_deref() {
            None => &mut self.unkeyed,
            Some(key) => match self.keyed.get_mut(key) {
                Some(sites) => sites,
                None => self.keyed.entry(key.into()).or_default(),
            },
        };
        let site = sites.entry(row.site).or_insert_with(|| Site::new(&self.job, row.tick));
        site.handle_row(&self.job, row, &mut self.outbox);
    }

    /// The extent of the rows taken since the last call, for every worker's [`Self::handle_extent`].
    pub(super) fn poll_extent(&mut self) -> Option<Extent> {
        self.unpublished.take()
    }

    pub(super) fn handle_extent(&mut self, extent: Extent) {
        self.everyone = extent.join(self.everyone);
    }

    /// The reports to send, given that every row before `frontier`, or every row if there is none, and its extent
    /// have been handled. One worker, the `announcer`, also says which ticks are due.
    pub(super) fn poll_reports(&mut self, frontier: Option<Tick>, announcer: bool) -> Vec<Report> {
        if let Some(everyone) = self.everyone {
            if self.awaits_start() && frontier.is_none_or(|frontier| everyone.first <= frontier) {
                (self.job.start, self.due) = (Some(everyone.first), Some(everyone.first));
                std::mem::take(&mut self.waiting).iter().for_each(|row| self.apply(row));
            }
            while let Some(at) = self.due.filter(|&at| at <= everyone.last && frontier.is_none_or(|next| at < next)) {
                self.report_all(at);
                if announcer && everyone.has_unkeyed_rows {
                    self.outbox.push(Report { at, key: None, from: None });
                }
                self.due = self.job.step.and_then(|step| at.checked_add(step));
            }
            if frontier.is_none() && self.job.step.is_none() && self.job.start.unwrap_or(0) <= everyone.last {
                self.report_all(everyone.last);
            }
        }
        std::mem::take(&mut self.outbox)
    }

    fn report_all(&mut self, at: Tick) {
        let keyed = self.keyed.iter_mut().map(|(key, sites)| (Some(key.as_str()), sites));
        for (key, sites) in keyed.chain([(None, &mut self.unkeyed)]) {
            let behind = sites.iter_mut().filter(|(_, site)| self.job.step.is_none() || site.due == Some(at));
            self.outbox.extend(behind.map(|(&id, site)| site.report(&self.job, at, key, id)));
        }
    }

    /// A tick that may still be reported even if no more rows come before some later one.
    pub(super) fn owed(&self) -> Option<Tick> {
        if self.job.step.is_some() { self.due } else { self.everyone.map(|everyone| everyone.last) }
    }
}
