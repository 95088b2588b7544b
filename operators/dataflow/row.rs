//! One record as a monitor sees it.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::Tick;
use crate::job::{Batch, Label, Labels, MonitorError, Name, check_tick};
use crate::protocol::SiteTable;
use crate::query::{Column, Datum, Kind, LARGEST};

/// One cell of a row. NaN, the empty text and `None` are NULL.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// For a column that is read as a number or a condition. Where text is wanted, it is its decimal form.
    Number(f64),
    /// For a column that is read as text.
    Text(Cow<'static, str>),
    /// For the first argument of `list_contains`.
    List(Vec<String>),
    /// A whole number, which is not rounded in a column that is read as [`Kind::Exact`] or [`Kind::Any`].
    Integer(i128),
    /// Nanoseconds since the start of 1970 in UTC, for a column that is read as [`Kind::Time`] or [`Kind::Any`].
    Time(i128),
}

macro_rules! values {
    ($($kind:ty => |$value:ident| $made:expr),*) => {$(
        impl From<$kind> for Value {
            fn from($value: $kind) -> Self {
                $made
            }
        }
    )*};
}
values!(
    f64 => |number| Self::Number(number),
    i32 => |number| Self::Number(number.into()),
    u32 => |number| Self::Number(number.into()),
    bool => |truth| Self::Number(truth.into()),
    &'static str => |text| Self::Text(text.into()),
    String => |text| Self::Text(text.into()),
    Vec<String> => |items| Self::List(items)
);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Number(f64::NAN), Into::into)
    }
}

mod sealed {
    pub trait Cells {
        fn numbers(&self) -> &[f64];
        fn mixed(&self) -> &[super::Value];
    }
}

/// A row's cells, in the order of the monitor's [`columns`](crate::Monitor::columns): an array or a `Vec`, of `f64`
/// or of [`Value`].
pub trait Values: sealed::Cells {}

macro_rules! cells {
    ($([$($generics:tt)*] $kind:ty => $own:ident $cell:ty, $other:ident $absent:ty;)*) => {$(
        impl<$($generics)*> Values for $kind {}
        impl<$($generics)*> sealed::Cells for $kind {
            #[inline(always)]
            fn $own(&self) -> &[$cell] {
                self
            }
            #[inline(always)]
            fn $other(&self) -> &[$absent] {
                &[]
            }
        }
    )*};
}
cells! {
    [const N: usize] [f64; N] => numbers f64, mixed Value;
    [] Vec<f64> => numbers f64, mixed Value;
    [const N: usize] [Value; N] => mixed Value, numbers f64;
    [] Vec<Value> => mixed Value, numbers f64;
}

/// A record's site and cells, and perhaps its tick and key.
///
/// ```
/// use geomon::{Row, Value};
///
/// let numbers = Row::new("JFK", [12.0, f64::NAN]).at(1_357_035_300);
/// let mixed = Row::new(3, [Value::from("10.0.0.7"), 1500.into()]).keyed("tcp");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Row<S, V, K = u64> {
    site: S,
    values: V,
    key: Option<K>,
    tick: Option<Tick>,
}

impl<S: Label, V: Values> Row<S, V> {
    /// A row with no key, whose tick is its record's timestamp.
    #[inline(always)]
    pub fn new(site: S, values: V) -> Self {
        Self { site, values, key: None, tick: None }
    }

    /// Gives it a key, as a [`keyed`](crate::MonitorBuilder::keyed) monitor needs. To a
    /// [`grouped`](crate::MonitorBuilder::grouped) one, the empty text is NULL.
    #[inline(always)]
    pub fn keyed<K: Label>(self, key: K) -> Row<S, V, K> {
        Row { site: self.site, values: self.values, key: Some(key), tick: self.tick }
    }
}

impl<S: Label, V: Values, K: Label> Row<S, V, K> {
    /// Gives it a tick of its own, which must not be before its record's timestamp. One timestamp for many ticks is
    /// much cheaper than a timestamp for each.
    #[inline(always)]
    pub fn at(self, tick: Tick) -> Self {
        Self { tick: Some(tick), ..self }
    }

    pub(super) fn map_site<T>(self, rename: impl FnOnce(S) -> T) -> Row<T, V, K> {
        Row { site: rename(self.site), values: self.values, key: self.key, tick: self.tick }
    }

    /// Goes straight into its site's log, for a job that only sums its `width` columns. Its tick may not be before `floor`.
    #[inline(always)]
    pub(super) fn enter_plain(
        self,
        table: &mut SiteTable,
        width: usize,
        timestamp: Tick,
        floor: Tick,
    ) -> Result<(), MonitorError> {
        // Taken apart, and with no call on the way, the values can stay in registers.
        let Self { site, values, key, tick } = self;
        let tick = check_tick(tick.unwrap_or(timestamp), floor)?;
        let numbers = values.numbers();
        if key.is_none()
            && is_plain(numbers, width)
            && let Some(log) = table.recent_log(site.id()).filter(|log| log.has_room(1 + numbers.len()))
        {
            log.push_plain(tick, numbers);
            return Ok(());
        }
        Self { site, values, key, tick: Some(tick) }.enter_with_care(table, tick)
    }

    #[cold]
    #[inline(never)]
    fn enter_with_care(self, table: &mut SiteTable, tick: Tick) -> Result<(), MonitorError> {
        let columns = &table.run.job.plan.columns;
        let numbers = self.values.numbers();
        if !is_plain(numbers, columns.len()) {
            let alone = batch(columns, std::iter::once(self), tick);
            return table.enter(&alone, tick);
        }
        let place = table.place(self.key.as_ref(), &self.site)?;
        table.log_at(place).push_plain(tick, numbers);
        Ok(())
    }
}

/// Whether there are so many numbers, none of them NULL or too large.
#[inline(always)]
fn is_plain(numbers: &[f64], width: usize) -> bool {
    numbers.len() == width && total_size(numbers) <= LARGEST
}

/// NaN if any number is NULL. Adding two at a time keeps the chain of additions short.
#[inline(always)]
fn total_size(numbers: &[f64]) -> f64 {
    let (pairs, odd) = numbers.as_chunks::<2>();
    let sizes = pairs.iter().map(|pair| pair.map(f64::abs)).reduce(|a, b| [a[0] + b[0], a[1] + b[1]]);
    odd.iter().fold(sizes.map_or(0.0, |[a, b]| a + b), |total, last| total + last.abs())
}

/// Gives each label of a column a code, so that its text is made once.
#[derive(Default)]
struct Coder {
    codes: Vec<u32>,
    names: Vec<Name>,
    known: HashMap<u64, u32, foldhash::fast::RandomState>,
}

impl Coder {
    #[inline]
    fn push(&mut self, label: &impl Label) {
        self.codes.push(*self.known.entry(label.id()).or_insert_with(|| {
            self.names.push(Name::of(label));
            self.names.len() as u32 - 1
        }));
    }

    fn finish(self) -> Labels {
        Labels::coded(self.codes, &self.names)
    }
}

/// A cell of the wrong kind, or a row of the wrong length, leaves the columns uneven, which the monitor refuses.
pub(super) fn batch<S: Label, V: Values, K: Label>(
    columns: &[(String, Kind)],
    rows: impl Iterator<Item = Row<S, V, K>>,
    timestamp: Tick,
) -> Batch {
    let mut table: Vec<Column> = columns.iter().map(|&(_, kind)| Column::new(kind)).collect();
    let mut ticks = Vec::new();
    let mut sites = Coder::default();
    let mut keys = Coder::default();
    let mut is_even = true;
    for row in rows {
        ticks.push(row.tick.unwrap_or(timestamp));
        sites.push(&row.site);
        if let Some(key) = &row.key {
            keys.push(key);
        }
        // A row has cells of just one of these two sorts.
        let numbers = row.values.numbers();
        let mixed = row.values.mixed();
        is_even &= numbers.len() + mixed.len() == table.len();
        for (column, &number) in table.iter_mut().zip(numbers) {
            push(column, &Value::Number(number));
        }
        for (column, value) in table.iter_mut().zip(mixed) {
            push(column, value);
        }
    }
    if !is_even {
        table.push(Column::Number(Vec::new()));
    }
    let batch = Batch::new(ticks, sites.finish(), table);
    if keys.codes.is_empty() { batch } else { batch.keyed(keys.finish()) }
}

#[inline(always)]
fn push(column: &mut Column, value: &Value) {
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
        _ => {}
    }
}
