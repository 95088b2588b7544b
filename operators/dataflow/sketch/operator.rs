//! The sites and the coordinator as two operators, wired as the monitor's are.
//!
//! Only the notice of some rows' arrival travels under their timestamp. So when the coordinator's frontier passes a
//! tick, it knows the extent of all rows before it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::{Exchange, Pipeline};
use timely::dataflow::operators::CapabilitySet;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::progress::Antichain;

use super::Sketch;
use super::coordinator::Coordinator;
use super::round::{Arrival, Notice, Order};
use super::sites::Sites;
use crate::dataflow::monitor::{Packet, pack, unpack};
use crate::{Batch, Event, Tick};

/// The coordinator's events, which worker 0's sites emit among their own to keep them all in order.
type Said = Rc<RefCell<VecDeque<Vec<Event>>>>;

pub(super) fn build<'scope, D: Into<Arc<Batch>> + 'static>(
    batches: StreamVec<'scope, Tick, D>,
    sketch: &Sketch,
) -> StreamVec<'scope, Tick, Event> {
    let (worker, said) = (batches.scope().index(), Said::default());
    let mut builder = OperatorBuilder::new("SketchSites".to_owned(), batches.scope());
    let ((mut notices, to_coordinator), (mut events, output)) = (builder.new_output(), builder.new_output());
    let feeds = |port: usize| [(port, Antichain::from_elem(0))];
    let mut batches = builder.new_input_connection(batches, Pipeline, feeds(0));
    let by_address = Exchange::new(|(worker, _): &Packet| u64::from(*worker));
    let mut orders =
        builder.new_input_connection(coordinate(to_coordinator, sketch, said.clone()), by_address, feeds(1));

    let mut sites = Sites::new(sketch.job.clone());
    let mut parts = sketch.resumption.iter().flat_map(|past| past.snapshots.iter().map(move |part| (past, part)));
    // A failure is told in reply to the first order, and the job always has one.
    let mut health = parts.try_for_each(|(past, part)| sites.restore(part, |site| (past.worker_of)(site) == worker));
    let mut finished = false;
    builder.build(move |_| {
        move |_| {
            batches.for_each(|capability, batches| {
                let (batches, mut arrival) = (std::mem::take(batches), Arrival::default());
                if finished || health.is_err() {
                    return;
                }
                let timestamp = capability.least().copied().unwrap_or(0);
                health = batches.into_iter().try_for_each(|batch| sites.enter(batch.into(), timestamp, &mut arrival));
                if health.is_err() || arrival != Arrival::default() {
                    let notice = health.clone().map_or_else(Notice::Failed, |()| Notice::Arrival(arrival));
                    notices.activate().give(&capability, &mut vec![pack(worker, &notice)]);
                }
            });
            orders.for_each(|capability, packets| {
                let mut emit = |mut some: Vec<Event>| events.activate().give(&capability, &mut some);
                let mut reply =
                    |notice| notices.activate().give(&CapabilitySet::new(), &mut vec![pack(worker, &notice)]);
                for (_, bytes) in packets.drain(..) {
                    match (unpack(&bytes), health.clone()) {
                        (Ok(Order::Emit), _) => emit(said.borrow_mut().pop_front().unwrap_or_default()),
                        (Ok(Order::Finish), _) => {
                            finished = true;
                            emit(vec![Event::Finished]);
                        }
                        (Err(error), _) | (_, Err(error)) => reply(Notice::Failed(error)),
                        (Ok(Order::Save(ledger)), _) => emit(vec![Event::Snapshot(sites.save(ledger))]),
                        (Ok(Order::Open(round)), _) => reply(Notice::CheckIn(sites.open(&round))),
                    }
                }
            });
        }
    });
    output
}

/// Returns the orders.
fn coordinate<'scope>(
    notices: StreamVec<'scope, Tick, Packet>,
    sketch: &Sketch,
    said: Said,
) -> StreamVec<'scope, Tick, Packet> {
    let scope = notices.scope();
    let mut coordinator = (scope.index() == 0).then(|| Coordinator::new(sketch.job.clone(), scope.peers()));
    if let Some((coordinator, past)) = coordinator.as_mut().zip(sketch.resumption.as_ref()) {
        coordinator.restore(past.snapshots.iter().find_map(|part| part.coordinator.as_deref()));
    }
    let mut builder = OperatorBuilder::new("SketchCoordinator".to_owned(), scope);
    let (mut orders, to_sites) = builder.new_output();
    let mut notices = builder.new_input_connection(notices, Exchange::new(|_: &Packet| 0), []);
    builder.build(move |capabilities| {
        let mut held = capabilities.into_iter().next().filter(|_| coordinator.is_some());
        move |frontiers| {
            let mut heard = Vec::new();
            notices.for_each(|_, packets| heard.append(packets));
            let Some((coordinator, capability)) = coordinator.as_mut().zip(held.as_ref()) else { return };
            for (worker, bytes) in heard {
                coordinator.handle(worker as usize, unpack(&bytes).unwrap_or_else(Notice::Failed));
            }
            coordinator.poll(frontiers[0].frontier().first().copied(), &mut said.borrow_mut());
            for (worker, order) in coordinator.orders.drain(..) {
                // An order that ends in events holds the frontier back until they are out.
                match (&order, &mut vec![pack(worker, &order)]) {
                    (Order::Open(_), packet) => orders.activate().give(&CapabilitySet::new(), packet),
                    (_, packet) => orders.activate().give(capability, packet),
                }
            }
            match (coordinator.unanswered(), &mut held) {
                (Some(tick), Some(capability)) if *capability.time() < tick => capability.downgrade(&tick),
                (Some(_), _) => {}
                (None, _) => held = None,
            }
        }
    });
    to_sites
}
