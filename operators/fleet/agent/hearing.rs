//! What an agent does with what the hub says.

use std::time::Duration;

use super::event::{AgentEvent, AgentOutput};
use super::state::{Agent, Contact, Job, Stage, Start};
use crate::dataflow::monitor::Monitor;
use crate::fleet::error::FleetError;
use crate::fleet::message::{Down, Grounds, MOST_BYTES, Up, VERSION};
use crate::fleet::recipe::Recipe;
use crate::fleet::wire::describe;
use crate::job::MonitorError;
use crate::net::Refusal;
use crate::snapshot::decode;

/// No hub can have an agent speak or dial more often than follows from this.
const LEAST_PEER_TIMEOUT: Duration = Duration::from_millis(10);

impl Agent {
    /// Takes the next bytes of the connection, cut anywhere.
    pub fn receive(&mut self, bytes: &[u8], now: Duration) {
        let Contact::Connected(connection) = &mut self.contact else { return };
        connection.last_heard = now;
        match connection.wire.receive(bytes, MOST_BYTES) {
            Ok(messages) => {
                for message in messages {
                    match self.hear(message, now) {
                        Err(FleetError::Monitor(MonitorError::Damaged)) => {
                            self.hang_up("the hub sent an impossible message".to_owned(), now);
                        }
                        outcome => self.fail_on(outcome),
                    }
                }
            }
            Err(Refusal::Secret(problem)) => self.fail_on(Err(FleetError::Secret { problem })),
            Err(refusal) => self.hang_up(format!("the hub {}", describe(&refusal)), now),
        }
    }

    fn hear(&mut self, message: Down, now: Duration) -> Result<(), FleetError> {
        let Contact::Connected(connection) = &mut self.contact else { return Ok(()) };
        match message {
            _ if connection.stage == Stage::Parting => {}
            Down::Refused(grounds) => self.take_refusal(grounds, now)?,
            Down::Job { job, recipe, notes, peer_timeout } => {
                connection.job = job;
                connection.stage = Stage::Unprepared;
                (connection.terms, connection.start, connection.seat) = (None, None, None);
                self.peer_timeout = peer_timeout.max(LEAST_PEER_TIMEOUT);
                self.take_job(recipe.into_vec(), notes.into_vec())?;
            }
            Down::Terms(header) => connection.terms = Some(decode(&header).map_err(MonitorError::from)?),
            Down::Stands(at) => {
                connection.stands = connection.stands.max(at.tick());
                connection.told.fullness = false;
                connection.seat.as_mut().map(|seat| seat.stand(at.tick())).transpose()?;
            }
            Down::Start { seating, tick, hub_began } => {
                connection.stands = connection.stands.max(tick);
                connection.told.fullness = false;
                connection.start = Some(Start { seating, tick, hub_began });
                connection.seat = None;
            }
            Down::Stop => {
                (connection.start, connection.seat) = (None, None);
                self.outputs.push_back(AgentOutput::Event(AgentEvent::Left));
            }
            Down::Poll(at) => connection.asked = connection.asked.into_iter().chain([at.tick()]).min(),
            Down::Resume => {
                connection.seat.as_mut().ok_or(MonitorError::Damaged)?.resume();
                connection.asked_for_a_word = true;
            }
            Down::Orders(orders) => connection.seat.as_mut().ok_or(MonitorError::Damaged)?.obey(orders)?,
            Down::Ping => connection.wire.say(Up::Pong),
            Down::Finish => self.part()?,
        }
        Ok(())
    }

    fn take_refusal(&mut self, grounds: Grounds, now: Duration) -> Result<(), FleetError> {
        match grounds {
            Grounds::NameInUse => Err(FleetError::NameInUse { name: self.setup.name.clone() }),
            Grounds::Version(oldest, newest) => Err(FleetError::Incompatible {
                problem: format!(
                    "it speaks version {VERSION} of the protocol, and the hub versions {oldest} to {newest}"
                ),
            }),
            Grounds::ForNow(problem) => {
                self.hang_up(format!("the hub refused: {problem}"), now);
                Ok(())
            }
        }
    }

    fn take_job(&mut self, recipe: Vec<u8>, notes: Vec<u8>) -> Result<(), FleetError> {
        if self.job.as_ref().is_some_and(|job| (&job.recipe, &job.notes) == (&recipe, &notes)) {
            return Ok(());
        }
        let monitor = self.build(&recipe)?;
        self.outputs.push_back(AgentOutput::Event(AgentEvent::Job { monitor: monitor.clone(), notes: notes.clone() }));
        self.job = Some(Job { recipe, notes, monitor });
        Ok(())
    }

    fn build(&self, recipe: &[u8]) -> Result<Monitor, FleetError> {
        let unreadable = || FleetError::Incompatible { problem: "the job needs a later release".to_owned() };
        let mut builder = decode(recipe).ok().and_then(Recipe::into_builder).ok_or_else(unreadable)?;
        for &(resource, limit) in &self.setup.limits {
            builder = builder.limit(resource, limit);
        }
        Ok(builder.build()?)
    }
}
