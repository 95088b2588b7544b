//! The same work without geomon.

use std::collections::VecDeque;
use std::hint::black_box;
use std::time::{Duration, Instant};

use geomon::Tick;
use geomon::differential_dataflow::AsCollection;
use geomon::differential_dataflow::difference::{IsZero, Semigroup};
use geomon::differential_dataflow::operators::CountTotal;
use geomon::timely::dataflow::Stream;
use geomon::timely::dataflow::channels::pact::{self, Pipeline};
use geomon::timely::dataflow::operators::vec::Map;
use geomon::timely::dataflow::operators::{Exchange, Operator};
use serde::{Deserialize, Serialize};

use super::track::{Finding, Lap, Records, Track};
use super::vector::Vector;
use super::workload::{Record, UNITS, Workload, fires};

/// A site's last rows.
#[derive(Clone)]
struct Ring<T> {
    rows: Vec<T>,
    size: usize,
    oldest: usize,
}

impl<T: Clone> Ring<T> {
    fn for_each_site(workload: &Workload) -> Vec<Self> {
        vec![Self { rows: Vec::new(), size: workload.window as usize, oldest: 0 }; workload.sites as usize]
    }

    /// Returns the row that leaves.
    #[inline(always)]
    fn push(&mut self, row: T) -> Option<T> {
        if self.rows.len() < self.size {
            self.rows.push(row);
            return None;
        }
        let left = std::mem::replace(&mut self.rows[self.oldest], row);
        self.oldest = if self.oldest + 1 == self.size { 0 } else { self.oldest + 1 };
        Some(left)
    }
}

#[inline(always)]
fn add<const D: usize>(sums: &mut [f64; D], row: &[f64; D]) {
    sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
}

/// Moves a window on by one row, and `sums` with it. Returns whether it grew.
#[inline(always)]
fn slide<const D: usize>(window: &mut Ring<[f64; D]>, sums: &mut [f64; D], row: [f64; D]) -> bool {
    let left = window.push(row);
    let change = left.map_or(row, |left| std::array::from_fn(|column| row[column] - left[column]));
    add(sums, &change);
    left.is_none()
}

/// Each worker keeps its sites' windows and sums, with no dataflow and no alert.
pub fn bare_loop<const D: usize>(track: &mut Track) -> Lap {
    let workload = track.workload;
    let share = track.share::<D>();
    let timed = track.workload.timed_ticks();
    let mut sites: Vec<_> = Ring::for_each_site(&workload).into_iter().map(|window| (window, [0.0; D])).collect();
    let mut keep = |ticks| {
        share.for_each(ticks, |Record { site, values, .. }| {
            let (window, sums) = &mut sites[site as usize];
            slide(window, sums, values.0);
        });
        black_box(&mut sites);
    };
    keep(0..timed.start);
    track.barrier();
    let start = Instant::now();
    keep(timed.clone());
    let elapsed = track.gather(vec![start.elapsed().as_secs_f64()]).into_iter().fold(0.0, f64::max);

    let mut own = [0.0; D];
    let mut total = [0.0; D];
    let mut expected = [0.0; D];
    for (_, sums) in &sites {
        add(&mut own, sums);
    }
    for sums in track.gather(own.to_vec()).as_chunks().0 {
        add(&mut total, sums);
    }
    workload.share(0, 1).for_each(timed.end - workload.window..timed.end, |row| add(&mut expected, &row.values.0));
    let rows = (workload.window * u64::from(workload.sites)) as f64;
    let is_right = total.iter().zip(expected).all(|(sum, expected)| (sum - expected).abs() <= 1e-6 * rows);
    let fault = (!is_right).then(|| format!("its final sums are {total:?}, and the last rows add up to {expected:?}"));
    Lap { elapsed: Duration::from_secs_f64(elapsed), ends_firing: fires(&total, rows), fault, ..Lap::default() }
}

/// Worker 0 gets every row, keeps every window and evaluates the alert at every tick.
pub fn exchange<'scope, const D: usize>(
    records: Records<'scope, D>,
    workload: &Workload,
) -> Stream<'scope, Tick, Vec<Finding>> {
    let mut windows = Ring::for_each_site(workload);
    records.unary_frontier(pact::Exchange::new(|_| 0), "Central", move |capability, _| {
        // Each site's rows arrive in order, so no row need wait or be sorted: only each open tick's net change does.
        let mut changes: VecDeque<([f64; D], u32)> = VecDeque::new();
        let mut capability = Some(capability);
        let mut next = 0;
        let mut sums = [0.0; D];
        let mut rows = 0.0;
        let mut firing = false;
        move |(input, frontier), output| {
            input.for_each(|_, records| {
                for Record { tick, site, values } in records.drain(..) {
                    let place = (tick - next) as usize;
                    if place >= changes.len() {
                        changes.resize(place + 1, ([0.0; D], 0));
                    }
                    let (change, new_rows) = &mut changes[place];
                    *new_rows += u32::from(slide(&mut windows[site as usize], change, values.0));
                }
            });
            let (Some(held), until) = (capability.take(), frontier.frontier().first().copied()) else { return };
            let mut session = output.session(&held);
            while let Some((change, new_rows)) = changes.pop_front_if(|_| until.is_none_or(|until| next < until)) {
                add(&mut sums, &change);
                rows += f64::from(new_rows);
                if fires(&sums, rows) != firing {
                    firing = !firing;
                    session.give(Finding::Firing(next, firing));
                }
                next += 1;
            }
            capability = until.map(|until| held.delayed(&until));
        }
    })
}

/// A count and sums as one difference, in integers, since differential needs them to cancel exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Totals<const D: usize> {
    rows: i64,
    sums: Vector<i64, D>,
}

impl<const D: usize> IsZero for Totals<D> {
    #[inline]
    fn is_zero(&self) -> bool {
        self.rows == 0 && self.sums.0 == [0; D]
    }
}

impl<const D: usize> Semigroup for Totals<D> {
    #[inline]
    fn plus_equals(&mut self, other: &Self) {
        self.rows += other.rows;
        self.sums.0.iter_mut().zip(other.sums.0).for_each(|(sum, value)| *sum += value);
    }
}

/// A row is inserted as it arrives and retracted as it leaves its window. Each worker consolidates its updates before
/// they are exchanged and counted.
pub fn differential<'scope, const D: usize>(
    records: Records<'scope, D>,
    workload: &Workload,
) -> Stream<'scope, Tick, Vec<Finding>> {
    let mut windows = Ring::for_each_site(workload);
    let updates = records.unary(Pipeline, "Windows", move |_, _| {
        move |input, output| {
            input.for_each_stamp(|capability, batches| {
                let mut session = output.session(&capability);
                for Record { tick, site, values } in batches.flat_map(|records| records.drain(..)) {
                    let row = values.0.map(|value| (value * UNITS + 0.5) as i64);
                    session.give(((), tick, Totals { rows: 1, sums: Vector(row) }));
                    if let Some(left) = windows[site as usize].push(row) {
                        session.give(((), tick, Totals { rows: -1, sums: Vector(left.map(|value| -value)) }));
                    }
                }
            });
        }
    });
    let totals = updates.container::<Vec<_>>().as_collection().consolidate_stream().count_total();
    let firing = totals.flat_map(|((), Totals { rows, sums })| {
        fires(&sums.0.map(|sum| sum as f64), rows as f64 * UNITS).then_some(())
    });
    firing.consolidate().inner.exchange(|_| 0).map(|((), tick, change)| Finding::Firing(tick, change > 0))
}
