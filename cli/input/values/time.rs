//! The time of a row, and those in its other cells: numbers, RFC 3339, or any other spelling.

use geomon::{Datum, Tick};
use jiff::civil::Date;

use super::calendar::{self, Local};
use super::course::{Course, Season, Stride};
use super::fault::{Doubt, Fault, Parsed};
use super::notation::{DateOrder, Decimal};
use super::number::{Points, plain_digits};
use super::seconds::Naming;
use super::shown::Shown;
use super::spelling::{self, Instants, Spelling};
use crate::failure::Failure;
use crate::input::clock::{Clock, SECOND, nanos_of, scaled, tick_of};
use crate::input::mark::Mark;
use crate::input::timing::Timing;

/// From the start of the year -9999 to the end of 9999, as far as the calendar goes.
const CALENDAR_SECONDS: std::ops::Range<i128> = -377_705_116_800..253_402_300_800;
const OTHER_ADVICE: &str = "Say how this column is written, as in strptime(x, '%d/%m/%Y'), or use to_timestamp(x).";

#[derive(Clone)]
pub(crate) struct TimeReader {
    pub(super) spelling: Spelling,
    /// How far a row may be behind the latest.
    pub(super) lateness: u64,
    unit: u64,
    unit_is_given: bool,
    naming: Naming,
    /// The date last read, and its midnight in seconds.
    day: ([u8; 10], i64),
    /// The last row that may have changed the course of the times, and the course before it.
    undo: Option<(u64, Course)>,
}

impl Default for TimeReader {
    fn default() -> Self {
        Self {
            spelling: Spelling::default(),
            lateness: 0,
            unit: SECOND,
            unit_is_given: false,
            naming: Naming::default(),
            day: (*b"1970-01-01", 0),
            undo: None,
        }
    }
}

impl TimeReader {
    pub(crate) fn new(timing: &Timing) -> Result<Self, Failure> {
        Ok(Self {
            spelling: Spelling::new(timing)?,
            unit: timing.unit_nanos(),
            unit_is_given: timing.unit.is_some(),
            naming: Naming::of(&timing.columns.join(",")),
            ..Self::default()
        })
    }

    /// A time on the command line, which need not be written as the rows are. The error follows the quoted text.
    pub(in crate::input) fn argument(&mut self, text: &str) -> Result<Tick, String> {
        let text = text.as_bytes();
        if let Ok(tick) = self.read(text, Points::Certain, &mut Mark::default()) {
            return Ok(tick);
        }
        self.spelling.format = None;
        self.unit_is_given = true;
        self.read(text, Points::Certain, &mut Mark::default()).map_err(|_| {
            "is not a number or a date-time such as 2024-03-15T10:00:00Z, between the years 1678 and 2261".to_owned()
        })
    }

    /// The time of the row after `mark`. An input's first settles whether its times are numbers or date-times.
    #[inline]
    pub(super) fn read(&mut self, cell: &[u8], points: Points, mark: &mut Mark) -> Parsed<Tick> {
        if cell.is_empty() {
            return Err(Fault::new("the time is missing".into()));
        }
        let habits = &mut mark.habits;
        if habits.clock == Some(Clock::DateTime) || self.spelling.format.is_some() {
            return self.date_time(cell, mark);
        }
        match (self.number(cell, points, &mut habits.decimal)?, habits.clock) {
            (None, None) => self.date_time(cell, mark),
            (None, Some(_)) => Err(Fault::about(cell, "is not a number, as the input's earlier times are")),
            (Some(nanos), clock) => {
                if clock.is_none() && !self.unit_is_given {
                    self.naming.confirm_seconds(cell, nanos)?;
                }
                let tick = tick_of(nanos).ok_or_else(|| {
                    Fault::about(cell, "is beyond the limit of 292 years either side of 1970")
                        .advise("If the times are not in seconds, set --time-unit to ms, us or ns.")
                })?;
                habits.clock = Some(Clock::Number { unit_nanos: self.unit });
                Ok(tick)
            }
        }
    }

    #[inline]
    fn number(&self, cell: &[u8], points: Points, decimal: &mut Option<Decimal>) -> Parsed<Option<i128>> {
        match points.trusts(cell, *decimal).then(|| scaled(cell, self.unit)).flatten() {
            Some(nanos) => Ok(Some(nanos)),
            None => Ok(plain_digits(cell, points, decimal)?.and_then(|digits| scaled(&digits, self.unit))),
        }
    }

    #[inline]
    pub(super) fn date_time(&mut self, cell: &[u8], mark: &mut Mark) -> Parsed<Tick> {
        let tick = match self.spelling.format.is_none().then(|| self.rfc_3339(cell)).flatten() {
            Some(tick) => tick,
            None => self.in_course(cell, mark)?,
        };
        mark.habits.clock = Some(Clock::DateTime);
        Ok(tick)
    }

    /// A row's date-time in any spelling. What that leaves open is settled by the rows before it.
    fn in_course(&mut self, cell: &[u8], mark: &mut Mark) -> Parsed<Tick> {
        let course = &mut mark.habits.course;
        self.undo = Some((mark.rows, *course));
        let mut year_of = |month, day| {
            let next = course.season.map(|season| season.next(month, day, self.lateness));
            course.season = next.or(self.spelling.year.map(|year| Season::new(year, month, day)));
            course.season.map(|season| season.year)
        };
        let local = match &self.spelling.format {
            Some(format) => spelling::formatted(format, cell, &mut year_of)?,
            None => calendar::read(cell, &mut mark.habits.date_order, &mut year_of)?,
        };
        let nanos = self.instant(cell, &local, mark)?;
        let tick = tick_of(nanos).ok_or_else(|| Fault::about(cell, "is beyond the limit of the years 1678 to 2261"))?;
        if local.zone.is_some() || self.spelling.zone.is_some() {
            let stride = &mut mark.habits.course.stride;
            let time = nanos as i64;
            *stride = Some(stride.map_or(Stride::new(time, mark.rows), |stride| stride.next(time, mark.rows)));
        }
        Ok(tick)
    }

    fn instant(&self, cell: &[u8], local: &Local, mark: &Mark) -> Parsed<i128> {
        let Instants { earlier, later } = self.spelling.instants(cell, local)?;
        let mut nanos = earlier;
        if earlier != later {
            let stride = mark.habits.course.stride;
            nanos =
                stride.and_then(|stride| stride.choose(earlier, later, mark.rows, self.lateness)).ok_or_else(|| {
                    Fault::about(cell, "happens twice in its zone, and the rows before it do not show which is meant")
                })?;
        }
        // A leap second repeats the one before it, without going back in it.
        let second = |nanos: i128| nanos.div_euclid(SECOND.into());
        match mark.latest.map(nanos_of) {
            Some(latest) if local.is_leap && second(latest) == second(nanos) => Ok(nanos.max(latest)),
            _ => Ok(nanos),
        }
    }

    /// Forgets the row after `mark`, which is not accepted and so must not bear on later times.
    pub(super) fn retract(&mut self, mark: &mut Mark) {
        if let Some((_, course)) = self.undo.take().filter(|(row, _)| *row == mark.rows) {
            mark.habits.course = course;
        }
    }

    /// A time in a column that does not give the ticks, in nanoseconds since 1970. `near` is that of its row.
    pub(super) fn other(
        &mut self,
        cell: &[u8],
        name: &str,
        points: Points,
        shown: &mut Option<Shown>,
        near: Option<i128>,
    ) -> Parsed<i128> {
        if let Some(nanos) = self.spelling.in_format(cell, near).or_else(|| self.rfc_3339(cell).map(nanos_of)) {
            return Ok(nanos);
        }
        let known_mark = if let Some(Shown::Numbers(decimal)) = *shown { Some(decimal) } else { None };
        let mut decimal = known_mark.flatten();
        // Whatever the mark in other cells, nobody groups the thousands of a time.
        let points = if points == Points::Doubtful { Points::Assumed } else { points };
        let Ok(Some(nanos)) = self.number(cell, points, &mut decimal) else {
            let mut order = if let Some(Shown::Times(order)) = *shown { order } else { None };
            let nanos = self.spelling.evident(cell, &mut order, near).map_err(in_other_column)?;
            *shown = Some(Shown::Times(order));
            return Ok(nanos);
        };
        if known_mark.is_none() && !self.unit_is_given {
            Naming::of(name).confirm_seconds(cell, nanos).map_err(in_other_column)?;
        }
        if !CALENDAR_SECONDS.contains(&(nanos / i128::from(SECOND))) {
            return Err(Fault::about(cell, "is beyond the limit of the year 9999")
                .advise("If it is not in seconds, see --time-unit, epoch_ms(x) and make_timestamp(x)."));
        }
        if !matches!(shown, Some(Shown::Times(Some(_)))) {
            *shown = Some(Shown::Numbers(decimal));
        }
        Ok(nanos)
    }

    /// A date-time in a column that need not hold any.
    pub(super) fn evident(&mut self, cell: &[u8], order: &mut Option<DateOrder>, near: Option<i128>) -> Option<i128> {
        let short_cut = self.spelling.format.is_none().then(|| self.rfc_3339(cell)).flatten();
        short_cut.map(nanos_of).or_else(|| self.spelling.evident(cell, order, near).ok())
    }

    /// A short cut: whatever it declines, the calendar still reads.
    #[inline]
    pub(in crate::input) fn rfc_3339(&mut self, cell: &[u8]) -> Option<Tick> {
        let (date, rest) = cell.split_first_chunk::<10>()?;
        let (&[b'T' | b' ', h1, h2, b':', m1, m2, b':', s1, s2], mut rest) = rest.split_first_chunk()? else {
            return None;
        };
        if *date != self.day.0 {
            let &[c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2] = date else { return None };
            let year = two_digits(c1, c2, 100)? * 100 + two_digits(y1, y2, 100)?;
            let day = Date::new(year as i16, two_digits(m1, m2, 13)? as i8, two_digits(d1, d2, 32)? as i8).ok()?;
            self.day = (*date, day.duration_since(jiff::civil::date(1970, 1, 1)).as_secs());
        }
        let mut nanos = 0;
        if let [b'.', fraction @ ..] = rest {
            let digits = fraction.iter().take_while(|byte| byte.is_ascii_digit()).count();
            nanos = (digits > 0).then(|| calendar::nanoseconds(&fraction[..digits]))?;
            rest = &fraction[digits..];
        }
        let offset = match *rest {
            [b'Z'] => 0,
            [] if self.spelling.zone.is_none() => 0,
            [sign @ (b'+' | b'-'), h1, h2, b':', m1, m2] => {
                (two_digits(h1, h2, 24)? * 60 + two_digits(m1, m2, 60)?) * if sign == b'-' { -60 } else { 60 }
            }
            _ => return None,
        };
        let clock = two_digits(h1, h2, 24)? * 3600 + two_digits(m1, m2, 60)? * 60 + two_digits(s1, s2, 60)?;
        tick_of(i128::from(self.day.1 + clock - offset) * i128::from(SECOND) + i128::from(nanos))
    }
}

/// The time of the row after `mark`, from a format that has a type for times.
#[inline]
pub(super) fn of_datum(datum: Datum, mark: &mut Mark) -> Parsed<Tick> {
    let Datum::Time(nanos) = datum else { return Err(Fault::new("the time is missing".into())) };
    mark.habits.clock = Some(Clock::DateTime);
    tick_of(nanos).ok_or_else(|| Fault::new("the time is beyond the limit of the years 1678 to 2261".into()))
}

/// `--time-format` is not the remedy there, and the column's doubts are not those of the input's clock.
fn in_other_column(mut fault: Box<Fault>) -> Box<Fault> {
    fault.doubt = fault.doubt.filter(|doubt| *doubt == Doubt::DateOrder);
    if fault.advice.is_some_and(|advice| advice.contains("--time-format")) { fault.advise(OTHER_ADVICE) } else { fault }
}

#[inline]
fn two_digits(tens: u8, ones: u8, bound: i64) -> Option<i64> {
    let tens = i64::from(tens.wrapping_sub(b'0'));
    let ones = i64::from(ones.wrapping_sub(b'0'));
    (ones < 10 && tens * 10 + ones < bound).then_some(tens * 10 + ones)
}
