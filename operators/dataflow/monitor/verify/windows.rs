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
use crate::protocol::batch::Batch;
use crate::protocol::job::Job;
use crate::protocol::label::Label;
use crate::protocol::sketcher::Sketcher;
use crate::synopses::Window;

/// Something that differential counts, for a key's number and a rule.
pub(super) type Counter = (u64, u32, Part);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Part {
    /// Rows ever, which makes each row's tick one to check.
    Rows,
    /// A sum's digits in base 2^32, since a double can be neither a key nor a difference.
    Digit {
        coordinate: u32,
        power: i32,
    },
    Cell(Cell),
}

/// A double as `digits * 2^(32 power)`.
fn digits(value: f64) -> (i32, i128) {
    let (exponent, fraction) = ((value.to_bits() >> 52 & 0x7ff) as i32, i128::from(value.to_bits() & ((1 << 52) - 1)));
    let (mantissa, exponent) = if exponent == 0 { (fraction, -1074) } else { (fraction | 1 << 52, exponent - 1075) };
    let (mantissa, exponent) = (mantissa >> mantissa.trailing_zeros(), exponent + mantissa.trailing_zeros() as i32);
    (exponent.div_euclid(32), value.signum() as i128 * (mantissa << exponent.rem_euclid(32)))
}

struct Row {
    key: u64,
    site: u64,
    amounts: Vec<(Counter, i128)>,
    items: Vec<u64>,
}

/// What one row adds to each counter.
type Steps = Vec<(Counter, i128)>;

#[derive(Default)]
struct Windows {
    /// Rows wait here until their tick is complete, since a window of rows depends on their order.
    waiting: BTreeMap<Tick, Vec<Row>>,
    last_rows: HashMap<(u64, u64), VecDeque<Steps>>,
    waves: HashMap<(u64, u64, u32), Sketcher>,
}

impl Windows {
    /// A row that the monitor refuses stops it, so a refusal needs no second report here.
    fn add(&mut self, job: &Job, batch: &Batch) {
        let _ = batch.for_each(job, |row| {
            let (key, mut amounts) = (row.key.map_or(0, |key| key.id()), Vec::new());
            for (rule, plan) in (0..).zip(&job.plan.rules) {
                let terms = &row.terms[plan.terms()];
                for (coordinate, (&value, term)) in (0..).zip(terms.iter().zip(&plan.model.terms)) {
                    let lost =
                        if let Term::Product { a, b, .. } = *term { terms[a].mul_add(terms[b], -value) } else { 0.0 };
                    let parts = [value, lost].into_iter().filter(|&part| part != 0.0).map(digits);
                    amounts
                        .extend(parts.map(|(power, digits)| ((key, rule, Part::Digit { coordinate, power }), digits)));
                }
                plan.feeds.iter().for_each(|feed| {
                    feed.cells(row.items, |cell, sign| amounts.push(((key, rule, Part::Cell(cell)), sign.into())))
                });
            }
            amounts.iter_mut().for_each(|(_, amount)| *amount *= i128::from(row.weight));
            self.waiting.entry(row.tick).or_default().push(Row {
                key,
                site: row.site.id(),
                amounts,
                items: row.items.to_vec(),
            });
            Ok(())
        });
    }

    /// Gives the updates of the rows before `until`, or of all.
    fn release(&mut self, job: &Job, until: Option<Tick>, mut give: impl FnMut((Counter, Tick, i128))) {
        let mut reached = until.unwrap_or(0);
        while let Some((tick, rows)) = self
            .waiting
            .first_entry()
            .filter(|rows| until.is_none_or(|until| *rows.key() < until))
            .map(|rows| rows.remove_entry())
        {
            reached = reached.max(tick + 1);
            for Row { key, site, amounts, items } in rows {
                for (rule, plan) in (0..).zip(&job.plan.rules) {
                    give(((key, rule, Part::Rows), tick, 1));
                    if !plan.feeds.iter().all(|feed| feed.is_linear()) {
                        let new = || Sketcher::new(plan, &job.settings).unwrap_or_default();
                        let _ = self.waves.entry((key, site, rule)).or_insert_with(new).add_row(tick, &items);
                    }
                }
                amounts.iter().for_each(|&(counter, amount)| give((counter, tick, amount)));
                let (leaving, at) = match job.settings.window {
                    Window::Span(span) => (Some(amounts), tick.saturating_add(span)),
                    Window::Rows(size) => {
                        let rows = self.last_rows.entry((key, site)).or_default();
                        rows.push_back(amounts);
                        (if rows.len() as u64 > size { rows.pop_front() } else { None }, tick)
                    }
                    Window::All => (None, tick),
                };
                leaving.into_iter().flatten().for_each(|(counter, amount)| give((counter, at, -amount)));
            }
        }
        for (&(key, _, rule), waves) in &mut self.waves {
            let _ = waves.pass(reached);
            waves
                .events
                .drain(..)
                .for_each(|(tick, cell, step)| give(((key, rule, Part::Cell(cell)), tick, step.into())));
        }
    }
}

pub(super) fn updates(batches: Stream<'_, Tick, Vec<Batch>>, job: Arc<Job>) -> VecCollection<'_, Tick, Counter, i128> {
    let updates = batches.unary_frontier(Exchange::new(|_| 0), "Windows", move |capability, _| {
        let (mut windows, mut capability) = (Windows::default(), Some(capability));
        move |(input, frontier), output| {
            input.for_each(|_, batches| batches.drain(..).for_each(|batch| windows.add(&job, &batch)));
            let until = frontier.frontier().first().copied();
            if let Some(held) = capability.take() {
                let mut session = output.session(&held);
                windows.release(&job, until, |update| session.give(update));
                drop(session);
                capability = until.map(|until| held.delayed(&until));
            }
        }
    });
    updates.as_collection()
}
