//! The frozen reader of the checkpoints of release 0.1.0, which turns them into the present types.

mod convert;
mod layout;
mod lists;

#[cfg(test)]
pub(crate) use convert::reading_of;
pub(crate) use convert::{Columns, Version1};
