//! Random expressions, each with its SQL and a direct evaluation over a list of rows.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::Rng;
use super::reading::{GRAIN, Reading};
use crate::State;

const EXACT: [&str; 21] = [
    "count(*)",
    "count(*) FILTER (WHERE x > y)",
    "count(y)",
    "sum(x)",
    "sum(y) FILTER (WHERE p = 'c0')",
    "avg(x)",
    "avg(y)",
    "var_pop(x)",
    "var_samp(y)",
    "stddev_pop(y)",
    "stddev_samp(x)",
    "covar_pop(x, y)",
    "corr(x, y)",
    "regr_slope(y, x)",
    "regr_r2(y, x)",
    "cosine(x, y)",
    "chi2(x > 0, p = 'c0')",
    "max_eigenvalue(x, y)",
    "max_eigenvalue_share(x, y)",
    "regr_coefficient(0, y, x)",
    "mahalanobis_from(x, 1, y, -2)",
];
const CATEGORICAL: [&str; 3] = ["entropy(p)", "kl(p, q)", "mutual_info(p, q)"];

#[derive(Clone, Debug)]
pub(crate) enum Formula {
    Aggregate(&'static str),
    Constant(f64),
    Call(&'static str, Vec<Formula>),
}

fn in_grains(value: f64) -> i128 {
    (value / GRAIN) as i128
}

/// Exact, and then rounded once.
fn total(values: impl Iterator<Item = f64>) -> f64 {
    values.map(in_grains).sum::<i128>() as f64 * GRAIN
}

/// Exact until the last division, so a constant column gives exactly 0.
fn covariance(pairs: &[(f64, f64)], a: fn(&(f64, f64)) -> f64, b: fn(&(f64, f64)) -> f64) -> f64 {
    let Some(origin) = pairs.first() else { return f64::NAN };
    let [mut sum_a, mut sum_b, mut products] = [0; 3];
    for pair in pairs {
        let [a, b] = [a, b].map(|part| in_grains(part(pair)) - in_grains(part(origin)));
        sum_a += a;
        sum_b += b;
        products += a * b;
    }
    let n = pairs.len() as i128;
    (n * products - sum_a * sum_b) as f64 * GRAIN * GRAIN / (n * n) as f64
}

fn shares<K: Ord>(names: impl Iterator<Item = K> + Clone) -> BTreeMap<K, f64> {
    let (mut counts, total) = (BTreeMap::new(), names.clone().count() as f64);
    names.for_each(|name| *counts.entry(name).or_insert(0.0) += 1.0);
    counts.into_iter().map(|(name, count)| (name, count / total)).collect()
}

fn aggregate(name: &str, rows: &[&Reading], nudge: f64) -> f64 {
    let paired = |pair: fn(&Reading) -> (f64, f64)| {
        rows.iter().map(|row| pair(row)).filter(|(a, b)| !(a + b).is_nan()).collect::<Vec<_>>()
    };
    let pairs = match name {
        "chi2(x > 0, p = 'c0')" => paired(|row| (f64::from(row.x > 0.0), f64::from(row.p == 0))),
        "sum(y) FILTER (WHERE p = 'c0')" => paired(|row| (row.y, if row.p == 0 { 0.0 } else { f64::NAN })),
        _ if name.contains("(x)") => paired(|row| (row.x, row.x)),
        _ if name.contains("(y)") => paired(|row| (row.y, row.y)),
        _ => paired(|row| (row.x, row.y)),
    };
    type Part = fn(&(f64, f64)) -> f64;
    let (x, y, n): (Part, Part, _) = (|pair| pair.0, |pair| pair.1, pairs.len() as f64);
    let (xx, xy, yy) = (covariance(&pairs, x, x), covariance(&pairs, x, y), covariance(&pairs, y, y));
    let (p, q) = (|| shares(rows.iter().map(|row| row.p)), || shares(rows.iter().map(|row| row.q)));
    match name.split('(').next().unwrap() {
        "count" if name == "count(*)" => rows.len() as f64,
        "count" if name == "count(y)" => n,
        "count" => rows.iter().filter(|row| row.x > row.y).count() as f64,
        _ if rows.is_empty() => f64::NAN,
        "sum" if pairs.is_empty() => f64::NAN,
        "sum" => total(pairs.iter().map(x)),
        "avg" => total(pairs.iter().map(x)) / n,
        "var_pop" | "covar_pop" => xy,
        "var_samp" => xx * n / (n - 1.0),
        "stddev_pop" => xx.sqrt(),
        "stddev_samp" => (xx * n / (n - 1.0)).sqrt(),
        "corr" => xy / (xx * yy).sqrt(),
        "regr_slope" => xy / xx,
        "regr_r2" if xx > 0.0 && yy == 0.0 => 1.0,
        "regr_r2" => xy * xy / (xx * yy),
        "cosine" => {
            let sum = |term: fn(&(f64, f64)) -> f64| pairs.iter().map(term).sum::<f64>();
            sum(|(x, y)| x * y) / (sum(|(x, _)| x * x) * sum(|(_, y)| y * y)).sqrt()
        }
        "chi2" => n * xy * xy / (xx * yy),
        "max_eigenvalue" => (xx + yy + (xx - yy).hypot(2.0 * xy)) / 2.0,
        "max_eigenvalue_share" => (1.0 + (xx - yy).hypot(2.0 * xy) / (xx + yy)) / 2.0,
        "regr_coefficient" => {
            let [mean_x, mean_y] = [x, y].map(|part| total(pairs.iter().map(part)) / n);
            mean_y - xy / xx * mean_x * (1.0 + nudge)
        }
        "mahalanobis_from" => {
            let a = total(pairs.iter().map(x)) / n - 1.0;
            let b = total(pairs.iter().map(y)) / n + 2.0;
            let unexplained = 1.0 - xy * xy / (xx * yy);
            // Near a singular matrix, rounding is magnified.
            let unexplained = if unexplained < 1e-13 { f64::NAN } else { unexplained + nudge };
            ((a * a * yy - 2.0 * a * b * xy + b * b * xx) / (xx * yy * unexplained)).sqrt()
        }
        "entropy" => p().values().map(|share| -share * share.log2()).sum(),
        "kl" => {
            let q = q();
            p().iter().map(|(name, share)| share * (share / q.get(name).unwrap_or(&0.0)).log2()).sum()
        }
        _ => {
            let (p, q) = (p(), q());
            shares(rows.iter().map(|row| (row.p, row.q)))
                .iter()
                .map(|((a, b), share)| share * (share / (p[a] * q[b])).log2())
                .sum()
        }
    }
}

impl Formula {
    pub(crate) fn random(rng: &mut Rng, depth: usize, categories: bool) -> Self {
        if depth == 0 || rng.random_bool(0.25) {
            let choices = if categories && rng.random_bool(0.4) { &CATEGORICAL[..] } else { &EXACT[..] };
            return Self::Aggregate(choices.choose(rng).unwrap());
        }
        let names = [
            "+",
            "-",
            "*",
            "/",
            "least",
            "greatest",
            "abs",
            "sqrt",
            "ln",
            "exp",
            "sin",
            "cos",
            "tanh",
            "acos",
            "asin",
            "atan",
            "atan2",
            "pow",
            "coalesce",
            "case",
            "divergence",
        ];
        let (name, first) = (*names.choose(rng).unwrap(), Self::random(rng, depth - 1, categories));
        let second = match name {
            "pow" => Self::Constant(*[2.0, 3.0, 4.0, -1.0, -2.0, 1.5].choose(rng).unwrap()),
            _ if rng.random_bool(0.3) => Self::Constant(f64::from(rng.random_range(-20..20)) / 4.0 + 0.13),
            _ => Self::random(rng, depth - 1, categories),
        };
        Self::Call(name, vec![first, second])
    }

    pub(crate) fn sql(&self) -> String {
        let (name, a, b) = match self {
            Self::Aggregate(sql) => return (*sql).into(),
            Self::Constant(value) => return format!("({value:e})"),
            Self::Call(name, args) => (*name, args[0].sql(), args[1].sql()),
        };
        match name {
            "+" | "-" | "*" | "/" => format!("({a} {name} {b})"),
            "least" | "greatest" | "pow" | "atan2" | "coalesce" => format!("{name}({a}, {b})"),
            "case" => format!("CASE WHEN {a} > 0.377 THEN {b} ELSE -{a} END"),
            "divergence" => format!("({a} / 3 * ln({a} / {b}))"),
            _ => format!("{name}({a})"),
        }
    }

    /// NaN for NULL. With a `nudge`, each aggregate and each step is off by that share, which shows how far rounding
    /// alone can move the result.
    pub(crate) fn value(&self, rows: &[&Reading], nudge: f64) -> f64 {
        let value = match self {
            Self::Aggregate(sql) if CATEGORICAL.contains(sql) => aggregate(sql, rows, nudge) + nudge,
            Self::Aggregate(sql) => aggregate(sql, rows, nudge),
            Self::Constant(value) => return *value,
            Self::Call(name, args) => match (*name, args[0].value(rows, nudge), args[1].value(rows, -0.7 * nudge)) {
                ("+", a, b) => a + b,
                ("-", a, b) => a - b,
                ("*", a, b) => a * b,
                ("/", a, b) => a / b,
                ("least", a, b) => a.min(b),
                ("greatest", a, b) => a.max(b),
                ("coalesce", a, b) => Some(a).filter(|a| !a.is_nan()).unwrap_or(b),
                ("case", a, b) => Some(b).filter(|_| a > 0.377).unwrap_or(-a),
                ("divergence", a, b) => a / 3.0 * (a / b).ln(),
                ("pow", a, b) => a.powf(b),
                ("abs", a, _) => a.abs(),
                ("sqrt", a, _) => a.sqrt(),
                ("ln", a, _) => a.ln(),
                ("exp", a, _) => a.exp(),
                ("sin", a, _) => a.sin(),
                ("tanh", a, _) => a.tanh(),
                ("acos", a, _) => a.acos(),
                ("asin", a, _) => a.asin(),
                ("atan", a, _) => a.atan(),
                ("atan2", a, b) => (a + 0.0).atan2(b + 0.0),
                (_, a, _) => a.cos(),
            },
        };
        if value.is_finite() { value * (1.0 + nudge) } else { f64::NAN }
    }

    /// The value, unless rounding could change it much.
    pub(crate) fn sure_value(&self, rows: &[&Reading]) -> Option<f64> {
        let value = self.value(rows, 0.0);
        let agrees =
            |other: f64| (value.is_nan() && other.is_nan()) || (other - value).abs() <= 1e-9 * (1.0 + value.abs());
        [1e-13, -1e-13].into_iter().all(|nudge| agrees(self.value(rows, nudge))).then_some(value)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    Above(Formula, f64),
    Not(Box<Condition>),
    Both(Box<[Condition; 2]>),
    Either(Box<[Condition; 2]>),
}

impl Condition {
    /// Its thresholds lie near values that the formulas take on `sample`, so that they are crossed.
    pub(crate) fn random(rng: &mut Rng, sample: &[&Reading], categories: bool) -> Self {
        let shape = rng.random_range(0..10);
        let mut part = || Self::random(rng, sample, categories);
        match shape {
            0 => Self::Both(Box::new([part(), part()])),
            1 => Self::Either(Box::new([part(), part()])),
            2 | 3 => Self::Not(Box::new(part())),
            _ => {
                let formula = Formula::random(rng, 2, categories);
                let typical = Some(formula.value(sample, 0.0)).filter(|value| !value.is_nan()).unwrap_or(1.0);
                Self::Above(formula, typical * rng.random_range(0.7..1.3) + 0.001)
            }
        }
    }

    pub(crate) fn sql(&self) -> String {
        match self {
            Self::Above(formula, level) => format!("{} > {level:e}", formula.sql()),
            Self::Not(inner) => format!("NOT ({})", inner.sql()),
            Self::Both(parts) => format!("(({}) AND ({}))", parts[0].sql(), parts[1].sql()),
            Self::Either(parts) => format!("(({}) OR ({}))", parts[0].sql(), parts[1].sql()),
        }
    }

    /// The state of an alert on it, unless rounding could change which.
    pub(crate) fn sure_state(&self, rows: &[&Reading]) -> Option<State> {
        Some(self.sure_truth(rows)?.map_or(State::Undefined, |truth| if truth { State::Firing } else { State::Ok }))
    }

    /// SQL's three values, unless rounding could change which.
    fn sure_truth(&self, rows: &[&Reading]) -> Option<Option<bool>> {
        Some(match self {
            Self::Above(formula, level) => match formula.sure_value(rows)? {
                value if (value - level).abs() <= 1e-8 * (1.0 + level.abs()) => return None,
                value => (!value.is_nan()).then_some(value > *level),
            },
            Self::Not(inner) => inner.sure_truth(rows)?.map(|truth| !truth),
            Self::Both(parts) | Self::Either(parts) => {
                let (decisive, truths) =
                    (matches!(self, Self::Either(_)), [parts[0].sure_truth(rows)?, parts[1].sure_truth(rows)?]);
                if truths.contains(&Some(decisive)) { Some(decisive) } else { truths[0].and(truths[1]) }
            }
        })
    }
}
