use std::collections::{BTreeSet, HashMap};

use rand::RngExt;

use crate::query::{Framing, Plan, Prepared, Sketching, Typing};
use crate::testing::{Rng, seeded};
use crate::{Column, Expr, Kind, Rule};

fn plan(conditions: &[&str]) -> Plan {
    let rules: Vec<Rule> = conditions.iter().map(|sql| Rule::new(Expr::parse(sql).unwrap())).collect();
    Plan::new(&rules, None, &Sketching::default(), &Typing::default(), &Framing::default()).unwrap()
}

fn terms(condition: &str) -> BTreeSet<String> {
    plan(&[condition]).term_names().iter().cloned().collect()
}

fn canonical(sql: &str) -> String {
    Expr::parse(sql).unwrap().canonical()
}

/// Snapshots hold these names, so the expected values must never change.
#[test]
fn stored_names_stay_as_they_are() {
    let names = |condition: &str| {
        let plan = plan(&[condition]);
        [plan.term_names(), plan.item_names(), &plan.rules[0].feed_names].concat()
    };
    assert_eq!(names("count(*) > 0"), ["count(*)"]);
    assert_eq!(
        names("var_pop(x) > 0"),
        [
            r#"count(*) FILTER (WHERE "x"::number IS NOT NULL)"#,
            r#"sum("x"::number) FILTER (WHERE "x"::number IS NOT NULL)"#,
            r#"sum_exact_products("x"::number, "x"::number) FILTER (WHERE "x"::number IS NOT NULL)"#,
        ]
    );
    assert_eq!(
        names("cosine(y, x) > 0")[0],
        r#"sum("x"::number * "y"::number) FILTER (WHERE "x"::number IS NOT NULL AND "y"::number IS NOT NULL)"#
    );
    assert_eq!(
        names(r#"count(*) FILTER (WHERE up AND list_contains(tags, 'it''s') AND "a""b" < 1e20) > 0"#),
        [
            r#"count(*) FILTER (WHERE "a""b"::number < 1e20 AND "up"::flag <> 0 AND list_contains("tags"::list, 'it''s'))"#
        ]
    );
    assert_eq!(
        names("max(x) > 0.5"),
        [
            r#"count(*) FILTER (WHERE "x"::number > 0.5 AND "x"::number IS NOT NULL)"#,
            r#"count(*) FILTER (WHERE "x"::number <= 0.5 AND "x"::number IS NOT NULL)"#,
        ]
    );
    assert_eq!(
        names("entropy(s) > 0"),
        [
            r#"category("s"::text) FILTER (WHERE "s"::text IS NOT NULL)"#,
            r#"categories(category("s"::text) FILTER (WHERE "s"::text IS NOT NULL))"#,
        ]
    );
    assert_eq!(names("approx_count(*) > 0"), ["amount(1)", "wave(amount(1))"]);
    assert_eq!(
        names("approx_count_distinct(s) > 0")[1],
        r#"distinct_wave(hash("s"::text) FILTER (WHERE "s"::text IS NOT NULL))"#
    );
    let long = "w".repeat(300);
    assert_eq!(
        names(&format!("count(*) FILTER (WHERE s = '{long}') > 0")),
        [r#"count(*) FILTER (WHERE "s"::text = #0bc7d4763deb2d0ed79c031f78ddb800)"#]
    );
}

#[test]
fn the_forms_for_keys_and_groups_have_names_that_stay() {
    assert_eq!(canonical("OVERALL(count(*)) > chi2(p)"), r#"overall(count(*)) > chi2("p")"#);
    assert_eq!(canonical("unnest(Words(t))"), r#"unnest(words("t"))"#);
    let name = r#"count(*) FILTER (WHERE list_contains(words("t"::text), 'a'))"#;
    assert_eq!(terms("count(*) FILTER (WHERE list_contains(words(t), 'a')) > 0"), [name.to_owned()].into());
}

#[test]
fn a_sketchs_name_holds_its_shape() {
    let rules = [Rule::parse("approx_self_join(s) > 0").unwrap()];
    let sketching = Sketching { shape: Some((7, 500)), ..Sketching::default() };
    let plan = Plan::new(&rules, None, &sketching, &Typing::default(), &Framing::default()).unwrap();
    assert_eq!(plan.rules[0].feed_names, [r#"ams_7x500(hash("s"::text) FILTER (WHERE "s"::text IS NOT NULL))"#]);
}

#[test]
fn feeds_fill_all_the_lanes_between_them() {
    let plan = plan(&["entropy(x) + mutual_info(x, y) + approx_count(*) + kl(x, y) > 0"]);
    let lanes: Vec<_> = (0..4).map(|feed| plan.rules[0].feeds[feed].lanes()).collect();
    assert_eq!(lanes, [0..2, 2..6, 6..7, 7..10]);
}

#[test]
fn names_do_not_depend_on_order_or_on_other_rules() {
    assert_eq!(terms("corr(x, y) > 0").len(), 6);
    assert_eq!(terms("corr(x, y) > 0"), terms("corr(y, x) < 1"));
    assert_eq!(terms("chi2(x > 1, y > 1) > 0"), terms("chi2(y > 1, x > 1) > 0"));
    assert_eq!(
        terms("sum(x + y) FILTER (WHERE a AND b AND c) > 0"),
        terms("sum(y + x) FILTER (WHERE c AND b AND a) > 0")
    );
    assert!(terms("avg(x) > 0").is_subset(&terms("stddev_pop(x) > 0")));

    let after_another = plan(&["avg(z * y) > 0", "corr(x, y) > 0"]);
    let own = &after_another.term_names()[after_another.rules[1].terms()];
    assert_eq!(own, plan(&["corr(x, y) > 0"]).term_names());
}

#[test]
fn an_exact_product_is_not_a_rounded_one() {
    let shared: Vec<_> = terms("corr(x, y) > 0").intersection(&terms("cosine(x, y) > 0")).cloned().collect();
    assert_eq!(shared, [""; 0]);
}

fn random_number(rng: &mut Rng, depth: usize) -> String {
    if depth == 0 {
        return ["x", "y", "2", "NULL"][rng.random_range(0..4)].to_owned();
    }
    let a = random_number(rng, depth - 1);
    let other_depth = rng.random_range(0..depth);
    let b = random_number(rng, other_depth);
    match rng.random_range(0..9) {
        choice @ 0..4 => format!("({a} {} {b})", ["+", "-", "*", "/"][choice]),
        choice @ 4..7 => format!("{}({a}, {b})", ["pow", "least", "coalesce"][choice - 4]),
        7 => format!("(-{a})"),
        _ => format!("CASE WHEN {} THEN {a} ELSE {b} END", random_condition(rng, depth - 1)),
    }
}

fn random_condition(rng: &mut Rng, depth: usize) -> String {
    if depth == 0 {
        let tests = ["x > y", "y > x", "x <= y", "x IS NULL", "x", "s = 'a'", "s < 'a'", "s IS NULL", "TRUE"];
        return format!("({})", tests[rng.random_range(0..tests.len())]);
    }
    let a = random_condition(rng, depth - 1);
    match rng.random_range(0..4) {
        0 => format!("(NOT {a})"),
        1 => format!("({a} IS NULL)"),
        choice => format!("({a} {} {})", ["AND", "OR"][choice - 2], random_condition(rng, depth - 1)),
    }
}

fn random_rule(rng: &mut Rng) -> String {
    let depth = rng.random_range(0..3);
    let call = match rng.random_range(0..6) {
        0 => format!("chi2({}, {})", random_condition(rng, depth), random_condition(rng, 0)),
        choice @ 1..4 => {
            let function = ["corr", "cosine", "mutual_info"][choice - 1];
            format!("{function}({}, {})", random_number(rng, depth), random_number(rng, 0))
        }
        choice => format!("{}({})", ["avg", "max"][choice - 4], random_number(rng, depth)),
    };
    format!("{call} FILTER (WHERE {}) > 1", random_condition(rng, depth))
}

/// Every combination of a few values of x, y and s.
fn all_rows(columns: &[(String, Kind)]) -> (Vec<Column>, usize) {
    const NUMBERS: [f64; 4] = [f64::NAN, 0.0, 0.3, -2.0];
    const TEXTS: [&str; 3] = ["", "a", "B"];
    let rows = NUMBERS.len() * NUMBERS.len() * TEXTS.len();
    let column = |(name, kind): &(String, Kind)| {
        if name == "s" {
            return Column::Text((0..rows).map(|row| TEXTS[row % TEXTS.len()]).collect());
        }
        let period = if name == "x" { TEXTS.len() } else { TEXTS.len() * NUMBERS.len() };
        let numbers = (0..rows).map(|row| NUMBERS[row / period % NUMBERS.len()]);
        match kind {
            // NaN is text like any other, so reading a column as text changes what is NULL.
            Kind::Text => Column::Text(numbers.map(|number| number.to_string()).collect()),
            _ => Column::Number(numbers.collect()),
        }
    };
    (columns.iter().map(column).collect(), rows)
}

#[test]
fn equal_names_mean_equal_values_on_every_row() {
    let mut known: HashMap<String, (String, Vec<u64>)> = HashMap::new();
    let mut repeats = 0;
    for mut rng in seeded(3_000) {
        let sql = random_rule(&mut rng);
        let plan = plan(&[&sql]);
        let (table, rows) = all_rows(&plan.columns);
        let mut prepared = Prepared::default();
        plan.prepare(&mut plan.registers(&table), 0..rows, &mut prepared).unwrap();
        // Adding zero turns -0 into 0.
        let terms: Vec<u64> = prepared.terms.iter().map(|value| (value + 0.0).to_bits()).collect();
        for (names, values) in [(plan.term_names(), &terms), (plan.item_names(), &prepared.items)] {
            for (index, name) in names.iter().enumerate() {
                let series: Vec<u64> = values.iter().skip(index).step_by(names.len()).copied().collect();
                if let Some((earlier_sql, earlier)) = known.insert(name.clone(), (sql.clone(), series.clone())) {
                    assert_eq!(series, earlier, "{name} in {sql} and in {earlier_sql}");
                    repeats += usize::from(earlier_sql != sql);
                }
            }
        }
    }
    assert!(repeats > 500, "only {repeats} names were met again");
}

/// Snapshots hold these texts, so the expected values must never change.
#[test]
fn a_canonical_text_reads_as_the_rule_was_written() {
    for (sql, expected) in [
        ("AVG( x )>90", r#"avg("x") > 90"#),
        ("(corr(x, y) < -0.50) or Count(*) != 3", r#"corr("x", "y") < -0.5 OR count(*) <> 3"#),
        (
            "sum(a - (b - c) * 2) filter (where s like 'x\n')",
            r#"sum("a" - ("b" - "c") * 2) FILTER (WHERE "s" LIKE 'x\x0a')"#,
        ),
        ("avg(coalesce(x, 0))", r#"avg(coalesce("x", 0))"#),
        ("case when x is not null then log2(x) end", r#"CASE WHEN "x" IS NOT NULL THEN log2("x") ELSE NULL END"#),
    ] {
        assert_eq!(canonical(sql), expected);
    }
    assert_eq!(Expr::means(["x", "y"])[1].above(-3.0).canonical(), r#"joint_mean_1("x", "y") > (-3)"#);
}

#[test]
fn a_canonical_text_parses_back_to_the_same_tree() {
    fn same(a: &Expr, b: &Expr) -> bool {
        let both_null = [a, b].iter().all(|expr| expr.as_number().is_some_and(f64::is_nan));
        (both_null || a.0.op == b.0.op) && a.0.args.iter().zip(&b.0.args).all(|(a, b)| same(a, b))
    }
    let mut checked = 0;
    for mut rng in seeded(1_000) {
        let expr = Expr::parse(&random_rule(&mut rng)).unwrap();
        let text = expr.canonical();
        if !text.contains('#') {
            // In SQL two minus signs start a comment.
            let again = Expr::parse(&text.replace('-', "- ")).unwrap();
            assert!(same(&expr, &again), "{text}");
            checked += 1;
        }
    }
    assert!(checked > 900);
}

#[test]
fn names_stay_short_for_deep_and_for_shared_expressions() {
    let long_sum = |last: &str| format!("sum({} + {last}) > 0", vec!["x"; 20_000].join(" + "));
    assert!(canonical(&long_sum("y")).len() <= 240);
    assert_ne!(canonical(&long_sum("y")), canonical(&long_sum("z")));
    assert!(terms(&long_sum("y")).iter().all(|name| name.len() <= 240));
    assert!(terms(&long_sum("y")).is_disjoint(&terms(&long_sum("z"))));

    let [mean] = Expr::means(["x"]);
    let doubled = (0..200).fold(mean, |sum, _| &sum + &sum);
    assert!(doubled.canonical().len() <= 240);
}
