//! Seeded synthetic rows, as CSV, and the alerts that go with them.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub const HEADER: &str = "x,y\n";
/// Rows enough to fill the windows of [`CORRELATION`], which is first answered at the last of them.
pub const FILLING: u64 = 1_000;
/// Fires while the rows are unrelated.
pub const CORRELATION: &[&str] = &["--when=corr(x, y) < 0.35", "--window=1000", "--from=1000"];
pub const SPIKE_WINDOW: u64 = 20;
/// Fires while a spike is in a window.
pub const SPREAD: &[&str] = &["--when=var_pop(x) > 10", "--window=20", "--from=1000"];
pub const SPIKE: &str = "1000,0\n";

/// One process's rows.
pub struct Rows(Xoshiro256PlusPlus);

impl Rows {
    pub fn new(process: usize) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(process as u64))
    }

    /// `x` is uniform between 0 and 1, and has a correlation of 0.707 with `y` if they are `related`.
    pub fn take(&mut self, rows: u64, related: bool) -> String {
        let row = |_| {
            let [x, other, noise]: [f64; 3] = self.0.random();
            format!("{x:.3},{:.3}\n", noise + if related { x } else { other })
        };
        (0..rows).map(row).collect()
    }
}

/// The ticks of some spikes, each of which has left its window before the next comes.
pub fn spikes(count: usize) -> Vec<u64> {
    let (mut random, mut tick) = (Xoshiro256PlusPlus::seed_from_u64(0), FILLING);
    let next = || {
        tick += SPIKE_WINDOW + random.random_range(5..=35);
        tick
    };
    std::iter::repeat_with(next).take(count).collect()
}
