//! The paper's claims, and that whatever is proved is true.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;

use super::Prover;
use super::arithmetic::interval::{Interval, Span};
use super::arithmetic::vector::{distance, dot, norm, towards};
use super::function::graph::{Anchor, Node};
use super::function::model::{Model, Term};
use super::function::totals::Totals;
use super::paper::ball::Ball;
use super::paper::covariance::{Covariance, Isotropy};
use super::paper::surface::Surface;
use super::proof::goal::Goal;
use super::proof::natural::Natural;
use super::proof::region::{Frame, Region, Shape};
use crate::query::Purpose;
use crate::testing::{Formula, Rng, seeded};
use crate::{Expr, Monitor, Rule, Tolerance};

fn gaussian(rng: &mut Rng, size: usize) -> Vec<f64> {
    let draw =
        |_| (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt() * (std::f64::consts::TAU * rng.random::<f64>()).cos();
    (0..size).map(draw).collect()
}

/// Half of them lie on the sphere, where a bound is most likely to fail.
fn point_in(rng: &mut Rng, ball: &Ball) -> Vec<f64> {
    let direction = gaussian(rng, ball.centre.len());
    let reach = rng.random_range(0.0..2.0f64).min(1.0) * ball.radius;
    ball.centre.iter().zip(&direction).map(|(centre, step)| centre + step * reach / norm(&direction)).collect()
}

fn compile(rule: Rule) -> (Model, Goal) {
    let rule = Monitor::builder().rule(rule).build().unwrap().job.plan.rules[0].clone();
    match rule.purpose {
        Purpose::Watch { condition, .. } => (rule.model, Goal::Decide(condition)),
        Purpose::Track { value, tolerance, .. } => (rule.model, Goal::Track(value, tolerance)),
    }
}

/// The paper's Figure 4, at one row that holds the estimate, in a frame that moves only the two means.
struct FigureFour {
    model: Model,
    goal: Goal,
    anchor: Anchor,
    frame: Frame,
    estimate: [f64; 2],
}

impl FigureFour {
    fn near(rng: &mut Rng) -> Self {
        let [x, y] = Expr::means(["x", "y"]);
        let (model, goal) = compile(Rule::new((2.0 * x.pow(2.0) / (x.pow(2.0) + 1.0) - y).above(0.0)));
        let estimate = [rng.random_range(-2.0..2.0), rng.random_range(-0.5..2.0)];
        let mut anchor = Anchor::default();
        model.function.evaluate(&[1.0.into(), estimate[0].into(), estimate[1].into()], |_| 0.0, 0, &mut anchor);
        Self { frame: Frame::new(3, &[1, 2], |row, column| f64::from(row == column)), model, goal, anchor, estimate }
    }

    fn surface(&self) -> Surface<'_> {
        Surface::new(&self.model.function, &self.anchor, &self.frame, &[], self.goal)
    }

    fn height(&self, point: &[f64]) -> f64 {
        let x = self.estimate[0] + point[0];
        let y = self.estimate[1] + point[1];
        2.0 * x * x / (x * x + 1.0) - y
    }

    fn is_one_colour(&self, rng: &mut Rng, ball: &Ball) -> bool {
        (0..300).all(|_| (self.height(&point_in(rng, ball)) > 0.0) == (self.height(&[0.0; 2]) > 0.0))
    }
}

#[test]
fn theorem_1_the_bounding_regions_cover_the_convex_hull() {
    for mut rng in seeded(100) {
        let size = rng.random_range(1..12);
        let sites = rng.random_range(1..8);
        let mixing = DMatrix::from_vec(size, size, gaussian(&mut rng, size * size));
        let isotropy = Isotropy::new(&Covariance::compress(&(&mixing * mixing.transpose())));
        let round = |vector: &[f64]| {
            let mut round = Vec::new();
            isotropy.apply(vector, |_| 0.0, &mut round).unwrap();
            round
        };
        let corners: Vec<_> = (0..=sites).map(|_| gaussian(&mut rng, size)).collect();
        let regions: Vec<_> =
            corners[1..].iter().map(|drift| Ball::spanning(&round(&corners[0]), &round(drift))).collect();
        for _ in 0..50 {
            let inside = corners
                .iter()
                .fold(corners[0].clone(), |mix, corner| towards(&mix, corner, rng.random_range(0.01..0.99)));
            assert!(regions.iter().any(|region| distance(&region.centre, &round(&inside)) <= region.radius));
        }
    }
}

#[test]
fn theorem_2_the_inverse_covariance_gives_the_least_expected_volume() {
    for mut rng in seeded(20) {
        let size = rng.random_range(2..5);
        let matrix =
            |rng: &mut Rng| DMatrix::from_vec(size, size, gaussian(rng, size * size)) + DMatrix::identity(size, size);
        let mixing = matrix(&mut rng);
        let drifts: Vec<_> = (0..4_000).map(|_| &mixing * DVector::from(gaussian(&mut rng, size))).collect();
        // An ellipsoid's volume goes as its radius to the dimension, in coordinates scaled to keep volumes.
        let volume = |map: DMatrix<f64>| {
            drifts.iter().map(|drift| (&map * drift).norm().powi(size as i32)).sum::<f64>() / map.determinant().abs()
        };
        let frame = Isotropy::new(&Covariance::compress(&(&mixing * mixing.transpose()))).frame();
        let ours = volume(
            DMatrix::from_fn(size, size, |row, column| frame.rows[row].as_ref().unwrap()[column])
                .try_inverse()
                .unwrap(),
        );
        assert!(ours <= 1.01 * volume(DMatrix::identity(size, size)));
        assert!((0..20).all(|_| ours <= 1.01 * volume(matrix(&mut rng))));
    }
}

#[test]
fn lemma_1_the_internal_vectors_ball_lies_in_its_safe_zone() {
    let mut deeper = 0;
    for mut rng in seeded(60) {
        let figure = FigureFour::near(&mut rng);
        let plain = figure.surface().reference(false);
        let internal = figure.surface().reference(true);
        assert!(internal.holds(&[0.0; 2], 0.0));
        deeper += usize::from(internal.radius > 1.5 * plain.radius);
        for _ in 0..10 {
            let drift = point_in(&mut rng, &internal);
            assert!(figure.is_one_colour(&mut rng, &Ball::spanning(&internal.centre, &drift)));
        }
    }
    assert!(deeper > 30, "{deeper}");
}

#[test]
fn lemma_2_a_vector_lies_on_the_normal_at_its_nearest_surface_point() {
    let mut found = 0;
    for mut rng in seeded(100) {
        let figure = FigureFour::near(&mut rng);
        let Some(foot) = figure.surface().nearest(&[0.0; 2]) else { continue };
        let x = figure.estimate[0] + foot[0];
        let normal = [4.0 * x / (x * x + 1.0).powi(2), -1.0];
        assert!(figure.height(&foot).abs() < 1e-3 && dot(&normal, &foot).abs() > 0.999 * norm(&normal) * norm(&foot));
        found += 1;
    }
    assert!(found > 80, "{found}");
}

#[test]
fn a_ball_that_is_proved_holds_no_point_of_the_other_colour() {
    let mut proved = 0;
    let mut missed = 0;
    for mut rng in seeded(400) {
        let figure = FigureFour::near(&mut rng);
        let ball = Ball::spanning(&[0.0; 2], &gaussian(&mut rng, 2));
        let is_proved = figure.surface().proves(&ball);
        let is_safe = figure.is_one_colour(&mut rng, &ball);
        assert!(is_safe || !is_proved);
        (proved, missed) = (proved + usize::from(is_proved), missed + usize::from(is_safe && !is_proved));
    }
    assert!(proved > 150 && 30 * missed < proved, "{proved} proved, {missed} missed");
}

/// Any sums will do, once the bounds may not lean on facts that only real rows guarantee.
fn with_any_sums(rng: &mut Rng, mut model: Model) -> (Model, Totals) {
    model.function.integral.fill(false);
    for node in &mut model.function.nodes {
        if let Node::Bounded(_, known) = node {
            *known = Interval::ALL;
        }
    }
    let mut totals = Totals::new(&model);
    for (sum, term) in totals.sums.iter_mut().zip(&model.terms) {
        sum.add(rng.random_range(if matches!(term, Term::Value) { -9.0..9.0 } else { 0.0..40.0 }));
    }
    (model, totals)
}

#[test]
fn bounds_hold_every_value_in_the_region() {
    let mut bounded = 0;
    for mut rng in seeded(1_500) {
        let formula = Formula::random(&mut rng, 3, false);
        let (model, goal) = compile(Rule::track(Expr::parse(&formula.sql()).unwrap(), Tolerance::Absolute(0.0)));
        let (model, totals) = with_any_sums(&mut rng, model);
        bounded += usize::from(check_bounds(&mut rng, &model, goal, &totals, &formula.sql()).is_some());
    }
    assert!(bounded > 500, "{bounded}");
}

#[test]
fn a_comparison_that_is_cleared_of_its_divisor_is_decided_rightly() {
    let ratios = ["avg(x)", "100 * avg(x)", "stddev_samp(x)", "corr(x, y) / 3", "sum(x) / sum(y)", "regr_slope(y, x)"];
    let mut decided = 0;
    for (mut rng, ratio) in seeded(1_500).zip(ratios.iter().cycle()) {
        let level = rng.random_range(0.01..1.5) * if ratio.contains("stddev") || rng.random() { 1.0 } else { -1.0 };
        let sql = if rng.random() { format!("{ratio} > {level}") } else { format!("{level} >= {ratio}") };
        let (model, goal) = compile(Rule::parse(&sql).unwrap());
        let is_cleared = model.function.nodes.iter().any(|node| matches!(node, Node::Cleared { .. }));
        assert!(is_cleared || ratio.contains("corr") && f64::abs(3.0 * level) >= 1.0, "{sql}");
        let (model, totals) = with_any_sums(&mut rng, model);
        // A condition that is decided has no width.
        decided += usize::from(check_bounds(&mut rng, &model, goal, &totals, &sql).is_some_and(f64::is_nan));
    }
    assert!(decided > 400, "{decided}");
}

/// 7 / 100 is 0.07 in doubles, though 0.07 times 100 is more than 7.
#[test]
fn a_ratio_that_may_round_to_its_threshold_is_not_taken_to_be_on_one_side() {
    for (hits, relation) in (1..100).flat_map(|hits| [(f64::from(hits), ">"), (f64::from(hits), ">=")]) {
        let (model, goal) = compile(Rule::parse(&format!("count(x) / count(*) {relation} {}", hits / 100.0)).unwrap());
        // Of the two halves that meet at the threshold, the one that has both answers.
        let counts = if relation == ">" { Interval::new(hits, hits + 1.0) } else { Interval::new(hits - 1.0, hits) };
        let range_of = |x: usize| if x == 0 { counts } else { Interval::point(100.0) };
        assert_eq!(Natural::default().bound(&model.function, goal.node(), range_of).unwrap().only(), None);

        let mut anchor = Anchor::default();
        model.function.evaluate(&[(counts.low + 0.5).into(), 100.0.into()], |_| 0.0, 0, &mut anchor);
        let frame = Frame::new(2, &[0], |_, _| 0.5);
        let region = Region { frame: &frame, centre: &[], shape: Shape::Cube { dimensions: 1 }, statistics: &[] };
        assert_eq!(goal.prove(&mut Prover::default(), &model.function, &anchor, &region), None);
    }
}

#[test]
fn a_ratio_near_its_threshold_is_proved_while_all_its_sums_grow_alike() {
    for sql in ["avg(x) > 0.199", "corr(x, y) > 0.499", "corr(x, y) > 0.501"] {
        let (model, goal) = compile(Rule::parse(sql).unwrap());
        let of_term = |(place, term): (usize, &Term)| match *term {
            Term::Count => 100.0,
            Term::Value if place == 1 && model.width() == 2 => 20.0,
            Term::Value => 0.0,
            Term::Product { a, b, .. } => {
                if a == b {
                    80.0
                } else {
                    40.0
                }
            }
        };
        let sums: Vec<f64> = model.terms.iter().enumerate().map(of_term).collect();
        let mut anchor = Anchor::default();
        model.function.evaluate(&sums.iter().map(|&sum| sum.into()).collect::<Vec<_>>(), |_| 0.0, 0, &mut anchor);
        let all: Vec<usize> = (0..sums.len()).collect();
        let frame = Frame::new(sums.len(), &all, |row, column| if column == 0 { sums[row] } else { 0.0 });
        let region = Region { frame: &frame, centre: &[], shape: Shape::ball(0.8), statistics: &[] };
        assert!(goal.prove(&mut Prover::default(), &model.function, &anchor, &region).is_some(), "{sql}");
    }
}

#[test]
fn interval_arithmetic_holds_every_value_in_the_box() {
    let mut bounded = 0;
    for mut rng in seeded(1_000) {
        let sql = format!("{} > count(*) AND NOT {} >= 2", ratios(&mut rng, 3), ratios(&mut rng, 1));
        let (model, goal) = compile(Rule::parse(&sql).unwrap());
        let side = |_| {
            let low: i32 = rng.random_range(0..6);
            low..=low + rng.random_range(0..4)
        };
        let sides: Vec<_> = model.terms.iter().map(side).collect();
        let range_of = |x: usize| Interval::new(f64::from(*sides[x].start()), f64::from(*sides[x].end()));
        let mut natural = Natural::default();
        let spans: Vec<_> =
            (0..=goal.node()).map_while(|node| natural.bound(&model.function, node, range_of)).collect();
        bounded += usize::from(spans.get(goal.node()).is_some_and(|span| !span.may_be_null));

        for _ in 0..20 {
            let mut totals = Totals::new(&model);
            for (sum, side) in totals.sums.iter_mut().zip(&sides) {
                sum.add(rng.random_range(side.clone()).into());
            }
            let mut anchor = Anchor::default();
            totals.evaluate(&model, &mut anchor);
            for (&value, &span) in anchor.values.iter().zip(&spans) {
                assert!(Span::exactly(value).is_within(span), "a node of {sql} is {value}, outside {span:?}");
            }
        }
    }
    assert!(bounded > 100, "{bounded}");
}

/// Arithmetic on counts, of which some are zero.
fn ratios(rng: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        return ["count(*)", "count(x)", "count(y)", "count(z)", "0", "3"][rng.random_range(0..6)].to_owned();
    }
    let [a, b] = [(); 2].map(|()| ratios(rng, depth - 1));
    match rng.random_range(0..6) {
        0 => format!("power({a}, 2)"),
        1 => format!("CASE WHEN {a} > count(x) THEN {b} ELSE count(y) END"),
        other => format!("({a} {} {b})", ["+", "-", "*", "/"][other - 2]),
    }
}

#[test]
fn bounds_on_a_matrix_hold_every_value_and_are_not_loose() {
    let mut looseness = Vec::new();
    for (case, mut rng) in seeded(300).enumerate() {
        let size = rng.random_range(2..9);
        let columns: Vec<Expr> = (0..size).map(|column| Expr::column(format!("c{column}"))).collect();
        let value = match case % 3 {
            0 => Expr::max_eigenvalue(&columns),
            1 => columns[0].regr_coefficient(rng.random_range(0..size), &columns[1..]),
            _ => Expr::mahalanobis_from(columns.iter().zip(gaussian(&mut rng, size))),
        };
        let (mut model, goal) = compile(Rule::track(value.clone(), Tolerance::Absolute(0.0)));
        // The points tried have counts that are not whole.
        model.function.integral.fill(false);
        // With no mixing, the eigenvalues nearly meet.
        let mixing =
            DMatrix::from_vec(size, size, gaussian(&mut rng, size * size)) * rng.random_range(-0.3..0.5f64).max(0.0);
        let mut totals = Totals::new(&model);
        for _ in 0..300 {
            let plain = DVector::from(gaussian(&mut rng, size));
            let cells = (&mixing * &plain + plain).add_scalar(0.5);
            let row: Vec<f64> = [1.0].into_iter().chain(cells.iter().copied()).chain([0.0; 36]).collect();
            Term::add_row(&model.terms, &row, &mut totals.sums);
        }
        looseness.extend(check_bounds(&mut rng, &model, goal, &totals, &value.to_string()));
    }
    looseness.sort_by(f64::total_cmp);
    // Random points in many dimensions reach only a part of the true range.
    assert!(looseness.len() > 150 && looseness[looseness.len() / 2] < 5.0, "{looseness:?}");
}

/// Checks the bounds over a random region. Unless they allow NULL, gives how much wider they are than the values seen.
fn check_bounds(rng: &mut Rng, model: &Model, goal: Goal, totals: &Totals, sql: &str) -> Option<f64> {
    let width = model.width();
    let mut anchor = Anchor::default();
    totals.evaluate(model, &mut anchor);
    let entries = gaussian(rng, width * width);
    let moving: Vec<usize> = (0..width).filter(|_| rng.random_bool(0.8)).collect();
    let frame = Frame::new(width, &moving, |row, column| entries[row * width + column]);
    let radius = 10f64.powf(rng.random_range(-2.0..1.0));
    let direction = gaussian(rng, moving.len());
    let normal: Vec<f64> = direction.iter().map(|x| x / norm(&direction)).collect();
    let half_width = radius * rng.random_range(0.05..1.0);
    let off_centre = if rng.random_bool(0.3) { radius } else { 0.0 };
    let centre: Vec<f64> = gaussian(rng, moving.len()).into_iter().map(|x| x * off_centre / 4.0).collect();
    let mut prover = Prover::default();
    let region = Region {
        frame: &frame,
        centre: &centre,
        shape: Shape::Slab { radius, normal: &normal, half_width },
        statistics: &[],
    };
    prover.bound(&model.function, &anchor, &region);
    let span = prover.refined(goal.node(), &region);

    let mut values = Vec::new();
    let mut seen = Span::NULL;
    for _ in 0..60 {
        let mut point = point_in(rng, &Ball { centre: vec![0.0; moving.len()], radius });
        let excess = dot(&point, &normal) - dot(&point, &normal).clamp(-half_width, half_width);
        point.iter_mut().zip(&normal).for_each(|(x, n)| *x -= excess * n);
        let shift_of = |row: &Vec<f64>| dot(row, &point) + dot(row, &centre);
        let shift: Vec<f64> = frame.rows.iter().map(|row| row.as_ref().map_or(0.0, shift_of)).collect();
        if (0..width).all(|j| model.terms[j] != Term::Count || totals.sums[j].value() + shift[j] >= 0.0) {
            model.function.evaluate_near(&anchor, &shift, &mut values);
            let value = values[goal.node()];
            let slack = Span { range: span.range.map(|range| range.outward()), ..span };
            assert!(Span::exactly(value).is_within(slack), "{sql} is {value}, outside {span:?}");
            seen = seen.hull(Span::exactly(value));
        }
    }
    let widths = span.range.zip(seen.range).filter(|_| !span.may_be_null);
    widths.map(|(proved, seen)| proved.width() / seen.width())
}

#[test]
fn a_large_covariance_keeps_its_leading_terms() {
    let mut rng = seeded(1).next().unwrap();
    let factors = DMatrix::from_vec(30, 3, gaussian(&mut rng, 90));
    let matrix = &factors * factors.transpose() + DMatrix::identity(30, 30) * 0.01;
    let sent = Covariance::compress(&matrix);
    assert_eq!(sent.terms.len(), 8);
    assert!((sent.matrix() - &matrix).norm() < 0.01 * matrix.norm());
}
