//! The allowance: a fence from nothing, inside which no rule holds.
//!
//! Keys are of all sizes, and a key of n rows has about n times the typical row's vector. So the fence has a cap on the
//! rows, and on each other axis either no limit, or one that may rise with the rows. A few such forms are each grown
//! as far as can be proved, and the one that a model of the keys leaves least often is taken.

use super::search::largest_between;
use crate::geometry::{Axis, Fence, Side, Sides};
use crate::protocol::groups::coordinator::habits::{Habit, Habits};
use crate::protocol::groups::layout::Scope;
use crate::protocol::groups::wire::sendable;

/// A key with more rows than the windows have now, or than so many for each site, may as well be followed.
const LEAST_TOP_CAP: f64 = 1024.0;
/// Each cap that is tried is this part of the one before.
const NEXT_CAP: f64 = 0.25;
const CAP_BISECTIONS: usize = 10;
/// A side is as good as absent when it is so many deviations a row from the mean. More would drown a proof in rounding.
const FAR: f64 = 1e5;
/// The sizes that a form is grown between, in deviations.
const LEAST_SIZE: f64 = 0.01;
const SIZE_BISECTIONS: usize = 8;
/// Keys differ from the typical row by more than chance, so the model's tails fall off only by e to this a deviation.
const TAIL: f64 = 1.2;

/// How a side's limit rises with the rows.
#[derive(Clone, Copy)]
enum Form {
    /// Not at all, as suits a sum or a count.
    Flat,
    /// With the typical row, as suits a difference from what is expected.
    Parallel,
    /// Steadily faster, from zero, as suits a mean or a ratio.
    Cone,
    /// Between those two, as suits a test of significance.
    Blend,
}

/// Which of each axis's sides have a limit, under one cap.
struct Outline<'a> {
    scope: &'a Scope,
    habits: &'a Habits,
    cap: f64,
    is_limited: Vec<[bool; 2]>,
}

impl Outline<'_> {
    fn fence(&self, form: Form, size: f64) -> Fence {
        let sides = |index: usize| {
            let [low, high] = [0, 1].map(|side| {
                let outward = [-1.0, 1.0][side];
                if self.is_limited[index][side] {
                    self.limit(index, outward, form, size)
                } else {
                    self.open(index, outward)
                }
            });
            Sides { low, high }
        };
        Fence((0..self.scope.axes.len()).map(sides).collect())
    }

    /// A side that no key reaches. `outward` is 1 for the high one, and -1 for the low.
    fn open(&self, index: usize, outward: f64) -> Side {
        let Habit { mean, deviation } = self.habits.own[index];
        let is_high = f64::from(outward > 0.0);
        match self.scope.axes[index] {
            Axis::Rows => Side { room: is_high * self.cap, slope: 0.0 },
            // A bag that nothing has been told of cannot lose anything.
            Axis::Churn => Side { room: is_high * self.cap * f64::from(self.is_gain(index)), slope: 0.0 },
            Axis::Count { .. } => Side { room: 0.0, slope: is_high },
            Axis::Value { .. } => Side { room: 0.0, slope: rough(mean + outward * FAR * deviation) },
        }
    }

    fn is_gain(&self, index: usize) -> bool {
        (index - self.scope.width()).is_multiple_of(2)
    }

    fn limit(&self, index: usize, outward: f64, form: Form, size: f64) -> Side {
        let Habit { mean, deviation } = self.habits.own[index];
        let spread = size * deviation;
        if self.scope.axes[index] == Axis::Churn {
            return Side { room: spread.min(self.cap), slope: 0.0 };
        }
        let root = self.cap.sqrt();
        let (room, slope) = match form {
            Form::Flat => (spread, 0.0),
            Form::Parallel => (spread, mean),
            Form::Cone => (0.0, mean + outward * spread / root),
            // The chord of `spread` times the root of the rows, from a ninth of the cap to all of it.
            Form::Blend => (spread * root / 4.0, mean + outward * spread * 0.75 / root),
        };
        let is_count = matches!(self.scope.axes[index], Axis::Count { .. });
        Side { room, slope: rough(if is_count { slope.clamp(0.0, 1.0) } else { slope }) }
    }

    /// Limits every side that can have a limit.
    fn close(&mut self) {
        for index in 0..self.scope.axes.len() {
            self.is_limited[index] = match self.scope.axes[index] {
                Axis::Rows => [false, false],
                Axis::Churn => [false, self.is_gain(index)],
                Axis::Count { .. } | Axis::Value { .. } => [true, true],
            };
        }
    }

    /// Leaves as many sides open as it can while the others lie on a ray. Returns false if even the ray fails.
    fn open_sides(&mut self, ray: Form, passes: &mut impl FnMut(&Fence) -> bool) -> bool {
        self.close();
        if !passes(&self.fence(ray, 0.0)) {
            return false;
        }
        for index in 0..self.scope.axes.len() {
            for side in 0..2 {
                if std::mem::take(&mut self.is_limited[index][side]) {
                    self.is_limited[index][side] = !passes(&self.fence(ray, 0.0));
                }
            }
        }
        true
    }
}

/// A slope as it is sent.
fn rough(slope: f64) -> f64 {
    (slope as f32).clamp(f32::MIN, f32::MAX).into()
}

/// The whole of an allowance that passes a test and is to be divided among so many sites, or else the closed fence.
pub(in super::super) fn design_allowance(
    scope: &Scope,
    habits: &Habits,
    sites: usize,
    mut passes: impl FnMut(&Fence) -> bool,
) -> Fence {
    let sites = sites as f64;
    let top = habits.rows.max(LEAST_TOP_CAP * sites);
    let open = |cap: f64| Outline { scope, habits, cap, is_limited: vec![[false; 2]; scope.axes.len()] };
    let cost = |fence: &Fence| misses(scope, habits, &sendable(&scope.axes, &fence.scaled(1.0 / sites)));

    // A key may be too small to hold whatever its rows are.
    let mut best = Fence::closed(&scope.axes);
    let mut passes_open = |cap: f64| passes(&open(cap).fence(Form::Flat, 0.0));
    if passes_open(1.0) {
        best = open(largest_between(1.0, top, CAP_BISECTIONS, passes_open)).fence(Form::Flat, 0.0);
    }

    let mut cap = top;
    while scope.axes.len() > 1 && cost(&open(cap).fence(Form::Flat, 0.0)) < cost(&best) {
        for forms in [&[Form::Flat][..], &[Form::Parallel, Form::Cone, Form::Blend]] {
            let mut outline = open(cap);
            if !outline.open_sides(forms[0], &mut passes) {
                continue;
            }
            for &form in forms {
                let size =
                    largest_between(LEAST_SIZE, FAR * cap, SIZE_BISECTIONS, |size| passes(&outline.fence(form, size)));
                let fence = outline.fence(form, if size > LEAST_SIZE { size } else { 0.0 });
                if cost(&fence) < cost(&best) {
                    best = fence;
                }
            }
        }
        cap *= NEXT_CAP;
    }
    if scope.row_axes().count() > 1 {
        raise_caps(scope, &mut best, top, passes);
    }
    best
}

/// Mostly just one window's rows make a rule hold, so the others can have higher caps.
fn raise_caps(scope: &Scope, fence: &mut Fence, top: f64, mut passes: impl FnMut(&Fence) -> bool) {
    for axis in scope.row_axes() {
        while fence.0[axis].high.room < top {
            let mut wider = fence.clone();
            wider.0[axis].high.room = fence.0[axis].high.room.max(1.0) / NEXT_CAP;
            if !passes(&wider) {
                break;
            }
            *fence = wider;
        }
    }
}

/// How many keys leave one site's allowance, in a model in which those of n rows and more are in proportion to 1 / n.
pub(in super::super) fn misses(scope: &Scope, habits: &Habits, allowance: &Fence) -> f64 {
    let cap = scope.row_axes().map(|axis| allowance.0[axis].high.room).fold(f64::INFINITY, f64::min).floor();
    let mut misses = 1.0 / (cap + 1.0);
    let mut rows = 1.0;
    while rows <= cap {
        let next = (2.0 * rows).min(cap + 1.0);
        misses += (1.0 / rows - 1.0 / next) * chance_of_leaving(scope, habits, allowance, rows);
        rows = next;
    }
    misses
}

fn chance_of_leaving(scope: &Scope, habits: &Habits, allowance: &Fence, rows: f64) -> f64 {
    let mut typical = vec![rows];
    let mut stays = 1.0;
    for ((axis, habit), sides) in scope.axes.iter().zip(&habits.own).zip(&allowance.0).skip(1) {
        let base = axis.base().map_or(rows, |base| typical[base]);
        let mean = habit.mean * base;
        let low = sides.low.slope * base - sides.low.room;
        let high = sides.high.slope * base + sides.high.room;
        let within = |distance: f64| 1.0 / (1.0 + (-TAIL * distance / (habit.deviation * base.max(1.0).sqrt())).exp());
        stays *= match axis {
            Axis::Rows => 1.0,
            Axis::Churn if (typical.len() - scope.width()).is_multiple_of(2) => (high / rows).min(1.0),
            Axis::Churn => 1.0,
            Axis::Count { .. } => {
                let above = if low <= 0.0 { 1.0 } else { within(mean - low.ceil() + 0.5) };
                above * if high >= base { 1.0 } else { within(high.floor() + 0.5 - mean) }
            }
            Axis::Value { .. } => within(mean - low) * within(high - mean),
        };
        typical.push(mean);
    }
    1.0 - stays
}
