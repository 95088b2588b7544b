//! The flags of a fleet's hub, but for its rules.

use std::path::PathBuf;
use std::time::Duration;

use geomon::Strategy;

use super::monitored::MonitoredArgs;
use super::output::{DestinationArgs, OUTPUT, check_destinations};
use super::run::RESUMING;
use super::time::TimeArgs;
use crate::failure::Failure;
use crate::input::parse_duration;
use crate::job::{Ask, Hosting, Job, Placement, Saving};

pub(super) const FLEET: &str = "Fleet";
/// Heartbeats come three times as often, and any shorter time would lose agents to the scheduler's whims.
const LEAST_PEER_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(clap::Args, Debug)]
pub(crate) struct HubArgs {
    /// Where agents dial; set GEOMON_SECRET unless it is loopback
    #[arg(long, value_name = "HOST:PORT", value_parser = parse_address, help_heading = FLEET)]
    listen: String,
    /// Give no answer until this many agents have joined, and end once all their inputs have
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = FLEET)]
    agents: Option<u32>,
    /// How long an agent may be unreachable, or hold the rest back, before it stops counting
    #[arg(long, value_name = "D", default_value = "30s", value_parser = parse_peer_timeout, help_heading = FLEET)]
    peer_timeout: Duration,
    /// How long answers go on naming a lost agent as missing
    #[arg(long, value_name = "D", default_value = "1d", value_parser = parse_duration, help_heading = FLEET)]
    forget_after: Duration,
    /// How many agents the hub takes [default: 10000, or as many as its limit on open files allows]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = FLEET)]
    max_agents: Option<u32>,
    #[command(flatten)]
    query: MonitoredArgs<TimeArgs>,
    /// Write one self-contained page of plots at the end
    #[arg(long, value_name = "FILE.html", help_heading = OUTPUT)]
    report: Option<PathBuf>,
    #[command(flatten)]
    destinations: DestinationArgs,
    /// Save the alarms and the members in this folder before each line, and resume from it
    #[arg(long, value_name = "DIR", help_heading = RESUMING)]
    checkpoint: Option<PathBuf>,
    /// Resume even if the rules, thresholds or reference have changed, and keep the alarms
    #[arg(long, help_heading = RESUMING)]
    allow_changes: bool,
}

/// Resolves nothing, since a name may appear only when its host does.
pub(super) fn parse_address(text: &str) -> Result<String, String> {
    match text.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok() => Ok(text.into()),
        _ => Err("give a host and a port, as in 10.0.0.1:7400".into()),
    }
}

fn parse_peer_timeout(text: &str) -> Result<Duration, String> {
    let timeout = parse_duration(text)?;
    if timeout < LEAST_PEER_TIMEOUT { Err(format!("the least is {LEAST_PEER_TIMEOUT:?}")) } else { Ok(timeout) }
}

impl HubArgs {
    pub(crate) fn job(self, ask: Ask) -> Result<Job, Failure> {
        if let Some((agents, most)) = self.agents.zip(self.max_agents).filter(|(agents, most)| agents > most) {
            return Err(Failure::Invalid(format!("--agents {agents} is more than --max-agents {most}")));
        }
        let (query, input) = self.query.check()?;
        let destinations = self.destinations.check(&ask, true, self.report)?;
        check_destinations(&input, &destinations.files())?;
        let hosting = Hosting {
            listen: self.listen,
            agents: self.agents.map(|agents| agents as usize),
            peer_timeout: self.peer_timeout,
            forget_after: self.forget_after,
            max_agents: self.max_agents.map(|agents| agents as usize),
        };
        let saving = self.checkpoint.map(|folder| Saving { folder, pace: None, allows_changes: self.allow_changes });
        Ok(Job {
            ask,
            strategy: Some(Strategy::Auto),
            verify: false,
            query,
            input,
            destinations,
            saving,
            placement: Placement::alone(),
            max_delay: Duration::ZERO,
            hosting: Some(hosting),
        })
    }
}
