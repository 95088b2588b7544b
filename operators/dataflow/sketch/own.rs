//! A synopsis of the caller's own, and that compiled with a schedule.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::config::Sketch;
use crate::Tick;
use crate::dataflow::error::BuildError;
use crate::job::{MonitorError, Settings, SketchAnswer, SketchValue, Snapshot};
use crate::protocol::sketch::{Blank, SketchJob};
use crate::synopses::{Fuse, Merge, SynopsisError};

/// A synopsis `S` of readings `R`, which each site keeps of all its readings so far, and when to combine them: unless
/// told otherwise once, at the last row's tick.
///
/// Sites send it whole, and snapshots hold it, in the encoding of the `postcard` crate. The sites' are combined in an
/// order that does not depend on the workers.
///
/// ```
/// use geomon::prelude::*;
/// use geomon::synopses::{Merge, SynopsisError};
/// use geomon::timely::dataflow::operators::{Capture, capture::Extract, vec::{Map, ToStream}};
///
/// #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// struct Longest(usize);
///
/// impl Merge for Longest {
///     fn merge(&mut self, other: &Self) -> Result<(), SynopsisError> { Ok(self.0 = self.0.max(other.0)) }
/// }
///
/// let longest = OwnSynopsis::merging("longest", Longest(0), |so_far, word: &&str| so_far.merge(&Longest(word.len())));
/// let sketch = Monitor::builder().build_own_sketch(longest.every(2))?;
/// let lengths = geomon::timely::example(move |scope| {
///     [(1, "east", "oil"), (2, "west", "barley"), (3, "east", "tin")]
///         .to_stream(scope)
///         .sketch_own(&sketch, |(tick, site, word)| Row::reading(site, word).at(tick))
///         .flat_map(|merged| merged.map(|merged| merged.synopsis.0))
///         .capture()
/// });
/// assert_eq!(lengths.extract(), [(1, vec![3]), (3, vec![6])]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct OwnSynopsis<S, R> {
    name: String,
    blank: Blank,
    step: Option<u64>,
    decode: Decoder<S, R>,
}

/// It also remembers the type of the readings, so that only those can be fed.
struct Decoder<S, R>(fn(&[u8]) -> Option<S>, PhantomData<fn(R)>);

impl<S: Clone + Serialize + DeserializeOwned + Send + Sync + 'static, R: 'static> OwnSynopsis<S, R> {
    /// For a type that merges. `empty` has had no reading, and `update` takes one in; its error ends the job.
    ///
    /// Workers and snapshots know the synopsis by `name` alone, so give it another when its encoding changes.
    pub fn merging(
        name: &str,
        empty: S,
        update: impl Fn(&mut S, &R) -> Result<(), SynopsisError> + Send + Sync + 'static,
    ) -> Self
    where
        S: Merge,
    {
        Self::new(name, Blank::of_own(empty, update, S::merge))
    }

    /// For a type that fuses, which takes in a reading by generating its synopsis. So one that several sites have
    /// counts once.
    pub fn fusing(name: &str, empty: S) -> Self
    where
        S: Fuse<Reading = R>,
    {
        Self::new(
            name,
            Blank::of_own(empty, |synopsis: &mut S, reading| synopsis.fuse(&synopsis.generate(reading)), S::fuse),
        )
    }

    fn new(name: &str, blank: Blank) -> Self {
        let decode = Decoder(|bytes| postcard::from_bytes(bytes).ok(), PhantomData);
        Self { name: name.to_owned(), blank, step: None, decode }
    }

    /// Answers at the [first tick](crate::MonitorBuilder::starting_at) and every `step` ticks after it.
    pub fn every(self, step: u64) -> Self {
        Self { step: Some(step), ..self }
    }
}

impl<S, R> fmt::Debug for OwnSynopsis<S, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnSynopsis").field("name", &self.name).field("step", &self.step).finish_non_exhaustive()
    }
}

/// An [`OwnSynopsis`], compiled by [`build_own_sketch`](crate::MonitorBuilder::build_own_sketch). Clones are cheap, and
/// every worker uses the same one.
pub struct OwnSketch<S, R> {
    pub(super) sketch: Sketch,
    decode: Arc<Decoder<S, R>>,
}

impl<S, R> Clone for OwnSketch<S, R> {
    fn clone(&self) -> Self {
        Self { sketch: self.sketch.clone(), decode: self.decode.clone() }
    }
}

impl<S, R> fmt::Debug for OwnSketch<S, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OwnSketch").field(&self.sketch).finish()
    }
}

impl<S, R> OwnSketch<S, R> {
    pub(in crate::dataflow) fn new(own: OwnSynopsis<S, R>, settings: Settings) -> Result<Self, BuildError> {
        let job = SketchJob::of_own(&own.name, own.blank, own.step, settings)?;
        Ok(Self { sketch: Sketch::of_job(job, None, None)?, decode: Arc::new(own.decode) })
    }

    /// As [`Sketch::resume`].
    pub fn resume(
        &self,
        snapshots: Vec<Snapshot>,
        worker_of: impl Fn(u64) -> usize + Send + Sync + 'static,
    ) -> Result<Self, BuildError> {
        Ok(Self { sketch: self.sketch.resume(snapshots, worker_of)?, decode: self.decode.clone() })
    }

    pub(super) fn merged(
        &self,
        SketchAnswer { tick, key, value, .. }: SketchAnswer,
    ) -> Result<Merged<S>, MonitorError> {
        let SketchValue::Encoded(bytes) = value else { return Err(MonitorError::Damaged) };
        Ok(Merged { tick, key, synopsis: self.decode.0(&bytes).ok_or(MonitorError::Damaged)? })
    }
}

/// All sites' synopses for one tick and key, combined. [`OwnSynopsis`] has an example.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Merged<S> {
    /// Every reading up to and including this tick is in it.
    pub tick: Tick,
    /// The key, if the sketch has keys.
    pub key: Option<Arc<str>>,
    /// The synopsis.
    pub synopsis: S,
}
