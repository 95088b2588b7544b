//! Finding an array by its name, inside structs, lists and maps too.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, Int32Type, Int64Type, RunEndIndexType};
use arrow_array::{Array, ArrayRef, OffsetSizeTrait, RecordBatch, UInt64Array};
use arrow_schema::{DataType, Fields};

use super::cell::texts;
use super::error::ColumnError;
use crate::query::places_of;

/// The array that a rule means by `name`, with one cell for each row, and with no dictionary or runs to undo.
///
/// A name matches exactly, or else but for case and outer spaces. `story.text` is a struct's field, `scores.0` a list's
/// first item, and `labels.job` a map's value. Where the struct, list or map is NULL or has no such part, so is the cell.
///
/// ```
/// use std::sync::Arc;
///
/// use geomon::dataflow::arrow::arrow_array::{ArrayRef, Float64Array, RecordBatch, StructArray};
/// use geomon::dataflow::arrow::find;
///
/// let loads: ArrayRef = Arc::new(Float64Array::from(vec![0.5, 0.75]));
/// let cpu: ArrayRef = Arc::new(StructArray::try_from(vec![("load", loads.clone())])?);
/// let batch = RecordBatch::try_from_iter([("cpu", cpu)])?;
/// assert_eq!(&find(&batch, "cpu.load")?, &loads);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn find(batch: &RecordBatch, name: &str) -> Result<ArrayRef, ColumnError> {
    among(batch.schema_ref().fields(), batch.columns(), name)
}

/// A field's own name may hold dots, so the path is tried whole and then cut at each.
fn among(fields: &Fields, arrays: &[ArrayRef], path: &str) -> Result<ArrayRef, ColumnError> {
    let named = |name: &str| match places_of(name, fields.iter().map(|field| field.name().as_str()))[..] {
        [] => Err(ColumnError::Missing),
        [place] => plain(&arrays[place]),
        _ => Err(ColumnError::Repeated),
    };
    let mut found = named(path);
    for (dot, _) in path.match_indices('.') {
        if matches!(found, Err(ColumnError::Missing)) {
            found = named(&path[..dot]).and_then(|outer| inside(&outer, &path[dot + 1..]));
        }
    }
    found
}

fn inside(outer: &ArrayRef, path: &str) -> Result<ArrayRef, ColumnError> {
    if let Some(structs) = outer.as_struct_opt() {
        let field = among(structs.fields(), structs.columns(), path)?;
        if structs.null_count() == 0 {
            return Ok(field);
        }
        return pick(&field, (0..structs.len()).map(|row| structs.is_valid(row).then_some(row)));
    }
    if let Some(maps) = outer.as_map_opt() {
        let spans = spans_between(maps, maps.value_offsets());
        let keys = texts(&pick(maps.keys(), spans.iter().cloned().flatten().map(Some))?)?;
        let mut keys = keys.iter();
        let entry_of = |span: Range<usize>| span.zip(keys.by_ref()).filter(|(_, key)| *key == path).last();
        return pick(maps.values(), spans.into_iter().map(entry_of).map(|entry| Some(entry?.0)));
    }
    let Items { values, spans } = Items::of(outer).ok_or(ColumnError::Missing)?;
    let (step, rest) = path.split_once('.').map_or((path, None), |(step, rest)| (step, Some(rest)));
    let place: usize = step.parse().map_err(|_| ColumnError::Missing)?;
    let items = pick(values, spans.into_iter().map(|mut span| span.nth(place)))?;
    rest.map_or(Ok(items.clone()), |rest| inside(&items, rest))
}

/// The items of a column of lists, in any of Arrow's layouts.
pub(super) struct Items<'a> {
    pub values: &'a ArrayRef,
    /// Each row's places among the values. That of a NULL list is empty.
    pub spans: Vec<Range<usize>>,
}

impl<'a> Items<'a> {
    pub(super) fn of(array: &'a dyn Array) -> Option<Self> {
        match array.data_type() {
            DataType::List(_) => Self::of_lists::<i32>(array),
            DataType::LargeList(_) => Self::of_lists::<i64>(array),
            DataType::ListView(_) => Self::of_views::<i32>(array),
            DataType::LargeListView(_) => Self::of_views::<i64>(array),
            _ => {
                let lists = array.as_fixed_size_list_opt()?;
                let length = lists.value_length() as usize;
                Some(Self { values: lists.values(), spans: spans(lists, |row| row * length..(row + 1) * length) })
            }
        }
    }

    fn of_lists<O: OffsetSizeTrait>(array: &'a dyn Array) -> Option<Self> {
        let lists = array.as_list_opt::<O>()?;
        Some(Self { values: lists.values(), spans: spans_between(lists, lists.value_offsets()) })
    }

    fn of_views<O: OffsetSizeTrait>(array: &'a dyn Array) -> Option<Self> {
        let views = array.as_list_view_opt::<O>()?;
        let span_of = |row: usize| {
            let start = views.value_offset(row).as_usize();
            start..start + views.value_size(row).as_usize()
        };
        Some(Self { values: views.values(), spans: spans(views, span_of) })
    }

    /// Every row's items, one row after another.
    pub(super) fn flat(&self) -> Result<ArrayRef, ColumnError> {
        pick(self.values, self.spans.iter().cloned().flatten().map(Some))
    }
}

fn spans_between<O: OffsetSizeTrait>(array: &dyn Array, offsets: &[O]) -> Vec<Range<usize>> {
    spans(array, |row| offsets[row].as_usize()..offsets[row + 1].as_usize())
}

fn spans(array: &dyn Array, span_of: impl Fn(usize) -> Range<usize>) -> Vec<Range<usize>> {
    (0..array.len()).map(|row| if array.is_valid(row) { span_of(row) } else { 0..0 }).collect()
}

/// The values at these places, and NULL for none.
fn pick(values: &ArrayRef, places: impl Iterator<Item = Option<usize>>) -> Result<ArrayRef, ColumnError> {
    let places: UInt64Array = places.map(|place| place.map(|place| place as u64)).collect();
    plain(&take(values, &places)?)
}

fn take(values: &dyn Array, places: &dyn Array) -> Result<ArrayRef, ColumnError> {
    arrow_select::take::take(values, places, None).map_err(ColumnError::damaged)
}

/// Undoes dictionaries and runs.
pub(super) fn plain(array: &dyn Array) -> Result<ArrayRef, ColumnError> {
    if let Some(dictionary) = array.as_any_dictionary_opt() {
        return plain(&take(dictionary.values(), dictionary.keys())?);
    }
    let unrolled =
        unroll::<Int16Type>(array).or_else(|| unroll::<Int32Type>(array)).or_else(|| unroll::<Int64Type>(array));
    unrolled.unwrap_or_else(|| Ok(array.slice(0, array.len())))
}

fn unroll<R: RunEndIndexType>(array: &dyn Array) -> Option<Result<ArrayRef, ColumnError>> {
    let runs = array.as_run_opt::<R>()?;
    Some(pick(runs.values(), (0..runs.len()).map(|row| Some(runs.get_physical_index(row)))))
}
