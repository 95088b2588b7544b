//! Runs timely's workers so that one failure stops them all.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{Allocator, AllocatorBuilder, Config, Hooks, initialize_from};
use timely::container::CapacityContainerBuilder;
use timely::worker::Worker;

use super::control::ClusterControl;
use super::cork::Cork;
use super::error::ClusterError;
use super::inbox::Inbox;
use super::peer::Peer;
use super::setup::Setup;
use super::stream::PeerStream;
use super::threads::Threads;
use crate::net::link::socket::Incoming;

/// Returns when all workers have finished and all peers have said the same, or at the first failure.
pub(super) fn run<R: Send + 'static>(
    setup: &Setup,
    peers: Vec<(Arc<Peer>, Incoming)>,
    threads: &Threads,
    logic: impl Fn(&mut Worker) -> R + Send + Sync + 'static,
) -> Result<Vec<R>, ClusterError> {
    let cork = Arc::new(Cork::default());
    let control = setup.control.clone();
    let (builders, network) = allocators(setup, peers, &cork)?;
    let work = move |allocator| work(allocator, &cork, &control, &logic);
    let workers = initialize_from(builders, network, work).map_err(ClusterError::no_thread)?;

    let (report, outcome) = mpsc::channel();
    let report_failure = report.clone();
    setup.control.on_failure(move |_| report_failure.send(Vec::new()).unwrap_or(()));
    threads.spawn("join", move || report.send(workers.join()).unwrap_or(())).map_err(ClusterError::no_thread)?;
    let results = outcome.recv().unwrap_or_default();
    match setup.control.failure() {
        Some(failure) => Err(failure.clone()),
        None => Ok(results.into_iter().flatten().flatten().collect()),
    }
}

/// One builder for each worker, and a guard whose drop waits for timely's network threads.
type Allocators = (Vec<AllocatorBuilder>, Box<dyn Any + Send>);

fn allocators(setup: &Setup, peers: Vec<(Arc<Peer>, Incoming)>, cork: &Arc<Cork>) -> Result<Allocators, ClusterError> {
    let Setup { workers, process, .. } = *setup;
    if peers.is_empty() {
        let config = if workers == 1 { Config::Thread } else { Config::Process(workers) };
        return config.try_build().map_err(ClusterError::Io);
    }
    let mut streams = vec![None; setup.hosts.len()];
    for (peer, incoming) in peers {
        let place = peer.process;
        let inbox = Inbox::new(place, process, workers);
        streams[place] = Some(PeerStream::new(peer, incoming, inbox, Arc::clone(cork)));
    }
    let hooks = Hooks { spill: Some(Cork::hook()), ..Hooks::default() };
    let local = ProcessBuilder::new_typed_vector(workers, hooks.refill.clone(), None);
    let (builders, guard) =
        initialize_networking_from_sockets(local, streams, process, workers, hooks).map_err(ClusterError::no_thread)?;
    Ok((builders.into_iter().map(AllocatorBuilder::Tcp).collect(), Box::new(guard)))
}

/// Returns `None` only if the job has failed.
fn work<R>(
    allocator: Allocator,
    cork: &Arc<Cork>,
    control: &ClusterControl,
    logic: impl Fn(&mut Worker) -> R,
) -> Option<R> {
    // The worker outlives any unwinding: dropped in a panic, its queues would make timely's threads panic too.
    let mut worker = Worker::new(timely::WorkerConfig::default(), allocator, Some(Instant::now()));
    let index = worker.index();
    let report =
        |panic: Box<dyn Any + Send>| control.fail(ClusterError::Worker { worker: index, message: text(&*panic) });
    cork.enlist();
    let armed = stop_on_failure(&worker, control);
    let result = catch_unwind(AssertUnwindSafe(|| {
        let result = logic(&mut worker);
        while control.failure().is_none() && worker.has_dataflows() {
            worker.step_or_park(None);
        }
        result
    }));
    let result = result.map_err(report).ok();
    armed.set(false);
    Cork::leave();
    catch_unwind(AssertUnwindSafe(|| drop(worker))).map_err(report).ok().and(result)
}

/// Once the job has failed, makes the worker's next step unwind, silently, for as long as the returned flag is set.
fn stop_on_failure(worker: &Worker, control: &ClusterControl) -> Rc<Cell<bool>> {
    // An activation of no dataflow, unlike a bare unpark, cannot be used up by other code that parks the thread.
    let activator = worker.sync_activator_for(vec![usize::MAX]);
    control.on_failure(move |_| activator.activate().unwrap_or(()));

    // Timely flushes every logger at the end of every step, and has no other hook there.
    let armed = Rc::new(Cell::new(true));
    let is_armed = Rc::clone(&armed);
    let control = control.clone();
    if let Some(mut loggers) = worker.log_register() {
        loggers.insert::<CapacityContainerBuilder<Vec<()>>, _>("geomon/step", move |_, _| {
            Cork::end_step();
            if cfg!(panic = "unwind") && control.failure().is_some() && is_armed.get() && !std::thread::panicking() {
                resume_unwind(Box::new("the job has failed"));
            }
        });
    }
    armed
}

fn text(panic: &(dyn Any + Send)) -> String {
    let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    message.unwrap_or("it gave no message").to_owned()
}
