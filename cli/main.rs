//! The `geomon` command.

mod checkpoint;
mod failure;
mod output;
mod report;
mod serve;

fn main() {}
