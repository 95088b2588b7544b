//! The settings that decide what a job's cells mean.

use jiff::tz::TimeZone;

#[derive(Clone, Debug, Default)]
pub(crate) struct Typing {
    /// Where an expression leaves a column's type open, its cells settle it. Otherwise it is read as in release 0.1.0.
    pub(crate) by_cells: bool,
    /// As it was named. With none, times are in UTC.
    pub(crate) zone_name: Option<String>,
}

impl Typing {
    /// `None` if the name is unknown.
    pub(crate) fn zone(&self) -> Option<TimeZone> {
        let Some(name) = &self.zone_name else { return Some(TimeZone::UTC) };
        jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name).ok()
    }
}
