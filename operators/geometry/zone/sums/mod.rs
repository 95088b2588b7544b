//! The part of a zone that limits the sums: as it is sent, as a site tests it, and as a proof covers it.

pub(in crate::geometry) mod centring;
pub(in crate::geometry) mod cover;
pub(in crate::geometry) mod cylinder;
pub(in crate::geometry) mod ruler;
