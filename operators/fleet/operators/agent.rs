//! An agent as an operator on rows.

use std::cell::{Cell, RefCell};
use std::net::ToSocketAddrs;
use std::rc::Rc;
use std::{fmt, io};

use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::scheduling::Activator;

use super::alarm::Alarm;
use crate::Tick;
use crate::fleet::agent::{Agent, AgentEvent, AgentOutput, Rows};
use crate::job::Snapshot;
use crate::net::{Signal, Switchboard};

/// Steers an agent that has [joined](Agent::join) a dataflow, from its worker's thread and between that worker's steps.
#[derive(Clone)]
pub struct AgentHandle {
    agent: Rc<RefCell<Agent>>,
    socket_bytes: Rc<Cell<u64>>,
    activator: Activator,
}

impl fmt::Debug for AgentHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentHandle").finish_non_exhaustive()
    }
}

impl AgentHandle {
    /// See [`Agent::wants_rows`]. It changes only in a step of the worker.
    pub fn wants_rows(&self) -> bool {
        self.agent.borrow().wants_rows()
    }

    /// See [`Agent::set_notes`].
    pub fn set_notes(&self, notes: Vec<u8>) {
        self.activator.activate();
        self.agent.borrow_mut().set_notes(notes);
    }

    /// See [`Agent::count_rejected`].
    pub fn count_rejected(&self, rows: u64) {
        self.agent.borrow_mut().count_rejected(rows);
    }

    /// See [`Agent::kept_until`].
    pub fn kept_until(&self) -> Tick {
        self.agent.borrow().kept_until()
    }

    /// See [`Agent::snapshot`].
    pub fn snapshot(&self) -> Option<Snapshot> {
        self.agent.borrow_mut().snapshot()
    }

    /// All that has crossed its connections, either way.
    pub fn socket_bytes(&self) -> u64 {
        self.socket_bytes.get()
    }

    /// See [`Agent::halt`].
    pub fn halt(&self) {
        self.activator.activate();
        self.agent.borrow_mut().halt();
    }
}

impl Agent {
    /// Takes this worker's rows, and dials the hub at an address. It advances with the input's frontier, and its input
    /// ends with the stream. Its events are all at timestamp 0, and end after the agent has failed or finished.
    ///
    /// ```
    /// use geomon::fleet::{Agent, Rows};
    /// use geomon::timely::dataflow::operators::{Inspect, vec::ToStream};
    ///
    /// let hub = std::net::TcpListener::bind("127.0.0.1:0")?;
    /// let address = hub.local_addr()?;
    /// geomon::timely::example(move |scope| {
    ///     let agent = Agent::builder("web1").build().expect("the name is valid");
    ///     let rows = Vec::<Rows>::new().to_stream(scope);
    ///     let (events, handle) = agent.join(rows, address).expect("a thread can be started");
    ///     events.inspect(|event| println!("{event:?}"));
    ///     handle.halt();
    /// });
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn join<'scope>(
        self,
        rows: Stream<'scope, Tick, Vec<Rows>>,
        address: impl ToSocketAddrs + Send + 'static,
    ) -> io::Result<(Stream<'scope, Tick, Vec<AgentEvent>>, AgentHandle)> {
        let scope = rows.scope();
        let mut builder = OperatorBuilder::new("Agent".to_owned(), scope);
        let (mut output, stream) = builder.new_output::<Vec<AgentEvent>>();
        let mut rows = builder.new_input_connection(rows, Pipeline, []);
        let operator = builder.operator_info().address;
        let waker = scope.worker().sync_activator_for(operator.to_vec());
        let sockets = Switchboard::dialling(address, move || _ = waker.activate());
        let activator = scope.activator_for(operator);
        let handle = AgentHandle {
            agent: Rc::new(RefCell::new(self)),
            socket_bytes: Rc::default(),
            activator: activator.clone(),
        };

        // The operator is built even after an error, as its scope would otherwise be left unfinished.
        let (sockets, outcome) = sockets.map_or_else(|error| (None, Err(error)), |sockets| (Some(sockets), Ok(())));
        let client = sockets.map(|sockets| Client {
            handle: handle.clone(),
            sockets,
            connection: None,
            alarm: Alarm::new(activator),
        });
        builder.build(move |capabilities| {
            let mut running = client.zip(capabilities.into_iter().next());
            move |frontiers| {
                let mut fed = Vec::new();
                rows.for_each(|_, rows| fed.append(rows));
                let Some((client, capability)) = &mut running else { return };
                let mut events = client.run(fed, frontiers[0].frontier().first().copied());
                let is_over = matches!(events.last(), Some(AgentEvent::Failed(_) | AgentEvent::Finished));
                output.activate().give(&*capability, &mut events);
                if is_over {
                    running = None;
                }
            }
        });
        outcome.map(|()| (stream, handle))
    }
}

struct Client {
    handle: AgentHandle,
    sockets: Switchboard,
    connection: Option<usize>,
    alarm: Alarm,
}

impl Client {
    fn run(&mut self, fed: Vec<Rows>, frontier: Option<Tick>) -> Vec<AgentEvent> {
        let agent = &mut *self.handle.agent.borrow_mut();
        if let Err(error) = fed.into_iter().try_for_each(|rows| agent.feed(rows)) {
            return vec![AgentEvent::Failed(error.into())];
        }
        match frontier {
            Some(tick) => agent.advance_to(tick),
            None => agent.end_input(),
        }
        let now = self.alarm.now();
        let count = |bytes: &[u8]| self.handle.socket_bytes.update(|total| total + bytes.len() as u64);
        for signal in self.sockets.signals() {
            match signal {
                Signal::Opened(number) => {
                    self.connection = Some(number);
                    agent.connect(now);
                }
                Signal::Received(number, _) | Signal::Closed(number, _) if self.connection != Some(number) => {}
                Signal::Received(_, bytes) => {
                    count(&bytes);
                    agent.receive(&bytes, now);
                }
                Signal::Closed(_, error) | Signal::Failed(error) => agent.disconnect(error, now),
            }
        }
        let mut events = Vec::new();
        while let Some(output) = agent.poll(now) {
            match (output, self.connection) {
                (AgentOutput::Dial, _) => self.sockets.dial(),
                (AgentOutput::Send(bytes), Some(number)) => {
                    count(&bytes);
                    self.sockets.send(number, bytes);
                }
                (AgentOutput::Close, Some(number)) => {
                    self.connection = None;
                    self.sockets.close(number);
                }
                (AgentOutput::Event(event), _) => events.push(event),
                (AgentOutput::Send(_) | AgentOutput::Close, None) => {}
            }
        }
        self.alarm.set(agent.deadline());
        events
    }
}
