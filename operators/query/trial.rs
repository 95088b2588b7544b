//! Checks a rule by itself, before it has a job.

use super::error::QueryError;
use super::expr::Expr;
use super::feed::Sketching;
use super::lookback::Framing;
use super::plan::Plan;
use super::reference::Survey;
use super::rule::Rule;
use super::typing::Typing;

impl Rule {
    /// Alerts on a SQL condition over aggregates.
    pub fn parse(condition: &str) -> Result<Self, QueryError> {
        let rule = Self::new(Expr::parse(condition)?);
        // Its job may well have times and a reference.
        let framing = Framing { tick_nanos: Some(1), ..Framing::default() };
        let survey = Survey { sketching: &Sketching::default(), typing: &Typing::default() };
        let mut trial = rule.clone();
        survey.columns(trial.exprs_mut().collect())?;
        Plan::new(&[trial], None, survey.sketching, survey.typing, &framing)?;
        Ok(rule)
    }
}
