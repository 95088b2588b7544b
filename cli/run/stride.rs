//! How many rows to deal between two advances of the frontier, where files are read ahead.
//!
//! Each advance takes some time for each window that has had a row, so it waits until they have several. But rows take
//! memory until they are answered, and leave the cache.

use crate::input::SitedRows;

/// It waits for so many rows a window while they stay in the cache, and beyond that for fewer.
const ROWS_FOR_A_WINDOW: usize = 64;
const ROWS_IN_THE_CACHE: usize = 1 << 17;
const LEAST_ROWS_FOR_A_WINDOW: usize = 8;
/// Among more windows, waiting for any number of rows that fits in memory would save little.
const MOST_WINDOWS: usize = 100_000;
const MOST_ROWS: usize = 1 << 19;
/// The windows are counted anew after so many batches.
const BATCHES_FOR_A_COUNT: usize = 16;

/// What has a window at a site.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Windows {
    /// The site, or each key that the rows show.
    Shown,
    /// Each key, which is computed from the rows later.
    OfComputedKeys,
    /// The site alone, however many keys there are.
    Grouped,
}

pub(super) struct Stride {
    windows: Windows,
    /// How many windows there are at the least.
    known_windows: usize,
    batches: usize,
    rows: usize,
}

impl Stride {
    pub(super) fn new(known_sites: usize, windows: Windows) -> Self {
        // Computed keys cannot be counted here, and are taken to be some hundreds.
        let known_windows = if windows == Windows::OfComputedKeys { known_sites.max(1 << 10) } else { known_sites };
        Self { windows, known_windows, batches: 0, rows: 0 }
    }

    /// Takes in the next batch, and returns the number of rows.
    pub(super) fn after(&mut self, batch: &SitedRows) -> usize {
        if self.batches.is_multiple_of(BATCHES_FOR_A_COUNT) {
            let shown = if self.windows == Windows::Grouped { 0 } else { batch.estimate_windows() };
            self.rows = rows_for(self.known_windows.max(shown));
        }
        self.batches += 1;
        self.rows
    }
}

fn rows_for(windows: usize) -> usize {
    if windows > MOST_WINDOWS {
        return 0;
    }
    let cached = (windows * ROWS_FOR_A_WINDOW).min(ROWS_IN_THE_CACHE);
    cached.max(windows * LEAST_ROWS_FOR_A_WINDOW).min(MOST_ROWS)
}
