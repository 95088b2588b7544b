//! An expression as SQL, for people to read.

use std::fmt;

use sqlparser::keywords::ALL_KEYWORDS;

use super::expr::{Expr, Op};
use super::lookback::Length;
use super::operator::{Binding, operator_of, opposite_of};
use crate::geometry::Unary;
use crate::synopses::Window;

/// A part that is shared is written each time that it is used, so a small tree can have an enormous text.
const MOST_PIECES: usize = 1_000_000;
/// The keywords that can be a column's name as they are, among the names that columns commonly have.
const HARMLESS_KEYWORDS: [&str; 16] = [
    "DATA", "HOST", "ID", "KEY", "LEVEL", "LOAD", "METHOD", "NAME", "PATH", "REGION", "SIZE", "SOURCE", "STATUS",
    "TAG", "TYPE", "VALUE",
];

enum Piece<'a> {
    Text(String),
    /// In parentheses if it binds less tightly than this.
    Operand(&'a Expr, Binding),
}

/// The SQL that parses to the same expression. Only a window of ticks has none, and is shown as `'60 ticks'`. A text of
/// over a million pieces is cut short.
impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A long sum is a deep tree, so there is no recursion.
        let mut pending = vec![Piece::Operand(self, Binding::Or)];
        for _ in 0..MOST_PIECES {
            match pending.pop() {
                None => return Ok(()),
                Some(Piece::Text(text)) => f.write_str(&text)?,
                Some(Piece::Operand(expr, needed)) => {
                    let (binding, pieces) = spell(expr);
                    if binding < needed {
                        f.write_str("(")?;
                        pending.push(text(")"));
                    }
                    pending.extend(pieces.into_iter().rev());
                }
            }
        }
        f.write_str("...")
    }
}

type Spelling<'a> = (Binding, Vec<Piece<'a>>);

fn spell(expr: &Expr) -> Spelling<'_> {
    let args = &expr.0.args;
    let named = |name: &str| call(name, args.iter().map(any));
    match &expr.0.op {
        Op::Number(number) | Op::Known(number, _) => atom([number_text(*number)]),
        Op::Integer(integer) => atom([text(integer.to_string())]),
        Op::Truth(truth) => atom([text(if *truth { "TRUE" } else { "FALSE" })]),
        Op::Text(literal) => atom([text(quoted(literal, "'"))]),
        Op::Column(name) => atom([text(column(name))]),
        Op::Add => infix(args, "+", Binding::Sum, Binding::Product),
        Op::Sub => infix(args, "-", Binding::Sum, Binding::Product),
        Op::Mul if expr.is_negation() && !args[0].as_number().is_some_and(f64::is_sign_negative) => {
            (Binding::Product, vec![text("-"), Piece::Operand(&args[0], Binding::Atom)])
        }
        Op::Mul => infix(args, "*", Binding::Product, Binding::Atom),
        Op::Div => infix(args, "/", Binding::Product, Binding::Atom),
        Op::And => infix(args, "AND", Binding::And, Binding::Not),
        Op::Compare(relation) => test(args, operator_of(*relation)),
        Op::Like => test(args, "LIKE"),
        Op::IsNull => (Binding::Test, vec![Piece::Operand(&args[0], Binding::Sum), text(" IS NULL")]),
        Op::Not => denial(&args[0]),
        Op::If if expr.is_coalesce() => call("coalesce", [any(&args[2]), any(&args[1])]),
        Op::If => named("if"),
        Op::Pow => named("pow"),
        Op::Unary(function) => unary(*function, &args[0]),
        Op::Log(base) => named(&format!("log{base}")),
        Op::Greatest => named("greatest"),
        Op::OnRows(function) if function.name == "seconds_after" => atom([
            text("epoch("),
            Piece::Operand(&args[0], Binding::Sum),
            text(" - "),
            Piece::Operand(&args[1], Binding::Product),
            text(")"),
        ]),
        Op::OnRows(function) => named(function.name),
        Op::Cast(function) => {
            let (cast, target) = function.name.split_once("_to_").unwrap_or_default();
            atom([text(cast.to_uppercase() + "("), any(&args[0]), text(format!(" AS {})", target.to_uppercase()))])
        }
        Op::Split => named("string_split"),
        Op::Words => named("words"),
        Op::Unnest => named("unnest"),
        Op::ListContains => named("list_contains"),
        Op::ListLength => named("array_length"),
        Op::ListItem => named("list_extract"),
        Op::HasWord => named("has_word"),
        Op::Overall => named("overall"),
        Op::Reference | Op::Spread(_) => named("reference"),
        Op::Last(length) => call("last", [length_text(*length), any(&args[0])]),
        Op::Ago(length) => call("ago", [length_text(*length), any(&args[0])]),
        Op::Ntile(tiles) => call("ntile_of", [any(&args[0]), text(tiles.to_string())]),
        Op::Aggregate { name, .. } => aggregate(name, args),
        Op::Fitted(_) => aggregate("mahalanobis", &args[0].0.args),
        Op::JointMean { index } => joint_mean(args, *index),
    }
}

fn text<'a>(text: impl Into<String>) -> Piece<'a> {
    Piece::Text(text.into())
}

fn any(expr: &Expr) -> Piece<'_> {
    Piece::Operand(expr, Binding::Or)
}

fn atom<'a>(pieces: impl Into<Vec<Piece<'a>>>) -> Spelling<'a> {
    (Binding::Atom, pieces.into())
}

fn call<'a>(name: &str, args: impl IntoIterator<Item = Piece<'a>>) -> Spelling<'a> {
    let mut pieces = vec![text(format!("{name}("))];
    for (place, arg) in args.into_iter().enumerate() {
        pieces.extend((place > 0).then(|| text(", ")));
        pieces.push(arg);
    }
    pieces.push(text(")"));
    atom(pieces)
}

/// Operators group from the left, so the right operand must bind more tightly.
fn infix<'a>(args: &'a [Expr], operator: &str, own: Binding, right: Binding) -> Spelling<'a> {
    (own, vec![Piece::Operand(&args[0], own), text(format!(" {operator} ")), Piece::Operand(&args[1], right)])
}

fn test<'a>(args: &'a [Expr], operator: &str) -> Spelling<'a> {
    (Binding::Test, infix(args, operator, Binding::Sum, Binding::Sum).1)
}

/// The tree has no `<`, `OR` or `IS NOT NULL` of their own.
fn denial(condition: &Expr) -> Spelling<'_> {
    let args = &condition.0.args;
    match condition.0.op {
        Op::Compare(relation) => test(args, opposite_of(relation)),
        Op::IsNull => (Binding::Test, vec![Piece::Operand(&args[0], Binding::Sum), text(" IS NOT NULL")]),
        Op::And if args.iter().all(|arg| arg.0.op == Op::Not) => {
            (Binding::Or, vec![any(&args[0].0.args[0]), text(" OR "), Piece::Operand(&args[1].0.args[0], Binding::And)])
        }
        _ => (Binding::Not, vec![text("NOT "), Piece::Operand(condition, Binding::Atom)]),
    }
}

fn unary(function: Unary, arg: &Expr) -> Spelling<'_> {
    match function.name() {
        Ok(name) => call(name, [any(arg)]),
        Err(exponent) => call("pow", [any(arg), number_text(exponent)]),
    }
}

/// The last argument is the filter.
fn aggregate<'a>(name: &str, args: &'a [Expr]) -> Spelling<'a> {
    let (args, filter) = args.split_at(args.len() - 1);
    let takes_star = matches!(name, "count" | "approx_count");
    let (_, mut pieces) =
        call(name, args.iter().map(|arg| if takes_star && arg.is_true() { text("*") } else { any(arg) }));
    if !filter[0].is_true() {
        pieces.extend([text(" FILTER (WHERE "), any(&filter[0]), text(")")]);
    }
    atom(pieces)
}

/// A mean over the rows in which the other columns are known too.
fn joint_mean(columns: &[Expr], index: usize) -> Spelling<'_> {
    let (_, mut pieces) = call("avg", [any(&columns[index])]);
    let others = columns.iter().enumerate().filter(|&(place, _)| place != index);
    for (count, (_, other)) in others.enumerate() {
        pieces.extend([
            text(if count == 0 { " FILTER (WHERE " } else { " AND " }),
            any(other),
            text(" + 0 IS NOT NULL"),
        ]);
    }
    pieces.extend((columns.len() > 1).then(|| text(")")));
    atom(pieces)
}

fn number_text<'a>(number: f64) -> Piece<'a> {
    match number {
        _ if number.is_nan() => text("NULL"),
        _ if number == 0.0 || (1e-6..1e15).contains(&number.abs()) => text(number.to_string()),
        _ => text(format!("{number:e}")),
    }
}

fn length_text<'a>(length: Length) -> Piece<'a> {
    const UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
    text(match length {
        Length::Of(Window::Rows(rows)) => rows.to_string(),
        Length::Of(Window::Span(ticks)) => format!("'{ticks} ticks'"),
        Length::Of(Window::All) => "'all rows'".to_owned(),
        Length::Nanos(nanos) => {
            let in_nanos = UNITS.into_iter().map(|(unit, millis)| (unit, millis * 1_000_000));
            let whole = in_nanos.into_iter().find(|&(_, size)| nanos.is_multiple_of(size));
            whole.map_or_else(
                || format!("'{}ms'", nanos as f64 / 1e6),
                |(unit, size)| format!("'{}{unit}'", nanos / size),
            )
        }
    })
}

fn column(name: &str) -> String {
    let capitals = name.to_ascii_uppercase();
    let is_keyword = ALL_KEYWORDS.contains(&capitals.as_str()) && !HARMLESS_KEYWORDS.contains(&capitals.as_str());
    let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_word && !is_keyword { name.to_owned() } else { quoted(name, "\"") }
}

fn quoted(text: &str, quote: &str) -> String {
    format!("{quote}{}{quote}", text.replace(quote, &quote.repeat(2)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Formula, seeded};

    #[track_caller]
    fn is_parsed_again(expr: &Expr) {
        let shown = expr.to_string();
        assert_eq!(Expr::parse(&shown).map(|again| again.canonical()), Ok(expr.canonical()), "{shown}");
    }

    #[test]
    fn what_is_shown_parses_to_the_same_tree() {
        for mut rng in seeded(200) {
            is_parsed_again(&Expr::parse(&Formula::random(&mut rng, 3, true).sql()).unwrap());
        }
        for sql in [
            "a - (b - c) * -(d + 1) / (e * -f) - -2",
            "NOT (a OR b) AND (c OR NOT d OR (e OR f)) AND (a < b) IS NULL AND (a = b) = (c IS NOT NULL)",
            "count(*) FILTER (WHERE \"select\" ILIKE 'it''s%' AND \"a \"\"b\" IN (1, 9007199254740993)) > 1e300",
            "last('90s', ago('1.5h', last(7, psi(ntile_of(x, 4), reference(y))))) + overall(log2(sum(x % 3)))",
            "TRY_CAST(x AS INTEGER) || epoch(b - a) || date(t) || tags[1] || CAST(y AS TEXT) || coalesce(a, NULL)",
            "regr_coefficient(1, y, cpu.load, b) + mahalanobis_from(x, 1, y, avg(z)) + atan2(avg(x), -1)",
        ] {
            is_parsed_again(&Expr::parse(sql).unwrap());
        }
        for keyword in ALL_KEYWORDS {
            is_parsed_again(&(Expr::column(keyword.to_lowercase()) + 1.0).corr(Expr::column(*keyword)));
        }
    }

    #[test]
    fn a_deep_or_much_shared_tree_is_shown_in_bounded_space() {
        let x = Expr::column("x");
        assert_eq!(std::iter::repeat_n(&x, 50_000).sum::<Expr>().to_string().len(), 50_000 * 4 - 3);
        let doubled = (0..200).fold(x, |expr, _| &expr * &expr).to_string();
        assert!(doubled.ends_with("...") && doubled.len() < 10_000_000);
    }
}
