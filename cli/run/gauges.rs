//! What the rest of the process, and the user, can see of the reading.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use crate::input::{Clock, Reader, Summary};
use crate::output::Bar;
use crate::output::text::plain_line;
use crate::sink::{Metrics, Stage, Wait};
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

    /// Keeps the metrics up to date while the reader waits, which is when they matter most.
    pub(super) fn attend_to(&self, reader: &mut Reader) {
        if let Some(metrics) = self.metrics.clone() {
            reader.show_waits_to(Arc::new(move |reader, holder| show_inputs(&metrics, reader, holder)));
        }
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
            show_inputs(metrics, reader, None);
        }
        *lock(&self.read) = summary;
    }

    pub(super) fn read(&self) -> Summary {
        lock(&self.read).clone()
    }
}

/// `holder` is the input that holds back the rows of others.
fn show_inputs(metrics: &Metrics, reader: &Reader, holder: Option<&str>) {
    for pulse in reader.pulses() {
        metrics.set_input(&pulse, reader.clock());
    }
    let wait = holder.map(|name| Wait {
        progress: reader.frontier(),
        usual: Duration::ZERO,
        cause: format!("waiting for {}, which holds back the other inputs", plain_line(name)).into(),
    });
    metrics.set_wait(Stage::Reading, wait);
}
