//! What a site tells of its rows, so that the coordinator can shape fences for keys that it has never seen.

use super::window::KeyedWindow;
use crate::Tick;
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::layout::Scope;
use crate::protocol::groups::tally::Step;
use crate::protocol::groups::wire::{Profile, Spread};
use crate::synopses::Window;

/// Spreads are taken from so many of the latest rows.
const SAMPLED_ROWS: u64 = 256;

impl KeyedWindow {
    pub(super) fn profile(&self, run: &GroupRun) -> Profile {
        let mut spreads = self.spreads(&run.layout.own);
        spreads.extend(self.spreads(&run.layout.overall));
        Profile { rows: self.arrived.row, window: self.rows(), spreads, lacks_through: self.lacks_through(run) }
    }

    /// The first row that a profile may yet read.
    pub(super) fn first_sampled(&self) -> u64 {
        self.arrived.row.saturating_sub(SAMPLED_ROWS).max(self.departed.row)
    }

    /// The earliest change of rules whose new sums some row lacks that is in a window of rows, or is on its way to one.
    pub(super) fn lacks_through(&self, run: &GroupRun) -> Option<Tick> {
        let cursors = self.cursors.iter().zip(&run.layout.lookbacks);
        let of_rows = cursors.filter(|(_, lookback)| matches!(lookback.window, Window::Rows(_)));
        let oldest = of_rows.map(|(cursor, _)| cursor.departed).min().filter(|&row| row < self.arrived.row)?;
        run.lacks.iter().copied().find(|&through| self.log.tick(oldest) <= through)
    }

    fn spreads(&self, scope: &Scope) -> Vec<Spread> {
        let mut moments = vec![[0.0; 3]; scope.sums.len()];
        let mut step = Step::default();
        for row in (self.first_sampled()..self.arrived.row).map(|row| self.log.row(row)) {
            step.set(scope, row, 1, |_| true);
            for (axis, [rows, sum, squares]) in (1..).zip(&mut moments) {
                let base = step.sums[scope.axes[axis].base().unwrap_or(0)].value();
                if base != 0.0 {
                    let value = step.sums[axis].value() / base;
                    *rows += 1.0;
                    *sum += value;
                    *squares += value * value;
                }
            }
        }
        moments.into_iter().map(spread).collect()
    }
}

fn spread([rows, sum, squares]: [f64; 3]) -> Spread {
    let mean = sum / rows.max(1.0);
    let deviation = (squares / rows.max(1.0) - mean * mean).max(0.0).sqrt();
    let rough = |number: f64| (number as f32).clamp(f32::MIN, f32::MAX);
    Spread { mean: rough(mean), deviation: rough(deviation) }
}
