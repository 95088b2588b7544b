//! A site's rows from when they are fed, in any order, until an epoch takes them.

use std::fmt::Write;
use std::ops::Range;

use crate::Tick;
use crate::job::{Batch, Label, ReadyRow, RowLabel};
use crate::protocol::groups::tally::Row;
use crate::query::Plan;

struct Head {
    tick: Tick,
    weight: i64,
    /// Its place among the rows' values and items, and those of its keys.
    place: usize,
    keys: Range<usize>,
}

/// A row has all the terms and items of the plan. The texts lie one after another, and each key has its id and its text's place.
#[derive(Default)]
pub(super) struct Arrivals {
    heads: Vec<Head>,
    values: Vec<f64>,
    items: Vec<u64>,
    keys: Vec<(u64, Range<usize>)>,
    texts: String,
}

impl Arrivals {
    pub(super) fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }

    pub(super) fn push(&mut self, batch: &Batch, row: &ReadyRow) {
        let first_key = self.keys.len();
        batch.for_each_key(row.row, |key| self.push_key(key));
        let keys = first_key..self.keys.len();
        self.heads.push(Head { tick: row.tick, weight: row.weight, place: self.heads.len(), keys });
        self.values.extend_from_slice(row.terms);
        self.items.extend_from_slice(row.items);
    }

    /// A key is known by its text alone, since that is all that crosses a link.
    fn push_key(&mut self, key: RowLabel) {
        let start = self.texts.len();
        match key {
            RowLabel::Text(text) => self.texts.push_str(text),
            // Writing to a string cannot fail.
            other => _ = write!(self.texts, "{other}"),
        }
        self.keys.push((self.texts[start..].id(), start..self.texts.len()));
    }

    /// Hands over the rows before `until`, in order of tick and then as they were fed, each with its keys' ids and texts.
    pub(super) fn take_before(
        &mut self,
        plan: &Plan,
        until: Tick,
        mut take: impl FnMut(Row, &mut dyn Iterator<Item = (u64, &str)>),
    ) {
        if self.heads.iter().all(|head| head.tick >= until) {
            return;
        }
        let (width, slots) = plan.widths();
        // The next epoch is likely to have as many keys, and growing would copy them several times.
        let room = Self {
            keys: Vec::with_capacity(self.keys.len()),
            texts: String::with_capacity(self.texts.len()),
            ..Self::default()
        };
        let mut all = std::mem::replace(self, room);
        all.heads.sort_by_key(|head| head.tick);
        for head in &all.heads {
            let values = &all.values[head.place * width..][..width];
            let items = &all.items[head.place * slots..][..slots];
            let row = Row { tick: head.tick, weight: head.weight, values, items };
            let mut keys = all.keys[head.keys.clone()].iter().map(|(id, place)| (*id, &all.texts[place.clone()]));
            if head.tick < until {
                take(row, &mut keys);
            } else {
                self.keep(row, keys);
            }
        }
    }

    fn keep<'a>(&mut self, row: Row, keys: impl Iterator<Item = (u64, &'a str)>) {
        let first_key = self.keys.len();
        for (id, text) in keys {
            self.keys.push((id, self.texts.len()..self.texts.len() + text.len()));
            self.texts.push_str(text);
        }
        let keys = first_key..self.keys.len();
        self.heads.push(Head { tick: row.tick, weight: row.weight, place: self.heads.len(), keys });
        self.values.extend_from_slice(row.values);
        self.items.extend_from_slice(row.items);
    }
}
