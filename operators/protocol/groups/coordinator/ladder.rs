//! Which proofs still stand when the overall vector has moved.
//!
//! Every key's proof reads that vector, which moves with every row. So a key is proved for as wide a ball around it as
//! will do, and filed on the rung of that width. It is proved again only when the vector may have left its rung's ball.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::geometry::{Axis, Fence, Point, ROUNDING, Sides};

/// What a proof is of: a followed key by its id, or with `None` every other key.
pub(super) type Subject = Option<u64>;

/// The ground, whose proofs cover just what the sites' fences allow now.
pub(super) const GROUND: usize = 0;
pub(super) const TOP: usize = 14;
/// Each rung's radius is so many times that of the one below.
const RISE: f64 = 4.0;
/// A rung is of use only if its radius is this many times the sites' slack, so that the estimate can move.
const USEFUL: f64 = 1.25;
/// The grid that a rung's centre lies on has a step of at most this part of the room that its estimate has to move in.
const WIDEST_STEP: f64 = 0.5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Rung {
    centre: Point,
    /// How far the estimate is from the centre.
    moved: f64,
    subjects: BTreeSet<Subject>,
}

/// Distances are multiples of `unit`. Each subject on a rung is proved for every overall vector within the rung's radius
/// of its centre, and the true vector is one of those.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Ladder {
    pub(super) unit: Fence,
    rungs: Vec<Rung>,
    places: HashMap<Subject, usize>,
    /// How far the true vector can be from the estimate.
    slack: f64,
}

fn radius(rung: usize) -> f64 {
    RISE.powi(rung as i32 - 1)
}

/// In multiples of a unit, rounded up.
pub(super) fn distance(unit: &Fence, axes: &[Axis], from: &[f64], to: &[f64]) -> f64 {
    let drift: Point = to.iter().zip(from).map(|(to, from)| to - from).collect();
    unit.gauge(axes, &drift) * (1.0 + ROUNDING)
}

/// For a vector of counts: a point of a coarse grid that is within a small part of so much room of it. The estimate comes
/// back to such a point again and again, and the atlas that was made there then serves once more.
fn landmark(unit: &Fence, axes: &[Axis], position: &[f64], room: f64) -> Option<Point> {
    let is_count =
        |(axis, sides): (&Axis, &Sides)| matches!(axis, Axis::Rows | Axis::Count { .. }) && sides.high.slope == 0.0;
    if room <= 0.0 || !axes.iter().zip(&unit.0).all(is_count) {
        return None;
    }
    let nearest = |(&count, sides): (&f64, &Sides)| {
        let widest = (WIDEST_STEP * room * sides.high.room) as u32;
        let step = f64::from(1u32 << widest.max(1).ilog2());
        (count / step).round() * step
    };
    Some(position.iter().zip(&unit.0).map(nearest).collect())
}

impl Ladder {
    /// With nothing on it. It must be [moved](Self::move_to) before it is used.
    pub(super) fn new(unit: Fence) -> Self {
        Self { unit, rungs: vec![Rung::default(); TOP + 1], ..Self::default() }
    }

    pub(super) fn rung_of(&self, subject: Subject) -> Option<usize> {
        self.places.get(&subject).copied()
    }

    /// The lowest rung that is of any use, which is above the top if none is.
    pub(super) fn lowest(&self) -> usize {
        (GROUND + 1..=TOP).find(|&rung| radius(rung) >= USEFUL * self.slack).unwrap_or(TOP + 1)
    }

    /// How far from the present estimate a proof has to reach, for its subject to be filed on a rung above the ground.
    pub(super) fn needed(&self, rung: usize) -> f64 {
        radius(rung) + self.rungs[rung].moved
    }

    /// The centre and the radius of a rung above the ground, if the truth is within that, being within `slack` of the
    /// estimate.
    pub(super) fn ball(&self, rung: usize, slack: f64) -> Option<(&[f64], f64)> {
        let Rung { centre, moved, .. } = &self.rungs[rung];
        (moved + slack <= radius(rung) && !centre.is_empty()).then(|| (&centre[..], radius(rung)))
    }

    /// The subjects that are not known to be proved for so far from the present estimate, the least proved first.
    pub(super) fn short_of(&self, distance: f64) -> Vec<Subject> {
        let is_short = |&(rung, Rung { moved, .. }): &(usize, &Rung)| rung == GROUND || radius(rung) - moved < distance;
        self.rungs.iter().enumerate().filter(is_short).flat_map(|(_, rung)| &rung.subjects).copied().collect()
    }

    pub(super) fn file(&mut self, subject: Subject, rung: usize) {
        match self.places.insert(subject, rung) {
            Some(last) if last == rung => return,
            Some(last) => _ = self.rungs[last].subjects.remove(&subject),
            None => {}
        }
        self.rungs[rung].subjects.insert(subject);
    }

    pub(super) fn remove(&mut self, subject: Subject) {
        if let Some(rung) = self.places.remove(&subject) {
            self.rungs[rung].subjects.remove(&subject);
        }
    }

    /// Notes where the estimate is now and how far the truth can be from it, and visits the subjects whose proofs may no
    /// longer cover that. They stay where they are until they are filed anew, which they must be. For each bag, the
    /// position has all that the estimate has ever gained and lost.
    pub(super) fn move_to(&mut self, axes: &[Axis], position: &[f64], slack: f64, mut visit: impl FnMut(Subject)) {
        self.slack = slack;
        // The position is rounded, and so is its distance from a centre.
        let sizes = position.iter().zip(axes).zip(&self.unit.0);
        let steps = sizes
            .map(|((x, axis), unit)| (x.abs() + (unit.high.slope * axis.base_of(position)).abs()) / unit.high.room);
        let rounding = ROUNDING * steps.fold(slack, f64::max);
        for (index, rung) in self.rungs.iter_mut().enumerate() {
            if index > GROUND && !rung.subjects.is_empty() {
                rung.moved = distance(&self.unit, axes, &rung.centre, position) + rounding;
                if rung.moved + slack <= radius(index) {
                    continue;
                }
            }
            for &subject in &rung.subjects {
                visit(subject);
            }
            let room = if index > GROUND { radius(index) - slack } else { 0.0 };
            let landmark = landmark(&self.unit, axes, position, room);
            rung.moved =
                landmark.as_ref().map_or(0.0, |centre| distance(&self.unit, axes, centre, position) + rounding);
            rung.centre = landmark.unwrap_or_else(|| position.into());
        }
    }
}
