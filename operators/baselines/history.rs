//! How every site's vector changes at every tick, for a monitor of one condition.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;

use crate::Tick;
use crate::geometry::Change;
use crate::job::{Batch, Cost, Milestones, MonitorError};
use crate::protocol::{MonitorJob, Run, SiteState, SiteTable};
use crate::query::Purpose;

/// What happens to one key.
pub(super) struct History {
    pub(super) run: Arc<Run>,
    /// The id of each site.
    pub(super) sites: Vec<u64>,
    /// Each tick from the first at which some site changes, and the end of the last that is answered.
    pub(super) ticks: Vec<Moment>,
    pub(super) until: Tick,
}

pub(super) struct Moment {
    pub(super) tick: Tick,
    /// The job's age, and whether its warm-up is over.
    pub(super) age: u64,
    pub(super) is_warm: bool,
    /// The sites that change, by their place, and how.
    pub(super) changes: Vec<(usize, Change)>,
}

/// Visits each key's history. Returns the rows and sites that there were, at no cost in messages.
pub(super) fn for_each_key(
    job: &Arc<MonitorJob>,
    batches: &[Batch],
    mut visit: impl FnMut(History),
) -> Result<Cost, MonitorError> {
    if !matches!(&job.plan.rules[..], [only] if matches!(only.purpose, Purpose::Watch { .. })) {
        return Err(MonitorError::mismatch("a baseline measures one condition"));
    }
    let run = Run::new(job.clone(), None);
    let mut table = SiteTable::new(run.clone(), &[])?;
    for batch in batches {
        table.enter(batch, 0)?;
    }
    let until = batches.iter().flat_map(Batch::ticks).max().map_or(0, |last| last + 1);
    let origin = batches.iter().flat_map(Batch::ticks).min().copied();
    let mut states = table.into_sites();
    let sites: BTreeSet<u64> = states.iter().map(|state| state.site.id).collect();
    let mut cost = Cost { sites: sites.len() as u64, ..Cost::default() };
    for state in &mut states {
        cost.rows += state.open(&run, until)?.rows;
    }
    for states in states.chunk_by_mut(|a, b| a.key.id == b.key.id) {
        visit(follow(&run, states, origin, until));
    }
    Ok(cost)
}

fn follow(run: &Arc<Run>, states: &mut [SiteState], origin: Option<Tick>, until: Tick) -> History {
    let milestones = Milestones::new(&run.job.plan.rules, &run.job.settings);
    let sites = states.iter().map(|state| state.site.id).collect();
    let mut history = History { run: run.clone(), sites, ticks: Vec::new(), until };
    let mut agenda: BinaryHeap<_> = states.iter_mut().map(|state| state.next_tick(run)).zip(0..).map(Reverse).collect();
    while let Some(Reverse((tick, site))) = agenda.pop().filter(|&Reverse((tick, _))| tick < until) {
        let state: &mut SiteState = &mut states[site];
        state.step(run, tick);
        // What changes before the first tick is taken at that tick, at which every site with rows is due.
        if Some(tick) >= run.job.settings.from {
            let change = (site, state.take_change(run));
            match history.ticks.last_mut() {
                Some(moment) if moment.tick == tick => moment.changes.push(change),
                _ => history.ticks.push(Moment {
                    tick,
                    age: milestones.age_at(origin, tick),
                    is_warm: milestones.is_warm(origin, tick),
                    changes: vec![change],
                }),
            }
        }
        agenda.push(Reverse((state.next_tick(run), site)));
    }
    history
}

/// Adds a change to a total, whose cells then need tidying.
pub(super) fn accumulate(total: &mut Change, change: &Change) {
    for (sum, step) in total.sums.iter_mut().zip(&change.sums) {
        sum.add_signed(step, 1.0);
    }
    total.cells.extend(&change.cells);
}

/// Whether two values of a condition are both true, both false or both NULL.
pub(super) fn same_colour(a: f64, b: f64) -> bool {
    a == b || (a.is_nan() && b.is_nan())
}
