//! Turns the readings of counters into their rises.

use foldhash::HashMap;

use crate::Tick;
use crate::query::Counter;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Reading {
    pub(crate) tick: Tick,
    pub(crate) value: f64,
}

/// One site's. A reading that is too old to count may linger, and makes no difference.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counters {
    /// By the key's id, and the counter's place in the plan.
    pub(crate) latest: HashMap<(u64, usize), Reading>,
    /// How many were left when the old ones were last dropped.
    swept: usize,
}

impl Reading {
    pub(crate) fn counts_at(self, counter: &Counter, tick: Tick) -> bool {
        counter.patience.is_none_or(|patience| tick.saturating_sub(self.tick) < patience)
    }
}

impl Counters {
    /// Replaces the readings among a row's terms. Rows must come in order of tick.
    pub(crate) fn replace_readings(&mut self, counters: &[Counter], key: u64, tick: Tick, terms: &mut [f64]) {
        for (index, counter) in counters.iter().enumerate() {
            if terms[counter.gate] == 0.0 {
                continue;
            }
            let value = terms[counter.places[0]];
            let before = self.latest.insert((key, index), Reading { tick, value });
            let rise = match before.filter(|before| before.counts_at(counter, tick)) {
                None => 0.0,
                Some(before) if value < before.value => value,
                Some(before) => value - before.value,
            };
            for &place in &counter.places {
                terms[place] = rise;
            }
        }
        if self.latest.len() > 2 * self.swept {
            self.latest.retain(|&(_, index), reading| reading.counts_at(&counters[index], tick));
            self.swept = self.latest.len();
        }
    }
}
