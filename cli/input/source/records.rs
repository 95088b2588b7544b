//! Numbered records that can be read again from any number, as a source.

use std::collections::BTreeSet;
use std::time::Instant;

use geomon::Tick;

use super::handout::Handout;
use super::rejecting::Rejecting;
use super::shared::Shared;
use super::{Polled, Proof, Source, Status};
use crate::checkpoint::record_position::RecordPosition;
use crate::checkpoint::stored;
use crate::checkpoint::text_position::LogPosition;
use crate::failure::Failure;
use crate::input::intake::{Flow, Intake, Numbering, Obstacle};
use crate::input::mark::Mark;
use crate::input::options::OnBadRow;
use crate::input::order::rows::{RowKey, Rows};
use crate::input::tally::{Passed, Tally};
use crate::input::values::habits::Habits;
use crate::output::warn;

/// Where records are kept. Their numbers rise, perhaps with gaps, and an intake's offset is that of its next.
pub(super) trait Store: Send {
    const NUMBERING: Numbering;

    /// What tells it from every other, once reading has begun.
    fn stamp(&self) -> Option<u64>;

    /// Whether it is the one that had this stamp. If so, reading has begun.
    fn adopt(&mut self, stamp: u64) -> Result<bool, Failure>;

    /// Checks what can be checked without waiting.
    fn start(&mut self, intake: &mut Intake) -> Result<(), Failure>;

    /// Gets some records from the intake's offset on, unless it has some still. It never waits for a live input.
    fn fetch(&mut self, intake: &mut Intake) -> Result<Fetched, Failure>;

    /// Gives the intake, which has no rows yet, the records that were fetched, until it is full.
    fn read(&mut self, intake: &mut Intake) -> Flow;

    /// Gives a scout records until `is_done`, or as far as it can. Afterwards it has the same records to give as before.
    fn survey(&mut self, scout: &mut Intake, is_done: &dyn Fn(&Intake) -> bool) -> Result<(), Failure>;

    fn extent(&self) -> Extent;

    /// As [`Source::fields_seen`].
    fn fields_seen(&self) -> Option<&BTreeSet<String>> {
        None
    }
}

#[cfg_attr(not(feature = "kafka"), expect(dead_code, reason = "only a broker deletes records"))]
pub(super) enum Fetched {
    Records,
    Waiting,
    Ended,
    /// Reading begins, and this is the first number.
    BeginsAt(u64),
    /// The records before this number have been deleted.
    ExpiredBefore(u64),
}

/// As in [`Status`].
pub(super) struct Extent {
    pub is_live: bool,
    pub bytes_read: u64,
    pub total_bytes: Option<u64>,
}

/// As with text, the stretch that was read but not delivered is replayed on resuming. `intake.mark` is behind
/// `read_to` just during a replay.
pub(super) struct RecordSource<S> {
    store: S,
    intake: Intake,
    /// After every row that the tally knows of.
    read_to: Mark,
    handout: Handout,
    rejecting: Rejecting,
    waiting_since: Option<Instant>,
    /// Raised once the rows before it have been handed out.
    failure: Option<Failure>,
}

impl<S: Store> Source for RecordSource<S> {
    fn resume(&mut self, position: &[u8], proof: Proof) -> Result<bool, Failure> {
        let is_named = proof == Proof::Name;
        let Ok(position) = stored::decode::<RecordPosition>(position) else {
            // A followed file that had no bytes yet was taken for text.
            return Ok(is_named && stored::decode::<LogPosition>(position).is_ok_and(|log| log.latest.offset == 0));
        };
        let Some(stamp) = position.stamp else { return Ok(is_named) };
        if !self.store.adopt(stamp)? {
            return Ok(false);
        }
        self.intake.mark = position.replay_from.into();
        self.read_to = position.read_to.into();
        self.handout = Handout::resumed(position.last_delivered, position.frontier);
        Ok(true)
    }

    fn start(&mut self, tally: &mut Tally) -> Result<(), Failure> {
        self.store.start(&mut self.intake)?;
        tally.see(&self.intake.seen);
        Ok(())
    }

    fn poll(&mut self, frontier: Tick, tally: &mut Tally) -> Result<Polled, Failure> {
        loop {
            if let Some(failure) = &self.failure {
                return Err(failure.clone());
            }
            match self.step(frontier, tally) {
                Ok(Some(Polled::Waiting)) => {
                    self.waiting_since.get_or_insert_with(Instant::now);
                    return Ok(Polled::Waiting);
                }
                Ok(Some(polled)) => {
                    self.waiting_since = None;
                    return Ok(polled);
                }
                Ok(None) => {}
                Err(failure) => self.failure = Some(failure),
            }
        }
    }

    fn floor(&self) -> Tick {
        self.intake.floor()
    }

    fn note_delivered(&mut self, last_row: Option<RowKey>, frontier: Tick) {
        self.handout.note_delivered(last_row, frontier);
    }

    fn position(&self) -> Vec<u8> {
        stored::encode(&RecordPosition {
            replay_from: self.handout.first_start().unwrap_or(self.intake.mark).into(),
            read_to: self.read_to.into(),
            stamp: self.store.stamp(),
            last_delivered: self.handout.last_row,
            frontier: self.handout.frontier,
        })
    }

    fn status(&self) -> Status {
        let Extent { is_live, bytes_read, total_bytes } = self.store.extent();
        Status { is_live, clock: self.read_to.habits.clock, latest: self.read_to.latest, bytes_read, total_bytes }
    }

    fn silent_since(&self) -> Option<Instant> {
        self.waiting_since.filter(|_| self.store.extent().is_live)
    }

    fn fields_seen(&self) -> Option<&BTreeSet<String>> {
        self.store.fields_seen()
    }
}

impl<S: Store> RecordSource<S> {
    pub(super) fn new(name: &str, store: S, shared: &Shared) -> Self {
        let mark = Mark::first(shared.request.options.decimal);
        let mut intake = Intake::new(shared.request.clone(), name.to_owned(), mark);
        intake.numbering = S::NUMBERING;
        Self {
            store,
            intake,
            read_to: mark,
            handout: Handout::default(),
            rejecting: Rejecting::default(),
            waiting_since: None,
            failure: None,
        }
    }

    /// `None` if it has moved on, but has nothing to give yet.
    fn step(&mut self, frontier: Tick, tally: &mut Tally) -> Result<Option<Polled>, Failure> {
        let first = match self.store.fetch(&mut self.intake)? {
            Fetched::Records => return Ok(self.read(frontier, tally)?.map(Polled::Rows)),
            Fetched::Waiting => return Ok(Some(Polled::Waiting)),
            Fetched::Ended => return Ok(Some(Polled::Ended)),
            Fetched::BeginsAt(first) => first,
            Fetched::ExpiredBefore(first) => {
                self.report_expired(first, tally)?;
                first
            }
        };
        let was_replaying = self.is_replaying();
        self.intake.mark.offset = first;
        self.catch_up(was_replaying);
        Ok(None)
    }

    fn read(&mut self, frontier: Tick, tally: &mut Tally) -> Result<Option<Rows>, Failure> {
        let is_live = self.store.extent().is_live;
        let is_replay = self.is_replaying();
        if is_replay {
            self.intake.replay_to(self.read_to.offset, self.read_to.latest, is_live);
        } else {
            self.number_from(frontier);
            self.intake.read_from(frontier, is_live);
        }
        let before = self.intake.mark;
        self.intake.begin(0);
        let flow = self.store.read(&mut self.intake);
        if self.intake.used() == 0 {
            return flow.or_else(|obstacle| self.settle(*obstacle)).map(|()| None);
        }

        // An obstacle is met again at the start of the next batch.
        let harvest = std::mem::take(&mut self.intake.harvest);
        let mut rows = harvest.rows;
        tally.see(&self.intake.seen);
        if is_replay {
            rows = self.handout.remaining(&rows, &self.intake.request);
        } else {
            tally.enter(&harvest.rejects, harvest.passed)?;
            if self.intake.request.options.follow {
                self.rejecting.warn_of(&harvest.rejects, S::NUMBERING);
            }
        }
        self.catch_up(is_replay);
        Ok(Some(self.handout.offer(before, rows, &self.intake.request)))
    }

    /// If the job has gone on without this input, its rows take the next numbers.
    fn number_from(&mut self, frontier: Tick) {
        let mark = &mut self.intake.mark;
        if !self.intake.request.options.timing.is_timed() && frontier > mark.rows + 1 {
            mark.rows = frontier - 1;
            mark.latest = Some(frontier - 1);
        }
    }

    /// Brings the two marks together, unless a replay is still under way.
    fn catch_up(&mut self, was_replaying: bool) {
        if self.is_replaying() {
            return;
        }
        if was_replaying {
            self.intake.mark = Mark { offset: self.intake.mark.offset, ..self.read_to };
        }
        self.read_to = self.intake.mark;
    }

    fn is_replaying(&self) -> bool {
        self.intake.mark.offset < self.read_to.offset
    }

    /// Answers without those records would be wrong, so the job goes on only if it may skip rows.
    fn report_expired(&self, first: u64, tally: &mut Tally) -> Result<(), Failure> {
        let next = self.intake.mark.offset;
        let loss =
            format!("{}: offsets {next} to {} have expired, and can no longer be read", self.intake.name, first - 1);
        if self.intake.request.options.on_bad_row == OnBadRow::Fail {
            return Err(Failure::Invalid(format!("{loss}\n--on-bad-row skip goes on without them.")));
        }
        warn(&format!("{loss}. The job goes on without them."));
        tally.pass(Passed::Expired, first - next);
        Ok(())
    }

    /// Gets past an obstacle if later rows settle its doubt.
    fn settle(&mut self, obstacle: Obstacle) -> Result<(), Failure> {
        let Some(doubt) = obstacle.doubt else { return Err(obstacle.failure) };
        let mut scout = self.intake.scout();
        self.store.survey(&mut scout, &|ahead| doubt.settle(&ahead.mark.habits, &mut Habits::default()))?;
        if doubt.settle(&scout.mark.habits, &mut self.intake.mark.habits) { Ok(()) } else { Err(obstacle.failure) }
    }
}
