//! Parquet and Arrow IPC files.
//!
//! `container` tells them by their content, `cursor` decodes the columns that are wanted, a `page` of rows at a time,
//! and `store` is what the rest of the reader sees.

mod container;
mod cursor;
mod guard;
mod page;
mod store;

pub(super) use container::{Content, content_of};
pub(super) use store::ColumnarFile;
