//! Runs the contestants in turn, several times over, checks their answers and sums up their laps.

use std::time::Duration;

use serde::Serialize;

use super::contest::{Contestant, Lap, Track, Workload};
use crate::failure::Failure;

/// A batch size is tried on at most so many rows for each worker.
const TRIAL_ROWS: u64 = 1 << 19;

/// [`Contestant::run`] for some dimension.
pub(super) type Runner = fn(Contestant, &mut Track) -> Lap;

pub(super) struct Entry {
    contestant: Contestant,
    batch_rows: u64,
    laps: Vec<Lap>,
}

/// The operator's entry comes first, and is run at the track's batch size.
/// `stock` is needed only if a baseline runs on stock timely.
pub(super) fn race(
    own: &mut Track,
    mut stock: Option<&mut Track>,
    run: Runner,
    baselines: &[Contestant],
    repeats: u16,
) -> Vec<Entry> {
    debug_assert!(stock.is_some() || !baselines.iter().any(|baseline| baseline.runs_on_stock_timely()));
    let mut on_track = |contestant: Contestant, work: &mut dyn FnMut(&mut Track)| match &mut stock {
        Some(stock) if contestant.runs_on_stock_timely() => work(stock),
        _ => work(own),
    };
    let mut entries = Vec::new();
    for &contestant in [Contestant::Operator].iter().chain(baselines) {
        on_track(contestant, &mut |track| {
            entries.push(Entry { contestant, batch_rows: best_batch(track, run, contestant), laps: Vec::new() });
        });
    }
    for _ in 0..repeats {
        for entry in &mut entries {
            on_track(entry.contestant, &mut |track| {
                track.batch_rows = entry.batch_rows;
                entry.laps.push(run(entry.contestant, track));
            });
        }
    }
    entries
}

fn best_batch(track: &mut Track, run: Runner, contestant: Contestant) -> u64 {
    let rows = track.workload.rows.min(TRIAL_ROWS * track.worker.peers() as u64);
    let workload = Workload { rows, ..track.workload };
    // Each size gets two tries, so that one disturbance does not rule it out.
    let best = contestant.batch_choices().repeat(2).into_iter().min_by_key(|&batch_rows| {
        run(contestant, &mut Track { worker: track.worker, workload, batch_rows, sockets: None }).elapsed
    });
    track.gather(vec![best.unwrap_or(track.batch_rows) as f64])[0] as u64
}

/// A contestant's line. Rates, ratios and socket bytes are medians over the repeats.
#[derive(Serialize)]
pub(super) struct Standing {
    contestant: &'static str,
    rows_per_second: u64,
    /// The operator's rate over this one's, in the same repeat.
    operator_speedup: f64,
    speedup_range: [f64; 2],
    delay_ms: Option<f64>,
    delay_p99_ms: Option<f64>,
    crossings: Option<usize>,
    messages: Option<u64>,
    payload_bytes: Option<u64>,
    socket_bytes: u64,
    batch_rows: Option<u64>,
}

/// Fails if any lap's answers differ from those of the operator's first.
pub(super) fn standings(entries: &[Entry], workload: &Workload) -> Result<Vec<Standing>, Failure> {
    let operator = &entries[0].laps;
    if let Some(fault) = &operator[0].fault {
        return Err(Failure::Invalid(fault.clone()));
    }
    let standing = |Entry { contestant, batch_rows, laps }: &Entry| {
        laps.iter()
            .try_for_each(|lap| lap.check(&operator[0]))
            .map_err(|problem| Failure::Mismatch(format!("{} disagrees: {problem}", contestant.name())))?;
        let seconds = |lap: &Lap| lap.elapsed.max(Duration::from_nanos(1)).as_secs_f64();
        let speedup = |share| {
            let ratios = laps.iter().zip(operator).map(|(lap, operator)| seconds(lap) / seconds(operator));
            quantile(ratios, share).map_or(0.0, thousandths)
        };
        let delay_ms = |share| {
            let delays = laps.iter().flat_map(|lap| &lap.delays);
            quantile(delays.map(|delay| delay.as_secs_f64() * 1e3), share).map(thousandths)
        };
        let median = |figure: &dyn Fn(&Lap) -> f64| quantile(laps.iter().map(figure), 0.5).unwrap_or(0.0) as u64;
        let Lap { crossings, traffic, .. } = &laps[0];
        let is_timed = |tick: &&u64| workload.timed_ticks().contains(tick);
        Ok(Standing {
            contestant: contestant.name(),
            rows_per_second: median(&|lap| workload.timed_rows() as f64 / seconds(lap)),
            operator_speedup: speedup(0.5),
            speedup_range: [speedup(0.0), speedup(1.0)],
            delay_ms: delay_ms(0.5),
            delay_p99_ms: delay_ms(0.99),
            crossings: crossings.as_ref().map(|ticks| ticks.iter().filter(is_timed).count()),
            messages: traffic.map(|(messages, _)| messages),
            payload_bytes: traffic.map(|(_, bytes)| bytes),
            socket_bytes: median(&|lap| lap.socket_bytes as f64),
            batch_rows: (*contestant != Contestant::Bare).then_some(*batch_rows),
        })
    };
    entries.iter().map(standing).collect()
}

fn quantile(values: impl Iterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(((values.len() as f64 * share).ceil() as usize).saturating_sub(1)).copied()
}

fn thousandths(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::num::NonZeroU64;

    use geomon::Strategy;
    use geomon::dataflow::Cluster;
    use geomon::timely::worker::Worker;

    use super::super::stock::StockTimely;
    use super::*;

    const QUIET: Workload = Workload {
        sites: 7,
        rows: 7_000,
        window: 50,
        cross_every: None,
        spikes: false,
        keys: None,
        coordinators: 1,
        strategy: Strategy::Auto,
        seed: 1,
    };
    const CROSSING: Workload = Workload { cross_every: Some(700), ..QUIET };

    fn run_all(worker: &mut Worker, stock: &StockTimely, workload: Workload) -> Vec<Entry> {
        let mut track = Track { worker, workload, batch_rows: 300, sockets: None };
        let run = Contestant::run::<8>;
        stock.beside(&mut track, |own, stock| race(own, Some(stock), run, &Contestant::BASELINES, 1)).unwrap()
    }

    fn entries(workers: usize, workload: Workload) -> Vec<Entry> {
        let stock = StockTimely::new(Vec::new(), 0, workers);
        Cluster::new(workers).execute(move |worker| run_all(worker, &stock, workload)).unwrap().remove(0)
    }

    #[test]
    fn between_processes_the_exchange_ships_its_rows_uncompressed() {
        let ports = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let hosts = ports.map(|port| port.local_addr().unwrap().to_string()).to_vec();
        let workload = Workload { sites: 8, ..CROSSING };
        let start = |process| {
            let stock = StockTimely::new(hosts.clone(), process, 2);
            let cluster = Cluster::new(2).hosts(hosts.clone(), process);
            std::thread::spawn(move || cluster.execute(move |worker| run_all(worker, &stock, workload)))
        };
        let [first, _] = [0, 1].map(start).map(|process| process.join().unwrap().unwrap());
        let standings = standings(&first[0], &workload).unwrap();
        let exchange = standings.iter().find(|standing| standing.contestant == "exchange").unwrap();
        // Half of the rows are the second process's, and each has eight doubles, a tick and a site.
        let bytes_a_row = exchange.socket_bytes / (workload.timed_rows() / 2);
        assert!((64..2 * 64).contains(&bytes_a_row), "{bytes_a_row}");
    }

    #[test]
    fn all_contestants_find_the_same_crossings() {
        for (workers, workload, crossings) in
            [(1, QUIET, 0), (1, CROSSING, 10), (3, CROSSING, 10), (2, Workload { spikes: true, ..CROSSING }, 10)]
        {
            let standings = standings(&entries(workers, workload), &workload).unwrap();
            let found: Vec<_> = standings.iter().map(|standing| standing.crossings).collect();
            assert_eq!(found, [Some(crossings), Some(crossings), None, Some(crossings), Some(crossings)]);
        }
    }

    #[test]
    fn keys_that_are_spread_have_the_answers_of_one_worker() {
        let workload = Workload { keys: NonZeroU64::new(20), coordinators: 2, window: 3, ..CROSSING };
        let entries = Cluster::new(2).execute(move |worker| {
            let mut track = Track { worker, workload, batch_rows: 300, sockets: None };
            race(&mut track, None, Contestant::run::<8>, &[Contestant::OneWorker], 1)
        });
        let standings = standings(&entries.unwrap()[0], &workload).unwrap();
        assert!(standings[0].crossings > Some(100) && standings[0].crossings == standings[1].crossings);
    }

    #[test]
    fn a_crossing_that_is_one_tick_late_is_a_mismatch() {
        let mut entries = entries(1, CROSSING);
        entries[3].laps[0].crossings.as_mut().unwrap()[4] += 1;
        let failure = standings(&entries, &CROSSING).err().unwrap();
        assert!(matches!(&failure, Failure::Mismatch(text) if text.starts_with("exchange disagrees")), "{failure}");
    }
}
