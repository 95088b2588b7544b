//! Snapshots as a library user meets them: each resume gives the right answers or a typed error.

mod harness;
mod refusals;
mod released;
mod saving;
