//! The search for a good zone.

mod cells;
mod draft;
mod form;
pub(in crate::geometry) mod search;
pub(in crate::geometry) mod size;
mod spreads;
pub(in crate::geometry) mod traffic;
