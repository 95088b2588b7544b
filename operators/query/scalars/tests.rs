//! Functions of rows, against fixed values and against a slow evaluator of random expressions.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::values::rounded;
use crate::query::{Framing, Plan, Prepared, Sketching, Typing};
use crate::testing::{Rng, seeded};
use crate::{Column, Datum, Expr, Kind, Rule};

const ID: i128 = 1_610_000_000_000_000_012;
/// 2024-03-10 10:30:03.25 in UTC, a Sunday.
const TIME: i128 = 1_710_066_603_250_000_000;

/// A table's columns by name, each cell with the type that it shows.
type Cells<'a> = [(&'a str, Vec<Datum<'a>>)];

fn plan(rules: &[String], filter: Option<&str>, zone: Option<&str>) -> Plan {
    let rules: Vec<Rule> = rules.iter().map(|sql| Rule::new(Expr::parse(sql).expect(sql))).collect();
    let filter = filter.map(|sql| Expr::parse(sql).unwrap());
    let typing = Typing { by_cells: true, zone_name: zone.map(str::to_owned) };
    Plan::new(&rules, filter.as_ref(), &Sketching::default(), &typing, &Framing::default())
        .unwrap_or_else(|error| panic!("{error}"))
}

/// Each row's terms.
fn prepare(plan: &Plan, cells: &Cells) -> Result<Vec<Vec<f64>>, (usize, String)> {
    let column = |(name, kind): &(String, Kind)| {
        let (_, datums) = cells.iter().find(|(known, _)| known == name).expect(name);
        let text = |datum: &Datum| super::values::with_text(*datum, &jiff::tz::TimeZone::UTC, str::to_owned);
        match kind {
            Kind::Number | Kind::Flag => Column::Number(datums.iter().map(|&datum| rounded(datum)).collect()),
            Kind::Text => Column::Text(datums.iter().map(text).collect()),
            _ => Column::Datums(datums.iter().copied().collect()),
        }
    };
    let table: Vec<Column> = plan.columns.iter().map(column).collect();
    let mut prepared = Prepared::default();
    let outcome = plan.prepare(&mut plan.registers(&table), 0..cells[0].1.len(), &mut prepared);
    outcome.map_err(|(row, fault)| (row, fault.to_string()))?;
    Ok(prepared.terms.chunks(plan.widths().0.max(1)).map(<[f64]>::to_vec).collect())
}

/// For each row, a condition's truth. Other rules stand beside it, and must make no difference.
fn truths(condition: &str, others: &[String], zone: Option<&str>, cells: &Cells) -> Vec<Option<bool>> {
    let own = format!("count(*) FILTER (WHERE {condition}) > count(*) FILTER (WHERE NOT ({condition}))");
    let plan = plan(&[&[own], others].concat(), None, zone);
    let rows = prepare(&plan, cells).unwrap_or_else(|fault| panic!("{condition}: {fault:?}"));
    rows.iter().map(|terms| (terms[0] + terms[1] == 1.0).then_some(terms[0] == 1.0)).collect()
}

fn one_row() -> [(&'static str, Vec<Datum<'static>>); 7] {
    [
        ("id", Datum::Integer(ID)),
        ("next", Datum::Integer(ID + 1)),
        ("x", Datum::Number(2.5)),
        ("ms", Datum::Number(1200.0)),
        ("s", Datum::Text("/API/köln?q=12")),
        ("t", Datum::Time(TIME)),
        ("none", Datum::Null),
    ]
    .map(|(name, datum)| (name, vec![datum]))
}

fn expect_true(zone: Option<&str>, conditions: &[&str]) {
    for condition in conditions {
        assert_eq!(truths(condition, &[], zone, &one_row()), [Some(true)], "{condition}");
    }
}

#[test]
fn numbers_follow_duckdb() {
    expect_true(
        None,
        &[
            "-2 ^ 2 = 4 AND 2 ^ 3 ^ 2 = 64 AND 2 * 3 ** 2 = 18 AND 1 + 2 ^ 2 * 3 - 1 = 12",
            "1 | 2 & 4 = 0 AND 1 << 2 + 1 = 8 AND ms >> 4 = 75 AND xor(5, 1) = 4",
            "-7 % 2 = -1 AND -7 // 2 = -3 AND 7.5 % 2 = 1.5 AND x // 2 = 1.25 AND ms % 0 IS NULL",
            "round(x) = 3 AND round(-x) = -3 AND round(1234.5, -2) = 1200 AND round(x / 3, 2) = 0.83",
            "trunc(-x) = -2 AND ceil(x) = 3 AND floor(-x) = -3 AND sign(-x) = -1 AND sign(none) IS NULL",
            "x::INTEGER = 2 AND (x + 1)::INT = 4 AND '2.5'::INT = 3 AND (x > 1)::INT = 1 AND x::DECIMAL(4, 0) = 3",
            "log(100) = 2 AND log(2, 8) BETWEEN 2.999999 AND 3.000001 AND if(x > 9, 1, 2) = 2",
            "ms > '500' AND ms = '1200.0' AND x + 0 = '2.5' AND ms IN ('a', '1200')",
            "none IS NOT DISTINCT FROM NULL AND x IS DISTINCT FROM none AND NOT x IS DISTINCT FROM 2.5",
        ],
    );
}

#[test]
fn integers_of_64_bits_are_not_rounded() {
    expect_true(
        None,
        &[
            "id = 1610000000000000012 AND next <> 1610000000000000012 AND id = '1610000000000000012'",
            "id < next AND id <> next AND id + 1 = next AND -id > -next",
            "next - id = 1 AND (next - id) / 4 = 0.25 AND id - 1610000000000000000 = 12",
            "greatest(id, next, none) - least(next, id) = 1 AND abs(id - next) = 1 AND (-id + next) / 2 = 0.5",
            "(ms * 7505999378951 + 1) % 10 = 1",
            "id % 10 = 2 AND id::BIGINT <> next::BIGINT AND coalesce(none, id) < next",
            "id::VARCHAR LIKE '%12' AND (id + 1)::VARCHAR LIKE '%13'",
        ],
    );
    let highest = plan(&["max(x) > 1610000000000000012".into()], None, None);
    let rows = prepare(&highest, &[("x", vec![Datum::Integer(ID), Datum::Integer(ID + 1)])]);
    assert_eq!(rows, Ok(vec![vec![0.0, 1.0], vec![1.0, 0.0]]));
}

#[test]
fn texts_follow_duckdb() {
    expect_true(
        None,
        &[
            "length(s) = 14 AND strlen(s) = 15 AND upper('ßö') = 'ẞÖ' AND strpos(s, 'n') = 9 AND position('' IN s) = 1",
            "substr('hello', 0, 2) = 'h' AND substr('hello', -2) = 'lo' AND substring('hello' FROM 3 FOR -2) = 'he'",
            "substr('hello', -7, 3) = 'h' AND substr('hello', 9, -6) = 'llo' AND substr('hello', 0, -1) = ''",
            "left('hello', -2) = 'hel' AND right('hello', -2) = 'llo' AND right('hello', 9) = 'hello'",
            "split_part(s, '/', -1) = 'köln?q=12' AND split_part(s, '/', 9) = '' AND split_part('abc', '', 2) = 'b'",
            "string_split(s, '/')[2] = 'API' AND string_split(s, '/')[9] IS NULL AND len(string_split(s, '/')) = 3",
            "lpad('a', 4, 'xy') = 'xyxa' AND rpad('hello', 3, 'x') = 'hel' AND replace('abc', '', 'x') = 'abc'",
            "trim('  a ') = 'a' AND ltrim(s, '/A') LIKE 'PI%' AND trim(TRAILING '2' FROM s) LIKE '%1'",
            "concat('a', none, 1, x > 1, x) = 'a1true2.5' AND concat_ws('-', 'a', NULL, 'b') = 'a-b'",
            "1 + 2 || 3 = '33' AND s || none IS NULL",
            "coalesce(none, '') = '' AND coalesce(none, '') NOT LIKE '%bot%' AND nullif('', '') IS NULL",
            "s LIKE '%ko\u{308}ln%' AND has_word(s, 'KO\u{308}LN')",
            "'a_b' LIKE 'a!_b' ESCAPE '!' AND 'axb' NOT LIKE 'a!_b' ESCAPE '!' AND 'A%' ILIKE 'a!%' ESCAPE '!'",
            r"regexp_matches(s, '^/api', 'i') AND NOT regexp_matches('é', '\w') AND s ~ '/A.*' AND s !~ 'API'",
            r"regexp_extract(s, 'q=([\d]+)', 1)::INT = 12 AND regexp_extract(s, '(z)', 1) = ''",
            r"regexp_replace('aXa', 'a', '[\0]') = '[a]Xa' AND regexp_replace('aXa', '(a)', '\1$', 'g') = 'a$Xa$'",
            "TRY_CAST(s AS DOUBLE) IS NULL AND TRY_CAST(ms AS DOUBLE) = 1200 AND lower('YES')::BOOLEAN",
        ],
    );
}

#[test]
fn times_follow_duckdb_in_the_jobs_zone() {
    expect_true(
        None,
        &[
            "t > '2024-03' AND t < '2024/03/11' AND t > '2024-03-10T11:00:00+01:00' AND t = '2024-03-10 10:30:03.25'",
            "t < '9999-12-31' AND year(DATE '9999-12-31') = 9999 AND hour(TIMESTAMP '9999-12-31 23:59:59') = 23",
            "hour(t) = 10 AND extract(dow FROM t) = 0 AND isodow(t) = 7 AND date_part('doy', t) = 70 AND week(t) = 10",
            "millisecond(t) = 3250 AND second(t) = 3 AND epoch(t) = 1710066603.25 AND dayname(t) = 'Sunday'",
            "date_trunc('week', t) = DATE '2024-03-04' AND date_trunc('quarter', t) = '2024-01-01'",
            "t::DATE = '2024-03-10' AND date(t) = t::DATE AND date_trunc('hour', t)::VARCHAR = '2024-03-10 10:00:00'",
            "date_diff('hour', TIMESTAMP '2024-03-10 09:59', t) = 1 AND date_diff('month', '2024-02-29', t) = 1",
            "date_diff('week', DATE '2024-03-04', t) = 0 AND epoch(t - TIMESTAMP '2024-03-10 10:30') = 3.25",
            "t - TIMESTAMP '2024-03-10 10:30' > INTERVAL 3 SECOND AND month(t - INTERVAL '1 month') = 2",
            "epoch_ns(t) % 1000000000 = 250000000 AND epoch_ms(t) % 1000 = 250 AND second(epoch_ms(ms)) = 1",
            "epoch_ms(ms::BIGINT) = '1970-01-01 00:00:01.2' AND epoch_ms(t::TIMESTAMP) = 1710066603250",
            "to_timestamp(1710066603.25) = t AND strftime(t, '%d.%m. %X.%g') = '10.03. 10:30:03.250'",
            "strptime('10.03.2024', '%d.%m.%Y') = t::DATE AND try_strptime(s, '%Y') IS NULL",
        ],
    );
    expect_true(Some("+05:30"), &["hour(t) = 16 AND t > '2024-03-10 16:00' AND minute(date_trunc('hour', t)) = 0"]);
}

#[test]
fn a_fault_counts_only_where_the_row_rests_on_it() {
    let cells = [("s", vec![Datum::Text("1"), Datum::Text("oops"), Datum::Text("3")])];
    let fault = |rule: &str, filter| prepare(&plan(&[rule.to_owned()], filter, None), &cells).err();
    let in_row_1 = Some((1, r#""oops" is not a number"#.to_owned()));
    for rule in ["sum(trim(s)::INT) > 0", "count_if(trim(s)::INT > 0) > 0", "entropy(trim(s)::INT) > 0"] {
        assert_eq!(fault(rule, None), in_row_1, "{rule}");
        assert_eq!(fault(rule, Some("s <> 'oops'")), None, "{rule}");
    }
    assert_eq!(fault("count(*) > 0", Some("trim(s)::INT > 0")), in_row_1);
    for guarded in [
        "sum(trim(s)::INT) FILTER (WHERE s <> 'oops') > 0",
        "sum(CASE WHEN s <> 'oops' THEN trim(s)::INT END) > 0",
        "count_if(trim(s)::INT > 0 AND s <> 'oops') + count_if(s = 'oops' OR trim(s)::INT > 0) > 0",
    ] {
        assert_eq!(fault(guarded, None), None, "{guarded}");
    }
}

/// A value of the slow evaluator. Its numbers are all whole, and its conditions 0 or 1.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
enum Slow {
    Integer(i128),
    Text(String),
}

/// A random expression, with its value in each row. `None` is NULL.
struct Twin {
    sql: String,
    values: Vec<Option<Slow>>,
}

struct Maker<'a> {
    rng: Rng,
    cells: &'a Cells<'a>,
}

impl Twin {
    fn map(&self, sql: String, function: impl Fn(Option<&Slow>) -> Option<Slow>) -> Self {
        Self { sql, values: self.values.iter().map(|value| function(value.as_ref())).collect() }
    }

    fn zip(&self, other: &Self, sql: String, combine: impl Fn(Option<&Slow>, Option<&Slow>) -> Option<Slow>) -> Self {
        let values = self.values.iter().zip(&other.values).map(|(a, b)| combine(a.as_ref(), b.as_ref()));
        Self { sql, values: values.collect() }
    }
}

fn integer(value: Option<&Slow>) -> Option<i128> {
    if let Slow::Integer(integer) = value? { Some(*integer) } else { None }
}

fn text(value: Option<&Slow>) -> Option<&str> {
    if let Slow::Text(text) = value? { Some(text) } else { None }
}

fn truth(holds: bool) -> Option<Slow> {
    Some(Slow::Integer(holds.into()))
}

impl Maker<'_> {
    fn column(&mut self, names: &[&str]) -> Twin {
        let name = *names.choose(&mut self.rng).unwrap();
        let (_, datums) = self.cells.iter().find(|(known, _)| *known == name).unwrap();
        let value = |datum: &Datum| match *datum {
            Datum::Integer(integer) => Some(Slow::Integer(integer)),
            Datum::Number(number) => Some(Slow::Integer(number as i128)),
            Datum::Text(text) => Some(Slow::Text(text.to_owned())),
            _ => None,
        };
        Twin { sql: name.to_owned(), values: datums.iter().map(value).collect() }
    }

    fn constant(&self, sql: String, value: Slow) -> Twin {
        Twin { sql, values: vec![Some(value); self.cells[0].1.len()] }
    }

    /// The forms that give whatever type `make` does.
    fn either(&mut self, depth: u32, make: fn(&mut Self, u32) -> Twin) -> Twin {
        let a = make(self, depth - 1);
        let b = make(self, depth - 1);
        match self.rng.random_range(0..3) {
            0 => a.zip(&b, format!("coalesce({}, {})", a.sql, b.sql), |a, b| a.or(b).cloned()),
            1 => a.zip(&b, format!("nullif({}, {})", a.sql, b.sql), |a, b| a.filter(|_| a != b).cloned()),
            _ => {
                let test = self.condition(depth - 1);
                let chosen = |row: usize| if test.values[row] == truth(true) { &a } else { &b }.values[row].clone();
                let values = (0..a.values.len()).map(chosen).collect();
                Twin { sql: format!("CASE WHEN {} THEN {} ELSE {} END", test.sql, a.sql, b.sql), values }
            }
        }
    }

    fn number(&mut self, depth: u32) -> Twin {
        let small = self.rng.random_range(0..4);
        match self.rng.random_range(0..if depth == 0 { 4 } else { 9 }) {
            0 => self.constant(small.to_string(), Slow::Integer(small)),
            1 => self.constant((ID + small).to_string(), Slow::Integer(ID + small)),
            2 | 3 => self.column(&["a", "b"]),
            4 => self.either(depth, Self::number),
            5 => {
                let of = self.text(depth - 1);
                of.map(format!("length({})", of.sql), |of| Some(Slow::Integer(text(of)?.chars().count() as i128)))
            }
            _ => {
                let a = self.number(depth - 1);
                let b = self.number(depth - 1);
                let operator = *["+", "-", "%", "//"].choose(&mut self.rng).unwrap();
                let apply = |a: i128, b: i128| match operator {
                    "+" => Some(a + b),
                    "-" => Some(a - b),
                    "%" => a.checked_rem(b),
                    _ => a.checked_div(b),
                };
                let sql = format!("({} {operator} {})", a.sql, b.sql);
                a.zip(&b, sql, |a, b| apply(integer(a)?, integer(b)?).map(Slow::Integer))
            }
        }
    }

    fn text(&mut self, depth: u32) -> Twin {
        match self.rng.random_range(0..if depth == 0 { 3 } else { 7 }) {
            0 => {
                let word = *["", "NA", "é"].choose(&mut self.rng).unwrap();
                self.constant(format!("'{word}'"), Slow::Text(word.to_owned()))
            }
            1 | 2 => self.column(&["p", "q"]),
            3 | 4 => self.either(depth, Self::text),
            5 => {
                let of = self.text(depth - 1);
                of.map(format!("substr({}, 2)", of.sql), |of| Some(Slow::Text(text(of)?.chars().skip(1).collect())))
            }
            _ => {
                let a = self.text(depth - 1);
                let b = self.text(depth - 1);
                a.zip(&b, format!("({} || {})", a.sql, b.sql), |a, b| Some(Slow::Text([text(a)?, text(b)?].concat())))
            }
        }
    }

    fn condition(&mut self, depth: u32) -> Twin {
        let form = self.rng.random_range(0..if depth == 0 { 5 } else { 7 });
        let make = match form {
            5 | 6 => Self::condition,
            _ if self.rng.random() => Self::number,
            _ => Self::text,
        };
        let a = make(self, depth.saturating_sub(1));
        let b = make(self, depth.saturating_sub(1));
        let sql = |operator: &str| format!("({} {operator} {})", a.sql, b.sql);
        let logic = |decisive: bool| {
            move |a: Option<&Slow>, b: Option<&Slow>| match [a, b].contains(&truth(decisive).as_ref()) {
                true => truth(decisive),
                false => a.and(b).cloned(),
            }
        };
        match form {
            0 => a.map(format!("({} IS NULL)", a.sql), |a| truth(a.is_none())),
            1 => a.zip(&b, sql("="), |a, b| truth(a? == b?)),
            2 => a.zip(&b, sql("<"), |a, b| truth(a? < b?)),
            3 => a.zip(&b, sql(">"), |a, b| truth(a? > b?)),
            4 => a.zip(&b, sql("IS DISTINCT FROM"), |a, b| truth(a != b)),
            5 => a.zip(&b, sql("AND"), logic(false)),
            _ => a.zip(&b, sql("OR"), logic(true)),
        }
    }
}

#[test]
fn random_conditions_match_a_slow_evaluator_whatever_rules_stand_beside_them() {
    let numbers = [
        Datum::Null,
        Datum::Number(0.0),
        Datum::Number(1.0),
        Datum::Integer(1),
        Datum::Integer(ID),
        Datum::Integer(ID + 1),
    ];
    let words = [Datum::Null, Datum::Text("NA"), Datum::Text("é"), Datum::Text("éNA")];
    let others = ["avg(a) > 0".to_owned(), "entropy(b) + count(lower(p)) > 0".to_owned()];
    let mut outcomes = [0; 3];
    for (case, mut rng) in seeded(1_500).enumerate() {
        let mut column =
            |name, from: &[Datum<'static>]| (name, (0..24).map(|_| *from.choose(&mut rng).unwrap()).collect());
        // Columns of doubles alone take a path of their own.
        let numbers = if case % 2 == 0 { &numbers[..] } else { &numbers[..3] };
        let cells = [column("a", numbers), column("b", numbers), column("p", &words), column("q", &words)];
        let twin = Maker { rng, cells: &cells }.condition(3);
        let expected: Vec<_> = twin.values.iter().map(|value| Some(integer(value.as_ref())? == 1)).collect();
        for beside in [&others[..0], &others] {
            assert_eq!(truths(&twin.sql, beside, None, &cells), expected, "{}", twin.sql);
        }
        for truth in expected {
            outcomes[truth.map_or(2, usize::from)] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 3_000), "{outcomes:?}");
}
