//! `geomon agent`: one host of a fleet.

use crate::failure::Failure;
use crate::flags::AgentArgs;
use crate::run::launch_agent;

pub(crate) const EXAMPLES: &str = "\
The job comes from the hub, and with it --time and the flags that spell it. Give those here only where this host differs.

Examples:
  geomon agent /var/log/nginx/access.log --follow --idle-timeout 5s --connect 10.0.0.1:7400 --checkpoint state
  geomon agent ewr.csv --id EWR --connect 127.0.0.1:7400";

pub(crate) fn run(args: AgentArgs) -> Result<(), Failure> {
    launch_agent(args.check()?)
}
