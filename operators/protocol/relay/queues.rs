//! The letters that have come to the hub, and do not stand yet.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeBounds;

use super::letter::{Letter, Line};
use crate::Tick;

/// Each queue is in order of tick, and none is empty.
#[derive(Clone, Default)]
pub(in crate::protocol) struct Queues(BTreeMap<Line, VecDeque<Letter>>);

impl Queues {
    pub(super) fn post(&mut self, letter: Letter) {
        self.0.entry(letter.line).or_default().push_back(letter);
    }

    pub(super) fn void(&mut self, line: Line) {
        self.0.remove(&line);
    }

    /// The letters of some lines before a tick, in order of line and tick.
    pub(in crate::protocol) fn before(
        &self,
        lines: impl RangeBounds<Line>,
        tick: Tick,
    ) -> impl Iterator<Item = &Letter> {
        self.0.range(lines).flat_map(move |(_, queue)| queue.iter().take_while(move |letter| letter.tick < tick))
    }

    /// Drops the same letters.
    pub(in crate::protocol) fn drop_before(&mut self, lines: impl RangeBounds<Line>, tick: Tick) {
        let is_emptied = |_: &Line, queue: &mut VecDeque<Letter>| {
            while queue.pop_front_if(|letter| letter.tick < tick).is_some() {}
            queue.is_empty()
        };
        self.0.extract_if(lines, is_emptied).for_each(drop);
    }
}
