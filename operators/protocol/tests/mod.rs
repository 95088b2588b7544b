//! A monitor's protocol, in the simulator, against a slow recomputation.

mod answering;
pub(super) mod relay;
mod resuming;
mod sharing;
mod windows;
