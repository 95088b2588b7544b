//! Waves as a site's cells. A wave keeps its own window in little memory, and says how its estimate changes.

use std::collections::VecDeque;
use std::ops::Range;

use super::log::Log;
use crate::Tick;
use crate::geometry::Cell;
use crate::job::Settings;
use crate::query::{Feed, Lookback, NO_ITEM, RulePlan};
use crate::synopses::{Item, RandomizedWave, Synopsis, SynopsisError, Wave};

/// Below this a double holds every whole number.
const LARGEST_EXACT: f64 = 9e15;

/// About the most that a wave takes on the wire when it is empty, and for each entry of a sum. An entry of a distinct
/// count is an item with its age, and the item may also be among the cells that its site has yet to report.
const EMPTY_BYTES: usize = 48;
const SUM_ENTRY_BYTES: usize = 6;
const DISTINCT_ENTRY_BYTES: usize = 18;

/// A change that a wave makes to one cell.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CellStep {
    pub(crate) tick: Tick,
    pub(crate) cell: Cell,
    pub(crate) step: i64,
}

/// One site's waves for one vector.
#[derive(Clone, Debug, Default)]
pub(crate) struct Waves {
    waves: Vec<FedWave>,
    /// In order of tick, for the owner to take.
    pub(crate) steps: Vec<CellStep>,
    /// What they would take to send as of when the steps were last cleared, and from each later tick that changed it.
    size_before: u64,
    sizes: Vec<(Tick, u64)>,
}

/// A wave, with its place among the rule's feeds, the slot that it reads and the first lane that it fills.
#[derive(Clone, Debug)]
struct FedWave {
    feed: usize,
    slot: usize,
    lane: usize,
    counter: Counter,
    lookback: Lookback,
    /// With a lag: the items that have yet to reach it, each after the tick at which it does.
    delayed: VecDeque<(Tick, u64)>,
}

#[derive(Clone, Debug)]
enum Counter {
    /// Its one cell is twice its estimate, which is a whole number.
    Sum { wave: Wave, doubled: i64 },
    /// It has a lane for the items of each level, and then one with a cell for each level that is over capacity.
    Distinct { wave: RandomizedWave, levels: Vec<Level> },
}

/// A level as its cells last showed it.
#[derive(Clone, Copy, Debug, Default)]
struct Level {
    size: usize,
    overflowed: bool,
}

impl Waves {
    pub(crate) fn new(rule: &RulePlan, settings: &Settings) -> Result<Self, SynopsisError> {
        let mut waves = Vec::new();
        for (feed, kind) in rule.feeds.iter().enumerate() {
            let lookback = rule.lookback_of_feed(feed);
            let counter = match kind {
                Feed::Wave { .. } => Counter::sum(Wave::new(settings.accuracy, lookback.window)?)?,
                Feed::Distinct { .. } => Counter::distinct(RandomizedWave::new(settings.accuracy, lookback.window)?),
                Feed::Categories { .. } | Feed::Sketch { .. } | Feed::Ranks { .. } => continue,
            };
            let slot = kind.slots()[0];
            waves.push(FedWave { feed, slot, lane: kind.lanes().start, counter, lookback, delayed: VecDeque::new() });
        }
        // Each key has some at every site.
        waves.shrink_to_fit();
        let mut waves = Self { waves, ..Self::default() };
        waves.clear_steps();
        Ok(waves)
    }

    pub(crate) fn clear_steps(&mut self) {
        self.steps.clear();
        self.sizes.clear();
        self.size_before = self.size();
    }

    /// Lets go of the steps before a tick.
    pub(crate) fn forget_before(&mut self, tick: Tick) {
        self.size_before = self.size_at(tick.saturating_sub(1));
        self.sizes.retain(|&(changed, _)| changed >= tick);
        self.steps.retain(|step| step.tick >= tick);
    }

    /// Roughly how many bytes they take to send.
    fn size(&self) -> u64 {
        let size = |wave: &FedWave| match &wave.counter {
            Counter::Sum { wave, .. } => EMPTY_BYTES + SUM_ENTRY_BYTES * wave.entries(),
            Counter::Distinct { wave, .. } => EMPTY_BYTES + DISTINCT_ENTRY_BYTES * wave.entries(),
        };
        self.waves.iter().map(|wave| size(wave) + DISTINCT_ENTRY_BYTES * wave.delayed.len()).sum::<usize>() as u64
    }

    /// The same at the end of a tick, which is none before the steps were last cleared.
    pub(crate) fn size_at(&self, tick: Tick) -> u64 {
        let changes = self.sizes.partition_point(|&(changed, _)| changed <= tick);
        self.sizes[..changes].last().map_or(self.size_before, |&(_, size)| size)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.waves.is_empty()
    }

    /// A deterministic wave's estimates depend on all the rows that it ever had, so it cannot be started afresh.
    pub(crate) fn remembers(&self) -> bool {
        self.waves.iter().any(|wave| matches!(wave.counter, Counter::Sum { .. }))
    }

    /// The next tick at which a cell can change with no new row.
    pub(crate) fn next_change(&self) -> Tick {
        let next = |wave: &FedWave| match &wave.counter {
            Counter::Sum { wave, .. } => wave.next_change(),
            Counter::Distinct { wave, .. } => wave.next_expiry(),
        };
        let entries = self.waves.iter().filter_map(|wave| Some(wave.delayed.front()?.0));
        self.waves.iter().filter_map(next).chain(entries).min().unwrap_or(Tick::MAX)
    }

    /// Takes in some rows, and lets the ticks before `until` pass. A total skips those up to the tick `skips_through`.
    /// A fault comes with its tick.
    pub(crate) fn run(
        &mut self,
        log: &Log,
        rows: Range<u64>,
        skips_through: Option<Tick>,
        until: Tick,
    ) -> Result<(), (Tick, SynopsisError)> {
        if self.is_empty() {
            return Ok(());
        }
        for row in rows {
            let tick = log.tick(row);
            self.add_row(tick, log.items(row), Some(tick) <= skips_through).map_err(|error| (tick, error))?;
        }
        self.pass(until).map_err(|error| (until, error))
    }

    /// Lets the ticks before `until` pass.
    pub(crate) fn pass(&mut self, until: Tick) -> Result<(), SynopsisError> {
        while let tick = self.next_change()
            && tick < until
        {
            self.apply(tick, |_| None)?;
        }
        Ok(())
    }

    pub(crate) fn add_row(&mut self, tick: Tick, items: &[u64], totals_skip: bool) -> Result<(), SynopsisError> {
        self.pass(tick)?;
        self.apply(tick, |wave| (!(totals_skip && wave.lookback.is_total())).then(|| items[wave.slot]))
    }

    /// `item_for` gives the item that a wave gets at the tick, if it gets a row.
    fn apply(&mut self, tick: Tick, item_for: impl Fn(&FedWave) -> Option<u64>) -> Result<(), SynopsisError> {
        for wave in &mut self.waves {
            while let Some((_, due)) = wave.delayed.pop_front_if(|(entry, _)| *entry <= tick) {
                wave.advance(tick, Some(due), &mut self.steps)?;
            }
            match item_for(wave) {
                Some(item) if wave.lookback.lag > 0 => {
                    wave.delayed.push_back((tick.saturating_add(wave.lookback.lag), item));
                }
                item => wave.advance(tick, item, &mut self.steps)?,
            }
        }
        let size = self.size();
        if size != self.sizes.last().map_or(self.size_before, |&(_, size)| size) {
            self.sizes.push((tick, size));
        }
        Ok(())
    }

    /// Visits the cells as they stand, for a site that has to give its whole vector.
    pub(crate) fn cells(&self, mut visit: impl FnMut(Cell, i64)) {
        for FedWave { lane, counter, .. } in &self.waves {
            match counter {
                Counter::Sum { doubled, .. } => visit((*lane, 0), *doubled),
                Counter::Distinct { wave, levels } => {
                    wave.visit_levels(|level, item| visit((lane + level, item.to_hash()), 1));
                    for (number, level) in (0..).zip(levels) {
                        visit((lane + RandomizedWave::LEVELS, number), level.overflowed.into());
                    }
                }
            }
        }
    }

    /// The wave of one of the rule's feeds, in its versioned encoding.
    pub(crate) fn encode(&self, feed: usize) -> Option<Vec<u8>> {
        Some(self.waves.iter().find(|wave| wave.feed == feed)?.to_bytes())
    }

    /// Every wave, in order of feed.
    pub(crate) fn encode_all(&self) -> impl Iterator<Item = Vec<u8>> {
        self.waves.iter().map(FedWave::to_bytes)
    }

    /// Replaces every wave by the next of some encoded ones. `None` if those are too few, or of other kinds.
    pub(crate) fn decode_all<'a>(&mut self, encoded: &mut impl Iterator<Item = &'a Vec<u8>>) -> Option<()> {
        for place in 0..self.waves.len() {
            self.decode(self.waves[place].feed, encoded.next()?)?;
        }
        Some(())
    }

    /// Replaces the wave of one of the rule's feeds by an encoded one. `None` if that is not of its kind.
    pub(crate) fn decode(&mut self, feed: usize, bytes: &[u8]) -> Option<()> {
        self.waves.iter_mut().find(|wave| wave.feed == feed)?.decode(bytes)?;
        self.clear_steps();
        Some(())
    }
}

impl FedWave {
    /// Moves on to a tick, with a row's item if one reaches it.
    fn advance(&mut self, tick: Tick, item: Option<u64>, steps: &mut Vec<CellStep>) -> Result<(), SynopsisError> {
        let mut emit = |(offset, name): Cell, step: i64| {
            if step != 0 {
                steps.push(CellStep { tick, cell: (self.lane + offset, name), step });
            }
        };
        match &mut self.counter {
            Counter::Sum { wave, doubled } => emit((0, 0), advance_sum(wave, doubled, tick, item)?),
            Counter::Distinct { wave, levels } => advance_distinct(wave, levels, tick, item, emit)?,
        }
        Ok(())
    }

    /// Snapshots hold this. With a lag, the items that are on their way come before the wave.
    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        if self.lookback.lag > 0 {
            // Plain data in a growing vector cannot fail to encode.
            bytes = postcard::to_stdvec(&self.delayed).unwrap_or_default();
        }
        bytes.extend(match &self.counter {
            Counter::Sum { wave, .. } => wave.to_bytes(),
            Counter::Distinct { wave, .. } => wave.to_bytes(),
        });
        bytes
    }

    fn decode(&mut self, mut bytes: &[u8]) -> Option<()> {
        if self.lookback.lag > 0 {
            (self.delayed, bytes) = postcard::take_from_bytes(bytes).ok()?;
        }
        self.counter = match self.counter {
            Counter::Sum { .. } => Wave::from_bytes(bytes).and_then(Counter::sum).ok()?,
            Counter::Distinct { .. } => Counter::distinct(RandomizedWave::from_bytes(bytes).ok()?),
        };
        Some(())
    }
}

impl Counter {
    fn sum(wave: Wave) -> Result<Self, SynopsisError> {
        Ok(Self::Sum { doubled: doubled_estimate(&wave)?, wave })
    }

    fn distinct(wave: RandomizedWave) -> Self {
        let mut levels = vec![Level::default(); RandomizedWave::LEVELS];
        for level in levels.iter_mut().take(wave.abandoned_levels()) {
            level.size = wave.capacity() + 1;
        }
        wave.visit_levels(|level, _| levels[level].size += 1);
        for level in &mut levels {
            level.overflowed = level.size > wave.capacity();
        }
        Self::Distinct { wave, levels }
    }
}

fn doubled_estimate(wave: &Wave) -> Result<i64, SynopsisError> {
    let doubled = 2.0 * wave.estimate().value;
    if doubled < LARGEST_EXACT { Ok(doubled as i64) } else { Err(SynopsisError::Overflow) }
}

/// Moves a sum on to a tick, with a row's item if there is a row. Returns the step in its cell.
fn advance_sum(wave: &mut Wave, doubled: &mut i64, tick: Tick, item: Option<u64>) -> Result<i64, SynopsisError> {
    match item {
        // A row that the aggregate skips still takes its place in a window of rows.
        Some(NO_ITEM) => wave.update(tick, 0)?,
        Some(amount) => wave.update(tick, amount)?,
        None => {}
    }
    wave.advance(tick);
    let step = doubled_estimate(wave)? - *doubled;
    *doubled += step;
    Ok(step)
}

/// Moves a distinct count on to a tick, with a row's item if there is a row. Lanes are counted from its first.
fn advance_distinct(
    wave: &mut RandomizedWave,
    levels: &mut [Level],
    tick: Tick,
    item: Option<u64>,
    mut emit: impl FnMut(Cell, i64),
) -> Result<(), SynopsisError> {
    let mut touched = 0;
    let changed = |level: usize, item: Item, added: bool| {
        let step = if added { 1 } else { -1 };
        levels[level].size = levels[level].size.saturating_add_signed(step);
        touched = touched.max(level + 1);
        emit((level, item.to_hash()), step as i64);
    };
    match item {
        Some(item) => wave.update_with(tick, (item != NO_ITEM).then(|| Item::from_hash(item)), changed)?,
        None => wave.advance_with(tick, changed),
    }
    for (number, level) in (0..).zip(&mut levels[..touched]) {
        let overflowed = level.size > wave.capacity();
        emit((RandomizedWave::LEVELS, number), i64::from(overflowed) - i64::from(level.overflowed));
        level.overflowed = overflowed;
    }
    Ok(())
}
