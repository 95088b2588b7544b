//! The synopses and their operators, through the public API, on seeded synthetic streams.

mod bounds;
mod combining;
mod encoding;
mod streams;
mod waves;
