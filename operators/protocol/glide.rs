//! The loop that most rows end in: it slides a site's window for as long as the drift is plainly inside its zone.
//!
//! Far from the zone's edge, one test covers the box around a long stride of the drift's path. Near it, each tick is
//! tested. A row's cost depends on the number of sums alone.

use multiversion::multiversion;

use super::drift::{Drift, MARGIN, roughness};
use super::lanes::{Lanes, Rows, in_groups, with_lanes};
use super::log::{Cursor, Log};
use crate::Tick;
use crate::geometry::{ABREAST, Ruler, Term, greatest, least};
use crate::synopses::Window;

/// The fewest and the most rows in a stride.
const SHORTEST_STRIDE: usize = 16;
const LONGEST_STRIDE: usize = 256;
/// How many ticks are tested one by one once the shortest stride has failed.
const SINGLE_STEPS: usize = 32;

/// How a drift is to be followed next. It affects only speed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pace {
    stride: usize,
    single_steps: usize,
    /// The rows that have arrived since the drift was last outside.
    run: usize,
}

/// Where to slide, and in which share of which zone.
pub(super) struct Run<'a> {
    pub(super) log: &'a Log,
    pub(super) terms: &'a [Term],
    pub(super) offset: usize,
    pub(super) window: Window,
    pub(super) until: Tick,
    pub(super) ruler: &'a Ruler,
    pub(super) share: f64,
}

/// A window's first and last place in the log, and the last tick that was applied.
#[derive(Clone, Copy)]
struct Position {
    departed: usize,
    arrived: usize,
    tick: Option<Tick>,
}

/// Slides the window over the ticks before `until`, and stops after the first at which the drift may be outside its
/// share of the zone. Returns the last tick that it applied, and whether that is such a tick.
#[multiversion(targets("x86_64+avx2+fma", "aarch64+neon"))]
pub(super) fn glide(drift: &mut Drift, run: &Run, window: &mut Cursor) -> (Option<Tick>, bool) {
    with_lanes!(run.terms.len(), glide_in(drift, run, window))
}

#[inline(always)]
fn glide_in<L: Lanes>(zero: L, drift: &mut Drift, run: &Run, window: &mut Cursor) -> (Option<Tick>, bool) {
    let (departed, arrived) = run.log.places(*window);
    let (mut at, mut rough) = (Position { departed, arrived, tick: None }, zero);
    rough.as_mut().iter_mut().zip(run.terms).for_each(|(rough, term)| *rough = roughness(term));
    let outside = loop {
        if drift.pace.single_steps == 0 && !stride(&rough, drift, run, &mut at) {
            break false;
        } else if let Some(outside) = step(&rough, drift, run, &mut at) {
            break outside;
        }
    };
    drift.is_rough |= at.tick.is_some() && !drift.is_exact();
    drift.pace.run += at.arrived - arrived;
    // A report takes the drift back to zero, from where it is likely to last about as long again.
    if outside {
        let stride = drift.pace.run.min(LONGEST_STRIDE) / 2;
        drift.pace = Pace { stride, single_steps: if stride < SHORTEST_STRIDE { SINGLE_STEPS } else { 0 }, run: 0 };
    }
    *window = run.log.cursor((at.departed, at.arrived));
    (at.tick, outside)
}

/// Takes the single steps that are due. Returns whether the drift may be outside, if that or the run's end stopped it.
#[inline(always)]
fn step<L: Lanes>(rough: &L, drift: &mut Drift, run: &Run, at: &mut Position) -> Option<bool> {
    let (width, mut trail) = (rough.as_ref().len(), rough.trail());
    let trail = &mut trail.as_mut()[..width];
    while drift.pace.single_steps > 0 {
        drift.pace.single_steps = drift.pace.single_steps.saturating_sub(ABREAST);
        let (mut values, mut sizes) = (rough.load(&drift.values), rough.load(&drift.values));
        sizes.as_mut().iter_mut().for_each(|size| *size = size.abs());
        let (mut to, mut positions, mut count) = (*at, [*at; ABREAST], 0);
        while count < ABREAST
            && run.next_tick(
                &mut to,
                width,
                #[inline(always)]
                |terms, sign| {
                    values.update(terms, |sum, term| sum + sign * term);
                    sizes.update(terms, |size, term| size + term.abs());
                },
            )
        {
            trail.iter_mut().zip(values.as_ref()).for_each(|(column, &value)| column[count] = value);
            (positions[count], count) = (to, count + 1);
        }
        if count == 0 {
            return Some(false);
        }
        let changes = ((to.departed + to.arrived) - (at.departed + at.arrived)) as f64;
        let mut errors = rough.load(&drift.errors);
        for j in 0..width {
            errors.as_mut()[j] += run.rounding(rough.as_ref()[j], changes + 1.0, sizes.as_ref()[j]);
        }
        let holds = run.ruler.holds_each(trail, errors.as_ref(), sizes.as_ref(), MARGIN, run.share);
        let outside = holds[..count].iter().position(|holds| !holds);
        let last = outside.unwrap_or(count - 1);
        drift.values.iter_mut().zip(&*trail).for_each(|(value, column)| *value = column[last]);
        drift.errors.copy_from_slice(errors.as_ref());
        *at = positions[last];
        if outside.is_some() || count < ABREAST {
            return Some(outside.is_some());
        }
    }
    None
}

/// Takes strides until even the shortest fails. Returns false if it came to the run's end first.
#[inline(always)]
fn stride<L: Lanes>(rough: &L, drift: &mut Drift, run: &Run, at: &mut Position) -> bool {
    let [mut end, mut low, mut high, mut mass, mut errors] = [(); 5].map(|()| rough.clone());
    let width = rough.as_ref().len();
    loop {
        let (length, mut to) = (drift.pace.stride.max(SHORTEST_STRIDE), *at);
        let (start, mut path) =
            (&drift.values[..width], Path { end: &mut end, low: &mut low, high: &mut high, mass: &mut mass });
        path.walk(start, run, &mut to, length);
        let changes = (to.departed + to.arrived) - (at.departed + at.arrived);
        if changes == 0 {
            return false;
        }
        // The box becomes its centre and its half-widths.
        let (centre, spread) = (low.as_mut(), high.as_mut());
        for j in 0..width {
            let (low, high) = (centre[j], spread[j]);
            // This bounds every partial sum, and every product's own rounding.
            let size = start[j].abs() + low.abs() + high.abs() + mass.as_ref()[j];
            errors.as_mut()[j] = drift.errors[j] + run.rounding(rough.as_ref()[j], changes as f64, size);
            centre[j] = 0.5 * (low + high);
            spread[j] = 0.5 * (high - low) + errors.as_ref()[j] + MARGIN * (low.abs() + high.abs());
        }
        if run.ruler.holds(centre, spread, run.share) {
            drift.values.copy_from_slice(end.as_ref());
            drift.errors.copy_from_slice(errors.as_ref());
            (*at, drift.pace.stride) = (to, LONGEST_STRIDE.min(length + length / 2));
        } else if length >= 2 * SHORTEST_STRIDE {
            drift.pace.stride = length / 4;
        } else {
            drift.pace.single_steps = SINGLE_STEPS;
            return true;
        }
    }
}

impl Run<'_> {
    /// Applies the next tick, if it is in the run, by visiting the rows that arrive and leave with their signs.
    #[inline(always)]
    fn next_tick(&self, at: &mut Position, width: usize, mut visit: impl FnMut(&[f64], f64)) -> bool {
        let ticks = &self.log.ticks[..];
        let terms = |place: usize| &self.log.terms[place * self.log.width + self.offset..][..width];
        let expiry = |at: &Position| match self.window {
            Window::Span(span) if at.departed < at.arrived => ticks[at.departed].saturating_add(span),
            _ => Tick::MAX,
        };
        let tick = ticks.get(at.arrived).copied().unwrap_or(Tick::MAX).min(expiry(at));
        if tick >= self.until {
            return false;
        }
        while ticks.get(at.arrived) == Some(&tick) {
            visit(terms(at.arrived), 1.0);
            at.arrived += 1;
        }
        while (at.arrived - at.departed) as u64 > self.most_rows() || expiry(at) == tick {
            visit(terms(at.departed), -1.0);
            at.departed += 1;
        }
        at.tick = Some(tick);
        true
    }

    /// How much so many additions can lose, if no partial sum is above `size`.
    #[inline(always)]
    fn rounding(&self, roughness: f64, additions: f64, size: f64) -> f64 {
        if self.log.is_whole && size < 4e15 { 0.0 } else { roughness * additions * size }
    }

    #[inline(always)]
    fn most_rows(&self) -> u64 {
        if let Window::Rows(size) = self.window { size } else { u64::MAX }
    }
}

/// Where the drift ends, the box that holds it at the end of each tick, and the total size of what was added.
struct Path<'a, L> {
    end: &'a mut L,
    low: &'a mut L,
    high: &'a mut L,
    mass: &'a mut L,
}

impl<L: Lanes> Path<'_, L> {
    /// Takes whole ticks, until about `length` rows have come or gone.
    #[inline(always)]
    fn walk(&mut self, start: &[f64], run: &Run, at: &mut Position, length: usize) {
        self.mass.as_mut().fill(0.0);
        if (at.arrived - at.departed) as u64 == run.most_rows() {
            return self.swap_rows(start, run, at, length);
        }
        self.end.as_mut().copy_from_slice(start);
        self.low.as_mut().fill(f64::INFINITY);
        self.high.as_mut().fill(f64::NEG_INFINITY);
        let goal = at.departed + at.arrived + length;
        while at.departed + at.arrived < goal
            && run.next_tick(
                at,
                start.len(),
                #[inline(always)]
                |terms, sign| {
                    self.end.update(terms, |sum, term| sum + sign * term);
                    self.mass.update(terms, |mass, term| mass + term.abs());
                },
            )
        {
            self.low.update(self.end.as_ref(), least);
            self.high.update(self.end.as_ref(), greatest);
        }
    }

    /// In a full window of rows, one leaves for each that arrives, so ticks matter only at the stride's end.
    #[inline(always)]
    fn swap_rows(&mut self, start: &[f64], run: &Run, at: &mut Position, length: usize) {
        let (ticks, width) = (&run.log.ticks[at.arrived..], start.len());
        let mut count = length.min(ticks.len());
        if ticks[..count].last().is_some_and(|&last| last >= run.until) {
            count = ticks[..count].partition_point(|&tick| tick < run.until);
        }
        let Some(&tick) = ticks[..count].last() else { return };
        count += ticks[count..].iter().take_while(|&&next| next == tick).count();
        let [new, old] = [at.arrived, at.departed].map(|first| run.log.rows(first..first + count, run.offset));
        in_groups!(width, swap_columns(new, old, start, [self.end.as_mut(), self.low.as_mut(), self.high.as_mut()]));
        if !run.log.is_whole && run.terms.iter().any(|term| matches!(term, Term::Product { .. })) {
            for terms in new.columns(0, width).chain(old.columns(0, width)) {
                self.mass.update(terms, |mass, term| mass + term.abs());
            }
        }
        *at = Position { departed: at.departed + count, arrived: at.arrived + count, tick: Some(tick) };
    }
}

/// `results` are the ends, the lows and the highs.
#[inline(always)]
fn swap_columns<const N: usize>(first: usize, new: Rows, old: Rows, start: &[f64], results: [&mut [f64]; 3]) {
    let mut sums: [f64; N] = std::array::from_fn(|j| start[first + j]);
    let (mut low, mut high) = ([f64::INFINITY; N], [f64::NEG_INFINITY; N]);
    for (new, old) in new.columns(first, N).zip(old.columns(first, N)) {
        for j in 0..N {
            sums[j] += new[j] - old[j];
            if N == 1 {
                high[j] = greatest(high[j], (sums[j] - start[first]).abs());
            } else {
                (low[j], high[j]) = (least(low[j], sums[j]), greatest(high[j], sums[j]));
            }
        }
    }
    // A lone column gets a wider range, as its least and greatest would be packed into one slow vector.
    if N == 1 {
        (low[0], high[0]) = (start[first] - high[0], start[first] + high[0]);
    }
    // Through memory, or later uses of single lanes keep the loop above from using whole vectors.
    for (all, group) in results.into_iter().zip(std::hint::black_box([sums, low, high])) {
        all[first..][..N].copy_from_slice(&group);
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::geometry::{Cylinder, Exact, Limit, Metric};
    use crate::testing::{Rng, seeded};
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
        Cylinder { moving, metric, slopes, limit: Limit::new(radius * rng.random_range(0.5..3.0), radius) }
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
            let (terms, mut log, mut tick) = (&rule.model.terms[..], Log::new(&job.plan), 0);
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
            let run = Run { log: &log, terms, offset: 0, window, until: tick, ruler: &ruler, share: 0.7 };
            let (mut drift, mut cursor, zero) =
                (Drift::new(&rule.model), Cursor::default(), vec![Exact::default(); terms.len()]);
            loop {
                let (mut slow, mut exact, mut twin, mut twins_cursor) = (cursor, zero.clone(), drift.clone(), cursor);
                let stop = glide(&mut drift, &run, &mut cursor);
                assert_eq!(glide_in(vec![0.0; terms.len()], &mut twin, &run, &mut twins_cursor), stop);
                assert_eq!((&twin.values, &twin.errors, twins_cursor), (&drift.values, &drift.errors, cursor));
                let mut is_outside = false;
                while slow != cursor {
                    assert!(!is_outside, "it passed a tick at which the drift was outside");
                    let next = log.slide(slow, window, log.tick(slow.arrived).min(log.next_departure(slow, window)));
                    slow.until(next).into_iter().for_each(|(rows, sign)| log.add_up(rule, rows, sign, &mut exact));
                    twin.reset(&exact);
                    (slow, is_outside) = (next, ruler.gauge(&twin.values, |j| twin.error(j)).size() > run.share);
                }
                assert!(stop.1 || !is_outside);
                for (j, sum) in exact.iter_mut().enumerate() {
                    sum.add(-drift.values[j]);
                    assert!(sum.value().abs() <= drift.errors[j], "the error's bound does not hold");
                }
                (outside, needless) = (outside + u32::from(is_outside), needless + u32::from(stop.1 && !is_outside));
                drift.clear();
                if !stop.1 {
                    break;
                }
            }
        }
        assert!(outside > 1_000 && 20 * needless < outside, "{needless} of {outside} stops were needless");
    }
}
