//! Sites that send their sums at every step, whatever those are, as a scraped metric is sent.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::history::{History, accumulate, for_each_key};
use crate::Tick;
use crate::geometry::Change;
use crate::job::{Batch, Cost, MonitorError};
use crate::protocol::MonitorJob;

/// A site sends one message at each step from its first on. That has the vector of each key that it has rows of.
pub(crate) fn stepwise(job: &Arc<MonitorJob>, batches: &[Batch]) -> Result<Cost, MonitorError> {
    let step = job.settings.steps.ok_or_else(|| MonitorError::mismatch("this baseline needs a step"))?.length;
    let mut steps_by_site = BTreeMap::new();
    let mut payload_bytes = 0;
    let cost = for_each_key(job, batches, |history| {
        for (&site, sizes) in history.sites.iter().zip(sizes_of(&history)) {
            let ends = sizes.iter().skip(1).map(|&(tick, _)| tick).chain([history.until]);
            let lasting = sizes.iter().zip(ends).map(|(&(tick, bytes), end)| ((end - tick).div_ceil(step), bytes));
            let mut steps = 0;
            for (count, bytes) in lasting {
                steps += count;
                payload_bytes = count.saturating_mul(bytes).saturating_add(payload_bytes);
            }
            let most: &mut u64 = steps_by_site.entry(site).or_default();
            *most = steps.max(*most);
        }
    })?;
    Ok(Cost { messages: steps_by_site.into_values().fold(0, u64::saturating_add), payload_bytes, ..cost })
}

/// For each site: each tick at which its vector changes, with what that then takes to send.
fn sizes_of(history: &History) -> Vec<Vec<(Tick, u64)>> {
    let job = &history.run.job;
    let mut vectors = vec![Change::zero(&job.plan.rules[0].model); history.sites.len()];
    let mut sizes = vec![Vec::new(); history.sites.len()];
    for moment in &history.ticks {
        for (site, change) in &moment.changes {
            let vector = &mut vectors[*site];
            accumulate(vector, change);
            vector.tidy();
            let is_left_out = job.settings.keyed && vector.is_zero();
            sizes[*site].push((moment.tick, if is_left_out { 0 } else { history.run.report_bytes(vector.clone()) }));
        }
    }
    sizes
}
