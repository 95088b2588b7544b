//! Merges sorted runs of rows. Several inputs, `--lateness` and `--sort` all come down to this.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use geomon::Tick;

use super::rows::Rows;
use crate::input::request::MAX_ROWS;

/// A tick and a rank: no row still to come sorts before it. Among equal ticks, lower ranks go first.
pub(in crate::input) type Limit = (Tick, usize);

pub(in crate::input) const UNLIMITED: Limit = (Tick::MAX, usize::MAX);

struct Run {
    /// The next row's tick, the rank, and the run's serial number.
    head: (Tick, usize, u64),
    next: usize,
    rows: Box<Rows>,
}

impl Ord for Run {
    fn cmp(&self, other: &Self) -> Ordering {
        other.head.cmp(&self.head)
    }
}

impl PartialOrd for Run {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        self.head == other.head
    }
}

impl Eq for Run {}

#[derive(Default)]
pub(in crate::input) struct Merge {
    runs: BinaryHeap<Run>,
    serial: u64,
}

impl Merge {
    /// Adds rows that are in tick order.
    pub(in crate::input) fn push(&mut self, rank: usize, rows: Rows) {
        if let Some(&tick) = rows.ticks.first() {
            self.serial += 1;
            self.runs.push(Run { head: (tick, rank, self.serial), next: 0, rows: Box::new(rows) });
        }
    }

    pub(in crate::input) fn next_tick(&self) -> Option<Tick> {
        self.runs.peek().map(|run| run.head.0)
    }

    /// Moves rows up to `limit` to `out`, until that is full. A whole run moves to an empty `out` without a copy.
    pub(in crate::input) fn take(&mut self, limit: Limit, out: &mut Rows) {
        let limit = (limit.0, limit.1, u64::MAX);
        while out.len() < MAX_ROWS && self.runs.peek().is_some_and(|run| run.head <= limit) {
            let Some(mut run) = self.runs.pop() else { break };
            let bound = self.runs.peek().map_or(limit, |rival| rival.head.min(limit));
            let is_due = |&tick: &Tick| (tick, run.head.1, run.head.2) <= bound;
            if out.is_empty() && run.next == 0 && run.rows.ticks.last().is_some_and(is_due) {
                *out = *run.rows;
                continue;
            }
            let due = run.rows.ticks[run.next..].iter().take(MAX_ROWS - out.len()).take_while(|t| is_due(t)).count();
            out.extend(&run.rows, run.next..run.next + due);
            run.next += due;
            if let Some(&tick) = run.rows.ticks.get(run.next) {
                run.head.0 = tick;
                self.runs.push(run);
            }
        }
    }
}
