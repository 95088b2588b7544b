//! Proves a part's goals over the zone in force, with room to spare so that one proof settles many ticks.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::geometry::{Anchor, CellDrift, Change, Cover, Goal, Model, NodeId, Scene, Span, Spans, Sums, Zone};
use crate::protocol::strategy::estimate::Estimate;

/// The room that the first proof tries for, as a share of the zone, and the most that any does.
const FIRST_SPARE: f64 = 0.2;
const MOST_SPARE: f64 = 4.0;
/// A new zone is near the largest that can be proved, so it starts with no more than this.
const SPARE_OF_A_NEW_ZONE: f64 = 0.3;
/// So much room is worth trying for however few the sites.
const AMPLE_SPARE: f64 = 0.3;
/// A failed attempt is wasted work, so the room falls fast after one and rises slowly.
const AFTER_FAILURE: f64 = 0.4;
const AFTER_SUCCESS: f64 = 1.25;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Proofs {
    /// Of the zone in force, from when it is first needed.
    #[serde(skip)]
    cover: Option<Cover>,
    standing: Option<Standing>,
    /// How much larger than the zone the next proof tries to be.
    spare: f64,
}

/// A proof over `1 + spare` times the zone, which stands until the estimate has moved by `spare` times the zone.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Standing {
    goals: SmallVec<[Goal; 1]>,
    /// What it showed. A snapshot never holds this: after a restart it is proved again before it is relied on.
    #[serde(skip)]
    spans: Option<Spans>,
    spare: f64,
    /// How far the estimate has moved since.
    sums: Sums,
    cells: CellDrift,
}

impl Proofs {
    pub(super) fn new() -> Self {
        Self { cover: None, standing: None, spare: FIRST_SPARE }
    }

    /// Forgets all that was proved, as the zone is being replaced.
    pub(super) fn restart(&mut self) {
        *self = Self { spare: self.spare.min(SPARE_OF_A_NEW_ZONE), ..Self::new() };
    }

    /// How many times the zone the latest proof covered.
    pub(super) fn proved_scale(&self) -> Option<f64> {
        self.standing.as_ref().map(|standing| 1.0 + standing.spare)
    }

    /// Notes that the estimate has moved.
    pub(super) fn moved(&mut self, model: &Model, zone: &Zone, change: &Change) {
        let Some(standing) = &mut self.standing else { return };
        for (sum, step) in standing.sums.iter_mut().zip(&change.sums) {
            sum.add_signed(step, 1.0);
        }
        for &(cell, step) in &change.cells {
            standing.cells.add(model, Some(&zone.cells), cell, step);
        }
    }

    /// The goals that were last proved and their spans, if those still hold.
    #[inline]
    pub(super) fn standing(&self, model: &Model, zone: &Zone) -> Option<(&[Goal], &[Span])> {
        let standing = self.standing.as_ref().filter(|standing| standing.is_near(model, zone))?;
        Some((&standing.goals, standing.spans.as_ref()?))
    }

    /// Each goal's span over the estimate plus the zone, if all can be shown to be met there.
    pub(super) fn prove(&mut self, estimate: &mut Estimate, zone: &Zone, sites: usize) -> Option<&[Span]> {
        if self.cover.is_none() {
            self.cover = Cover::new(&zone.cylinder, estimate.model.width());
        }
        let cover = self.cover.as_ref()?;
        let standing = self.standing.as_mut().filter(|standing| standing.goals[..] == *estimate.goals);
        if !standing.is_some_and(|standing| standing.still_stands(estimate, zone, cover)) {
            self.standing = Some(self.prove_anew(estimate, zone, sites)?);
        }
        self.standing.as_ref()?.spans.as_deref()
    }

    fn prove_anew(&mut self, estimate: &mut Estimate, zone: &Zone, sites: usize) -> Option<Standing> {
        let cover = self.cover.as_ref()?;
        let (scene, prover) = estimate.scene();
        let survey = scene.survey(&zone.cells);
        let mut attempt = |spare: f64| {
            let spans = Some(scene.prove(prover, zone, cover, &survey, 1.0 + spare).ok()?);
            let sums = Change::zero(scene.model).sums;
            Some(Standing { goals: scene.goals.into(), spans, spare, sums, cells: CellDrift::default() })
        };
        // A report moves the estimate by about one share, so less to spare than that buys nothing.
        let is_worthwhile = self.spare * sites as f64 > 1.0 || self.spare > AMPLE_SPARE;
        let roomy = if is_worthwhile { attempt(self.spare) } else { None };
        let has_failed = is_worthwhile && roomy.is_none();
        self.spare = if has_failed { self.spare * AFTER_FAILURE } else { (self.spare * AFTER_SUCCESS).min(MOST_SPARE) };
        roomy.or_else(|| attempt(0.0))
    }

    /// All that some nodes can be over the estimate plus the zone, over which the goals have just been proved.
    pub(super) fn spans_of(&self, estimate: &mut Estimate, zone: &Zone, nodes: &[NodeId]) -> Option<Spans> {
        let (scene, prover) = estimate.scene();
        Some(scene.spans_of(nodes, prover, zone, self.cover.as_ref()?))
    }
}

impl Standing {
    /// Whether the estimate has moved by no more than was proved to spare.
    #[inline]
    fn is_near(&self, model: &Model, zone: &Zone) -> bool {
        let holds_cells = model.lanes.is_empty() || self.cells.gauge(model, &zone.cells).size() <= self.spare;
        holds_cells && zone.ruler.gauge_of_sums(&self.sums).size() <= self.spare
    }

    /// Whether its spans hold, as they do unless the estimate has moved too far.
    fn still_stands(&mut self, estimate: &mut Estimate, zone: &Zone, cover: &Cover) -> bool {
        let is_near = self.is_near(estimate.model, zone);
        if is_near && self.spans.is_none() {
            self.spans = self.prove_again(estimate, zone, cover);
        }
        is_near && self.spans.is_some()
    }

    /// Repeats the proof at the estimate that it was made for, so that a resumed job decides as an unbroken one does.
    #[cold]
    fn prove_again(&self, estimate: &mut Estimate, zone: &Zone, cover: &Cover) -> Option<Spans> {
        let (now, prover) = estimate.scene();
        let moved = Change { sums: self.sums.clone(), cells: self.cells.clone().take(now.model, None) };
        let mut totals = now.totals.clone();
        totals.apply(now.model, &moved, -1);
        let mut anchor = Anchor::default();
        totals.evaluate(now.model, &mut anchor);
        let then = Scene { totals: &totals, anchor: &anchor, ..now };
        then.prove(prover, zone, cover, &then.survey(&zone.cells), 1.0 + self.spare).ok()
    }
}
