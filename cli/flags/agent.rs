//! The flags of a fleet's agent.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::hub::{FLEET, parse_address};
use super::input::InputArgs;
use super::output::check_destinations;
use super::run::{RESUMING, parse_pace};
use crate::failure::Failure;
use crate::input::{InputOptions, Timing, parse_duration};
use crate::job::{Agency, Pace};

#[derive(clap::Args, Debug)]
pub(crate) struct AgentArgs {
    /// Take settings from a TOML file; flags given here win
    #[arg(long, value_name = "FILE")]
    job: Option<PathBuf>,
    /// Print only warnings and errors
    #[arg(long, short)]
    quiet: bool,
    /// The hub's address; set GEOMON_SECRET unless it is loopback
    #[arg(long, value_name = "HOST:PORT", value_parser = parse_address, help_heading = FLEET)]
    connect: String,
    /// This agent's name, which no other may have [default: the host's name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new(), help_heading = FLEET)]
    id: Option<String>,
    #[command(flatten)]
    input: InputArgs,
    /// Treat a live row whose time is more than this far ahead of this host's clock as bad
    #[arg(long, value_name = "D", default_value = "1m", value_parser = parse_duration, help_heading = "Live input")]
    max_ahead: Duration,
    /// Save the window and the place in each input in this folder, and resume from it
    #[arg(long, value_name = "DIR", help_heading = RESUMING)]
    checkpoint: Option<PathBuf>,
    /// The time between checkpoints, or about how many rows
    #[arg(long, value_name = "ROWS|TIME", default_value = "30s", requires = "checkpoint", value_parser = parse_pace, help_heading = RESUMING)]
    checkpoint_every: Pace,
}

impl AgentArgs {
    pub(crate) fn check(self) -> Result<Agency, Failure> {
        let Self { input, max_ahead, .. } = self;
        let reading = move |timing: &Timing| {
            let options = input.clone().check_for_agent(timing)?;
            let max_ahead = options.timing.is_timed().then_some(max_ahead);
            Ok(InputOptions { max_ahead, idles_by_own_clock: true, may_change_columns: true, ..options })
        };
        let agency = Agency {
            id: self.id.unwrap_or_else(host_name),
            hub: self.connect,
            reading: Arc::new(reading),
            checkpoint: self.checkpoint,
            pace: self.checkpoint_every,
            quiet: self.quiet,
        };
        check_destinations(&agency.provisional_input()?, &[])?;
        Ok(agency)
    }
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
