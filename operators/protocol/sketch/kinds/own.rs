//! A synopsis of the caller's own, which takes readings in place of a call's arguments.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Tick;
use crate::job::SketchValue;
use crate::protocol::sketch::kept::{Kept, Kind, Row, malformed};
use crate::snapshot::{Content, StoredSite};
use crate::synopses::SynopsisError;

type Outcome = Result<(), SynopsisError>;
type Add<S> = dyn Fn(&mut S, Row) -> Outcome + Send + Sync;

/// What a site with no readings keeps, with its types hidden.
pub(crate) struct Blank(pub(in crate::protocol::sketch) Box<dyn Kept>);

impl Blank {
    /// Its job's readings must come as a `Vec<R>`.
    pub(crate) fn of_own<S: Clone + Serialize + DeserializeOwned + Send + Sync + 'static, R: 'static>(
        empty: S,
        update: impl Fn(&mut S, &R) -> Outcome + Send + Sync + 'static,
        combine: fn(&mut S, &S) -> Outcome,
    ) -> Self {
        let add = move |synopsis: &mut S, row: Row| {
            let reading = row.reading.and_then(|(readings, place)| readings.downcast_ref::<Vec<R>>()?.get(place));
            update(synopsis, reading.ok_or_else(|| SynopsisError::Malformed("a row has no reading".into()))?)
        };
        Self(Box::new(Own { synopsis: empty, add: Arc::new(add), combine }))
    }
}

#[derive(Clone)]
struct Own<S> {
    synopsis: S,
    add: Arc<Add<S>>,
    combine: fn(&mut S, &S) -> Outcome,
}

impl<S: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> Kind for Own<S> {
    type Summary = S;

    fn update(&mut self, row: Row) -> Outcome {
        (self.add)(&mut self.synopsis, row)
    }

    fn summarize(&mut self, _tick: Tick) -> Result<S, SynopsisError> {
        Ok(self.synopsis.clone())
    }

    fn combine(&self, total: &mut S, other: &S) -> Outcome {
        (self.combine)(total, other)
    }

    fn answer(&self, total: &S) -> Result<SketchValue, SynopsisError> {
        postcard::to_stdvec(total).map(SketchValue::Encoded).map_err(malformed)
    }

    /// One that cannot be encoded stores nothing, and so is refused when the job resumes.
    fn store(&self) -> Vec<Content> {
        postcard::to_stdvec(&self.synopsis).into_iter().map(|bytes| Content::Synopsis(bytes.into())).collect()
    }

    fn restore(&self, stored: &StoredSite) -> Option<Self> {
        let [Content::Synopsis(bytes)] = &stored.contents[..] else { return None };
        Some(Self { synopsis: postcard::from_bytes(bytes).ok()?, ..self.clone() })
    }
}
