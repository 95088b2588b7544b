//! A site's rows from when they are fed, in any order, until an epoch takes them.

use std::ops::Range;

use crate::Tick;
use crate::job::{Batch, Label, ReadyRow};
use crate::protocol::groups::tally::Row;
use crate::query::{Plan, Texts};

struct Head {
    tick: Tick,
    weight: i64,
    /// Its place among the rows' values and items, and those of its keys.
    place: usize,
    keys: Range<usize>,
}

/// A row has all the terms and items of the plan. A key is known by its text alone, since that is all that crosses a link.
#[derive(Default)]
struct Rows {
    heads: Vec<Head>,
    values: Vec<f64>,
    items: Vec<u64>,
    keys: Texts,
}

#[derive(Default)]
pub(super) struct Arrivals {
    rows: Rows,
    /// No rows, but room for those that an epoch leaves.
    spare: Rows,
}

impl Rows {
    /// Ends a row, whose keys have been added from the place `first_key` on.
    fn push(&mut self, row: Row, first_key: usize) {
        let keys = first_key..self.keys.count();
        self.heads.push(Head { tick: row.tick, weight: row.weight, place: self.heads.len(), keys });
        self.values.extend_from_slice(row.values);
        self.items.extend_from_slice(row.items);
    }

    fn clear(&mut self) {
        self.heads.clear();
        self.values.clear();
        self.items.clear();
        self.keys.clear();
    }
}

impl Arrivals {
    pub(super) fn is_empty(&self) -> bool {
        self.rows.heads.is_empty()
    }

    pub(super) fn push(&mut self, batch: &Batch, row: &ReadyRow) {
        let first_key = self.rows.keys.count();
        batch.copy_keys(row.row, &mut self.rows.keys);
        self.rows.push(Row { tick: row.tick, weight: row.weight, values: row.terms, items: row.items }, first_key);
    }

    /// Hands over the rows before `until`, in order of tick and then as they were fed, each with its keys' ids and texts.
    pub(super) fn take_before(
        &mut self,
        plan: &Plan,
        until: Tick,
        mut take: impl FnMut(Row, &mut dyn Iterator<Item = (u64, &str)>),
    ) {
        let Self { rows, spare } = self;
        if rows.heads.iter().all(|head| head.tick >= until) {
            return;
        }
        let (width, slots) = plan.widths();
        rows.heads.sort_by_key(|head| head.tick);
        for head in &rows.heads {
            let values = &rows.values[head.place * width..][..width];
            let items = &rows.items[head.place * slots..][..slots];
            let row = Row { tick: head.tick, weight: head.weight, values, items };
            if head.tick < until {
                let texts = head.keys.clone().map(|place| rows.keys.get(place)).filter(|text| !text.is_empty());
                take(row, &mut texts.map(|text| (text.id(), text)));
            } else {
                let first_key = spare.keys.count();
                spare.keys.extend_from(&rows.keys, head.keys.clone());
                spare.push(row, first_key);
            }
        }
        rows.clear();
        if !spare.heads.is_empty() {
            std::mem::swap(rows, spare);
        }
    }
}
