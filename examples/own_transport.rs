//! A hub and three sites inside one program, joined by its own queues in place of sockets.
//!
//! The readings are synthetic. One pump's pressure jumps, and then that pump's link is cut.

use std::collections::VecDeque;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use geomon::fleet::{Agent, AgentOutput, Hub, HubEvent, HubOutput, Link, Rows};
use geomon::{Batch, Column, Event, Kind, Monitor, Rule, State, Tick, Window};

const SECRET: &str = "a long shared secret";
const JUMP: Tick = 100;
const CUT: Tick = 200;

/// An agent, and the bytes on their way to it.
struct Pump {
    agent: Agent,
    inbox: VecDeque<Vec<u8>>,
    is_reachable: bool,
}

impl Pump {
    /// Does what its agent asks. Returns whether there was anything.
    fn run(&mut self, link: Link, hub: &mut Hub, now: Duration) -> bool {
        for bytes in self.inbox.drain(..).filter(|_| self.is_reachable) {
            self.agent.receive(&bytes, now);
        }
        let Some(output) = self.agent.poll(now) else { return false };
        match output {
            AgentOutput::Dial if self.is_reachable => {
                hub.connect(link, now);
                self.agent.connect(now);
            }
            AgentOutput::Dial => self.agent.disconnect("the link is down", now),
            AgentOutput::Send(bytes) if self.is_reachable => hub.receive(link, &bytes, now),
            _ => {}
        }
        true
    }
}

/// Carries bytes until all are silent, and returns what the job has said.
fn settle(hub: &mut Hub, pumps: &mut [Pump], now: Duration) -> Vec<Event> {
    let mut events = Vec::new();
    let mut is_busy = true;
    while std::mem::take(&mut is_busy) {
        for (number, pump) in pumps.iter_mut().enumerate() {
            is_busy |= pump.run(Link::new(number), hub, now);
        }
        while let Some(output) = hub.poll(now) {
            is_busy = true;
            match output {
                HubOutput::Send(link, bytes) => pumps[link.number()].inbox.push_back(bytes),
                HubOutput::Event(HubEvent::Job(event)) => events.push(event),
                _ => {}
            }
        }
    }
    events
}

fn main() -> Result<(), Box<dyn Error>> {
    let monitor = Monitor::builder().rule(Rule::parse("avg(pressure) > 5")?).window(Window::Span(30));
    let monitor = monitor.tick_length(Duration::from_secs(1)).build()?;
    let mut hub = Hub::builder(&monitor).secret(SECRET).agents(3).build()?;
    let mut pumps = Vec::new();
    for name in ["north", "south", "west"] {
        pumps.push(Pump {
            agent: Agent::builder(name).secret(SECRET).build()?,
            inbox: VecDeque::new(),
            is_reachable: true,
        });
    }

    let columns: Arc<[_]> = [("pressure".to_owned(), Kind::Number)].into();
    let mut states = Vec::new();
    for tick in 0..300 {
        pumps[0].is_reachable = tick < CUT;
        for (number, pump) in pumps.iter_mut().enumerate() {
            let pressure = if number == 0 && tick >= JUMP { 400.0 } else { 2.0 };
            let batch = Batch::new(vec![tick], vec![0], vec![Column::Number(vec![pressure])]);
            pump.agent.feed(Rows::new(columns.clone(), batch))?;
            pump.agent.advance_to(tick + 1);
        }
        for event in settle(&mut hub, &mut pumps, Duration::from_secs(tick)) {
            match event {
                Event::Answer(answer) => {
                    println!("{}: {}, missing {:?}", answer.tick, answer.state, answer.missing);
                    states.push((answer.state, answer.partial));
                }
                Event::Membership { tick, agent, is_member, .. } => println!("{tick}: {agent} counts: {is_member}"),
                _ => {}
            }
        }
    }
    println!("{} bytes in all", hub.status().socket_bytes);

    // Losing the pump ends its alert, and the answer says so.
    assert_eq!(states, [(State::Ok, false), (State::Firing, false), (State::Ok, true)]);
    Ok(())
}
