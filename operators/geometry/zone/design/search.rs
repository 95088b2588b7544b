//! Shapes a zone to the function and to the traffic, and sizes it by proofs.
//!
//! Only the final proof matters for correctness. The rest is a search for a zone that sites will seldom leave, and its
//! constants affect only the number of messages and the time that it takes.

use super::draft::draft;
use super::size::{Fill, Sample, size};
use super::traffic::Traffic;
use crate::geometry::proof::prover::Prover;
use crate::geometry::zone::scene::{Scene, Zone};

/// A zone over which the scene's goal is proved: a single point if no other is found.
pub(crate) fn design(scene: Scene, traffic: &Traffic, fill: Fill, samples: &[Sample], prover: &mut Prover) -> Zone {
    let widest_share = samples.iter().map(|sample| sample.share).reduce(f64::max).unwrap_or(1.0);
    draft(scene, traffic, widest_share, prover)
        .and_then(|draft| size(scene, draft, fill, samples, prover))
        .unwrap_or_else(|| Zone::point(scene.model))
}
