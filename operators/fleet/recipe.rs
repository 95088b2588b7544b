//! A job as a hub sends it: expressions and settings, from which an agent builds the same monitor.
//!
//! It is CBOR with numbered fields. A number keeps its meaning, and a new field is an `Option`.

use std::time::Duration;

use minicbor::bytes::ByteVec;
use minicbor::{Decode, Encode};

use crate::Tick;
use crate::dataflow::builder::MonitorBuilder;
use crate::geometry::Tolerance;
use crate::job::{Reference, Settings};
use crate::query::{Formula, QueryError, Rule, Typing};
use crate::synopses::{Accuracy, Window};

#[derive(Debug, Encode, Decode)]
pub(super) struct Recipe {
    #[n(0)]
    rules: Vec<RuleRecipe>,
    #[n(1)]
    filter: Option<Formula>,
    #[n(2)]
    window: SentWindow,
    #[n(3)]
    from: Option<Tick>,
    #[n(4)]
    warm_up: Option<u64>,
    /// Its error, confidence and seed.
    #[n(5)]
    accuracy: (f64, f64, u64),
    #[n(6)]
    shape: Option<(usize, usize)>,
    #[n(7)]
    keyed: bool,
    #[n(8)]
    grouped: bool,
    #[n(9)]
    key_parts: Vec<Formula>,
    #[n(10)]
    typed_by_cells: bool,
    #[n(11)]
    time_zone: Option<String>,
    /// In the order of the resources.
    #[n(12)]
    limits: Vec<Option<usize>>,
    #[n(13)]
    tick_length: Option<Duration>,
    #[n(14)]
    step: Option<u64>,
    #[n(15)]
    epoch: Tick,
    #[n(16)]
    reference: Option<ByteVec>,
}

/// A number of rows, a span, or neither.
type SentWindow = (Option<u64>, Option<u64>);

#[derive(Debug, Encode, Decode)]
struct RuleRecipe {
    #[n(0)]
    formula: Formula,
    #[n(1)]
    absolute_error: Option<f64>,
    #[n(2)]
    relative_error: Option<f64>,
    #[n(3)]
    hold: u64,
    #[n(4)]
    clear: Option<Formula>,
    #[n(5)]
    name: Option<String>,
    #[n(6)]
    window: Option<SentWindow>,
}

impl Recipe {
    pub(super) fn of(builder: &MonitorBuilder) -> Result<Self, QueryError> {
        let settings = &builder.settings;
        Ok(Self {
            rules: builder.rules.iter().map(RuleRecipe::of).collect::<Result<_, _>>()?,
            filter: builder.filter.as_ref().map(Formula::of).transpose()?,
            window: settings.window.rows_and_span(),
            from: settings.from,
            warm_up: settings.warm_up,
            accuracy: (settings.accuracy.error(), settings.accuracy.confidence(), settings.accuracy.seed()),
            shape: settings.shape,
            keyed: settings.keyed,
            grouped: settings.grouped,
            key_parts: settings.key_parts.iter().map(Formula::of).collect::<Result<_, _>>()?,
            typed_by_cells: settings.typing.by_cells,
            time_zone: settings.typing.zone_name.clone(),
            limits: settings.limits.to_vec(),
            tick_length: builder.tick_length,
            step: builder.step,
            epoch: builder.epoch,
            reference: builder.reference.as_ref().map(|reference| reference.to_bytes().into()),
        })
    }

    /// `None` if this release cannot read some part of it.
    pub(super) fn into_builder(self) -> Option<MonitorBuilder> {
        let (error, confidence, seed) = self.accuracy;
        let settings = Settings {
            window: Window::of(self.window.0, self.window.1),
            from: self.from,
            warm_up: self.warm_up,
            accuracy: Accuracy::new(error, confidence).ok()?.with_seed(seed),
            shape: self.shape,
            keyed: self.keyed,
            grouped: self.grouped,
            key_parts: self.key_parts.iter().map(Formula::to_expr).collect::<Option<_>>()?,
            typing: Typing { by_cells: self.typed_by_cells, zone_name: self.time_zone },
            limits: std::array::from_fn(|resource| self.limits.get(resource).copied().flatten()),
            ..Settings::default()
        };
        Some(MonitorBuilder {
            rules: self.rules.into_iter().map(RuleRecipe::into_rule).collect::<Option<_>>()?,
            filter: read_if_any(self.filter, |filter| filter.to_expr())?,
            settings,
            verified: false,
            declaration: None,
            tick_length: self.tick_length,
            step: self.step,
            epoch: self.epoch,
            reference: read_if_any(self.reference, |bytes| Reference::from_bytes(&bytes).ok())?,
        })
    }
}

impl RuleRecipe {
    fn of(rule: &Rule) -> Result<Self, QueryError> {
        let (absolute_error, relative_error) = match rule.tolerance {
            Some(Tolerance::Absolute(error)) => (Some(error), None),
            Some(Tolerance::Relative(share)) => (None, Some(share)),
            None => (None, None),
        };
        Ok(Self {
            formula: Formula::of(&rule.expr)?,
            absolute_error,
            relative_error,
            hold: rule.hold,
            clear: rule.clear.as_ref().map(Formula::of).transpose()?,
            name: rule.name.clone(),
            window: rule.window.map(Window::rows_and_span),
        })
    }

    fn into_rule(self) -> Option<Rule> {
        Some(Rule {
            expr: self.formula.to_expr()?,
            tolerance: self.absolute_error.map(Tolerance::Absolute).or(self.relative_error.map(Tolerance::Relative)),
            hold: self.hold,
            clear: read_if_any(self.clear, |clear| clear.to_expr())?,
            name: self.name,
            window: self.window.map(|(rows, span)| Window::of(rows, span)),
        })
    }
}

/// `None` if there is something, and it cannot be read.
fn read_if_any<Sent, Read>(sent: Option<Sent>, read: impl FnOnce(Sent) -> Option<Read>) -> Option<Option<Read>> {
    sent.map_or(Some(None), |sent| read(sent).map(Some))
}
