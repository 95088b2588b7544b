//! Real `geomon watch` processes on synthetic rows, behind a loopback proxy that adds 20 ms each way.
//!
//! `cargo bench --bench cluster -- delay idle` picks sections. Without `--bench`, as under `cargo test`, each section
//! runs only long enough to show that it works.

mod job;
mod live;
mod proxy;
mod rows;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use self::job::{Job, Layout};
use self::live::{LiveJob, PERIOD};
use self::rows::{CORRELATION, FILLING, HEADER, Rows, SPIKE_WINDOW, SPREAD};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const DISTANT: Layout = Layout { processes: 4, latency: Some(Duration::from_millis(20)) };
const STRATEGIES: [&str; 2] = ["auto", "central"];

struct Scale {
    file_rows: u64,
    spikes: usize,
    check_ins: u64,
    idle: Duration,
}

const FULL: Scale = Scale { file_rows: 500_000, spikes: 50, check_ins: 30, idle: Duration::from_secs(60) };
const SMOKE: Scale = Scale { file_rows: 5_000, spikes: 2, check_ins: 3, idle: Duration::from_secs(1) };

/// A file for each process, in five stretches. If `crosses`, the rows of the second and fourth are unrelated.
fn files(folder: &TempDir, rows_each: u64, crosses: bool) -> Outcome<Vec<PathBuf>> {
    let file = |process| {
        let (path, mut rows) = (folder.path().join(format!("{process}.csv")), Rows::new(process));
        let body: String = (0..5).map(|stretch| rows.take(rows_each / 5, !crosses || stretch % 2 == 0)).collect();
        std::fs::write(&path, HEADER.to_owned() + &body)?;
        Ok(path)
    };
    (0..DISTANT.processes).map(file).collect()
}

fn throughput(scale: &Scale) -> Outcome<String> {
    let (folder, rows) = (TempDir::new()?, scale.file_rows * DISTANT.processes as u64);
    let mut table = format!(
        "{rows} rows in the files of 4 processes, 20 ms apart, from the first start to the last exit.\n\n\
         | Crossings | Strategy | Rows a second | Messages | Socket bytes | Bytes a row |\n|---|---|---|---|---|---|\n"
    );
    for crosses in [false, true] {
        let (files, mut expected) = (files(&folder, scale.file_rows, crosses)?, None);
        for strategy in STRATEGIES {
            let start = Instant::now();
            let mut job = Job::start(DISTANT, &[CORRELATION, &["--strategy", strategy]].concat(), &files)?;
            let (ticks, messages) = job.finish()?;
            let (rate, bytes) = (rows as f64 / start.elapsed().as_secs_f64(), job.bytes());
            if ticks.is_empty() || ticks != *expected.get_or_insert_with(|| ticks.clone()) {
                return Err("the strategies do not give the same lines".into());
            }
            let (crossings, each) = (ticks.len() - 1, bytes as f64 / rows as f64);
            table += &format!("| {crossings} | {strategy} | {rate:.0} | {messages} | {bytes} | {each:.3} |\n");
        }
    }
    Ok(table)
}

/// The cells for the median, the 99th percentile and the bytes.
fn alert_delays(layout: Layout, max_delay: &str, strategy: &str, spikes: &[u64]) -> Outcome<String> {
    let mut live = LiveJob::start(layout, &[SPREAD, &["--max-delay", max_delay, "--strategy", strategy]].concat())?;
    let changes: Vec<_> = spikes.iter().flat_map(|&tick| [tick, tick + SPIKE_WINDOW]).collect();
    let (ticks, early_bytes) = (changes[changes.len() - 1] - FILLING, live.job.bytes());
    live.feed(ticks, spikes)?;
    let mut delays = changes.iter().map(|&tick| live.delay_of(tick)).collect::<Outcome<Vec<_>>>()?;
    let rate = (live.job.bytes() - early_bytes) as f64 / (PERIOD * ticks as u32).as_secs_f64();
    live.job.finish()?;
    delays.sort();
    let [median, tail] = [50, 99].map(|percent| delays[(delays.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3);
    Ok(format!("{median:.1} | {tail:.1} | {}", layout.latency.map_or("-".into(), |_| format!("{rate:.0}"))))
}

fn delay(scale: &Scale) -> Outcome<String> {
    let spikes = &rows::spikes(scale.spikes);
    let mut table = format!(
        "From writing the deciding row to reading its line, over {} changes, about 5 a second. Each process gets a row \
         every {PERIOD:?}.\n\n| Processes | --max-delay | Strategy | Median, ms | 99th percentile, ms | Socket bytes a \
         second |\n|---|---|---|---|---|---|\n",
        2 * spikes.len()
    );
    let (near, alone) = (Layout { latency: None, ..DISTANT }, Layout { processes: 1, latency: None });
    for (name, layout) in [("1", alone), ("4, no proxy", near), ("4, 20 ms apart", DISTANT)] {
        // These jobs mostly wait, so they can share the time.
        table += &std::thread::scope(|scope| {
            let cases = ["100ms", "1s"].into_iter().flat_map(|max_delay| STRATEGIES.map(|name| (max_delay, name)));
            let line = move |(max_delay, strategy)| {
                let cells = alert_delays(layout, max_delay, strategy, spikes)?;
                Ok(format!("| {name} | {max_delay} | {strategy} | {cells} |\n"))
            };
            let runs: Vec<_> = cases.map(|case| scope.spawn(move || line(case))).collect();
            runs.into_iter().map(|run| run.join().map_err(|_| "a measurement panicked")?).collect::<Outcome<String>>()
        })?;
    }
    Ok(table)
}

fn idle(scale: &Scale) -> Outcome<String> {
    let LiveJob { mut job, .. } = LiveJob::start(DISTANT, CORRELATION)?;
    // The last check-in, and the progress that follows it, are not idleness.
    std::thread::sleep(scale.idle / 30);
    let (early_cpu, early_bytes) = (job.cpu_time(), job.bytes());
    std::thread::sleep(scale.idle);
    let cpu = job.cpu_time().zip(early_cpu).map_or("unknown".into(), |(all, early)| format!("{:?}", all - early));
    let bytes = job.bytes() - early_bytes;
    job.finish()?;
    Ok(format!(
        "4 processes with open, silent inputs.\n\n| Time | CPU over all processes, to 10 ms each | Socket bytes |\n\
         |---|---|---|\n| {:?} | {cpu} | {bytes} |\n",
        scale.idle
    ))
}

/// What crosses all sockets for each row that `central` ships in bulk.
fn shipped_row_bytes(rows_each: u64) -> Outcome<f64> {
    let (folder, layout) = (TempDir::new()?, Layout { latency: Some(Duration::ZERO), ..DISTANT });
    let flags = [CORRELATION, &["--strategy=central"]].concat();
    let mut job = Job::start(layout, &flags, &files(&folder, rows_each, false)?)?;
    job.finish()?;
    Ok(job.bytes() as f64 / (rows_each as f64 * (layout.processes - 1) as f64))
}

/// What crosses all sockets in each `--max-delay` of a quiet stream.
fn check_in_bytes(processes: usize, check_ins: u64) -> Outcome<f64> {
    const TICKS_EACH: u64 = 10;
    let max_delay = format!("--max-delay={}ms", (PERIOD * TICKS_EACH as u32).as_millis());
    let layout = Layout { processes, latency: Some(Duration::ZERO) };
    let mut live = LiveJob::start(layout, &[CORRELATION, &[&max_delay]].concat())?;
    // The first check-ins teach the compressor what they look like.
    live.feed(TICKS_EACH * check_ins / 3, &[])?;
    let early_bytes = live.job.bytes();
    live.feed(TICKS_EACH * check_ins, &[])?;
    let bytes = live.job.bytes() - early_bytes;
    live.job.finish()?;
    Ok(bytes as f64 / check_ins as f64)
}

/// The intercept and slope of the least-squares line.
fn fit(points: &[(f64, f64)]) -> (f64, f64) {
    let mean = |of: fn(&(f64, f64)) -> f64| points.iter().map(of).sum::<f64>() / points.len() as f64;
    let (x, y) = (mean(|(x, _)| *x), mean(|(_, y)| *y));
    let slope = (mean(|(x, y)| x * y) - x * y) / (mean(|(x, _)| x * x) - x * x);
    (y - slope * x, slope)
}

fn check_ins(scale: &Scale) -> Outcome<String> {
    let (row_bytes, mut break_even) = (shipped_row_bytes(scale.file_rows / 5 * 2)?, Vec::new());
    let mut table = format!(
        "A shipped row costs {row_bytes:.2} socket bytes. Below the last column's rate at each process, shipping rows \
         and nothing else is cheaper than checking in once a second.\n\n\
         | Processes | Socket bytes a check-in | For each remote process | Break-even rows a second |\n\
         |---|---|---|---|\n"
    );
    for processes in [2, 3, 4, 6, 8] {
        let bytes = check_in_bytes(processes, scale.check_ins)?;
        let each = bytes / (processes - 1) as f64;
        break_even.push((processes as f64, each / row_bytes));
        table += &format!("| {processes} | {bytes:.0} | {each:.0} | {:.1} |\n", each / row_bytes);
    }
    let (intercept, slope) = fit(&break_even);
    table += "\n| Rows a second at each process | Processes at which checking in stops paying, by a straight line \
              through the above |\n|---|---|\n";
    for rate in [10.0, 100.0, 1_000.0] {
        let size = (slope > 0.0).then(|| ((rate - intercept) / slope).ceil().max(2.0));
        table += &format!("| {rate} | {} |\n", size.map_or("no growth was measured".into(), |size| size.to_string()));
    }
    Ok(table)
}

fn run() -> Outcome {
    let (flags, filters): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.starts_with('-'));
    let scale = if flags.iter().any(|flag| flag == "--bench") { &FULL } else { &SMOKE };
    let is_picked = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    let show = |name: &str, table: String| println!("## {name}\n\n{table}");
    std::thread::scope(|scope| {
        // An idle job disturbs nothing, so its minute passes during the other sections.
        let idling = is_picked("idle").then(|| scope.spawn(|| idle(scale)));
        let sections = [("throughput", throughput as fn(&Scale) -> _), ("delay", delay), ("check-ins", check_ins)];
        for (name, section) in sections.into_iter().filter(|(name, _)| is_picked(name)) {
            show(name, section(scale)?);
        }
        idling
            .into_iter()
            .try_for_each(|run| run.join().map_err(|_| "a measurement panicked")?.map(|table| show("idle", table)))
    })
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
