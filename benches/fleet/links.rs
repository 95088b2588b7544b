//! Many connections in one thread, which can hold their bytes back as a distant link would.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};

pub const DELAY: Duration = Duration::from_millis(20);

/// Some bytes of a link, and when they are to be passed on.
type Held = VecDeque<(Instant, usize, Vec<u8>)>;

pub struct Links {
    poll: Poll,
    events: Events,
    streams: Vec<TcpStream>,
    delay: Duration,
    outgoing: Held,
    incoming: Held,
}

impl Links {
    pub fn new(delay: Duration) -> io::Result<Self> {
        let events = Events::with_capacity(1024);
        Ok(Self {
            poll: Poll::new()?,
            events,
            streams: Vec::new(),
            delay,
            outgoing: Held::new(),
            incoming: Held::new(),
        })
    }

    /// Links are numbered from 0 as they are added.
    pub fn add(&mut self, stream: std::net::TcpStream) -> io::Result<usize> {
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        let link = self.streams.len();
        let stream = self.streams.push_mut(TcpStream::from_std(stream));
        self.poll.registry().register(stream, Token(link), Interest::READABLE)?;
        Ok(link)
    }

    pub fn send(&mut self, link: usize, bytes: Vec<u8>) {
        self.outgoing.push_back((Instant::now() + self.delay, link, bytes));
    }

    /// Waits for a millisecond at most, and gives what has arrived.
    pub fn exchange(&mut self) -> io::Result<Vec<(usize, Vec<u8>)>> {
        self.poll.poll(&mut self.events, Some(Duration::from_millis(1)))?;
        for Token(link) in self.events.iter().map(|event| event.token()) {
            let mut bytes = Vec::new();
            match self.streams[link].read_to_end(&mut bytes) {
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                _ => self.incoming.push_back((Instant::now() + self.delay, link, bytes)),
            }
        }
        let now = Instant::now();
        while let Some((_, link, bytes)) = self.outgoing.pop_front_if(|(due, ..)| *due <= now) {
            self.streams[link].write_all(&bytes)?;
        }
        let arrived = std::iter::from_fn(|| self.incoming.pop_front_if(|(due, ..)| *due <= now));
        Ok(arrived.map(|(_, link, bytes)| (link, bytes)).collect())
    }
}
