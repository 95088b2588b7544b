//! Synopsis diffusion: aggregation over a simulated lossy sensor network. See [`Diffuse`].

mod delivery;
mod field;
mod network;
mod operator;
mod sensors;

pub use delivery::Delivery;
pub use field::Field;
pub use network::{Network, Scheme};
pub use operator::{Deliveries, Diffuse};
