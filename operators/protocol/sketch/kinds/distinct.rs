//! Distinct counts in a window. A site sends the one level of its wave that covers the window.

use crate::Tick;
use crate::job::SketchValue;
use crate::protocol::sketch::kept::{Kept, Kind, Row, restore_one, store_one};
use crate::protocol::sketch::recipe::Recipe;
use crate::snapshot::{Content, StoredSite};
use crate::synopses::{DistinctSample, Fuse, RandomizedWave, SynopsisError};

#[derive(Clone)]
struct Distinct {
    wave: RandomizedWave,
    add: fn(&mut RandomizedWave, Row) -> Result<(), SynopsisError>,
}

pub(in crate::protocol::sketch) fn of_items(recipe: &Recipe) -> Result<Box<dyn Kept>, SynopsisError> {
    let wave = RandomizedWave::new(recipe.accuracy, recipe.window)?;
    Ok(Box::new(Distinct { wave, add: |wave, row| wave.update_with(row.tick, row.arguments.item(0), |_, _, _| {}) }))
}

/// Counts the positions at which any site has a one.
pub(in crate::protocol::sketch) fn of_positions(recipe: &Recipe) -> Result<Box<dyn Kept>, SynopsisError> {
    let wave = RandomizedWave::new(recipe.accuracy, recipe.window)?;
    Ok(Box::new(Distinct { wave, add: |wave, row| wave.update_bit(row.tick, row.amount(0) != 0.0) }))
}

impl Kind for Distinct {
    type Summary = DistinctSample;

    fn update(&mut self, row: Row) -> Result<(), SynopsisError> {
        (self.add)(&mut self.wave, row)
    }

    fn summarize(&mut self, tick: Tick) -> Result<DistinctSample, SynopsisError> {
        self.wave.advance(tick);
        Ok(self.wave.sample())
    }

    fn combine(&self, total: &mut DistinctSample, other: &DistinctSample) -> Result<(), SynopsisError> {
        total.fuse(other)
    }

    fn answer(&self, total: &DistinctSample) -> Result<SketchValue, SynopsisError> {
        Ok(SketchValue::Estimate(total.estimate()))
    }

    fn store(&self) -> Vec<Content> {
        store_one(&self.wave)
    }

    fn restore(&self, stored: &StoredSite) -> Option<Self> {
        Some(Self { wave: restore_one(stored)?, add: self.add })
    }
}
