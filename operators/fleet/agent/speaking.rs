//! How an agent gets on with its job, and when it speaks.

use std::time::Duration;

use super::backlog::has_columns_of;
use super::event::{AgentEvent, AgentOutput};
use super::seat::Seat;
use super::state::{Agent, Connection, Contact, Job, Stage, Start};
use crate::Tick;
use crate::fleet::error::FleetError;
use crate::fleet::message::{At, Counts, Up, Word, heartbeat};
use crate::job::MonitorError;

/// The counts go with one in so many heartbeats.
const HEARTBEATS_FOR_COUNTS: u32 = 6;

impl Agent {
    /// Does all that it can, and gives out what it has said.
    pub(super) fn work(&mut self, now: Duration) -> Result<(), FleetError> {
        self.with_connection(|agent, connection| {
            if !matches!(connection.stage, Stage::Jobless | Stage::Parting) {
                agent.introduce(connection);
                agent.prepare(connection)?;
                agent.keep(connection)?;
                agent.take_seat(connection)?;
                agent.speak(connection, now)?;
            }
            let bytes = connection.wire.flush();
            if !bytes.is_empty() {
                connection.last_spoke = now;
                agent.outputs.push_back(AgentOutput::Send(bytes));
            }
            Ok(())
        })
    }

    fn with_connection(
        &mut self,
        act: impl FnOnce(&mut Self, &mut Connection) -> Result<(), FleetError>,
    ) -> Result<(), FleetError> {
        let mut contact = std::mem::replace(&mut self.contact, Contact::Over);
        let outcome = if let Contact::Connected(connection) = &mut contact { act(self, connection) } else { Ok(()) };
        self.contact = contact;
        outcome
    }

    /// Says what the hub needs to hear only once.
    fn introduce(&self, Connection { wire, told, .. }: &mut Connection) {
        if let Some(notes) = self.notes.as_ref().filter(|_| !told.notes) {
            wire.say(Up::Notes(notes.clone().into()));
            told.notes = true;
        }
        if let Some(tick) = self.beginning().filter(|_| !told.beginning) {
            wire.say(Up::Began(tick));
            told.beginning = true;
        }
        if self.input.frontier == Tick::MAX && !told.end {
            wire.say(Up::Ended(self.input.extent.map(|(_, latest)| latest)));
            told.end = true;
        }
    }

    /// The tick of its first row once no earlier one can come, or with no rows the tick that it has advanced to.
    fn beginning(&self) -> Option<Tick> {
        let frontier = self.input.frontier;
        match self.input.extent {
            _ if self.keeper.tick > 0 => Some(self.keeper.tick),
            Some((earliest, _)) => (earliest <= frontier).then_some(earliest),
            None => (1..Tick::MAX).contains(&frontier).then_some(frontier),
        }
    }

    /// Takes up the hub's job, once it has the columns and then the terms.
    fn prepare(&mut self, connection: &mut Connection) -> Result<(), FleetError> {
        let Some(Job { monitor, .. }) = &self.job else { return Ok(()) };
        let job = connection.job;
        let has_columns = self.input.columns.as_ref().is_some_and(|columns| has_columns_of(columns, monitor));
        if connection.stage == Stage::Unprepared && (has_columns || self.input.frontier == Tick::MAX) {
            connection.wire.say(Up::Prepared { job, lacks_through: self.backlog.lacks_through(monitor) });
            connection.stage = Stage::Prepared;
        }
        let Some(terms) = connection.terms.take_if(|_| connection.stage == Stage::Prepared) else { return Ok(()) };
        if terms.job != monitor.job.stamp {
            return Err(FleetError::Incompatible { problem: "it reads the job otherwise".to_owned() });
        }
        if let Some(through) = self.keeper.adopt(monitor, terms, &self.backlog)? {
            self.backlog.take_before(through + 1);
            self.outputs.push_back(AgentOutput::Event(AgentEvent::Forgot { through, until: self.keeper.whole_from }));
        }
        connection.wire.say(Up::Ready { job, floor: self.keeper.tick.max(self.keeper.whole_from) });
        connection.stage = Stage::Ready;
        Ok(())
    }

    /// Hands the rows that stand to the keeper.
    fn keep(&mut self, connection: &Connection) -> Result<(), MonitorError> {
        if connection.stage == Stage::Ready {
            self.keep_before(connection.stands.min(self.input.frontier))
        } else {
            Ok(())
        }
    }

    fn keep_before(&mut self, until: Tick) -> Result<(), MonitorError> {
        if until <= self.keeper.tick {
            return Ok(());
        }
        let (counts, bad_rows) = self.keeper.advance(until, &self.backlog.take_before(until))?;
        self.counts.add(counts);
        self.outputs.extend(bad_rows.into_iter().map(|error| AgentOutput::Event(AgentEvent::BadRow(error))));
        Ok(())
    }

    fn take_seat(&mut self, connection: &mut Connection) -> Result<(), MonitorError> {
        let is_due = |start: &mut Start| start.tick == self.keeper.tick && connection.stage == Stage::Ready;
        let (Some(start), Some(Job { monitor, .. })) = (connection.start.take_if(is_due), &self.job) else {
            return Ok(());
        };
        let mut outpost = self.keeper.join(monitor, start.hub_began)?;
        for rows in self.backlog.iter() {
            outpost.enter(&*rows.fit(monitor, drop)?)?;
        }
        connection.seat = Some(Seat::new(outpost, start.tick));
        connection.wire.say(Up::Seated(start.seating));
        self.attempts = 0;
        self.outputs.push_back(AgentOutput::Event(AgentEvent::Joined { tick: start.tick }));
        Ok(())
    }

    /// Runs its sites on, and says how far they are if there is any reason to.
    fn speak(&mut self, connection: &mut Connection, now: Duration) -> Result<(), MonitorError> {
        let Connection { wire, seat, asked, told, .. } = connection;
        let frontier = self.input.frontier;
        let stopped_at = seat.as_mut().map(|seat| seat.scan(frontier)).transpose()?.flatten();
        let has_many_rows = 2 * self.backlog.rows() >= self.setup.most_held_rows;
        let is_full = has_many_rows && (self.keeper.tick + 1..Tick::MAX).contains(&frontier);

        let was_asked = asked.take_if(|&mut through| through <= stopped_at.unwrap_or(frontier)).is_some();
        let is_due = now >= connection.last_spoke.saturating_add(heartbeat(self.peer_timeout));
        let has_news = seat.as_ref().is_some_and(|seat| seat.has_obeyed || !seat.packets.is_empty());
        let must_reply = std::mem::take(&mut connection.asked_for_a_word) || wire.has_unflushed();
        if !(was_asked || is_due || has_news || must_reply || (is_full && !told.fullness)) {
            return Ok(());
        }

        let mut word = Word {
            has_obeyed: false,
            packets: Vec::new(),
            stopped_at: stopped_at.map(At::new),
            frontier: At::new(frontier),
            is_full,
        };
        if let Some(seat) = seat {
            if !seat.new_sites.is_empty() {
                wire.say(Up::Sites(std::mem::take(&mut seat.new_sites)));
            }
            word.has_obeyed = std::mem::take(&mut seat.has_obeyed);
            word.packets = std::mem::take(&mut seat.packets);
        }
        wire.say(if has_news || is_full || stopped_at.is_some() { Up::Word(word) } else { Up::Beat(word.frontier) });
        told.fullness = is_full;

        let counts_are_due =
            now >= told.counted_at + heartbeat(self.peer_timeout).saturating_mul(HEARTBEATS_FOR_COUNTS);
        if counts_are_due && self.counts != Counts::default() {
            wire.say(Up::Counts(std::mem::take(&mut self.counts)));
            told.counted_at = now;
        }
        Ok(())
    }

    /// Counts its last rows, and says goodbye.
    pub(super) fn part(&mut self) -> Result<(), FleetError> {
        self.with_connection(|agent, connection| {
            connection.seat = None;
            if connection.stage == Stage::Ready {
                agent.last_snapshot = agent.keeper.snapshot();
                agent.keep_before(Tick::MAX - 1)?;
            }
            connection.wire.say(Up::Counts(std::mem::take(&mut agent.counts)));
            connection.wire.say(Up::Bye);
            connection.stage = Stage::Parting;
            Ok(())
        })
    }
}
