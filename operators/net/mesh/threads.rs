//! The launcher's background threads, and their end.

use std::convert::Infallible;
use std::io;
use std::net::Shutdown;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use super::control::lock;
use crate::net::link::socket::Socket;

/// How long a failed process spends on telling its peers, and on waiting for its own threads.
pub(super) const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Threads {
    /// Each thread holds a clone, so the channel closes when the last has ended.
    running: mpsc::Sender<Infallible>,
    ended: mpsc::Receiver<Infallible>,
    sockets: Mutex<Vec<Socket>>,
}

impl Threads {
    pub(super) fn new() -> Self {
        let (running, ended) = mpsc::channel();
        Self { running, ended, sockets: Mutex::default() }
    }

    pub(super) fn spawn(&self, name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let running = self.running.clone();
        let thread = std::thread::Builder::new().name(format!("geomon:{name}")).spawn(move || {
            work();
            drop(running);
        });
        thread.map(drop)
    }

    pub(super) fn shut_at_end(&self, socket: &Socket) {
        lock(&self.sockets).push(socket.clone());
    }

    /// Gives the threads a moment to end by themselves, then shuts the sockets on which the rest may be blocked.
    pub(super) fn end(self) {
        drop(self.running);
        self.ended.recv_timeout(GRACE).ok();
        for socket in lock(&self.sockets).iter() {
            socket.shut(Shutdown::Both);
        }
    }
}
