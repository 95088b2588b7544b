//! The `geomon` command.

mod checkpoint;
mod failure;
mod jobfile;
mod output;
mod report;
mod serve;

fn main() {}
