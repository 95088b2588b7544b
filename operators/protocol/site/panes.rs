//! A site's rows in a job with a step: from when they are fed until they are in a complete pane.

use std::ops::Range;

use crate::Tick;
use crate::protocol::job::MonitorJob;
use crate::window::{Counters, Log, Pane};

#[derive(Debug)]
pub(super) struct Panes {
    /// Rows wait here for their epoch. Those before `unseen` have had it.
    pub(super) arrivals: Log,
    pub(super) unseen: u64,
    /// The pane whose step has not ended, after the tick of that.
    pub(super) open: Option<(Tick, Pane)>,
}

impl Panes {
    pub(super) fn new(job: &MonitorJob) -> Self {
        Self { arrivals: Log::of_arrivals(&job.plan), unseen: 0, open: None }
    }

    /// The next tick at which a row has to be taken in, or a pane ends.
    pub(super) fn next_tick(&self) -> Tick {
        self.open.as_ref().map_or(Tick::MAX, |&(tick, _)| tick).min(self.arrivals.tick(self.unseen))
    }

    /// Folds the rows before `until` into panes, and adds those that end before it to a log. Returns how many rows
    /// there were.
    pub(super) fn fold(&mut self, job: &MonitorJob, counters: &mut Counters, until: Tick, log: &mut Log) -> u64 {
        let rows = self.unseen..self.arrivals.first_from(until, self.unseen..self.arrivals.held().end);
        replace_readings(job, counters, &mut self.arrivals, rows.clone());
        for row in rows.clone() {
            let tick = self.arrivals.tick(row);
            self.close_before(job, tick, log);
            let (_, pane) = self.open.get_or_insert_with(|| (job.settings.tick_from(tick), job.folding.empty_pane()));
            job.folding.add(pane, self.arrivals.terms(row), self.arrivals.items(row));
        }
        self.close_before(job, until, log);
        self.unseen = rows.end;
        self.arrivals.release(rows.end);
        rows.end - rows.start
    }

    #[inline]
    fn close_before(&mut self, job: &MonitorJob, until: Tick, log: &mut Log) {
        if let Some((tick, pane)) = self.open.take_if(|(tick, _)| *tick < until) {
            job.folding.rows_of(pane, |terms, items, weight| log.push(tick, terms, items, weight));
        }
    }
}

/// Puts each counter's rise in the place of its reading, in some rows that are in order.
pub(super) fn replace_readings(job: &MonitorJob, counters: &mut Counters, log: &mut Log, rows: Range<u64>) {
    if job.plan.counters.is_empty() {
        return;
    }
    for row in rows {
        counters.replace_readings(&job.plan.counters, 0, log.tick(row), log.terms_mut(row));
    }
}
