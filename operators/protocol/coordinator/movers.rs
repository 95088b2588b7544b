//! Which sites an alert is owed to. This is an estimate from their reports, and no state rests on it.

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::geometry::{Anchor, Change, Function, Model, NodeId, Totals};
use crate::protocol::strategy::Members;

/// How many sites an answer names.
const NAMED: usize = 3;

/// For each part, the sites that have moved it since its last answer, so that an answer takes no time for the others.
/// A list may also have sites that have left since, or have one twice.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Movers(SmallVec<[SmallVec<[u64; 4]>; 1]>);

/// Adds a member's change to the totals, and to `moved` how that moved each sum and statistic.
#[inline]
pub(super) fn apply_for(moved: &mut [f64], model: &Model, totals: &mut Totals, change: &Change) {
    let (sums, statistics) = moved.split_at_mut(model.width());
    for (moved, step) in sums.iter_mut().zip(&change.sums) {
        *moved += step.value();
    }
    if statistics.is_empty() {
        return totals.apply(model, change, 1);
    }
    let before: SmallVec<[f64; 4]> = (0..statistics.len()).map(|index| totals.statistic(model, index)).collect();
    totals.apply(model, change, 1);
    for (index, moved) in statistics.iter_mut().enumerate() {
        let step = totals.statistic(model, index) - before[index];
        if !step.is_nan() {
            *moved += step;
        }
    }
}

impl Movers {
    pub(super) fn new(parts: usize) -> Self {
        Self(smallvec![SmallVec::new(); parts])
    }

    /// How the member at a place has moved each of so many numbers of a part, which it is about to move again.
    #[inline(always)]
    pub(super) fn moved_by<'a>(
        &mut self,
        members: &'a mut Members,
        (site, place): (u64, usize),
        part: usize,
        numbers: usize,
    ) -> &'a mut [f64] {
        if members.at(place).moved(part).is_empty() {
            self.note(part, site, members);
            members.at(place).moved(part).resize(numbers, 0.0);
        }
        members.at(place).moved(part)
    }

    /// Notes that a member is about to move a part, for the first time since its last answer.
    fn note(&mut self, part: usize, site: u64, members: &Members) {
        let sites = &mut self.0[part];
        if sites.len() > 2 * members.len() {
            sites.sort_unstable();
            sites.dedup();
            sites.retain(|site| members.get(*site).is_some());
        }
        sites.push(site);
    }

    /// For each of some values of a part: the sites without whose reports since the part's last answer it would differ
    /// most, in the direction that it moved. What they moved is then counted anew.
    pub(super) fn take(
        &mut self,
        (function, anchor): (&Function, &Anchor),
        subjects: &[Option<NodeId>],
        members: &mut Members,
        part: usize,
    ) -> Vec<Vec<u64>> {
        let mut effects = vec![Vec::new(); subjects.len()];
        let mut without = Vec::new();
        // The effects are added up, which rounds.
        self.0[part].sort_unstable();
        for site in self.0[part].drain(..) {
            let moved = members.get_mut(site).map(|member| member.moved(part));
            let Some(moved) = moved.filter(|moved| !moved.is_empty()) else { continue };
            for step in moved.iter_mut() {
                *step = -*step;
            }
            function.evaluate_near(anchor, moved, &mut without);
            moved.clear();
            for (effects, subject) in effects.iter_mut().zip(subjects) {
                effects.extend(subject.map(|node| (site, anchor.values[node] - without[node])));
            }
        }
        effects.into_iter().map(foremost).collect()
    }
}

/// `effects` has each site that has moved the vector, with how much higher the value is for it.
fn foremost(mut effects: Vec<(u64, f64)>) -> Vec<u64> {
    let direction = effects.iter().map(|&(_, effect)| effect).filter(|effect| !effect.is_nan()).sum::<f64>().signum();
    for (_, effect) in &mut effects {
        // Without the only site that has rows, the value would be undefined.
        *effect = if effect.is_nan() { f64::INFINITY } else { *effect * direction };
    }
    effects.retain(|&(_, effect)| effect > 0.0);
    let greatest_first = |(a_site, a): &(u64, f64), (b_site, b): &(u64, f64)| b.total_cmp(a).then(a_site.cmp(b_site));
    if effects.len() > NAMED {
        effects.select_nth_unstable_by(NAMED, greatest_first);
        effects.truncate(NAMED);
    }
    effects.sort_by(greatest_first);
    effects.into_iter().map(|(site, _)| site).collect()
}
