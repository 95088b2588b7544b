//! AMS sketches of exactly a window's rows: each is deleted as it leaves.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::recipe::Recipe;
use super::summary::Summary;
use crate::Tick;
use crate::synopses::{Ams, Clock, Item, SynopsisError, Window};

/// Items gathered before they are hashed together.
const BATCH: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct WindowedAms {
    clock: Clock,
    left: Side,
    right: Option<Side>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Side {
    sketch: Ams,
    window: VecDeque<(u64, Item)>,
    arrived: Vec<Item>,
    expired: Vec<Item>,
}

impl Side {
    fn new(recipe: &Recipe) -> Result<Self, SynopsisError> {
        let sketch = match recipe.shape {
            Some((depth, width)) => Ams::with_shape(recipe.accuracy, depth, width)?,
            None => Ams::new(recipe.accuracy)?,
        };
        Ok(Self { sketch, window: VecDeque::new(), arrived: Vec::new(), expired: Vec::new() })
    }

    fn update(&mut self, clock: &Clock, position: u64, item: Option<Item>) -> Result<(), SynopsisError> {
        let Some(item) = item else { return Ok(()) };
        if clock.window() != Window::All {
            self.window.push_back((position, item));
        }
        self.arrived.push(item);
        if self.arrived.len() < BATCH { Ok(()) } else { self.catch_up(clock).map(drop) }
    }

    fn catch_up(&mut self, clock: &Clock) -> Result<&Ams, SynopsisError> {
        while let Some((_, item)) = self.window.pop_front_if(|(position, _)| clock.has_expired(*position)) {
            self.expired.push(item);
        }
        for (items, weight) in [(&mut self.arrived, 1), (&mut self.expired, -1)] {
            self.sketch.update_batch(items, weight)?;
            items.clear();
        }
        Ok(&self.sketch)
    }
}

impl WindowedAms {
    pub(super) fn new(recipe: &Recipe) -> Result<Self, SynopsisError> {
        let right = recipe.function.has_two_sides().then(|| Side::new(recipe)).transpose()?;
        Ok(Self { clock: Clock::new(recipe.window)?, left: Side::new(recipe)?, right })
    }

    pub(super) fn counters(&self) -> usize {
        let (depth, width) = self.left.sketch.shape();
        depth * width * (1 + usize::from(self.right.is_some()))
    }

    pub(super) fn update(&mut self, tick: Tick, [left, right]: [Option<Item>; 2]) -> Result<(), SynopsisError> {
        let position = self.clock.count_row(tick)?;
        self.left.update(&self.clock, position, left)?;
        self.right.as_mut().map_or(Ok(()), |side| side.update(&self.clock, position, right))
    }

    pub(super) fn summarize(&mut self, tick: Tick) -> Result<Summary, SynopsisError> {
        self.clock.advance(tick);
        let right = self.right.as_mut().map(|side| side.catch_up(&self.clock).cloned()).transpose()?;
        Ok(Summary::Ams(self.left.catch_up(&self.clock)?.clone(), right))
    }
}
