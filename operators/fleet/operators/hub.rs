//! A hub as a source of events.

use std::cell::{Cell, RefCell};
use std::net::TcpListener;
use std::rc::Rc;
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::{Scope, Stream};
use timely::scheduling::Activator;

use super::alarm::Alarm;
use crate::Tick;
use crate::dataflow::monitor::Monitor;
use crate::fleet::error::FleetError;
use crate::fleet::hub::{Hub, HubEvent, HubOutput, HubStatus, Link};
use crate::job::{Amendment, Event};
use crate::net::{Signal, Switchboard};

/// Steers a [serving](Hub::serve) hub, from its worker's thread and between that worker's steps.
#[derive(Clone)]
pub struct HubHandle {
    hub: Rc<RefCell<Hub>>,
    awaits_saving: Rc<Cell<bool>>,
    activator: Activator,
}

impl fmt::Debug for HubHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HubHandle").finish_non_exhaustive()
    }
}

impl HubHandle {
    /// Says that the last snapshot is stored. A hub that is [saving](crate::fleet::HubBuilder::saving) emits and sends
    /// nothing after a snapshot until this is called.
    pub fn confirm_saved(&self) {
        self.awaits_saving.set(false);
        self.activator.activate();
    }

    /// See [`Hub::change`].
    pub fn change(&self, monitor: &Monitor, notes: Vec<u8>) -> Result<Vec<Amendment>, FleetError> {
        self.activator.activate();
        self.hub.borrow_mut().change(monitor, notes)
    }

    /// See [`Hub::halt`].
    pub fn halt(&self) {
        self.activator.activate();
        self.hub.borrow_mut().halt();
    }

    /// See [`Hub::status`].
    pub fn status(&self) -> HubStatus {
        self.hub.borrow().status()
    }
}

impl Hub {
    /// Serves the agents that connect to a listener, as an operator on this worker alone. The stream's frontier is the
    /// first tick that may yet have an answer, and it ends after [`Event::Finished`].
    ///
    /// If ticks have a length, the hub [knows the present](Self::set_present) by the system's clock, with the
    /// [epoch](crate::MonitorBuilder::epoch) as the start of 1970.
    ///
    /// ```
    /// use geomon::fleet::Hub;
    /// use geomon::timely::dataflow::operators::Inspect;
    /// use geomon::{Monitor, Rule};
    ///
    /// let monitor = Monitor::builder().rule(Rule::parse("avg(load) > 5")?).build()?;
    /// let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    /// geomon::timely::example(move |scope| {
    ///     let hub = Hub::builder(&monitor).build().expect("the settings make sense");
    ///     let (events, handle) = hub.serve(scope, listener).expect("a thread can be started");
    ///     events.inspect(|event| println!("{event:?}"));
    ///     handle.halt();
    /// });
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn serve<'scope>(
        self,
        scope: Scope<'scope, Tick>,
        listener: TcpListener,
    ) -> io::Result<(Stream<'scope, Tick, Vec<HubEvent>>, HubHandle)> {
        let mut builder = OperatorBuilder::new("Hub".to_owned(), scope);
        let (mut output, stream) = builder.new_output::<Vec<HubEvent>>();
        let address = builder.operator_info().address;
        let waker = scope.worker().sync_activator_for(address.to_vec());
        let sockets = Switchboard::listening(listener, move || _ = waker.activate());
        let activator = scope.activator_for(address);
        let handle =
            HubHandle { hub: Rc::new(RefCell::new(self)), awaits_saving: Rc::default(), activator: activator.clone() };

        // The operator is built even after an error, as its scope would otherwise be left unfinished.
        let (sockets, outcome) = sockets.map_or_else(|error| (None, Err(error)), |sockets| (Some(sockets), Ok(())));
        let server = sockets.map(|sockets| Server { handle: handle.clone(), sockets, alarm: Alarm::new(activator) });
        builder.build(move |capabilities| {
            let mut running = server.zip(capabilities.into_iter().next());
            move |_| {
                let Some((server, capability)) = &mut running else { return };
                let mut events = server.run();
                let until = events.iter().rev().find_map(answered_until);
                let is_over = matches!(events.last(), Some(HubEvent::Job(Event::Finished)));
                output.activate().give(&*capability, &mut events);
                match until {
                    _ if is_over => running = None,
                    Some(until) if until > *capability.time() => capability.downgrade(&until),
                    _ => {}
                }
            }
        });
        outcome.map(|()| (stream, handle))
    }
}

fn answered_until(event: &HubEvent) -> Option<Tick> {
    if let HubEvent::Job(Event::Progress { until, .. }) = event { Some(*until) } else { None }
}

struct Server {
    handle: HubHandle,
    sockets: Switchboard,
    alarm: Alarm,
}

impl Server {
    /// Passes bytes between the sockets and the hub, up to its next snapshot.
    fn run(&mut self) -> Vec<HubEvent> {
        let HubHandle { hub, awaits_saving, .. } = &self.handle;
        let hub = &mut *hub.borrow_mut();
        let now = self.alarm.now();
        if let Some(tick) = hub.tick_at(SystemTime::UNIX_EPOCH.elapsed().unwrap_or(Duration::ZERO)) {
            hub.set_present(tick);
        }
        let mut events = Vec::new();
        for signal in self.sockets.signals() {
            match signal {
                Signal::Opened(number) => hub.connect(Link::new(number), now),
                Signal::Received(number, bytes) => hub.receive(Link::new(number), &bytes, now),
                Signal::Closed(number, _) => hub.disconnect(Link::new(number), now),
                Signal::Failed(error) => {
                    events.push(HubEvent::Notice { agent: None, problem: format!("cannot be accepted: {error}") })
                }
            }
        }
        while !awaits_saving.get()
            && let Some(output) = hub.poll(now)
        {
            match output {
                HubOutput::Send(link, bytes) => self.sockets.send(link.number(), bytes),
                HubOutput::Close(link) => self.sockets.close(link.number()),
                HubOutput::Event(event) => {
                    awaits_saving.set(matches!(event, HubEvent::Job(Event::Snapshot(_))));
                    events.push(event);
                }
            }
        }
        self.alarm.set(hub.deadline().filter(|_| !awaits_saving.get()));
        events
    }
}
