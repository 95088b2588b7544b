//! Every site's window as one differential collection, in which a row that leaves is retracted.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::{AsCollection, VecCollection};
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Operator;

use super::counter::{Counter, Quantity, quantities};
use crate::Tick;
use crate::dataflow::time::Ticked;
use crate::job::{Batch, Label};
use crate::protocol::MonitorJob;
use crate::synopses::{RandomizedWave, Window};
use crate::window::{CellStep, Waves};

/// What the windows have seen of the input. They and the judge are both on worker 0, and share it.
#[derive(Default)]
pub(super) struct Seen {
    /// A grouped job's keys by their ids.
    pub(super) names: RefCell<HashMap<u64, Arc<str>>>,
    /// The least tick so far.
    pub(super) origin: Cell<Option<Tick>>,
}

/// What one row adds to each counter.
type Amounts = Vec<(Counter, i128)>;

/// A key's id and a site's. The key is 0 in a grouped job, where a site has its windows once.
type Owner = (u64, u64);

struct Row {
    owner: Owner,
    /// The ids of the keys that it counts for.
    keys: Vec<u64>,
    terms: Vec<f64>,
    items: Vec<u64>,
    weight: i64,
}

#[derive(Default)]
struct Windows {
    /// Rows wait here until their tick is complete, since a window of rows and a counter depend on their order.
    waiting: BTreeMap<Tick, Vec<Row>>,
    /// The rows in a window of rows, by the place of its lookback, and the waves of each rule.
    last_rows: HashMap<(Owner, usize), VecDeque<Amounts>>,
    waves: HashMap<Owner, Vec<Waves>>,
    /// By a row's key and site, and the place of a counter: the tick and the value of its last reading.
    readings: HashMap<(Owner, usize), (Tick, f64)>,
    /// In a grouped job, it tells the levels of a distinct count's items.
    sampler: Option<RandomizedWave>,
    seen: Rc<Seen>,
}

impl Seen {
    /// The ids of a row's keys in a grouped job.
    fn learn_keys(&self, batch: &Batch, row: usize) -> Vec<u64> {
        let mut ids = Vec::new();
        batch.for_each_key(row, |key| {
            // A grouped job knows a key by its text, even if it is a number.
            let text = key.to_string();
            ids.push(text.id());
            self.names.borrow_mut().entry(text.id()).or_insert_with(|| text.into());
        });
        ids
    }
}

// A row that the monitor refuses stops it, so no error needs a second report here.
impl Windows {
    fn add(&mut self, job: &MonitorJob, batch: &Batch) {
        let assumed = batch.assumed.filter(|(from, until)| from < until).map(|(from, _)| from);
        self.seen.origin.update(|known| batch.ticks().iter().copied().chain(assumed).chain(known).min());
        let _ = batch.for_each(&job.plan, |row| {
            let waiting = self.waiting.entry(row.tick).or_default();
            let mut wait = |window_key: u64, keys: Vec<u64>| {
                let owner = (window_key, row.site.id());
                waiting.push(Row {
                    owner,
                    keys,
                    terms: row.terms.to_vec(),
                    items: row.items.to_vec(),
                    weight: row.weight,
                });
            };
            if job.settings.grouped {
                return wait(0, self.seen.learn_keys(batch, row.row));
            }
            for key in batch.window_keys(row.row).map(|key| key.map_or(0, |key| key.id())) {
                wait(key, vec![key]);
            }
        });
    }

    /// Gives the updates of the rows before `until`, or of all.
    fn release(&mut self, job: &MonitorJob, until: Option<Tick>, mut give: impl FnMut(Counter, Tick, i128)) {
        let mut reached = until.unwrap_or(0);
        while let Some(next) = self.waiting.first_entry().filter(|next| until.is_none_or(|until| *next.key() < until)) {
            let (tick, rows) = next.remove_entry();
            reached = reached.max(tick + 1);
            let counts_from = job.settings.tick_from(tick);
            for mut row in rows {
                self.take_rises(job, tick, &mut row);
                if !job.settings.grouped {
                    self.feed_waves(job, counts_from, &row);
                    for rule in 0..job.plan.rules.len() {
                        give(Counter { key: row.owner.0, rule, quantity: Quantity::Rows }, counts_from, 1);
                    }
                }
                for (lookback, amounts) in self.amounts(job, &row).into_iter().enumerate() {
                    self.insert(job, counts_from, (row.owner, lookback), amounts, &mut give);
                }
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

    fn take_rises(&mut self, job: &MonitorJob, tick: Tick, row: &mut Row) {
        let owner = (row.keys.first().copied().unwrap_or(0), row.owner.1);
        for (index, counter) in job.plan.counters.iter().enumerate() {
            let reading = row.terms[counter.places[0]];
            let before =
                (row.terms[counter.gate] == 1.0).then(|| self.readings.insert((owner, index), (tick, reading)));
            let before = before.flatten().filter(|&(then, _)| tick - then < counter.patience.unwrap_or(u64::MAX));
            for &place in &counter.places {
                row.terms[place] =
                    before.map_or(0.0, |(_, last)| if reading < last { reading } else { reading - last });
            }
        }
    }

    fn feed_waves(&mut self, job: &MonitorJob, tick: Tick, row: &Row) {
        let rules = &job.plan.rules;
        if rules.iter().flat_map(|rule| &rule.feeds).all(|feed| feed.is_linear()) {
            return;
        }
        let new = || rules.iter().map(|rule| Waves::new(rule, &job.settings).unwrap_or_default()).collect();
        for waves in self.waves.entry(row.owner).or_insert_with(new) {
            let _ = waves.add_row(tick, &row.items, false);
        }
    }

    /// What a row adds through each of the job's lookbacks.
    fn amounts(&self, job: &MonitorJob, row: &Row) -> Vec<Amounts> {
        let mut amounts = vec![Amounts::new(); job.plan.lookbacks.len()];
        for (rule, plan) in job.plan.rules.iter().enumerate() {
            let mut add = |lookback: usize, quantity: Quantity, amount: i128| {
                let keys = if quantity.is_overall(plan) { &[0] } else { &row.keys[..] };
                let amount = amount * i128::from(row.weight);
                amounts[lookback].extend(keys.iter().map(|&key| (Counter { key, rule, quantity }, amount)));
            };
            if job.settings.grouped {
                add(plan.home, Quantity::Rows, 1);
                for &lookback in &plan.used {
                    add(lookback, Quantity::Held, 1);
                }
            }
            quantities(plan, self.sampler.as_ref(), (&row.terms, &row.items), add);
        }
        amounts
    }

    /// Gives a row's arrival in one window, and the departure that it brings about: its own, or that of an older row.
    fn insert(
        &mut self,
        job: &MonitorJob,
        tick: Tick,
        window @ (_, place): (Owner, usize),
        amounts: Amounts,
        give: &mut impl FnMut(Counter, Tick, i128),
    ) {
        let lookback = job.plan.lookbacks[place];
        let enters_at = tick.saturating_add(lookback.lag);
        for &(counter, amount) in &amounts {
            give(counter, enters_at, amount);
        }
        let (leaving, leaves_at) = match lookback.window {
            Window::Span(span) => (Some(amounts), enters_at.saturating_add(span)),
            Window::Rows(size) => {
                let rows = self.last_rows.entry(window).or_default();
                rows.push_back(amounts);
                (if rows.len() as u64 > size { rows.pop_front() } else { None }, enters_at)
            }
            Window::All => (None, enters_at),
        };
        for (counter, amount) in leaving.unwrap_or_default() {
            give(counter, leaves_at, -amount);
        }
    }
}

pub(super) fn updates<T: Ticked>(
    batches: Stream<'_, T, Vec<Batch>>,
    job: Arc<MonitorJob>,
    seen: Rc<Seen>,
) -> VecCollection<'_, T, Counter, i128> {
    let updates = batches.unary_frontier(Exchange::new(|_| 0), "Windows", move |capability, _| {
        let sampler = RandomizedWave::new(job.settings.accuracy, Window::All).ok().filter(|_| job.settings.grouped);
        let mut windows = Windows { seen, sampler, ..Windows::default() };
        let mut capability = Some(capability);
        move |(input, frontier), output| {
            input.for_each(|_, batches| {
                for batch in batches.drain(..) {
                    windows.add(&job, &batch);
                }
            });
            let Some(held) = capability.take() else { return };
            let until = frontier.frontier().first().map(T::to_tick);
            let mut session = output.session(&held);
            windows.release(&job, until, |counter, tick, amount| session.give((counter, T::from_tick(tick), amount)));
            drop(session);
            capability = until.map(|until| held.delayed(&T::from_tick(until)));
        }
    });
    updates.as_collection()
}
