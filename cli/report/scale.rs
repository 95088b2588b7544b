//! Axes, with marks at round numbers and round dates.

use std::ops::Range;

use geomon::Tick;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use crate::output::text::{grouped, number};

/// The tick of time zero. Row numbers lie far below it.
const EPOCH: Tick = 1 << 63;
const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400;
const MARKS: usize = 6;
/// Beyond this, differences and margins could overflow.
const LARGEST: f64 = 1e300;

#[derive(Clone)]
pub(super) struct Scale {
    pub(super) range: Range<f64>,
    pub(super) marks: Vec<(f64, String)>,
    is_log: bool,
}

impl Scale {
    pub(super) fn new(range: Range<f64>, marks: Vec<(f64, String)>) -> Self {
        Self { range, marks, is_log: false }
    }

    /// Covers the finite `values`, with a margin that does not cross zero.
    pub(super) fn linear(values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = bounds(values).unwrap_or((0.0, 1.0));
        let size = low.abs().max(high.abs());
        let spread = high - low;
        let margin = match spread {
            _ if size < 1.0 / LARGEST => 1.0,
            _ if spread < size * 1e-12 => size * 0.05,
            _ => spread * 0.05,
        };
        let range = if low >= 0.0 { (low - margin).max(0.0) } else { low - margin }..high + margin;
        let step = round_step((range.end - range.start) / MARKS as f64);
        let multiples = (range.start / step).ceil() as i64..=(range.end / step).floor() as i64;
        // Values far from zero can need more digits than `number` gives to tell their marks apart.
        let decimals = (-step.log10()).ceil().max(0.0) as usize;
        let label =
            |at: f64| if step < size * 1e-5 && size < 1e15 { grouped(format!("{at:.decimals$}")) } else { number(at) };
        Self::new(range, multiples.map(|multiple| multiple as f64 * step).map(|at| (at, label(at))).collect())
    }

    /// From zero, with marks at whole numbers only.
    pub(super) fn counts(largest: u64) -> Self {
        let mut scale = Self::linear([0.0, largest.max(1) as f64]);
        scale.marks.retain(|(at, _)| at.fract() == 0.0);
        scale
    }

    /// Covers the positive `values` with whole powers of ten.
    pub(super) fn log(values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = bounds(values.into_iter().map(f64::log10)).unwrap_or((0.0, 1.0));
        let first = low.floor() as i32;
        let last = high.floor() as i32 + 1;
        let powers = (first..=last).step_by((last - first) as usize / 10 + 1).map(|power| 10f64.powi(power));
        let marks = powers.map(|at| (at, number(at))).collect();
        Self { range: 10f64.powi(first)..10f64.powi(last), marks, is_log: true }
    }

    /// For the settings of an experiment: logarithmic and marked at each, if they are few and grow by factors.
    pub(super) fn settings(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        values.dedup();
        let grows = values.windows(2).all(|pair| pair[0] > 0.0 && pair[1] >= 1.5 * pair[0]);
        match values[..] {
            [first, _, .., last] if grows && values.len() <= 12 => {
                let marks = values.iter().map(|&at| (at, number(at))).collect();
                Self { range: first / 1.15..last * 1.15, marks, is_log: true }
            }
            _ => Self::linear(values),
        }
    }

    /// Measures ticks from `ticks.start`, where an `f64` can tell them apart.
    pub(super) fn time(ticks: &Range<Tick>, is_date_time: bool, label: &dyn Fn(Tick) -> String) -> Self {
        let origin = if is_date_time || are_times(ticks) { i128::from(EPOCH) } else { 0 };
        let start = i128::from(ticks.start) - origin;
        let end = i128::from(ticks.end) - origin;
        let marks = if is_date_time && end - start >= 3 * SECOND {
            calendar_marks(start, end).unwrap_or_default()
        } else {
            let step = round_step(((end - start) as f64 / MARKS as f64).max(1.0)).round() as i128;
            multiples(start, end, step).map(|at| (at, label((at + origin) as Tick))).collect()
        };
        let marks = marks.into_iter().map(|(at, label)| ((at - start) as f64, label));
        Self::new(0.0..(end - start).max(1) as f64, marks.collect())
    }
}

/// Whether ticks count nanoseconds, and not rows.
pub(super) fn are_times(ticks: &Range<Tick>) -> bool {
    ticks.end > EPOCH / 2
}

fn bounds(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let values = values.into_iter().filter(|value| value.is_finite()).map(|value| value.clamp(-LARGEST, LARGEST));
    values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// The least of 1, 2 or 5 times a power of ten that is at least `least`.
pub(super) fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&step| step >= least).unwrap_or(10.0 * power)
}

fn multiples(start: i128, end: i128, step: i128) -> impl Iterator<Item = i128> {
    (-(-start).div_euclid(step)..=end.div_euclid(step)).map(move |multiple| multiple * step)
}

/// Takes and gives nanoseconds since 1970.
fn calendar_marks(start: i128, end: i128) -> Option<Vec<(i128, String)>> {
    let least = (end - start) / SECOND / (MARKS as i128 + 1);
    let steps =
        [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, DAY, 2 * DAY, 7 * DAY, 14 * DAY];
    if let Some(step) = steps.into_iter().find(|&step| step > least) {
        let format = match step {
            ..60 => "%b %-d %H:%M:%S",
            60..DAY => "%b %-d %H:%M",
            _ => "%Y-%m-%d",
        };
        let mark = |at| Some((at, Timestamp::from_nanosecond(at).ok()?.strftime(format).to_string()));
        return multiples(start, end, step * SECOND).map(mark).collect();
    }
    let months =
        [1, 2, 3, 6, 12, 24, 60, 120, 600, 1200].into_iter().find(|&months| i128::from(months) * 31 * DAY > least)?;
    let new_year = TimeZone::UTC.to_datetime(Timestamp::from_nanosecond(start).ok()?).first_of_year().start_of_day();
    let marks = new_year.series(months.months()).map_while(|day| {
        let at = TimeZone::UTC.to_timestamp(day).ok()?.as_nanosecond();
        (at <= end).then(|| (at, day.strftime(if months < 12 { "%b %Y" } else { "%Y" }).to_string()))
    });
    Some(marks.filter(|(at, _)| *at >= start).collect())
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let Range { start, end } = self.range;
        let [start, value, end] = [start, value.max(start).min(end), end].map(|x| if self.is_log { x.ln() } else { x });
        first + ((value - start) / (end - start) * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.marks.iter().filter(|_| !hint.weight().allow_light_points()).map(|mark| mark.0).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, value: &f64) -> String {
        self.marks.iter().find(|mark| mark.0 == *value).map(|mark| mark.1.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale) -> String {
        scale.marks.into_iter().map(|mark| mark.1).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn numbers_are_marked_at_round_values() {
        assert_eq!(labels(Scale::linear([0.62, 0.97, f64::NAN])), "0.7|0.8|0.9");
        assert_eq!(
            labels(Scale::linear([1e6 + 0.1, 1e6 + 0.35])),
            "1,000,000.10|1,000,000.15|1,000,000.20|1,000,000.25|1,000,000.30|1,000,000.35"
        );
        assert_eq!(labels(Scale::log([0.0, 19.0, 5000.0])), "10|100|1,000|10,000");
        assert_eq!(labels(Scale::counts(2)), "0|1|2");
    }

    #[test]
    fn time_is_marked_at_round_dates_or_rows() {
        let tick = |text: &str| (text.parse::<Timestamp>().unwrap().as_nanosecond() + i128::from(EPOCH)) as Tick;
        let dates = |from, to| labels(Scale::time(&(tick(from)..tick(to)), true, &|_| String::new()));
        assert_eq!(dates("2013-01-01T10:00Z", "2013-12-31T23:00Z"), "Mar 2013|May 2013|Jul 2013|Sep 2013|Nov 2013");
        assert_eq!(dates("1969-12-31T22:10Z", "1970-01-01T02:00Z"), "Dec 31 23:00|Jan 1 00:00|Jan 1 01:00|Jan 1 02:00");
        assert_eq!(labels(Scale::time(&(1..700), false, &|tick| tick.to_string())), "200|400|600");
    }
}
