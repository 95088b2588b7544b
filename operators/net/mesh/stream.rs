//! A peer as a stream of bytes on which timely never sees an error.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use timely::communication::allocator::zero_copy::stream::Stream;

use super::control::lock;
use super::cork::Cork;
use super::inbox::Inbox;
use super::peer::Peer;
use crate::net::link::frame::{Frame, MAX_DATA};
use crate::net::link::seal::malformed;
use crate::net::link::socket::Incoming;

/// What timely's sending and receiving threads take for a socket. They panic on errors, so a failure looks like an end.
#[derive(Clone)]
pub(super) struct PeerStream {
    peer: Arc<Peer>,
    received: Arc<Mutex<(Incoming, Inbox)>>,
    cork: Arc<Cork>,
    unsent: Vec<u8>,
    held_since: Option<Instant>,
}

impl PeerStream {
    pub(super) fn new(peer: Arc<Peer>, incoming: Incoming, inbox: Inbox, cork: Arc<Cork>) -> Self {
        Self { peer, received: Arc::new(Mutex::new((incoming, inbox))), cork, unsent: Vec::new(), held_since: None }
    }

    fn send_unsent(&mut self) {
        self.peer.send(Frame::Data(&self.unsent));
        self.unsent.clear();
        self.held_since = None;
    }
}

impl Read for PeerStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (incoming, inbox) = &mut *lock(&self.received);
        while inbox.is_empty() && !inbox.has_ended() {
            let alive = self.peer.receive(incoming, |frame| match frame {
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

impl Write for PeerStream {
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
impl Stream for PeerStream {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        self.peer.finish();
        Ok(())
    }
}
