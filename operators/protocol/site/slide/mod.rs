//! The loop that most rows end in: it slides a site's window for as long as the drift is plainly inside its zone.
//!
//! Far from the zone's edge, one test covers the box around a long stride of the drift's path. Near it, each tick is
//! tested. A row's cost depends on the number of sums alone.

mod course;
mod steps;
mod strides;

use multiversion::multiversion;

pub(super) use self::course::Course;
use self::steps::{step, step_swaps};
use self::strides::{LONGEST_STRIDE, MOST_SETBACKS, Path, SHORTEST_STRIDE, SINGLE_STEPS, stride};
use super::drift::{Drift, Pace};
use crate::Tick;
use crate::window::{Cursor, SumArray, with_sum_array};

/// How a slide ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stop {
    /// The last tick that was applied, if any was.
    pub(super) last_tick: Option<Tick>,
    /// It stopped there because it could not show the drift to be inside.
    pub(super) may_be_outside: bool,
    /// It has even shown it to be outside.
    pub(super) is_outside: bool,
}

/// Slides the window over the ticks before `until`, and stops after the first at which the drift may be outside its
/// share of the zone.
#[multiversion(targets("x86_64+avx2+fma", "aarch64+neon"))]
pub(super) fn slide(drift: &mut Drift, course: &Course, window: &mut Cursor) -> Stop {
    with_sum_array!(course.terms.len(), slide_in(drift, course, window))
}

/// Slides the window over all the ticks before `until`, with no test. Returns the last of them.
#[multiversion(targets("x86_64+avx2+fma", "aarch64+neon"))]
pub(super) fn coast(drift: &mut Drift, course: &Course, window: &mut Cursor) -> Option<Tick> {
    with_sum_array!(course.terms.len(), coast_in(drift, course, window))
}

#[inline(always)]
fn coast_in<A: SumArray>(rough: A, drift: &mut Drift, course: &Course, window: &mut Cursor) -> Option<Tick> {
    let rough = course.roughness(rough);
    let [mut end, mut low, mut high, mut mass] = [(); 4].map(|()| rough.clone());
    let mut at = course.position_of(*window);
    loop {
        let from = at;
        let mut path = Path { end: &mut end, low: &mut low, high: &mut high, mass: &mut mass };
        path.walk(&drift.values[..rough.as_ref().len()], course, &mut at, LONGEST_STRIDE);
        let changes = at.changes_since(&from);
        if changes == 0 {
            break;
        }
        for (j, &roughness) in rough.as_ref().iter().enumerate() {
            drift.errors[j] += course.rounding(roughness, changes as f64, path.size(j, drift.values[j]));
        }
        drift.values.copy_from_slice(end.as_ref());
    }
    drift.is_rough |= at.tick.is_some() && !drift.is_exact();
    *window = course.cursor_at(at);
    at.tick
}

#[inline(always)]
fn slide_in<A: SumArray>(rough: A, drift: &mut Drift, course: &Course, window: &mut Cursor) -> Stop {
    let rough = course.roughness(rough);
    let start = course.position_of(*window);
    let mut at = start;
    let mut is_outside = false;
    let may_be_outside = loop {
        if drift.pace.single_steps == 0 && !stride(&rough, drift, course, &mut at) {
            break false;
        }
        if let Some(exit) = step_swaps(&rough, drift, course, &mut at) {
            is_outside = exit.is_far;
            break true;
        }
        if let Some(may_be_outside) = step(&rough, drift, course, &mut at) {
            break may_be_outside;
        }
    };
    drift.is_rough |= at.tick.is_some() && !drift.is_exact();
    drift.pace.rows_inside += at.arrived - start.arrived;
    if may_be_outside {
        // A report takes the drift back to zero, from where it is likely to last about as long again.
        let stride = drift.pace.rows_inside.min(LONGEST_STRIDE) / 2;
        let is_hopeless = stride < SHORTEST_STRIDE || drift.pace.setbacks >= MOST_SETBACKS;
        let single_steps = if is_hopeless { SINGLE_STEPS } else { 0 };
        drift.pace = Pace { stride, single_steps, rows_inside: 0, ..drift.pace };
    }
    *window = course.cursor_at(at);
    Stop { last_tick: at.tick, may_be_outside, is_outside }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::geometry::{Cylinder, Exact, Limit, Metric, Ruler, Term};
    use crate::synopses::Window;
    use crate::testing::{Rng, seeded};
    use crate::window::Log;
    use crate::{Monitor, Rule};

    fn cylinder(rng: &mut Rng, width: usize) -> Cylinder {
        let moving: Vec<usize> = (usize::from(rng.random_bool(0.2))..width).collect();
        let (rank, radius) = (moving.len(), rng.random_range(2.0..40.0));
        let metric = if rng.random() {
            Metric::Diagonal((0..rank).map(|_| rng.random_range(-4..4)).collect())
        } else {
            Metric::Triangular((0..rank * (rank + 1) / 2).map(|_| rng.random_range(-1.0..1.0)).collect())
        };
        let slopes = (0..rank).map(|_| rng.random_range(-3..4)).collect();
        Cylinder {
            moving,
            metric,
            centring: Default::default(),
            slopes,
            limit: Limit::new(radius * rng.random_range(0.5..3.0), radius),
        }
    }

    #[test]
    fn the_vector_and_portable_paths_stop_alike_and_wherever_the_exact_drift_is_outside() {
        let (mut outside, mut needless) = (0, 0);
        for mut rng in seeded(120) {
            let sums: Vec<_> = (0..rng.random_range(1..12)).map(|column| format!("x{column}")).collect();
            let means = sums.iter().map(|name| format!("sum({name}) FILTER (WHERE {} IS NOT NULL)", sums.join(" + ")));
            let sql =
                if rng.random() { "corr(x, y)".to_owned() } else { means.take(7).collect::<Vec<_>>().join(" + ") };
            let job = Monitor::builder().rule(Rule::parse(&format!("{sql} > 0")).unwrap()).build().unwrap().job;
            let (rule, size) = (&job.plan.rules[0], rng.random_range(1..300));
            let (terms, mut log, mut tick) = (&rule.model.terms[..], Log::new(&job.plan, 0), 0);
            log.is_whole = rng.random_bool(0.3);
            let is_whole = log.is_whole;
            for _ in 0..1_500 {
                let (scale, mut row) = (if rng.random_bool(0.003) { 1e12 } else { 1.0 }, Vec::<f64>::new());
                for &term in terms {
                    row.push(match term {
                        Term::Count => 1.0,
                        Term::Value if is_whole => f64::from(rng.random_range(-1..=1)),
                        Term::Value => rng.random_range(-1.0..1.0) * scale,
                        Term::Product { a, b, .. } => row[a] * row[b],
                    });
                }
                tick += rng.random_range(0..3);
                log.push(tick, &row, &[], 1);
            }
            let window = [Window::All, Window::Rows(size), Window::Span(size)][rng.random_range(0..3)];
            let ruler = Ruler::new(&cylinder(&mut rng, terms.len()), terms.len());
            let course = Course { log: &log, terms, offset: 0, window, until: tick, ruler: &ruler, share: 0.7 };
            let (mut drift, mut cursor, zero) =
                (Drift::new(&rule.model), Cursor::default(), vec![Exact::default(); terms.len()]);
            loop {
                let (mut slow, mut exact, mut twin, mut twins_cursor) = (cursor, zero.clone(), drift.clone(), cursor);
                let (mut coasted, mut coasts_cursor) = (drift.clone(), cursor);
                let stop = slide(&mut drift, &course, &mut cursor);
                let so_far = Course { until: stop.last_tick.map_or(0, |tick| tick + 1), ..course };
                assert_eq!((coast(&mut coasted, &so_far, &mut coasts_cursor), coasts_cursor), (stop.last_tick, cursor));
                assert_eq!(slide_in(vec![0.0; terms.len()], &mut twin, &course, &mut twins_cursor), stop);
                assert_eq!((&twin.values, &twin.errors, twins_cursor), (&drift.values, &drift.errors, cursor));
                let mut is_outside = false;
                while slow != cursor {
                    assert!(!is_outside, "it passed a tick at which the drift was outside");
                    let next =
                        log.window_at(slow, window, log.tick(slow.arrived).min(log.next_departure(slow, window)));
                    slow.until(next).into_iter().for_each(|(rows, sign)| log.add_up(rule, rows, sign, &mut exact));
                    twin.reset(&exact);
                    (slow, is_outside) = (next, twin.gauge(&ruler).size() > course.share);
                }
                assert!(stop.may_be_outside || !is_outside);
                assert!(is_outside || !stop.is_outside);
                for ((j, sum), drift) in exact.iter().enumerate().flat_map(|sum| [(sum, &drift), (sum, &coasted)]) {
                    let mut error = sum.clone();
                    error.add(-drift.values[j]);
                    assert!(error.value().abs() <= drift.errors[j], "the error's bound does not hold");
                }
                (outside, needless) =
                    (outside + u32::from(is_outside), needless + u32::from(stop.may_be_outside && !is_outside));
                drift.clear();
                if !stop.may_be_outside {
                    break;
                }
            }
        }
        assert!(outside > 1_000 && 20 * needless < outside, "{needless} of {outside} stops were needless");
    }
}
