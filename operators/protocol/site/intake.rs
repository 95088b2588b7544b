//! How a batch's rows get into their sites' logs.

use std::ops::Range;

use multiversion::multiversion;
use smallvec::SmallVec;

use super::table::{Destination, SiteTable};
use crate::Tick;
use crate::job::{Batch, MonitorError, check_tick};
use crate::query::Prepared;
use crate::window::{Log, SumArray, with_sum_array};

impl SiteTable {
    /// Adds the rows that pass the job's filter. None may lie before `timestamp`, or in an epoch that has been opened.
    pub(crate) fn enter(&mut self, batch: &Batch, timestamp: Tick) -> Result<(), MonitorError> {
        let ticks = batch.ticks();
        if !ticks.is_empty() {
            let (first, last) = least_and_greatest(ticks);
            self.census.begin(check_tick(first, self.floor(timestamp))?);
            self.census.reach(check_tick(last, timestamp)?);
        }
        self.census.assume(batch.assumed);
        if batch.has_key_sets() {
            return batch.for_each_spread(|copies| self.enter(copies, timestamp));
        }

        let job = self.run.job.clone();
        let (width, slots) = job.plan.widths();
        let has_bare_sums =
            batch.keys.is_none() && batch.weights.is_empty() && width > 0 && slots == 0 && !job.plan.is_summed;
        let numbered_sites = batch.sites.numbers().filter(|_| has_bare_sums);
        let mut places = Vec::new();
        batch.for_each_chunk(&job.plan, |rows, prepared| {
            if let Some(sites) = numbered_sites.filter(|_| prepared.kept.is_empty()) {
                return with_sum_array!(width, append_numbered(self, &sites[rows.clone()], &ticks[rows], prepared));
            }
            self.find_places(batch, rows.clone(), prepared, &mut places)?;
            if batch.weights.is_empty() {
                with_sum_array!(width, append(self, &places, &ticks[rows], prepared, slots));
                Ok(())
            } else {
                self.append_weighted(batch, rows, prepared, &places)
            }
        })
    }

    /// The place for each of some rows, or `None` for one that the filter drops.
    fn find_places(
        &mut self,
        batch: &Batch,
        rows: Range<usize>,
        prepared: &Prepared,
        places: &mut Vec<Option<Destination>>,
    ) -> Result<(), MonitorError> {
        places.clear();
        places.resize(rows.len(), None);
        let kept = rows.zip(places).enumerate().filter(|&(index, _)| prepared.keeps(index)).map(|(_, row)| row);
        for (row, place) in kept {
            *place = Some(self.place(batch.key(row).as_ref(), &batch.sites.get(row))?);
        }
        Ok(())
    }

    /// Adds rows that each stand for some copies, or for their retraction.
    fn append_weighted(
        &mut self,
        batch: &Batch,
        rows: Range<usize>,
        prepared: &Prepared,
        places: &[Option<Destination>],
    ) -> Result<(), MonitorError> {
        let (width, slots) = self.run.job.plan.widths();
        for (index, (row, &place)) in rows.zip(places).enumerate() {
            let Some(place) = place else { continue };
            let tick = batch.ticks()[row];
            let copies = batch.weights[row];
            if i32::try_from(copies).is_err() {
                let problem = "a row's multiplicity is above the limit of 2^31";
                return Err(MonitorError::bad_row(tick, batch.sites.get(row), problem));
            }
            // Only a power of two multiplies exactly, so there is one row for each bit of the multiplicity.
            let bits = (0..=copies.abs().max(1).ilog2()).filter(|bit| copies.abs() >> bit & 1 == 1);
            for weight in bits.map(|bit| copies.signum() << bit) {
                let terms = &prepared.terms[index * width..][..width];
                let terms: SmallVec<[f64; 16]> = terms.iter().map(|term| term * weight as f64).collect();
                let log = self.log_for_row(place);
                log.is_whole &= prepared.is_whole && copies.abs() <= 1;
                log.push(tick, &terms, &prepared.items[index * slots..][..slots], weight);
            }
        }
        Ok(())
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn least_and_greatest(ticks: &[Tick]) -> (Tick, Tick) {
    let mut least = Tick::MAX;
    let mut greatest = 0;
    for &tick in ticks {
        least = least.min(tick);
        greatest = greatest.max(tick);
    }
    (least, greatest)
}

/// With a width known at compile time, a row is copied without a call.
#[inline(always)]
fn append(
    shape: impl SumArray,
    table: &mut SiteTable,
    places: &[Option<Destination>],
    ticks: &[Tick],
    rows: &Prepared,
    slots: usize,
) {
    let width = shape.as_ref().len();
    let is_whole = rows.is_whole;
    for (index, (&place, &tick)) in places.iter().zip(ticks).enumerate() {
        let Some(place) = place else { continue };
        let log = table.log_for_row(place);
        log.is_whole &= is_whole;
        log.push_sums(tick, &rows.terms[index * width..][..width]);
        if slots > 0 {
            log.push_items(&rows.items[index * slots..][..slots], 1);
        }
    }
}

/// The same in one pass, for rows that have numbered sites and nothing but sums, and that are all kept.
#[inline(never)]
fn append_numbered(
    shape: impl SumArray,
    table: &mut SiteTable,
    sites: &[u64],
    ticks: &[Tick],
    rows: &Prepared,
) -> Result<(), MonitorError> {
    let width = shape.as_ref().len();
    let mut next = 0;
    while next < sites.len() {
        // This loop makes no call and looks at little of the table, which can then stay in registers.
        let mut logs = table.recent_logs();
        let later = sites[next..].iter().zip(&ticks[next..]).zip(rows.terms[next * width..].chunks_exact(width));
        for ((&site, &tick), terms) in later {
            let is_ready = |log: &&mut Log| log.has_room(width) && (rows.is_whole || !log.is_whole);
            let Some(log) = logs.get(site).filter(is_ready) else { break };
            log.push_parts(tick, &[], terms);
            next += 1;
        }
        if let Some(site) = sites.get(next) {
            let place = table.place(None::<&u64>, site)?;
            let log = table.log_for_row(place);
            log.is_whole &= rows.is_whole;
            log.push_parts(ticks[next], &[], &rows.terms[next * width..][..width]);
            next += 1;
        }
    }
    Ok(())
}
