//! What an input has shown of how it is written.

use crate::checkpoint::text_mark as stored;
use crate::input::clock::Clock;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Decimal {
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::input) enum DateOrder {
    DayFirst,
    MonthFirst,
}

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
}

impl From<Habits> for stored::Habits {
    fn from(habits: Habits) -> Self {
        Self {
            clock: habits.clock.map(Into::into),
            has_decimal_comma: habits.decimal.map(|mark| mark == Decimal::Comma),
            has_day_first: habits.date_order.map(|order| order == DateOrder::DayFirst),
            windows_1252: habits.windows_1252,
            total_is_data: habits.total_is_data,
            summary_lines: habits.summary_lines,
        }
    }
}

impl From<stored::Habits> for Habits {
    fn from(habits: stored::Habits) -> Self {
        let decimal = |is_comma| if is_comma { Decimal::Comma } else { Decimal::Point };
        let date_order = |is_day_first| if is_day_first { DateOrder::DayFirst } else { DateOrder::MonthFirst };
        Self {
            clock: habits.clock.map(Into::into),
            decimal: habits.has_decimal_comma.map(decimal),
            date_order: habits.has_day_first.map(date_order),
            windows_1252: habits.windows_1252,
            total_is_data: habits.total_is_data,
            summary_lines: habits.summary_lines,
        }
    }
}
