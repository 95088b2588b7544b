//! A row as it is shipped. Every strategy ships it in just this way, so no other can be dearer by its encoding.

use std::collections::HashMap;
use std::ops::{Add, Range, Sub};

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::bits::{Reader, Writer};
use super::record::Kind;
use super::vector::{read_double, write_double};
use crate::Tick;
use crate::geometry::{Exact, Term};
use crate::job::{LINGER, Settings};
use crate::query::{NO_ITEM, Plan, are_small_integers};
use crate::window::Log;

/// The greatest power of two that a row's weight can be.
const HEAVIEST: u64 = 31;

/// How one of a row's terms gets across.
#[derive(Clone, Copy, Debug)]
enum Field {
    /// In one bit.
    Count,
    /// A pane's count.
    Tally,
    Value,
    /// These two are not sent. They follow from the terms at earlier places.
    Product {
        count: usize,
        a: usize,
        b: usize,
    },
    Repeat(usize),
}

/// How one job's rows are sent.
#[derive(Debug)]
pub(crate) struct RowFormat {
    /// For each of a row's terms.
    fields: Vec<Field>,
    /// The places of the terms that are sent as counts, and as values.
    counts: Vec<usize>,
    values: Vec<usize>,
    slots: usize,
    /// A row has a count and one value, and nothing else.
    has_lone_values: bool,
    /// A row's tick matters even once it is past.
    is_timed: bool,
    /// The rows are those of panes, which have either terms, or items and their count.
    is_summed: bool,
    /// After so long without a row, a site may have been forgotten.
    pause: Tick,
    /// It has no rows.
    blank: Log,
}

/// When a row came.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Arrival {
    pub(crate) tick: Tick,
    /// The tick of what its site sent last. `None` if the hub may not know that, so that the row has its whole tick.
    pub(crate) previous: Option<Tick>,
}

/// What some rows take to send.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RowSize {
    /// In a message each.
    pub(crate) bytes: u64,
    /// In one message with others of their window.
    pub(crate) packed_bits: u64,
}

impl Add for RowSize {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, packed_bits: self.packed_bits + other.packed_bits }
    }
}

impl Sub for RowSize {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { bytes: self.bytes - other.bytes, packed_bits: self.packed_bits - other.packed_bits }
    }
}

impl RowFormat {
    pub(crate) fn new(plan: &Plan, settings: &Settings) -> Self {
        let fields = fields_of(plan);
        let places_of = |wanted: fn(Field) -> bool| (0..fields.len()).filter(|&place| wanted(fields[place])).collect();
        let mut blank = Log::new(plan, 0);
        blank.is_whole = !plan.is_summed;
        Self {
            counts: places_of(|field| matches!(field, Field::Count)),
            values: places_of(|field| matches!(field, Field::Value)),
            has_lone_values: matches!(fields[..], [Field::Count, Field::Value]) && plan.widths().1 == 0,
            fields,
            slots: plan.widths().1,
            is_timed: settings.horizon.is_timed,
            is_summed: plan.is_summed,
            pause: settings.spans_after(0, LINGER - 1),
            blank,
        }
    }

    /// A log to read rows into.
    pub(crate) fn empty_log(&self) -> Log {
        self.blank.clone()
    }

    /// The tick from which a row *opens*, if its site's last was at `last_row`: the site may have been forgotten, at
    /// the end of any epoch, and so joins anew.
    #[inline]
    pub(crate) fn opens_from(&self, last_row: Tick) -> Tick {
        last_row.saturating_add(self.pause)
    }

    /// Whether a row opens, if its site's last one was at `last_row`, or if it had none.
    #[inline]
    pub(crate) fn opens(&self, tick: Tick, last_row: Option<Tick>) -> bool {
        last_row.is_none_or(|last| tick >= self.opens_from(last))
    }

    /// The arrival of a site's first row in an epoch. Any later one is counted from the one before it.
    #[inline]
    pub(crate) fn first_arrival(&self, tick: Tick, last_row: Option<Tick>) -> Arrival {
        Arrival { tick, previous: last_row.filter(|_| !self.opens(tick, last_row)) }
    }

    /// Appends one of a log's rows.
    #[inline]
    pub(crate) fn encode(&self, log: &Log, row: u64, arrival: Arrival, bytes: &mut Vec<u8>) {
        match self.lone_value(log, row).filter(|_| arrival.previous.is_some()) {
            Some(value) => encode_lone_value(arrival.gap(), value, bytes),
            None => self.encode_any(log, row, arrival, bytes),
        }
    }

    /// The commonest row is one copy of one value. It has short cuts, which skip the loops over its cells.
    #[inline(always)]
    fn lone_value(&self, log: &Log, row: u64) -> Option<f64> {
        if self.has_lone_values
            && let [1.0, value] = *log.terms(row)
        {
            Some(value)
        } else {
            None
        }
    }

    pub(super) fn encode_any(&self, log: &Log, row: u64, arrival: Arrival, bytes: &mut Vec<u8>) {
        let out = &mut Writer::new(bytes);
        let weight = self.weight(log, row);
        let kind = arrival.kind(weight);
        kind.write(out);
        if kind == Kind::WeightedRow {
            out.flag(arrival.previous.is_none());
            out.flag(weight < 0);
            out.small(weight.unsigned_abs().ilog2().into());
        }
        out.round(arrival.gap());
        self.write_cells(out, log, row);
    }

    /// Adds the first row of `bytes` to a log, and moves past it. `previous` is the tick of what its site sent last.
    #[inline]
    pub(crate) fn decode(&self, previous: Option<Tick>, bytes: &mut &[u8], log: &mut Log) -> Option<Arrival> {
        let lone =
            previous.filter(|_| self.has_lone_values).and_then(|previous| decode_lone_value(previous, bytes, log));
        lone.or_else(|| self.decode_any(previous, bytes, log))
    }

    pub(super) fn decode_any(&self, previous: Option<Tick>, bytes: &mut &[u8], log: &mut Log) -> Option<Arrival> {
        let from = &mut Reader::new(bytes);
        let mut is_dated = false;
        let mut weight = 1;
        match Kind::read(from)? {
            Kind::Row => {}
            Kind::DatedRow => is_dated = true,
            Kind::WeightedRow => {
                is_dated = from.flag()?;
                let sign = if from.flag()? { -1 } else { 1 };
                weight = sign << from.small().filter(|&power| power <= HEAVIEST)?;
            }
            Kind::Report | Kind::UnusualReport => return None,
        }
        let previous = if is_dated { None } else { Some(previous?) };
        let tick = from.round()?.checked_add(previous.unwrap_or(0))?;
        self.read_cells(from, tick, weight, log)?;
        *bytes = from.rest();
        Some(Arrival { tick, previous })
    }

    /// What [`Self::encode`] gives for a row, and what it adds to [`Self::write_window`], without doing either.
    #[inline]
    pub(crate) fn size(&self, log: &Log, row: u64, arrival: Arrival) -> RowSize {
        let (cells, weight) = match self.lone_value(log, row) {
            Some(value) => (1 + value_bits(value), 1),
            None => (self.cell_bits(log, row), self.weight(log, row)),
        };
        let kind = arrival.kind(weight);
        let mut head = u64::from(kind.code().1);
        if kind == Kind::WeightedRow {
            head += 2 + small_bits(weight.unsigned_abs().ilog2().into());
        }
        let gap = round_bits(arrival.gap());
        RowSize { bytes: (head + gap + cells).div_ceil(8), packed_bits: cells + if self.is_timed { gap } else { 0 } }
    }

    #[inline]
    fn cell_bits(&self, log: &Log, row: u64) -> u64 {
        if self.is_summed {
            // Panes are few enough to be measured by writing them.
            let mut bytes = Vec::new();
            let out = &mut Writer::new(&mut bytes);
            self.write_cells(out, log, row);
            return out.written();
        }
        let terms = log.terms(row);
        let values: u64 = self.values.iter().map(|&place| value_bits(terms[place])).sum();
        let items: u64 = log.items(row)[..self.slots].iter().map(|item| wide_bits(item.wrapping_add(1))).sum();
        self.counts.len() as u64 + values + items
    }

    /// Writes rows of weight 1 that came up to the tick `now`, with their ticks only if those still matter.
    pub(super) fn write_window(&self, out: &mut Writer, log: &Log, now: Tick) {
        let rows: Range<u64> = log.held();
        out.small(rows.end - rows.start);
        for row in rows.clone() {
            debug_assert_eq!(self.weight(log, row), 1, "only rows with no window have weights");
            if self.is_timed {
                out.round(if row == rows.start { now - log.tick(row) } else { log.tick(row) - log.tick(row - 1) });
            }
            self.write_cells(out, log, row);
        }
    }

    /// Rows whose ticks were not sent get the tick `now`.
    pub(super) fn read_window(&self, from: &mut Reader, now: Tick) -> Option<Log> {
        let mut log = self.empty_log();
        let mut tick = now;
        for row in 0..from.length()? {
            if self.is_timed {
                let gap = from.round()?;
                tick = if row == 0 { now.checked_sub(gap)? } else { tick.checked_add(gap).filter(|&at| at <= now)? };
            }
            self.read_cells(from, tick, 1, &mut log)?;
        }
        Some(log)
    }

    /// How many copies a row stands for, which is a power of two or its negative. Its terms are multiplied by that.
    #[inline]
    fn weight(&self, log: &Log, row: u64) -> i64 {
        if self.is_summed {
            return 1;
        }
        if let Some(&weight) = log.items(row).last() {
            return weight as i64;
        }
        let terms = log.terms(row);
        self.counts.iter().map(|&place| terms[place]).find(|&count| count != 0.0).map_or(1, |count| count as i64)
    }

    #[inline(always)]
    fn write_cells(&self, out: &mut Writer, log: &Log, row: u64) {
        let items = &log.items(row)[..self.slots];
        if !self.is_summed {
            self.write_terms(out, log, row);
            write_items(out, items);
        } else if self.slots > 0 && out.flag(items.iter().any(|&item| item != NO_ITEM)) {
            write_items(out, items);
            out.wide(log.items(row)[self.slots] - 1);
        } else {
            self.write_terms(out, log, row);
        }
    }

    #[inline(always)]
    fn write_terms(&self, out: &mut Writer, log: &Log, row: u64) {
        for (field, &term) in self.fields.iter().zip(log.terms(row)) {
            match field {
                Field::Count => out.bits((term != 0.0).into(), 1),
                Field::Tally => out.wide(term as u64),
                Field::Value => write_double(out, term),
                Field::Product { .. } | Field::Repeat(_) => {}
            }
        }
    }

    #[inline(always)]
    fn read_cells(&self, from: &mut Reader, tick: Tick, mut weight: i64, log: &mut Log) -> Option<()> {
        let mut terms: SmallVec<[f64; 8]> = filled(0.0, self.fields.len());
        let mut items: SmallVec<[u64; 8]> = filled(NO_ITEM, self.slots);
        if !self.is_summed {
            self.read_terms(from, weight, &mut terms)?;
            read_items(from, &mut items)?;
        } else if self.slots > 0 && from.flag()? {
            read_items(from, &mut items)?;
            weight = i32::try_from(from.wide()?).ok()?.checked_add(1)?.into();
        } else {
            self.read_terms(from, weight, &mut terms)?;
        }
        let terms = &terms[..];
        let is_small = |&place: &usize| are_small_integers(&[terms[place]]);
        log.is_whole = log.is_whole && !self.is_summed && weight.abs() == 1 && self.values.iter().all(is_small);
        log.push(tick, terms, &items, weight);
        Some(())
    }

    #[inline(always)]
    fn read_terms(&self, from: &mut Reader, weight: i64, terms: &mut [f64]) -> Option<()> {
        for (place, &field) in self.fields.iter().enumerate() {
            terms[place] = match field {
                Field::Count if from.flag()? => weight as f64,
                Field::Count => 0.0,
                Field::Tally => from.wide()? as f64,
                Field::Value => read_double(from)?,
                Field::Product { count, .. } if terms[count] == 0.0 => 0.0,
                Field::Product { count, a, b } => terms[a] * (terms[b] / terms[count]),
                Field::Repeat(first) => terms[first],
            };
        }
        Some(())
    }
}

fn encode_lone_value(gap: u64, value: f64, bytes: &mut Vec<u8>) {
    let out = &mut Writer::new(bytes);
    Kind::Row.write(out);
    out.round(gap);
    out.flag(true);
    write_double(out, value);
}

/// `None`, with nothing done, for any other row.
#[inline(always)]
fn decode_lone_value(previous: Tick, bytes: &mut &[u8], log: &mut Log) -> Option<Arrival> {
    let from = &mut Reader::new(bytes);
    Kind::read(from).filter(|&kind| kind == Kind::Row)?;
    let tick = from.round()?.checked_add(previous)?;
    from.flag().filter(|&is_counted| is_counted)?;
    let value = read_double(from)?;
    log.is_whole &= are_small_integers(&[value]);
    log.push_sums(tick, &[1.0, value]);
    *bytes = from.rest();
    Some(Arrival { tick, previous: Some(previous) })
}

/// As `smallvec!`, which goes item by item.
#[inline(always)]
fn filled<T: Copy>(value: T, count: usize) -> SmallVec<[T; 8]> {
    if count <= 8 { SmallVec::from_buf_and_len([value; 8], count) } else { smallvec![value; count] }
}

#[inline(always)]
fn write_items(out: &mut Writer, items: &[u64]) {
    for item in items {
        // The greatest number stands for no item, and so becomes the shortest code.
        out.wide(item.wrapping_add(1));
    }
}

#[inline(always)]
fn read_items(from: &mut Reader, items: &mut [u64]) -> Option<()> {
    for item in items {
        *item = from.wide()?.wrapping_sub(1);
    }
    Some(())
}

impl Arrival {
    #[inline]
    fn kind(self, weight: i64) -> Kind {
        match (weight, self.previous) {
            (1, Some(_)) => Kind::Row,
            (1, None) => Kind::DatedRow,
            _ => Kind::WeightedRow,
        }
    }

    fn gap(self) -> u64 {
        self.tick - self.previous.unwrap_or(0)
    }
}

fn fields_of(plan: &Plan) -> Vec<Field> {
    let field_of = |term| match term {
        Term::Count if plan.is_summed => Field::Tally,
        Term::Count => Field::Count,
        Term::Product { count, a, b } if !plan.is_summed => Field::Product { count, a, b },
        Term::Value | Term::Product { .. } => Field::Value,
    };
    let mut fields: Vec<Field> = plan.row_terms().into_iter().map(field_of).collect();
    let mut firsts = HashMap::new();
    for (place, (field, name)) in fields.iter_mut().zip(plan.term_names()).enumerate() {
        if !matches!(field, Field::Product { .. }) {
            let first = *firsts.entry(name).or_insert(place);
            if first < place {
                *field = Field::Repeat(first);
            }
        }
    }
    fields
}

// The lengths of the codes that a row is written in. A test holds them to the writer.

#[inline]
fn small_bits(value: u64) -> u64 {
    2 * u64::from((value + 1).ilog2()) + 1
}

#[inline]
fn wide_bits(value: u64) -> u64 {
    let length = u64::from(64 - value.leading_zeros());
    small_bits(length) + length.saturating_sub(1)
}

#[inline]
fn round_bits(mut value: u64) -> u64 {
    let mut zeros = 0;
    while value > 0 && value.is_multiple_of(1000) {
        value /= 1000;
        zeros += 1;
    }
    small_bits(zeros) + wide_bits(value)
}

#[inline]
fn value_bits(value: f64) -> u64 {
    let whole = value as i64;
    if value == 0.0 {
        1
    } else if whole as f64 == value && value.abs() < Exact::LARGEST_INTEGER {
        3 + wide_bits(whole.unsigned_abs() - 1)
    } else {
        let trimmed = u64::from(value.to_bits().trailing_zeros().min(52) / 4);
        3 + 4 + 64 - 4 * trimmed
    }
}
