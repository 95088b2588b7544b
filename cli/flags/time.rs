//! The flags that say where rows get their times.

use super::choices::one_of;
use crate::input::{TimeUnit, Timing};

#[derive(clap::Args, Clone, Debug, Default)]
pub(crate) struct TimeArgs {
    /// The column with each row's time, or several to join; without it a row's tick is its number
    #[arg(long, value_name = "COL", value_delimiter = ',', help_heading = "Time and order")]
    time: Vec<String>,
    /// What a time that is a number counts [default: s]
    #[arg(long, value_name = "UNIT", value_parser = one_of(&TimeUnit::NAMES), help_heading = "Time and order")]
    time_unit: Option<TimeUnit>,
    /// How times are written, as for strftime ("%d/%m/%Y %H:%M"), or "excel" for a spreadsheet's day numbers
    #[arg(long, value_name = "FORMAT", help_heading = "Time and order")]
    time_format: Option<String>,
    /// The zone of times that name none, such as Europe/Berlin or +05:30 [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, help_heading = "Time and order")]
    time_zone: Option<String>,
    /// The year of each input's first time, if times name none; it advances when the dates wrap
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i16).range(1678..=2261), help_heading = "Time and order")]
    year: Option<i16>,
}

impl TimeArgs {
    pub(super) fn timing(&self) -> Timing {
        Timing {
            columns: self.time.clone(),
            unit: self.time_unit,
            format: self.time_format.clone(),
            zone: self.time_zone.clone(),
            year: self.year,
        }
    }
}
