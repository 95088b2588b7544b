//! The synopses and their operators, through the public API, on seeded synthetic streams.

mod bounds;
mod combining;
mod diffusion;
mod encoding;
mod operator;
#[cfg(feature = "abomonation")]
mod plain_data;
mod streams;
mod waves;
