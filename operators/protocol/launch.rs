//! Starts either end of a relay, for a monitor of either kind.

use std::sync::Arc;

use super::groups::GroupJob;
use super::job::MonitorJob;
use super::relay::{Council, Entry, Heritage, Outpost, Session};
use super::run::Run;
use super::site::Lookout;
use crate::Tick;
use crate::job::MonitorError;
use crate::snapshot::{Past, StoredSite};

/// `earliest` is the tick of the fleet's first row, or where its input began.
pub(crate) fn council(
    job: &Arc<MonitorJob>,
    heritage: Option<Heritage>,
    earliest: Option<Tick>,
) -> Result<Box<dyn Council>, MonitorError> {
    Ok(match GroupJob::of(job) {
        Some(grouped) => Box::new(Session::new(grouped, heritage, earliest)?),
        None => Box::new(Session::new(job.clone(), heritage, earliest)?),
    })
}

/// The sites start cold, at the past's tick.
pub(crate) fn outpost(
    job: &Arc<MonitorJob>,
    past: &Past,
    sites: &[StoredSite],
    entry: Entry,
) -> Result<Box<dyn Outpost>, MonitorError> {
    let sites: Vec<&StoredSite> = sites.iter().collect();
    match GroupJob::of(job) {
        Some(grouped) => grouped.outpost(past, &sites, entry),
        None => Ok(Box::new(Lookout::new(Run::entering(job.clone(), Some(past), entry), &sites)?)),
    }
}
