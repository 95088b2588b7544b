//! The `geomon` command.
//!
//! `commands` and `flags` turn the command line into a `job`, which is a plain description. `run` carries it out: rows
//! come from `input`, go through the library's operator, and their answers go to each `sink`. `checkpoint` is what is
//! kept on disk in between runs. `output` and `report` write lines and pages, for every command.

mod checkpoint;
mod commands;
mod failure;
mod flags;
mod input;
mod job;
mod output;
mod report;
mod run;
mod sink;
mod sync;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::commands::{agent, bench, compare, demo, diffuse, serve, sketch, track, watch};
use crate::failure::Failure;

/// With many keys, a tenth of the time would be the system allocator's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Exact alerts on statistics of data spread over many sites, without shipping the data
#[derive(Parser)]
#[command(name = "geomon", version, after_help = EXAMPLES)]
enum Command {
    /// Replay a year of New York flights, and alert when departure delays stop predicting arrival delays
    Demo(demo::DemoArgs),
    /// Print each change of a condition, exactly
    #[command(after_help = watch::EXAMPLES)]
    Watch(watch::WatchArgs),
    /// Print a value that is within an error at every tick
    #[command(after_help = track::EXAMPLES)]
    Track(track::TrackArgs),
    /// Be the hub of a fleet: watch or track over agents that come and go
    #[command(after_help = serve::EXAMPLES)]
    Serve(serve::ServeArgs),
    /// Read this host's rows for a fleet's hub
    #[command(after_help = agent::EXAMPLES)]
    Agent(flags::AgentArgs),
    /// Print what each strategy costs for a value and some thresholds
    #[command(after_help = compare::EXAMPLES)]
    Compare(compare::CompareArgs),
    /// Print a count, a join size, a hot list or a sample from small synopses, with bounds
    #[command(after_help = sketch::EXAMPLES)]
    Sketch(sketch::SketchArgs),
    /// Simulate aggregation over a lossy sensor network
    #[command(after_help = diffuse::EXAMPLES)]
    Diffuse(diffuse::DiffuseArgs),
    /// Measure throughput, alert delay and bytes on synthetic rows, beside other ways to get the same alerts
    #[command(after_help = bench::EXAMPLES)]
    Bench(bench::BenchArgs),
    /// Print a script of completions for a shell
    #[command(after_help = "Example:\n  geomon completions bash > ~/.local/share/bash-completion/completions/geomon")]
    Completions { shell: clap_complete::Shell },
}

const EXAMPLES: &str = "\
Examples:
  geomon demo
  geomon watch flights.csv.gz --site origin --time time --window 7d --when \"corr(dep_delay, arr_delay) < 0.85\"
  geomon watch --help";

fn run() -> Result<(), Failure> {
    let mut definition = Command::command();
    let typed: Vec<_> = std::env::args_os().collect();
    match Command::parse_from(flags::jobfile::expand(typed.clone(), &definition)?) {
        Command::Demo(args) => demo::run(args),
        Command::Watch(args) => watch::run(args),
        Command::Track(args) => track::run(args),
        Command::Serve(args) => serve::run(args, typed, definition),
        Command::Agent(args) => agent::run(args),
        Command::Compare(args) => compare::run(&args),
        Command::Sketch(args) => sketch::run(args),
        Command::Diffuse(args) => diffuse::run(&args),
        Command::Bench(args) => bench::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut definition, "geomon", &mut script);
            std::io::stdout().write_all(&script).map_err(|error| match error.kind() {
                std::io::ErrorKind::BrokenPipe => Failure::OutputClosed,
                _ => Failure::Io(format!("cannot write the script: {error}")),
            })
        }
    }
}

fn main() -> ExitCode {
    match run() {
        Ok(()) | Err(Failure::OutputClosed) => ExitCode::SUCCESS,
        Err(failure) => {
            output::tell(&format!("error: {failure}"));
            failure.status().into()
        }
    }
}
