//! Durable names: texts that say what is computed, under which a snapshot stores state.
//!
//! Snapshots hold these texts, so the name of a computation must stay the same in every release, and a computation
//! that changes must get a new name. Equal names mean equal values. The converse is only an aim, since a name that is
//! not recognised costs no more than a window that has to fill again.

mod canonical;
mod phrase;
pub(super) mod series;

#[cfg(test)]
mod tests;
