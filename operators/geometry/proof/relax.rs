//! One operation as a tangent plus a remainder that is bounded over the whole range of its operands.

use crate::geometry::arithmetic::interval::{Interval, ROUNDING, Span};
use crate::geometry::function::graph::Unary;

/// An operand: its value at the centre, and a range that holds that value and every other.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub(crate) centre: f64,
    pub(crate) range: Interval,
}

/// With the operands moved by `x` and `y`, the result moves by
/// `slopes[0] x + slopes[1] y + xx x^2 + xy x y + yy y^2 + rest`, for some values of the intervals.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tangent {
    pub(crate) centre: f64,
    pub(crate) slopes: [f64; 2],
    pub(crate) xx: Interval,
    pub(crate) xy: Interval,
    pub(crate) yy: Interval,
    pub(crate) rest: Interval,
    /// The three quadratic terms never add up to less than zero.
    pub(crate) convex: bool,
}

impl Tangent {
    pub(crate) fn linear(centre: f64, slopes: [f64; 2]) -> Self {
        Self { centre, slopes, ..Self::default() }
    }
}

/// What is known of a result: always its span, and a tangent where it is smooth and defined throughout.
pub(crate) type Relaxed = (Span, Option<Tangent>);

pub(crate) fn unary(function: Unary, x: Operand) -> Relaxed {
    let Interval { low, high } = x.range;
    match function {
        Unary::Abs => {
            let ramp = ramp(x);
            let tangent = Tangent::linear(x.centre.abs(), [2.0 * ramp.slopes[0] - 1.0, 0.0]);
            (Span::defined(x.range.abs()), Some(Tangent { rest: ramp.rest * 2.0, ..tangent }))
        }
        Unary::Ln if high <= 0.0 => (Span::NULL, None),
        Unary::Ln if low <= 0.0 => (Span::ANY, None),
        Unary::Ln => smooth(x, f64::ln, 1.0 / x.centre, |t| -1.0 / (t * t)),
        Unary::Exp => smooth(x, f64::exp, x.centre.exp(), f64::exp),
        Unary::Power(exponent) => power(x, exponent),
        Unary::Sin => wave(x, x.centre.sin(), x.centre.cos()),
        Unary::Cos => wave(x, x.centre.cos(), -x.centre.sin()),
    }
}

/// `max(x, 0)`, which lies between a line through the kink and the parallel chord.
pub(crate) fn ramp(x: Operand) -> Tangent {
    let (Interval { low, high }, centre) = (x.range, x.centre.max(0.0));
    if low >= 0.0 || high <= 0.0 {
        return Tangent::linear(centre, [f64::from(low >= 0.0), 0.0]);
    }
    let slope = high / (high - low);
    let rest = Interval::new(0.0, -slope * low) + (slope * x.centre - centre);
    Tangent { rest: rest.widened(ROUNDING * x.range.width()), ..Tangent::linear(centre, [slope, 0.0]) }
}

/// For a function whose value and second derivative are both monotone over the range.
fn smooth(x: Operand, function: impl Fn(f64) -> f64, slope: f64, bend: impl Fn(f64) -> f64) -> Relaxed {
    let centre = function(x.centre);
    let (ends, xx) = curvature(x, function, centre, slope, bend);
    (Span::defined(ends), Some(Tangent { xx, ..Tangent::linear(centre, [slope, 0.0]) }))
}

/// The function's values at the ends, and the range of (function - tangent) / step^2.
/// When the second derivative is monotone so is that ratio, and the ends bound it.
fn curvature(
    x: Operand,
    function: impl Fn(f64) -> f64,
    centre: f64,
    slope: f64,
    bend: impl Fn(f64) -> f64,
) -> (Interval, Interval) {
    let bend_here = bend(x.centre);
    let at = |end: f64| {
        let (value, step) = (function(end), end - x.centre);
        let by_derivative = (Interval::between(bend_here, bend(end)) * 0.5).outward();
        let noise = ROUNDING * (value.abs() + centre.abs() + (slope * step).abs());
        let by_chord = Interval::around(value - centre - slope * step, noise) * (1.0 / (step * step));
        (value, if by_chord.is_finite() { by_derivative.within(by_chord.outward()) } else { by_derivative })
    };
    let ((first, first_ratio), (last, last_ratio)) = (at(x.range.low), at(x.range.high));
    (Interval::between(first, last), first_ratio.hull(last_ratio))
}

fn power(x: Operand, exponent: f64) -> Relaxed {
    let (Interval { low, high }, whole) = (x.range, exponent.fract() == 0.0);
    let function = |t: f64| Unary::Power(exponent).apply(t);
    if exponent == 0.0 {
        return (Span::exactly(1.0), None);
    } else if exponent == 2.0 {
        let tangent = Tangent::linear(x.centre * x.centre, [2.0 * x.centre, 0.0]);
        return (Span::defined(x.range.square()), Some(Tangent { xx: Interval::point(1.0), ..tangent }));
    } else if (!whole && high < 0.0) || (exponent < 0.0 && low == 0.0 && high == 0.0) {
        return (Span::NULL, None);
    } else if exponent < 0.0 && x.range.contains(0.0) {
        return (Span::ANY, None);
    } else if !whole && low < 0.0 {
        return (Span { range: Some(Interval::new(0.0, function(high))), may_be_null: true }, None);
    }
    let factor = exponent * (exponent - 1.0);
    let (slope, bend) = if exponent == 0.5 {
        (0.5 / x.centre.sqrt(), None)
    } else {
        (exponent * x.centre.powf(exponent - 1.0), Some(exponent - 2.0))
    };
    let bend = |t: f64| factor * bend.map_or_else(|| 1.0 / (t * t.sqrt()), |lowered| t.powf(lowered));
    if exponent % 2.0 == 0.0 && low < 0.0 && high > 0.0 {
        let (far, tangent) = (x.range.magnitude(), Tangent::linear(function(x.centre), [slope, 0.0]));
        let xx = Interval::between(0.0, bend(far) / 2.0).outward();
        return (Span::defined(Interval::between(0.0, function(far))), Some(Tangent { xx, ..tangent }));
    }
    smooth(x, function, slope, bend)
}

/// A sine or cosine: its second derivative is minus its value, and no derivative exceeds 1.
fn wave(x: Operand, centre: f64, slope: f64) -> Relaxed {
    let (unit, step) = (Interval::new(-1.0, 1.0), (x.range + -x.centre).magnitude());
    let xx = Interval::around(-centre, step / 3.0 + ROUNDING).within(unit) * 0.5;
    (Span::defined(unit), Some(Tangent { xx, ..Tangent::linear(centre, [slope, 0.0]) }))
}

/// `base ^ exponent` when both vary. It is monotone in each for a positive base, so the corners bound it.
pub(crate) fn pow(base: Operand, exponent: Operand) -> Relaxed {
    if base.range.low <= 0.0 {
        return (Span::ANY, None);
    }
    let edge = |b: f64| Interval::between(b.powf(exponent.range.low), b.powf(exponent.range.high));
    (Span::defined(edge(base.range.low).hull(edge(base.range.high))), None)
}

/// `p ln(p / q)`, split as `p ln p - p ln q` with each part's own curvature. The whole is convex.
pub(crate) fn relative_entropy(p: Operand, q: Operand) -> Relaxed {
    let is_zero = |x: Operand| x.range == Interval::ZERO;
    if is_zero(p) || is_zero(q) {
        return (Span::NULL, None);
    } else if p.range.low <= 0.0 || q.range.low <= 0.0 {
        return (Span::ANY, None);
    }
    let (ln_p, ln_q) = (p.centre.ln(), q.centre.ln());
    let (_, own) = curvature(p, |t| t * t.ln(), p.centre * ln_p, ln_p + 1.0, |t| 1.0 / t);
    let (logs, other) = curvature(q, f64::ln, ln_q, 1.0 / q.centre, |t| -1.0 / (t * t));
    let chord = Interval::point(1.0 / q.centre) + other * (q.range + -q.centre);
    let size = p.range.high * (1.0 + ln_p.abs() + logs.magnitude());
    let ratio = p.centre / q.centre;
    let tangent = Tangent {
        xx: own,
        xy: -chord.within(q.range.reciprocal()).outward(),
        yy: other * -p.centre,
        rest: Interval::around(0.0, ROUNDING * size),
        convex: true,
        ..Tangent::linear(p.centre * ratio.ln(), [ratio.ln() + 1.0, -ratio])
    };
    let ratios = p.range * q.range.reciprocal();
    let range = p.range * Interval::between(ratios.low.ln(), ratios.high.ln());
    (Span::defined(range.widened(ROUNDING * size)), Some(tangent))
}
