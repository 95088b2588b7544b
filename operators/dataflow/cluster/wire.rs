//! The two directions of a connection, in frames.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::Instant;

use super::ClusterControl;
use super::frame::{Decoder, Encoder, Frame, Keys};

/// A socket that counts its traffic.
#[derive(Clone)]
pub(super) struct Socket {
    pub(super) tcp: Arc<TcpStream>,
    control: ClusterControl,
}

impl Socket {
    pub(super) fn new(tcp: TcpStream, control: &ClusterControl) -> io::Result<Self> {
        // Some systems let a socket inherit its listener's mode.
        tcp.set_nonblocking(false)?;
        tcp.set_nodelay(true)?;
        Ok(Self { tcp: Arc::new(tcp), control: control.clone() })
    }

    /// Wakes any thread that is blocked on the socket. This fails only if it is closed already.
    pub(super) fn shut(&self, how: Shutdown) {
        self.tcp.shutdown(how).ok();
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.tcp).read(buffer).inspect(|&bytes| self.control.count_bytes(bytes))
    }
}

impl Write for Socket {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        (&*self.tcp).write(data).inspect(|&bytes| self.control.count_bytes(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) struct Outgoing {
    socket: Socket,
    encoder: Encoder,
    packet: Vec<u8>,
    pub(super) last_sent: Instant,
    pub(super) closed: bool,
}

impl Outgoing {
    pub(super) fn new(socket: Socket, keys: Keys) -> Self {
        Self { socket, encoder: Encoder::new(keys), packet: Vec::new(), last_sent: Instant::now(), closed: false }
    }

    /// Sends `frames` in one write.
    ///
    /// An error only closes this direction. The verdict is left to the other one, where the peer's reason may wait.
    pub(super) fn send<'a>(&mut self, frames: impl IntoIterator<Item = Frame<'a>>) {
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

    pub(super) fn close(&mut self) {
        self.closed = true;
        self.socket.shut(Shutdown::Write);
    }
}

pub(super) struct Incoming {
    socket: BufReader<Socket>,
    decoder: Decoder,
}

impl Incoming {
    pub(super) fn new(socket: Socket, keys: Keys) -> Self {
        Self { socket: BufReader::new(socket), decoder: Decoder::new(keys) }
    }

    pub(super) fn receive(&mut self) -> io::Result<Frame<'_>> {
        self.decoder.decode(&mut self.socket)
    }

    /// Reads until the peer closes. Closing with bytes unread resets a connection, and can lose our last words.
    pub(super) fn drain(&mut self) {
        io::copy(&mut self.socket, &mut io::sink()).ok();
    }
}
