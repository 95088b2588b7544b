//! The `geomon` command.

mod commands;
#[allow(dead_code)]
mod failure;
mod jobfile;
mod output;
mod report;
mod serve;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Aggregation over a lossy sensor network
    Diffuse(commands::diffuse::DiffuseArgs),
}

fn main() -> ExitCode {
    let Command::Diffuse(args) = Command::parse();
    match commands::diffuse::run(&args) {
        Ok((lines, _)) => lines.iter().for_each(|line| println!("{}", serde_json::json!(line))),
        Err(failure) => {
            eprintln!("error: {failure}");
            return failure.status().into();
        }
    }
    ExitCode::SUCCESS
}
