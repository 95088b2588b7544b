//! What the order of the rows tells of a time: which year it is in, and which pass of a repeated hour.

use crate::checkpoint::text_mark as stored;

/// Days are counted as if every month had 31, which is near enough to tell a wrap from a late row.
const DAYS_IN_MONTH: i16 = 31;
const DAYS_IN_YEAR: i16 = 12 * DAYS_IN_MONTH;
const DAY_NANOS: u64 = 86_400_000_000_000;
/// Under `--sort`, times that have gone one way for this many rows are taken to be in order.
const STEADY_ROWS: u64 = 20;

/// The last date that named no year, with the year that it was given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Season {
    pub year: i16,
    day: i16,
}

impl Season {
    pub(super) fn new(year: i16, month: i8, day: i8) -> Self {
        Self { year, day: i16::from(month) * DAYS_IN_MONTH + i16::from(day) }
    }

    /// A date over half a year back is in the next year. One just before the turn of the year is a straggler.
    pub(super) fn next(self, month: i8, day: i8, lateness: u64) -> Self {
        let mut next = Self::new(self.year, month, day);
        let straggling_days = (lateness / DAY_NANOS + 1).min(DAYS_IN_MONTH as u64) as i16;
        if self.day - next.day > DAYS_IN_YEAR / 2 {
            next.year += 1;
        } else if next.day - self.day >= DAYS_IN_YEAR - straggling_days {
            next.year -= 1;
        }
        next
    }
}

/// The last local time, and how the times came to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stride {
    time: i64,
    /// The first of the rows that have this time.
    since_row: u64,
    /// From the time before, or 0 if there was none.
    step: i64,
    /// How many rows had the time before.
    rows_before: u64,
    /// The last row at which the times changed direction.
    turned_at: Option<u64>,
}

impl Stride {
    pub(super) fn new(time: i64, row: u64) -> Self {
        Self { time, since_row: row, step: 0, rows_before: 0, turned_at: None }
    }

    pub(super) fn next(self, time: i64, row: u64) -> Self {
        let step = time.saturating_sub(self.time);
        if step == 0 {
            return self;
        }
        let turned_at = if step.signum() == -self.step.signum() { Some(row) } else { self.turned_at };
        Self { time, since_row: row, step, rows_before: row.saturating_sub(self.since_row), turned_at }
    }

    /// Which of the two instants of a repeated local time comes next. `None` if the rows are in no order.
    pub(super) fn choose(self, earlier: i128, later: i128, row: u64, lateness: u64) -> Option<i128> {
        let is_any_order = lateness == u64::MAX;
        if is_any_order && self.turned_at.is_some_and(|turn| row.saturating_sub(turn) < STEADY_ROWS) {
            return None;
        }
        let is_falling = is_any_order && self.step < 0;
        let (first, second) = if is_falling { (later, earlier) } else { (earlier, later) };
        let behind = (i128::from(self.time) - first) * if is_falling { -1 } else { 1 };
        let repeated = later - earlier;
        let is_first = if behind == 0 {
            // Hourly readings show the second pass only by having more rows than the hour before.
            i128::from(self.step).abs() != repeated || row.saturating_sub(self.since_row) < self.rows_before
        } else {
            behind <= i128::from(lateness) && behind < repeated / 2
        };
        Some(if is_first { first } else { second })
    }
}

/// Each part is kept only while the times need it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::input) struct Course {
    pub(super) season: Option<Season>,
    pub(super) stride: Option<Stride>,
}

impl From<Season> for stored::Season {
    fn from(Season { year, day }: Season) -> Self {
        Self { year, day }
    }
}

impl From<stored::Season> for Season {
    fn from(stored::Season { year, day }: stored::Season) -> Self {
        Self { year, day }
    }
}

impl From<Stride> for stored::Stride {
    fn from(Stride { time, since_row, step, rows_before, turned_at }: Stride) -> Self {
        Self { time, since_row, step, rows_before, turned_at }
    }
}

impl From<stored::Stride> for Stride {
    fn from(stored::Stride { time, since_row, step, rows_before, turned_at }: stored::Stride) -> Self {
        Self { time, since_row, step, rows_before, turned_at }
    }
}
