//! Each kind of synopsis, as a sketch uses it.

pub(super) mod distinct;
pub(super) mod join;
pub(super) mod own;
pub(super) mod sum;
pub(super) mod whole;
