//! The rows that a checkpoint keeps, because they were read and not yet answered.
//!
//! They are stored by column name, since the job that takes them up may read other columns.

use geomon::{Column, Datum, Datums, Kind, Lists, Texts, Tick};

use super::lineup::InputSite;
use super::sited::{SitedRows, Sites};
use super::values::recast::{Recast, recast};
use crate::checkpoint::stored::{self, Cells, StoredDatum};

/// The kinds from which a stored column can be converted.
const SCALAR_KINDS: [Kind; 6] = [Kind::Number, Kind::Flag, Kind::Text, Kind::Any, Kind::Exact, Kind::Time];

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

/// The columns that some rows were stored with, but for those of a kind that this release lacks.
pub(crate) fn columns_of(rows: &stored::Rows) -> Vec<(String, Kind)> {
    let kinds = || SCALAR_KINDS.into_iter().chain([Kind::List]);
    let kind_of = |column: &stored::Column| kinds().find(|&kind| stored::kind_name(kind) == column.kind);
    rows.columns.iter().filter_map(|column| Some((column.name.clone(), kind_of(column)?))).collect()
}

/// Of the stored columns with this name: the one of the same kind, or else the one that converts best.
fn restore_column(rows: &stored::Rows, name: &str, kind: Kind) -> Recast {
    let namesakes = || rows.columns.iter().filter(|column| column.name == name);
    if let Some(same) = namesakes().find(|column| column.kind == stored::kind_name(kind)) {
        return Recast { column: as_stored(&same.cells), is_exact: true };
    }
    // Failing an exact one, text is the nearest to what the input said.
    let converted = namesakes().filter_map(|column| {
        let from = SCALAR_KINDS.into_iter().find(|&from| stored::kind_name(from) == column.kind)?;
        Some((recast(&datums_of(&column.cells)?, from, kind), from == Kind::Text))
    });
    match converted.max_by_key(|(converted, is_text)| (converted.is_exact, *is_text)) {
        Some((converted, _)) => converted,
        None => Recast { column: nulls(kind, rows.ticks.len()), is_exact: false },
    }
}

fn as_stored(cells: &Cells) -> Column {
    match cells {
        Cells::Numbers(numbers) => Column::Number(numbers.clone()),
        Cells::Texts(texts) => Column::Text(texts.iter().collect()),
        Cells::Datums(datums) => Column::Datums(datums.iter().map(StoredDatum::get).collect()),
        Cells::Lists(rows) => {
            let mut lists = Lists::default();
            for items in rows {
                lists.push(items);
            }
            Column::List(lists)
        }
    }
}

fn datums_of(cells: &Cells) -> Option<Datums> {
    match cells {
        Cells::Numbers(numbers) => Some(numbers.iter().copied().map(Datum::Number).collect()),
        Cells::Texts(texts) => {
            Some(texts.iter().map(|text| if text.is_empty() { Datum::Null } else { Datum::Text(text) }).collect())
        }
        Cells::Datums(datums) => Some(datums.iter().map(StoredDatum::get).collect()),
        Cells::Lists(_) => None,
    }
}

fn nulls(kind: Kind, rows: usize) -> Column {
    let empty = Column::new(kind);
    let mut column = Column::new(kind);
    for row in 0..rows {
        column.push_from(&empty, row);
    }
    column
}
