//! The rows that a checkpoint keeps, because they were read and not yet answered.
//!
//! They are stored by column name, since the job that takes them up may read other columns.

use geomon::{Column, Kind, Lists, Texts, Tick};

use super::lineup::InputSite;
use super::sited::{SitedRows, Sites};
use super::values::habits::Habits;
use super::values::number::{self, Points};
use super::values::text::push_list;
use crate::checkpoint::stored::{self, Cells, StoredDatum};

/// A checkpoint's rows, in the columns that the job reads now.
#[derive(Default)]
pub(crate) struct Backlog {
    pub rows: Vec<SitedRows>,
    /// The last tick of a row that lacks the true value of some column.
    pub lacking_through: Option<Tick>,
}

/// The stored form of the rows from tick `from` on.
pub(crate) fn store(rows: &SitedRows, columns: &[(String, Kind)], from: Tick) -> stored::Rows {
    let first = rows.ticks.partition_point(|&tick| tick < from);
    let strings = |texts: &Texts| texts.iter().skip(first).map(str::to_owned).collect();
    let sites = match &rows.sites {
        Sites::Numbers(numbers) => stored::Sites::Numbers(numbers[first..].to_vec()),
        Sites::Names(names) => stored::Sites::Names(strings(names)),
        Sites::Inputs(codes, sites) => stored::Sites::Inputs {
            codes: codes[first..].to_vec(),
            sites: sites.iter().map(|site| (site.id, site.name.clone())).collect(),
        },
    };
    let column = |((name, kind), column): (&(String, Kind), &Column)| stored::Column {
        name: name.clone(),
        kind: stored::kind_name(*kind).to_owned(),
        cells: match column {
            Column::Number(numbers) => Cells::Numbers(numbers[first..].to_vec()),
            Column::Text(texts) => Cells::Texts(strings(texts)),
            Column::List(lists) => {
                Cells::Lists((first..column.rows()).map(|row| lists.get(row).map(str::to_owned).collect()).collect())
            }
            Column::Datums(datums) => Cells::Datums(datums.iter().skip(first).map(Into::into).collect()),
            _ => unreachable!("no source gives any other kind of column"),
        },
    };
    stored::Rows {
        ticks: rows.ticks[first..].to_vec(),
        sites,
        keys: rows.keys.as_ref().map(strings),
        columns: columns.iter().zip(&rows.table).map(column).collect(),
        assumed: rows.assumed.as_ref().map(|ticks| (ticks.start, ticks.end)),
    }
}

/// A column that was stored as another kind is converted, and one that was not stored is NULL.
pub(crate) fn restore(saved: Vec<stored::Rows>, columns: &[(String, Kind)]) -> Backlog {
    let mut backlog = Backlog::default();
    for rows in saved {
        let mut table = Vec::new();
        for (name, kind) in columns {
            let restored = restore_column(&rows, name, *kind);
            if !restored.is_exact {
                backlog.lacking_through = backlog.lacking_through.max(rows.ticks.last().copied());
            }
            table.push(restored.column);
        }
        let sites = match rows.sites {
            stored::Sites::Numbers(numbers) => Sites::Numbers(numbers),
            stored::Sites::Names(names) => Sites::Names(names.iter().collect()),
            stored::Sites::Inputs { codes, sites } => {
                Sites::Inputs(codes, sites.into_iter().map(|(id, name)| InputSite { name, id }).collect())
            }
        };
        let keys = rows.keys.map(|keys| keys.iter().collect());
        let assumed = rows.assumed.map(|(from, until)| from..until);
        backlog.rows.push(SitedRows { ticks: rows.ticks, sites, keys, table, assumed });
    }
    backlog
}

struct Restored {
    column: Column,
    /// Whether reading the input again would give the same.
    is_exact: bool,
}

fn restore_column(rows: &stored::Rows, name: &str, kind: Kind) -> Restored {
    // Failing the kind itself, text is the nearest to what the input said.
    let nearness =
        |column: &&stored::Column| (column.kind == stored::kind_name(kind), matches!(column.cells, Cells::Texts(_)));
    let nearest = rows.columns.iter().filter(|column| column.name == name).max_by_key(nearness);
    let exact = |column| Restored { column, is_exact: true };
    match (nearest.map(|column| &column.cells), kind) {
        (Some(Cells::Numbers(numbers)), Kind::Number | Kind::Flag) => exact(Column::Number(numbers.clone())),
        (Some(Cells::Texts(texts)), Kind::Text) => exact(Column::Text(texts.iter().collect())),
        (Some(Cells::Lists(rows)), Kind::List) => {
            let mut lists = Lists::default();
            for items in rows {
                lists.push(items);
            }
            exact(Column::List(lists))
        }
        (Some(Cells::Datums(datums)), _) if nearest.is_some_and(|column| column.kind == stored::kind_name(kind)) => {
            exact(Column::Datums(datums.iter().map(StoredDatum::get).collect()))
        }
        (Some(Cells::Texts(texts)), Kind::Number | Kind::Flag) => numbers_of(texts, kind),
        (Some(Cells::Texts(texts)), Kind::List) => lists_of(texts),
        // The input may have spelled 1 as 1.0, and NULL as NA.
        (Some(Cells::Numbers(numbers)), Kind::Text) => {
            let spell = |number: &f64| if number.is_nan() { String::new() } else { number.to_string() };
            Restored { column: Column::Text(numbers.iter().map(spell).collect()), is_exact: false }
        }
        _ => Restored { column: nulls(kind, rows.ticks.len()), is_exact: false },
    }
}

fn numbers_of(texts: &[String], kind: Kind) -> Restored {
    let read = if kind == Kind::Flag { number::flag } else { number::number };
    let mut habits = Habits::default();
    let mut numbers = Vec::new();
    let mut is_exact = true;
    for text in texts {
        // These rows no longer know their input, so 1.234 is in doubt until another of them shows the decimal mark.
        is_exact &= read(text.as_bytes(), Points::Doubtful, &mut habits).is_ok();
        numbers.push(read(text.as_bytes(), Points::Assumed, &mut habits.clone()).unwrap_or(f64::NAN));
    }
    Restored { column: Column::Number(numbers), is_exact }
}

fn lists_of(texts: &[String]) -> Restored {
    let mut lists = Lists::default();
    let mut is_exact = true;
    for text in texts {
        if push_list(text, None, &mut lists).is_err() {
            lists.push([""; 0]);
            is_exact = false;
        }
    }
    Restored { column: Column::List(lists), is_exact }
}

fn nulls(kind: Kind, rows: usize) -> Column {
    let empty = Column::new(kind);
    let mut column = Column::new(kind);
    for row in 0..rows {
        column.push_from(&empty, row);
    }
    column
}
