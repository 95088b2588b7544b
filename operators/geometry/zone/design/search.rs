//! Shapes a zone to the function and to the traffic, and sizes it by proofs.
//!
//! Only the final proof matters for correctness. The rest is a search for a zone that sites will seldom leave, and its
//! constants affect only the number of messages and the time that it takes.

use super::draft::{draft, nearest_first};
use super::size::{Fill, Sample, size};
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

/// A zone over which the scene's goals are proved: a single point if no other is found.
pub(crate) fn design(scene: Scene, traffic: &Traffic, fill: Fill, samples: &[Sample], prover: &mut Prover) -> Zone {
    let widest_share = samples.iter().map(|sample| sample.share).reduce(f64::max).unwrap_or(1.0);
    draft(scene, traffic, widest_share, prover)
        .and_then(|draft| size(scene, draft, fill, samples, prover))
        .unwrap_or_else(|| Zone::point(scene.model))
}

/// As [`design`], but shaped only to the goals that bind. The zone for the nearest often proves all the others, which
/// then cost nothing. Also returns the place of the nearest.
pub(crate) fn design_for_nearest(
    scene: Scene,
    traffic: &Traffic,
    fill_for: impl Fn(Goal) -> Fill,
    samples: &[Sample],
    prover: &mut Prover,
) -> (Zone, usize) {
    let order = nearest_first(scene, traffic, prover);
    let nearest = order[0];
    let fill = fill_for(scene.goals[nearest]);
    let mut others: Vec<Goal> = order.iter().map(|&place| scene.goals[place]).collect();
    let mut binding = vec![others.remove(0)];
    loop {
        let zone = design(Scene { goals: &binding, ..scene }, traffic, fill, samples, prover);
        match first_unmet(Scene { goals: &others, ..scene }, &zone, prover) {
            None => return (zone, nearest),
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
