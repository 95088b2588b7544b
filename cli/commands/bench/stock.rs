//! A second set of workers on timely's own transport, for the baselines that a user would write without geomon.
//!
//! geomon's transport compresses and encrypts, which costs little for a few reports and much for every row.

use std::any::Any;
use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use geomon::timely::WorkerConfig;
use geomon::timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use geomon::timely::communication::allocator::zero_copy::stream::Stream;
use geomon::timely::communication::allocator::{ProcessBuilder, Thread};
use geomon::timely::communication::{Allocator, AllocatorBuilder, Config, Hooks};
use geomon::timely::worker::Worker;

use super::contest::Track;

/// A peer has sent its number before it is accepted, so only a stranger makes this process wait for one.
const NUMBER_TIMEOUT: Duration = Duration::from_secs(10);

/// Dropping it waits for timely's network threads.
type NetworkGuard = Box<dyn Any + Send>;

/// What the workers of one process share.
pub(super) struct StockTimely {
    /// One for each process, or none for a process that runs alone. The cluster no longer listens at them.
    hosts: Vec<String>,
    process: usize,
    workers: usize,
    /// The first worker puts one here for each.
    builders: Mutex<Vec<Option<AllocatorBuilder>>>,
    sockets: Arc<Sockets>,
}

impl StockTimely {
    pub(super) fn new(hosts: Vec<String>, process: usize, workers: usize) -> Self {
        Self { hosts, process, workers, builders: Mutex::default(), sockets: Arc::default() }
    }

    /// Gives `work` the cluster's track and its twin on stock timely. Every worker of the cluster must call this.
    pub(super) fn beside<R>(
        &self,
        cluster: &mut Track,
        work: impl FnOnce(&mut Track, &mut Track) -> R,
    ) -> io::Result<R> {
        let place = cluster.worker.index() % self.workers;
        let streams = self.connect(cluster, place == 0)?;
        // If the job fails these two are left as they are, since dropping them would make timely's threads panic.
        let guard = ManuallyDrop::new(if place == 0 { Some(self.start(streams)?) } else { None });
        cluster.barrier();
        let mut worker = ManuallyDrop::new(self.worker(place)?);

        let bytes = || self.sockets.bytes.load(Ordering::Relaxed);
        let mut stock = Track {
            worker: &mut worker,
            workload: cluster.workload,
            batch_rows: cluster.batch_rows,
            sockets: if place == 0 { Some(&bytes) } else { None },
        };
        let result = work(cluster, &mut stock);

        self.sockets.may_end.store(true, Ordering::SeqCst);
        cluster.barrier();
        drop(ManuallyDrop::into_inner(worker));
        drop(ManuallyDrop::into_inner(guard));
        Ok(result)
    }

    /// For the first worker of a process, a connection to each other process. The others only keep in step.
    ///
    /// Timely's own way to connect prints, and waits for ever for a peer that has failed. With the cluster's barriers
    /// between listening, dialling and accepting, none of these has to wait.
    fn connect(&self, cluster: &mut Track, is_first: bool) -> io::Result<Vec<Option<TcpStream>>> {
        let hosts = if is_first { &self.hosts[..] } else { &[] };
        let later_peers = hosts.len().saturating_sub(self.process + 1);
        let listener = if later_peers > 0 { Some(TcpListener::bind(&hosts[self.process])?) } else { None };
        cluster.barrier();

        let mut streams: Vec<Option<TcpStream>> = hosts.iter().map(|_| None).collect();
        for (stream, host) in streams.iter_mut().zip(hosts).take(self.process) {
            stream.insert(TcpStream::connect(host)?).write_all(&(self.process as u64).to_be_bytes())?;
        }
        cluster.barrier();

        for stream in listener.iter().flat_map(TcpListener::incoming).take(later_peers) {
            let mut stream = stream?;
            let peer = read_number(&mut stream)?;
            match streams.get_mut(peer) {
                Some(vacant @ None) if peer > self.process => *vacant = Some(stream),
                _ => return Err(io::Error::other("a program that is no peer has connected")),
            }
        }
        for stream in streams.iter().flatten() {
            stream.set_nodelay(true)?;
        }
        Ok(streams)
    }

    /// Builds what `timely::execute` would, on these connections.
    fn start(&self, streams: Vec<Option<TcpStream>>) -> io::Result<NetworkGuard> {
        let (builders, guard) = if streams.len() > 1 {
            let counted = |tcp| Counted { tcp, sockets: self.sockets.clone() };
            let streams = streams.into_iter().map(|stream| stream.map(counted)).collect();
            let hooks = Hooks::default();
            let local = ProcessBuilder::new_typed_vector(self.workers, hooks.refill.clone(), None);
            let (builders, guard) =
                initialize_networking_from_sockets(local, streams, self.process, self.workers, hooks)?;
            (builders.into_iter().map(AllocatorBuilder::Tcp).collect(), Box::new(guard) as NetworkGuard)
        } else {
            let config = if self.workers == 1 { Config::Thread } else { Config::Process(self.workers) };
            config.try_build().map_err(io::Error::other)?
        };
        *self.builders.lock().unwrap_or_else(PoisonError::into_inner) = builders.into_iter().map(Some).collect();
        Ok(guard)
    }

    fn worker(&self, place: usize) -> io::Result<Worker> {
        // The lock is released first, because building waits for the other workers.
        let builder =
            self.builders.lock().unwrap_or_else(PoisonError::into_inner).get_mut(place).and_then(Option::take);
        let allocator = match builder {
            Some(AllocatorBuilder::Thread(_)) => Allocator::Thread(Thread::default()),
            Some(AllocatorBuilder::Process(builder)) => Allocator::Process(builder.build()),
            Some(AllocatorBuilder::Tcp(builder)) => Allocator::Tcp(builder.build()),
            None => return Err(io::Error::other("the first worker has failed")),
        };
        Ok(Worker::new(WorkerConfig::default(), allocator, Some(Instant::now())))
    }
}

fn read_number(stream: &mut TcpStream) -> io::Result<usize> {
    let mut number = [0; 8];
    stream.set_read_timeout(Some(NUMBER_TIMEOUT))?;
    stream.read_exact(&mut number)?;
    stream.set_read_timeout(None)?;
    Ok(u64::from_be_bytes(number) as usize)
}

#[derive(Default)]
struct Sockets {
    /// Sent and received.
    bytes: AtomicU64,
    /// Until this is set, a connection ends only if its peer is lost.
    may_end: AtomicBool,
}

/// A plain socket that counts its bytes.
struct Counted {
    tcp: TcpStream,
    sockets: Arc<Sockets>,
}

impl Counted {
    fn count(&self, outcome: io::Result<usize>) -> io::Result<usize> {
        match outcome {
            Ok(bytes @ 1..) => _ = self.sockets.bytes.fetch_add(bytes as u64, Ordering::Relaxed),
            Err(ref error) if error.kind() == io::ErrorKind::Interrupted => {}
            // Timely would panic. The cluster has lost the same peer, and will end the process with a plain message.
            _ => {
                while !self.sockets.may_end.load(Ordering::SeqCst) {
                    std::thread::park();
                }
            }
        }
        outcome
    }
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let outcome = self.tcp.read(buffer);
        self.count(outcome)
    }
}

impl Write for Counted {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let outcome = self.tcp.write(data);
        self.count(outcome)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.tcp.flush()
    }
}

impl Stream for Counted {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { tcp: self.tcp.try_clone()?, sockets: self.sockets.clone() })
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.tcp.set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.tcp.shutdown(how)
    }
}
