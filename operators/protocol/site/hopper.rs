//! Rows for so many sites that each one's log has left the cache by its next row. They are gathered in one log, and then
//! handed out site by site.

use crate::protocol::sorting::sort_by_index;
use crate::query::Plan;
use crate::window::Log;

/// In order of site, rows are all over the log, and so are fetched this far ahead.
const ROWS_AHEAD: usize = 16;

pub(super) struct Hopper {
    rows: Log,
    /// For each row: its site's place, and then its own.
    order: Vec<(u32, u32)>,
}

impl Hopper {
    pub(super) fn new(plan: &Plan) -> Self {
        Self { rows: Log::of_arrivals(plan), order: Vec::new() }
    }

    /// The log to which just one row for the site at a place must then be added.
    #[inline(always)]
    pub(super) fn log_for_row(&mut self, place: usize) -> &mut Log {
        self.order.push((place as u32, self.order.len() as u32));
        &mut self.rows
    }

    /// Visits each row with its site's place among so many, and lets go of them. A site's come together, as they were added.
    pub(super) fn empty(&mut self, sites: usize, mut visit: impl FnMut(usize, &Log, u64)) {
        sort_by_index(&mut self.order, sites, |&(site, _)| site);
        for (turn, &(site, row)) in self.order.iter().enumerate() {
            if let Some(&(_, later)) = self.order.get(turn + ROWS_AHEAD) {
                self.rows.prefetch_row(self.rows.row_at_place(later as usize));
            }
            visit(site as usize, &self.rows, self.rows.row_at_place(row as usize));
        }
        self.order.clear();
        self.rows.release(self.rows.held().end);
    }
}
