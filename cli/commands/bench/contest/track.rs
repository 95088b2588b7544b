//! Feeds a workload to a dataflow through an input handle, and times it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use geomon::timely::dataflow::operators::vec::Broadcast;
use geomon::timely::dataflow::operators::{Inspect, Probe, ToStream};
use geomon::timely::dataflow::{InputHandleVec, ProbeHandle, Stream};
use geomon::timely::scheduling::Activator;
use geomon::timely::worker::Worker;
use geomon::{Cost, Event, State, Tick};

use super::workload::{Record, Share, Workload};

/// How many timestamps the input may be ahead of the answers.
const IN_FLIGHT: usize = 4;
/// A worker steps after about so many rows, so that they are consumed while they are in cache.
const STEP_ROWS: u64 = 1536;

pub type Records<'scope, const D: usize> = Stream<'scope, Tick, Vec<Record<D>>>;

/// What a contestant's dataflow says, on worker 0.
#[derive(Clone)]
pub enum Finding {
    /// Whether the alert fires from this tick on.
    Firing(Tick, bool),
    Cost(Cost),
    Fault(String),
}

impl Finding {
    pub fn of(event: Event) -> Option<Self> {
        match event {
            Event::Answer(answer) => Some(Self::Firing(answer.tick, answer.state == State::Firing)),
            Event::Progress { cost, .. } => Some(Self::Cost(cost)),
            Event::Failed(error) => Some(Self::Fault(error.to_string())),
            _ => None,
        }
    }
}

/// One run of one contestant. Only worker 0's is complete. Times and costs are those of the timed ticks.
#[derive(Clone, Debug, Default)]
pub struct Lap {
    pub elapsed: Duration,
    /// For each timestamp, from sending its first row until all its ticks were answered.
    pub delays: Vec<Duration>,
    /// The ticks at which the alert began or ceased to fire, or `None` if it was not evaluated at each.
    pub crossings: Option<Vec<Tick>>,
    pub ends_firing: bool,
    /// The protocol's messages, and their bytes.
    pub traffic: Option<(u64, u64)>,
    pub socket_bytes: u64,
    pub fault: Option<String>,
}

/// Where a lap is run. All workers must run the same laps in the same order.
pub struct Track<'a> {
    pub worker: &'a mut Worker,
    pub workload: Workload,
    /// About how many rows have one timestamp, over all workers.
    pub batch_rows: u64,
    /// Given to one worker in each process: the bytes that the process has sent and received on this transport.
    pub sockets: Option<&'a dyn Fn() -> u64>,
}

impl Track<'_> {
    pub fn share<const D: usize>(&self) -> Share<D> {
        self.workload.share(self.worker.index(), self.worker.peers())
    }

    /// Gives every worker the numbers of all, in order of worker.
    pub fn gather(&mut self, numbers: Vec<f64>) -> Vec<f64> {
        let index = self.worker.index();
        let heard = Rc::new(RefCell::new(Vec::new()));
        let inbox = heard.clone();
        self.worker.dataflow::<Tick, _, _>(|scope| {
            let shares = [(index, numbers)].to_stream(scope).container::<Vec<_>>().broadcast();
            shares.inspect(move |share| inbox.borrow_mut().push(share.clone()));
        });
        self.finish_dataflows();
        let mut heard = heard.take();
        heard.sort_by_key(|&(index, _)| index);
        heard.into_iter().flat_map(|(_, numbers)| numbers).collect()
    }

    /// Returns once every worker has called it.
    pub fn barrier(&mut self) {
        self.gather(Vec::new());
    }

    pub fn run<const D: usize>(
        &mut self,
        build: impl for<'scope> FnOnce(Records<'scope, D>) -> Stream<'scope, Tick, Vec<Finding>>,
    ) -> Lap {
        let mut input = InputHandleVec::new();
        let probe = ProbeHandle::new();
        let found = Rc::new(RefCell::new(Vec::new()));
        let inbox = found.clone();
        let activator = self.worker.dataflow(|scope| {
            let records = input.to_stream(scope);
            let activator = scope.activator_for([&scope.addr()[..], &[records.name().node]].concat().into());
            build(records)
                .inspect(move |finding: &Finding| inbox.borrow_mut().push(finding.clone()))
                .probe_with(&probe);
            activator
        });
        let share = self.share();
        let timed = self.workload.timed_ticks();
        self.feed(&share, 0..timed.start, &mut input, &activator, &probe);
        let early_cost = latest_cost(&found.borrow());
        let early_bytes = self.socket_bytes();
        self.meet();
        let start = Instant::now();
        let delays = self.feed(&share, timed, &mut input, &activator, &probe);
        let elapsed = start.elapsed();
        let bytes = self.socket_bytes() - early_bytes;
        let cost = latest_cost(&found.borrow());
        drop(input);
        self.finish_dataflows();

        let mut states = Vec::new();
        let mut fault = None;
        for finding in found.take() {
            match finding {
                Finding::Firing(tick, firing) => states.push((tick, firing)),
                Finding::Fault(problem) => fault = Some(problem),
                Finding::Cost(_) => {}
            }
        }
        states.sort_unstable();
        let mut firing = false;
        // With keys, every answer counts as a crossing.
        states.retain(|&(_, next)| std::mem::replace(&mut firing, next) != next || self.workload.keys.is_some());
        Lap {
            elapsed,
            delays,
            crossings: Some(states.into_iter().map(|(tick, _)| tick).collect()),
            ends_firing: firing,
            traffic: cost
                .zip(early_cost)
                .map(|(all, early)| (all.messages - early.messages, all.payload_bytes - early.payload_bytes)),
            // Both ends count each byte.
            socket_bytes: self.gather(vec![bytes as f64]).iter().sum::<f64>() as u64 / 2,
            fault,
        }
    }

    /// Returns once the ticks are answered, with the delay of each timestamp.
    fn feed<const D: usize>(
        &mut self,
        share: &Share<D>,
        ticks: Range<Tick>,
        input: &mut InputHandleVec<Tick, Record<D>>,
        activator: &Activator,
        probe: &ProbeHandle<Tick>,
    ) -> Vec<Duration> {
        let sites_each = u64::from(self.workload.sites).div_ceil(self.worker.peers() as u64);
        let batch_ticks = self.batch_rows.div_ceil(self.workload.sites.into());
        let step_ticks = STEP_ROWS.div_ceil(sites_each);
        let mut tick = ticks.start;
        let mut unanswered = VecDeque::new();
        let mut delays = Vec::new();
        while tick < ticks.end || !unanswered.is_empty() {
            if tick == *input.time() && tick < ticks.end && unanswered.len() < IN_FLIGHT {
                unanswered.push_back((ticks.end.min(tick + batch_ticks), Instant::now()));
            }
            match unanswered.back() {
                Some(&(batch_end, _)) if tick < batch_end => {
                    let end = batch_end.min(tick + step_ticks);
                    input.send_batch(&mut share.records(tick..end));
                    tick = end;
                    if tick == batch_end {
                        input.advance_to(tick);
                    }
                    // Rows that the input counts in the step that consumes them cause no progress traffic.
                    activator.activate();
                    self.worker.step();
                }
                _ => _ = self.worker.step_or_park(None),
            }
            while let Some((_, began)) = unanswered.pop_front_if(|(end, _)| *end <= tick && !probe.less_than(end)) {
                delays.push(began.elapsed());
            }
        }
        delays
    }

    /// Waits for all workers, so that none sends timed rows before another has read its count of bytes.
    fn meet(&mut self) {
        let mut arrival = InputHandleVec::<Tick, ()>::new();
        let probe = ProbeHandle::new();
        self.worker.dataflow(|scope| _ = arrival.to_stream(scope).probe_with(&probe));
        drop(arrival);
        while !probe.done() {
            self.worker.step_or_park(None);
        }
    }

    fn finish_dataflows(&mut self) {
        while self.worker.has_dataflows() {
            self.worker.step_or_park(None);
        }
    }

    fn socket_bytes(&self) -> u64 {
        self.sockets.map_or(0, |bytes| bytes())
    }
}

fn latest_cost(findings: &[Finding]) -> Option<Cost> {
    findings.iter().rev().find_map(|finding| if let Finding::Cost(cost) = finding { Some(*cost) } else { None })
}
