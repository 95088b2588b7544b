//! Random expressions over several windows, each with its SQL and a direct evaluation over a whole stream.

use std::collections::BTreeSet;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::Rng;
use super::formula::Formula;
use super::reading::Reading;
use super::scenario::{Scenario, View};
use crate::Window;

const EDGES: [f64; 3] = [0.0, 1.25, 4.0];
const TILES: usize = 4;

#[derive(Clone, Debug)]
pub(crate) enum Form {
    Plain(Formula),
    /// So many twentieths, of y.
    Quantile(usize),
    Increase,
    Contrast(&'static str, Category, [Side; 2]),
    /// Over the reference rows.
    Trained(Formula),
    Rescoped(Rescope, Box<Form>),
    Both(char, Box<[Form; 2]>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Rescope {
    Last(Window),
    Ago(u64),
    Overall,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Category {
    Text,
    Number,
    Bucket,
    Tile,
}

#[derive(Clone, Debug)]
pub(crate) enum Side {
    Rows(Vec<Rescope>),
    Reference,
}

impl Rescope {
    fn random(rng: &mut Rng, scenario: &Scenario) -> Self {
        if rng.random() { Self::Last(scenario.random_window(rng)) } else { Self::Ago(scenario.random_length(rng)) }
    }

    fn around(self, inner: &str) -> String {
        match self {
            Self::Last(Window::Rows(rows)) => format!("last({rows}, {inner})"),
            Self::Last(Window::Span(span)) => format!("last('{span}s', {inner})"),
            Self::Last(Window::All) => unreachable!("SQL has no such length"),
            Self::Ago(lag) => format!("ago('{lag} seconds', {inner})"),
            Self::Overall => format!("overall({inner})"),
        }
    }

    /// `None` if that is before the first row.
    fn inside(self, scenario: &Scenario, view: View) -> Option<View> {
        Some(match self {
            Self::Last(window) => View { window, ..view },
            Self::Ago(lag) => {
                View { tick: view.tick.checked_sub(lag).filter(|&then| then >= scenario.origin())?, ..view }
            }
            Self::Overall => View { key: None, ..view },
        })
    }
}

impl Category {
    fn sql(self) -> String {
        match self {
            Self::Text => "p".into(),
            Self::Number => "y + 0".into(),
            Self::Bucket => format!("bucket(y, {}, {}, {})", EDGES[0], EDGES[1], EDGES[2]),
            Self::Tile => format!("ntile_of(y, {TILES})"),
        }
    }

    /// Those of some rows, less the NULLs.
    fn of(self, scenario: &Scenario, rows: &[&Reading]) -> Vec<f64> {
        let trained: Vec<&Reading> = scenario.reference.iter().collect();
        let tiles = (1..TILES).map(|tile| quantile(&trained, tile, TILES));
        let edges: Vec<f64> = if self == Self::Tile { tiles.collect() } else { EDGES.to_vec() };
        let category = |row: &&Reading| match self {
            Self::Text => Some(row.p.into()),
            _ if row.y.is_nan() => None,
            Self::Number => Some(row.y),
            Self::Bucket | Self::Tile => Some(edges.iter().filter(|&&edge| edge <= row.y).count() as f64),
        };
        rows.iter().filter_map(category).collect()
    }
}

fn quantile(rows: &[&Reading], part: usize, whole: usize) -> f64 {
    let mut values: Vec<f64> = rows.iter().map(|row| row.y).filter(|y| !y.is_nan()).collect();
    values.sort_by(f64::total_cmp);
    values.get((values.len() * part).div_ceil(whole).max(1) - 1).copied().unwrap_or(f64::NAN)
}

fn contrast(name: &str, [first, second]: &[Vec<f64>; 2]) -> f64 {
    if first.is_empty() || second.is_empty() {
        return f64::NAN;
    }
    let share = |values: &[f64], test: &dyn Fn(f64) -> bool| {
        values.iter().filter(|&&it| test(it)).count() as f64 / values.len() as f64
    };
    let surprise = |p: f64, q: f64| if p > 0.0 { p * (p / q).log2() } else { 0.0 };
    let categories: BTreeSet<u64> = first.iter().chain(second).map(|value| (value + 0.0).to_bits()).collect();
    let term = |category: f64| {
        let [p, q] = [first, second]
            .map(|values| share(values, &|it| if name == "ks" { it <= category } else { it == category }));
        match name {
            "psi" => (p.max(1e-4) - q.max(1e-4)) * (p.max(1e-4) / q.max(1e-4)).ln(),
            "js" => (surprise(p, (p + q) / 2.0) + surprise(q, (p + q) / 2.0)) / 2.0,
            "kl" => surprise(p, q),
            _ => (p - q).abs(),
        }
    };
    let terms = categories.into_iter().map(f64::from_bits).map(term);
    if name == "ks" { terms.fold(0.0, f64::max) } else { terms.sum() }
}

/// The rise of y as a counter at one of a scenario's rows, which has a reading.
fn rise(scenario: &Scenario, row: &Reading, window: Window) -> f64 {
    let earlier = scenario.stream.rows.iter().take_while(|other| !std::ptr::eq(*other, row));
    let before = earlier.filter(|other| (other.site, other.key) == (row.site, row.key) && !other.y.is_nan()).last();
    match before {
        Some(before) if matches!(window, Window::Span(span) if before.tick + 3 * span <= row.tick) => 0.0,
        Some(before) if row.y < before.y => row.y,
        Some(before) => row.y - before.y,
        None => 0.0,
    }
}

impl Form {
    pub(crate) fn random(rng: &mut Rng, scenario: &Scenario) -> Self {
        let own = Self::random_in_scope(rng, scenario);
        let operator = *['-', '/', '+'].choose(rng).unwrap();
        let other = match (rng.random_range(0..6), &own) {
            (0 | 1, _) => return own,
            (2, Self::Plain(formula)) => Self::Trained(formula.clone()),
            (3, _) => Self::random_in_scope(rng, scenario),
            (4, _) if scenario.is_grouped => Self::Rescoped(Rescope::Overall, own.clone().into()),
            _ => Self::Rescoped(Rescope::random(rng, scenario), own.clone().into()),
        };
        Self::Both(operator, [own, other].into())
    }

    fn random_in_scope(rng: &mut Rng, scenario: &Scenario) -> Self {
        match rng.random_range(0..10) {
            0..3 => Self::Rescoped(Rescope::random(rng, scenario), Self::random_in_scope(rng, scenario).into()),
            3 => Self::Quantile(*[0, 5, 10, 18, 20].choose(rng).unwrap()),
            4 => Self::Increase,
            5 | 6 => Self::random_contrast(rng, scenario),
            _ => Self::Plain(Formula::random(rng, 0, true)),
        }
    }

    pub(crate) fn random_contrast(rng: &mut Rng, scenario: &Scenario) -> Self {
        let name = *["psi", "js", "ks", "kl"].choose(rng).unwrap();
        let categories = [Category::Number, Category::Bucket, Category::Tile, Category::Text];
        let category = *categories[..if name == "ks" { 3 } else { 4 }].choose(rng).unwrap();
        let rescopes = (0..rng.random_range(1..3)).map(|_| Rescope::random(rng, scenario)).collect();
        let mut sides = [Side::Rows(Vec::new()), if rng.random() { Side::Rows(rescopes) } else { Side::Reference }];
        sides.rotate_left(usize::from(rng.random_bool(0.3)));
        Self::Contrast(name, category, sides)
    }

    pub(crate) fn sql(&self) -> String {
        match self {
            Self::Plain(formula) => formula.sql(),
            Self::Quantile(0) => "min(y)".into(),
            Self::Quantile(20) => "max(y)".into(),
            Self::Quantile(part) => format!("quantile_disc(y, {})", *part as f64 / 20.0),
            Self::Increase => "increase(y)".into(),
            Self::Contrast(name, category, sides) => {
                let [first, second] = sides.each_ref().map(|side| match side {
                    Side::Rows(outermost_first) => {
                        outermost_first.iter().rfold(category.sql(), |inner, it| it.around(&inner))
                    }
                    Side::Reference => format!("reference({})", category.sql()),
                });
                format!("{name}({first}, {second})")
            }
            // A reference has rows only by having a column.
            Self::Trained(formula) => format!("reference({} + 0 * count(x))", formula.sql()),
            Self::Rescoped(rescope, inner) => rescope.around(&inner.sql()),
            Self::Both(operator, parts) => format!("({} {operator} {})", parts[0].sql(), parts[1].sql()),
        }
    }

    /// NaN for NULL, and `None` if rounding could change it much.
    pub(crate) fn value(&self, scenario: &Scenario, view: View) -> Option<f64> {
        let trained = || scenario.reference.iter().collect::<Vec<_>>();
        let value = match self {
            Self::Plain(formula) => formula.sure_value(&scenario.rows_in(view))?,
            Self::Quantile(part) => quantile(&scenario.rows_in(view), *part, 20),
            Self::Increase => {
                let readings = scenario.rows_in(view).into_iter().filter(|row| !row.y.is_nan());
                readings.map(|row| rise(scenario, row, view.window)).reduce(|a, b| a + b).unwrap_or(f64::NAN)
            }
            Self::Contrast(name, category, sides) => {
                let rows_of = |side: &Side| match side {
                    Side::Rows(rescopes) => {
                        let inner = rescopes.iter().try_fold(view, |outer, it| it.inside(scenario, outer));
                        inner.map_or(Vec::new(), |inner| scenario.rows_in(inner))
                    }
                    Side::Reference => trained(),
                };
                contrast(name, &sides.each_ref().map(|side| category.of(scenario, &rows_of(side))))
            }
            Self::Trained(formula) => formula.sure_value(&trained())?,
            Self::Rescoped(rescope, inner) => {
                rescope.inside(scenario, view).map_or(Some(f64::NAN), |view| inner.value(scenario, view))?
            }
            Self::Both(operator, parts) => {
                match (operator, parts[0].value(scenario, view)?, parts[1].value(scenario, view)?) {
                    ('+', a, b) => a + b,
                    ('-', a, b) => a - b,
                    (_, _, b) if b.abs() < 1e-4 => return None,
                    (_, a, b) => a / b,
                }
            }
        };
        Some(if value.is_finite() { value } else { f64::NAN })
    }
}
