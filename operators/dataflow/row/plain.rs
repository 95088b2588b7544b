//! The short way in, for a job that only sums its columns.

use super::arrangement::Arrangement;
use super::batching::batch;
use super::record::Row;
use super::value::Values;
use crate::Tick;
use crate::job::{Label, MonitorError, check_tick};
use crate::protocol::SiteTable;
use crate::query::LARGEST;

impl<S: Label, V: Values, K: Label> Row<S, V, K> {
    /// Whether its cells go by position.
    pub(in crate::dataflow) const IS_POSITIONAL: bool = !V::HAS_NAMES;

    /// Goes straight into its site's log, for a job that only sums its `width` columns. Its tick may not be before `floor`.
    #[inline(always)]
    pub(in crate::dataflow) fn enter_plain(
        self,
        table: &mut SiteTable,
        width: usize,
        timestamp: Tick,
        floor: Tick,
    ) -> Result<(), MonitorError> {
        // Taken apart, and with no call on the way, the values can stay in registers.
        let Self { site, values, key, tick } = self;
        let tick = check_tick(tick.unwrap_or(timestamp), floor)?;
        let numbers = values.numbers();
        if key.is_none()
            && is_plain(numbers, width)
            && let Some(log) = table.recent_log(site.id()).filter(|log| log.has_room(1 + numbers.len()))
        {
            log.push_plain(tick, numbers);
            return Ok(());
        }
        Self { site, values, key, tick: Some(tick) }.enter_with_care(table, tick)
    }

    #[cold]
    #[inline(never)]
    fn enter_with_care(self, table: &mut SiteTable, tick: Tick) -> Result<(), MonitorError> {
        let columns = &table.run.job.plan.columns;
        let numbers = self.values.numbers();
        if !is_plain(numbers, columns.len()) {
            let alone = batch(&Arrangement::as_compiled(columns), std::iter::once(self), tick);
            return table.enter(&alone, tick);
        }
        let place = table.place(self.key.as_ref(), &self.site)?;
        table.log_for_row(place).push_plain(tick, numbers);
        Ok(())
    }
}

/// Whether there are so many numbers, none of them NULL or too large.
#[inline(always)]
fn is_plain(numbers: &[f64], width: usize) -> bool {
    numbers.len() == width && total_size(numbers) <= LARGEST
}

/// NaN if any number is NULL. Adding two at a time keeps the chain of additions short.
#[inline(always)]
fn total_size(numbers: &[f64]) -> f64 {
    let (pairs, odd) = numbers.as_chunks::<2>();
    let sizes = pairs.iter().map(|pair| pair.map(f64::abs)).reduce(|a, b| [a[0] + b[0], a[1] + b[1]]);
    odd.iter().fold(sizes.map_or(0.0, |[a, b]| a + b), |total, last| total + last.abs())
}
