//! What is told on standard error of the rows that were read.

use crate::input::Summary;
use crate::output::tell;
use crate::output::text::{counted, grouped, plain_line};

/// What the reader passed over, and how many values were NULL.
pub(crate) fn tell_of_reading(read: &Summary) {
    let in_column = |(column, count): (&String, &u64)| format!("{} in {}", grouped(count), plain_line(column));
    let nulls: Vec<String> = read.nulls.iter().map(in_column).collect();
    if !nulls.is_empty() {
        tell(&format!("NULL values: {}.", nulls.join(", ")));
    }
    for note in &read.notes {
        tell(note);
    }
}

pub(crate) fn tell_of_reference(read: &Summary) {
    tell(&format!("Read {} of the reference{}.", counted(read.rows, "row"), rejected(read.rejected_rows)));
    tell_of_reading(read);
}

/// To follow a count of rows.
pub(super) fn rejected(rows: u64) -> String {
    if rows == 0 { String::new() } else { format!(", and rejected {}", grouped(rows)) }
}
