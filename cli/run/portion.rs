//! Rows on their way to the dataflow.

use std::borrow::Borrow;
use std::sync::Arc;

use geomon::{Batch, Monitor};

use crate::input::SitedRows;

/// The same rows for each of a job's operators. It stands for those of the job's own.
#[derive(Clone)]
pub(super) struct Portion {
    batch: Arc<Batch>,
    /// With the columns of the monitor that tracks percentiles. `None` if there is none, or if `batch` has no rows.
    for_tracker: Option<Arc<Batch>>,
}

impl Portion {
    /// `tracked_columns` are the places of the tracker's columns, if there is a tracker. The rows get the keys of `keyer`.
    pub(super) fn new(rows: SitedRows, tracked_columns: Option<&[usize]>, keyer: Option<&Monitor>) -> Self {
        let for_tracker = tracked_columns.map(|places| Arc::new(rows.with_columns(places).into_batch()));
        let batch = match keyer {
            Some(monitor) => monitor.with_keys(rows.into_batch()),
            None => rows.into_batch(),
        };
        Self { batch: Arc::new(batch), for_tracker }
    }

    pub(super) fn no_rows() -> Self {
        Self { batch: Arc::new(Batch::new(Vec::new(), Vec::new(), Vec::new())), for_tracker: None }
    }

    pub(super) fn halt() -> Self {
        Self { batch: Arc::new(Batch::halt()), for_tracker: None }
    }

    pub(super) fn rows(&self) -> usize {
        self.batch.ticks().len()
    }

    /// The rows of some sites.
    pub(super) fn of_sites(&self, is_wanted: impl Fn(u64) -> bool) -> Self {
        let pick = |batch: &Arc<Batch>| Arc::new(batch.filter(|_, site| is_wanted(site)));
        Self { batch: pick(&self.batch), for_tracker: self.for_tracker.as_ref().map(pick) }
    }

    pub(super) fn into_tracked(self) -> Arc<Batch> {
        self.for_tracker.unwrap_or(self.batch)
    }
}

impl Borrow<Batch> for Portion {
    fn borrow(&self) -> &Batch {
        &self.batch
    }
}

impl From<Portion> for Arc<Batch> {
    fn from(portion: Portion) -> Self {
        portion.batch
    }
}
