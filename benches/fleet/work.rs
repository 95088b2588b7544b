//! The synthetic work that both schemes get. A tick is a millisecond since 1970.

use std::ops::Range;
use std::time::SystemTime;

use geomon::Tick;

pub const SECRET: &str = "the benchmark's own secret";
pub const WINDOW: u64 = 120_000;
pub const THRESHOLD: f64 = 60.0;
/// So many rows each take the mean across the threshold, up and down in turn.
pub const JUMPS: usize = 9;
/// It is no whole number of seconds, so the jumps fall at all phases of the posts.
const BETWEEN_JUMPS: u64 = 3_110;
const SETTLING: u64 = 30_000;

pub fn now() -> Tick {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as Tick)
}

#[derive(Clone, Copy)]
pub struct Work {
    pub sites: usize,
    /// The first tick to answer, by which each site has a whole window.
    pub start: Tick,
}

#[derive(Default)]
pub struct Outcome {
    pub quiet_bytes: u64,
    /// From each jump's row until its change was known.
    pub delays: Vec<u64>,
}

impl Work {
    pub const QUIET: u64 = 60_000;

    pub fn quiet(self) -> Range<Tick> {
        self.start + SETTLING..self.start + SETTLING + Self::QUIET
    }

    /// Jumps are all at site 0.
    pub fn jump(self, number: usize) -> Tick {
        self.quiet().end + (number as u64 + 1) * BETWEEN_JUMPS
    }

    pub fn end(self) -> Tick {
        self.jump(JUMPS)
    }

    /// The millisecond in each second at which a site has its row.
    pub fn phase(self, site: usize) -> u64 {
        (site * 1000 / self.sites) as u64
    }

    /// A site's rows in some ticks, each from 40 to 60 unless it is a jump.
    pub fn rows(self, site: usize, ticks: Range<Tick>) -> Vec<(Tick, f64)> {
        let first = (ticks.start - self.phase(site)).next_multiple_of(1000) + self.phase(site);
        let reading =
            |tick: Tick| 40.0 + (xxhash_rust::xxh3::xxh3_64_with_seed(&tick.to_le_bytes(), site as u64) % 21) as f64;
        let height = 20.0 * (self.sites as u64 * WINDOW / 1000) as f64;
        let jumps = (0..JUMPS).map(|number| (self.jump(number), if number % 2 == 0 { height } else { -height }));
        let own_jumps = jumps.filter(|(tick, _)| site == 0 && ticks.contains(tick));
        (first..ticks.end).step_by(1000).map(|tick| (tick, reading(tick))).chain(own_jumps).collect()
    }

    /// The sites that have a row at a tick.
    pub fn sites_at(self, tick: Tick) -> impl Iterator<Item = usize> {
        let first_from = |phase: u64| (phase as usize * self.sites).div_ceil(1000);
        let jumper = (0..JUMPS).any(|number| self.jump(number) == tick).then_some(0);
        (first_from(tick % 1000)..first_from(tick % 1000 + 1)).chain(jumper)
    }
}
