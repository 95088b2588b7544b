//! One synthetic row.

use crate::Tick;

/// Every value is a multiple of this, so that a recomputation can be exact in integers.
pub(super) const GRAIN: f64 = 1.0 / (1u64 << 38) as f64;

#[derive(Clone, Debug)]
pub(crate) struct Reading {
    pub(crate) tick: Tick,
    pub(crate) site: u64,
    pub(crate) key: u64,
    pub(crate) x: f64,
    /// Sometimes NULL.
    pub(crate) y: f64,
    /// Categories.
    pub(crate) p: u8,
    pub(crate) q: u8,
}
