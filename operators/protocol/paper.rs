//! The paper's coordinator: any violation makes it collect every site's vector and send out a new estimate.

use std::collections::BTreeMap;
use std::sync::Arc;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::coordinator::Estimate;
use super::job::Strategy;
use super::member::Members;
use super::wire::{Command, Scatter, Synchronization};
use crate::geometry::{Covariance, Fill, Goal, Isotropy, Span, Surface, Traffic, design};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Paper {
    /// The goal that the sites' constraints keep, and the span that they keep it in. `None` during a synchronization.
    kept: Option<(Goal, Span)>,
    /// The sites heard from in this synchronization, which begins and ends within a tick.
    #[serde(skip)]
    heard: BTreeMap<u64, Box<Scatter>>,
}

impl Paper {
    pub(super) fn hear(&mut self, site: u64, scatter: Box<Scatter>) {
        self.kept = None;
        self.heard.insert(site, scatter);
    }

    pub(super) fn has_heard(&self, site: u64) -> bool {
        self.heard.contains_key(&site)
    }

    pub(super) fn establish(
        &mut self,
        estimate: &mut Estimate,
        members: &Members,
        goal: Goal,
    ) -> Result<Span, Command> {
        match self.kept {
            Some((kept, span)) if kept == goal => Ok(span),
            _ if members.keys().all(|&site| self.has_heard(site)) => Ok(estimate.exactly(goal)),
            _ => Err(Command::Poll),
        }
    }

    /// Ends a synchronization, if one is under way.
    pub(super) fn synchronize(
        &mut self,
        estimate: &mut Estimate,
        members: &mut Members,
        strategy: Strategy,
        goal: Goal,
        latched: bool,
    ) -> Option<Command> {
        let heard = std::mem::take(&mut self.heard);
        if heard.is_empty() || members.is_empty() {
            return None;
        }
        let (model, width) = (estimate.model, estimate.model.width());
        let rows: f64 = heard.values().map(|scatter| scatter.rows as f64).sum();
        let weighted =
            heard.values().map(|scatter| scatter.covariance.matrix() * (scatter.rows as f64 / rows.max(1.0)));
        let pooled = weighted.fold(DMatrix::zeros(width, width), |sum, matrix| sum + matrix);
        let mut covariance = if strategy.uses_covariance() {
            Covariance::compress(&pooled)
        } else {
            Covariance::round(|j| pooled[(j, j)], width)
        };
        let mut isotropy = Isotropy::new(&covariance);
        if isotropy.frame().dimensions == 0 {
            covariance = Covariance::round(|_| 0.0, width);
            isotropy = Isotropy::new(&covariance);
        }

        let (mut scene, prover) = estimate.scene(goal);
        scene.goal = goal.pinned(scene.anchor);
        // Cells have no covariance. They get a zone in closed form, which leaves half the margin to any sums.
        let fill = if width == 0 { 1.0 } else { 0.5 };
        let cells = design(scene, &Traffic::new(width), Fill { along: fill, across: fill }, &[], prover).cells;
        let (spans, frame) = (scene.survey(&cells).spans(&cells.limits, 1.0), isotropy.frame());
        let reference =
            Surface::new(&model.function, scene.anchor, &frame, &spans, goal).reference(strategy.is_internal());
        let statistics =
            spans.iter().enumerate().map(|(index, &span)| (scene.totals.statistic(model, index), span)).collect();
        if let Goal::Keep(_, span) = scene.goal {
            self.kept = Some((goal, span));
        }
        members.values_mut().for_each(|member| member.share = Some(0));
        let (sites, estimate) = (members.len() as u64, scene.totals.sums.clone());
        Some(Command::Synchronize(Arc::new(Synchronization {
            sites,
            latched,
            estimate,
            covariance,
            reference,
            cells,
            statistics,
        })))
    }
}
