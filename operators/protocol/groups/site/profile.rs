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
        let mut spreads = self.spreads(run, &run.layout.own);
        spreads.extend(self.spreads(run, &run.layout.overall));
        Profile { rows: self.arrived.row, window: self.rows(), spreads, lacks_through: self.lacks_through(run) }
    }

    /// The first row that a profile may yet read.
    pub(super) fn first_sampled(&self, run: &GroupRun) -> u64 {
        let latest = self.arrived.row.saturating_sub(SAMPLED_ROWS);
        if run.window() == Window::All { latest } else { latest.max(self.departed.row) }
    }

    /// In a window of rows: the earliest change of rules whose new sums some of its rows lack.
    pub(super) fn lacks_through(&self, run: &GroupRun) -> Option<Tick> {
        if !matches!(run.window(), Window::Rows(_)) || self.rows() == 0 {
            return None;
        }
        run.lacks.iter().copied().find(|&through| self.log.tick(self.departed.row) <= through)
    }

    fn spreads(&self, run: &GroupRun, scope: &Scope) -> Vec<Spread> {
        let mut moments = vec![[0.0; 3]; scope.sums.len()];
        let mut step = Step::default();
        for row in (self.first_sampled(run)..self.arrived.row).map(|row| self.log.row(row)) {
            step.set(scope, row, 1);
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
