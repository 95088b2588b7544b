//! The sensors of one worker, slot by slot, with no I/O or timely.

use serde::{Deserialize, Serialize};

use super::delivery::Delivery;
use super::network::{Coin, Network, Scheme};
use crate::synopses::{Fuse, SynopsisError};

/// Adaptive sensors reconsider their ring after so many epochs,
const REVIEW_EPOCHS: u32 = 4;
/// if more than so many of their transmissions went unacknowledged.
const TOLERATED_SILENCES: u32 = 1;
/// Not all move at once, or neighbours would keep chasing each other.
const MOVE_PROBABILITY: f64 = 0.5;

/// A synopsis, and one bit for each sensor whose reading is in it. Only the measurements read the bits.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Load<S> {
    synopsis: S,
    sources: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Transmission<S> {
    sender: usize,
    ring: u32,
    /// The only listener, in a tree.
    parent: Option<usize>,
    load: Load<S>,
}

struct Sensor<S> {
    id: usize,
    ring: Option<u32>,
    parent: Option<usize>,
    load: Option<Load<S>>,
    awaits_acknowledgement: bool,
    /// Since the last review: its unacknowledged transmissions, and those it heard from each ring.
    silences: u32,
    heard: Vec<u32>,
}

impl<S: Fuse> Sensor<S> {
    fn absorb(&mut self, load: &Load<S>) -> Result<(), SynopsisError> {
        let Some(own) = &mut self.load else {
            self.load = Some(load.clone());
            return Ok(());
        };
        own.synopsis.fuse(&load.synopsis)?;
        for (ours, theirs) in own.sources.iter_mut().zip(&load.sources) {
            *ours |= theirs;
        }
        Ok(())
    }

    /// The ring just outside the one that it hears best, among its own and those further in.
    fn better_ring(&self, ring: u32, outermost: u32) -> u32 {
        let candidates = (2..=outermost.min(ring + 1)).filter(|&candidate| self.heard[candidate as usize - 1] > 0);
        let best = candidates.max_by_key(|&candidate| (self.heard[candidate as usize - 1], candidate == ring));
        best.unwrap_or(outermost.min(ring + 1))
    }
}

/// Worker `index` of `peers` has the sensors whose number leaves that remainder.
pub(super) struct Sensors<S> {
    network: Network,
    template: S,
    index: usize,
    peers: usize,
    slots: u32,
    /// A failed sensor is `None`.
    sensors: Vec<Option<Sensor<S>>>,
    epochs: u32,
    transmissions: u64,
    error: Option<SynopsisError>,
}

impl<S: Fuse> Sensors<S> {
    pub(super) fn new(network: Network, template: S, index: usize, peers: usize) -> Self {
        let field = &network.field;
        let slots = network.slots();
        let sensor = |id| Sensor {
            id,
            ring: field.rings()[id],
            parent: field.parent(id).filter(|_| network.scheme == Scheme::Tree),
            load: None,
            awaits_acknowledgement: false,
            silences: 0,
            heard: vec![0; slots as usize + 1],
        };
        let ids = (index..field.positions().len()).step_by(peers);
        let sensors = ids.map(|id| network.is_alive(id).then(|| sensor(id))).collect();
        Self { network, template, index, peers, slots, sensors, epochs: 0, transmissions: 0, error: None }
    }

    /// The slot after the last in which sensors transmit.
    pub(super) fn closing_slot(&self) -> u32 {
        self.slots
    }

    pub(super) fn handle_reading(&mut self, id: usize, reading: &S::Reading) {
        let count = self.network.field.positions().len();
        let known = SynopsisError::require(id < count, "a reading's sensor", "in the field", id as f64);
        let outcome = known.and_then(|()| {
            let Some(sensor) = &mut self.sensors[id / self.peers] else { return Ok(()) };
            let mut sources = vec![0; count.div_ceil(64)];
            sources[id / 64] = 1 << (id % 64);
            sensor.absorb(&Load { synopsis: self.template.generate(reading), sources })
        });
        self.error = self.error.take().or(outcome.err());
    }

    /// What is transmitted in `slot`, once for each worker that has a sensor in range.
    pub(super) fn transmit(&mut self, slot: u32) -> Vec<(usize, Transmission<S>)> {
        let mut sent = Vec::new();
        let floods = self.network.scheme == Scheme::Flood;
        for sensor in self.sensors.iter_mut().flatten() {
            let (Some(ring), Some(load)) = (sensor.ring, &sensor.load) else { continue };
            if ring == 0 || !(floods || ring == self.slots - slot) {
                continue;
            }
            self.transmissions += 1;
            // The base station is silent, so the first ring has nothing to overhear, and stays.
            sensor.awaits_acknowledgement = self.network.scheme == Scheme::AdaptiveRings && ring > 1;
            let mut workers: Vec<_> = self.network.field.neighbours(sensor.id).map(|id| id % self.peers).collect();
            workers.sort_unstable();
            workers.dedup();
            let transmission = || Transmission { sender: sensor.id, ring, parent: sensor.parent, load: load.clone() };
            sent.extend(workers.into_iter().map(|worker| (worker, transmission())));
        }
        sent
    }

    /// Lets the sensors in range hear what was transmitted in `slot`.
    pub(super) fn hear(&mut self, epoch: u64, slot: u32, mut transmissions: Vec<Transmission<S>>) {
        transmissions.sort_by_key(|transmission| transmission.sender);
        for Transmission { sender, ring, parent, load } in transmissions {
            let listens = |id: &usize| id % self.peers == self.index && parent.is_none_or(|parent| parent == *id);
            for id in self.network.field.neighbours(sender).filter(listens) {
                let Some(sensor) = &mut self.sensors[id / self.peers] else { continue };
                if self.network.is_lost(epoch, slot, sender, id) {
                    continue;
                }
                sensor.heard[ring as usize] = sensor.heard[ring as usize].saturating_add(1);
                if self.network.scheme == Scheme::Flood || sensor.ring < Some(ring) {
                    self.error = self.error.take().or(sensor.absorb(&load).err());
                } else if sensor.awaits_acknowledgement && sensor.ring > Some(ring) {
                    // The implicit acknowledgement: an inner sensor's synopsis already accounts for ours.
                    let covers = |own: &Load<S>| load.synopsis.covers(&own.synopsis);
                    sensor.awaits_acknowledgement = !sensor.load.as_ref().is_some_and(covers);
                }
            }
        }
    }

    /// Ends an epoch, and gives this worker's part of its outcome.
    pub(super) fn close(&mut self, epoch: u64) -> Result<Delivery<S>, SynopsisError> {
        let transmissions = std::mem::take(&mut self.transmissions);
        let mut part = Delivery { epoch, synopsis: None, sources: Vec::new(), transmissions, rings: Vec::new() };
        self.epochs = (self.epochs + 1) % REVIEW_EPOCHS;
        for sensor in self.sensors.iter_mut().flatten() {
            let (load, Some(ring)) = (sensor.load.take(), sensor.ring) else { continue };
            part.rings.push((sensor.id, ring));
            if let Some(Load { synopsis, sources }) = load.filter(|_| ring == 0) {
                part.sources = (0..64 * sources.len()).filter(|id| sources[id / 64] >> (id % 64) & 1 == 1).collect();
                part.synopsis = Some(synopsis);
            }
            sensor.silences += u32::from(std::mem::take(&mut sensor.awaits_acknowledgement));
            if self.epochs == 0 {
                let dares = self.network.flip(Coin::Move, &[epoch, sensor.id as u64], MOVE_PROBABILITY);
                if sensor.silences > TOLERATED_SILENCES && dares {
                    sensor.ring = Some(sensor.better_ring(ring, self.slots));
                }
                sensor.silences = 0;
                sensor.heard.fill(0);
            }
        }
        self.error.take().map_or(Ok(part), Err)
    }
}
