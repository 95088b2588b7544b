//! What an input has shown of how it is written.

use super::course::Course;
use super::notation::DateOrder;
pub(crate) use super::notation::Decimal;
use super::shown::ShownColumns;
use crate::checkpoint::text_mark as stored;
use crate::input::clock::Clock;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::input) struct Habits {
    pub clock: Option<Clock>,
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
    pub windows_1252: bool,
    /// "Total" has been the label of an ordinary row.
    pub total_is_data: bool,
    /// Lines still to come of nfdump's summary.
    pub summary_lines: u8,
    pub course: Course,
    /// Of the columns that are read as times, or as whatever they hold.
    pub columns: ShownColumns,
}

impl From<Habits> for stored::Habits {
    fn from(habits: Habits) -> Self {
        Self {
            clock: habits.clock.map(Into::into),
            has_decimal_comma: habits.decimal.map(Decimal::is_comma),
            has_day_first: habits.date_order.map(DateOrder::is_day_first),
            windows_1252: habits.windows_1252,
            total_is_data: habits.total_is_data,
            summary_lines: habits.summary_lines,
            season: habits.course.season.map(Into::into),
            stride: habits.course.stride.map(Into::into),
            columns: habits.columns.into(),
        }
    }
}

impl From<stored::Habits> for Habits {
    fn from(habits: stored::Habits) -> Self {
        Self {
            clock: habits.clock.map(Into::into),
            decimal: habits.has_decimal_comma.map(Decimal::new),
            date_order: habits.has_day_first.map(DateOrder::new),
            windows_1252: habits.windows_1252,
            total_is_data: habits.total_is_data,
            summary_lines: habits.summary_lines,
            course: Course { season: habits.season.map(Into::into), stride: habits.stride.map(Into::into) },
            columns: habits.columns.into(),
        }
    }
}
