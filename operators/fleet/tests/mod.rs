//! Hubs and agents in a simulated world, with no sockets or clock.

mod behaviour;
mod storms;
mod world;
