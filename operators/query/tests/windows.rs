//! Lengths, references and contrasts: what they mean, what is refused, and the names that snapshots hold.

use std::time::Duration;

use crate::query::Lookback;
use crate::snapshot::Catalog;
use crate::{Batch, Column, Expr, Monitor, MonitorBuilder, Reference, Rule, SnapshotError, Tolerance, Window};

fn timed(value: &str) -> MonitorBuilder {
    let rule = Rule::track(Expr::parse(value).unwrap(), Tolerance::Absolute(0.0));
    Monitor::builder().rule(rule).tick_length(Duration::from_secs(1))
}

fn trained_on(builder: MonitorBuilder, values: &[f64]) -> Result<Monitor, String> {
    let columns = builder.reference_columns().map_err(|error| error.to_string())?;
    let reference = builder.summarize_reference(&vec![Column::Number(values.to_vec()); columns.len()]);
    builder.reference(reference.map_err(|error| error.to_string())?).build().map_err(|error| error.to_string())
}

/// Over rows of one column, all at one tick.
fn value_of(value: &str, rows: &[f64], trained: &[f64]) -> Option<f64> {
    let monitor = trained_on(timed(value), trained).unwrap();
    let rows = Batch::new(vec![1; rows.len()], vec![0; rows.len()], vec![Column::Number(rows.to_vec())]);
    monitor.simulate(&[rows], 0).unwrap().0[0].value
}

#[test]
fn lengths_nest_and_are_read_as_users_write_them() {
    let span = |span, lag| Lookback { window: Window::Span(span), lag };
    for (value, expected) in [
        ("last('5m', avg(x))", span(300, 0)),
        ("LAST(' 1.5 hours ', avg(x))", span(5_400, 0)),
        ("last(INTERVAL 2 DAY, avg(x))", span(172_800, 0)),
        ("ago(INTERVAL '1 week', avg(x))", span(60, 604_800)),
        ("ago('365d', last('2s', ago('1s', avg(x))))", span(2, 31_536_001)),
        ("last('9s', last('3s', avg(x)))", span(3, 0)),
        ("last(100, avg(x))", Lookback::of(Window::Rows(100))),
    ] {
        let monitor = timed(value).window(Window::Span(60)).build().unwrap();
        assert_eq!(monitor.job.plan.rules[0].lookback_of_term(0), expected, "{value}");
    }
}

#[test]
fn what_makes_no_sense_is_refused_with_its_cause() {
    let refusal = |value: &str, step: Option<u64>| {
        let rule = Rule::track(Expr::parse(value).map_err(|error| error.to_string())?, Tolerance::Absolute(0.0));
        let builder = Monitor::builder().rule(rule).tick_length(Duration::from_secs(1));
        trained_on(step.into_iter().fold(builder, MonitorBuilder::step), &[f64::NAN, 400.0])
    };
    for (value, step, cause) in [
        ("ago(5, avg(x))", None, "ago takes a length of time"),
        ("last('1 month', avg(x))", None, "last takes a number of rows, or a length of time"),
        ("last('-1s', avg(x))", None, "length of time"),
        ("last('600y', avg(x))", None, "584 years"),
        ("last(x)", None, "last takes a length first"),
        ("last(0, avg(x))", None, "cannot be empty"),
        ("last('1ms', avg(x))", None, "no whole number of ticks"),
        ("avg(ago('1s', x))", None, "stand around aggregates"),
        ("ago('1s', x)", None, "must be inside an aggregate"),
        ("last('7s', avg(x))", Some(2), "multiple of the step"),
        ("ago('7s', avg(x))", Some(2), "multiple of the step"),
        ("last(7, avg(x))", Some(2), "no window of rows"),
        ("psi(reference(x + 0), reference(x + 1))", None, "only one of the two"),
        ("psi(x, overall(x))", None, "around the whole call"),
        ("avg(ntile_of(x, 1))", None, "from 2 to 1000"),
        ("avg(x) - reference(x)", None, "must be inside an aggregate"),
        ("avg(x) - reference(ago('1s', avg(x)))", None, "no times and no keys"),
        ("avg(x) - reference(count(*))", None, "reads no column"),
        ("avg(x) - reference(avg(exp(x)))", None, "row 2 of the reference"),
        ("ks(x, reference(ln(-x)))", None, "no row of the reference has a value"),
    ] {
        let message = refusal(value, step).unwrap_err();
        assert!(message.contains(cause), "{value}: {message}");
    }
    let untimed = Monitor::builder().rule(Rule::parse("avg(x) > ago('1d', avg(x))").unwrap());
    assert!(untimed.build().unwrap_err().to_string().contains("--time"));
    assert!(timed("avg(ntile_of(x, 4))").build().unwrap_err().to_string().contains("--reference"));
}

#[test]
fn a_reference_answers_only_what_it_was_asked() {
    let reference = timed("avg(x) - reference(avg(x))").summarize_reference(&[Column::Number(vec![1.0])]).unwrap();
    assert!(timed("2 * reference(avg(x)) - sum(y)").reference(reference.clone()).build().is_ok());
    let other = timed("avg(x) - reference(sum(x))").reference(reference).build();
    assert!(other.unwrap_err().to_string().contains("other rules"));
}

#[test]
fn contrasts_buckets_and_tiles_have_the_values_worked_out_on_paper() {
    let close = |found: Option<f64>, expected: f64| assert!((found.unwrap() - expected).abs() < 1e-12, "{found:?}");
    let contrast =
        |name: &str, rows: &[f64]| value_of(&format!("{name}(x + 0, reference(x + 0))"), rows, &[1.0, 1.0, 1.0, 2.0]);
    let even = [1.0, 2.0, f64::NAN];
    close(contrast("psi", &even), 0.25 * 3f64.ln());
    close(contrast("kl", &even), 1.0 - 0.5 * 3f64.log2());
    close(contrast("ks", &even), 0.25);
    close(contrast("js", &[3.0]), 1.0);
    close(contrast("psi", &[1.0]), 0.25 * (4f64 / 3.0).ln() + 0.2499 * 2500f64.ln());
    assert_eq!(contrast("kl", &[1.0, 3.0]), None);

    let tens: Vec<f64> = (1..=10).map(|ten| f64::from(10 * ten)).collect();
    assert_eq!(value_of("sum(bucket(x, 10, 20, 50))", &[9.0, 10.0, 49.0, 50.0, f64::NAN], &[]), Some(6.0));
    // The edges are 30, 50 and 80.
    assert_eq!(value_of("sum(10 ^ ntile_of(x, 4))", &[29.0, 30.0, 49.0, 50.0, 80.0], &tens), Some(1121.0));
    assert_eq!(
        value_of("avg(x - reference(max(x))) + reference(approx_count_distinct(x + 0))", &[1.0], &tens),
        Some(-89.0)
    );
}

/// Snapshots and checkpoints hold these, so the expected values must never change.
#[test]
fn stored_names_and_references_stay_as_they_are() {
    let series = |value: &str, window| {
        let job = timed(value).window(window).build().unwrap().job;
        Catalog::fresh(&job.plan, &job.settings).series.into_iter().map(|series| series.name).collect::<Vec<_>>()
    };
    assert_eq!(
        series("count(*) / ago('2s', count(*)) / last('5s', count(*))", Window::All),
        ["count(*)", "count(*) over all rows as of 2 ticks ago", "rows(count(*))"]
    );
    let known = r#"FILTER (WHERE "x"::number IS NOT NULL)"#;
    assert_eq!(
        series("increase(x) / max(x)", Window::Span(9)),
        ["count(*)", r#"sum(rise("x"::number, 27))"#, r#"point("x"::number)"#].map(|name| format!("{name} {known}"))
    );

    let builder = timed("psi(ntile_of(x, 2), reference(ntile_of(x, 2))) + reference(avg(x))");
    let reference = builder.summarize_reference(&[Column::Number(vec![1.0, 2.0, 6.0])]).unwrap();
    let mut bytes = reference.to_bytes();
    assert_eq!((bytes.len(), crc32fast::hash(&bytes[..bytes.len() - 4])), (111, 1_895_062_983));
    assert_eq!(Reference::from_bytes(&bytes), Ok(reference));
    bytes[20] ^= 1;
    assert_eq!(Reference::from_bytes(&bytes), Err(SnapshotError::Damaged));
}
