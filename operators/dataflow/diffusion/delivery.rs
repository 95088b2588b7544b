//! The outcome of an epoch.

use serde::{Deserialize, Serialize};

/// What reached the base station in one epoch, and at what cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Delivery<S> {
    /// The timestamp of the readings.
    pub epoch: u64,
    /// The fusion of the readings that arrived, if any did.
    pub synopsis: Option<S>,
    /// The sensors whose readings arrived, in order. The simulation knows this; a real base station would not.
    pub sources: Vec<usize>,
    /// The broadcasts made by all sensors.
    pub transmissions: u64,
    /// Each live sensor that has a ring, in order, with its ring in this epoch.
    pub rings: Vec<(usize, u32)>,
}
