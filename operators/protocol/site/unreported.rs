//! How the vector of one part has changed at a site since it was last reported.

use serde::{Deserialize, Serialize};

use super::drift::Drift;
use crate::Tick;
use crate::geometry::{CellDrift, CellZone, Change, Exact, Model, Sums, Zone};
use crate::query::RulePlan;
use crate::window::{CellStep, Cursors, Log, Windows};

/// The exact change of the sums is `carry` plus the change of the windows since `base`. Rows are added up only when that
/// is asked for, so those that come and go in silence never are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Unreported {
    base: Cursors,
    carry: Sums,
    /// The same in floating point. It is kept up only while the site may be silent.
    pub(super) drift: Drift,
    pub(super) cells: CellDrift,
    /// How many of the epoch's wave steps it has passed.
    pub(super) wave_steps: usize,
}

impl Unreported {
    /// A change on top of all that comes after `base`.
    pub(super) fn new(model: &Model, base: Cursors, change: Change) -> Self {
        let mut cells = CellDrift::default();
        for (cell, step) in change.cells {
            cells.add(model, None, cell, step);
        }
        Self { base, carry: change.sums, drift: Drift::new(model), cells, wave_steps: 0 }
    }

    /// The first row that it may yet have to take away.
    pub(super) fn first_needed(&self) -> u64 {
        self.base.first_held()
    }

    /// Leaves out of the sums how the window came to be as it is.
    pub(super) fn skip_to(&mut self, window: &Cursors) {
        self.base.clone_from(window);
    }

    /// Leaves out the wave steps up to and including a tick.
    pub(super) fn skip_steps(&mut self, steps: &[CellStep], tick: Tick) {
        self.wave_steps += steps[self.wave_steps..].iter().take_while(|step| step.tick <= tick).count();
    }

    /// Drops the change so far, which the coordinator will work out from the rows.
    pub(super) fn discard(&mut self, model: &Model, window: &Cursors) {
        *self = Self { wave_steps: self.wave_steps, ..Self::new(model, window.clone(), Change::zero(model)) };
    }

    /// Takes in how the rows that have come and gone have changed the cells.
    pub(super) fn follow_cells(&mut self, log: &Log, plan: &RulePlan, zone: Option<&CellZone>, moved: [&Cursors; 2]) {
        let [before, after] = moved;
        before.cell_steps(after, log, plan, |cell, step| self.cells.add(&plan.model, zone, cell, step));
    }

    /// Takes in a tick's wave steps.
    pub(super) fn follow_steps(&mut self, model: &Model, zone: Option<&CellZone>, steps: &[CellStep], tick: Tick) {
        while let Some(step) = steps.get(self.wave_steps).filter(|step| step.tick == tick) {
            self.cells.add(model, zone, step.cell, step.step);
            self.wave_steps += 1;
        }
    }

    /// The least multiple of a zone that is sure to hold the drift.
    #[inline]
    pub(super) fn gauge(&self, model: &Model, zone: &Zone) -> f64 {
        let sums = self.drift.gauge(&zone.ruler);
        if model.lanes.is_empty() { sums.size() } else { sums.max(self.cells.gauge(model, &zone.cells)).size() }
    }

    /// Adds up the change of the window so far.
    fn fold(&mut self, log: &Log, plan: &RulePlan, window: &Cursors) {
        self.base.add_change(window, log, plan, &mut self.carry);
        self.base.clone_from(window);
    }

    /// Lets go of the rows of totals, and of a base that has wholly left its window.
    pub(super) fn release(&mut self, log: &Log, plan: &RulePlan, windows: &Windows, now: &Cursors) {
        self.fold(log, plan, &windows.caught_up(&self.base, now));
        windows.let_go_of_totals(&mut self.base);
    }

    /// Recomputes the drift exactly. Returns whether it had any rounding error to lose.
    pub(super) fn refresh(&mut self, log: &Log, plan: &RulePlan, window: &Cursors) -> bool {
        let was_rough = self.drift.is_rough;
        if was_rough {
            self.fold(log, plan, window);
            self.drift.reset(&self.carry);
        }
        was_rough
    }

    /// Takes the sums from a drift that has been kept up, if it has lost nothing, to save adding its rows again.
    /// Returns whether it did.
    #[inline]
    pub(super) fn trust_drift(&mut self, window: &Cursors) -> bool {
        let is_exact = self.drift.is_exact();
        if is_exact {
            for (sum, &value) in self.carry.iter_mut().zip(&self.drift.values) {
                sum.set(value);
            }
            self.base.clone_from(window);
        }
        is_exact
    }

    /// Removes the exact change of a part that has no cells, once `read` has seen it.
    #[inline]
    pub(super) fn spend(&mut self, log: &Log, plan: &RulePlan, window: &Cursors, read: impl FnOnce(&[Exact])) {
        if !self.trust_drift(window) {
            self.fold(log, plan, window);
        }
        read(&self.carry);
        for sum in &mut self.carry {
            sum.set(0.0);
        }
        self.drift.clear();
    }

    /// Removes the exact change, except in cells that the zone does not limit.
    pub(super) fn take(&mut self, log: &Log, plan: &RulePlan, window: &Cursors, zone: Option<&CellZone>) -> Change {
        self.fold(log, plan, window);
        self.drift.clear();
        let sums = self.carry.iter_mut().map(std::mem::take).collect();
        Change { sums, cells: self.cells.take(&plan.model, zone) }
    }
}
