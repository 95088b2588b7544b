//! A live connection to one peer: heartbeats, the news of a failure, and a stream on which timely never sees an error.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use timely::communication::allocator::zero_copy::stream::Stream;

use super::control::lock;
use super::cork::Cork;
use super::frame::{Frame, MAX_DATA, malformed};
use super::inbox::Inbox;
use super::threads::Threads;
use super::wire::{Incoming, Outgoing, Socket};
use super::{Cluster, ClusterControl, ClusterError};

const HEARTBEATS_PER_TIMEOUT: u32 = 3;
const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(5);

pub(super) struct Link {
    pub(super) peer: usize,
    address: String,
    timeout: Duration,
    socket: Socket,
    outgoing: Mutex<Outgoing>,
    control: ClusterControl,
    wake_keeper: mpsc::Sender<()>,
}

impl Link {
    /// Starts the thread that keeps the peer informed: of our being alive, and of our failure.
    pub(super) fn open(
        cluster: &Cluster,
        (peer, peers_timeout): (usize, Duration),
        socket: Socket,
        outgoing: Outgoing,
        threads: &Threads,
    ) -> io::Result<Arc<Self>> {
        socket.tcp.set_read_timeout(Some(cluster.peer_timeout))?;
        socket.tcp.set_write_timeout(Some(cluster.peer_timeout))?;
        threads.shut_at_end(&socket);
        let (wake_keeper, woken) = mpsc::channel();
        let link = Arc::new(Self {
            peer,
            address: cluster.hosts.get(peer).cloned().unwrap_or_default(),
            timeout: cluster.peer_timeout,
            socket,
            outgoing: Mutex::new(outgoing),
            control: cluster.control(),
            wake_keeper: wake_keeper.clone(),
        });
        cluster.control.on_failure(move |_| wake_keeper.send(()).unwrap_or(()));
        let (keeper, process) = (Arc::clone(&link), cluster.process);
        let interval = (peers_timeout / HEARTBEATS_PER_TIMEOUT).max(SHORTEST_HEARTBEAT);
        threads.spawn("keep", move || keeper.keep(process, interval, &woken))?;
        Ok(link)
    }

    fn keep(&self, process: usize, interval: Duration, woken: &mpsc::Receiver<()>) {
        loop {
            let mut outgoing = lock(&self.outgoing);
            if let Some(failure) = self.control.failure() {
                outgoing.send([Frame::Abort(failure.clone().for_peers(process))]);
                outgoing.close();
            } else if outgoing.last_sent.elapsed() >= interval {
                outgoing.send([Frame::Heartbeat]);
            }
            if outgoing.closed {
                return;
            }
            let wait = interval.saturating_sub(outgoing.last_sent.elapsed());
            drop(outgoing);
            woken.recv_timeout(wait).ok();
        }
    }

    /// After a failure only its cause is sent: the peer must not take the workers' exit for the end of their input.
    pub(super) fn send(&self, frame: Frame<'_>) {
        if self.control.failure().is_none() {
            lock(&self.outgoing).send([frame]);
        }
    }

    fn finish(&self) {
        if self.control.failure().is_none() {
            lock(&self.outgoing).close();
            self.wake_keeper.send(()).ok();
        }
    }

    /// Waits until the peer has met all the others. Otherwise the job has failed.
    pub(super) fn await_ready(&self, incoming: &mut Incoming) -> bool {
        self.receive(incoming, |frame| match frame {
            Frame::Ready => Ok(()),
            _ => Err(malformed("data before it had joined")),
        })
    }

    /// Passes the next frame of substance to `accept`, or fails the job and returns false.
    fn receive(&self, incoming: &mut Incoming, accept: impl FnOnce(Frame<'_>) -> io::Result<()>) -> bool {
        let outcome = loop {
            match incoming.receive() {
                Ok(Frame::Heartbeat) => {}
                Ok(Frame::Abort(error)) => {
                    self.control.fail(error);
                    incoming.drain();
                    return false;
                }
                other => break other.and_then(accept),
            }
        };
        let Err(error) = outcome else { return true };
        let cause = match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => format!("it was silent for {:?}", self.timeout),
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => "it closed the connection".to_owned(),
            ErrorKind::InvalidData => format!("it sent {error}"),
            _ => error.to_string(),
        };
        self.control.fail(ClusterError::Lost { process: self.peer, address: self.address.clone(), cause });
        self.socket.shut(Shutdown::Both);
        false
    }
}

/// What timely's sending and receiving threads take for a socket. They panic on errors, so a failure looks like an end.
#[derive(Clone)]
pub(super) struct LinkStream {
    link: Arc<Link>,
    received: Arc<Mutex<(Incoming, Inbox)>>,
    cork: Arc<Cork>,
    unsent: Vec<u8>,
    held_since: Option<Instant>,
}

impl LinkStream {
    pub(super) fn new(link: Arc<Link>, incoming: Incoming, inbox: Inbox, cork: Arc<Cork>) -> Self {
        Self { link, received: Arc::new(Mutex::new((incoming, inbox))), cork, unsent: Vec::new(), held_since: None }
    }

    fn send_unsent(&mut self) {
        self.link.send(Frame::Data(&self.unsent));
        self.unsent.clear();
        self.held_since = None;
    }
}

impl Read for LinkStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (incoming, inbox) = &mut *lock(&self.received);
        while inbox.is_empty() && !inbox.has_ended() {
            let alive = self.link.receive(incoming, |frame| match frame {
                Frame::Data(data) => inbox.push(data),
                _ => Err(malformed("a frame out of turn")),
            });
            if !alive {
                inbox.end();
            }
        }
        Ok(inbox.take(buffer))
    }
}

impl Write for LinkStream {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let count = data.len().min(MAX_DATA - self.unsent.len());
        self.unsent.extend_from_slice(&data[..count]);
        if self.unsent.len() == MAX_DATA {
            self.send_unsent();
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.unsent.is_empty() {
            return Ok(());
        }
        if self.cork.wait_for_steps(*self.held_since.get_or_insert_with(Instant::now)) {
            // Timely parks this thread next. Have it collect the rest of the step, and flush again.
            std::thread::current().unpark();
        } else {
            self.send_unsent();
        }
        Ok(())
    }
}

/// Timely's last flush comes after every worker has gone, so the cork cannot hold it back.
impl Stream for LinkStream {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        self.link.finish();
        Ok(())
    }
}
