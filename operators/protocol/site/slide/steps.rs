//! Near a zone's edge: a test for each tick, several abreast.

use super::course::{Course, Position};
use crate::geometry::{ABREAST, Exit, FAR, Gauge};
use crate::protocol::site::drift::{Drift, MARGIN};
use crate::window::SumArray;

/// The part of a share that a run of steps leaves for rounding. That is seldom too little, and seldom stops one early.
const DOUBT: f64 = 1e-5;
// A drift that is far outside the rest is then outside the whole share, whatever its rounding.
const _: () = assert!(FAR * (1.0 - 2.0 * DOUBT) > 1.0 + 2.0 * DOUBT);

/// Takes the single steps that are due, testing several ticks abreast. Returns whether the drift may be outside, if that
/// or the course's end stopped it.
#[inline(always)]
pub(super) fn step<A: SumArray>(rough: &A, drift: &mut Drift, course: &Course, at: &mut Position) -> Option<bool> {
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
pub(super) fn step_swaps<A: SumArray>(
    rough: &A,
    drift: &mut Drift,
    course: &Course,
    at: &mut Position,
) -> Option<Exit> {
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
