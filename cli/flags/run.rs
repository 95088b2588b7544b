//! The flags that say how a job runs and where its answers go.

use std::path::PathBuf;
use std::time::Duration;

use geomon::Strategy;

use super::choices::strategy_parser;
use super::cluster::{CLUSTER, ClusterArgs};
use super::output::{DestinationArgs, OUTPUT, check_destinations};
use crate::failure::Failure;
use crate::input::{FilePattern, InputOptions, Siting, estimate_sites, parse_duration};
use crate::job::{Ask, Job, Pace, Query, Saving};

pub(super) const RESUMING: &str = "Resuming";

/// For the commands that monitor.
#[derive(clap::Args, Clone, Debug)]
pub(crate) struct MonitorArgs {
    /// How sites decide when to speak
    #[arg(long, default_value = "auto", value_parser = strategy_parser())]
    strategy: Strategy,
    /// Also compute every answer centrally, and fail on any difference
    #[arg(long)]
    verify: bool,
    /// Write one self-contained page of plots
    #[arg(long, value_name = "FILE.html", help_heading = OUTPUT)]
    report: Option<PathBuf>,
}

#[derive(clap::Args, Clone, Debug)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    destinations: DestinationArgs,
    /// Save state in this folder, and resume from it
    #[arg(long, value_name = "DIR", help_heading = RESUMING)]
    checkpoint: Option<PathBuf>,
    /// About how many rows, over all processes, lie between checkpoints; or a time such as 30s
    #[arg(long, value_name = "ROWS|TIME", default_value = "500000", requires = "checkpoint", value_parser = parse_pace, help_heading = RESUMING)]
    checkpoint_every: Pace,
    /// Resume even if the rules, thresholds, strategy, reference or inputs have changed, and keep the windows and alarms
    #[arg(long, help_heading = RESUMING)]
    allow_changes: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// On live input, how long a process may gather ticks before it checks in
    #[arg(long, value_name = "D", default_value = "1s", value_parser = parse_duration, help_heading = CLUSTER)]
    max_delay: Duration,
}

pub(super) fn parse_pace(text: &str) -> Result<Pace, String> {
    let pace = match text.trim().parse() {
        Ok(rows) => Pace::Rows(rows),
        Err(_) if text.trim().ends_with(char::is_alphabetic) => Pace::Time(parse_duration(text)?),
        Err(_) => return Err("give a number of rows, or a time such as 30s".into()),
    };
    match pace {
        Pace::Rows(0) | Pace::Time(Duration::ZERO) => Err("it cannot be 0".into()),
        _ => Ok(pace),
    }
}

impl RunArgs {
    /// `monitor` is given for all but a sketch.
    pub(crate) fn job(
        mut self,
        ask: Ask,
        monitor: Option<MonitorArgs>,
        (query, input): (Query, InputOptions),
    ) -> Result<Job, Failure> {
        let verify = monitor.as_ref().is_some_and(|monitor| monitor.verify);
        if verify && self.checkpoint.is_some() {
            let problem = "--verify needs every row from the start, so it cannot go with --checkpoint";
            return Err(Failure::Invalid(problem.into()));
        }
        self.cluster.expect_sites(|| starting_sites(&query.labelling.siting, &input));
        let placement = self.cluster.check()?;
        let strategy = monitor.as_ref().map(|monitor| monitor.strategy);
        let destinations = self.destinations.check(&ask, false, monitor.and_then(|monitor| monitor.report))?;
        let written = destinations.files();
        check_destinations(&input, if placement.seat.process == 0 { &written } else { &[] })?;
        let saving = self.checkpoint.map(|folder| Saving {
            folder,
            pace: Some(self.checkpoint_every),
            allows_changes: self.allow_changes,
        });
        let max_delay = self.max_delay;
        Ok(Job { ask, strategy, verify, query, input, destinations, saving, placement, max_delay, hosting: None })
    }
}

/// About how many sites a job has from its start. Each input is taken to have at least one.
fn starting_sites(siting: &Siting, input: &InputOptions) -> usize {
    let inputs = input.files.iter().map(|path| FilePattern::count(path)).sum();
    match siting {
        Siting::InTurn(sites) => *sites as usize,
        Siting::Column(name) => estimate_sites(input, name).unwrap_or(0).max(inputs),
        Siting::Inputs | Siting::One(_) => inputs,
    }
}
