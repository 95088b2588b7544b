//! The common spellings of a date and time, read without a format.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};

use super::fault::{Doubt, Fault, Parsed};
use super::notation::DateOrder;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const ADVICE: &str = "Say how times are written, as in --time-format \"%d/%m/%Y %H:%M\".";

/// A date-time as it is written.
pub(in crate::input) struct Local {
    pub civil: DateTime,
    pub zone: Option<TimeZone>,
    /// Its second is 60, which `civil` has as 59.
    pub is_leap: bool,
}

/// Gives the year of a month and day that name none, if it can be known.
pub(in crate::input) type YearOf<'a> = &'a mut dyn FnMut(i8, i8) -> Option<i16>;

pub(super) fn lacks_year(cell: &[u8]) -> Box<Fault> {
    Fault::about(cell, "names no year").advise("Give the year of the first time, as in --year 2024.")
}

/// The first date that can be read only one way sets `order`.
pub(in crate::input) fn read(cell: &[u8], order: &mut Option<DateOrder>, year_of: YearOf) -> Parsed<Local> {
    let unreadable = |problem| Fault::about(cell, problem).advise(ADVICE);
    let mut cursor = Cursor(cell.trim_ascii());
    let written = cursor.date_time().ok_or_else(|| unreadable("is not a date-time in a known spelling"))?;
    if !cursor.0.is_empty() {
        return Err(Fault::about(cell, "ends in something that is not an offset or the full name of a zone")
            .advise("Put such an ending in --time-format as plain text, and give the zone with --time-zone."));
    }
    let mut month = written.month;
    let mut day = written.day;
    let mut shown = *order;
    if written.may_swap && month != day {
        shown = shown.or((month > 12).then_some(DateOrder::DayFirst)).or((day > 12).then_some(DateOrder::MonthFirst));
        match shown {
            Some(DateOrder::MonthFirst) => {}
            Some(DateOrder::DayFirst) => (month, day) = (day, month),
            None => {
                let problem = "may have the day or the month first, and no other date shows which";
                return Err(unreadable(problem).ask(Doubt::DateOrder));
            }
        }
    }
    let year = written.year.map(|year| year as i16).or_else(|| year_of(month as i8, day as i8));
    let date = Date::new(year.ok_or_else(|| lacks_year(cell))?, month as i8, day as i8).ok();
    let civil = date.and_then(|date| date.to_datetime(Time::MIN).checked_add(written.clock.since_midnight).ok());
    let civil = civil.ok_or_else(|| match order {
        Some(_) if written.may_swap => unreadable("is not a date with day and month in the order of the other rows"),
        _ => unreadable("is not a date in the calendar"),
    })?;
    *order = shown;
    Ok(Local { civil, zone: written.zone, is_leap: written.clock.is_leap })
}

/// The digits after a decimal mark, as nanoseconds.
#[inline]
pub(super) fn nanoseconds(digits: &[u8]) -> i32 {
    (0..9).fold(0, |nanos, place| nanos * 10 + digits.get(place).map_or(0, |digit| i32::from(digit - b'0')))
}

#[derive(Default)]
struct Written {
    year: Option<i32>,
    month: i32,
    day: i32,
    /// Both are numbers before the year, so `month` may be the day.
    may_swap: bool,
    clock: TimeOfDay,
    zone: Option<TimeZone>,
}

#[derive(Default)]
struct TimeOfDay {
    since_midnight: SignedDuration,
    is_leap: bool,
}

/// The text yet to be read.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    /// Runs a step, and goes back if it fails.
    fn attempt<T>(&mut self, step: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        step(&mut ahead).inspect(|_| *self = ahead)
    }

    fn run(&mut self, belongs: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (run, rest) = self.0.split_at(self.0.iter().take_while(|byte| belongs(byte)).count());
        self.0 = rest;
        run
    }

    fn skip(&mut self, bytes: &[u8]) -> &mut Self {
        self.run(|byte| bytes.contains(byte));
        self
    }

    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first().filter(|(first, _)| bytes.contains(first))?;
        self.0 = rest;
        Some(first)
    }

    /// A whole run of digits, if its length is among `lengths`.
    fn number(&mut self, lengths: &[usize]) -> Option<i32> {
        self.attempt(|text| {
            let digits = Some(text.run(u8::is_ascii_digit)).filter(|digits| lengths.contains(&digits.len()))?;
            Some(digits.iter().fold(0, |number, digit| number * 10 + i32::from(digit - b'0')))
        })
    }

    /// The place of the next word among `words`, of which three or more letters are enough.
    fn word(&mut self, words: &[&str]) -> Option<i32> {
        self.attempt(|text| {
            let found = text.run(u8::is_ascii_alphabetic);
            let fits = |word: &&str| {
                found.len() >= word.len().min(3)
                    && word.as_bytes().get(..found.len()).is_some_and(|start| start.eq_ignore_ascii_case(found))
            };
            words.iter().position(fits).map(|place| place as i32)
        })
    }

    fn gap(&mut self) -> &mut Self {
        self.skip(b" -/.,")
    }

    fn month_name(&mut self) -> Option<i32> {
        self.word(&MONTHS).map(|place| place + 1)
    }

    fn day(&mut self) -> Option<i32> {
        self.number(&[1, 2]).inspect(|_| _ = self.word(&["st", "nd", "rd", "th"]))
    }

    fn date_time(&mut self) -> Option<Written> {
        if self.word(&WEEKDAYS).is_some() {
            self.gap();
        }
        if let Some(written) = self.attempt(Self::year_last) {
            return Some(written);
        }
        let mut written = self.date()?;
        let clock = self.attempt(|text| {
            text.skip(b" ,:_Tt").word(&["at"]);
            text.skip(b" ").clock()
        });
        if let Some(clock) = clock {
            written.clock = clock;
            written.zone = self.zone();
        }
        Some(written)
    }

    /// As `date` prints it: Mar 15 10:00:00 UTC 2024. Syslog leaves out the year.
    fn year_last(&mut self) -> Option<Written> {
        let month = self.month_name()?;
        let day = self.gap().day()?;
        self.skip(b" ").0.get(2).filter(|&&byte| byte == b':')?;
        let clock = self.clock()?;
        let zone = self.zone();
        let year = self.skip(b" ").number(&[4]);
        Some(Written { year, month, day, may_swap: false, clock, zone })
    }

    fn date(&mut self) -> Option<Written> {
        let mut may_swap = false;
        let (year, month, day) = if let Some(compact) = self.number(&[8]) {
            (compact / 10_000, compact / 100 % 100, compact % 100)
        } else if let Some(year) = self.number(&[4]) {
            let month = self.gap().month_name().or_else(|| self.number(&[1, 2]))?;
            (year, month, if self.0.is_empty() { 1 } else { self.gap().day()? })
        } else if let Some(month) = self.month_name() {
            let day = self.gap().day()?;
            (self.gap().number(&[4])?, month, day)
        } else {
            let first = self.day()?;
            let (month, day) = match self.gap().month_name() {
                Some(month) => (month, first),
                None => {
                    may_swap = true;
                    (first, self.number(&[1, 2])?)
                }
            };
            (self.gap().number(&[4])?, month, day)
        };
        Some(Written { year: Some(year), month, day, may_swap, ..Written::default() })
    }

    fn clock(&mut self) -> Option<TimeOfDay> {
        let (mut hour, minute, second) = if let Some(compact) = self.number(&[6]) {
            (compact / 10_000, compact / 100 % 100, Some(compact % 100))
        } else if let Some(compact) = self.number(&[4]) {
            (compact / 100, compact % 100, None)
        } else {
            let hour = self.number(&[1, 2])?;
            // After a point there must be two digits: 10.5 could be half past ten.
            let mut part = || self.attempt(|text| text.one_of(b":. ").and_then(|mark| text.sixtieths(mark)));
            (hour, part().unwrap_or(0), part())
        };
        let fraction = second.and_then(|_| self.attempt(Self::fraction)).unwrap_or(0);
        if let Some(half) = self.attempt(|text| text.skip(b" ").word(&["am", "pm"])) {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * half)?;
        }
        // A leap second counts as the one before it, and 24:00 is the end of the day.
        let is_leap = second == Some(60);
        let second = Some(second.unwrap_or(0)).filter(|&second| second <= 60)?.min(59);
        let valid = minute < 60 && (hour < 24 || (hour, minute, second, fraction) == (24, 0, 0, 0));
        let since_midnight = SignedDuration::new(i64::from(hour * 3600 + minute * 60 + second), fraction);
        valid.then_some(TimeOfDay { since_midnight, is_leap })
    }

    fn sixtieths(&mut self, mark: u8) -> Option<i32> {
        self.number(if mark == b'.' { &[2] } else { &[1, 2] })
    }

    fn fraction(&mut self) -> Option<i32> {
        self.one_of(b".,")?;
        Some(self.run(u8::is_ascii_digit)).filter(|digits| !digits.is_empty()).map(nanoseconds)
    }

    /// Abbreviations such as CST name several zones, so they count only as a remark after an offset.
    fn zone(&mut self) -> Option<TimeZone> {
        let utc = self.attempt(|text| text.skip(b" ").word(&["z", "utc", "gmt", "ut"]));
        if let Some(offset) = self.attempt(Self::offset) {
            self.attempt(Self::remark);
            return Some(TimeZone::fixed(offset));
        }
        if utc.is_some() {
            self.attempt(Self::bracketed);
            return Some(TimeZone::UTC);
        }
        self.attempt(|text| {
            let name = text.skip(b" [").run(|&byte| byte != b']' && byte != b' ');
            text.skip(b"]");
            TimeZone::get(str::from_utf8(name).ok().filter(|name| name.contains('/') || *name == "UTC")?).ok()
        })
    }

    fn offset(&mut self) -> Option<Offset> {
        let sign = if self.skip(b" ").one_of(b"+-")? == b'-' { -60 } else { 60 };
        let (hours, minutes) = match self.number(&[4]) {
            Some(compact) => (compact / 100, compact % 100),
            None => (self.number(&[1, 2])?, if self.one_of(b":").is_some() { self.number(&[2])? } else { 0 }),
        };
        Offset::from_seconds(sign * (hours * 60 + minutes)).ok().filter(|_| hours < 24 && minutes < 60)
    }

    fn remark(&mut self) -> Option<()> {
        self.attempt(Self::bracketed).or_else(|| self.skip(b" ").run(u8::is_ascii_uppercase).get(2).map(drop))
    }

    fn bracketed(&mut self) -> Option<()> {
        self.skip(b" ").one_of(b"([")?;
        self.run(|byte| !b")]".contains(byte)).first()?;
        self.one_of(b")]").map(drop)
    }
}
