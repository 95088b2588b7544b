//! What a checkpoint is on disk. Nothing here knows what runs: `run` saves and restores, and the types that run convert
//! themselves to and from these.

pub(crate) mod receipt;
pub(crate) mod record_position;
pub(crate) mod store;
pub(crate) mod stored;
mod stored_posts;
mod stored_rows;
pub(crate) mod text_mark;
pub(crate) mod text_position;
pub(crate) mod version_1;
