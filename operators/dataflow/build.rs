//! Compiles what a builder has collected, and refuses what makes no sense.

use super::builder::MonitorBuilder;
use super::error::BuildError;
use super::keying::Keying;
use super::monitor::Monitor;
use super::sketch::{OwnSketch, OwnSynopsis, Question, Sketch};
use crate::job::{Reference, Resource, Settings, Strategy};
use crate::protocol::MonitorJob;
use crate::query::{
    Column, Expr, Facts, Framing, Horizon, Kind, Length, Lookback, Plan, QueryError, Rule, Sketching, Steps, Survey,
};
use crate::synopses::Window;
use crate::window::Waves;

const NEEDS_GROUPS: &str = "overall(...), and chi2 and mutual_info of one argument, compare a key with all the rows, so \
    they need a grouped job: --having with --by, or grouped() in the library";

impl MonitorBuilder {
    /// Compiles a [`Sketch`] that answers `question` with these settings. It has no use for a strategy, and takes
    /// no rules, verification, step, warm-up or reference.
    pub fn build_sketch(mut self, question: &Question) -> Result<Sketch, BuildError> {
        self.settle_for_sketch()?;
        Sketch::new(question, self.filter.as_ref(), self.settings, self.declaration.as_ref())
    }

    /// The same for a synopsis of your own, which reads no columns. So it also takes no window, filter or computed key.
    /// [`OwnSynopsis`] has an example.
    pub fn build_own_sketch<S, R>(mut self, synopsis: OwnSynopsis<S, R>) -> Result<OwnSketch<S, R>, BuildError> {
        self.settle_for_sketch()?;
        if self.settings.window != Window::All || self.filter.is_some() || !self.settings.key_parts.is_empty() {
            return Err(BuildError::Settings("a synopsis of your own takes no window, filter or computed key"));
        }
        OwnSketch::new(synopsis, self.settings)
    }

    fn settle_for_sketch(&mut self) -> Result<(), BuildError> {
        if self.verified || !self.rules.is_empty() {
            return Err(BuildError::Settings("a sketch has no rules, and cannot be verified"));
        }
        if self.settings.grouped {
            return Err(BuildError::Settings("a sketch can be keyed, but not grouped"));
        }
        if self.step.is_some() || self.settings.warm_up.is_some() || self.reference.is_some() {
            return Err(BuildError::Settings(
                "a sketch has no step, warm-up or reference; its question says when to answer",
            ));
        }
        self.settings.horizon = Horizon::of(&[Lookback::of(self.settings.window)]);
        Ok(())
    }

    /// Compiles the rules.
    pub fn build(mut self) -> Result<Monitor, BuildError> {
        if self.rules.is_empty() {
            return Err(BuildError::Settings("a monitor needs a rule"));
        }
        let framing = self.framing()?;
        let builder = self.clone();
        if self.settings.grouped {
            check_grouped(&self.rules, self.settings.strategy)?;
        }
        let sketching = self.sketching();
        let typing = self.settings.typing.clone();
        let reference = self.reference.take();
        Facts::apply(reference.as_ref().map(|reference| &reference.0), self.exprs(), &typing)?;

        let Self { rules, filter, mut settings, step, epoch, .. } = self;
        let plan = Plan::new(&rules, filter.as_ref(), &sketching, &typing, &framing)?;
        settings.horizon = plan.horizon();
        settings.steps = step.map(|length| Steps { length, phase: epoch % length });
        settings.from = settings.from.map(|tick| settings.tick_from(tick));
        check_plan(&plan, &settings)?;
        let keying = Keying::new(&settings, filter.as_ref(), &plan.columns)?;
        Monitor::new(builder, MonitorJob::new(&rules, plan, settings), keying)
    }

    /// The columns that reference rows must give for the rules, the filter and the keys so far. There are none if
    /// those ask nothing of a reference. [`Reference`] has an example.
    pub fn reference_columns(&self) -> Result<Vec<(String, Kind)>, BuildError> {
        let survey = Survey { sketching: &self.sketching(), typing: &self.settings.typing };
        Ok(survey.columns(self.clone().exprs())?)
    }

    /// Works out all that they ask of some rows, which have just [those columns](Self::reference_columns). The job's
    /// filter does not apply to these rows. [`Reference`] has an example.
    pub fn summarize_reference(&self, table: &[Column]) -> Result<Reference, BuildError> {
        let columns = self.reference_columns()?;
        let fits =
            |(column, &(_, kind)): (&Column, &(String, Kind))| column.holds(kind) && column.rows() == table[0].rows();
        if table.len() != columns.len() || !table.iter().zip(&columns).all(fits) {
            return Err(BuildError::Settings("a reference needs the columns of reference_columns(), of equal length"));
        }
        let survey = Survey { sketching: &self.sketching(), typing: &self.settings.typing };
        Ok(Reference(survey.facts(self.clone().exprs(), &columns, table)?))
    }

    fn exprs(&mut self) -> Vec<&mut Expr> {
        let of_rules = self.rules.iter_mut().flat_map(Rule::exprs_mut);
        of_rules.chain(&mut self.filter).chain(&mut self.settings.key_parts).collect()
    }

    fn sketching(&self) -> Sketching {
        let Settings { accuracy, shape, grouped, .. } = self.settings;
        Sketching { accuracy, shape, holds_rows: grouped || self.step.is_some() }
    }

    fn framing(&self) -> Result<Framing, BuildError> {
        let tick_nanos = self.tick_length.map(|length| length.as_nanos().try_into().unwrap_or(u64::MAX));
        if self.step == Some(0) || tick_nanos == Some(0) {
            return Err(BuildError::Settings("a step or a tick cannot have no length"));
        }
        let Settings { window, grouped: is_grouped, .. } = self.settings;
        if matches!(window, Window::Rows(0) | Window::Span(0)) {
            return Err(BuildError::Settings("a window cannot be empty"));
        }
        let framing = Framing { window, tick_nanos, step: self.step, is_grouped };
        framing.window_of(Length::Of(window)).map_err(BuildError::Settings)?;
        Ok(framing)
    }
}

/// Refuses what a grouped job cannot do.
fn check_grouped(rules: &[Rule], strategy: Strategy) -> Result<(), BuildError> {
    if rules.iter().any(|rule| rule.tolerance.is_some()) {
        return Err(BuildError::Settings(
            "a grouped job has only conditions; a keyed one can track a value for each key",
        ));
    }
    if !matches!(strategy, Strategy::Auto | Strategy::Central) {
        return Err(BuildError::Settings(
            "the paper's strategies know no groups, so a grouped job takes auto or central",
        ));
    }
    Ok(())
}

fn check_plan(plan: &Plan, settings: &Settings) -> Result<(), BuildError> {
    if settings.grouped && !plan.counters.is_empty() && settings.key_parts.iter().any(Expr::is_unnest) {
        return Err(BuildError::Settings(
            "a counter belongs to one site and key, so a grouped job with increase can have no unnest in its key",
        ));
    }
    for rule in &plan.rules {
        if rule.reads_overall() && !settings.grouped {
            return Err(BuildError::Settings(NEEDS_GROUPS));
        }
        settings.within(Resource::VectorSize, rule.fixed_size())?;
        Waves::new(rule, settings).map_err(QueryError::from)?;
    }
    Ok(())
}
