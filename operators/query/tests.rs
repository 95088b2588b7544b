use rand::RngExt;

mod windows;

use super::scalars::patterns::like;
use crate::testing::seeded;
use crate::{Batch, Column, Datum, Expr, Kind, Lists, Monitor, QueryError, Rule, State, Tolerance};

/// The value over four rows at two sites.
fn value(sql: &str) -> Option<f64> {
    let monitor =
        Monitor::builder().rule(Rule::track(Expr::parse(sql).unwrap(), Tolerance::Absolute(0.0))).build().unwrap();
    let column = |(name, kind): &(String, Kind)| match (name.as_str(), kind) {
        ("x", Kind::Number | Kind::Flag) => Column::Number(vec![0.0, 8.0, f64::NAN, -3.0]),
        ("cpu.load" | "PM2.5", Kind::Number) => Column::Number(vec![1.0, 2.0, 3.0, 4.0]),
        ("tags", Kind::List) => {
            let mut lists = Lists::default();
            for items in [&["a", "7"][..], &[], &["b"], &["a"]] {
                lists.push(items);
            }
            Column::List(lists)
        }
        ("s", Kind::Text) => Column::Text(["Köln am Rhein", "", "NA", "a stake, 5%"].into_iter().collect()),
        other => panic!("{sql} reads {other:?}"),
    };
    let rows = Batch::new(vec![1; 4], vec![0, 1, 0, 1], monitor.columns().iter().map(column).collect());
    monitor.simulate(&[rows], 0).unwrap().0[0].value
}

#[test]
fn rows_follow_sqls_rules() {
    let cases = [
        ("count(x) + sum(x)", 8.0),
        ("count(s)", 3.0),
        ("sum(coalesce(x, 10))", 15.0),
        ("count(*) FILTER (WHERE x)", 2.0),
        ("count(*) FILTER (WHERE NOT x > 0)", 2.0),
        ("count(*) FILTER (WHERE x > 0 OR s = 'NA')", 2.0),
        ("count(*) FILTER (WHERE NOT (x > 0 AND s = 'NA'))", 2.0),
        ("count(*) FILTER (WHERE x NOT IN (0, 8))", 1.0),
        ("count(*) FILTER (WHERE x NOT IN (0, NULL))", 0.0),
        ("count(*) FILTER (WHERE x BETWEEN -3 AND 0)", 2.0),
        ("count(*) FILTER (WHERE (x > 0) IS NOT TRUE)", 3.0),
        ("count(*) FILTER (WHERE s IS NULL)", 1.0),
        ("count(*) FILTER (WHERE s <> '')", 3.0),
        ("count(*) FILTER (WHERE s > 'L')", 2.0),
        ("count(*) FILTER (WHERE lower(s) LIKE 'k_ln%')", 1.0),
        ("count(*) FILTER (WHERE s ILIKE '%A%')", 3.0),
        ("count(*) FILTER (WHERE has_word(s, 'KÖLN') OR has_word(s, 'stake') OR has_word(s, 'N'))", 2.0),
        ("count(*) FILTER (WHERE list_contains(tags, 'a') AND NOT list_contains(tags, 7))", 1.0),
        ("sum(array_length(tags)) + sum(tags[2]::INT) + count_if(tags[-1] = 'a') + count(tags[0])", 12.0),
        ("sum(array_length(string_split(s, ' '))) + count_if(list_contains(string_split(s, ' '), 'am'))", 8.0),
        ("sum(x) FILTER ( x > 0) + count(*) FILTER (WHERE (x < 1_000)) * 1_000_000", 3_000_008.0),
        ("count(CASE WHEN x > 0 THEN 'high' END)", 1.0),
        ("sum(CASE coalesce(s, 'none') WHEN 'none' THEN 5 WHEN 'NA' THEN 2 END)", 7.0),
        ("count(1 / x) + count(sqrt(x)) + count(ln(x))", 5.0),
        ("sum(floor(log2(x)))", 3.0),
        ("sum(greatest(x, 1)) + sum(least(x, 1, 0))", 8.0),
        ("sum(cpu.load) / count(\"PM2.5\" + 0)", 2.5),
        ("sum(nullif(x, 8)) + avg(x > 0) * 3", -2.0),
        ("covar_samp(cpu.load, 2 * cpu.load) * 3", 10.0),
        ("-pow(2, count(*)) + 7 / 2", -12.5),
        ("entropy(floor(cpu.load / 2))", 1.5),
        ("variance(cpu.load) * 3 + mean(cpu.load) + count() + count_if(x > 0)", 12.5),
        ("stddev(cpu.load) ^ 2 * 3 + sem(cpu.load) ^ 2 * 16", 10.0),
        ("regr_intercept(2 * x + 3, x) + regr_count(x, cpu.load) + regr_avgx(x, cpu.load) * 3", 13.0),
        ("regr_sxx(1, cpu.load) + regr_syy(2 * cpu.load, 1) + regr_sxy(cpu.load, -cpu.load)", 20.0),
        ("if(bool_or(x > 7) AND NOT bool_and(x >= 0) AND bool_and(x > -9), 1, 0)", 1.0),
        ("count_if(x = 0)::DOUBLE / count(*)::INTEGER + sign(-count(*))", -0.75),
    ];
    for (sql, expected) in cases {
        assert!(value(sql).is_some_and(|found| (found - expected).abs() < 1e-12), "{sql} is {:?}", value(sql));
    }
    for undefined in [
        "sum(x) FILTER (WHERE x > 9)",
        "count_if(x > 0) FILTER (WHERE x > 9)",
        "regr_sxx(x, x) FILTER (WHERE x > 9)",
        "corr(x, 5)",
        "sqrt(-count(*))",
        "chi2(x > 9, x > 0)",
        "kl(cpu.load + 0, x)",
    ] {
        assert_eq!(value(undefined), None, "{undefined}");
    }
}

#[test]
fn a_quantile_is_compared_as_its_place_in_the_sorted_rows() {
    for mut rng in seeded(150) {
        let values: Vec<f64> = (0..100).map(|_| f64::from(rng.random_range(0..12))).collect();
        let (percent, level) = ([0, 7, 50, 55, 90, 100][rng.random_range(0..6)], f64::from(rng.random_range(0..12)));
        let (relation, flipped) = ([">", ">=", "<", "<=", "=", "<>"][rng.random_range(0..6)], rng.random());
        let call = match percent {
            0 => "min(x)".into(),
            100 => "max(x)".into(),
            _ => format!("quantile_disc(x, 0.{percent:02})"),
        };
        let sql = if flipped { format!("{level} {relation} {call}") } else { format!("{call} {relation} {level}") };
        let rows = Batch::new(
            (1..=100).collect(),
            (0..100).map(|row| row % 3).collect::<Vec<u64>>(),
            vec![Column::Number(values.clone())],
        );
        let (answers, _) =
            Monitor::builder().rule(Rule::parse(&sql).unwrap()).build().unwrap().simulate(&[rows], 0).unwrap();
        for count in 1..=100usize {
            let mut sorted = values[..count].to_vec();
            sorted.sort_by(f64::total_cmp);
            let quantile = sorted[(count * percent).div_ceil(100).max(1) - 1];
            let (a, b) = if flipped { (level, quantile) } else { (quantile, level) };
            let holds = (relation.contains('>') && a > b)
                || (relation.contains('<') && a < b)
                || (relation.contains('=') && a == b);
            assert_eq!(
                answers.iter().rfind(|answer| answer.tick <= count as u64).unwrap().state == State::Firing,
                holds,
                "{sql} at {count}"
            );
        }
    }
    assert_eq!(
        Monitor::builder().rule(Rule::parse("quantile_disc(x, 0.75) > 9").unwrap()).build().unwrap().thresholds(0),
        [0.25]
    );
}

#[test]
fn a_rounded_aggregate_is_compared_as_its_rounded_value() {
    type Round = fn(f64) -> f64;
    let roundings: [(&str, Round); 5] = [
        ("round(sum(x))", f64::round),
        ("round(sum(x), 1)", |x| (x * 10.0).round() / 10.0),
        ("floor(sum(x))", f64::floor),
        ("ceil(sum(x))", f64::ceil),
        ("sum(x)::INTEGER", f64::round_ties_even),
    ];
    for mut rng in seeded(200) {
        let (call, round) = roundings[rng.random_range(0..roundings.len())];
        let relation = [">", ">=", "<", "<=", "=", "<>"][rng.random_range(0..6)];
        let level = f64::from(rng.random_range(-4..5)) / 2.0;
        let is_flipped = rng.random();
        let sql = if is_flipped { format!("{level} {relation} {call}") } else { format!("{call} {relation} {level}") };
        // The sum goes from -3 to 3 by quarters, and so rests on every edge.
        let steps = [vec![-3.0], vec![0.25; 24]].concat();
        let rows = Batch::new((0..25).collect(), vec![0; 25], vec![Column::Number(steps)]);
        let monitor = Monitor::builder().rule(Rule::parse(&sql).unwrap()).build().unwrap();
        let (answers, _) = monitor.simulate(&[rows], 0).unwrap();
        for tick in 0..25 {
            let value = round(tick as f64 / 4.0 - 3.0);
            let order = if is_flipped { level.partial_cmp(&value) } else { value.partial_cmp(&level) };
            let holds = relation.contains(['<', '=', '>'][(order.unwrap() as i8 + 1) as usize]);
            let state = answers.iter().rfind(|answer| answer.tick <= tick).unwrap().state;
            assert_eq!(state == State::Firing, holds, "{sql} at {tick}");
        }
    }
}

#[test]
fn like_matches_a_recursive_definition() {
    fn slow(text: &[u8], pattern: &[u8]) -> bool {
        match pattern.split_first() {
            None => text.is_empty(),
            Some((b'%', rest)) => (0..=text.len()).any(|skipped| slow(&text[skipped..], rest)),
            Some((&wanted, rest)) => {
                text.first().is_some_and(|&found| wanted == b'_' || wanted == found) && slow(&text[1..], rest)
            }
        }
    }
    for mut rng in seeded(3_000) {
        let mut word = |letters: &[u8]| {
            (0..rng.random_range(0..7))
                .map(|_| char::from(letters[rng.random_range(0..letters.len())]))
                .collect::<String>()
        };
        let (text, pattern) = (word(b"ab"), word(b"ab%_"));
        assert_eq!(like(&text, &pattern, None), slow(text.as_bytes(), pattern.as_bytes()), "{text} LIKE {pattern}");
    }
}

#[test]
fn mistakes_are_named_and_shown() {
    let message = |sql: &str| Rule::parse(sql).unwrap_err().to_string();
    assert_eq!(
        message("avg(x) > stdev_pop(y)"),
        "there is no function \"stdev_pop\"; the nearest is stddev_pop, at line 1, column 10:\n  avg(x) > stdev_pop(y)\n           ^"
    );
    let cases = [
        ("avg(x) >", "expected an expression, found the end"),
        ("avg(x) > 1 2", "column 12"),
        ("avg(x) > 'one", "column 10"),
        ("x > 1", "x must be inside an aggregate"),
        ("avg(x)", "where a condition is needed"),
        ("avg(avg(x)) > 1", "inside another"),
        ("avg(lower(x)) > 1", "this is text"),
        ("corr(x) > 1", "takes 2 arguments"),
        ("count(DISTINCT x) > 1", "approx_count_distinct"),
        ("quantile_disc(x, avg(x)) > 1", "constant"),
        ("quantile_disc(x, 90) > 1", "from 0 to 1"),
        ("approx_top_k(x, 3) > 1", "sketch"),
        ("sum(x) OVER () > 1", "not supported"),
        ("1 > 0", "no aggregate"),
        ("avg(x) > 1e999", "fits a double"),
        ("count(string_split(s, ',')) > 1", "this is a list"),
        ("count_if(list_contains(lower(s), 'a')) > 1", "a list is needed"),
        ("median(x) > 1", "quantile_disc(x, 0.5)"),
        ("frobnicate(x) > 1", "\"frobnicate\", at line 1"),
        ("round(avg(x)) > avg(y)", "compared with a constant"),
        ("avg(x)::INTEGER + 1 > 1", "compared with a constant"),
        ("count(*) % 2 = 1", "inside an aggregate"),
        ("count_if(regexp_matches(s, '(')) > 1", "unclosed group"),
        ("count_if(regexp_full_match(s, 'a)(b')) > 1", "not a regular expression"),
        ("count_if(regexp_matches(s, pattern)) > 1", "single quotes"),
        ("count_if(t::DATE > '2024-13-01') > 1", "not a time"),
        ("avg(date_trunc('fortnight', t) = t) > 1", "unit of time"),
        ("avg(extract(century FROM t)) > 1", "part of a time"),
        ("avg(t::TIMESTAMP) > 1", "epoch(t)"),
    ];
    for (sql, words) in cases {
        assert!(message(sql).contains(words), "{sql}: {}", message(sql));
    }
}

#[test]
fn a_row_check_finds_just_the_rows_that_would_end_the_job() {
    for (sql, has_bad_rows) in [("avg(exp(x)) > 1", true), ("approx_sum(x) > 1", true), ("avg(x % 2) > 0", false)] {
        let monitor = Monitor::builder().rule(Rule::parse(sql).unwrap()).build().unwrap();
        let mut rng = seeded(1).next().unwrap();
        let values: Vec<f64> = (0..700).map(|_| f64::from(rng.random_range(-3..330))).collect();
        let table = |values: &[f64]| match monitor.columns()[0].1 {
            Kind::Number => vec![Column::Number(values.to_vec())],
            _ => vec![Column::Datums(values.iter().map(|&value| Datum::Number(value)).collect())],
        };
        let ends_the_job =
            |&row: &usize| monitor.simulate(&[Batch::new(vec![1], vec![0], table(&values[row..=row]))], 0).is_err();
        let expected: Vec<usize> = (0..values.len()).filter(ends_the_job).collect();
        let found = monitor.row_check().unwrap().bad_rows(&table(&values));
        assert_eq!(found.iter().map(|bad| bad.row).collect::<Vec<_>>(), expected, "{sql}");
        assert_eq!(!expected.is_empty(), has_bad_rows, "{sql}");
    }
    let plain = Rule::parse("corr(x, y) < 0.9 OR count_if(s ILIKE 'a%') > 0").unwrap();
    assert!(Monitor::builder().rule(plain).build().unwrap().row_check().is_none());
}

#[test]
fn no_expression_overflows_the_stack() {
    let nested = |depth: usize| format!("{}avg(x){} > 1", "(".repeat(depth), ")".repeat(depth));
    assert_eq!(Rule::parse(&nested(20_000)).unwrap_err(), QueryError::TooDeep { limit: 200 });
    assert_eq!(Rule::parse(&format!("{}avg(x) > 1", "NOT ".repeat(20_000))).err().map(|_| ()), Some(()));
    assert!(Rule::parse(&nested(199)).is_ok() && Expr::parse_with_max_depth(&nested(2_000), 2_001).is_ok());
    assert_eq!(value(&vec!["count(*)"; 20_000].join(" + ")), Some(80_000.0));
    // Each step uses the last twice, so this is only feasible if shared nodes are compiled once.
    let root = (0..60).fold(Expr::from(1.0), |guess, _| (&guess + Expr::means(["x"])[0].clone() / &guess) / 2.0);
    assert!(Monitor::builder().rule(Rule::new(root.above(1.0))).build().is_ok());
}
