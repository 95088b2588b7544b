//! `geomon watch`: each change of some conditions.

use geomon::Rule;

use crate::failure::Failure;
use crate::job::query_args::{QueryArgs, setting};
use crate::job::run_args::{MonitorArgs, RunArgs};
use crate::job::source::Embedded;
use crate::job::{Engine, Job};
use crate::report::recorder::Guide;

pub(crate) const EXAMPLES: &str = "\
Examples:
  geomon watch flights.csv.gz --site origin --time time --window 7d --when \"corr(dep_delay, arr_delay) < 0.85\"
  geomon watch flights.csv.gz --site origin --time time --window 1d --by carrier --for 6h \\
      --when \"quantile_disc(arr_delay, 0.9) > 120\" --clear-when \"quantile_disc(arr_delay, 0.9) < 60\"
  geomon watch --job alerts.toml";

#[derive(clap::Args, Debug)]
pub(crate) struct WatchArgs {
    /// A SQL condition over aggregates; give several for several rules
    #[arg(long, value_name = "CONDITION", required = true, allow_hyphen_values = true)]
    pub(crate) when: Vec<String>,
    /// A rule's name, one for each --when
    #[arg(long, value_name = "NAME")]
    pub(crate) name: Vec<String>,
    /// Fire only once the condition has held for this long: one for all rules, or one for each
    #[arg(long = "for", value_name = "D")]
    pub(crate) hold: Vec<String>,
    /// Once firing, stay so until this holds: one for all rules, or one for each
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    pub(crate) clear_when: Vec<String>,
    #[command(flatten)]
    pub(crate) monitor: MonitorArgs,
    #[command(flatten)]
    pub(crate) query: QueryArgs,
    #[command(flatten)]
    pub(crate) run: RunArgs,
}

pub(crate) fn run(args: WatchArgs) -> Result<(), Failure> {
    job(args, None)?.run()
}

/// The value of a repeated flag that belongs to one of the rules. An empty one is as good as none.
fn for_rule<'a>(flag: &str, values: &'a [String], rule: usize, rules: usize) -> Result<Option<&'a str>, Failure> {
    let value = match values {
        [] => None,
        [shared] if flag != "--name" => Some(shared),
        _ if values.len() == rules => values.get(rule),
        _ => {
            return Err(Failure::Invalid(format!(
                "there are {} of {flag} for {rules} of --when; give one for each",
                values.len()
            )));
        }
    };
    Ok(value.map(String::as_str).filter(|value| !value.is_empty()))
}

pub(crate) fn job(args: WatchArgs, embedded: Option<Embedded>) -> Result<Job, Failure> {
    let WatchArgs { when, name, hold, clear_when, monitor: options, query, run } = args;
    let (mut builder, mut names) = (options.apply(&run, query.builder()?)?, Vec::new());
    for (index, condition) in when.iter().enumerate() {
        let mut rule = Rule::new(query.expr("--when", condition)?);
        if let Some(period) = for_rule("--for", &hold, index, when.len())? {
            rule = rule.hold_for(query.input.span("--for", period)?);
        }
        if let Some(clear) = for_rule("--clear-when", &clear_when, index, when.len())? {
            rule = rule.clear_when(query.expr("--clear-when", clear)?);
        }
        names.push(for_rule("--name", &name, index, when.len())?.unwrap_or(condition).to_owned());
        builder = builder.rule(rule);
    }
    let monitor = builder.build()?;
    let listed = |flag, values: &[String]| setting(flag, (!values.is_empty()).then(|| values.join("; ")));
    let own = [
        setting("the command", Some("watch")),
        listed("--when", &when),
        listed("--name", &name),
        listed("--for", &hold),
        listed("--clear-when", &clear_when),
    ];
    Ok(Job {
        rules: names
            .into_iter()
            .enumerate()
            .map(|(index, name)| (name, Guide::Thresholds(monitor.thresholds(index))))
            .collect(),
        engine: Engine::Watch(monitor),
        settings: [&own[..], &options.settings()].concat(),
        names_rules: when.len() > 1 || !name.is_empty(),
        report: options.report,
        query,
        run,
        embedded,
    })
}
