//! AMS sketches of exactly a window's rows: each is deleted as it leaves.

use std::collections::VecDeque;

use super::recipe::Recipe;
use super::summary::Summary;
use crate::Tick;
use crate::snapshot::{Content, StoredSite};
use crate::synopses::{Ams, Clock, Item, Synopsis, SynopsisError, Window};

/// How many items are gathered to be hashed together, which is about twice as fast as one at a time.
const GATHERED: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct WindowedAms {
    clock: Clock,
    /// One for each argument.
    sides: Vec<Side>,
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

impl WindowedAms {
    pub(super) fn new(recipe: &Recipe) -> Result<Self, SynopsisError> {
        let sketch = match recipe.shape {
            Some((depth, width)) => Ams::with_shape(recipe.accuracy, depth, width)?,
            None => Ams::new(recipe.accuracy)?,
        };
        let side = Side { sketch, window: VecDeque::new(), uncounted: Vec::new() };
        let sides = vec![side; if recipe.function.has_two_sides() { 2 } else { 1 }];
        Ok(Self { clock: Clock::new(recipe.window)?, sides })
    }

    pub(super) fn counters(&self) -> usize {
        let (depth, width) = self.sides[0].sketch.shape();
        depth * width * self.sides.len()
    }

    pub(super) fn update(&mut self, tick: Tick, items: [Option<Item>; 2]) -> Result<(), SynopsisError> {
        let position = self.clock.count_row(tick)?;
        for (side, item) in self.sides.iter_mut().zip(items) {
            if let Some(item) = item {
                side.update(&self.clock, position, item)?;
            }
        }
        Ok(())
    }

    pub(super) fn summarize(&mut self, tick: Tick) -> Result<Summary, SynopsisError> {
        self.clock.advance(tick);
        for side in &mut self.sides {
            side.catch_up(&self.clock)?;
        }
        Ok(Summary::Ams(self.sides[0].sketch.clone(), self.sides.get(1).map(|side| side.sketch.clone())))
    }

    pub(super) fn store(&self) -> Vec<Content> {
        self.sides.iter().flat_map(Side::store).collect()
    }

    /// What a stored site keeps, if it has as many sides as this.
    pub(super) fn restore(&self, stored: &StoredSite) -> Option<Self> {
        let sides: Vec<Side> = stored.contents.chunks(3).map(Side::restore).collect::<Option<_>>()?;
        let clock = self.clock.after(stored.rows, stored.last_row);
        (sides.len() == self.sides.len()).then_some(Self { clock, sides })
    }
}
