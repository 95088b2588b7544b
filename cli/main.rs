//! The `geomon` command.

mod failure;
mod input;

fn main() {}
