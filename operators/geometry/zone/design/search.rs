//! Shapes a zone to the function and to the traffic, and sizes it by proofs.
//!
//! The policy proves a zone again before it relies on it. So this is only a search for a zone that sites will seldom leave, and its
//! constants affect only the number of messages and the time that it takes.

use super::draft::{draft, nearest_first};
use super::size::{Fill, Sample, Scale, size};
use super::traffic::Traffic;
use crate::geometry::proof::goal::Goal;
use crate::geometry::proof::prover::Prover;
use crate::geometry::zone::scene::{Scene, Zone};
use crate::geometry::zone::sums::cover::Cover;

/// Goals are taken in one by one up to this many, and then all at once, since each takes a whole search.
const MOST_BINDING: usize = 4;
/// A goal that a zone was not made for must be met over this many times the zone, or it would soon end it. A zone for
/// a nearer threshold of the same value always leaves that much room.
const ROOM_FOR_OTHERS: f64 = 1.07;

/// All that a search has to go by, besides the scene.
#[derive(Clone, Copy)]
pub(crate) struct Commission<'a> {
    pub(crate) traffic: &'a Traffic,
    pub(crate) samples: &'a [Sample<'a>],
    /// The scale of an earlier design. The next is mostly much like it, and so is found with a few proofs.
    pub(crate) start: Option<Scale>,
}

pub(crate) struct Design {
    pub(crate) zone: Zone,
    /// The place of the goal that is nearest to its limit.
    pub(crate) nearest: usize,
    /// `None` for a point.
    pub(crate) scale: Option<Scale>,
}

/// A zone over which the scene's goals are proved: a single point if no other is found.
pub(crate) fn design(scene: Scene, traffic: &Traffic, fill: Fill, samples: &[Sample], prover: &mut Prover) -> Zone {
    search(scene, Commission { traffic, samples, start: None }, fill, prover).0
}

fn search(scene: Scene, commission: Commission, fill: Fill, prover: &mut Prover) -> (Zone, Option<Scale>) {
    let Commission { traffic, samples, start } = commission;
    let widest_share = samples.iter().map(|sample| sample.share).reduce(f64::max).unwrap_or(1.0);
    let draft = draft(scene, traffic, widest_share, prover);
    match draft.and_then(|draft| size(scene, draft, fill, samples, start, prover)) {
        Some((zone, scale)) => (zone, Some(scale)),
        None => (Zone::point(scene.model), None),
    }
}

/// As [`design`], but shaped only to the goals that bind. The zone for the nearest often proves all the others, which
/// then cost nothing.
pub(crate) fn design_for_nearest(
    scene: Scene,
    commission: Commission,
    fill_for: impl Fn(Goal) -> Fill,
    prover: &mut Prover,
) -> Design {
    let order = nearest_first(scene, commission.traffic, prover);
    let nearest = order[0];
    let fill = fill_for(scene.goals[nearest]);
    let mut others: Vec<Goal> = order.iter().map(|&place| scene.goals[place]).collect();
    let mut binding = vec![others.remove(0)];
    loop {
        let (zone, scale) = search(Scene { goals: &binding, ..scene }, commission, fill, prover);
        match first_unmet(Scene { goals: &others, ..scene }, &zone, prover) {
            None => return Design { zone, nearest, scale },
            Some(unmet) if binding.len() < MOST_BINDING => binding.push(others.remove(unmet)),
            Some(_) => binding.append(&mut others),
        }
    }
}

/// The place of the first goal that is not met over a zone, with some room.
fn first_unmet(scene: Scene, zone: &Zone, prover: &mut Prover) -> Option<usize> {
    if scene.goals.is_empty() || zone.is_point() {
        return None;
    }
    let Some(cover) = Cover::new(&zone.cylinder, scene.model.width()) else { return Some(0) };
    scene.prove(prover, zone, &cover, &scene.survey(&zone.cells), ROOM_FOR_OTHERS).err()
}
