//! One operation as a tangent plus a remainder that is bounded over the whole range of its operands.

use std::f64::consts::PI;

use crate::geometry::arithmetic::interval::{Interval, ROUNDING, Span};
use crate::geometry::function::graph::{Node, Unary};

/// Where the hyperbolic tangent bends most, which is where its square is a third.
const TANH_BENDS_MOST: f64 = 0.658_478_948_462_408_4;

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

    /// Whether it has no quadratic terms.
    #[inline(always)]
    pub(crate) fn is_straight(&self) -> bool {
        self.xx == Interval::ZERO && self.xy == Interval::ZERO && self.yy == Interval::ZERO
    }

    /// The sum of its quadratic terms, when the operands move within these ranges.
    #[inline(always)]
    pub(crate) fn quadratic(&self, x: Interval, y: Interval) -> Interval {
        let mut sum = Interval::ZERO;
        if self.xx != Interval::ZERO {
            sum = sum + self.xx * x.square();
        }
        if self.xy != Interval::ZERO {
            sum = sum + self.xy * (x * y);
        }
        if self.yy != Interval::ZERO {
            sum = sum + self.yy * y.square();
        }
        if self.convex {
            sum.low = sum.low.max(0.0);
        }
        sum
    }
}

/// What is known of a result: always its span, and a tangent where it is smooth and defined throughout.
pub(crate) type Relaxed = (Span, Option<Tangent>);

/// An arithmetic node, whose first and last operands are `x` and `y`.
#[inline(always)]
pub(crate) fn node(node: &Node, x: Operand, y: Operand) -> Relaxed {
    let linear = |range, centre, slopes| (Span::defined(range), Some(Tangent::linear(centre, slopes)));
    match *node {
        Node::Add(..) => linear(x.range + y.range, x.centre + y.centre, [1.0, 1.0]),
        Node::Sub(a, b) if a == b => (Span::exactly(0.0), None),
        Node::Sub(..) => linear(x.range - y.range, x.centre - y.centre, [1.0, -1.0]),
        Node::Mul(a, b) if a == b => square(x),
        Node::Unary(Unary::Power(2.0), _) => square(x),
        Node::Mul(..) => product(x, y),
        Node::Div(..) => quotient(x, y),
        Node::Pow(..) => pow(x, y),
        Node::RelativeEntropy(..) => relative_entropy(x, y),
        Node::GeometricMean { .. } => geometric_mean(x, y),
        Node::Imbalance(..) => imbalance(x, y),
        Node::Cleared { weights, .. } => cleared(x, y, weights),
        Node::Atan2(..) => angle(x, y),
        Node::Unary(function, _) => unary(function, x),
        Node::Bounded(_, known) => linear(x.range.within(known), x.centre, [1.0, 0.0]),
        _ => (Span::ANY, None),
    }
}

#[inline(always)]
fn product(x: Operand, y: Operand) -> Relaxed {
    let tangent = Tangent::linear(x.centre * y.centre, [y.centre, x.centre]);
    (Span::defined(x.range * y.range), Some(Tangent { xy: Interval::point(1.0), ..tangent }))
}

#[inline(always)]
fn square(x: Operand) -> Relaxed {
    let tangent = Tangent::linear(x.centre * x.centre, [2.0 * x.centre, 0.0]);
    (Span::defined(x.range.square()), Some(Tangent { xx: Interval::point(1.0), ..tangent }))
}

/// Here alone `xy` multiplies the result's own deviation, and not the first operand's, by the second's.
#[inline(always)]
fn quotient(x: Operand, y: Operand) -> Relaxed {
    if y.range == Interval::ZERO {
        return (Span::NULL, None);
    }
    if y.range.contains(0.0) {
        return (Span::ANY, None);
    }
    let centre = x.centre / y.centre;
    let inverse = 1.0 / y.centre;
    let tangent = Tangent::linear(centre, [inverse, -centre * inverse]);
    (Span::defined(x.range * y.range.reciprocal()), Some(Tangent { xy: Interval::point(-inverse), ..tangent }))
}

/// Here `xx` multiplies the square of the operands' imbalance. If they have grown by the factors `p` and `q`, the result
/// has grown by `sqrt(p q)`, which is `(p + q) / 2 - (p - q)^2 / (2 (sqrt(p) + sqrt(q))^2)`.
fn geometric_mean(x: Operand, y: Operand) -> Relaxed {
    if x.range.high < 0.0 || y.range.high < 0.0 {
        return (Span::NULL, None);
    }
    let roots = |range: Interval| Interval::new(range.low.max(0.0).sqrt(), range.high.sqrt());
    let (x_roots, y_roots) = (roots(x.range), roots(y.range));
    let range = Interval::new(x_roots.low * y_roots.low, x_roots.high * y_roots.high);
    if x.range.low <= 0.0 || y.range.low <= 0.0 {
        return (Span { range: Some(range), may_be_null: x.range.low < 0.0 || y.range.low < 0.0 }, None);
    }
    let (x_root, y_root) = (x.centre.sqrt(), y.centre.sqrt());
    let centre = x_root * y_root;
    let growths = x_roots * (1.0 / x_root) + y_roots * (1.0 / y_root);
    let xx = (growths.square().reciprocal() * (-0.5 * centre)).outward();
    let tangent = Tangent::linear(centre, [0.5 * y_root / x_root, 0.5 * x_root / y_root]);
    (Span::defined(range), Some(Tangent { xx, ..tangent }))
}

fn imbalance(x: Operand, y: Operand) -> Relaxed {
    let slopes = [1.0 / x.centre, -1.0 / y.centre];
    let (first, second) = (x.range * slopes[0], y.range * slopes[1]);
    let range = (first + second).widened(ROUNDING * (first.magnitude() + second.magnitude()));
    if range.is_finite() { (Span::defined(range), Some(Tangent::linear(0.0, slopes))) } else { (Span::ANY, None) }
}

/// The weights of a [`Node::Cleared`] while its second operand is in a range, unless that has both signs.
#[inline(always)]
pub(super) fn signed_weights([p, q]: [f64; 2], divisor: Interval) -> Option<[f64; 2]> {
    if divisor.low >= 0.0 { Some([p, q]) } else { (divisor.high < 0.0).then_some([-p, -q]) }
}

/// The range of the sum of a [`Node::Cleared`]'s two terms, and how far beyond that its comparison may see it.
#[inline(always)]
pub(super) fn sum_of_terms(first: Interval, second: Interval) -> (Interval, f64) {
    (first + second, 2.0 * ROUNDING * (first.magnitude() + second.magnitude()))
}

#[inline(always)]
fn cleared(x: Operand, y: Operand, weights: [f64; 2]) -> Relaxed {
    let Some([p, q]) = signed_weights(weights, y.range) else { return (Span::ANY, None) };
    let (range, doubt) = sum_of_terms(x.range * p, y.range * q);
    let tangent = Tangent::linear(p * x.centre + q * y.centre, [p, q]);
    (Span::defined(range.widened(doubt)), Some(Tangent { rest: Interval::around(0.0, doubt), ..tangent }))
}

fn unary(function: Unary, x: Operand) -> Relaxed {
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
        Unary::Sin => sinusoid(x, x.centre.sin(), x.centre.cos()),
        Unary::Cos => sinusoid(x, x.centre.cos(), -x.centre.sin()),
        Unary::Tanh => hyperbolic_tangent(x),
        Unary::Acos => arc_cosine(x),
    }
}

/// `max(x, 0)`, which lies between a line through the kink and the parallel chord.
pub(crate) fn ramp(x: Operand) -> Tangent {
    let Interval { low, high } = x.range;
    let centre = x.centre.max(0.0);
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
    let (ends, xx) = ends_and_bend(x, function, centre, slope, bend);
    (Span::defined(ends), Some(Tangent { xx, ..Tangent::linear(centre, [slope, 0.0]) }))
}

/// The function's values at the ends, and the range of (function - tangent) / step^2.
/// When the second derivative is monotone so is that ratio, and the ends bound it.
fn ends_and_bend(
    x: Operand,
    function: impl Fn(f64) -> f64,
    centre: f64,
    slope: f64,
    bend: impl Fn(f64) -> f64,
) -> (Interval, Interval) {
    let bend_here = bend(x.centre);
    let at = |end: f64| {
        let value = function(end);
        let step = end - x.centre;
        let by_derivative = (Interval::between(bend_here, bend(end)) * 0.5).outward();
        let noise = ROUNDING * (value.abs() + centre.abs() + (slope * step).abs());
        let by_chord = Interval::around(value - centre - slope * step, noise) * (1.0 / (step * step));
        (value, if by_chord.is_finite() { by_derivative.within(by_chord.outward()) } else { by_derivative })
    };
    let (first, first_ratio) = at(x.range.low);
    let (last, last_ratio) = at(x.range.high);
    (Interval::between(first, last), first_ratio.hull(last_ratio))
}

fn power(x: Operand, exponent: f64) -> Relaxed {
    if exponent == 0.0 {
        return (Span::exactly(1.0), None);
    }
    if let Some(span) = power_outside_domain(x.range, exponent) {
        return (span, None);
    }

    // A root is much quicker than a general power.
    let is_root = exponent == 0.5;
    let function = |t: f64| Unary::Power(exponent).apply(t);
    let slope = if is_root { 0.5 / x.centre.sqrt() } else { exponent * x.centre.powf(exponent - 1.0) };
    let factor = exponent * (exponent - 1.0);
    let bend = |t: f64| factor * if is_root { 1.0 / (t * t.sqrt()) } else { t.powf(exponent - 2.0) };

    // An even power turns at zero, and so does its second derivative.
    if exponent % 2.0 == 0.0 && x.range.low < 0.0 && x.range.high > 0.0 {
        let far = x.range.magnitude();
        let tangent = Tangent::linear(function(x.centre), [slope, 0.0]);
        let xx = Interval::between(0.0, bend(far) / 2.0).outward();
        return (Span::defined(Interval::between(0.0, function(far))), Some(Tangent { xx, ..tangent }));
    }
    smooth(x, function, slope, bend)
}

/// The span of a power that may be NULL: of zero to a negative exponent, or of a negative number to a fraction.
fn power_outside_domain(base: Interval, exponent: f64) -> Option<Span> {
    let is_fraction = exponent.fract() != 0.0;
    if (is_fraction && base.high < 0.0) || (exponent < 0.0 && base == Interval::ZERO) {
        Some(Span::NULL)
    } else if exponent < 0.0 && base.contains(0.0) {
        Some(Span::ANY)
    } else if is_fraction && base.low < 0.0 {
        let range = Interval::new(0.0, Unary::Power(exponent).apply(base.high));
        Some(Span { range: Some(range), may_be_null: true })
    } else {
        None
    }
}

/// A sine or cosine: its second derivative is minus its value, and no derivative exceeds 1.
fn sinusoid(x: Operand, centre: f64, slope: f64) -> Relaxed {
    let unit = Interval::new(-1.0, 1.0);
    let step = (x.range + -x.centre).magnitude();
    let xx = Interval::around(-centre, step / 3.0 + ROUNDING).within(unit) * 0.5;
    (Span::defined(unit), Some(Tangent { xx, ..Tangent::linear(centre, [slope, 0.0]) }))
}

/// Its second derivative turns at two points, and elsewhere is bounded by its values at the ends.
fn hyperbolic_tangent(x: Operand) -> Relaxed {
    let Interval { low, high } = x.range;
    let slope_at = |t: f64| libm::cosh(t).powi(-2);
    let half_bend = |t: f64| -libm::tanh(t) * slope_at(t);
    let turns = [-TANH_BENDS_MOST, TANH_BENDS_MOST].into_iter().filter(|&turn| x.range.contains(turn));
    let at_ends = Interval::between(half_bend(low), half_bend(high));
    let xx = turns.fold(at_ends, |bends, turn| bends.hull(Interval::point(half_bend(turn)))).outward();
    let tangent = Tangent::linear(libm::tanh(x.centre), [slope_at(x.centre), 0.0]);
    (Span::defined(Interval::between(libm::tanh(low), libm::tanh(high))), Some(Tangent { xx, ..tangent }))
}

/// It is NULL beyond 1 in size, and has no tangent at 1.
fn arc_cosine(x: Operand) -> Relaxed {
    let Interval { low, high } = x.range;
    if low > 1.0 || high < -1.0 {
        return (Span::NULL, None);
    }
    if x.range.magnitude() >= 1.0 {
        let range = Interval::between(libm::acos(low.max(-1.0)), libm::acos(high.min(1.0)));
        return (Span { range: Some(range), may_be_null: x.range.magnitude() > 1.0 }, None);
    }
    let sine = |t: f64| ((1.0 - t) * (1.0 + t)).sqrt();
    smooth(x, libm::acos, -1.0 / sine(x.centre), |t| -t / sine(t).powi(3))
}

/// `atan2(y, x)`. Away from its jump along the negative x axis, a box's corners bound it, and no second derivative
/// exceeds one over the squared distance from the origin.
fn angle(y: Operand, x: Operand) -> Relaxed {
    if x.range.low <= 0.0 && y.range.contains(0.0) {
        return (Span::defined(Interval::around(0.0, PI)), None);
    }
    let edge = |y: f64| Interval::between(libm::atan2(y, x.range.low), libm::atan2(y, x.range.high));
    let squared = x.centre * x.centre + y.centre * y.centre;
    let nearest = (x.range.square() + y.range.square()).low;
    let span = Span::defined(edge(y.range.low).hull(edge(y.range.high)));
    let bend = Interval::around(0.0, 0.5 / nearest).outward();
    let tangent = Tangent::linear(libm::atan2(y.centre, x.centre), [x.centre / squared, -y.centre / squared]);
    (span, (squared.is_normal() && nearest.is_normal()).then_some(Tangent { xx: bend, yy: bend, ..tangent }))
}

/// `base ^ exponent` when both vary. It is monotone in each for a positive base, so the corners bound it.
fn pow(base: Operand, exponent: Operand) -> Relaxed {
    if base.range.low <= 0.0 {
        return (Span::ANY, None);
    }
    let edge = |b: f64| Interval::between(b.powf(exponent.range.low), b.powf(exponent.range.high));
    (Span::defined(edge(base.range.low).hull(edge(base.range.high))), None)
}

/// `p ln(p / q)`, split as `p ln p - p ln q` with each part's own curvature. The whole is convex.
fn relative_entropy(p: Operand, q: Operand) -> Relaxed {
    let is_zero = |x: Operand| x.range == Interval::ZERO;
    if is_zero(p) || is_zero(q) {
        return (Span::NULL, None);
    } else if p.range.low <= 0.0 || q.range.low <= 0.0 {
        return (Span::ANY, None);
    }
    let ln_p = p.centre.ln();
    let ln_q = q.centre.ln();
    let (_, own) = ends_and_bend(p, |t| t * t.ln(), p.centre * ln_p, ln_p + 1.0, |t| 1.0 / t);
    let (logs, other) = ends_and_bend(q, f64::ln, ln_q, 1.0 / q.centre, |t| -1.0 / (t * t));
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
