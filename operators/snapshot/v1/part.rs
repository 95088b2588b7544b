//! What version 1 did not record of a part.

use crate::Tick;
use crate::job::SnapshotError;
use crate::snapshot::stamp::JobStamp;
use crate::snapshot::stored::{Header, Part, Series, StoredHub, StoredSite};

/// The header depends only on the tick and the job, so that every process makes the same one of its own parts.
pub(super) fn assemble(
    tick: Tick,
    job: &JobStamp,
    series: Vec<Series>,
    sites: Vec<StoredSite>,
    hub: Option<StoredHub>,
) -> Result<Part, SnapshotError> {
    // Release 0.1.0 had no such setting, and under it the same rules keep other terms.
    if job.is_typed_by_cells() {
        let [setting, saved, now] = ["typing by cells", "not set", "set"].map(str::to_owned);
        return Err(SnapshotError::OtherJob { setting, saved, now });
    }
    let header = Header {
        tick,
        parts: None,
        history: 0,
        has_rows: tick > 0,
        job: job.clone(),
        series,
        cache_stamp: None,
        origin: None,
        retained: None,
    };
    let mut roster: Vec<u64> = sites.iter().map(|site| site.site.id).collect();
    roster.sort_unstable();
    roster.dedup();
    let part = Part { header, index: None, roster, sites, hub, whole_from: None };
    part.check()?;
    Ok(part)
}
