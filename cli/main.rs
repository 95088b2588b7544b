//! The `geomon` command.

mod checkpoint;
mod failure;

fn main() {}
