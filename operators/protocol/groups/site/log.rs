//! A site's rows, each with the keys that it mentions.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::protocol::groups::tally::Row;

/// One of a row's keys.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Mentioned {
    /// Its place in the site's table of keys.
    pub(super) slot: u32,
    /// How many mentions ago a row of the window had it. 0 if none did, so that shipping the row takes its text.
    pub(super) back: u32,
}

/// What shipping a row takes, in all and for the texts of its keys.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Size {
    pub(super) bits: u32,
    pub(super) text_bits: u32,
    /// It takes a message. Of a step's panes, only the first row does.
    pub(super) is_message: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Head {
    tick: Tick,
    /// The number of its first mention.
    mention: u64,
    weight: i32,
    size: Size,
}

/// Rows and mentions are each numbered from the site's first. The lists start at `first_row` and `first_mention`, and
/// have so many values and items for each head. Rows are in order of tick, and those before `released` are not read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Log {
    heads: Vec<Head>,
    values: Vec<f64>,
    items: Vec<u64>,
    mentions: Vec<Mentioned>,
    first_row: u64,
    first_mention: u64,
    released: u64,
    value_count: usize,
    item_count: usize,
    /// The tick of the last row that it ever had.
    pub(super) last_tick: Tick,
}

impl Log {
    pub(super) fn new(value_count: usize, item_count: usize) -> Self {
        Self { value_count, item_count, ..Self::default() }
    }

    pub(super) fn held(&self) -> Range<u64> {
        self.released..self.first_row + self.heads.len() as u64
    }

    /// The row's weight must fit 32 bits.
    pub(super) fn push(&mut self, row: Row, mentions: &[Mentioned], size: Size) {
        debug_assert!(row.tick >= self.last_tick);
        let mention = self.first_mention_of(self.held().end);
        self.heads.push(Head { tick: row.tick, mention, weight: row.weight as i32, size });
        self.values.extend_from_slice(row.values);
        self.items.extend_from_slice(row.items);
        self.mentions.extend_from_slice(mentions);
        self.last_tick = row.tick;
    }

    #[inline]
    fn place(&self, row: u64) -> usize {
        debug_assert!(row >= self.released, "the row has been released");
        (row - self.first_row) as usize
    }

    /// A row's tick, or the last tick of all for a row that has yet to come.
    #[inline]
    pub(super) fn tick(&self, row: u64) -> Tick {
        self.heads.get(self.place(row)).map_or(Tick::MAX, |head| head.tick)
    }

    #[inline]
    pub(super) fn row(&self, row: u64) -> Row<'_> {
        let place = self.place(row);
        Row {
            tick: self.heads[place].tick,
            weight: self.heads[place].weight.into(),
            values: &self.values[place * self.value_count..][..self.value_count],
            items: &self.items[place * self.item_count..][..self.item_count],
        }
    }

    pub(super) fn size(&self, row: u64) -> Size {
        self.heads[self.place(row)].size
    }

    /// The number of a row's first mention, or for the next row to come of the next mention.
    #[inline]
    pub(super) fn first_mention_of(&self, row: u64) -> u64 {
        self.heads.get(self.place(row)).map_or(self.first_mention + self.mentions.len() as u64, |head| head.mention)
    }

    #[inline]
    pub(super) fn mentions(&self, row: u64) -> &[Mentioned] {
        let start = self.first_mention_of(row) - self.first_mention;
        let end = self.first_mention_of(row + 1) - self.first_mention;
        &self.mentions[start as usize..end as usize]
    }

    /// A mention by its number, if its row is held.
    pub(super) fn mention(&self, number: u64) -> Option<Mentioned> {
        let is_held = number >= self.first_mention_of(self.released);
        is_held.then(|| self.mentions.get((number - self.first_mention) as usize).copied())?
    }

    /// Lets go of the rows before `row`. Their room is taken back once they are half of all.
    pub(super) fn release(&mut self, row: u64) {
        let count = self.place(row);
        let mention = self.first_mention_of(row);
        self.released = row;
        if 2 * count >= self.heads.len() {
            self.heads.drain(..count);
            self.values.drain(..count * self.value_count);
            self.items.drain(..count * self.item_count);
            self.mentions.drain(..(mention - self.first_mention) as usize);
            self.first_row = row;
            self.first_mention = mention;
        }
    }
}
