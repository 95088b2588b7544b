//! A field with a routing scheme and seeded faults.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::field::Field;
use crate::synopses::{Random, SynopsisError, mix};

/// Rings beyond the field's outermost into which adaptive rings may grow, as they route around failed sensors.
const SPARE_RINGS: u32 = 3;

/// How synopses travel to the base station.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Scheme {
    /// Each sensor transmits once, and only its parent listens. One lost message loses a subtree.
    Tree,
    /// Each sensor transmits once, from the outermost ring inward, and all in range in inner rings listen.
    Rings,
    /// Rings, but a sensor that seldom overhears its synopsis being passed on moves to a better ring.
    AdaptiveRings,
    /// Every sensor transmits in every round, for one round more than there are rings, and all in range listen.
    Flood,
}

/// A simulated radio network. Every fault is a function of the seed, so runs repeat on any number of workers.
#[derive(Clone, Debug)]
#[must_use]
pub struct Network {
    pub(super) field: Arc<Field>,
    pub(super) scheme: Scheme,
    loss: f64,
    failure: f64,
    seed: u64,
}

/// Keeps the coins for different purposes independent.
#[derive(Clone, Copy)]
pub(super) enum Coin {
    Loss,
    Failure,
    Move,
}

impl Network {
    /// A network with no faults, and seed 0.
    pub fn new(field: impl Into<Arc<Field>>, scheme: Scheme) -> Self {
        Self { field: field.into(), scheme, loss: 0.0, failure: 0.0, seed: 0 }
    }

    /// Each listener misses each transmission with this probability, independently.
    pub fn loss(self, loss: f64) -> Result<Self, SynopsisError> {
        check_probability("the link loss", loss).map(|()| Self { loss, ..self })
    }

    /// Each sensor but the base station fails for good with this probability, just after the routes are laid.
    pub fn failure(self, failure: f64) -> Result<Self, SynopsisError> {
        check_probability("the share of failed sensors", failure).map(|()| Self { failure, ..self })
    }

    /// Chooses the faults.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Whether the field has this sensor and it has not failed.
    pub fn is_alive(&self, sensor: usize) -> bool {
        let survives = || sensor == self.field.base() || !self.flip(Coin::Failure, &[sensor as u64], self.failure);
        sensor < self.field.positions().len() && survives()
    }

    pub(super) fn is_lost(&self, epoch: u64, slot: u32, sender: usize, listener: usize) -> bool {
        self.flip(Coin::Loss, &[epoch, slot.into(), sender as u64, listener as u64], self.loss)
    }

    pub(super) fn flip(&self, coin: Coin, occasion: &[u64], probability: f64) -> bool {
        let purpose = Random::new(self.seed).bits() ^ coin as u64;
        Random::new(occasion.iter().fold(purpose, |state, part| mix(state) ^ part)).unit() <= probability
    }

    /// The slots of an epoch in which sensors transmit. Ring `r` has the `r`th from the end.
    pub(super) fn slots(&self) -> u32 {
        let outermost = self.field.rings().iter().flatten().copied().max().unwrap_or(0);
        match self.scheme {
            Scheme::Tree | Scheme::Rings => outermost,
            Scheme::AdaptiveRings => outermost + SPARE_RINGS,
            Scheme::Flood => outermost + 1,
        }
    }
}

fn check_probability(name: &str, probability: f64) -> Result<(), SynopsisError> {
    SynopsisError::require((0.0..=1.0).contains(&probability), name, "from 0 to 1", probability)
}
