//! A live connection to one peer: heartbeats, and the news of a failure.

use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use super::control::{ClusterControl, lock};
use super::error::ClusterError;
use super::introduction::Introduction;
use super::setup::Setup;
use super::threads::Threads;
use crate::net::link::frame::Frame;
use crate::net::link::seal::malformed;
use crate::net::link::socket::{Incoming, Outgoing, Socket};

/// So that a heartbeat or two may be late.
const HEARTBEATS_PER_TIMEOUT: u32 = 3;
/// A peer cannot make this process spin by asking for a tiny timeout.
const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(5);

pub(super) struct Peer {
    pub(super) process: usize,
    address: String,
    timeout: Duration,
    socket: Socket,
    outgoing: Mutex<Outgoing>,
    control: ClusterControl,
    wake_keeper: mpsc::Sender<()>,
}

impl Peer {
    /// Starts the thread that keeps the peer informed: of our being alive, and of our failure.
    pub(super) fn open(
        setup: &Setup,
        introduction: &Introduction,
        socket: Socket,
        outgoing: Outgoing,
        threads: &Threads,
    ) -> io::Result<Arc<Self>> {
        socket.tcp.set_read_timeout(Some(setup.peer_timeout))?;
        socket.tcp.set_write_timeout(Some(setup.peer_timeout))?;
        threads.shut_at_end(&socket);
        let (wake_keeper, woken) = mpsc::channel();
        let peer = Arc::new(Self {
            process: introduction.process,
            address: setup.hosts.get(introduction.process).cloned().unwrap_or_default(),
            timeout: setup.peer_timeout,
            socket,
            outgoing: Mutex::new(outgoing),
            control: setup.control.clone(),
            wake_keeper: wake_keeper.clone(),
        });
        setup.control.on_failure(move |_| wake_keeper.send(()).unwrap_or(()));
        let keeper = Arc::clone(&peer);
        let own_process = setup.process;
        let interval = (introduction.peer_timeout / HEARTBEATS_PER_TIMEOUT).max(SHORTEST_HEARTBEAT);
        threads.spawn("keep", move || keeper.keep(own_process, interval, &woken))?;
        Ok(peer)
    }

    fn keep(&self, own_process: usize, interval: Duration, woken: &mpsc::Receiver<()>) {
        loop {
            let mut outgoing = lock(&self.outgoing);
            if let Some(failure) = self.control.failure() {
                outgoing.send([Frame::Abort(&failure.clone().for_peers(own_process).encode())]);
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

    pub(super) fn finish(&self) {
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
    pub(super) fn receive(&self, incoming: &mut Incoming, accept: impl FnOnce(Frame<'_>) -> io::Result<()>) -> bool {
        let outcome = loop {
            match incoming.receive() {
                Ok(Frame::Heartbeat) => {}
                Ok(Frame::Abort(reason)) => match ClusterError::decode(reason) {
                    Ok(error) => {
                        self.control.fail(error);
                        incoming.drain();
                        return false;
                    }
                    Err(unreadable) => break Err(unreadable),
                },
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
        self.control.fail(ClusterError::Lost { process: self.process, address: self.address.clone(), cause });
        self.socket.shut(Shutdown::Both);
        false
    }
}
