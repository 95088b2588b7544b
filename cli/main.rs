//! The `geomon` command.

mod checkpoint;
mod failure;
mod output;
mod serve;

fn main() {}
