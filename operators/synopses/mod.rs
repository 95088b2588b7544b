//! What a site remembers: small summaries of a stream, which answer with bounds.
//!
//! | Question | Synopsis | Combined by |
//! |---|---|---|
//! | Distinct items | [`FlajoletMartin`], [`HighestBit`], [`DistinctSample`] | [`Fuse`] |
//! | Distinct items, or ones in a positionwise union, in a window | [`RandomizedWave`] | [`Fuse`] on its sample |
//! | Self-join, join, L2 distance | [`Ams`] | [`Merge`] |
//! | Count or sum in a window, or under any decay | [`Wave`] | Adding [`Estimate`]s |
//! | Count or sum under exponential decay | [`ExponentialSum`] | [`Merge`] |
//! | The most frequent items | [`CountingSample`] | [`Merge`] |
//! | Sum or sample of readings that may arrive twice | [`DistinctSum`], [`UniformSample`] | [`Fuse`] |
//!
//! Each is built from an [`Accuracy`], takes rows through `update`, answers through `estimate`, and is a
//! [`Synopsis`]. A call that returns an error has changed nothing.
//!
//! ```
//! use geomon::synopses::{Accuracy, FlajoletMartin, Fuse, Synopsis};
//!
//! let accuracy = Accuracy::new(0.05, 0.99)?.with_seed(7);
//! let (mut east, mut west) = (FlajoletMartin::new(accuracy)?, FlajoletMartin::new(accuracy)?);
//! (0..6_000_u64).for_each(|user| east.update(user));
//! (4_000..10_000_u64).for_each(|user| west.update(user));
//!
//! east.fuse(&FlajoletMartin::from_bytes(&west.to_bytes())?)?;
//! assert!(east.estimate().contains(10_000.0));
//! # Ok::<(), geomon::synopses::SynopsisError>(())
//! ```

mod accuracy;
mod ams;
mod ams_hasher;
mod chain;
mod clock;
mod combine;
mod counting_sample;
mod decay;
mod distinct_sample;
mod distinct_sum;
mod encoding;
mod error;
mod estimate;
mod flajolet_martin;
mod highest_bit;
mod item;
mod likelihood;
#[cfg(feature = "abomonation")]
pub(crate) mod plain_data;
mod randomized_wave;
mod uniform_sample;
mod wave;
mod window;

pub use accuracy::Accuracy;
pub use ams::Ams;
pub use combine::{Fuse, Merge, OdiViolation, check_odi};
pub use counting_sample::{CountingSample, HotItem};
pub use decay::{Decay, ExponentialSum};
pub use distinct_sample::DistinctSample;
pub use distinct_sum::DistinctSum;
pub use encoding::Synopsis;
pub use error::SynopsisError;
pub use estimate::Estimate;
pub use flajolet_martin::FlajoletMartin;
pub use highest_bit::HighestBit;
pub use item::Item;
pub use randomized_wave::RandomizedWave;
pub use uniform_sample::UniformSample;
pub use wave::Wave;
pub use window::Window;

pub(crate) use {
    ams_hasher::AmsHasher,
    clock::Clock,
    estimate::median,
    item::{Random, mix},
    wave::whole_number,
};
