//! What every site and coordinator of a monitor agree on before the first row.

use super::strategy::{self, Conduct};
use super::wire::RowFormat;
use crate::job::Settings;
use crate::query::{Plan, Rule};
use crate::snapshot::{JobStamp, RuleStamp};
use crate::window::Folding;

#[derive(Debug)]
pub(crate) struct MonitorJob {
    pub(crate) plan: Plan,
    pub(crate) settings: Settings,
    pub(crate) stamp: JobStamp,
    pub(super) conduct: Conduct,
    pub(super) format: RowFormat,
    pub(super) folding: Folding,
}

impl MonitorJob {
    /// `plan` is that of the rules.
    pub(crate) fn new(rules: &[Rule], plan: Plan, settings: Settings) -> Self {
        let mut stamp = JobStamp::new("a monitor", &settings, plan.filter_name());
        stamp.rules = rules.iter().zip(&plan.rules).map(|(rule, plan)| RuleStamp::new(rule, plan, &settings)).collect();
        let conduct = strategy::conduct(&settings);
        let format = RowFormat::new(&plan, &settings);
        let folding = Folding::new(&plan, &settings);
        Self { plan, settings, stamp, conduct, format, folding }
    }
}
