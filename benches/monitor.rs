//! What windows, zone checks and synchronizations add to a row, on one worker and seeded synthetic rows.

use std::cell::{LazyCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput};
use geomon::timely::dataflow::operators::{Inspect, Probe};
use geomon::timely::dataflow::{InputHandleVec, ProbeHandle};
use geomon::{Batch, Column, Event, Monitor, MonitorBuilder, MonitorStream, Rule, State, Strategy, Tick, Window};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const SITES: u64 = 16;
const BATCH_TICKS: u64 = 256;
const PLAIN: &str = "pow(avg(x), 2) + pow(avg(y), 2) > 2";

/// Each site has a row at each tick: `x` is uniform, `y` is `x` plus noise, and `port` is one of 64, skewed.
/// The correlation of `x` and `y` stays near 0.707.
fn batches(monitor: &Monitor, ticks: Tick) -> Vec<Arc<Batch>> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let batch = |index: u64| {
        let rows = index * BATCH_TICKS * SITES..(index + 1) * BATCH_TICKS * SITES;
        let draws: Vec<[f64; 3]> = rows.clone().map(|_| random.random()).collect();
        let table = monitor.columns().iter().map(|(name, _)| match name.as_str() {
            "x" => Column::Number(draws.iter().map(|[x, ..]| *x).collect()),
            "y" => Column::Number(draws.iter().map(|[x, noise, _]| x + noise - 0.5).collect()),
            _ => Column::Text(draws.iter().map(|[.., port]| (65_f64.powf(*port) as u32).to_string()).collect()),
        });
        let sites: Vec<_> = rows.clone().map(|row| row % SITES).collect();
        Arc::new(Batch::new(rows.map(|row| row / SITES).collect(), sites, table.collect()))
    };
    (0..ticks / BATCH_TICKS).map(batch).collect()
}

/// The time and messages of the second half of the rows, and each change of state.
struct Outcome {
    elapsed: Duration,
    messages: u64,
    states: Vec<(Tick, State)>,
}

fn run(monitor: Monitor, batches: Vec<Arc<Batch>>) -> Outcome {
    geomon::timely::execute_directly(move |worker| {
        let (mut input, probe) = (InputHandleVec::new(), ProbeHandle::new());
        let outcome = Rc::new(RefCell::new((0, Vec::new())));
        let heard = outcome.clone();
        worker.dataflow(|scope| {
            let events = input.to_stream(scope).monitor_batches(&monitor).inspect(move |event: &Event| match event {
                Event::Progress { cost, .. } => heard.borrow_mut().0 = cost.messages,
                Event::Answer(answer) => heard.borrow_mut().1.push((answer.tick, answer.state)),
                Event::Failed(error) => panic!("{error}"),
                _ => {}
            });
            events.probe_with(&probe);
        });
        let mut feed = |batches: &[Arc<Batch>]| {
            for batch in batches {
                input.send(batch.clone());
                input.advance_to(input.time() + BATCH_TICKS);
                worker.step_while(|| probe.less_than(input.time()));
            }
        };
        let (warm_up, timed) = batches.split_at(batches.len() / 2);
        feed(warm_up);
        let (early_messages, start) = (outcome.borrow().0, Instant::now());
        feed(timed);
        let (elapsed, (messages, states)) = (start.elapsed(), outcome.take());
        Outcome { elapsed, messages: messages - early_messages, states }
    })
}

/// Times `ticks` ticks, after as many that fill the windows.
struct Case {
    monitor: Monitor,
    ticks: Tick,
}

impl Case {
    fn new(builder: MonitorBuilder, condition: &str, ticks: Tick) -> Self {
        let builder = builder.rule(Rule::parse(condition).unwrap()).starting_at(ticks * 3 / 4);
        Self { monitor: builder.build().unwrap(), ticks }
    }

    fn states(&self) -> Vec<(Tick, State)> {
        run(self.monitor.clone(), batches(&self.monitor, 2 * self.ticks)).states
    }

    /// Also prints the messages, which show whether the case is as quiet or as busy as it is meant to be.
    fn time(&self, group: &mut BenchmarkGroup<WallTime>, name: &str, check: impl Fn(&[(Tick, State)])) {
        let (rows, mut messages) = (LazyCell::new(|| batches(&self.monitor, 2 * self.ticks)), None);
        group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(self.ticks * SITES));
        group.bench_function(name, |bencher| {
            let mut once = || {
                let outcome = run(self.monitor.clone(), rows.to_vec());
                check(&outcome.states);
                messages = Some(outcome.messages);
                outcome.elapsed
            };
            bencher.iter_custom(|runs| (0..runs).map(|_| once()).sum());
        });
        messages.inspect(|messages| println!("{name}: {messages} messages for {} rows\n", self.ticks * SITES));
    }
}

fn stays_ok(states: &[(Tick, State)]) {
    assert!(matches!(states, [(_, State::Ok)]), "{states:?}");
}

fn windows(criterion: &mut Criterion) {
    let group = &mut criterion.benchmark_group("windows");
    for (name, window) in [
        ("none", Window::All),
        ("rows/100", Window::Rows(100)),
        ("rows/10000", Window::Rows(10_000)),
        ("time/100", Window::Span(100)),
        ("time/10000", Window::Span(10_000)),
    ] {
        Case::new(Monitor::builder().window(window), PLAIN, 16_384).time(group, name, stays_ok);
    }
}

fn zone_checks(criterion: &mut Criterion) {
    let group = &mut criterion.benchmark_group("zone_checks");
    let builder = || Monitor::builder().window(Window::Rows(1_000));
    for (name, builder, condition) in [
        ("plain", builder(), PLAIN),
        ("corr", builder(), "corr(x, y) < 0"),
        ("entropy", builder(), "entropy(port) < 1"),
        ("sketch/7x500", builder().sketch_shape(7, 500), "approx_self_join(port) > 1e9"),
        ("sketch/7x8000", builder().sketch_shape(7, 8_000), "approx_self_join(port) > 1e9"),
    ] {
        Case::new(builder, condition, 4_096).time(group, name, stays_ok);
    }
}

/// The threshold is about three standard deviations from the correlation's mean.
fn synchronization(criterion: &mut Criterion) {
    let group = &mut criterion.benchmark_group("synchronization");
    let builder = || Monitor::builder().window(Window::Rows(150));
    let case = |strategy| Case::new(builder().strategy(strategy), "corr(x, y) < 0.68", 256);
    let expected = LazyCell::new(|| case(Strategy::Central).states());
    for &strategy in Strategy::ALL {
        case(strategy).time(group, strategy.name(), |states| assert_eq!(states, *expected));
    }
}

fn main() {
    let brief = Criterion::default().warm_up_time(Duration::from_millis(100)).sample_size(10);
    let mut criterion = brief.measurement_time(Duration::from_millis(700)).configure_from_args();
    for benchmarks in [windows, zone_checks, synchronization] {
        benchmarks(&mut criterion);
    }
    criterion.final_summary();
}
