//! How many topics there are at each tick, so that the limit on keys does not depend on how ticks are batched.

use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::job::{MonitorError, Resource};
use crate::protocol::run::Run;

/// The open epoch's changes. Topics are replayed one after another, so they are in no order.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Occupancy {
    /// The first tick of each new topic, and the first tick without each that has gone.
    pub(super) begun: Vec<Tick>,
    pub(super) ended: Vec<Tick>,
}

impl Occupancy {
    /// Ends an epoch that has left so many topics. Fails with the first tick at which there were too many keys.
    pub(super) fn end_epoch(&mut self, run: &Run, topics: usize) -> Result<(), (Tick, MonitorError)> {
        let Self { mut begun, mut ended } = std::mem::take(self);
        let check = |topics: usize| run.job.settings.within(Resource::Keys, topics / run.bundles.len());
        if check(topics + ended.len()).is_ok() {
            return Ok(());
        }
        let at_start = topics + ended.len() - begun.len();
        check(at_start).map_err(|error| (0, error))?;
        begun.sort_unstable();
        ended.sort_unstable();
        for (earlier, &tick) in begun.iter().enumerate() {
            let gone = ended.partition_point(|&end| end <= tick);
            check((at_start + earlier + 1).saturating_sub(gone)).map_err(|error| (tick, error))?;
        }
        Ok(())
    }
}
