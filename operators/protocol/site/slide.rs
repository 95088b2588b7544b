//! The loop that most rows end in: it slides a site's window for as long as the drift is plainly inside its zone.
//!
//! Far from the zone's edge, one test covers the box around a long stride of the drift's path. Near it, each tick is
//! tested. A row's cost depends on the number of sums alone.

use multiversion::multiversion;

use super::drift::{Drift, MARGIN, Pace, roughness};
use crate::Tick;
use crate::geometry::{ABREAST, Exit, FAR, Gauge, Ruler, Term, greatest, least};
use crate::synopses::Window;
use crate::window::{Cursor, Log, Rows, SumArray, with_sum_array};

/// A shorter stride would not pay for its test, and a longer one wastes too much when it fails.
const SHORTEST_STRIDE: usize = 48;
const LONGEST_STRIDE: usize = 256;
/// How many ticks are tested one by one once the shortest stride has failed.
const SINGLE_STEPS: usize = 96;
/// In a thin slab strides keep failing, so that number doubles with each failure in a row, up to so many times.
const MOST_SETBACKS: u32 = 3;
/// Whole numbers add exactly while every partial sum is below this, which is about half of 2^53.
const EXACT_BELOW: f64 = 4e15;
/// The part of a share that a run of steps leaves for rounding. That is seldom too little, and seldom stops one early.
const DOUBT: f64 = 1e-5;
// A drift that is far outside the rest is then outside the whole share, whatever its rounding.
const _: () = assert!(FAR * (1.0 - 2.0 * DOUBT) > 1.0 + 2.0 * DOUBT);

/// Where to slide, and in which share of which zone.
pub(super) struct Course<'a> {
    pub(super) log: &'a Log,
    pub(super) terms: &'a [Term],
    pub(super) offset: usize,
    pub(super) window: Window,
    pub(super) until: Tick,
    pub(super) ruler: &'a Ruler,
    pub(super) share: f64,
}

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

/// A window's first and last place in the log, and the last tick that was applied.
#[derive(Clone, Copy)]
struct Position {
    departed: usize,
    arrived: usize,
    tick: Option<Tick>,
}

impl Position {
    /// How many rows have come or gone since an earlier position.
    #[inline(always)]
    fn changes_since(&self, earlier: &Self) -> usize {
        (self.departed + self.arrived) - (earlier.departed + earlier.arrived)
    }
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

/// Takes the single steps that are due, testing several ticks abreast. Returns whether the drift may be outside, if that
/// or the course's end stopped it.
#[inline(always)]
fn step<A: SumArray>(rough: &A, drift: &mut Drift, course: &Course, at: &mut Position) -> Option<bool> {
    let width = rough.as_ref().len();
    let mut trail = rough.trail();
    let trail = &mut trail.as_mut()[..width];
    while drift.pace.single_steps > 0 {
        drift.pace.single_steps = drift.pace.single_steps.saturating_sub(ABREAST);
        let mut positions = [*at; ABREAST];
        let mut sizes = rough.load(&drift.values);
        let count = lay_trail(course, &mut positions, trail, &mut sizes);
        if count == 0 {
            return Some(false);
        }

        let errors = course.errors_after(rough, drift, positions[count - 1].changes_since(at), &sizes);
        let room = course.ruler.room(course.share, course.ruler.doubt(errors.as_ref(), sizes.as_ref(), MARGIN));
        let outside = course.ruler.first_outside(trail, room).map(|exit| exit.turn).filter(|&turn| turn < count);
        let last = outside.unwrap_or(count - 1);
        drift.move_to(trail, last, errors.as_ref());
        *at = positions[last];
        if outside.is_some() || count < ABREAST {
            return Some(outside.is_some());
        }
    }
    None
}

/// Takes a few ticks on from `positions[0]`, and notes the position and the drift after each. Returns how many it took.
/// `sizes` comes as the drift before them, and goes as a bound on every partial sum.
#[inline(always)]
fn lay_trail<A: SumArray>(
    course: &Course,
    positions: &mut [Position; ABREAST],
    trail: &mut [[f64; ABREAST]],
    sizes: &mut A,
) -> usize {
    let mut values = sizes.clone();
    sizes.update(values.as_ref(), |_, value| value.abs());
    let mut at = positions[0];
    let mut count = 0;
    while count < ABREAST
        && course.next_tick(
            &mut at,
            trail.len(),
            #[inline(always)]
            |terms, sign| {
                values.update(terms, |sum, term| sum + sign * term);
                sizes.update(terms, |size, term| size + term.abs());
            },
        )
    {
        for (column, &value) in trail.iter_mut().zip(values.as_ref()) {
            column[count] = value;
        }
        positions[count] = at;
        count += 1;
    }
    count
}

/// The short cut of [`step`], for as long as one row comes and one goes at each tick. It allows for some rounding
/// throughout, and takes no step at all if there turns out to be more. Returns the exit that stopped it, if any did.
#[inline(always)]
fn step_swaps<A: SumArray>(rough: &A, drift: &mut Drift, course: &Course, at: &mut Position) -> Option<Exit> {
    let width = rough.as_ref().len();
    let mut trail = rough.trail();
    let trail = &mut trail.as_mut()[..width];
    let allowed = DOUBT * course.share;
    let room = course.ruler.room(course.share, Gauge { along: allowed, across: allowed });
    let mut values = rough.load(&drift.values);
    let mut sizes = values.clone();
    sizes.update(values.as_ref(), |_, value| value.abs());
    let mut taken = 0;
    let mut outside = None;
    while outside.is_none() && taken < drift.pace.single_steps && course.swaps_abreast(at, taken) {
        lay_swaps(course, [at.departed + taken, at.arrived + taken], trail, &mut values, &mut sizes);
        outside = course.ruler.first_outside(trail, room);
        taken += outside.map_or(ABREAST, |exit| exit.turn + 1);
    }
    if taken == 0 {
        return None;
    }

    let errors = course.errors_after(rough, drift, 2 * taken, &sizes);
    if !course.ruler.is_doubt_within(errors.as_ref(), sizes.as_ref(), MARGIN, allowed) {
        return None;
    }
    drift.move_to(trail, outside.map_or(ABREAST - 1, |exit| exit.turn), errors.as_ref());
    drift.pace.single_steps = drift.pace.single_steps.saturating_sub(taken);
    let tick = Some(course.log.ticks()[at.arrived + taken - 1]);
    *at = Position { departed: at.departed + taken, arrived: at.arrived + taken, tick };
    outside
}

/// As [`lay_trail`], for the rows that leave and arrive from these places on.
#[inline(always)]
fn lay_swaps<A: SumArray>(
    course: &Course,
    [departed, arrived]: [usize; 2],
    trail: &mut [[f64; ABREAST]],
    values: &mut A,
    sizes: &mut A,
) {
    let width = trail.len();
    let new = course.log.rows_at(arrived..arrived + ABREAST, course.offset);
    let old = course.log.rows_at(departed..departed + ABREAST, course.offset);
    for ((turn, new), old) in (0..ABREAST).zip(new.columns(0, width)).zip(old.columns(0, width)) {
        values.update(new, |sum, term| sum + term);
        values.update(old, |sum, term| sum - term);
        sizes.update(new, |size, term| size + term.abs());
        sizes.update(old, |size, term| size + term.abs());
        for (column, &value) in trail.iter_mut().zip(values.as_ref()) {
            column[turn] = value;
        }
    }
}

/// Takes strides until even the shortest fails. Returns false if it came to the course's end first.
#[inline(always)]
fn stride<A: SumArray>(rough: &A, drift: &mut Drift, course: &Course, at: &mut Position) -> bool {
    // Separate arrays stay in registers, where the fields of one struct would not.
    let [mut end, mut low, mut high, mut mass, mut errors] = [(); 5].map(|()| rough.clone());
    let width = rough.as_ref().len();
    loop {
        let length = drift.pace.stride.max(SHORTEST_STRIDE);
        let start = &drift.values[..width];
        let mut to = *at;
        let mut path = Path { end: &mut end, low: &mut low, high: &mut high, mass: &mut mass };
        path.walk(start, course, &mut to, length);
        let changes = to.changes_since(at);
        if changes == 0 {
            return false;
        }

        for j in 0..width {
            errors.as_mut()[j] =
                drift.errors[j] + course.rounding(rough.as_ref()[j], changes as f64, path.size(j, start[j]));
        }

        // The box becomes its centre and its half-widths.
        let centre = low.as_mut();
        let spread = high.as_mut();
        for j in 0..width {
            let low = centre[j];
            let high = spread[j];
            centre[j] = 0.5 * (low + high);
            spread[j] = 0.5 * (high - low) + errors.as_ref()[j] + MARGIN * (low.abs() + high.abs());
        }

        if course.ruler.holds(centre, spread, course.share) {
            drift.values.copy_from_slice(end.as_ref());
            drift.errors.copy_from_slice(errors.as_ref());
            drift.pace.stride = LONGEST_STRIDE.min(length + length / 2);
            drift.pace.setbacks = 0;
            *at = to;
        } else if length >= 2 * SHORTEST_STRIDE {
            drift.pace.stride = length / 4;
        } else {
            drift.pace.single_steps = SINGLE_STEPS << drift.pace.setbacks.min(MOST_SETBACKS);
            drift.pace.setbacks = drift.pace.setbacks.saturating_add(1);
            return true;
        }
    }
}

impl Course<'_> {
    /// Sets each of an array to the [`roughness`] of its term.
    #[inline(always)]
    fn roughness<A: SumArray>(&self, mut array: A) -> A {
        for (rough, term) in array.as_mut().iter_mut().zip(self.terms) {
            *rough = roughness(term);
        }
        array
    }

    #[inline(always)]
    fn position_of(&self, window: Cursor) -> Position {
        Position { departed: self.log.place(window.departed), arrived: self.log.place(window.arrived), tick: None }
    }

    #[inline(always)]
    fn cursor_at(&self, at: Position) -> Cursor {
        Cursor { departed: self.log.row_at_place(at.departed), arrived: self.log.row_at_place(at.arrived) }
    }

    /// Applies the next tick, if it is on the course, by visiting the rows that arrive and leave with their signs.
    #[inline(always)]
    fn next_tick(&self, at: &mut Position, width: usize, mut visit: impl FnMut(&[f64], f64)) -> bool {
        let ticks = self.log.ticks();
        let expiry = |at: &Position| match self.window {
            Window::Span(span) if at.departed < at.arrived => ticks[at.departed].saturating_add(span),
            _ => Tick::MAX,
        };
        let tick = ticks.get(at.arrived).copied().unwrap_or(Tick::MAX).min(expiry(at));
        if tick >= self.until {
            return false;
        }
        while ticks.get(at.arrived) == Some(&tick) {
            visit(self.log.terms_at(at.arrived, self.offset, width), 1.0);
            at.arrived += 1;
        }
        while (at.arrived - at.departed) as u64 > self.most_rows() || expiry(at) == tick {
            visit(self.log.terms_at(at.departed, self.offset, width), -1.0);
            at.departed += 1;
        }
        at.tick = Some(tick);
        true
    }

    /// Whether, so many rows on from a full window of rows, each of the next ticks on the course has just one.
    #[inline(always)]
    fn swaps_abreast(&self, at: &Position, rows: usize) -> bool {
        let Some(ticks) = self.log.ticks()[at.arrived + rows..].first_chunk::<{ ABREAST + 1 }>() else { return false };
        let are_distinct = (0..ABREAST).fold(true, |all, turn| all & (ticks[turn] != ticks[turn + 1]));
        (at.arrived - at.departed) as u64 == self.most_rows() && are_distinct && ticks[ABREAST - 1] < self.until
    }

    /// A drift's errors once so many more rows have come or gone, with no partial sum above `sizes`.
    #[inline(always)]
    fn errors_after<A: SumArray>(&self, rough: &A, drift: &Drift, changes: usize, sizes: &A) -> A {
        let mut errors = rough.load(&drift.errors);
        for ((error, &roughness), &size) in errors.as_mut().iter_mut().zip(rough.as_ref()).zip(sizes.as_ref()) {
            *error += self.rounding(roughness, changes as f64 + 1.0, size);
        }
        errors
    }

    /// How much so many additions can lose, if no partial sum is above `size`.
    #[inline(always)]
    fn rounding(&self, roughness: f64, additions: f64, size: f64) -> f64 {
        if self.log.is_whole && size < EXACT_BELOW { 0.0 } else { roughness * additions * size }
    }

    #[inline(always)]
    fn most_rows(&self) -> u64 {
        if let Window::Rows(size) = self.window { size } else { u64::MAX }
    }
}

/// Where the drift ends, the box that holds it at the end of each tick, and the total size of what was added.
struct Path<'a, A> {
    end: &'a mut A,
    low: &'a mut A,
    high: &'a mut A,
    mass: &'a mut A,
}

impl<A: SumArray> Path<'_, A> {
    /// A bound on every partial sum of a coordinate from its start, and on every product's own rounding.
    #[inline(always)]
    fn size(&self, j: usize, start: f64) -> f64 {
        start.abs() + self.low.as_ref()[j].abs() + self.high.as_ref()[j].abs() + self.mass.as_ref()[j]
    }

    /// Takes whole ticks, until about `length` rows have come or gone.
    #[inline(always)]
    fn walk(&mut self, start: &[f64], course: &Course, at: &mut Position, length: usize) {
        self.mass.as_mut().fill(0.0);
        if (at.arrived - at.departed) as u64 == course.most_rows() {
            return self.swap_rows(start, course, at, length);
        }
        self.end.as_mut().copy_from_slice(start);
        self.low.as_mut().fill(f64::INFINITY);
        self.high.as_mut().fill(f64::NEG_INFINITY);
        let goal = at.departed + at.arrived + length;
        while at.departed + at.arrived < goal
            && course.next_tick(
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
    fn swap_rows(&mut self, start: &[f64], course: &Course, at: &mut Position, length: usize) {
        let ticks = &course.log.ticks()[at.arrived..];
        let mut count = length.min(ticks.len());
        if ticks[..count].last().is_some_and(|&last| last >= course.until) {
            count = ticks[..count].partition_point(|&tick| tick < course.until);
        }
        let Some(&tick) = ticks[..count].last() else { return };
        count += ticks[count..].iter().take_while(|&&next| next == tick).count();

        let width = start.len();
        let new = course.log.rows_at(at.arrived..at.arrived + count, course.offset);
        let old = course.log.rows_at(at.departed..at.departed + count, course.offset);
        let mut results = [self.end.as_mut(), self.low.as_mut(), self.high.as_mut()];
        // Groups of columns that make up no whole vector overlap instead, and then give the same results twice.
        match width {
            1 => swap_columns::<1, 1>([0], new, old, start, &mut results),
            2 => swap_columns::<1, 2>([0, 1], new, old, start, &mut results),
            3 => swap_columns::<1, 3>([0, 1, 2], new, old, start, &mut results),
            4 => swap_columns::<4, 1>([0], new, old, start, &mut results),
            9..=12 => swap_columns::<4, 3>([0, 4, width - 4], new, old, start, &mut results),
            _ => {
                for first in (0..width).step_by(8) {
                    let firsts = [first, first + 4].map(|first| first.min(width - 4));
                    swap_columns::<4, 2>(firsts, new, old, start, &mut results);
                }
            }
        }
        // Only a product has been rounded before it is added.
        if !course.log.is_whole && course.terms.iter().any(|term| matches!(term, Term::Product { .. })) {
            for terms in new.columns(0, width).chain(old.columns(0, width)) {
                self.mass.update(terms, |mass, term| mass + term.abs());
            }
        }
        *at = Position { departed: at.departed + count, arrived: at.arrived + count, tick: Some(tick) };
    }
}

/// Takes groups of `N` columns, each from one of `firsts` on, in one pass so that their additions overlap.
/// `results` are the ends, the lows and the highs.
#[inline(always)]
fn swap_columns<const N: usize, const GROUPS: usize>(
    firsts: [usize; GROUPS],
    new: Rows,
    old: Rows,
    start: &[f64],
    results: &mut [&mut [f64]; 3],
) {
    let group_of = |row: &[f64], first: usize| -> [f64; N] { std::array::from_fn(|j| row[first..][..N][j]) };
    let starts = firsts.map(|first| group_of(start, first));
    let mut sums = starts;
    let mut low = [[f64::INFINITY; N]; GROUPS];
    let mut high = [[f64::NEG_INFINITY; N]; GROUPS];
    for (new, old) in new.columns(0, start.len()).zip(old.columns(0, start.len())) {
        for group in 0..GROUPS {
            let (new, old) = (group_of(new, firsts[group]), group_of(old, firsts[group]));
            for j in 0..N {
                sums[group][j] += new[j] - old[j];
                if N == 1 {
                    high[group][j] = greatest(high[group][j], (sums[group][j] - starts[group][j]).abs());
                } else {
                    low[group][j] = least(low[group][j], sums[group][j]);
                    high[group][j] = greatest(high[group][j], sums[group][j]);
                }
            }
        }
    }
    // Through memory, or later uses of single columns keep the loop above from using whole vectors.
    let [sums, mut low, mut high] = std::hint::black_box([sums, low, high]);
    for (group, first) in firsts.into_iter().enumerate() {
        // A lone column gets a wider range, as its least and greatest would be packed into one slow vector.
        if N == 1 {
            let reach = high[group][0];
            low[group][0] = starts[group][0] - reach;
            high[group][0] = starts[group][0] + reach;
        }
        for (all, own) in results.iter_mut().zip([sums[group], low[group], high[group]]) {
            all[first..][..N].copy_from_slice(&own);
        }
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
