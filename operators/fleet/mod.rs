//! A monitor over hosts that come and go: a [`Hub`], and [`Agent`]s that dial it.
//!
//! At every tick, each state is what a central evaluation gives over the rows of that tick's members. An agent that has
//! nothing to report sends only a heartbeat.
//!
//! Each end is a state machine that takes and gives bytes, with no socket, thread or clock of its own. [`Hub::serve`]
//! and [`Agent::join`] make timely operators of them, over TCP.
//!
//! ```
//! use std::time::Duration;
//!
//! use geomon::fleet::{Agent, AgentOutput, Hub, HubEvent, HubOutput, Link, Rows};
//! use geomon::{Batch, Column, Event, Kind, Monitor, Rule, State, Window};
//!
//! let monitor = Monitor::builder().rule(Rule::parse("avg(load) > 5")?).window(Window::Span(10)).build()?;
//! let mut hub = Hub::builder(&monitor).secret("a long shared secret").build()?;
//! let mut agent = Agent::builder("web1").secret("a long shared secret").build()?;
//!
//! let batch = Batch::new(vec![1, 2], vec![0, 0], vec![Column::Number(vec![1.0, 20.0])]);
//! agent.feed(Rows::new([("load".to_owned(), Kind::Number)].into(), batch))?;
//! agent.advance_to(3);
//!
//! let (link, now) = (Link::new(0), Duration::ZERO);
//! let mut states = Vec::new();
//! while states.len() < 2 {
//!     match agent.poll(now) {
//!         Some(AgentOutput::Dial) => {
//!             hub.connect(link, now);
//!             agent.connect(now);
//!         }
//!         Some(AgentOutput::Send(bytes)) => hub.receive(link, &bytes, now),
//!         _ => {}
//!     }
//!     match hub.poll(now) {
//!         Some(HubOutput::Send(_, bytes)) => agent.receive(&bytes, now),
//!         Some(HubOutput::Event(HubEvent::Job(Event::Answer(answer)))) => states.push((answer.tick, answer.state)),
//!         _ => {}
//!     }
//! }
//! assert_eq!(states, [(1, State::Ok), (2, State::Firing)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod agent;
mod error;
mod hub;
mod message;
mod operators;
mod recipe;
mod wire;

pub use agent::{Agent, AgentBuilder, AgentEvent, AgentOutput, Rows};
pub use error::FleetError;
pub use hub::{AgentStatus, Hub, HubBuilder, HubEvent, HubOutput, HubStatus, Link};
pub use operators::{AgentHandle, HubHandle};

#[cfg(test)]
mod tests;
