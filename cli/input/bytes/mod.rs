//! From a name on the command line to a buffer of UTF-8 (or Windows-1252) text.

pub(super) mod buffer;
pub(super) mod held;
pub(super) mod live;
pub(super) mod origin;
mod padding;
pub(super) mod rotated;
pub(super) mod trail;
pub(super) mod watch;
