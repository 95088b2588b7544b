//! Timely and differential operators.

pub mod diffusion;
pub mod sketch;
