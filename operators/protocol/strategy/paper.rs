//! The paper's coordinator: any violation makes it collect every site's vector and send out a new estimate.

use std::collections::BTreeMap;
use std::sync::Arc;

use minicbor::bytes::ByteVec;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::member::Member;
use super::policy::{Case, Heard, Policy, Spread};
use crate::geometry::{Covariance, Fill, Goal, Isotropy, NodeId, Scene, Span, Spans, Surface, Traffic, design};
use crate::job::{Settings, SnapshotError};
use crate::protocol::wire::{Command, Scatter, Synchronization};
use crate::snapshot::{from_cache, to_cache};

/// The vector that every site's sphere or ellipsoid passes through.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Reference {
    Estimate,
    /// One that lies further from the threshold surface.
    Internal,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Paper {
    spread: Spread,
    reference: Reference,
    /// The goal that the sites' constraints keep, and the span that they keep it in. `None` during a synchronization.
    kept: Option<(Goal, Span)>,
    /// The sites heard from in this synchronization. Each reports every change until it ends.
    heard: BTreeMap<u64, Box<Scatter>>,
}

impl Paper {
    pub(super) fn new(spread: Spread, reference: Reference) -> Self {
        Self { spread, reference, kept: None, heard: BTreeMap::new() }
    }

    /// The spread of all sites' rows together, and the change of coordinates that makes it round.
    fn pool(&self, heard: &BTreeMap<u64, Box<Scatter>>, width: usize) -> (Covariance, Isotropy) {
        let rows: f64 = heard.values().map(|scatter| scatter.rows as f64).sum();
        let mut pooled = DMatrix::zeros(width, width);
        for scatter in heard.values() {
            pooled += scatter.covariance.matrix() * (scatter.rows as f64 / rows.max(1.0));
        }
        let covariance = self.spread.of(width, |row, column| pooled[(row, column)]);
        let isotropy = Isotropy::new(&covariance);
        if isotropy.frame().dimensions > 0 {
            return (covariance, isotropy);
        }
        // Nothing has varied yet, so no direction is favoured.
        let plain = Covariance::round(|_| 0.0, width);
        let isotropy = Isotropy::new(&plain);
        (plain, isotropy)
    }
}

impl Policy for Paper {
    fn upset(&mut self) {
        self.kept = None;
    }

    fn hear(&mut self, _settings: &Settings, heard: Heard) {
        if let Some(scatter) = heard.report.scatter.take() {
            self.kept = None;
            self.heard.insert(heard.site, scatter);
        }
    }

    /// Its bundle has one rule.
    fn establish(&mut self, case: &mut Case, spans: &mut [Span]) -> Result<(), Command> {
        match self.kept {
            Some((goal, span)) if goal == case.estimates.of(0).goals[0] => spans[0] = span,
            _ if case.members.iter().all(|(site, _)| self.heard.contains_key(&site)) => case.estimates.exactly(spans),
            _ => return Err(Command::Poll),
        }
        Ok(())
    }

    /// Between synchronizations, only the goal's own node is known to stay in a span.
    fn spans_of(&self, case: &mut Case, part: usize, nodes: &[NodeId]) -> Option<Spans> {
        if case.members.is_empty() {
            return Some(case.estimates.of(part).spans_at_itself(nodes));
        }
        let (goal, span) = self.kept?;
        (nodes == [goal.node()]).then(|| [span].into())
    }

    /// Ends a synchronization, if one is under way.
    fn review(&mut self, case: &mut Case) -> Option<Command> {
        let heard = std::mem::take(&mut self.heard);
        if heard.is_empty() || case.members.is_empty() {
            return None;
        }
        let mut estimate = case.estimates.of(0);
        let model = estimate.model;
        let (covariance, isotropy) = self.pool(&heard, model.width());
        let (scene, prover) = estimate.scene();
        let goal = scene.goals[0];
        let pinned = goal.pinned(scene.anchor);
        let scene = Scene { goals: &[pinned], ..scene };
        if let Goal::Keep(_, span) = pinned {
            self.kept = Some((goal, span));
        }

        // Cells have no covariance. They get a zone in closed form, which leaves half the margin to any sums.
        let fill = if model.width() == 0 { 1.0 } else { 0.5 };
        let cells = design(scene, &Traffic::new(model), Fill { along: fill, across: fill }, &[], prover).cells;
        let spans = scene.survey(&cells).spans(&cells.limits, 1.0);
        let frame = isotropy.frame();
        let surface = Surface::new(&model.function, scene.anchor, &frame, &spans, goal);
        let reference = { surface }.reference(self.reference == Reference::Internal);
        let statistics = spans.iter().enumerate().map(|(index, &span)| (scene.totals.statistic(model, index), span));

        for member in case.members.values_mut() {
            member.share = Some(0);
        }
        Some(Command::Synchronize(Arc::new(Synchronization {
            sites: case.members.len() as u64,
            latched: case.latched,
            age: model.function.ages().next().map(|_| scene.totals.age),
            estimate: scene.totals.sums.clone(),
            covariance,
            reference,
            statistics: statistics.collect(),
            cells,
        })))
    }

    fn is_addressed(&self, site: u64, _member: &Member, command: &Command) -> bool {
        *command != Command::Poll || !self.heard.contains_key(&site)
    }

    fn to_cache(&self) -> ByteVec {
        to_cache(self)
    }

    fn restore(&mut self, cache: &ByteVec) -> Result<(), SnapshotError> {
        *self = from_cache(Some(cache))?;
        Ok(())
    }
}
