//! Keeps a sketch's schedule, and combines the sites' digests into answers.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::job::SketchJob;
use super::kept::Refusal;
use super::round::{Digest, Failure, Returns, Round};
use crate::Tick;
use crate::job::{Event, MonitorError, Resource, SketchAnswer};
use crate::protocol::rounds::{Hub, Ledger};
use crate::snapshot::{Series, StoredHub};

/// A round has at most this many ticks due, and fewer if their digests would take more than about this many bytes.
const MOST_DUE: usize = 4096;
const ROUND_BYTES: usize = 4 << 20;

/// Nothing here depends on which worker a site is on, or on the order in which the workers reply.
pub(crate) struct SketchHub {
    job: Arc<SketchJob>,
    /// The least tick of the rows known to have arrived, and the greatest of those taken in.
    first_row: Option<Tick>,
    last_row: Option<Tick>,
    round: Round,
    /// Where the epoch is to end, while a round that takes no rows finds out when the schedule starts.
    surveying_for: Option<Tick>,
    due_at_once: usize,
    /// The replies to the round so far.
    digests: Vec<Digest>,
    failures: Vec<Failure>,
    /// When tracing: the keys of the latest answers.
    keys: BTreeSet<Arc<str>>,
}

impl SketchHub {
    /// `extent` has the ticks of the first and the last row so far.
    pub(super) fn new(job: Arc<SketchJob>, extent: Option<(Tick, Tick)>) -> Self {
        Self {
            job,
            first_row: extent.map(|(first, _)| first),
            last_row: extent.map(|(_, last)| last),
            round: Round::default(),
            surveying_for: None,
            due_at_once: 1,
            digests: Vec::new(),
            failures: Vec::new(),
            keys: BTreeSet::new(),
        }
    }

    /// The round from `now` towards `until`, which stops short if too many ticks are due.
    fn schedule(&self, now: Tick, until: Tick) -> Round {
        let start = self.job.settings.from.or(self.first_row);
        let Some((start, step)) = start.zip(self.job.step) else { return Round { until, due: Vec::new() } };
        let steps_so_far = now.saturating_sub(start).div_ceil(step);
        let next = start.saturating_add(steps_so_far.saturating_mul(step));
        let mut ticks =
            std::iter::successors(Some(next), |tick| tick.checked_add(step)).take_while(|&tick| tick < until);
        let due = ticks.by_ref().take(self.due_at_once).collect();
        Round { until: ticks.next().unwrap_or(until), due }
    }

    /// Answers the ticks that are due, as far as no failure prevents it.
    fn answer_round(&mut self, ledger: &mut Ledger, digests: &[Digest]) -> Result<(), MonitorError> {
        let failure = self.failures.drain(..).min_by_key(|failure| (failure.tick, failure.error.to_string()));
        let failed_at = failure.as_ref().map_or(Tick::MAX, |failure| failure.tick);
        let mut rest = digests;
        for tick in std::mem::take(&mut self.round.due).into_iter().filter(|&tick| tick < failed_at) {
            let (own, later) = rest.split_at(rest.partition_point(|digest| digest.tick <= tick));
            self.answer(ledger, tick, own)?;
            rest = later;
        }
        failure.map_or(Ok(()), |failure| Err(failure.error))
    }

    /// Answers a tick from all of its digests, which are in order of key and then of site.
    fn answer(&mut self, ledger: &mut Ledger, tick: Tick, digests: &[Digest]) -> Result<(), MonitorError> {
        if !self.job.settings.keyed {
            return self.combine(ledger, tick, None, digests);
        }
        let groups: Vec<_> = digests.chunk_by(|a, b| a.key == b.key).collect();
        self.job.settings.within(Resource::Keys, groups.len())?;
        for group in &groups {
            self.combine(ledger, tick, Some(group[0].key.clone()), group)?;
        }
        if self.job.settings.traced {
            let keys = groups.iter().map(|group| group[0].key.clone()).collect();
            ledger.events.extend(self.keys.difference(&keys).map(|key| Event::Forgotten {
                tick,
                rule: 0,
                key: key.clone(),
            }));
            self.keys = keys;
        }
        Ok(())
    }

    fn combine(
        &self,
        ledger: &mut Ledger,
        tick: Tick,
        key: Option<Arc<str>>,
        digests: &[Digest],
    ) -> Result<(), MonitorError> {
        let value = self.job.blank.answer_with(digests).map_err(|Refusal { site, error }| {
            site.and_then(|site| ledger.name(site))
                .map_or(MonitorError::Damaged, |site| MonitorError::bad_row(tick, site, error))
        })?;
        for digest in digests {
            ledger.charge(1, postcard::to_stdvec(digest).map_or(0, |bytes| bytes.len()));
        }
        ledger.events.push(Event::Sketch(SketchAnswer { tick, key, value, partial: ledger.is_partial(tick) }));
        Ok(())
    }

    /// Lets the next round have as many ticks due as should fit, but at most twice as many as this one could.
    fn pace(&mut self, digests: &[Digest]) {
        let bytes: usize = digests.iter().map(|digest| size_of_val(digest) + digest.summary.len()).sum();
        if let Some(bytes_each) = bytes.checked_div(self.round.due.len()) {
            self.due_at_once = (ROUND_BYTES / bytes_each.max(1)).min(2 * self.due_at_once).clamp(1, MOST_DUE);
        }
    }
}

impl Hub<Round, Returns> for SketchHub {
    fn open(&mut self, ledger: &Ledger, until: Tick) {
        // Until a row has been taken in, one may yet have arrived that is earlier than any known.
        let knows_start = self.job.settings.from.is_some() || self.last_row.is_some();
        if self.job.step.is_some() && !knows_start && until > ledger.now() {
            self.surveying_for = Some(until);
            self.round = Round { until: ledger.now(), due: Vec::new() };
        } else {
            self.round = self.schedule(ledger.now(), until);
        }
    }

    /// With no schedule, the one answer is due now: at the last row's tick, or after a halt at the last that was taken in.
    fn open_last(&mut self, ledger: &Ledger, is_halting: bool) -> bool {
        let arrived = ledger.latest().filter(|_| !is_halting);
        let Some(last) = arrived.max(self.last_row) else { return false };
        let until = ledger.now().max(last + 1);
        self.open(ledger, until);
        if self.job.step.is_none() && Some(last) >= self.job.settings.from {
            self.round.due.push(last);
        }
        true
    }

    fn task(&self, _ledger: &Ledger, _host: usize) -> Round {
        self.round.clone()
    }

    fn hear(&mut self, _ledger: &mut Ledger, _host: usize, returns: Returns) -> Result<(), MonitorError> {
        self.first_row = self.first_row.into_iter().chain(returns.first_arrived).min();
        self.last_row = self.last_row.max(returns.last_taken);
        self.digests.extend(returns.digests);
        self.failures.extend(returns.failure);
        Ok(())
    }

    fn conclude(&mut self, ledger: &mut Ledger) -> Result<Option<Tick>, MonitorError> {
        if let Some(until) = self.surveying_for.take() {
            self.round = self.schedule(ledger.now(), until);
            return Ok(None);
        }
        let mut digests = std::mem::take(&mut self.digests);
        digests.sort_unstable_by(|a, b| (a.tick, &a.key, a.site).cmp(&(b.tick, &b.key, b.site)));
        self.pace(&digests);
        self.answer_round(ledger, &digests)?;
        Ok(Some(self.round.until))
    }

    /// A site's contents are its one synopsis, which the job's stamp describes.
    fn series(&self) -> &[Series] {
        &[]
    }

    fn save(&mut self) -> StoredHub {
        StoredHub { extent: self.first_row.zip(self.last_row), ..StoredHub::default() }
    }
}
