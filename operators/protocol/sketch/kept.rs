//! What a sketch needs of a synopsis: [`Kind`] is what to implement, and [`Kept`] is the same with the types hidden.

use std::any::Any;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::round::Digest;
use crate::Tick;
use crate::job::SketchValue;
use crate::query::Arguments;
use crate::snapshot::{Content, StoredSite};
use crate::synopses::{Item, Synopsis, SynopsisError};

/// One row, as a synopsis gets it. One with NULL arguments is only a place in a window of rows.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub(super) tick: Tick,
    pub(super) arguments: Arguments<'a>,
    /// For a synopsis of the caller's own: the readings of its batch, and its place among them.
    pub(super) reading: Option<(&'a dyn Any, usize)>,
    /// Its site's id, and how many rows that site had before it.
    pub(super) site: u64,
    pub(super) number: u64,
}

impl Row<'_> {
    /// What tells it from all other rows.
    pub(super) fn id(&self) -> Item {
        Item::from(self.site).and(self.number)
    }

    /// An argument as an amount to add, which is nothing for NULL.
    pub(super) fn amount(&self, argument: usize) -> f64 {
        self.arguments.number(argument).unwrap_or(0.0)
    }
}

/// What one site keeps for one key.
pub(super) trait Kind: Clone + Send + Sync + 'static {
    /// The least that the hub needs to know of it.
    type Summary: Serialize + DeserializeOwned;

    fn update(&mut self, row: Row) -> Result<(), SynopsisError>;

    fn summarize(&mut self, tick: Tick) -> Result<Self::Summary, SynopsisError>;

    fn combine(&self, total: &mut Self::Summary, other: &Self::Summary) -> Result<(), SynopsisError>;

    fn answer(&self, total: &Self::Summary) -> Result<SketchValue, SynopsisError>;

    /// What a snapshot holds of it. Once released, this form must open for ever.
    fn store(&self) -> Vec<Content>;

    /// What a stored site keeps, if that is of the same kind as this.
    fn restore(&self, stored: &StoredSite) -> Option<Self>;

    /// How many counters it needs, where the user has chosen that.
    fn counters(&self) -> usize {
        1
    }

    /// The argument that has to be a whole number from 0, if there is one.
    fn amount(&self) -> Option<usize> {
        None
    }

    /// Whether its estimates depend on rows that have long left its window, so that it can never be started afresh.
    fn remembers(&self) -> bool {
        false
    }
}

/// The stored form of a kind that is one synopsis.
pub(super) fn store_one(synopsis: &impl Synopsis) -> Vec<Content> {
    vec![Content::Synopsis(synopsis.to_bytes().into())]
}

pub(super) fn restore_one<S: Synopsis>(stored: &StoredSite) -> Option<S> {
    let [Content::Synopsis(bytes)] = &stored.contents[..] else { return None };
    S::from_bytes(bytes).ok()
}

/// Why some digests give no answer, with the site whose digest is at fault if there is one.
pub(super) struct Refusal {
    pub(super) site: Option<u64>,
    pub(super) error: SynopsisError,
}

/// Any [`Kind`].
pub(super) trait Kept: Send + Sync {
    fn duplicate(&self) -> Box<dyn Kept>;

    fn add(&mut self, row: Row) -> Result<(), SynopsisError>;

    fn encode_summary(&mut self, tick: Tick) -> Result<Vec<u8>, SynopsisError>;

    /// The answer over this one, which has had no rows, and the sites that sent the digests.
    fn answer_with(&self, digests: &[Digest]) -> Result<SketchValue, Refusal>;

    fn to_contents(&self) -> Vec<Content>;

    fn restored(&self, stored: &StoredSite) -> Option<Box<dyn Kept>>;

    fn size(&self) -> usize;

    fn whole_argument(&self) -> Option<usize>;

    fn can_be_forgotten(&self) -> bool;
}

impl<K: Kind> Kept for K {
    fn duplicate(&self) -> Box<dyn Kept> {
        Box::new(self.clone())
    }

    fn add(&mut self, row: Row) -> Result<(), SynopsisError> {
        self.update(row)
    }

    fn encode_summary(&mut self, tick: Tick) -> Result<Vec<u8>, SynopsisError> {
        postcard::to_stdvec(&self.summarize(tick)?).map_err(malformed)
    }

    fn answer_with(&self, digests: &[Digest]) -> Result<SketchValue, Refusal> {
        let of_no_site = |error| Refusal { site: None, error };
        let mut total = self.clone().summarize(0).map_err(of_no_site)?;
        for digest in digests {
            let summary = postcard::from_bytes(&digest.summary).map_err(malformed);
            let combined = summary.and_then(|summary| self.combine(&mut total, &summary));
            combined.map_err(|error| Refusal { site: Some(digest.site), error })?;
        }
        self.answer(&total).map_err(of_no_site)
    }

    fn to_contents(&self) -> Vec<Content> {
        self.store()
    }

    fn restored(&self, stored: &StoredSite) -> Option<Box<dyn Kept>> {
        Some(Box::new(self.restore(stored)?))
    }

    fn size(&self) -> usize {
        self.counters()
    }

    fn whole_argument(&self) -> Option<usize> {
        self.amount()
    }

    fn can_be_forgotten(&self) -> bool {
        !self.remembers()
    }
}

pub(super) fn malformed(cause: postcard::Error) -> SynopsisError {
    SynopsisError::Malformed(cause.to_string())
}
