//! Synopses with no window, which a site sends whole.

use crate::Tick;
use crate::job::{Sampled, SketchValue};
use crate::protocol::sketch::kept::{Kept, Kind, Row, restore_one, store_one};
use crate::protocol::sketch::recipe::Recipe;
use crate::snapshot::{Content, StoredSite};
use crate::synopses::{
    CountingSample, DistinctSum, Estimate, FlajoletMartin, Fuse, HighestBit, Item, Merge, Synopsis, SynopsisError,
    UniformSample, whole_number,
};

/// Items near the end of a full sample are there by luck, so it holds this many times a hot list's length.
const HOT_LIST_ROOM: usize = 4;

#[derive(Clone)]
struct Whole<S> {
    synopsis: S,
    add: fn(&mut S, Row) -> Result<(), SynopsisError>,
    combine: fn(&mut S, &S) -> Result<(), SynopsisError>,
    /// It is given the length of the list, or 1.
    answer: fn(&S, usize) -> SketchValue,
    length: usize,
    /// The argument that has to be a whole number.
    amount: Option<usize>,
}

pub(in crate::protocol::sketch) fn flajolet_martin(recipe: &Recipe) -> Result<Box<dyn Kept>, SynopsisError> {
    Ok(distinct_count(FlajoletMartin::new(recipe.accuracy)?))
}

pub(in crate::protocol::sketch) fn highest_bit(recipe: &Recipe) -> Result<Box<dyn Kept>, SynopsisError> {
    Ok(distinct_count(HighestBit::new(recipe.accuracy)?))
}

/// A synopsis that counts the distinct items that it sees.
trait DistinctCounter: Synopsis + Fuse<Answer = Estimate> + Send + Sync + 'static {
    const SEE: fn(&mut Self, Item);
}

impl DistinctCounter for FlajoletMartin {
    const SEE: fn(&mut Self, Item) = Self::update;
}

impl DistinctCounter for HighestBit {
    const SEE: fn(&mut Self, Item) = Self::update;
}

fn distinct_count<S: DistinctCounter>(synopsis: S) -> Box<dyn Kept> {
    Box::new(Whole {
        synopsis,
        add: |seen, row| {
            if let Some(item) = row.arguments.item(0) {
                S::SEE(seen, item);
            }
            Ok(())
        },
        combine: Fuse::fuse,
        answer: |seen, _| SketchValue::Estimate(seen.evaluate()),
        length: 1,
        amount: None,
    })
}

pub(in crate::protocol::sketch) fn distinct_sum(recipe: &Recipe) -> Result<Box<dyn Kept>, SynopsisError> {
    Ok(Box::new(Whole {
        synopsis: DistinctSum::new(recipe.accuracy)?,
        add: |sum, row| {
            if let Some(reading) = row.arguments.item(0) {
                sum.update(reading, whole_number(row.amount(1))?);
            }
            Ok(())
        },
        combine: Fuse::fuse,
        answer: |sum, _| SketchValue::Estimate(sum.estimate()),
        length: 1,
        amount: Some(1),
    }))
}

pub(in crate::protocol::sketch) fn hot_list(recipe: &Recipe) -> Result<Box<dyn Kept>, SynopsisError> {
    let length = recipe.length.unwrap_or(1);
    let capacity = CountingSample::new(recipe.accuracy)?.capacity().max(length.saturating_mul(HOT_LIST_ROOM));
    Ok(Box::new(Whole {
        synopsis: CountingSample::with_capacity(recipe.accuracy, capacity)?,
        add: |sample, Row { arguments, .. }| match (arguments.text(0), arguments.number(0)) {
            (Some(text), _) => sample.update_text(text, 1),
            // Adding zero makes -0 print as 0.
            (_, Some(number)) => sample.update_text(&(number + 0.0).to_string(), 1),
            _ => Ok(()),
        },
        combine: Merge::merge,
        answer: |sample, length| SketchValue::HotList(sample.top(length)),
        length,
        amount: None,
    }))
}

pub(in crate::protocol::sketch) fn sample(recipe: &Recipe) -> Result<Box<dyn Kept>, SynopsisError> {
    let length = recipe.length.unwrap_or(1);
    Ok(Box::new(Whole {
        synopsis: UniformSample::with_capacity(recipe.accuracy, length)?,
        add: |sample, row| {
            match (row.arguments.text(0), row.arguments.number(0)) {
                (Some(text), _) => sample.update_with(row.id(), || Sampled::Text(text.into())),
                (_, Some(number)) => sample.update_with(row.id(), || Sampled::Number(number)),
                _ => {}
            }
            Ok(())
        },
        combine: Fuse::fuse,
        answer: |sample, _| SketchValue::Sample(sample.evaluate()),
        length,
        amount: None,
    }))
}

impl<S: Synopsis + Send + Sync + 'static> Kind for Whole<S> {
    type Summary = S;

    fn update(&mut self, row: Row) -> Result<(), SynopsisError> {
        (self.add)(&mut self.synopsis, row)
    }

    fn summarize(&mut self, _tick: Tick) -> Result<S, SynopsisError> {
        Ok(self.synopsis.clone())
    }

    fn combine(&self, total: &mut S, other: &S) -> Result<(), SynopsisError> {
        (self.combine)(total, other)
    }

    fn answer(&self, total: &S) -> Result<SketchValue, SynopsisError> {
        Ok((self.answer)(total, self.length))
    }

    fn store(&self) -> Vec<Content> {
        store_one(&self.synopsis)
    }

    fn restore(&self, stored: &StoredSite) -> Option<Self> {
        Some(Self { synopsis: restore_one(stored)?, ..*self })
    }

    fn amount(&self) -> Option<usize> {
        self.amount
    }

    fn counters(&self) -> usize {
        self.length
    }
}
