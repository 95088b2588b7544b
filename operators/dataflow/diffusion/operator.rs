//! The timely operator that runs an epoch of the network for each timestamp.

use std::collections::BTreeMap;

use timely::ExchangeData;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::{Exchange, Pipeline};
use timely::dataflow::operators::{Capability, ConnectLoop, Enter, Leave, LoopVariable, OkErr, Operator};
use timely::order::Product;

use super::delivery::Delivery;
use super::network::Network;
use super::sensors::{Sensors, Transmission};
use crate::synopses::{Fuse, SynopsisError};

/// One record on worker 0 for each epoch that has readings.
pub type Deliveries<'scope, S> = StreamVec<'scope, u64, Result<Delivery<S>, SynopsisError>>;

/// Carries `(sensor, reading)` records to the base station of a [`Network`].
pub trait Diffuse<'scope, R> {
    /// Runs one epoch for each timestamp, with synopses that `template` generates.
    ///
    /// Sensors are spread over the workers, and each slot of an epoch is one turn of a loop. The result does not
    /// depend on the number of workers. A reading from outside the field, or a refused fusion, fails its epoch.
    ///
    /// ```
    /// use geomon::dataflow::diffusion::{Diffuse, Field, Network, Scheme};
    /// use geomon::synopses::{Accuracy, FlajoletMartin, Item};
    /// use geomon::timely::dataflow::operators::{Inspect, vec::ToStream};
    ///
    /// let network = Network::new(Field::random(100, None, 1)?, Scheme::Rings).loss(0.1)?;
    /// let count = FlajoletMartin::new(Accuracy::default())?;
    /// geomon::timely::example(move |scope| {
    ///     (0..100).map(|sensor| (sensor, Item::from(sensor))).to_stream(scope).diffuse(network, count).inspect(|epoch| {
    ///         let arrived = epoch.as_ref().unwrap().synopsis.as_ref().unwrap();
    ///         assert!(arrived.estimate().value > 85.0);
    ///     });
    /// });
    /// # Ok::<(), geomon::synopses::SynopsisError>(())
    /// ```
    fn diffuse<S>(self, network: Network, template: S) -> Deliveries<'scope, S>
    where
        S: Fuse<Reading = R> + ExchangeData;
}

/// An epoch, and a slot within it.
type Time = Product<u64, u32>;
type Vectors<D> = CapacityContainerBuilder<Vec<D>>;
/// A worker, an epoch, and a reading; without one it only wakes the worker, whose sensors may have to relay.
type Dealt<R> = (usize, u64, Option<(usize, R)>);
/// A worker, and an epoch, a slot and what was transmitted in it.
type Radio<S> = (usize, (u64, u32, Transmission<S>));
/// An epoch, a worker, and its part of the outcome.
type Part<S> = (u64, usize, Result<Delivery<S>, SynopsisError>);

impl<'scope, R: ExchangeData + Clone> Diffuse<'scope, R> for StreamVec<'scope, u64, (usize, R)> {
    fn diffuse<S>(self, network: Network, template: S) -> Deliveries<'scope, S>
    where
        S: Fuse<Reading = R> + ExchangeData,
    {
        let outer = self.scope();
        let sensors = Sensors::new(network, template, outer.index(), outer.peers());
        let readings = deal(self);
        gather(outer.iterative::<u32, _, _>(|inner| {
            let (next_slot, heard) = inner.loop_variable(1);
            let (sent, parts) =
                run_slots(readings.enter(inner), heard, sensors).ok_err::<Vec<_>, _, Vec<_>, _, _>(|event| event);
            sent.connect_loop(next_slot);
            parts.leave(outer)
        }))
    }
}

fn deal<R: 'static>(readings: StreamVec<'_, u64, (usize, R)>) -> StreamVec<'_, u64, Dealt<R>> {
    let peers = readings.scope().peers();
    readings.unary::<Vectors<_>, _, _, _>(Pipeline, "DiffuseDeal", |_, _| {
        move |input, output| {
            input.for_each(|capability, readings| {
                let Some(capability) = capability.retain_least(output.output_index()) else { return };
                let epoch = *capability.time();
                let mut session = output.session(&capability);
                session.give_iterator(readings.drain(..).map(|reading| (reading.0 % peers, epoch, Some(reading))));
                session.give_iterator((0..peers).map(|worker| (worker, epoch, None)));
            });
        }
    })
}

/// Runs the epochs one after another, since adaptive rings carry over, and each slot once the last is heard.
fn run_slots<'scope, S>(
    readings: StreamVec<'scope, Time, Dealt<S::Reading>>,
    heard: StreamVec<'scope, Time, Radio<S>>,
    mut sensors: Sensors<S>,
) -> StreamVec<'scope, Time, Result<Radio<S>, Part<S>>>
where
    S: Fuse<Reading: ExchangeData + Clone> + ExchangeData,
{
    let worker = readings.scope().index();
    let to_sensor = Exchange::new(|dealt: &Dealt<S::Reading>| dealt.0 as u64);
    let to_listener = Exchange::new(|radio: &Radio<S>| radio.0 as u64);
    readings.binary_frontier::<_, Vectors<_>, _, _, _, _>(heard, to_sensor, to_listener, "Diffuse", |_, _| {
        let mut epochs = BTreeMap::<u64, (Capability<Time>, Vec<(usize, S::Reading)>)>::new();
        let mut in_air = BTreeMap::<(u64, u32), Vec<Transmission<S>>>::new();
        move |(readings, readings_frontier), (heard, heard_frontier), output| {
            readings.for_each(|capability, dealt| {
                for (_, epoch, reading) in dealt.drain(..) {
                    let start = || (capability.delayed(&Product::new(epoch, 0), output.output_index()), Vec::new());
                    epochs.entry(epoch).or_insert_with(start).1.extend(reading);
                }
            });
            heard.for_each(|_, radio| {
                for (_, (epoch, slot, sent)) in radio.drain(..) {
                    in_air.entry((epoch, slot)).or_default().push(sent);
                }
            });
            while let Some(mut entry) = epochs.first_entry() {
                let (capability, readings) = entry.get_mut();
                let now @ Product { outer: epoch, inner: slot } = *capability.time();
                if readings_frontier.less_equal(&now) || heard_frontier.less_equal(&now) {
                    break;
                }
                for (sensor, reading) in readings.drain(..) {
                    sensors.handle_reading(sensor, &reading);
                }
                if let Some(last) = slot.checked_sub(1) {
                    sensors.hear(epoch, last, in_air.remove(&(epoch, last)).unwrap_or_default());
                }
                if slot == sensors.closing_slot() {
                    output.session(&*capability).give(Err((epoch, worker, sensors.close(epoch))));
                    entry.remove();
                } else {
                    let sent = sensors.transmit(slot).into_iter().map(|(to, sent)| Ok((to, (epoch, slot, sent))));
                    output.session(&*capability).give_iterator(sent);
                    capability.downgrade(&Product::new(epoch, slot + 1));
                }
            }
        }
    })
}

fn gather<S: ExchangeData + Clone>(parts: StreamVec<'_, u64, Part<S>>) -> Deliveries<'_, S> {
    parts.unary_frontier::<Vectors<_>, _, _, _>(Exchange::new(|_| 0), "DiffuseGather", |_, _| {
        let mut epochs = BTreeMap::new();
        move |(input, frontier), output| {
            input.for_each(|capability, parts: &mut Vec<Part<S>>| {
                for (epoch, worker, part) in parts.drain(..) {
                    let start = || (capability.delayed(&epoch, output.output_index()), BTreeMap::new());
                    epochs.entry(epoch).or_insert_with(start).1.insert(worker, part);
                }
            });
            while let Some(entry) = epochs.first_entry().filter(|entry| !frontier.less_equal(entry.key())) {
                let (epoch, (capability, parts)) = entry.remove_entry();
                output.session(&capability).give(join(epoch, parts.into_values()));
            }
        }
    })
}

fn join<S>(
    epoch: u64,
    parts: impl Iterator<Item = Result<Delivery<S>, SynopsisError>>,
) -> Result<Delivery<S>, SynopsisError> {
    let mut whole = Delivery { epoch, synopsis: None, sources: Vec::new(), transmissions: 0, rings: Vec::new() };
    for part in parts {
        let part = part?;
        whole.synopsis = whole.synopsis.or(part.synopsis);
        whole.sources.extend(part.sources);
        whole.transmissions += part.transmissions;
        whole.rings.extend(part.rings);
    }
    whole.rings.sort_unstable();
    Ok(whole)
}
