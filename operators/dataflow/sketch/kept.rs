//! The synopsis that a site keeps for each question.

use serde::{Deserialize, Serialize};

use super::summary::Summary;
use super::windowed_ams::WindowedAms;
use super::{Datum, Question, SketchJob, SketchRow};
use crate::Tick;
use crate::synopses::{
    CountingSample, Decay, DistinctSum, ExponentialSum, FlajoletMartin, HighestBit, Item, RandomizedWave,
    SynopsisError, UniformSample, Wave, Window, whole_number,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Kept {
    Wave(Wave),
    Exponential(ExponentialSum),
    Randomized(RandomizedWave),
    FlajoletMartin(FlajoletMartin),
    HighestBit(HighestBit),
    DistinctSum(DistinctSum),
    Ams(Box<WindowedAms>),
    HotList(CountingSample),
    Sample(UniformSample<Datum<'static>>),
}

impl Kept {
    pub(super) fn new(job: &SketchJob) -> Result<Self, SynopsisError> {
        let SketchJob { accuracy, window, .. } = *job;
        Ok(match job.question {
            Question::Count | Question::Sum => match (job.decay, window) {
                (Some(Decay::Exponential { half_life }), Window::All) => {
                    Self::Exponential(ExponentialSum::new(half_life)?)
                }
                _ => Self::Wave(Wave::new(accuracy, window)?),
            },
            Question::CountDistinct | Question::CountUnion => Self::Randomized(RandomizedWave::new(accuracy, window)?),
            Question::FlajoletMartin | Question::CountOnce => Self::FlajoletMartin(FlajoletMartin::new(accuracy)?),
            Question::HighestBit => Self::HighestBit(HighestBit::new(accuracy)?),
            Question::SumOnce => Self::DistinctSum(DistinctSum::new(accuracy)?),
            Question::SelfJoin | Question::Join | Question::Distance => Self::Ams(WindowedAms::new(job)?.into()),
            Question::TopK(k) => {
                // Items near the end of a full sample are there by luck, so the list stops well short of it.
                let capacity = CountingSample::new(accuracy)?.capacity().max(k.saturating_mul(4));
                Self::HotList(CountingSample::with_capacity(accuracy, capacity)?)
            }
            Question::Sample(k) => Self::Sample(UniformSample::with_capacity(accuracy, k)?),
        })
    }

    /// Adds the site's row of this `number`.
    #[inline]
    pub(super) fn update(&mut self, question: Question, row: &SketchRow, number: u64) -> Result<(), SynopsisError> {
        let (tick, [first, second]) = (row.tick, &row.values);
        let addend = || if question == Question::Count { Ok(first.is_true().into()) } else { first.addend() };
        match self {
            Self::Wave(wave) => wave.update(tick, whole_number(addend()?)?)?,
            Self::Exponential(sum) => sum.update(tick, addend()?)?,
            Self::Randomized(wave) if question == Question::CountUnion => wave.update_bit(tick, first.is_true())?,
            Self::Randomized(wave) => wave.update_with(tick, first.item(), |_, _, _| {})?,
            Self::FlajoletMartin(seen) => first.item().into_iter().for_each(|item| seen.update(item)),
            Self::HighestBit(seen) => first.item().into_iter().for_each(|item| seen.update(item)),
            Self::DistinctSum(sum) => {
                if let Some(id) = first.item() {
                    sum.update(id, whole_number(second.addend()?)?);
                }
            }
            Self::Ams(sketches) => sketches.update(tick, [first.item(), second.item()])?,
            Self::HotList(sample) => match first {
                Datum::Null => {}
                Datum::Number(number) => sample.update_text(&(number + 0.0).to_string(), 1)?,
                Datum::Text(text) => sample.update_text(text, 1)?,
                Datum::Item(item) => sample.update(*item, 1)?,
            },
            Self::Sample(_) if *first == Datum::Null => {}
            Self::Sample(sample) => sample.update_with(Item::from(row.site).and(number), || first.to_static()),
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
}

/// The running maximum of `weight` over its calls, which go from the oldest row to the newest.
fn rising(weight: impl Fn(u64) -> f64) -> impl Fn(u64) -> f64 {
    let highest = std::cell::Cell::new(0.0_f64);
    move |age| {
        highest.set(highest.get().max(weight(age)));
        highest.get()
    }
}
