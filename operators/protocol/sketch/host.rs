//! The sites of a sketch on one worker.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::job::SketchJob;
use super::kept::{Kept, Row};
use super::round::{Digest, Failure, Returns, Round};
use crate::Tick;
use crate::job::{
    Batch, LINGER, Label, MonitorError, Name, ROWS_AT_ONCE, Resource, RowLabel, SnapshotError, check_tick,
};
use crate::protocol::rounds::{Census, Host};
use crate::snapshot::StoredSite;
use crate::synopses::SynopsisError;

/// One site's synopsis for one key.
struct Site {
    name: Name,
    key: Name,
    kept: Box<dyn Kept>,
    rows: u64,
    last_row: Tick,
}

impl Site {
    /// Whether it has had no row for so long that it no longer sends anything.
    fn is_dormant(&self, job: &SketchJob, tick: Tick) -> bool {
        tick >= job.settings.spans_after(self.last_row, LINGER)
    }

    fn blame(&self, tick: Tick, error: SynopsisError) -> Failure {
        Failure { tick, error: MonitorError::bad_row(tick, &self.name, error) }
    }
}

/// The rows of a sorted batch from `next` on, which no round has taken yet.
struct Waiting {
    batch: Arc<Batch>,
    next: usize,
    /// One for each row, if the synopsis is the caller's own.
    readings: Option<Box<dyn Any>>,
}

pub(crate) struct SketchHost {
    job: Arc<SketchJob>,
    /// By key, and then by site.
    groups: HashMap<u64, HashMap<u64, Site>>,
    /// By the tick of the next row, and then in order of arrival.
    waiting: BTreeMap<(Tick, u64), Waiting>,
    arrivals: u64,
    /// The end of the latest round, before which no row may lie.
    until: Tick,
    /// When dormant sites are next looked for.
    next_sweep: Tick,
    census: Census,
    returns: Returns,
}

impl SketchHost {
    /// A host that has taken in the rows before `until`.
    pub(super) fn new(job: Arc<SketchJob>, until: Tick, stored: &[&StoredSite]) -> Result<Self, MonitorError> {
        let mut host = Self {
            job,
            groups: HashMap::default(),
            waiting: BTreeMap::new(),
            arrivals: 0,
            until,
            next_sweep: 0,
            census: Census::default(),
            returns: Returns::default(),
        };
        for &stored in stored {
            if host.find(stored.key.id, stored.site.id).is_some() {
                return Err(SnapshotError::Mixed.into());
            }
            let kept = host.job.blank.restored(stored).ok_or(MonitorError::Damaged)?;
            let StoredSite { rows, last_row, .. } = *stored;
            host.insert(Site { name: (&stored.site).into(), key: (&stored.key).into(), kept, rows, last_row })?;
        }
        Ok(host)
    }

    /// Holds a batch until a round takes its rows.
    pub(crate) fn enter(&mut self, mut batch: Arc<Batch>, timestamp: Tick) -> Result<(), MonitorError> {
        batch.check_columns(&self.job.call.columns)?;
        if !batch.ticks().is_sorted() {
            let mut order: Vec<usize> = (0..batch.ticks().len()).collect();
            order.sort_by_key(|&row| batch.ticks()[row]);
            batch = Arc::new(batch.pick(&order));
        }
        self.hold(Waiting { batch, next: 0, readings: None }, timestamp)
    }

    /// The same for rows in order of tick, which have these readings in place of cells.
    pub(crate) fn enter_readings(
        &mut self,
        batch: Batch,
        readings: Box<dyn Any>,
        timestamp: Tick,
    ) -> Result<(), MonitorError> {
        debug_assert!(batch.ticks().is_sorted());
        batch.check_columns(&[])?;
        self.hold(Waiting { batch: Arc::new(batch), next: 0, readings: Some(readings) }, timestamp)
    }

    fn hold(&mut self, waiting: Waiting, timestamp: Tick) -> Result<(), MonitorError> {
        let batch = &waiting.batch;
        self.census.assume(batch.assumed);
        let Some((&first, &last)) = batch.ticks().first().zip(batch.ticks().last()) else { return Ok(()) };
        if batch.keys.is_some() != self.job.settings.keyed {
            return Err(MonitorError::mismatch("they must have keys just if the sketch is keyed"));
        }
        let floor = timestamp.max(self.until);
        check_tick(first, floor)?;
        self.census.reach(check_tick(last, floor)?);
        self.returns.first_arrived = Some(self.returns.first_arrived.map_or(first, |known| known.min(first)));
        self.arrivals += 1;
        self.waiting.insert((first, self.arrivals), waiting);
        Ok(())
    }

    fn take_round(&mut self, round: &Round) -> Result<(), Failure> {
        self.until = round.until;
        for &tick in &round.due {
            self.take_rows(round.until.min(tick.saturating_add(1)))?;
            self.send_digests(tick)?;
        }
        self.take_rows(round.until)
    }

    /// Takes in the rows before `until`, in order of tick and then of arrival.
    fn take_rows(&mut self, until: Tick) -> Result<(), Failure> {
        while let Some(entry) = self.waiting.first_entry().filter(|entry| entry.key().0 < until) {
            let ((_, arrival), Waiting { batch, next, readings }) = entry.remove_entry();
            // Its rows go on until another batch's turn comes.
            let bound = self.waiting.keys().next().map_or((until, 0), |&rival| rival.min((until, 0)));
            let run = batch.ticks()[next..].partition_point(|&tick| (tick, arrival) < bound);
            let end = next + run.min(ROWS_AT_ONCE);
            self.update(&batch, readings.as_deref(), next..end)?;
            if let Some(&tick) = batch.ticks().get(end) {
                self.waiting.insert((tick, arrival), Waiting { batch, next: end, readings });
            }
        }
        Ok(())
    }

    fn update(&mut self, batch: &Batch, readings: Option<&dyn Any>, rows: Range<usize>) -> Result<(), Failure> {
        let job = self.job.clone();
        let evaluated = job.call.evaluate(&batch.table, rows.clone());
        self.returns.last_taken = batch.ticks()[rows.clone()].last().copied();
        let fault = evaluated.first_fault();
        for (index, row) in rows.enumerate() {
            if let Some((_, problem)) = fault.filter(|&(faulty, _)| faulty == index) {
                let tick = batch.ticks()[row];
                return Err(Failure { tick, error: MonitorError::bad_row(tick, batch.sites.get(row), problem) });
            }
            let Some(arguments) = evaluated.row(index) else { continue };
            let tick = batch.ticks()[row];
            let name = batch.sites.get(row);
            for key in batch.window_keys(row) {
                self.census.count_rows(1);
                let site = match self.find(key.map_or(0, |key| key.id()), name.id()) {
                    Some(site) => site,
                    None => self.admit(tick, name, key).map_err(|error| Failure { tick, error })?,
                };
                let reading = readings.map(|readings| (readings, row));
                let row = Row { tick, arguments, reading, site: site.name.id, number: site.rows };
                site.kept.add(row).map_err(|error| site.blame(tick, error))?;
                site.rows += 1;
                site.last_row = tick;
            }
        }
        Ok(())
    }

    #[inline]
    fn find(&mut self, key: u64, site: u64) -> Option<&mut Site> {
        self.groups.get_mut(&key)?.get_mut(&site)
    }

    /// Only a new site or key takes more room, so this is also when dormant ones are forgotten.
    #[cold]
    fn admit(&mut self, tick: Tick, name: RowLabel, key: Option<RowLabel>) -> Result<&mut Site, MonitorError> {
        let key = key.as_ref().map(Name::of).unwrap_or_default();
        let has_no_room = self.check_room_for(key.id).is_err();
        if self.job.blank.can_be_forgotten() && (tick >= self.next_sweep || has_no_room) {
            self.next_sweep = self.job.settings.spans_after(tick, 1);
            self.groups.retain(|_, sites| {
                sites.retain(|_, site| !site.is_dormant(&self.job, tick));
                !sites.is_empty()
            });
        }
        self.insert(Site { name: Name::of(&name), key, kept: self.job.blank.duplicate(), rows: 0, last_row: tick })
    }

    fn check_room_for(&self, key: u64) -> Result<(), MonitorError> {
        let keys = self.groups.len() + usize::from(!self.groups.contains_key(&key));
        self.job.settings.within(Resource::Keys, keys)
    }

    fn insert(&mut self, site: Site) -> Result<&mut Site, MonitorError> {
        self.census.enrol(&site.name, &self.job.settings)?;
        self.check_room_for(site.key.id)?;
        Ok(self.groups.entry(site.key.id).or_default().entry(site.name.id).or_insert(site))
    }

    fn send_digests(&mut self, tick: Tick) -> Result<(), Failure> {
        let sites = self.groups.values_mut().flat_map(HashMap::values_mut);
        for site in sites.filter(|site| !site.is_dormant(&self.job, tick)) {
            let summary = site.kept.encode_summary(tick).map_err(|error| site.blame(tick, error))?;
            self.returns.digests.push(Digest { tick, key: site.key.text.clone(), site: site.name.id, summary });
        }
        Ok(())
    }
}

impl Host<Round, Returns> for SketchHost {
    fn census(&mut self) -> &mut Census {
        &mut self.census
    }

    /// A bad row is part of the reply, since the ticks before it are still to be answered.
    fn work(&mut self, round: Round) -> Result<Returns, MonitorError> {
        self.returns.failure = self.take_round(&round).err();
        Ok(std::mem::take(&mut self.returns))
    }

    fn save(&mut self) -> Vec<StoredSite> {
        let mut sites: Vec<&Site> = self.groups.values().flat_map(HashMap::values).collect();
        sites.sort_unstable_by_key(|site| (site.key.id, site.name.id));
        let store = |site: &Site| StoredSite {
            site: (&site.name).into(),
            key: (&site.key).into(),
            rows: site.rows,
            last_row: site.last_row,
            contents: site.kept.to_contents(),
            ..StoredSite::default()
        };
        sites.into_iter().map(store).collect()
    }
}
