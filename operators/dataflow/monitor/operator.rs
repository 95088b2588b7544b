//! The two operators that run the protocol: one hosts each worker's sites, and one is the hub on worker 0.
//!
//! ```text
//!    rows --> Sites --notices, exchanged--> Coordinator
//!  events <--'  ^-------orders, exchanged-------'
//! ```
//!
//! Rounds travel under no capability, so they cause no progress traffic, and the edge back needs no new timestamp.
//! The output's frontier is right all the same: the coordinator holds a capability at the first unanswered tick.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use serde::Serialize;
use serde_bytes::ByteBuf;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::{Exchange, Pipeline};
use timely::dataflow::operators::CapabilitySet;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::progress::Antichain;

use super::config::Monitor;
use crate::Tick;
use crate::protocol::conductor::Conductor;
use crate::protocol::event::{Event, MonitorError, Snapshot};
use crate::protocol::host::Host;
use crate::protocol::round::{Notice, Order, WIRE_VERSION};

/// A worker, and bytes for it or from it.
pub(crate) type Packet = (u32, ByteBuf);

pub(crate) fn pack(worker: usize, message: &impl Serialize) -> Packet {
    (worker as u32, postcard::to_extend(message, vec![WIRE_VERSION]).unwrap_or_default().into())
}

pub(crate) fn unpack<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, MonitorError> {
    bytes.strip_prefix(&[WIRE_VERSION]).and_then(|body| postcard::from_bytes(body).ok()).ok_or(MonitorError::Damaged)
}

/// `feed` enters some records of one timestamp, and says whether one of them asks the job to halt.
pub(super) fn build<'scope, D: 'static>(
    rows: Stream<'scope, Tick, Vec<D>>,
    monitor: &Monitor,
    mut feed: impl FnMut(&mut Host, Tick, &mut Vec<D>) -> Result<bool, MonitorError> + 'static,
) -> Stream<'scope, Tick, Vec<Event>> {
    let (scope, direct) = (rows.scope(), || Antichain::from_elem(0));
    let worker = scope.index();
    let mut builder = OperatorBuilder::new("Sites".to_owned(), scope);
    let (mut notices, notice_stream) = builder.new_output::<Vec<Packet>>();
    let (mut events, event_stream) = builder.new_output::<Vec<Event>>();
    // Worker 0's host emits the hub's events with its own, which keeps them all in order.
    let said = Rc::new(RefCell::new(VecDeque::new()));
    let order_stream = coordinator(notice_stream, monitor, said.clone());
    let mut rows = builder.new_input_connection(rows, Pipeline, [(0, direct())]);
    let mut orders =
        builder.new_input_connection(order_stream, Exchange::new(|packet: &Packet| packet.0.into()), [(1, direct())]);

    let mut host = Host::new(monitor.job.clone());
    let restored = monitor.resumption.as_ref().map_or(Ok(()), |past| {
        past.snapshots.iter().try_for_each(|part| host.restore(part, |site| (past.worker_of)(site) == worker))
    });
    let (mut unsent, mut running): (Vec<_>, _) =
        (restored.clone().err().map(Notice::Failed).into_iter().collect(), restored.is_ok());
    builder.build(move |_| {
        move |_| {
            let mut notify = |outcome: Result<Option<Notice>, MonitorError>| {
                let is_ok = outcome.is_ok();
                unsent.extend(outcome.unwrap_or_else(|error| Some(Notice::Failed(error))));
                is_ok
            };
            rows.for_each(|capability, records| {
                let timestamp = capability.least().copied().unwrap_or(0);
                running =
                    running && notify(feed(&mut host, timestamp, records).map(|halts| halts.then_some(Notice::Halt)));
                records.clear();
            });
            orders.for_each(|capability, packets| {
                for (_, bytes) in packets.drain(..) {
                    let check_in = match unpack(&bytes) {
                        Ok(Order::Finish) => {
                            events.activate().give(&capability, &mut vec![Event::Finished]);
                            running = false;
                            continue;
                        }
                        Ok(Order::Emit) => {
                            events.activate().give(&capability, &mut said.borrow_mut().pop_front().unwrap_or_default());
                            continue;
                        }
                        _ if !running => continue,
                        Ok(Order::Save(coordinator)) => {
                            let snapshot = Snapshot { coordinator, ..host.save() };
                            events.activate().give(&capability, &mut vec![Event::Snapshot(snapshot)]);
                            continue;
                        }
                        Ok(Order::Open { until }) => host.open(until),
                        Ok(Order::Continue(directives)) => host.resume(&directives),
                        Err(error) => Err(error),
                    };
                    running = notify(check_in.map(|check_in| Some(Notice::CheckIn(check_in))));
                }
            });
            let mut packets = unsent.drain(..).map(|notice| pack(worker, &notice)).collect();
            notices.activate().give(&CapabilitySet::new(), &mut packets);
        }
    });
    event_stream
}

/// Returns the orders. The events that it has to emit go into `said`.
fn coordinator<'scope>(
    notices: Stream<'scope, Tick, Vec<Packet>>,
    monitor: &Monitor,
    said: Rc<RefCell<VecDeque<Vec<Event>>>>,
) -> Stream<'scope, Tick, Vec<Packet>> {
    let scope = notices.scope();
    let mut builder = OperatorBuilder::new("Coordinator".to_owned(), scope);
    let (mut orders, order_stream) = builder.new_output::<Vec<Packet>>();
    // No row stops at this input, but its frontier is that of the rows on all workers.
    let mut notices = builder.new_input_connection(notices, Exchange::new(|_: &Packet| 0), []);

    let saved =
        monitor.resumption.as_ref().map(|past| past.snapshots.iter().find_map(|part| part.coordinator.as_deref()));
    let conductor = (scope.index() == 0).then(|| Conductor::new(monitor.job.clone(), scope.peers(), saved));
    builder.build(move |capabilities| {
        let mut running = conductor.map(|conductor| (conductor, capabilities));
        move |frontiers| {
            notices.for_each(|_, packets| {
                for (worker, bytes) in packets.drain(..) {
                    if let Some((conductor, _)) = &mut running {
                        conductor.handle(worker as usize, unpack(&bytes).unwrap_or_else(Notice::Failed));
                    }
                }
            });
            let Some((conductor, capabilities)) = &mut running else { return };
            let frontier = frontiers[0].frontier().first().copied();
            let mut orders = orders.activate();
            for (worker, order) in &conductor.poll(frontier, &mut said.borrow_mut()) {
                let mut packet = vec![pack(*worker, order)];
                // What makes a host emit an event has to hold the frontier back until it has.
                if matches!(order, Order::Open { .. } | Order::Continue(_)) {
                    orders.give(&CapabilitySet::new(), &mut packet);
                } else {
                    orders.give(&capabilities[0], &mut packet);
                }
            }
            match conductor.unanswered() {
                Some(tick) => {
                    capabilities.iter_mut().filter(|held| *held.time() < tick).for_each(|held| held.downgrade(&tick))
                }
                None => running = None,
            }
        }
    });
    order_stream
}
