//! How a site's vector has changed since its last report.

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::drift::Drift;
use crate::geometry::{CellDrift, CellZone, Change, Model, Sums};
use crate::window::Cursor;

/// The exact change of the sums is `carry` plus the change of the window since `base`. Rows are added up only when that
/// is asked for, so those that come and go in silence never are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Unreported {
    base: Cursor,
    carry: Sums,
    /// The same in floating point. It is kept up only while the site may be silent.
    pub(super) drift: Drift,
    pub(super) cells: CellDrift,
}

impl Unreported {
    /// A change on top of all that comes after `base`.
    pub(super) fn new(model: &Model, base: Cursor, change: Change) -> Self {
        let mut cells = CellDrift::default();
        for (cell, step) in change.cells {
            cells.add(model, None, cell, step);
        }
        Self { base, carry: change.sums, drift: Drift::new(model), cells }
    }

    /// The first row that it may yet have to take away.
    pub(super) fn first_needed(&self) -> u64 {
        self.base.departed
    }

    /// Leaves out of the sums how the window came to be as it is.
    pub(super) fn skip_to(&mut self, window: Cursor) {
        self.base = window;
    }

    /// Adds up the change of the window so far.
    pub(super) fn fold(&mut self, at: &Context, window: Cursor) {
        for (rows, sign) in self.base.until(window) {
            at.log.add_up(at.rule, rows, sign, &mut self.carry);
        }
        self.base = window;
    }

    /// Lets go of a base that has wholly left the window. That costs one sum, however many more windows pass in silence.
    pub(super) fn release(&mut self, at: &Context, window: Cursor) {
        if self.base.arrived <= window.departed {
            self.fold(at, Cursor::empty_at(window.departed));
        }
    }

    /// Recomputes the drift exactly. Returns whether it had any rounding error to lose.
    pub(super) fn refresh(&mut self, at: &Context, window: Cursor) -> bool {
        let was_rough = self.drift.is_rough;
        if was_rough {
            self.fold(at, window);
            self.drift.reset(&self.carry);
        }
        was_rough
    }

    /// Takes the sums from a drift that has been kept up, if it has lost nothing, to save adding its rows again.
    pub(super) fn trust_drift(&mut self, window: Cursor) {
        if self.drift.is_exact() {
            for (sum, &value) in self.carry.iter_mut().zip(&self.drift.values) {
                *sum = value.into();
            }
            self.base = window;
        }
    }

    /// Removes the exact change, except in cells that the zone does not limit.
    pub(super) fn take(&mut self, at: &Context, window: Cursor, zone: Option<&CellZone>) -> Change {
        self.fold(at, window);
        self.drift.clear();
        let sums = self.carry.iter_mut().map(std::mem::take).collect();
        Change { sums, cells: self.cells.take(&at.rule.model, zone) }
    }
}
