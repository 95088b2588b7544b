//! Cells that were read as one kind, as another, once their input and its habits are out of reach.

use std::borrow::Cow;

use geomon::{Column, Datum, Datums, Kind, Lists};

use super::calendar;
use super::habits::Habits;
use super::nulls::is_null_among_values;
use super::number::{self, FIRST_ROUNDED, Points};
use super::spelling::Spelling;
use super::text::push_list;

pub(in crate::input) struct Recast {
    pub column: Column,
    /// Whether reading the input again would give the same.
    pub is_exact: bool,
}

/// A cell that cannot be converted becomes NULL.
pub(in crate::input) fn recast(cells: &Datums, from: Kind, to: Kind) -> Recast {
    let mut caster = Caster { from, habits: Habits::default(), is_exact: true };
    let cells = cells.iter();
    let column = match to {
        Kind::Text => Column::Text(cells.map(|cell| caster.text(cell)).collect()),
        Kind::List => {
            let mut lists = Lists::default();
            for cell in cells {
                if push_list(&caster.text(cell), &mut lists).is_err() {
                    lists.push([""; 0]);
                    caster.is_exact = false;
                }
            }
            Column::List(lists)
        }
        Kind::Number | Kind::Flag => Column::Number(cells.map(|cell| rounded(caster.number(cell, to))).collect()),
        Kind::Exact => Column::Datums(cells.map(|cell| caster.number(cell, to)).collect()),
        Kind::Time => Column::Datums(cells.map(|cell| caster.time(cell)).collect()),
        _ => Column::Datums(cells.map(|cell| caster.any(cell)).collect()),
    };
    Recast { column, is_exact: caster.is_exact }
}

fn rounded(number: Datum) -> f64 {
    match number {
        Datum::Number(number) => number,
        Datum::Integer(integer) => integer as f64,
        _ => f64::NAN,
    }
}

struct Caster {
    from: Kind,
    habits: Habits,
    /// Of all the cells so far.
    is_exact: bool,
}

impl Caster {
    fn inexact<T>(&mut self, guess: T) -> T {
        self.is_exact = false;
        guess
    }

    /// The input may have spelled 1 as 1.0, and NULL as NA.
    fn text<'a>(&mut self, cell: Datum<'a>) -> Cow<'a, str> {
        match cell {
            Datum::Text(text) => text.into(),
            Datum::Null if self.from == Kind::Text => "".into(),
            Datum::Number(number) => self.inexact(number.to_string().into()),
            Datum::Integer(integer) => self.inexact(integer.to_string().into()),
            _ => self.inexact("".into()),
        }
    }

    fn number(&mut self, cell: Datum, to: Kind) -> Datum<'static> {
        let read = |text: &str, points, habits: &mut Habits| match to {
            Kind::Flag => number::flag(text.as_bytes(), points, habits).map(Datum::Number),
            _ => number::exact(text.as_bytes(), points, &mut habits.decimal),
        };
        let was_rounded = to == Kind::Exact && matches!(self.from, Kind::Number | Kind::Flag);
        match cell {
            Datum::Null => Datum::Null,
            Datum::Number(number) if was_rounded && number.abs() >= FIRST_ROUNDED => {
                self.inexact(Datum::Number(number))
            }
            Datum::Number(number) => Datum::Number(number),
            Datum::Integer(integer) => Datum::Integer(integer),
            // 1.234 is in doubt until another of these cells shows the decimal mark.
            Datum::Text(text) => read(text, Points::Doubtful, &mut self.habits).unwrap_or_else(|_| {
                let guess = read(text, Points::Assumed, &mut self.habits.clone());
                self.inexact(guess.unwrap_or(Datum::Null))
            }),
            _ => self.inexact(Datum::Null),
        }
    }

    /// Only a text that names its zone means the same whatever the flags are.
    fn time(&mut self, cell: Datum) -> Datum<'static> {
        match cell {
            Datum::Null => Datum::Null,
            Datum::Time(nanos) => Datum::Time(nanos),
            Datum::Text(text) if is_null_among_values(text.as_bytes()) => Datum::Null,
            Datum::Text(text) => {
                let local = calendar::read(text.as_bytes(), &mut None, &mut |_, _| None).ok();
                let zoned = local.filter(|local| local.zone.is_some());
                match zoned.and_then(|local| Spelling::default().instants(text.as_bytes(), &local).ok()) {
                    Some(instants) if instants.earlier == instants.later => Datum::Time(instants.earlier),
                    _ => self.inexact(Datum::Null),
                }
            }
            _ => self.inexact(Datum::Null),
        }
    }

    /// Only a word that could be no value means the same whatever its column turns out to hold.
    fn any<'a>(&mut self, cell: Datum<'a>) -> Datum<'a> {
        let is_word =
            |text: &str| !text.contains(|c: char| c.is_ascii_digit()) && !is_null_among_values(text.as_bytes());
        match cell {
            Datum::Null if self.from == Kind::Text => cell,
            Datum::Text(text) if is_word(text) => cell,
            Datum::Text(text) => {
                let number = number::evident(text.as_bytes(), Points::Assumed, &mut None);
                self.inexact(number.ok().flatten().unwrap_or(cell))
            }
            _ => self.inexact(cell),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conversion_is_exact_only_if_the_input_would_read_the_same() {
        let id = 9_007_199_254_740_993;
        for (cell, from, to, expected, is_exact) in [
            (Datum::Text("9007199254740993"), Kind::Text, Kind::Exact, Datum::Integer(id), true),
            (Datum::Text("1.234"), Kind::Text, Kind::Exact, Datum::Number(1.234), false),
            (Datum::Number(5.0), Kind::Number, Kind::Exact, Datum::Number(5.0), true),
            (Datum::Number(id as f64), Kind::Number, Kind::Exact, Datum::Number(id as f64), false),
            (Datum::Text("1970-01-01T01:00:00+01:00"), Kind::Text, Kind::Time, Datum::Time(0), true),
            (Datum::Text("1970-01-01 01:00"), Kind::Text, Kind::Time, Datum::Null, false),
            (Datum::Time(7), Kind::Any, Kind::Time, Datum::Time(7), true),
            (Datum::Text("DE"), Kind::Text, Kind::Any, Datum::Text("DE"), true),
            (Datum::Text("1.10"), Kind::Text, Kind::Any, Datum::Number(1.1), false),
        ] {
            let found = recast(&[cell].into_iter().collect(), from, to);
            assert_eq!(found.column, Column::Datums([expected].into_iter().collect()), "{cell:?}");
            assert_eq!(found.is_exact, is_exact, "{cell:?}");
        }
        let cells = [Datum::Integer(id), Datum::Text("007")].into_iter().collect();
        let numbers = recast(&cells, Kind::Any, Kind::Number);
        assert_eq!((numbers.column, numbers.is_exact), (Column::Number(vec![id as f64, 7.0]), true));
        assert!(!recast(&cells, Kind::Any, Kind::Text).is_exact);
    }
}
