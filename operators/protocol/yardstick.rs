//! Two schemes to measure the strategies against. Neither is one that a job can use: the first needs every site's
//! vector at every tick, and the second is sometimes wrong.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::alarm::goal;
use super::batch::Batch;
use super::event::{Cost, MonitorError};
use super::host::Host;
use super::job::Job;
use super::resident::Resident;
use super::wire::Report;
use crate::Tick;
use crate::geometry::{Anchor, Change, Model, Totals, towards};
use crate::query::Purpose;

/// For each tick, how each site's vector changes.
type History = Vec<(Tick, Vec<(usize, Change)>)>;

/// Replays the first rule for each key: `visit(sites, history)`.
fn replay(job: &Arc<Job>, batches: &[Batch], mut visit: impl FnMut(usize, History)) -> Result<Cost, MonitorError> {
    if !matches!(job.plan.rules[..], [ref only] if matches!(only.question, Purpose::Watch { .. })) {
        return Err(MonitorError::Mismatch { problem: "a yardstick measures one condition".into() });
    }
    let mut host = Host::for_shipped_rows(job.clone());
    batches.iter().try_for_each(|batch| batch.enter(job, &mut host, 0))?;
    let until = batches.iter().flat_map(Batch::ticks).max().map_or(0, |last| last + 1);
    let groups = host.into_groups(until)?;
    let sites: std::collections::BTreeSet<u64> = groups.iter().flatten().map(|resident| resident.site.id).collect();
    let rows = groups.iter().flatten().map(|resident| resident.log.end()).sum();
    groups.into_iter().for_each(|group| visit(group.len(), history(job, group, until)));
    Ok(Cost { rows, sites: sites.len() as u64, ..Cost::default() })
}

fn history(job: &Job, mut group: Vec<Resident>, until: Tick) -> History {
    let next = |resident: &mut Resident| {
        let (site, _, at) = resident.role(job, 0);
        site.next_tick(at)
    };
    let mut agenda: BinaryHeap<_> = group.iter_mut().map(next).zip(0..).map(Reverse).collect();
    let mut history = History::new();
    while let Some(Reverse((tick, index))) = agenda.pop().filter(|Reverse((tick, _))| *tick < until) {
        let (site, _, at) = Resident::role(&mut group[index], job, 0);
        site.step(at, tick);
        // A site that is never checked stays due at the first tick only until it has passed it.
        if job.settings.from.is_none_or(|from| tick >= from) {
            if history.last().is_none_or(|&(last, _)| last < tick) {
                history.push((tick, Vec::new()));
            }
            history.last_mut().into_iter().for_each(|(_, changes)| changes.push((index, site.take_change(at))));
        }
        agenda.push(Reverse((next(&mut group[index]), index)));
    }
    history
}

fn encoded_size(model: &Model, change: Change) -> u64 {
    let mut bytes = Vec::new();
    Report { tick: 1, change, ..Report::default() }.encode(model, 0, &mut bytes);
    bytes.len() as u64
}

fn accumulate(total: &mut Change, change: &Change) {
    total.sums.iter_mut().zip(&change.sums).for_each(|(sum, step)| sum.add_signed(step, 1.0));
    total.cells.extend(&change.cells);
}

fn same_colour(a: f64, b: f64) -> bool {
    a == b || (a.is_nan() && b.is_nan())
}

/// The paper's optimum: all sites synchronize just when the convex hull of their drift vectors has two colours.
///
/// The second colour is looked for at the hull's corners, along its edges and at the global vector. Missing it
/// elsewhere can only make the yardstick cheaper.
pub(crate) fn hull(job: &Arc<Job>, batches: &[Batch]) -> Result<Cost, MonitorError> {
    if job.plan.rules.iter().any(|rule| !rule.feeds.is_empty()) {
        return Err(MonitorError::Mismatch {
            problem: "the hull is defined for sums, not for categories or synopses".into(),
        });
    }
    let (mut messages, mut payload_bytes) = (0, 0);
    let cost = replay(job, batches, |sites, history| {
        let rule = &job.plan.rules[0];
        let (model, root) = (&rule.model, goal(rule, false).node());
        let (mut totals, mut anchor, mut truth, mut values) =
            (Totals::new(model), Anchor::default(), Anchor::default(), Vec::new());
        let (mut deltas, mut corners): (Vec<Option<Change>>, Vec<Vec<f64>>) =
            (vec![None; sites], vec![Vec::new(); sites]);
        let mut joined = 0;
        for (_, changes) in history {
            let before = joined;
            for (site, change) in &changes {
                joined += u64::from(deltas[*site].is_none());
                let delta = deltas[*site].get_or_insert_with(|| Change::zero(model));
                accumulate(delta, change);
                corners[*site] = delta.rounded().iter().map(|x| x * joined as f64).collect();
                totals.apply(model, change, 1);
            }
            totals.evaluate(model, &mut truth);
            let mut differs = |point: &[f64]| {
                model.function.evaluate_near(&anchor, point, &mut values);
                !same_colour(values[root], anchor.values[root])
            };
            let mut moved = changes.iter().filter(|(_, change)| !change.is_zero()).map(|(site, _)| &corners[*site]);
            let edges = |corner: &Vec<f64>| {
                let mut others = corners.iter().filter(|other| !other.is_empty());
                differs(corner)
                    || others
                        .any(|other| [0.25, 0.5, 0.75].iter().any(|&share| differs(&towards(corner, other, share))))
            };
            if joined > before || !same_colour(truth.values[root], anchor.values[root]) || moved.any(edges) {
                messages += if before == 0 { 2 * joined } else { 3 * joined - 1 };
                let estimate =
                    encoded_size(model, Change { sums: totals.sums.iter().cloned().collect(), cells: Vec::new() });
                for (delta, corner) in
                    deltas.iter_mut().zip(&mut corners).filter_map(|(delta, corner)| Some((delta.as_mut()?, corner)))
                {
                    payload_bytes += 1 + estimate + encoded_size(model, std::mem::replace(delta, Change::zero(model)));
                    corner.fill(0.0);
                }
                anchor.clone_from(&truth);
            }
        }
    })?;
    Ok(Cost { messages, payload_bytes, ..cost })
}

/// Sites report in turn at even intervals, `messages` times in all. Returns the cost and the number of ticks at which
/// the state that the reports give is wrong.
pub(crate) fn periodic(job: &Arc<Job>, batches: &[Batch], messages: u64) -> Result<(Cost, u64), MonitorError> {
    let mut keys = Vec::new();
    let mut cost = replay(job, batches, |sites, history| keys.push((sites, history)))?;
    let all_ticks: usize = keys.iter().map(|(_, history)| history.len()).sum();
    let (rule, mut ticks, mut wrong) = (&job.plan.rules[0], 0u128, 0);
    let (model, root, mut anchor) = (&rule.model, goal(rule, false).node(), Anchor::default());
    for (sites, history) in keys {
        let (mut truth, mut known, mut unsent) =
            (Totals::new(model), Totals::new(model), vec![Change::zero(model); sites]);
        let mut turn = 0;
        for (_, changes) in history {
            for (site, change) in &changes {
                truth.apply(model, change, 1);
                accumulate(&mut unsent[*site], change);
            }
            ticks += 1;
            // Each site's first report comes at once, as far as the messages go.
            while cost.messages < messages
                && (turn < sites || u128::from(cost.messages) * (all_ticks as u128) < u128::from(messages) * ticks)
            {
                let mut change = std::mem::replace(&mut unsent[turn % sites], Change::zero(model));
                change.tidy();
                known.apply(model, &change, 1);
                (turn, cost.messages, cost.payload_bytes) =
                    (turn + 1, cost.messages + 1, cost.payload_bytes + encoded_size(model, change));
            }
            let [truth, known] = [&truth, &known].map(|totals| {
                totals.evaluate(model, &mut anchor);
                anchor.values[root]
            });
            wrong += u64::from(!same_colour(truth, known));
        }
    }
    Ok((cost, wrong))
}
