//! A monitor's protocol, in the simulator, against a slow recomputation.

mod answering;
mod resuming;
mod sharing;
