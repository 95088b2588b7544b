//! The flags that say what a monitor is asked: conditions to watch, or a value to track.

use geomon::Tolerance;

use super::webhook::{DELIVERY, parse_labels};
use crate::failure::Failure;
use crate::job::{Alert, Labels, Tracked};

#[derive(clap::Args, Debug)]
pub(crate) struct AlertArgs {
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
    /// A rule's own label, or a JSON object of several: one for all rules, or one for each
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_labels, help_heading = DELIVERY)]
    rule_labels: Vec<Labels>,
}

impl AlertArgs {
    pub(crate) fn are_grouped(&self) -> bool {
        !self.having.is_empty()
    }

    /// The rules' conditions, and the flag that gave them.
    fn conditions(&self) -> (&[String], &'static str) {
        if self.having.is_empty() { (&self.when, "--when") } else { (&self.having, "--having") }
    }

    pub(crate) fn check(&self) -> Result<Vec<Alert>, Failure> {
        let (conditions, _) = self.conditions();
        let mut alerts = Vec::new();
        for (rule, when) in conditions.iter().enumerate() {
            // An empty value is as good as none.
            let value = |flag, values: &[String]| {
                self.for_rule(flag, values, rule).map(|value| value.filter(|value| !value.is_empty()))
            };
            // An empty name still asks for the field `rule`, which then shows the condition.
            let is_lone_and_empty = conditions.len() == 1 && self.name == [""];
            alerts.push(Alert {
                name: if is_lone_and_empty { Some(when.clone()) } else { value("--name", &self.name)? },
                when: when.clone(),
                hold: value("--for", &self.hold)?,
                clear_when: value("--clear-when", &self.clear_when)?,
                window: value("--rule-window", &self.rule_window)?,
                labels: self.for_rule("--rule-labels", &self.rule_labels, rule)?.unwrap_or_default(),
            });
        }
        Ok(alerts)
    }

    /// The value of a repeated flag that belongs to one of the rules.
    fn for_rule<T: Clone>(&self, flag: &str, values: &[T], rule: usize) -> Result<Option<T>, Failure> {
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
        Ok(value.cloned())
    }
}

#[derive(clap::Args, Debug)]
pub(crate) struct TrackedArgs {
    /// A SQL expression over aggregates
    #[arg(long, value_name = "EXPRESSION", requires = "error", allow_hyphen_values = true)]
    value: Option<String>,
    /// How far the last printed value may be from the true one
    #[arg(long, value_name = "E", group = "error", requires = "value")]
    abs_error: Option<f64>,
    /// The same, as a share of the true value
    #[arg(long, value_name = "R", group = "error", requires = "value")]
    rel_error: Option<f64>,
}

impl TrackedArgs {
    /// `None` without `--value`.
    pub(crate) fn check(self) -> Option<Tracked> {
        let tolerance = match self.abs_error {
            Some(error) => Tolerance::Absolute(error),
            None => Tolerance::Relative(self.rel_error.unwrap_or(0.0)),
        };
        Some(Tracked { value: self.value?, tolerance })
    }
}
