//! Every site's window as one differential collection, in which a row that leaves is retracted.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use differential_dataflow::{AsCollection, VecCollection};
use serde::{Deserialize, Serialize};
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Operator;

use crate::Tick;
use crate::geometry::{Cell, Term};
use crate::job::{Batch, Label};
use crate::protocol::MonitorJob;
use crate::query::RulePlan;
use crate::synopses::Window;
use crate::window::{CellStep, Waves};

/// A double can be neither a key nor a difference, so sums are counted in digits of so many bits.
pub(super) const DIGIT_BITS: i32 = 32;
/// The layout of a double.
const FRACTION_BITS: u32 = 52;
const EXPONENT_MASK: u64 = 0x7ff;
const LEAST_POWER: i32 = -1074;

/// Something that differential counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Counter {
    pub(super) key: u64,
    pub(super) rule: usize,
    pub(super) quantity: Quantity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Quantity {
    /// Rows ever, which makes each row's tick one to check.
    Rows,
    /// The digit of a sum that is worth `2^(DIGIT_BITS power)`.
    Digit {
        coordinate: usize,
        power: i32,
    },
    Cell(Cell),
}

/// A double that is not zero as a power, and the number of digits of that power.
fn digits(value: f64) -> (i32, i128) {
    let biased = (value.to_bits() >> FRACTION_BITS & EXPONENT_MASK) as i32;
    let fraction = i128::from(value.to_bits() & ((1 << FRACTION_BITS) - 1));
    let mantissa = if biased == 0 { fraction } else { fraction | 1 << FRACTION_BITS };
    let zeros = mantissa.trailing_zeros();
    let exponent = LEAST_POWER + (biased - 1).max(0) + zeros as i32;
    let size = (mantissa >> zeros) << exponent.rem_euclid(DIGIT_BITS);
    (exponent.div_euclid(DIGIT_BITS), value.signum() as i128 * size)
}

/// What one row adds to each counter.
type Amounts = Vec<(Counter, i128)>;

struct Row {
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
}

/// Visits what a row's terms and items add to a rule's quantities.
fn quantities(rule: &RulePlan, terms: &[f64], items: &[u64], mut visit: impl FnMut(Quantity, i128)) {
    let terms = &terms[rule.terms()];
    for (coordinate, (&value, term)) in terms.iter().zip(&rule.model.terms).enumerate() {
        let lost = if let Term::Product { a, b, .. } = *term { terms[a].mul_add(terms[b], -value) } else { 0.0 };
        for (power, amount) in [value, lost].into_iter().filter(|&part| part != 0.0).map(digits) {
            visit(Quantity::Digit { coordinate, power }, amount);
        }
    }
    for feed in &rule.feeds {
        feed.cells(items, |cell, sign| visit(Quantity::Cell(cell), sign.into()));
    }
}

// A row that the monitor refuses stops it, so no error needs a second report here.
impl Windows {
    fn add(&mut self, job: &MonitorJob, batch: &Batch) {
        let _ = batch.for_each(&job.plan, |row| {
            for key in batch.window_keys(row.row) {
                let key = key.map_or(0, |key| key.id());
                let mut amounts = Amounts::new();
                for (rule, plan) in job.plan.rules.iter().enumerate() {
                    quantities(plan, row.terms, row.items, |quantity, amount| {
                        amounts.push((Counter { key, rule, quantity }, amount * i128::from(row.weight)));
                    });
                }
                self.waiting.entry(row.tick).or_default().push(Row {
                    key,
                    site: row.site.id(),
                    amounts,
                    items: row.items.to_vec(),
                });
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
                self.feed_waves(job, tick, &row);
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
        for rule in 0..job.plan.rules.len() {
            give(Counter { key, rule, quantity: Quantity::Rows }, tick, 1);
        }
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
) -> VecCollection<'_, Tick, Counter, i128> {
    let updates = batches.unary_frontier(Exchange::new(|_| 0), "Windows", move |capability, _| {
        let mut windows = Windows::default();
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
