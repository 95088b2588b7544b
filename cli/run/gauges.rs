//! What the rest of the process, and the user, can see of the reading.

use std::sync::{Mutex, OnceLock};

use crate::input::{Clock, Reader, Summary};
use crate::output::Bar;
use crate::sink::Metrics;
use crate::sync::lock;

#[derive(Default)]
pub(super) struct Gauges {
    /// From this process's rows or a peer's, whichever come first.
    pub clock: OnceLock<Clock>,
    pub bar: OnceLock<Bar>,
    pub metrics: Option<Metrics>,
    read: Mutex<Summary>,
}

impl Gauges {
    pub(super) fn new(metrics: Option<Metrics>) -> Self {
        Self { metrics, ..Self::default() }
    }

    pub(super) fn update(&self, reader: &Reader) {
        let summary = reader.summary();
        if let Some(clock) = reader.clock() {
            self.clock.get_or_init(|| clock);
        }
        if let Some(bar) = self.bar.get() {
            bar.set(summary.rows, reader.bytes_read());
        }
        if let Some(metrics) = &self.metrics {
            metrics.set_rows(summary.rows, summary.rejected_rows);
            for (input, tick) in reader.latest_ticks() {
                metrics.heard_from(input, reader.clock().and_then(|clock| clock.unix_seconds(tick)));
            }
        }
        *lock(&self.read) = summary;
    }

    pub(super) fn read(&self) -> Summary {
        lock(&self.read).clone()
    }
}
