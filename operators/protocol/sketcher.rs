//! Waves as a site's cells. A wave keeps its own window in little memory, and says how its estimate changes.

use serde::{Deserialize, Serialize};

use super::job::Settings;
use crate::Tick;
use crate::geometry::Cell;
use crate::query::{Feed, NO_ITEM, RulePlan};
use crate::synopses::{Item, RandomizedWave, SynopsisError, Wave};

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Part {
    /// `told` is twice the estimate last passed on, which is a whole number.
    Sum { slot: usize, lane: usize, wave: Wave, told: i64 },
    /// For each level: its size, and whether it was over capacity when last passed on.
    Distinct { slot: usize, lane: usize, wave: RandomizedWave, levels: Vec<(usize, bool)> },
}

/// One site's waves for one rule.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sketcher {
    parts: Vec<Part>,
    /// Changes to cells, in order of tick, which the owner takes.
    #[serde(skip)]
    pub(crate) events: Vec<(Tick, Cell, i64)>,
}

impl Sketcher {
    pub(crate) fn new(rule: &RulePlan, settings: &Settings) -> Result<Self, SynopsisError> {
        let (accuracy, window, mut parts) = (settings.accuracy, settings.window, Vec::new());
        for feed in &rule.feeds {
            match *feed {
                Feed::Wave { slot, lane } => {
                    parts.push(Part::Sum { slot, lane, wave: Wave::new(accuracy, window)?, told: 0 })
                }
                Feed::Distinct { slot, lane } => {
                    let (wave, levels) =
                        (RandomizedWave::new(accuracy, window)?, vec![(0, false); RandomizedWave::LEVELS]);
                    parts.push(Part::Distinct { slot, lane, wave, levels });
                }
                Feed::Categories { .. } | Feed::Sketch { .. } => {}
            }
        }
        Ok(Self { parts, events: Vec::new() })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// A deterministic wave's estimates depend on all the rows that it ever had, so it cannot be started afresh.
    pub(super) fn remembers(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Sum { .. }))
    }

    /// The next tick at which a cell can change with no new row.
    pub(crate) fn next_change(&self) -> Tick {
        let next = |part: &Part| match part {
            Part::Sum { wave, .. } => wave.next_change(),
            Part::Distinct { wave, .. } => wave.next_expiry(),
        };
        self.parts.iter().filter_map(next).min().unwrap_or(Tick::MAX)
    }

    /// Lets the ticks before `until` pass.
    pub(crate) fn pass(&mut self, until: Tick) -> Result<(), SynopsisError> {
        while let tick = self.next_change()
            && tick < until
        {
            self.apply(tick, None)?;
        }
        Ok(())
    }

    pub(crate) fn add_row(&mut self, tick: Tick, items: &[u64]) -> Result<(), SynopsisError> {
        self.pass(tick)?;
        self.apply(tick, Some(items))
    }

    fn apply(&mut self, tick: Tick, row: Option<&[u64]>) -> Result<(), SynopsisError> {
        let item = |slot: usize| row.map(|items| Some(items[slot]).filter(|&item| item != NO_ITEM));
        for part in &mut self.parts {
            match part {
                Part::Sum { slot, lane, wave, told } => {
                    item(*slot).map_or(Ok(()), |amount| wave.update(tick, amount.unwrap_or(0)))?;
                    wave.advance(tick);
                    // Below this a double holds the estimate exactly.
                    let doubled = Some(2.0 * wave.estimate().value).filter(|&doubled| doubled < 9e15);
                    let step = doubled.ok_or(SynopsisError::Overflow)? as i64 - *told;
                    *told += step;
                    self.events.extend((step != 0).then_some((tick, (*lane, 0), step)));
                }
                Part::Distinct { slot, lane, wave, levels } => {
                    let mut touched = 0;
                    let mut changed = |level: usize, item: Item, added: bool| {
                        levels[level].0 = if added { levels[level].0 + 1 } else { levels[level].0 - 1 };
                        touched = touched.max(level + 1);
                        self.events.push((tick, (*lane + level, item.to_hash()), if added { 1 } else { -1 }));
                    };
                    match item(*slot) {
                        Some(item) => wave.update_with(tick, item.map(Item::from_hash), &mut changed)?,
                        None => wave.advance_with(tick, &mut changed),
                    }
                    for (level, (size, overflowed)) in levels[..touched].iter_mut().enumerate() {
                        let step = i64::from(*size > wave.capacity()) - i64::from(*overflowed);
                        *overflowed = *size > wave.capacity();
                        self.events.extend((step != 0).then_some((
                            tick,
                            (*lane + RandomizedWave::LEVELS, level as u64),
                            step,
                        )));
                    }
                }
            }
        }
        Ok(())
    }
}
