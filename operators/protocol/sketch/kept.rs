//! The synopsis that a site keeps for each function.

use super::recipe::{Function, Recipe};
use super::summary::Summary;
use super::windowed_ams::WindowedAms;
use crate::Tick;
use crate::job::Sampled;
use crate::query::Arguments;
use crate::snapshot::{Content, StoredSite};
use crate::synopses::{
    CountingSample, Decay, DistinctSum, ExponentialSum, FlajoletMartin, HighestBit, Item, RandomizedWave, Synopsis,
    SynopsisError, UniformSample, Wave, Window, whole_number,
};

/// Items near the end of a full sample are there by luck, so it holds this many times a hot list's length.
const HOT_LIST_ROOM: usize = 4;

#[derive(Clone, Debug)]
pub(super) enum Kept {
    Wave(Wave),
    Exponential(ExponentialSum),
    Randomized(RandomizedWave),
    FlajoletMartin(FlajoletMartin),
    HighestBit(HighestBit),
    DistinctSum(DistinctSum),
    Ams(Box<WindowedAms>),
    HotList(CountingSample),
    Sample(UniformSample<Sampled>),
}

impl Kept {
    pub(super) fn new(recipe: &Recipe) -> Result<Self, SynopsisError> {
        let Recipe { accuracy, window, .. } = *recipe;
        Ok(match recipe.function {
            Function::Count | Function::Sum => match (recipe.decay, window) {
                (Some(Decay::Exponential { half_life }), Window::All) => {
                    Self::Exponential(ExponentialSum::new(half_life)?)
                }
                _ => Self::Wave(Wave::new(accuracy, window)?),
            },
            Function::CountDistinct | Function::CountUnion => Self::Randomized(RandomizedWave::new(accuracy, window)?),
            Function::FlajoletMartin | Function::CountOnce => Self::FlajoletMartin(FlajoletMartin::new(accuracy)?),
            Function::HighestBit => Self::HighestBit(HighestBit::new(accuracy)?),
            Function::SumOnce => Self::DistinctSum(DistinctSum::new(accuracy)?),
            Function::SelfJoin | Function::Join | Function::Distance => Self::Ams(WindowedAms::new(recipe)?.into()),
            Function::TopK(k) => {
                let capacity = CountingSample::new(accuracy)?.capacity().max(k.saturating_mul(HOT_LIST_ROOM));
                Self::HotList(CountingSample::with_capacity(accuracy, capacity)?)
            }
            Function::Sample(k) => Self::Sample(UniformSample::with_capacity(accuracy, k)?),
        })
    }

    /// How many counters or list entries it needs, where the user has chosen that.
    pub(super) fn fixed_size(&self, function: Function) -> usize {
        if let Self::Ams(sketches) = self { sketches.counters() } else { function.list_length().unwrap_or(1) }
    }

    /// A deterministic wave's estimates depend on all the rows that it ever had, so it cannot be started afresh.
    pub(super) fn remembers(&self) -> bool {
        matches!(self, Self::Wave(_))
    }

    /// Adds a row, which `id` tells from all others. One with NULL arguments is only a place in a window of rows.
    #[inline]
    pub(super) fn update(
        &mut self,
        function: Function,
        tick: Tick,
        row: Arguments,
        id: impl FnOnce() -> Item,
    ) -> Result<(), SynopsisError> {
        let amount = |argument| row.number(argument).unwrap_or(0.0);
        match self {
            Self::Wave(wave) => wave.update(tick, whole_number(amount(0))?)?,
            Self::Exponential(sum) => sum.update(tick, amount(0))?,
            Self::Randomized(wave) if function == Function::CountUnion => wave.update_bit(tick, amount(0) != 0.0)?,
            Self::Randomized(wave) => wave.update_with(tick, row.item(0), |_, _, _| {})?,
            Self::FlajoletMartin(seen) => {
                if let Some(item) = row.item(0) {
                    seen.update(item);
                }
            }
            Self::HighestBit(seen) => {
                if let Some(item) = row.item(0) {
                    seen.update(item);
                }
            }
            Self::DistinctSum(sum) => {
                if let Some(reading) = row.item(0) {
                    sum.update(reading, whole_number(amount(1))?);
                }
            }
            Self::Ams(sketches) => sketches.update(tick, [row.item(0), row.item(1)])?,
            Self::HotList(sample) => match (row.text(0), row.number(0)) {
                (Some(text), _) => sample.update_text(text, 1)?,
                (_, Some(number)) => sample.update_text(&(number + 0.0).to_string(), 1)?,
                _ => {}
            },
            Self::Sample(sample) => match (row.text(0), row.number(0)) {
                (Some(text), _) => sample.update_with(id(), || Sampled::Text(text.into())),
                (_, Some(number)) => sample.update_with(id(), || Sampled::Number(number)),
                _ => {}
            },
        }
        Ok(())
    }

    /// The least that the coordinator needs to know at `tick`.
    pub(super) fn summarize(&mut self, tick: Tick, decay: Option<Decay>) -> Result<Summary, SynopsisError> {
        Ok(match self {
            Self::Wave(wave) => {
                wave.advance(tick);
                Summary::Sum(match decay {
                    // Rounding in `pow` must not make a weight rise with age, which the wave would refuse.
                    Some(decay) => wave.estimate_decayed(rising(|age| decay.weight(age)))?,
                    None => wave.estimate(),
                })
            }
            Self::Exponential(sum) => {
                sum.advance(tick);
                Summary::Sum(sum.estimate())
            }
            Self::Randomized(wave) => {
                wave.advance(tick);
                Summary::Distinct(wave.sample())
            }
            Self::FlajoletMartin(seen) => Summary::FlajoletMartin(seen.clone()),
            Self::HighestBit(seen) => Summary::HighestBit(seen.clone()),
            Self::DistinctSum(sum) => Summary::DistinctSum(sum.clone()),
            Self::Ams(sketches) => sketches.summarize(tick)?,
            Self::HotList(sample) => Summary::HotList(sample.clone()),
            Self::Sample(sample) => Summary::Sample(sample.clone()),
        })
    }

    pub(super) fn store(&self) -> Vec<Content> {
        let bytes = match self {
            Self::Wave(wave) => wave.to_bytes(),
            Self::Exponential(sum) => sum.to_bytes(),
            Self::Randomized(wave) => wave.to_bytes(),
            Self::FlajoletMartin(seen) => seen.to_bytes(),
            Self::HighestBit(seen) => seen.to_bytes(),
            Self::DistinctSum(sum) => sum.to_bytes(),
            Self::Ams(sketches) => return sketches.store(),
            Self::HotList(sample) => sample.to_bytes(),
            Self::Sample(sample) => sample.to_bytes(),
        };
        vec![Content::Synopsis(bytes.into())]
    }

    /// What a stored site keeps, if that is of the same kind as this.
    pub(super) fn restore(&self, stored: &StoredSite) -> Option<Self> {
        match self {
            Self::Wave(_) => only_synopsis(stored).map(Self::Wave),
            Self::Exponential(_) => only_synopsis(stored).map(Self::Exponential),
            Self::Randomized(_) => only_synopsis(stored).map(Self::Randomized),
            Self::FlajoletMartin(_) => only_synopsis(stored).map(Self::FlajoletMartin),
            Self::HighestBit(_) => only_synopsis(stored).map(Self::HighestBit),
            Self::DistinctSum(_) => only_synopsis(stored).map(Self::DistinctSum),
            Self::Ams(sketches) => sketches.restore(stored).map(|sketches| Self::Ams(sketches.into())),
            Self::HotList(_) => only_synopsis(stored).map(Self::HotList),
            Self::Sample(_) => only_synopsis(stored).map(Self::Sample),
        }
    }
}

fn only_synopsis<S: Synopsis>(stored: &StoredSite) -> Option<S> {
    let [Content::Synopsis(bytes)] = &stored.contents[..] else { return None };
    S::from_bytes(bytes).ok()
}

/// The running maximum of `weight` over its calls, which go from the oldest row to the newest.
fn rising(weight: impl Fn(u64) -> f64) -> impl Fn(u64) -> f64 {
    let highest = std::cell::Cell::new(0.0_f64);
    move |age| {
        highest.set(highest.get().max(weight(age)));
        highest.get()
    }
}
