//! The loop that most rows end in: a site's drift in floating point, with a bound on its rounding error.
//!
//! Exact sums are computed only when this cannot show that the drift is inside the zone.

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::log::{Cursor, Log};
use crate::Tick;
use crate::geometry::cylinder::Ruler;
use crate::geometry::exact::Exact;
use crate::geometry::model::{Model, Term};
use crate::query::plan::RulePlan;
use crate::synopses::Window;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Drift {
    pub(super) values: Vec<f64>,
    /// The sum of the sizes of all that was added, which bounds every partial sum.
    mass: Vec<f64>,
    /// The relative error of one addition: zero for counts.
    roughness: Vec<f64>,
    additions: u64,
}

/// A site's share of a zone.
pub(super) struct Fence<'a> {
    pub(super) ruler: &'a Ruler,
    pub(super) share: f64,
    /// A box inside it, which is quicker to test.
    pub(super) inner: &'a [f64],
}

impl Drift {
    pub(super) fn new(model: &Model) -> Self {
        let roughness = model.terms.iter().map(|&term| if term == Term::Count { 0.0 } else { f64::EPSILON }).collect();
        Self { values: vec![0.0; model.width()], mass: vec![0.0; model.width()], roughness, additions: 0 }
    }

    pub(super) fn reset(&mut self, exact: &[Exact]) {
        for ((value, mass), exact) in self.values.iter_mut().zip(&mut self.mass).zip(exact) {
            *value = exact.value();
            *mass = value.abs();
        }
        self.additions = 0;
    }

    /// How far a value can be from the exact drift. The extra additions cover the rounding of products.
    pub(super) fn error(&self, coordinate: usize) -> f64 {
        self.mass[coordinate] * self.roughness[coordinate] * (self.additions + 2) as f64
    }

    /// Follows a window from one place to a later one.
    pub(super) fn follow(&mut self, log: &Log, rule: &RulePlan, before: Cursor, after: Cursor) {
        for (rows, sign) in [(before.arrived..after.arrived, 1.0), (before.departed..after.departed, -1.0)] {
            self.additions += rows.end - rows.start;
            rows.for_each(|row| add(&mut self.values, &mut self.mass, &log.terms(row)[rule.terms()], sign));
        }
    }

    /// Slides the window over the ticks before `until`, and stops after the first at which the drift may be outside
    /// the fence. Returns the last tick that it applied, and whether that is such a tick.
    ///
    /// This is [`Self::follow`] and [`Ruler::gauge`] at each tick, in vector instructions where there are any.
    pub(super) fn glide(&mut self, run: Run, cursor: &mut Cursor, fence: &Fence) -> (Option<Tick>, bool) {
        dispatch(self, run, cursor, fence)
    }
}

/// Where to slide.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub(super) log: &'a Log,
    pub(super) offset: usize,
    pub(super) window: Window,
    pub(super) until: Tick,
}

#[inline(always)]
fn add(values: &mut [f64], mass: &mut [f64], terms: &[f64], sign: f64) {
    for ((value, mass), term) in values.iter_mut().zip(mass).zip(terms) {
        *value += sign * term;
        *mass += term.abs();
    }
}

#[multiversion(targets("x86_64+avx2", "aarch64+neon"))]
fn dispatch(drift: &mut Drift, run: Run, cursor: &mut Cursor, fence: &Fence) -> (Option<Tick>, bool) {
    macro_rules! by_width {
        ($($width:literal)*) => {
            match drift.values.len() {
                $($width => glide::<$width>(drift, run, cursor, fence),)*
                _ => glide::<0>(drift, run, cursor, fence),
            }
        };
    }
    by_width!(1 2 3 4 5 6 7 8 9 10)
}

/// With a width known at compile time the sums stay in registers. A width of 0 stands for any.
#[inline(always)]
fn glide<const WIDTH: usize>(drift: &mut Drift, run: Run, cursor: &mut Cursor, fence: &Fence) -> (Option<Tick>, bool) {
    let width = if WIDTH == 0 { drift.values.len() } else { WIDTH };
    let fixed = |values: &[f64]| -> [f64; WIDTH] { std::array::from_fn(|j| values[j]) };
    let (mut own_values, mut own_mass) = (fixed(&drift.values), fixed(&drift.mass));
    let (values, mass): (&mut [f64], &mut [f64]) =
        if WIDTH == 0 { (&mut drift.values, &mut drift.mass) } else { (&mut own_values, &mut own_mass) };
    let (roughness, inner) = (&drift.roughness[..width], &fence.inner[..width]);

    let Run { log, offset, window, until } = run;
    let (mut departed, mut arrived) = ((cursor.departed - log.first) as usize, (cursor.arrived - log.first) as usize);
    let (ticks, start) = (&log.ticks[..], departed + arrived);
    let terms = |row: usize| &log.terms[row * log.width + offset..][..width];
    // The box allows for as many additions as there can be, so it passes nothing that the gauge would not.
    let caution = Ruler::BOX_CAUTION * (drift.additions + 2 + 2 * ticks.len() as u64) as f64;
    let (size, span) = match window {
        Window::Rows(size) => (usize::try_from(size).unwrap_or(usize::MAX), None),
        Window::Span(span) => (usize::MAX, Some(span)),
        Window::All => (usize::MAX, None),
    };
    let expiry = |departed: usize, arrived: usize| match span {
        Some(span) if departed < arrived => ticks[departed].saturating_add(span),
        _ => Tick::MAX,
    };

    let (mut last, mut outside) = (None, false);
    while !outside {
        let tick = ticks.get(arrived).copied().unwrap_or(Tick::MAX).min(expiry(departed, arrived));
        if tick >= until {
            break;
        }
        while ticks.get(arrived) == Some(&tick) {
            add(values, mass, terms(arrived), 1.0);
            arrived += 1;
        }
        while arrived - departed > size || expiry(departed, arrived) == tick {
            add(values, mass, terms(departed), -1.0);
            departed += 1;
        }
        last = Some(tick);
        if (0..width).fold(false, |out, j| out | (values[j].abs() + mass[j] * roughness[j] * caution > inner[j])) {
            let additions = (drift.additions + 2 + (departed + arrived - start) as u64) as f64;
            outside = fence.ruler.gauge(values, |j| mass[j] * roughness[j] * additions).size() > fence.share;
        }
    }
    if WIDTH > 0 {
        drift.values.copy_from_slice(&own_values);
        drift.mass.copy_from_slice(&own_mass);
    }
    drift.additions += (departed + arrived - start) as u64;
    *cursor = Cursor { departed: log.first + departed as u64, arrived: log.first + arrived as u64 };
    (last, outside)
}
