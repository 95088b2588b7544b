//! `geomon watch`: each change of some conditions.

use crate::failure::Failure;
use crate::flags::{MonitorArgs, MonitoredArgs, RunArgs};
use crate::job::{Alert, Ask};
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
    /// A SQL condition over aggregates; give several for several rules
    #[arg(long, value_name = "CONDITION", group = "conditions", allow_hyphen_values = true)]
    when: Vec<String>,
    /// In place of --when: group the window's rows --by key, and report only the keys that start or stop meeting this.
    /// It may use overall(...), which is over all keys
    #[arg(long, value_name = "CONDITION", group = "conditions", requires = "by", allow_hyphen_values = true)]
    having: Vec<String>,
    /// A rule's name, one for each --when or --having
    #[arg(long, value_name = "NAME")]
    name: Vec<String>,
    /// Fire only once the condition has held for this long: one for all rules, or one for each
    #[arg(long = "for", value_name = "D")]
    hold: Vec<String>,
    /// Once firing, stay so until this holds: one for all rules, or one for each
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    clear_when: Vec<String>,
    /// A rule's own window, in place of --window: one for all rules, or one for each
    #[arg(long, value_name = "N|TIME")]
    rule_window: Vec<String>,
    #[command(flatten)]
    monitor: MonitorArgs,
    #[command(flatten)]
    query: MonitoredArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub(crate) fn run(args: WatchArgs) -> Result<(), Failure> {
    let ask = Ask::Watch(args.alerts()?);
    let mut job = args.run.job(ask, Some(args.monitor), args.query.check()?)?;
    job.query.is_grouped = !args.having.is_empty();
    launch(job)
}

impl WatchArgs {
    /// The rules' conditions, and the flag that gave them.
    fn conditions(&self) -> (&[String], &'static str) {
        if self.having.is_empty() { (&self.when, "--when") } else { (&self.having, "--having") }
    }

    fn alerts(&self) -> Result<Vec<Alert>, Failure> {
        let (conditions, _) = self.conditions();
        let mut alerts = Vec::new();
        for (rule, when) in conditions.iter().enumerate() {
            let value = |flag, values| self.for_rule(flag, values, rule);
            // An empty name still asks for the field `rule`, which then shows the condition.
            let is_lone_and_empty = conditions.len() == 1 && self.name == [""];
            alerts.push(Alert {
                name: if is_lone_and_empty { Some(when.clone()) } else { value("--name", &self.name)? },
                when: when.clone(),
                hold: value("--for", &self.hold)?,
                clear_when: value("--clear-when", &self.clear_when)?,
                window: value("--rule-window", &self.rule_window)?,
            });
        }
        Ok(alerts)
    }

    /// The value of a repeated flag that belongs to one of the rules. An empty one is as good as none.
    fn for_rule(&self, flag: &str, values: &[String], rule: usize) -> Result<Option<String>, Failure> {
        let (conditions, condition_flag) = self.conditions();
        let rules = conditions.len();
        let value = match values {
            [] => None,
            [shared] if flag != "--name" => Some(shared),
            _ if values.len() == rules => values.get(rule),
            _ => {
                return Err(Failure::Invalid(format!(
                    "there are {} of {flag} for {rules} of {condition_flag}; give one for each",
                    values.len()
                )));
            }
        };
        Ok(value.filter(|value| !value.is_empty()).cloned())
    }
}
