//! Which of a source's rows the reader has yet to hand out, and so from where a resumed source must read again.

use std::collections::VecDeque;

use geomon::Tick;

use crate::input::mark::Mark;
use crate::input::order::rows::{RowKey, Rows};
use crate::input::request::Request;

#[derive(Default)]
pub(super) struct Handout {
    /// The start and the last row of each batch that is not wholly delivered. The last rows rise.
    undelivered: VecDeque<(Mark, RowKey)>,
    pub last_row: Option<RowKey>,
    /// Every row before this tick was delivered, or never will be.
    pub frontier: Tick,
}

impl Handout {
    pub(super) fn resumed(last_row: Option<RowKey>, frontier: Tick) -> Self {
        Self { undelivered: VecDeque::new(), last_row, frontier }
    }

    fn covers(&self, row: RowKey) -> bool {
        Some(row) <= self.last_row || row.0 < self.frontier
    }

    /// The rows of a replay that are still to be delivered.
    pub(super) fn remaining(&self, rows: &Rows, request: &Request) -> Rows {
        rows.filter(&request.kinds, |row| !self.covers(row))
    }

    /// Notes a batch that was read from `start` on, and gives it in the order that the reader needs.
    pub(super) fn offer(&mut self, start: Mark, mut rows: Rows, request: &Request) -> Rows {
        let is_unsorted = request.options.sort;
        if request.options.lateness > 0 && !is_unsorted {
            rows = rows.sorted(&request.kinds);
        }
        let last = if is_unsorted { (0..rows.len()).map(|row| rows.key(row)).max() } else { rows.last_key() };
        // A batch that ends before an earlier one is delivered before it too, so its start is never needed.
        if let Some(last) = last.filter(|&last| self.undelivered.back().is_none_or(|earlier| earlier.1 < last)) {
            self.undelivered.push_back((start, last));
        }
        rows
    }

    pub(super) fn note_delivered(&mut self, last_row: Option<RowKey>, frontier: Tick) {
        self.last_row = self.last_row.max(last_row);
        self.frontier = self.frontier.max(frontier);
        while self.undelivered.front().is_some_and(|batch| self.covers(batch.1)) {
            self.undelivered.pop_front();
        }
    }

    /// The place before the first row that is not delivered, if there is one.
    pub(super) fn first_start(&self) -> Option<Mark> {
        self.undelivered.front().map(|batch| batch.0)
    }

    /// For when the batches are about to be read again.
    pub(super) fn forget_batches(&mut self) {
        self.undelivered.clear();
    }
}
