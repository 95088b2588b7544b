//! Counts and sums. A site sends only its estimate, and the hub adds those up.

use std::cell::Cell;

use crate::Tick;
use crate::job::SketchValue;
use crate::protocol::sketch::kept::{Kept, Kind, Row, restore_one, store_one};
use crate::protocol::sketch::recipe::Recipe;
use crate::snapshot::{Content, StoredSite};
use crate::synopses::{Decay, Estimate, ExponentialSum, SynopsisError, Wave, Window, whole_number};

#[derive(Clone)]
enum Sum {
    Wave(Wave, Option<Decay>),
    /// Exact, and for any finite numbers.
    Exponential(ExponentialSum),
}

pub(in crate::protocol::sketch) fn blank(recipe: &Recipe) -> Result<Box<dyn Kept>, SynopsisError> {
    Ok(Box::new(match (recipe.decay, recipe.window) {
        (Some(Decay::Exponential { half_life }), Window::All) => Sum::Exponential(ExponentialSum::new(half_life)?),
        (decay, window) => Sum::Wave(Wave::new(recipe.accuracy, window)?, decay),
    }))
}

impl Kind for Sum {
    type Summary = Estimate;

    fn update(&mut self, row: Row) -> Result<(), SynopsisError> {
        match self {
            Self::Wave(wave, _) => wave.update(row.tick, whole_number(row.amount(0))?),
            Self::Exponential(sum) => sum.update(row.tick, row.amount(0)),
        }
    }

    fn summarize(&mut self, tick: Tick) -> Result<Estimate, SynopsisError> {
        match self {
            Self::Wave(wave, decay) => {
                wave.advance(tick);
                // Rounding in `pow` must not make a weight rise with age, which the wave would refuse.
                decay.map_or(Ok(wave.estimate()), |decay| wave.estimate_decayed(rising(|age| decay.weight(age))))
            }
            Self::Exponential(sum) => {
                sum.advance(tick);
                Ok(sum.estimate())
            }
        }
    }

    fn combine(&self, total: &mut Estimate, other: &Estimate) -> Result<(), SynopsisError> {
        *total = *total + *other;
        Ok(())
    }

    fn answer(&self, total: &Estimate) -> Result<SketchValue, SynopsisError> {
        Ok(SketchValue::Estimate(*total))
    }

    fn store(&self) -> Vec<Content> {
        match self {
            Self::Wave(wave, _) => store_one(wave),
            Self::Exponential(sum) => store_one(sum),
        }
    }

    fn restore(&self, stored: &StoredSite) -> Option<Self> {
        match self {
            Self::Wave(_, decay) => Some(Self::Wave(restore_one(stored)?, *decay)),
            Self::Exponential(_) => restore_one(stored).map(Self::Exponential),
        }
    }

    fn amount(&self) -> Option<usize> {
        matches!(self, Self::Wave(..)).then_some(0)
    }

    fn remembers(&self) -> bool {
        matches!(self, Self::Wave(..))
    }
}

/// The running maximum of `weight` over its calls, which go from the oldest row to the newest.
fn rising(weight: impl Fn(u64) -> f64) -> impl Fn(u64) -> f64 {
    let highest = Cell::new(0.0_f64);
    move |age| {
        highest.set(highest.get().max(weight(age)));
        highest.get()
    }
}
