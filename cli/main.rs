//! The `geomon` command.

mod failure;

fn main() {}
