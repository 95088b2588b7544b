//! The two ways to write a fraction, and the two to write a date.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    pub(super) fn new(is_comma: bool) -> Self {
        if is_comma { Self::Comma } else { Self::Point }
    }

    pub(super) fn is_comma(self) -> bool {
        self == Self::Comma
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::input) enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl DateOrder {
    pub(super) fn new(is_day_first: bool) -> Self {
        if is_day_first { Self::DayFirst } else { Self::MonthFirst }
    }

    pub(super) fn is_day_first(self) -> bool {
        self == Self::DayFirst
    }
}
