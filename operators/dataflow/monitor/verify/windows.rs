//! Every site's window as one differential collection, in which a row that leaves is retracted.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::{AsCollection, VecCollection};
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Operator;

use super::counter::{Counter, Quantity, quantities};
use crate::Tick;
use crate::job::{Batch, Label, ReadyRow};
use crate::protocol::MonitorJob;
use crate::query::{Feed, NO_ITEM};
use crate::synopses::Window;
use crate::window::{CellStep, Waves};

/// A grouped job's keys by their ids. The windows and the judge are both on worker 0, and share them.
pub(super) type KeyNames = Rc<RefCell<HashMap<u64, Arc<str>>>>;

/// What one row adds to each counter.
type Amounts = Vec<(Counter, i128)>;

struct Row {
    /// That of its window, of which a site has only one in a grouped job.
    key: u64,
    site: u64,
    amounts: Amounts,
    items: Vec<u64>,
}

#[derive(Default)]
struct Windows {
    /// Rows wait here until their tick is complete, since a window of rows depends on their order.
    waiting: BTreeMap<Tick, Vec<Row>>,
    /// By key and site: the rows in a window of rows, and the waves of each rule.
    last_rows: HashMap<(u64, u64), VecDeque<Amounts>>,
    waves: HashMap<(u64, u64), Vec<Waves>>,
    names: KeyNames,
}

/// What a row adds in the windows of one key.
fn amounts(job: &MonitorJob, row: &ReadyRow, key: u64) -> Amounts {
    let mut amounts = Amounts::new();
    for (rule, plan) in job.plan.rules.iter().enumerate() {
        quantities(plan, row.terms, row.items, |quantity, amount| {
            amounts.push((Counter { key, rule, quantity }, amount * i128::from(row.weight)));
        });
    }
    amounts
}

/// The ids of a row's keys in a grouped job.
fn learn_keys(names: &KeyNames, batch: &Batch, row: usize) -> Vec<u64> {
    let mut ids = Vec::new();
    batch.for_each_key(row, |key| {
        // A grouped job knows a key by its text, even if it is a number.
        let text = key.to_string();
        ids.push(text.id());
        names.borrow_mut().entry(text.id()).or_insert_with(|| text.into());
    });
    ids
}

/// What a row of a grouped job adds overall, and for each of its keys.
fn grouped_amounts(job: &MonitorJob, row: &ReadyRow, keys: &[u64]) -> Amounts {
    let mut amounts = Amounts::new();
    for (rule, plan) in job.plan.rules.iter().enumerate() {
        let mut add = |quantity: Quantity, amount: i128| {
            let keys = if quantity.is_overall(plan) { &[0] } else { keys };
            amounts.extend(keys.iter().map(|&key| (Counter { key, rule, quantity }, amount * i128::from(row.weight))));
        };
        add(Quantity::Rows, 1);
        quantities(plan, row.terms, row.items, &mut add);
        for feed in &plan.feeds {
            if let Feed::Distinct { slot, lane } = *feed
                && row.items[slot] != NO_ITEM
            {
                add(Quantity::Item { lane, item: row.items[slot] }, 1);
            }
        }
    }
    amounts
}

// A row that the monitor refuses stops it, so no error needs a second report here.
impl Windows {
    fn add(&mut self, job: &MonitorJob, batch: &Batch) {
        let _ = batch.for_each(&job.plan, |row| {
            let waiting = self.waiting.entry(row.tick).or_default();
            let site = row.site.id();
            if job.settings.grouped {
                let amounts = grouped_amounts(job, &row, &learn_keys(&self.names, batch, row.row));
                return waiting.push(Row { key: 0, site, amounts, items: Vec::new() });
            }
            for key in batch.window_keys(row.row) {
                let key = key.map_or(0, |key| key.id());
                waiting.push(Row { key, site, amounts: amounts(job, &row, key), items: row.items.to_vec() });
            }
        });
    }

    /// Gives the updates of the rows before `until`, or of all.
    fn release(&mut self, job: &MonitorJob, until: Option<Tick>, mut give: impl FnMut(Counter, Tick, i128)) {
        let mut reached = until.unwrap_or(0);
        while let Some(next) = self.waiting.first_entry().filter(|next| until.is_none_or(|until| *next.key() < until)) {
            let (tick, rows) = next.remove_entry();
            reached = reached.max(tick + 1);
            for row in rows {
                if !job.settings.grouped {
                    self.feed_waves(job, tick, &row);
                    for rule in 0..job.plan.rules.len() {
                        give(Counter { key: row.key, rule, quantity: Quantity::Rows }, tick, 1);
                    }
                }
                self.insert(job, tick, row, &mut give);
            }
        }
        for (&(key, _), by_rule) in &mut self.waves {
            for (rule, waves) in by_rule.iter_mut().enumerate() {
                let _ = waves.pass(reached);
                for CellStep { tick, cell, step } in waves.steps.drain(..) {
                    give(Counter { key, rule, quantity: Quantity::Cell(cell) }, tick, step.into());
                }
            }
        }
    }

    fn feed_waves(&mut self, job: &MonitorJob, tick: Tick, row: &Row) {
        let rules = &job.plan.rules;
        if rules.iter().flat_map(|rule| &rule.feeds).all(|feed| feed.is_linear()) {
            return;
        }
        let new = || rules.iter().map(|rule| Waves::new(rule, &job.settings).unwrap_or_default()).collect();
        for waves in self.waves.entry((row.key, row.site)).or_insert_with(new) {
            let _ = waves.add_row(tick, &row.items);
        }
    }

    /// Gives a row's arrival, and the departure that it brings about: its own later, or that of an older row now.
    fn insert(&mut self, job: &MonitorJob, tick: Tick, row: Row, give: &mut impl FnMut(Counter, Tick, i128)) {
        let Row { key, site, amounts, .. } = row;
        for &(counter, amount) in &amounts {
            give(counter, tick, amount);
        }
        let (leaving, leaves_at) = match job.settings.window {
            Window::Span(span) => (Some(amounts), tick.saturating_add(span)),
            Window::Rows(size) => {
                let rows = self.last_rows.entry((key, site)).or_default();
                rows.push_back(amounts);
                (if rows.len() as u64 > size { rows.pop_front() } else { None }, tick)
            }
            Window::All => (None, tick),
        };
        for (counter, amount) in leaving.unwrap_or_default() {
            give(counter, leaves_at, -amount);
        }
    }
}

pub(super) fn updates(
    batches: Stream<'_, Tick, Vec<Batch>>,
    job: Arc<MonitorJob>,
    names: KeyNames,
) -> VecCollection<'_, Tick, Counter, i128> {
    let updates = batches.unary_frontier(Exchange::new(|_| 0), "Windows", move |capability, _| {
        let mut windows = Windows { names, ..Windows::default() };
        let mut capability = Some(capability);
        move |(input, frontier), output| {
            input.for_each(|_, batches| {
                for batch in batches.drain(..) {
                    windows.add(&job, &batch);
                }
            });
            let Some(held) = capability.take() else { return };
            let until = frontier.frontier().first().copied();
            let mut session = output.session(&held);
            windows.release(&job, until, |counter, tick, amount| session.give((counter, tick, amount)));
            drop(session);
            capability = until.map(|until| held.delayed(&until));
        }
    });
    updates.as_collection()
}
