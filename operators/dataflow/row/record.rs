//! What a caller says of each record.

use std::ops::ControlFlow;

use serde::Serialize;

use super::fields::Fields;
use super::value::Values;
use crate::Tick;
use crate::job::{IntoLabel, Label};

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
    pub(super) site: S,
    pub(super) values: V,
    pub(super) key: Option<K>,
    pub(super) tick: Option<Tick>,
}

impl<S: IntoLabel, V: Values> Row<S, V> {
    /// A row with no key, whose tick is its record's timestamp.
    #[inline(always)]
    pub fn new(site: S, values: V) -> Self {
        Self::reading(site, values)
    }
}

impl<S: IntoLabel> Row<S, Fields> {
    /// The same, with a struct's fields as its cells. They go by name, so their order is of no account, and those that
    /// no rule reads are passed over. It costs more for each row than an array does.
    ///
    /// [`MonitorBuilder::columns_of`](crate::MonitorBuilder::columns_of) has an example, and checks the names early.
    pub fn of(site: S, record: &impl Serialize) -> Self {
        Self::reading(site, Fields::of(record))
    }
}

impl<S: IntoLabel, V> Row<S, V> {
    /// A row for [a synopsis of your own](crate::dataflow::sketch::OwnSynopsis), which gets `reading` as it is.
    #[inline(always)]
    pub fn reading(site: S, reading: V) -> Self {
        Self { site, values: reading, key: None, tick: None }
    }

    /// Gives it a key, as a [`keyed`](crate::MonitorBuilder::keyed) monitor needs. To a
    /// [`grouped`](crate::MonitorBuilder::grouped) one, the empty text is NULL.
    #[inline(always)]
    pub fn keyed<K: IntoLabel>(self, key: K) -> Row<S, V, K> {
        Row { site: self.site, values: self.values, key: Some(key), tick: self.tick }
    }
}

impl<S, V, K> Row<S, V, K> {
    /// Gives it a tick of its own, which must not be before its record's timestamp. One timestamp for many ticks is
    /// much cheaper than a timestamp for each.
    #[inline(always)]
    pub fn at(self, tick: Tick) -> Self {
        Self { tick: Some(tick), ..self }
    }

    pub(in crate::dataflow) fn map_site<T>(self, rename: impl FnOnce(S) -> T) -> Row<T, V, K> {
        Row { site: rename(self.site), values: self.values, key: self.key, tick: self.tick }
    }

    pub(in crate::dataflow) fn tick_or(&self, timestamp: Tick) -> Tick {
        self.tick.unwrap_or(timestamp)
    }
}

mod sealed {
    pub trait Sealed {}
}

/// What an operator's closure makes of a record: a [`Row`], or a `ControlFlow` of one.
///
/// A `Break` on any worker halts the whole job, as [`Batch::halt`](crate::Batch::halt) does: it answers the ticks that
/// the input's frontier has passed, gives a snapshot if snapshots were asked for, and finishes. Closing the input instead
/// would answer the last tick as if it had all its rows. The [front page](crate#stopping-and-resuming) has an example.
pub trait IntoRow: sealed::Sealed {
    /// What names the row's site.
    type Site: Label;
    /// The row's cells, or its reading.
    type Cells;
    /// What names its key.
    type Key: Label;

    /// `None` for a halt.
    fn into_row(self) -> Option<Row<Self::Site, Self::Cells, Self::Key>>;
}

impl<S, V, K> sealed::Sealed for Row<S, V, K> {}

impl<S: IntoLabel, V, K: IntoLabel> IntoRow for Row<S, V, K> {
    type Site = S::Label;
    type Cells = V;
    type Key = K::Label;

    #[inline(always)]
    fn into_row(self) -> Option<Row<S::Label, V, K::Label>> {
        let Self { site, values, key, tick } = self;
        Some(Row { site: site.into_label(), values, key: key.map(K::into_label), tick })
    }
}

impl<R> sealed::Sealed for ControlFlow<(), R> {}

impl<R: IntoRow> IntoRow for ControlFlow<(), R> {
    type Site = R::Site;
    type Cells = R::Cells;
    type Key = R::Key;

    #[inline(always)]
    fn into_row(self) -> Option<Row<R::Site, R::Cells, R::Key>> {
        self.continue_value()?.into_row()
    }
}
