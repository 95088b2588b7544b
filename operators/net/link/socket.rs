//! A socket that counts its bytes, and its two directions, in frames.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::frame::{Decoder, Encoder, Frame};
use super::seal::Keys;

/// The bytes that some sockets have sent and received. Clones share the count.
#[derive(Clone, Default)]
pub(in crate::net) struct ByteCount(Arc<AtomicU64>);

impl ByteCount {
    pub(in crate::net) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    fn add(&self, bytes: usize) {
        self.0.fetch_add(bytes as u64, Ordering::Relaxed);
    }
}

/// Clones are the same socket.
#[derive(Clone)]
pub(in crate::net) struct Socket {
    pub(in crate::net) tcp: Arc<TcpStream>,
    count: ByteCount,
}

impl Socket {
    pub(in crate::net) fn new(tcp: TcpStream, count: &ByteCount) -> io::Result<Self> {
        // Some systems let a socket inherit its listener's mode.
        tcp.set_nonblocking(false)?;
        tcp.set_nodelay(true)?;
        Ok(Self { tcp: Arc::new(tcp), count: count.clone() })
    }

    /// Wakes any thread that is blocked on the socket. This fails only if it is closed already.
    pub(in crate::net) fn shut(&self, how: Shutdown) {
        self.tcp.shutdown(how).ok();
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = (&*self.tcp).read(buffer)?;
        self.count.add(bytes);
        Ok(bytes)
    }
}

impl Write for Socket {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let bytes = (&*self.tcp).write(data)?;
        self.count.add(bytes);
        Ok(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(in crate::net) struct Outgoing {
    socket: Socket,
    encoder: Encoder,
    packet: Vec<u8>,
    pub(in crate::net) last_sent: Instant,
    pub(in crate::net) closed: bool,
}

impl Outgoing {
    pub(super) fn new(socket: Socket, keys: Keys) -> Self {
        Self { socket, encoder: Encoder::new(keys), packet: Vec::new(), last_sent: Instant::now(), closed: false }
    }

    /// Sends `frames` in one write.
    ///
    /// An error only closes this direction. The verdict is left to the other one, where the peer's reason may wait.
    pub(in crate::net) fn send<'a>(&mut self, frames: impl IntoIterator<Item = Frame<'a>>) {
        if self.closed {
            return;
        }
        self.packet.clear();
        let encoded = frames.into_iter().try_for_each(|frame| self.encoder.encode(frame, &mut self.packet));
        if encoded.and_then(|()| self.socket.write_all(&self.packet)).is_err() {
            self.close();
        }
        self.last_sent = Instant::now();
    }

    pub(in crate::net) fn close(&mut self) {
        self.closed = true;
        self.socket.shut(Shutdown::Write);
    }
}

pub(in crate::net) struct Incoming {
    socket: BufReader<Socket>,
    decoder: Decoder,
}

impl Incoming {
    pub(super) fn new(socket: Socket, keys: Keys) -> Self {
        Self { socket: BufReader::new(socket), decoder: Decoder::new(keys) }
    }

    pub(in crate::net) fn receive(&mut self) -> io::Result<Frame<'_>> {
        self.decoder.decode(&mut self.socket)
    }

    /// Reads until the peer closes. Closing with bytes unread resets a connection, and can lose our last words.
    pub(in crate::net) fn drain(&mut self) {
        io::copy(&mut self.socket, &mut io::sink()).ok();
    }
}
