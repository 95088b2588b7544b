//! Joins and distances, from AMS sketches of exactly a window's rows: each is deleted as it leaves.

use std::collections::VecDeque;

use crate::Tick;
use crate::job::SketchValue;
use crate::protocol::sketch::kept::{Kept, Kind, Row};
use crate::protocol::sketch::recipe::Recipe;
use crate::snapshot::{Content, StoredSite};
use crate::synopses::{Ams, Clock, Estimate, Item, Merge, Synopsis, SynopsisError, Window};

/// How many items are gathered to be hashed together, which is about twice as fast as one at a time.
const GATHERED: usize = 64;

#[derive(Clone)]
struct Join {
    clock: Clock,
    /// One for each argument.
    sides: Vec<Side>,
    /// It is given one sketch for each side.
    estimate: fn(&[Ams]) -> Result<Estimate, SynopsisError>,
}

pub(in crate::protocol::sketch) fn self_join(recipe: &Recipe) -> Result<Box<dyn Kept>, SynopsisError> {
    blank(recipe, 1, |sides| Ok(sides[0].estimate()))
}

pub(in crate::protocol::sketch) fn join(recipe: &Recipe) -> Result<Box<dyn Kept>, SynopsisError> {
    blank(recipe, 2, |sides| sides[0].join(&sides[1]))
}

pub(in crate::protocol::sketch) fn distance(recipe: &Recipe) -> Result<Box<dyn Kept>, SynopsisError> {
    blank(recipe, 2, |sides| sides[0].distance(&sides[1]))
}

fn blank(
    recipe: &Recipe,
    sides: usize,
    estimate: fn(&[Ams]) -> Result<Estimate, SynopsisError>,
) -> Result<Box<dyn Kept>, SynopsisError> {
    let sketch = match recipe.shape {
        Some((depth, width)) => Ams::with_shape(recipe.accuracy, depth, width)?,
        None => Ams::new(recipe.accuracy)?,
    };
    let side = Side { sketch, window: VecDeque::new(), uncounted: Vec::new() };
    Ok(Box::new(Join { clock: Clock::new(recipe.window)?, sides: vec![side; sides], estimate }))
}

/// The sketch and the uncounted items together are the items of `window`, or with no window all so far.
#[derive(Clone, Debug)]
struct Side {
    sketch: Ams,
    /// Each item after its position, oldest first. Some may have expired.
    window: VecDeque<(u64, Item)>,
    uncounted: Vec<Item>,
}

impl Side {
    fn update(&mut self, clock: &Clock, position: u64, item: Item) -> Result<(), SynopsisError> {
        if clock.window() != Window::All {
            self.window.push_back((position, item));
        }
        self.uncounted.push(item);
        if self.uncounted.len() < GATHERED { Ok(()) } else { self.catch_up(clock) }
    }

    /// Makes the sketch that of just the window's items.
    fn catch_up(&mut self, clock: &Clock) -> Result<(), SynopsisError> {
        self.sketch.update_batch(&self.uncounted, 1)?;
        self.uncounted.clear();
        // The same room then serves for the items to delete.
        while let Some((_, item)) = self.window.pop_front_if(|(position, _)| clock.has_expired(*position)) {
            self.uncounted.push(item);
        }
        self.sketch.update_batch(&self.uncounted, -1)?;
        self.uncounted.clear();
        Ok(())
    }

    fn store(&self) -> [Content; 3] {
        let window = self.window.iter().map(|&(position, item)| (position, item.to_hash())).collect();
        let uncounted = self.uncounted.iter().map(|item| item.to_hash()).collect();
        [Content::Synopsis(self.sketch.to_bytes().into()), Content::Positioned(window), Content::Items(uncounted)]
    }

    fn restore(contents: &[Content]) -> Option<Self> {
        let [Content::Synopsis(sketch), Content::Positioned(window), Content::Items(uncounted)] = contents else {
            return None;
        };
        Some(Self {
            sketch: Ams::from_bytes(sketch).ok()?,
            window: window.iter().map(|&(position, hash)| (position, Item::from_hash(hash))).collect(),
            uncounted: uncounted.iter().map(|&hash| Item::from_hash(hash)).collect(),
        })
    }
}

impl Kind for Join {
    type Summary = Vec<Ams>;

    fn update(&mut self, row: Row) -> Result<(), SynopsisError> {
        let position = self.clock.count_row(row.tick)?;
        for (argument, side) in self.sides.iter_mut().enumerate() {
            if let Some(item) = row.arguments.item(argument) {
                side.update(&self.clock, position, item)?;
            }
        }
        Ok(())
    }

    fn summarize(&mut self, tick: Tick) -> Result<Vec<Ams>, SynopsisError> {
        self.clock.advance(tick);
        for side in &mut self.sides {
            side.catch_up(&self.clock)?;
        }
        Ok(self.sides.iter().map(|side| side.sketch.clone()).collect())
    }

    fn combine(&self, total: &mut Vec<Ams>, other: &Vec<Ams>) -> Result<(), SynopsisError> {
        total.iter_mut().zip(other).try_for_each(|(total, other)| total.merge(other))
    }

    fn answer(&self, total: &Vec<Ams>) -> Result<SketchValue, SynopsisError> {
        (self.estimate)(total).map(SketchValue::Estimate)
    }

    fn store(&self) -> Vec<Content> {
        self.sides.iter().flat_map(Side::store).collect()
    }

    fn restore(&self, stored: &StoredSite) -> Option<Self> {
        let sides: Vec<Side> = stored.contents.chunks(3).map(Side::restore).collect::<Option<_>>()?;
        let clock = self.clock.after(stored.rows, stored.last_row);
        (sides.len() == self.sides.len()).then_some(Self { clock, sides, estimate: self.estimate })
    }

    fn counters(&self) -> usize {
        let (depth, width) = self.sides[0].sketch.shape();
        depth * width * self.sides.len()
    }
}
