//! Which sites an alert is owed to. This is an estimate from their reports, and no state rests on it.

use smallvec::SmallVec;

use crate::geometry::{Anchor, Change, Function, Model, NodeId, Totals};
use crate::protocol::strategy::Members;

/// How many sites an answer names.
const NAMED: usize = 3;

/// Adds a member's change to the totals, and to `moved` how that moved each sum and statistic.
pub(super) fn apply_for(moved: &mut Vec<f64>, model: &Model, totals: &mut Totals, change: &Change) {
    moved.resize(model.width() + model.statistics.len(), 0.0);
    let (sums, statistics) = moved.split_at_mut(model.width());
    for (moved, step) in sums.iter_mut().zip(&change.sums) {
        *moved += step.value();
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

/// For each of some values of a part: the sites without whose reports since the part's last answer it would differ
/// most, in the direction that it moved. What they moved is then counted anew.
pub(super) fn take_movers(
    function: &Function,
    anchor: &Anchor,
    subjects: &[Option<NodeId>],
    members: &mut Members,
    part: usize,
) -> Vec<Vec<u64>> {
    let mut effects = vec![Vec::new(); subjects.len()];
    let mut without = Vec::new();
    for (&site, member) in members {
        let moved = member.moved(part);
        if moved.is_empty() {
            continue;
        }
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

/// `effects` has each site that has moved the vector, with how much higher the value is for it.
fn foremost(mut effects: Vec<(u64, f64)>) -> Vec<u64> {
    let direction = effects.iter().map(|&(_, effect)| effect).filter(|effect| !effect.is_nan()).sum::<f64>().signum();
    for (_, effect) in &mut effects {
        // Without the only site that has rows, the value would be undefined.
        *effect = if effect.is_nan() { f64::INFINITY } else { *effect * direction };
    }
    effects.retain(|&(_, effect)| effect > 0.0);
    effects.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    effects.into_iter().take(NAMED).map(|(site, _)| site).collect()
}
