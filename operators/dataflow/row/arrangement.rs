//! Which of a row's cells is which of a job's columns.

use serde::Serialize;

use super::fields::{Fields, field, value_of};
use super::value::Value;
use crate::dataflow::error::BuildError;
use crate::query::{Column, Datum, Kind, places_of};

/// What a caller has said that its rows hold.
#[derive(Clone, Debug)]
pub(crate) enum Declaration {
    Names(Vec<String>),
    Example(Fields),
}

#[derive(Clone, Debug)]
pub(crate) struct Arrangement {
    /// Those that the job reads.
    pub(super) columns: Vec<(String, Kind)>,
    /// For each of those, its place among a row's cells.
    pub(super) places: Vec<usize>,
    /// One for each cell of a row that goes by position. `None` if rows must name their cells.
    pub(super) cell_names: Option<Vec<String>>,
}

impl Declaration {
    pub(crate) fn by_example(record: &impl Serialize) -> Self {
        Self::Example(Fields::of(record))
    }
}

impl Arrangement {
    /// Rows give just these columns, in this order.
    pub(super) fn as_compiled(columns: &[(String, Kind)]) -> Self {
        let names = columns.iter().map(|(name, _)| name.clone()).collect();
        Self { columns: columns.to_vec(), places: (0..columns.len()).collect(), cell_names: Some(names) }
    }

    /// Fails if the declaration lacks one of the columns.
    pub(crate) fn new(columns: &[(String, Kind)], declaration: Option<&Declaration>) -> Result<Self, BuildError> {
        let compiled = Self::as_compiled(columns);
        let about = |name: &String| {
            let name = name.clone();
            |problem| BuildError::Column { name, problem }
        };
        match declaration {
            None => Ok(compiled),
            Some(Declaration::Names(names)) => {
                let places = columns.iter().map(|(name, _)| place_among(name, names).map_err(about(name)));
                Ok(Self { places: places.collect::<Result<_, _>>()?, cell_names: Some(names.clone()), ..compiled })
            }
            Some(Declaration::Example(Fields(example))) => {
                for (name, kind) in columns {
                    check_field(example, name, *kind).map_err(about(name))?;
                }
                Ok(Self { cell_names: None, ..compiled })
            }
        }
    }

    /// Whether a row's cells are just the job's columns, in order.
    pub(in crate::dataflow) fn is_as_compiled(&self) -> bool {
        let width = self.cell_names.as_ref().map(Vec::len);
        width == Some(self.columns.len()) && self.places.iter().copied().eq(0..self.columns.len())
    }

    /// The job's columns, out of some that have names.
    pub(in crate::dataflow) fn pick(&self, named: Vec<(String, Column)>) -> Result<Vec<Column>, String> {
        let (names, given): (Vec<String>, Vec<Column>) = named.into_iter().unzip();
        let pick = |(name, kind): &(String, Kind)| {
            let places = places_of(name, names.iter().map(String::as_str));
            let fitting = places.iter().map(|&place| &given[place]).find(|column| column.holds(*kind));
            fitting.cloned().ok_or_else(|| format!("no column of {} is named {name:?}", kind.plural()))
        };
        self.columns.iter().map(pick).collect()
    }
}

fn place_among(name: &str, declared: &[String]) -> Result<usize, String> {
    match places_of(name, declared.iter().map(String::as_str))[..] {
        [only] => Ok(only),
        [] => Err(format!("it is not among the declared columns, {declared:?}")),
        _ => Err("it is declared more than once".into()),
    }
}

/// An example's text is often empty, which in a row would be NULL, but here shows the field's type.
fn check_field(example: &Result<serde_json::Value, String>, name: &str, kind: Kind) -> Result<(), String> {
    let is_text = example.as_ref().ok().and_then(|example| field(example, name)).is_some_and(|found| found.is_string());
    if is_text && matches!(kind, Kind::Number | Kind::Flag | Kind::Exact | Kind::List) {
        return Err(format!("it is read as {}, but its field holds text", kind.plural()));
    }
    push_field(&mut Column::new(kind), example, name, kind, false)
}

/// Appends a struct's field to a column. `may_lack` says that the struct's kind has it, so that it is NULL if left out.
pub(super) fn push_field(
    column: &mut Column,
    record: &Result<serde_json::Value, String>,
    name: &str,
    kind: Kind,
    may_lack: bool,
) -> Result<(), String> {
    let record = record.as_ref().map_err(String::clone)?;
    let Some(found) = field(record, name).or(may_lack.then_some(&serde_json::Value::Null)) else {
        let known: Vec<&String> = record.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
        return Err(format!("the record has no such field, but has {known:?}"));
    };
    let value = value_of(found, kind).ok_or("the field has parts of its own: name one of them, after a dot")?;
    push(column, &value, kind)
}

/// Appends a cell to a column that holds `kind`.
#[inline(always)]
pub(super) fn push(column: &mut Column, value: &Value, kind: Kind) -> Result<(), String> {
    match (column, value) {
        (Column::Number(numbers), Value::Number(number)) => numbers.push(*number),
        (Column::Text(texts), Value::Text(text)) => texts.push(text),
        (Column::List(lists), Value::List(items)) => lists.push(items),
        (Column::Text(texts), Value::Number(number)) if !number.is_nan() => texts.push(&number.to_string()),
        (Column::Number(numbers), Value::Integer(integer)) => numbers.push(*integer as f64),
        (Column::Text(texts), Value::Integer(integer)) => texts.push(&integer.to_string()),
        (Column::Datums(datums), Value::Number(number)) => datums.push(Datum::Number(*number)),
        (Column::Datums(datums), Value::Integer(integer)) => datums.push(Datum::Integer(*integer)),
        (Column::Datums(datums), Value::Time(nanos)) => datums.push(Datum::Time(*nanos)),
        (Column::Datums(datums), Value::Text(text)) if text.is_empty() => datums.push(Datum::Null),
        (Column::Datums(datums), Value::Text(text)) => datums.push(Datum::Text(text)),
        (column, Value::Number(number)) if number.is_nan() => column.push_from(&Column::Number(Vec::new()), 0),
        (column, Value::Text(text)) if text.is_empty() => column.push_from(&Column::Number(Vec::new()), 0),
        _ => return Err(unfit(value, kind)),
    }
    Ok(())
}

#[cold]
fn unfit(value: &Value, kind: Kind) -> String {
    let given = match value {
        Value::Text(text) => format!("the text {:?}", text.chars().take(60).collect::<String>()),
        Value::Number(_) | Value::Integer(_) => "a number".to_owned(),
        Value::List(_) => "a list".to_owned(),
        Value::Time(_) => "a time".to_owned(),
    };
    format!("it is read as {}, but is given {given}", kind.plural())
}
