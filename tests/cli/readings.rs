//! Seeded synthetic readings, and a slow central evaluation of them.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub const SITES: u64 = 6;

pub struct Reading {
    pub time: u64,
    pub site: u64,
    pub service: &'static str,
    pub port: u32,
    pub load: Option<f64>,
}

/// Loads and the variety of ports rise and fall. Times repeat, and now and then nothing comes for 100 seconds.
pub fn readings(seed: u64, count: usize) -> Vec<Reading> {
    let (mut random, mut time) = (Xoshiro256PlusPlus::seed_from_u64(seed), 1);
    let reading = |_| {
        time += if random.random_bool(0.002) { 100 } else { random.random_range(0..2) };
        let swell = libm::sin(time as f64 / 60.0);
        Reading {
            time,
            site: random.random_range(0..SITES),
            service: ["db", "mail", "web"][random.random_range(0..3)],
            port: random.random_range(0..(12.0 + 10.0 * swell) as u32),
            load: random.random_bool(0.95).then(|| (50.0 + swell * random.random_range(0.0..40.0)).round()),
        }
    };
    (0..count).map(reading).collect()
}

pub fn csv<'a>(readings: impl IntoIterator<Item = &'a Reading>) -> String {
    let row = |&Reading { time, site, service, port, load }: &Reading| {
        format!("{time},s{site},{service},{port},{}\n", load.map(|load| load.to_string()).unwrap_or_default())
    };
    std::iter::once("time,site,service,port,load\n".to_owned()).chain(readings.into_iter().map(row)).collect()
}

/// The rows of the sites that fall to one of several processes.
pub fn share(readings: &[Reading], process: usize, processes: usize) -> String {
    csv(readings.iter().filter(|reading| reading.site as usize % processes == process))
}

/// The variance of the loads in a time window, at each tick when a row comes or goes.
pub fn variances(readings: &[Reading], window: u64) -> Vec<(u64, Option<f64>)> {
    let ticks: BTreeSet<_> = readings.iter().flat_map(|reading| [reading.time, reading.time + window]).collect();
    let variance = |tick: u64| {
        let inside = readings.iter().filter(|reading| reading.time <= tick && tick < reading.time + window);
        let loads: Vec<_> = inside.filter_map(|reading| reading.load).collect();
        let mean = loads.iter().sum::<f64>() / loads.len() as f64;
        (!loads.is_empty()).then(|| loads.iter().map(|load| (load - mean).powi(2)).sum::<f64>() / loads.len() as f64)
    };
    ticks.range(..=readings.last().unwrap().time).map(|&tick| (tick, variance(tick))).collect()
}

/// The changes that `watch` should print for a value above a threshold.
pub fn crossings(values: &[(u64, Option<f64>)], threshold: f64) -> Vec<String> {
    let state = |value: Option<f64>| value.map_or("undefined", |value| if value > threshold { "firing" } else { "ok" });
    let mut states: Vec<_> = values.iter().map(|&(tick, value)| (tick, state(value))).collect();
    states.dedup_by_key(|&mut (_, state)| state);
    states.into_iter().map(|(tick, state)| format!("{tick} {state}")).collect()
}
