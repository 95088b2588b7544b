//! The `geomon` command.

mod checkpoint;
mod failure;
mod output;

fn main() {}
