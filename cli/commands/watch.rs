//! `geomon watch`: each change of some conditions.

use crate::failure::Failure;
use crate::flags::{AlertArgs, MonitorArgs, MonitoredArgs, RunArgs};
use crate::job::Ask;
use crate::run::launch;

pub(crate) const EXAMPLES: &str = "\
Examples:
  geomon watch flights.csv.gz --site origin --time time --window 7d --when \"corr(dep_delay, arr_delay) < 0.85\"
  geomon watch flights.csv.gz --site origin --time time --window 1d --by carrier --for 6h \\
      --when \"quantile_disc(arr_delay, 0.9) > 120\" --clear-when \"quantile_disc(arr_delay, 0.9) < 60\"
  geomon watch flights.csv.gz --site carrier --time time --window 30d --by \"origin, dest\" \\
      --having \"count(*) >= 400 AND avg(arr_delay) > overall(avg(arr_delay)) + 12\"
  geomon watch flights.csv.gz --site origin --time time --window 1d --step 1h --warm-up 8d \\
      --when \"sum(distance) < 0.8 * ago('7d', sum(distance))\"
  geomon watch flights.csv.gz --site origin --time time --window 7d --reference january.csv \\
      --when \"psi(ntile_of(arr_delay, 10), reference(ntile_of(arr_delay, 10))) > 0.25\"
  geomon watch --job alerts.toml";

#[derive(clap::Args, Debug)]
#[command(group = clap::ArgGroup::new("conditions").required(true))]
pub(crate) struct WatchArgs {
    #[command(flatten)]
    alerts: AlertArgs,
    #[command(flatten)]
    monitor: MonitorArgs,
    #[command(flatten)]
    query: MonitoredArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub(crate) fn run(args: WatchArgs) -> Result<(), Failure> {
    let ask = Ask::Watch(args.alerts.check()?);
    let mut job = args.run.job(ask, Some(args.monitor), args.query.check()?)?;
    job.query.is_grouped = args.alerts.are_grouped();
    launch(job)
}
