//! Which sites an alert is owed to. This is an estimate from their reports, and no state rests on it.

use smallvec::SmallVec;

use crate::geometry::{Anchor, Change, Model, Totals};
use crate::protocol::strategy::{Member, Members};
use crate::query::RulePlan;

/// How many sites an answer names.
const NAMED: usize = 3;

/// Adds `sign` times a member's change to the totals, and notes how that moved each sum and statistic.
pub(super) fn apply_for(member: &mut Member, model: &Model, totals: &mut Totals, change: &Change, sign: i64) {
    member.moved.resize(model.width() + model.statistics.len(), 0.0);
    let (sums, statistics) = member.moved.split_at_mut(model.width());
    for (moved, step) in sums.iter_mut().zip(&change.sums) {
        *moved += sign as f64 * step.value();
    }
    let before: SmallVec<[f64; 4]> = (0..statistics.len()).map(|index| totals.statistic(model, index)).collect();
    totals.apply(model, change, sign);
    for (index, moved) in statistics.iter_mut().enumerate() {
        let step = totals.statistic(model, index) - before[index];
        if !step.is_nan() {
            *moved += step;
        }
    }
}

/// The sites without whose reports since the last answer the value would differ most, in the direction that it moved.
/// What they moved is then counted anew.
pub(super) fn take_movers(rule: &RulePlan, anchor: &Anchor, members: &mut Members) -> Vec<u64> {
    let mut effects = take_effects(rule, anchor, members);
    let direction = effects.iter().map(|&(_, effect)| effect).filter(|effect| !effect.is_nan()).sum::<f64>().signum();
    for (_, effect) in &mut effects {
        // Without the only site that has rows, the value would be undefined.
        *effect = if effect.is_nan() { f64::INFINITY } else { *effect * direction };
    }
    effects.retain(|&(_, effect)| effect > 0.0);
    effects.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    effects.into_iter().take(NAMED).map(|(site, _)| site).collect()
}

/// Each site that has moved the vector, with how much higher the value is for it.
fn take_effects(rule: &RulePlan, anchor: &Anchor, members: &mut Members) -> Vec<(u64, f64)> {
    let subject = rule.subject(anchor);
    let mut effects = Vec::new();
    let mut without = Vec::new();
    for (&site, member) in members.iter_mut().filter(|(_, member)| !member.moved.is_empty()) {
        if let Some(node) = subject {
            for step in &mut member.moved {
                *step = -*step;
            }
            rule.model.function.evaluate_near(anchor, &member.moved, &mut without);
            effects.push((site, anchor.values[node] - without[node]));
        }
        member.moved.clear();
    }
    effects
}
