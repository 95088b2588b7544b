//! A site's vector for a bundle: where its windows are, and what each part has yet to report.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::abreast::Stretch;
use super::constraint::Constraint;
use super::context::Context;
use super::slide::Stop;
use super::unreported::Unreported;
use crate::Tick;
use crate::geometry::{CellZone, Change, Exact, Zone};
use crate::protocol::wire::{Section, Sections};
use crate::query::Part;
use crate::window::Cursors;

/// A part that has used this much of its share goes along with another's report, so that it seldom needs one of its own.
const NEARLY_OUT: f64 = 0.4;

/// One for each part.
pub(super) type Zones = SmallVec<[Arc<Zone>; 1]>;

/// What lets a site be silent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Leave {
    /// Each part's drift is within the site's share of that part's zone.
    Zoned { zones: Zones, share: f64 },
    /// One of the paper's constraints holds. Its bundle has one part.
    Constrained(Box<Constraint>),
}

impl Leave {
    fn cells(&self, part: usize) -> &CellZone {
        match self {
            Self::Zoned { zones, .. } => &zones[part].cells,
            Self::Constrained(constraint) => constraint.cells(),
        }
    }
}

/// Between ticks, each part's true vector is what the coordinator has of it plus what is unreported.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SiteVector {
    pub(super) window: Cursors,
    parts: SmallVec<[Unreported; 1]>,
    /// The part that last stopped a slide.
    #[serde(skip)]
    restless: usize,
}

/// It is copied before every scan, and a small vector's own copy goes item by item.
impl Clone for SiteVector {
    fn clone(&self) -> Self {
        let parts = if let [only] = &self.parts[..] { SmallVec::from_buf([only.clone()]) } else { self.parts.clone() };
        Self { window: self.window.clone(), parts, restless: self.restless }
    }
}

impl SiteVector {
    /// Nothing of the window has been reported, nor has each part's `extra`.
    pub(super) fn new(parts: &[Part], window: Cursors, extras: impl IntoIterator<Item = Change>) -> Self {
        let unreported = |(part, extra): (&Part, Change)| Unreported::new(&part.plan.model, window.emptied(), extra);
        Self { parts: parts.iter().zip(extras).map(unreported).collect(), window, restless: 0 }
    }

    /// The next tick at which it changes with no new row.
    pub(super) fn next_expiry(&self, at: &Context) -> Tick {
        let steps = self.parts.iter().zip(at.waves).filter_map(|(part, waves)| waves.steps.get(part.wave_steps));
        steps.map(|step| step.tick).fold(at.timing.windows.next_move(at.log, &self.window), Tick::min)
    }

    /// Takes in how the window has moved at a tick, from where it was `before`.
    pub(super) fn follow(&mut self, at: &Context, before: &Cursors, tick: Tick, leave: Option<&Leave>) {
        for (place, (part, Part { plan, .. })) in self.parts.iter_mut().zip(at.parts).enumerate() {
            if leave.is_some() {
                part.drift.follow(at.log, plan, before, &self.window);
            }
            let zone = leave.map(|leave| leave.cells(place));
            part.follow_cells(at.log, plan, zone, [before, &self.window]);
            if let Some(waves) = at.waves.get(place) {
                part.follow_steps(&plan.model, zone, &waves.steps, tick);
            }
        }
    }

    /// Leaves out how it has changed up to and including a tick, since it was last followed.
    pub(super) fn skip(&mut self, at: &Context, tick: Tick) {
        for (place, part) in self.parts.iter_mut().enumerate() {
            part.skip_to(&self.window);
            if let Some(waves) = at.waves.get(place) {
                part.skip_steps(&waves.steps, tick);
            }
        }
    }

    /// Drops all that is unreported, which the coordinator will work out from the rows.
    pub(super) fn discard(&mut self, at: &Context) {
        for (part, Part { plan, .. }) in self.parts.iter_mut().zip(at.parts) {
            part.discard(&plan.model, &self.window);
        }
    }

    /// The fast path, for sums over the `sole` lookback in zones: applies ticks for as long as every drift is plainly inside.
    #[inline]
    pub(super) fn slide(&mut self, stretch: &Stretch, sole: usize) -> Stop {
        let stop = stretch.slide(&mut self.parts, &mut self.window[sole], &mut self.restless);
        self.window.follow(sole);
        if let ([only], true) = (&mut self.parts[..], stop.may_be_outside) {
            // It is most likely outside, so a first test of the rough drift would be wasted.
            only.refresh(stretch.at.log, &stretch.at.parts[0].plan, &self.window);
        }
        stop
    }

    /// Measures the cells' drifts against a new leave.
    pub(super) fn measure(&mut self, at: &Context, leave: &Leave) {
        for (place, (part, Part { plan, .. })) in self.parts.iter_mut().zip(at.parts).enumerate() {
            part.cells.measure(&plan.model, leave.cells(place));
        }
    }

    /// Whether a part's exact drift is beyond so many times its zone.
    pub(super) fn exceeds(&mut self, at: &Context, place: usize, zone: &Zone, share: f64) -> bool {
        let plan = &at.parts[place].plan;
        let part = &mut self.parts[place];
        // A drift that seems to be outside may be so only by its rounding error.
        let is_inside = part.gauge(&plan.model, zone) <= share
            || (part.refresh(at.log, plan, &self.window) && part.gauge(&plan.model, zone) <= share);
        !is_inside
    }

    /// What has to be reported, unless the leave lets the site be silent.
    pub(super) fn take_excess(&mut self, at: &Context, leave: &mut Leave) -> Option<Sections> {
        match leave {
            Leave::Constrained(constraint) => {
                let plan = &at.parts[0].plan;
                let only = &mut self.parts[0];
                let holds = constraint.holds(plan, only)
                    || (only.refresh(at.log, plan, &self.window) && constraint.holds(plan, only));
                (!holds).then(|| self.take_all(at, Some(leave)))
            }
            Leave::Zoned { zones, share } => {
                let first = (0..zones.len()).find(|&place| self.exceeds(at, place, &zones[place], *share))?;
                let mut sections = Sections::new();
                for (place, zone) in zones.iter().enumerate() {
                    if place == first || self.exceeds(at, place, zone, NEARLY_OUT * *share) {
                        let is_early = place != first && !self.exceeds(at, place, zone, *share);
                        self.parts[place].trust_drift(&self.window);
                        let change = self.take(at, place, Some(&zone.cells));
                        sections.push(Section { part: place, is_early, change });
                    }
                }
                Some(sections)
            }
        }
    }

    /// Removes the exact change of its one part, which has no cells and whose drift has been kept up, once `read` has seen it.
    #[inline]
    pub(super) fn spend(&mut self, at: &Context, read: impl FnOnce(&[Exact])) {
        self.parts[0].spend(at.log, &at.parts[0].plan, &self.window, read);
    }

    fn take(&mut self, at: &Context, place: usize, zone: Option<&CellZone>) -> Change {
        self.parts[place].take(at.log, &at.parts[place].plan, &self.window, zone)
    }

    /// The exact change of every part since it was last taken, except in cells that the leave does not limit.
    pub(super) fn take_all(&mut self, at: &Context, leave: Option<&Leave>) -> Sections {
        let mut sections = Sections::new();
        for part in 0..self.parts.len() {
            let change = self.take(at, part, leave.map(|leave| leave.cells(part)));
            if self.parts.len() == 1 || !change.is_zero() {
                sections.push(Section { part, is_early: false, change });
            }
        }
        sections
    }

    /// All that a part has yet to report, which it goes on holding.
    pub(super) fn peek(&self, at: &Context, part: usize) -> Change {
        self.parts[part].clone().take(at.log, &at.parts[part].plan, &self.window, None)
    }

    /// Ends an epoch, and lets go of as many rows as it can. `has_drifts` says that those have been kept up.
    pub(super) fn settle(&mut self, at: &Context, has_drifts: bool) {
        for (part, Part { plan, .. }) in self.parts.iter_mut().zip(at.parts) {
            part.wave_steps = 0;
            if has_drifts {
                part.trust_drift(&self.window);
            }
            part.release(at.log, plan, &at.timing.windows, &self.window);
        }
        at.timing.windows.let_go_of_totals(&mut self.window);
    }

    /// The first row that it may yet read.
    pub(super) fn first_needed(&self) -> u64 {
        self.parts.iter().map(Unreported::first_needed).fold(self.window.first_held(), u64::min)
    }
}
