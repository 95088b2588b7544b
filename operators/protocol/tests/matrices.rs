//! The functions of a covariance matrix, beside a direct computation from the window's rows.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;

use crate::testing::{Rng, seeded};
use crate::{Batch, Column, Cost, Expr, Monitor, MonitorBuilder, Rule, State, Strategy, Tick, Window};

const SITES: u64 = 4;

/// Synthetic rows far from the origin, whose columns share a factor of a strength that may change with the tick.
struct Rows(DMatrix<f64>);

impl Rows {
    fn new(rng: &mut Rng, rows: usize, size: usize, strength: impl Fn(usize) -> f64) -> Self {
        let shared: Vec<f64> = (0..rows).map(|row| strength(row) * rng.random_range(-1.0..1.0)).collect();
        Self(DMatrix::from_fn(rows, size, |row, column| {
            100.0 + column as f64 + shared[row] + rng.random_range(-1.0..1.0)
        }))
    }

    fn table(&self, columns: &[(String, crate::Kind)]) -> Vec<Column> {
        let cells = |name: &str| self.0.column(name[1..].parse().unwrap()).iter().copied().collect();
        columns.iter().map(|(name, _)| Column::Number(cells(name))).collect()
    }

    /// Each change of state, from the tick at which the window is full.
    fn watch(&self, builder: MonitorBuilder, window: u64) -> (Vec<(Tick, State)>, Cost) {
        let monitor = builder.window(Window::Span(window)).starting_at(window - 1).build().unwrap();
        let ticks: Vec<Tick> = (0..self.0.nrows() as u64).collect();
        let sites: Vec<u64> = ticks.iter().map(|tick| tick % SITES).collect();
        let (answers, cost) = monitor.simulate(&[Batch::new(ticks, sites, self.table(monitor.columns()))], 3).unwrap();
        (answers.iter().map(|answer| (answer.tick, answer.state)).collect(), cost)
    }
}

fn mean_and_covariance(rows: &DMatrix<f64>) -> (DVector<f64>, DMatrix<f64>) {
    let mean = rows.row_mean().transpose();
    let centred = DMatrix::from_fn(rows.nrows(), rows.ncols(), |row, column| rows[(row, column)] - mean[column]);
    (mean, centred.tr_mul(&centred) / rows.nrows() as f64)
}

fn distance(offset: DVector<f64>, covariance: DMatrix<f64>) -> f64 {
    offset.dot(&covariance.lu().solve(&offset).unwrap()).sqrt()
}

const FUNCTIONS: usize = 6;

fn expression(function: usize, size: usize) -> Expr {
    let columns: Vec<Expr> = (0..size).map(|column| Expr::column(format!("c{column}"))).collect();
    match function {
        0 => Expr::max_eigenvalue(&columns),
        1 => Expr::max_eigenvalue_share(&columns),
        2 => columns[0].regr_coefficient(size - 1, &columns[1..]),
        3 => Expr::mahalanobis_from(columns.iter().zip((100..).map(|mean| f64::from(mean) + 0.2))),
        4 => Expr::mahalanobis(&columns),
        _ => columns[0].regr_coefficient(0, &columns[1..]),
    }
}

fn directly(function: usize, window: &DMatrix<f64>, reference: &Rows) -> f64 {
    let (mean, covariance) = mean_and_covariance(window);
    let size = mean.len();
    let weights =
        || covariance.view((1, 1), (size - 1, size - 1)).lu().solve(&covariance.view((1, 0), (size - 1, 1))).unwrap();
    match function {
        0 => covariance.singular_values().max(),
        1 => covariance.singular_values().max() / covariance.trace(),
        2 => weights()[size - 2],
        3 => distance(DVector::from_fn(size, |column, _| mean[column] - 100.2 - column as f64), covariance),
        4 => {
            let (usual, covariance) = mean_and_covariance(&reference.0);
            distance(mean - usual, covariance)
        }
        _ => mean[0] - weights().dot(&mean.rows(1, size - 1)),
    }
}

fn builder(condition: Expr, reference: &Rows) -> MonitorBuilder {
    let builder = Monitor::builder().rule(Rule::new(condition));
    let summary = builder.summarize_reference(&reference.table(&builder.reference_columns().unwrap())).unwrap();
    builder.reference(summary)
}

#[test]
fn each_function_changes_state_just_when_a_direct_computation_does() {
    const WINDOW: usize = 300;
    for (case, mut rng) in seeded(3 * FUNCTIONS as u64).enumerate() {
        let function = case % FUNCTIONS;
        let size = rng.random_range(2..7);
        let reference = Rows::new(&mut rng, 50, size, |_| 0.5);
        let rows = Rows::new(&mut rng, 2_500, size, |row| if (1_000..1_700).contains(&row) { 3.0 } else { 0.3 });
        let value_at = |first| directly(function, &rows.0.rows(first, WINDOW).into(), &reference);
        let values: Vec<f64> = (0..=rows.0.nrows() - WINDOW).map(value_at).collect();
        let level = DVector::from(values.clone()).max() * 0.7 + DVector::from(values.clone()).min() * 0.3;
        let state = |value: &f64| if *value > level { State::Firing } else { State::Ok };
        let mut expected: Vec<(Tick, State)> = (WINDOW as u64 - 1..).zip(values.iter().map(state)).collect();
        expected.dedup_by_key(|change| change.1);

        let strategy = if function == 0 && size == 2 { Strategy::Sphere } else { Strategy::Auto };
        let builder = builder(expression(function, size).above(level), &reference).strategy(strategy);
        assert!(expected.len() > 1);
        assert_eq!(rows.watch(builder, WINDOW as u64).0, expected, "function {function} of {size} columns");
    }
}

#[test]
fn a_stream_far_from_its_threshold_costs_under_one_message_in_fifty() {
    let mut rng = seeded(1).next().unwrap();
    for (size, length, window) in [(3, 3_000, 1_000), (8, 12_000, 4_000), (20, 30_000, 10_000)] {
        let reference = Rows::new(&mut rng, 200, size, |_| 0.7);
        let rows = Rows::new(&mut rng, length, size, |_| 0.7);
        let usual = |function| directly(function, &rows.0, &reference);
        for (function, level) in [3.0 * usual(0), 0.95, 2.0, 4.0 * usual(3), 3.0].into_iter().enumerate() {
            let (changes, cost) = rows.watch(builder(expression(function, size).above(level), &reference), window);
            assert_eq!(changes, [(window - 1, State::Ok)]);
            assert!(50 * cost.messages < cost.rows, "function {function} of {size} columns: {cost:?}");
        }
    }
}

#[test]
fn what_has_no_answer_is_undefined_or_refused() {
    let mut rng = seeded(1).next().unwrap();
    let rows = Rows::new(&mut rng, 50, 2, |_| 0.0);
    let states = |sql: &str| rows.watch(Monitor::builder().rule(Rule::parse(sql).unwrap()), 20).0;
    for singular in
        ["regr_coefficient(1, c0, c1, 3 * c1)", "mahalanobis_from(c0, 1, 0 * c1, 1)", "max_eigenvalue_share(0 * c0)"]
    {
        assert_eq!(states(&format!("{singular} > 0")), [(19, State::Undefined)], "{singular}");
    }
    let refusal = |value: Expr| Monitor::builder().rule(Rule::new(value.above(0.0))).build().unwrap_err().to_string();
    let x = Expr::column("c0");
    assert!(refusal(Expr::max_eigenvalue([&x; 41])).contains("limit of 40"));
    assert!(refusal(Expr::max_eigenvalue([&x; 0])).contains("more arguments"));
    assert!(refusal(x.regr_coefficient(2, [&x])).contains("1 to 1"));
    assert!(refusal(Expr::mahalanobis([&x])).contains("reference"));
    assert!(
        builder(Expr::mahalanobis([&x, &x]).above(1.0), &rows).build().unwrap_err().to_string().contains("no inverse")
    );
    assert!(Expr::parse("mahalanobis_from(x, 1, y)").unwrap_err().to_string().contains("2, 4, 6 or more"));
}
