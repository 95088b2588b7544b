//! The seeded synthetic rows, and the alert, that every contestant gets.

use std::num::NonZeroU64;
use std::ops::Range;

use geomon::{Expr, Monitor, MonitorBuilder, Rule, Strategy, Tick, Window};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::vector::Vector;

/// Values are whole thousandths: inexact as doubles, like most data, and exact in differential's integers.
pub const UNITS: f64 = 1000.0;
/// Few enough to stay in cache, and prime, so that a row is seldom the one that it pushes out of a window.
const POOL_ROWS: usize = 2039;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Record<const D: usize> {
    pub tick: Tick,
    pub site: u32,
    pub values: Vector<f64, D>,
}

impl<const D: usize> Record<D> {
    /// One of so many. Sites are at different places in their turns, so a key's rows seldom share a tick.
    pub fn key(&self, keys: NonZeroU64) -> u64 {
        (self.tick + u64::from(self.site) * POOL_ROWS as u64) % keys
    }
}

/// At each tick, each site has one row of values that are uniform between 0 and 1.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub sites: u32,
    /// The rows to time, which are rounded up to whole ticks.
    pub rows: u64,
    pub window: u64,
    /// After each so many rows, the first column rises by 1 or falls back.
    pub cross_every: Option<u64>,
    /// It rises for one tick only, by as much as it would have over a window. Its leaving is the next crossing.
    pub spikes: bool,
    /// If there are any, each site's rows take them in turn, and each has the alert and a window of its own.
    pub keys: Option<NonZeroU64>,
    pub coordinators: usize,
    pub strategy: Strategy,
    pub seed: u64,
}

impl Workload {
    /// The ticks before these fill the windows and turn them over once.
    pub fn timed_ticks(&self) -> Range<Tick> {
        2 * self.window..2 * self.window + self.rows.div_ceil(self.sites.into())
    }

    pub fn timed_rows(&self) -> u64 {
        self.rows.next_multiple_of(self.sites.into())
    }

    /// Alerts when the squared length of the vector of means is above [`threshold`].
    pub fn monitor<const D: usize>(&self) -> MonitorBuilder {
        let names: [String; D] = std::array::from_fn(|column| format!("x{column}"));
        let squares = Expr::means(names.each_ref().map(String::as_str)).map(|mean| mean.pow(2.0));
        let length = squares.into_iter().reduce(|sum, square| sum + square).unwrap_or(0.0.into());
        let rule = Rule::new(length.above(threshold(D)));
        let builder = Monitor::builder().rule(rule).window(Window::Rows(self.window)).strategy(self.strategy);
        if self.keys.is_some() { builder.keyed().coordinators(self.coordinators) } else { builder }
    }

    /// The rows of the sites that live on one of `peers` workers.
    pub fn share<const D: usize>(&self, worker: usize, peers: usize) -> Share<D> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let mut value = || f64::from(random.random_range(0..=UNITS as u32)) / UNITS;
        let low: Vec<[f64; D]> = (0..POOL_ROWS).map(|_| std::array::from_fn(|_| value())).collect();
        let mut high = low.clone();
        high.iter_mut().for_each(|row| row[0] += if self.spikes { self.window as f64 } else { 1.0 });
        let sites = (0..self.sites).map(|site| (site, random.random_range(0..POOL_ROWS as u32)));
        let level_ticks = self.cross_every.map_or(Tick::MAX, |rows| rows.div_ceil(self.sites.into()));
        Share {
            pools: [low, high],
            sites: sites.skip(worker).step_by(peers).collect(),
            level_ticks,
            high_ticks: if self.spikes { 1 } else { level_ticks },
        }
    }
}

/// Reached when the first mean has risen half way, from 0.5 to 1.
fn threshold(dimension: usize) -> f64 {
    1.0 + 0.25 * (dimension - 1) as f64
}

/// The alert as one would write it by hand.
#[inline]
pub fn fires<const D: usize>(sums: &[f64; D], rows: f64) -> bool {
    sums.iter().map(|sum| sum * sum).sum::<f64>() > threshold(D) * rows * rows
}

/// Each site cycles through one pool of rows from a place of its own, so that making a row costs only a copy.
pub struct Share<const D: usize> {
    pools: [Vec<[f64; D]>; 2],
    sites: Vec<(u32, u32)>,
    level_ticks: Tick,
    /// How many ticks of every other level are high.
    high_ticks: Tick,
}

impl<const D: usize> Share<D> {
    #[inline(always)]
    pub fn for_each(&self, ticks: Range<Tick>, mut take: impl FnMut(Record<D>)) {
        self.for_each_tick(ticks, |tick, pool, turn| self.at(tick, pool, turn).for_each(&mut take));
    }

    pub fn records(&self, ticks: Range<Tick>) -> Vec<Record<D>> {
        let mut records = Vec::with_capacity((ticks.end - ticks.start) as usize * self.sites.len());
        self.for_each_tick(ticks, |tick, pool, turn| records.extend(self.at(tick, pool, turn)));
        records
    }

    #[inline(always)]
    fn for_each_tick(&self, ticks: Range<Tick>, mut visit: impl FnMut(Tick, &[[f64; D]], usize)) {
        let mut tick = ticks.start;
        while tick < ticks.end {
            let level = tick / self.level_ticks;
            let start = level * self.level_ticks;
            let is_high = level % 2 == 1 && tick - start < self.high_ticks;
            let (pool, end) = (
                &self.pools[usize::from(is_high)],
                ticks.end.min(start + if is_high { self.high_ticks } else { self.level_ticks }),
            );
            for tick in tick..end {
                visit(tick, pool, (tick % POOL_ROWS as u64) as usize);
            }
            tick = end;
        }
    }

    #[inline(always)]
    fn at(&self, tick: Tick, pool: &[[f64; D]], turn: usize) -> impl Iterator<Item = Record<D>> {
        self.sites.iter().map(move |&(site, start)| {
            let place = turn + start as usize;
            Record { tick, site, values: Vector(pool[place.checked_sub(POOL_ROWS).unwrap_or(place)]) }
        })
    }
}
