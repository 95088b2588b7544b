//! The operator beside its baselines, on the synthetic rows of `geomon bench`.

#[path = "../cli/commands/bench/contest/mod.rs"]
#[allow(dead_code, reason = "the command reports more than times")]
mod contest;

use std::cell::LazyCell;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput};
use geomon::dataflow::Cluster;
use geomon::timely::dataflow::operators::vec::Map;
use geomon::timely::worker::Worker;
use geomon::{MonitorStream, Row, Strategy, Window, timely};

use self::contest::{BATCH_ROWS, Contestant, Finding, Lap, Track, USUAL_DIMENSION as D, Workload};

const QUIET: Workload = Workload {
    sites: 16,
    rows: 1_000_000,
    window: 1_000,
    cross_every: None,
    spikes: false,
    keys: None,
    coordinators: 1,
    strategy: Strategy::Auto,
    seed: 0,
};

fn lap(
    workers: usize,
    workload: Workload,
    batch_rows: u64,
    run: impl Fn(&mut Track) -> Lap + Send + Sync + 'static,
) -> Lap {
    let laps =
        Cluster::new(workers).execute(move |worker| run(&mut Track { worker, workload, batch_rows, sockets: None }));
    let lap = laps.unwrap().remove(0);
    assert_eq!(lap.fault, None);
    lap
}

/// A baseline's lap, with timely started as its own users start it.
fn stock_lap(workers: usize, workload: Workload, batch_rows: u64, contestant: Contestant) -> Lap {
    let config = if workers == 1 { timely::Config::thread() } else { timely::Config::process(workers) };
    let run =
        move |worker: &mut Worker| contestant.run::<D>(&mut Track { worker, workload, batch_rows, sockets: None });
    timely::execute(config, run).unwrap().join().remove(0).unwrap()
}

/// A lap times itself, which leaves out its threads' start and its windows' filling.
fn time(group: &mut BenchmarkGroup<WallTime>, name: &str, workload: Workload, lap: impl Fn() -> Lap) {
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(workload.timed_rows()));
    group.bench_function(name, |bencher| bencher.iter_custom(|laps| (0..laps).map(|_| lap().elapsed).sum()));
}

fn operator(workers: usize, workload: Workload) -> Lap {
    lap(workers, workload, BATCH_ROWS, |track| Contestant::Operator.run::<D>(track))
}

fn beside_baselines(criterion: &mut Criterion) {
    let crossing = Workload { cross_every: Some(100_000), ..QUIET };
    for (name, workers, workload) in [("quiet", 1, QUIET), ("quiet", 2, QUIET), ("crossing", 2, crossing)] {
        let group = &mut criterion.benchmark_group(format!("{name}/workers={workers}"));
        let expected = LazyCell::new(|| operator(1, workload));
        for contestant in [Contestant::Operator, Contestant::Bare, Contestant::Exchange, Contestant::Differential] {
            let sizes = contestant.batch_choices();
            for &batch_rows in if sizes.is_empty() { &[BATCH_ROWS] } else { sizes } {
                let size = if sizes.is_empty() { String::new() } else { format!("/batch={batch_rows}") };
                time(group, &format!("{}{size}", contestant.name()), workload, || {
                    let lap = if contestant.runs_on_stock_timely() {
                        stock_lap(workers, workload, batch_rows, contestant)
                    } else {
                        lap(workers, workload, batch_rows, move |track| contestant.run::<D>(track))
                    };
                    lap.check(&expected).unwrap();
                    lap
                });
            }
        }
    }
}

/// The bare loop shows how much of the difference is only that more windows take more cache.
fn sites(criterion: &mut Criterion) {
    let group = &mut criterion.benchmark_group("scaling/sites");
    for contestant in [Contestant::Operator, Contestant::Bare] {
        for sites in [10, 1_000] {
            let workload = Workload { sites, ..QUIET };
            let run = || lap(1, workload, BATCH_ROWS, move |track| contestant.run::<D>(track));
            time(group, &format!("{}/{sites}", contestant.name()), workload, run);
        }
    }
}

fn rows(criterion: &mut Criterion) {
    let group = &mut criterion.benchmark_group("scaling/rows");
    for rows in [1_000_000, 10_000_000] {
        let workload = Workload { rows, ..QUIET };
        time(group, &rows.to_string(), workload, || operator(1, workload));
    }
}

/// The keys take turns, a tick each.
fn keys(criterion: &mut Criterion) {
    const WINDOW: u64 = 250;
    let group = &mut criterion.benchmark_group("scaling/keys");
    for keys in [5, 500] {
        // The warm-up follows the workload's window, and has to fill that of every key.
        let workload = Workload { sites: 4, window: WINDOW * keys, ..QUIET };
        let builder = workload.monitor::<D>().keyed().window(Window::Rows(WINDOW)).starting_at(workload.window);
        let monitor = builder.build().unwrap();
        time(group, &keys.to_string(), workload, || {
            let monitor = monitor.clone();
            lap(1, workload, BATCH_ROWS, move |track| {
                track.run::<D>(|records| {
                    let events = records.monitor_events(&monitor, move |row| {
                        Row::new(row.site, row.values.0).keyed(row.tick % keys).at(row.tick)
                    });
                    events.flat_map(Finding::of)
                })
            })
        });
    }
}

fn main() {
    let brief = Criterion::default().warm_up_time(Duration::from_millis(100)).sample_size(10);
    let mut criterion = brief.measurement_time(Duration::from_millis(700)).configure_from_args();
    for benchmarks in [beside_baselines, sites, rows, keys] {
        benchmarks(&mut criterion);
    }
    criterion.final_summary();
}
