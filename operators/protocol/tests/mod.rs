//! A monitor's protocol, in the simulator, against a slow recomputation.

mod answering;
mod matrices;
pub(super) mod relay;
mod resuming;
mod sharing;
mod windows;
