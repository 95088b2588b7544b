//! From an Arrow array to a column of the kind that a rule needs.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_schema::DataType;

use super::cell::{Cell, Class, FIRST_ROUNDED, for_each_cell, texts};
use super::error::ColumnError;
use super::reach::{Items, plain};
use crate::query::{Column, Datum, Datums, Kind, Lists};

/// An array's cells as a column that holds `kind`. Its type alone decides whether they can be.
///
/// | Kind | From |
/// |---|---|
/// | `Number`, `Flag`, `Exact` | Integers, floats, decimals, booleans as 0 and 1, and durations as seconds |
/// | `Time` | Dates, and timestamps of any unit. One that names no zone is in UTC. |
/// | `Text` | Any single value, as a CSV file would have it. Sixteen fixed bytes are a UUID. |
/// | `Any` | Any single value: a number or a time if it is one, and otherwise its text |
/// | `List` | Lists of single values, each as its text. Items that are NULL or empty are left out. |
///
/// ```
/// use geomon::dataflow::arrow::{arrow_array::Decimal128Array, column};
/// use geomon::{Column, Kind};
///
/// let prices = Decimal128Array::from(vec![1250, -5]).with_precision_and_scale(9, 2)?;
/// assert_eq!(column(&prices, Kind::Number)?, Column::Number(vec![12.5, -0.05]));
/// assert_eq!(column(&prices, Kind::Text)?, Column::Text(["12.50", "-0.05"].into_iter().collect()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn column(array: &dyn Array, kind: Kind) -> Result<Column, ColumnError> {
    let array = plain(array)?;
    match (kind, Class::of(array.data_type())) {
        (Kind::Text, _) => texts(&array).map(Column::Text),
        (Kind::List, _) => lists(&array).map(Column::List),
        (Kind::Number | Kind::Flag, Class::Numbers | Class::Nothing) => numbers(&array).map(Column::Number),
        (Kind::Any, _) | (Kind::Exact, Class::Numbers) | (Kind::Time, Class::Times) | (_, Class::Nothing) => {
            datums(&array).map(Column::Datums)
        }
        _ => Err(ColumnError::WrongType { found: array.data_type().clone(), needed: kind }),
    }
}

fn numbers(array: &dyn Array) -> Result<Vec<f64>, ColumnError> {
    match array.data_type() {
        DataType::Float64 => Ok(in_bulk::<Float64Type>(array, |number| number)),
        DataType::Float32 => Ok(in_bulk::<Float32Type>(array, f64::from)),
        DataType::Int64 => Ok(in_bulk::<Int64Type>(array, |integer| integer as f64)),
        DataType::Int32 => Ok(in_bulk::<Int32Type>(array, f64::from)),
        _ => numbers_by_cell(array),
    }
}

/// The plain twin of `in_bulk`, which serves only the commonest types.
pub(super) fn numbers_by_cell(array: &dyn Array) -> Result<Vec<f64>, ColumnError> {
    let mut numbers = Vec::with_capacity(array.len());
    for_each_cell(array, Kind::Number, &mut |cell| numbers.push(cell.number()))?;
    Ok(numbers)
}

fn in_bulk<T: ArrowPrimitiveType>(array: &dyn Array, widen: impl Fn(T::Native) -> f64) -> Vec<f64> {
    let mut numbers: Vec<f64> = array.as_primitive::<T>().values().iter().map(|&value| widen(value)).collect();
    if let Some(validity) = array.nulls() {
        for row in (!validity.inner()).set_indices() {
            numbers[row] = f64::NAN;
        }
    }
    numbers
}

fn datums(array: &dyn Array) -> Result<Datums, ColumnError> {
    let mut datums = Datums::default();
    for_each_cell(array, Kind::Any, &mut |cell| match cell {
        Cell::Null | Cell::Text("") | Cell::Bytes([]) => datums.push(Datum::Null),
        Cell::Text(text) => datums.push(Datum::Text(text)),
        Cell::Bytes(_) | Cell::TimeOfDay(_) => datums.push(Datum::Text(&cell.to_string())),
        Cell::Instant(nanos) | Cell::Local(nanos) | Cell::Date(nanos) => datums.push(Datum::Time(nanos)),
        _ => datums.push(unrounded(cell)),
    })?;
    Ok(datums)
}

fn unrounded(cell: Cell) -> Datum<'static> {
    let number = cell.number();
    let may_be_rounded = number.abs() >= FIRST_ROUNDED as f64;
    may_be_rounded.then(|| cell.whole()).flatten().map_or(Datum::Number(number), Datum::Integer)
}

fn lists(array: &dyn Array) -> Result<Lists, ColumnError> {
    let wrong_type = || ColumnError::WrongType { found: array.data_type().clone(), needed: Kind::List };
    let mut lists = Lists::default();
    if array.data_type().is_null() {
        (0..array.len()).for_each(|_| lists.push([""; 0]));
        return Ok(lists);
    }
    let items = Items::of(array).ok_or_else(wrong_type)?;
    let texts = texts(&items.flat()?)?;
    let mut texts = texts.iter();
    for span in &items.spans {
        lists.push(texts.by_ref().take(span.len()).filter(|item| !item.is_empty()));
    }
    Ok(lists)
}
