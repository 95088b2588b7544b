//! The run before a resumed one.

use super::stamp::JobStamp;
use super::stored::Header;
use crate::Tick;
use crate::job::Settings;
use crate::synopses::Window;

/// What every worker of a resumed job knows of the run before it.
#[derive(Clone, Debug, minicbor::Encode, minicbor::Decode)]
pub(crate) struct Past {
    #[n(0)]
    pub(crate) header: Header,
    /// The last tick whose rows are missing from a series that the snapshot does not have.
    #[n(1)]
    pub(crate) new_lack: Option<Tick>,
}

impl Past {
    /// Whether the same build and job wrote the snapshot, so that the protocol can go on from its caches.
    pub(crate) fn is_warm_for(&self, job: &JobStamp) -> bool {
        self.header.cache_stamp == Some(job.cache_stamp())
    }

    /// `fed_through` is the last tick of any row that will be fed without the columns of new series.
    pub(crate) fn new(header: &Header, settings: &Settings, fed_through: Option<Tick>) -> Self {
        // Giving up the snapshot's own tick makes the wait for a time window end a whole window after it.
        let own_tick = u64::from(matches!(settings.window, Window::Span(_)));
        let answered = header.has_rows.then(|| header.tick - 1 + own_tick);
        // Rows that lacked their columns at an earlier change may still be waiting to be fed.
        let earlier = header.series.iter().filter_map(|series| series.lacks_through).max();
        // A pane that lacks one row is of no use.
        let new_lack = answered.max(earlier).max(fed_through).map(|through| settings.tick_from(through));
        Self { header: header.clone(), new_lack }
    }
}
