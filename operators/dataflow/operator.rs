//! The two operators that run any protocol in rounds: one is each worker's follower, and one the driver on worker 0.
//!
//! ```text
//!    rows --> Follower --notices, exchanged--> Driver
//!  events <--'  ^--------orders, exchanged-------'
//! ```
//!
//! Where keys are spread over workers, followers also send parcels straight to each other.
//!
//! Rounds travel under no capability, so they cause no progress traffic, and the edge back needs no new timestamp.
//! The output's frontier is right all the same: the driver holds a capability at the first unanswered tick.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use differential_dataflow::Collection;
use serde::Serialize;
use serde_bytes::ByteBuf;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::{Exchange, Pipeline};
use timely::dataflow::operators::CapabilitySet;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::progress::Antichain;
use timely::scheduling::Activator;

use super::time::{Ticked, tick_of};
use crate::Tick;
use crate::job::{Event, MonitorError};
use crate::protocol::rounds::{Driver, Follower, Mailbox, Notice, Protocol, Response, pack, unpack};
use crate::snapshot::Resumption;

/// The follower's outputs.
const NOTICES: usize = 0;
const EVENTS: usize = 1;
/// A timer waits no less than this, so that it cannot spin, and no more, so that no clock can overflow.
const SHORTEST_WAIT: Duration = Duration::from_millis(1);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// Only this crate implements its operators' traits, so that they can gain methods.
pub trait Sealed {}

impl<T: Ticked, C> Sealed for Stream<'_, T, C> {}

impl<T: Ticked, C> Sealed for Collection<'_, T, C> {}

/// A worker, and bytes for it or from it.
type Packet = (u32, ByteBuf);

fn packet(worker: usize, message: &impl Serialize) -> Packet {
    (worker as u32, pack(message).into())
}

/// Runs a job over a stream. `feed` gives a host some records of one timestamp, and says whether they ask it to halt.
pub(super) fn in_rounds<'scope, T: Ticked, P: Protocol, D: 'static>(
    rows: Stream<'scope, T, Vec<D>>,
    job: &Arc<P>,
    resumption: Option<Arc<Resumption>>,
    mut feed: impl FnMut(&mut P::Host, Tick, &mut Vec<D>) -> Result<bool, MonitorError> + 'static,
) -> Stream<'scope, T, Vec<Event>> {
    let scope = rows.scope();
    let worker = scope.index();
    let mut builder = OperatorBuilder::new("Follower".to_owned(), scope);
    let (mut notices, notice_stream) = builder.new_output::<Vec<Packet>>();
    let (mut events, event_stream) = builder.new_output::<Vec<Event>>();
    let (mut parcels_out, parcel_stream) = builder.new_output::<Vec<Packet>>();
    let mailbox = Rc::new(RefCell::new(Mailbox::default()));
    let order_stream = drive(notice_stream, job, resumption.clone(), mailbox.clone());
    let leading_to = |output| [(output, Antichain::from_elem(T::Summary::default()))];
    let mut rows = builder.new_input_connection(rows, Pipeline, leading_to(NOTICES));
    let by_address = || Exchange::new(|&(worker, _): &Packet| worker.into());
    let mut orders = builder.new_input_connection(order_stream, by_address(), leading_to(EVENTS));
    let mut parcels_in = builder.new_input_connection(parcel_stream, by_address(), []);

    let mut follower = Follower::new(job.clone(), resumption, worker, scope.peers());
    let mut unsent = vec![follower.greet()];
    builder.build(move |_| {
        move |_| {
            let mut obey = |(_, bytes): Packet| {
                match unpack(&bytes).map(|order| follower.obey(order, &mut mailbox.borrow_mut())) {
                    Ok(Response::Nothing) => {}
                    Ok(Response::Notice(notice)) => unsent.push(notice),
                    Ok(Response::Events(said)) => return Some(said),
                    Err(error) => unsent.push(follower.fail(error)),
                }
                None
            };
            orders.for_each(|capability, packets| {
                for mut said in packets.drain(..).filter_map(&mut obey) {
                    events.activate().give(&capability, &mut said);
                }
            });
            // A parcel gives no events.
            parcels_in.for_each(|_, packets| packets.drain(..).for_each(|packet| _ = obey(packet)));
            for (worker, parcel) in follower.take_parcels() {
                parcels_out.activate().give(&CapabilitySet::new(), &mut vec![packet(worker, &parcel)]);
            }
            // Rows that are left in the channel hold the frontier back, so no epoch can open without them.
            if !follower.is_waiting() {
                rows.for_each(|capability, records| {
                    let timestamp = tick_of(&capability);
                    unsent.extend(follower.feed(|host| feed(host, timestamp, records)));
                    records.clear();
                });
            }
            let mut packets = unsent.drain(..).map(|notice| packet(worker, &notice)).collect();
            notices.activate().give(&CapabilitySet::new(), &mut packets);
        }
    });
    event_stream
}

/// Returns the orders.
fn drive<'scope, T: Ticked, P: Protocol>(
    notices: Stream<'scope, T, Vec<Packet>>,
    job: &Arc<P>,
    resumption: Option<Arc<Resumption>>,
    mailbox: Rc<RefCell<Mailbox>>,
) -> Stream<'scope, T, Vec<Packet>> {
    let scope = notices.scope();
    let mut builder = OperatorBuilder::new("Driver".to_owned(), scope);
    let (mut orders, order_stream) = builder.new_output::<Vec<Packet>>();
    // No row stops at this input, but its frontier is that of the rows on all workers.
    let mut notices = builder.new_input_connection(notices, Exchange::new(|_: &Packet| 0), []);

    let saving = job.settings().saving;
    let activator = scope.activator_for(builder.operator_info().address);
    let mut timer = saving.interval.map(|interval| Timer::new(interval, activator));
    let driver = (scope.index() == 0).then(|| Driver::new(job.clone(), resumption, scope.peers(), saving));
    builder.build(move |capabilities| {
        let mut running = driver.zip(capabilities.into_iter().next());
        move |frontiers| {
            let mut heard = Vec::new();
            notices.for_each(|_, packets| heard.append(packets));
            let Some((driver, capability)) = &mut running else { return };
            for (worker, bytes) in heard {
                driver.hear(worker as usize, unpack(&bytes).unwrap_or_else(Notice::Failed));
            }
            if timer.as_mut().is_some_and(Timer::has_rung) {
                driver.request_save();
            }

            let frontier = frontiers[0].frontier().first().map(T::to_tick);
            let mut orders = orders.activate();
            for (worker, order) in driver.poll(frontier, &mut mailbox.borrow_mut()) {
                let mut packets = vec![packet(worker, &order)];
                if order.gives_events() {
                    orders.give(&*capability, &mut packets);
                } else {
                    orders.give(&CapabilitySet::new(), &mut packets);
                }
            }
            match driver.unanswered().map(T::from_tick) {
                Some(time) if time > *capability.time() => capability.downgrade(&time),
                Some(_) => {}
                None => running = None,
            }
        }
    });
    order_stream
}

/// Rings at intervals, and wakes its operator to hear it.
struct Timer {
    interval: Duration,
    activator: Activator,
    last_rung: Instant,
    /// When the wake-up that has been asked for is due.
    wakes_at: Option<Instant>,
}

impl Timer {
    fn new(interval: Duration, activator: Activator) -> Self {
        Self { interval, activator, last_rung: Instant::now(), wakes_at: None }
    }

    fn has_rung(&mut self) -> bool {
        let now = Instant::now();
        let has_rung = now - self.last_rung >= self.interval;
        if has_rung {
            self.last_rung = now;
        }
        if self.wakes_at.is_none_or(|due| due <= now) {
            let wait = self.interval.saturating_sub(now - self.last_rung).clamp(SHORTEST_WAIT, LONGEST_WAIT);
            self.wakes_at = Some(now + wait);
            self.activator.activate_after(wait);
        }
        has_rung
    }
}
