//! A fleet's sockets, all served by one thread. It knows nothing of what they carry.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io::{self, ErrorKind, Read, Write};
use std::net::ToSocketAddrs;
use std::sync::mpsc::{Receiver, Sender, SyncSender, TryRecvError, channel, sync_channel};
use std::time::Duration;

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token, Waker};

const WAKER: Token = Token(0);
const LISTENER: Token = Token(1);
const READ_BYTES: usize = 64 << 10;
/// Beyond so many signals that the owner has not taken, reading waits, and so do the peers.
const MOST_SIGNALS: usize = 1024;
const DIAL_TIMEOUT: Duration = Duration::from_secs(5);
/// How soon to accept again after running out of files, of which the listener gives no further notice.
const ACCEPT_AGAIN: Duration = Duration::from_millis(200);

/// Each connection has a number that is never used again.
pub(crate) enum Signal {
    Opened(usize),
    Received(usize, Vec<u8>),
    Closed(usize, io::Error),
    /// A connection could not be made or accepted.
    Failed(io::Error),
}

enum Request {
    Dial,
    Send(usize, Vec<u8>),
    Close(usize),
}

type Dial = Box<dyn Fn() -> io::Result<std::net::TcpStream> + Send>;

/// Dropping it ends the thread, and closes every socket.
pub(crate) struct Switchboard {
    /// `None` only while it is dropped.
    requests: Option<Sender<Request>>,
    signals: Receiver<Signal>,
    waker: Waker,
}

impl Switchboard {
    /// `wake` is called when there are signals.
    pub(crate) fn listening(listener: std::net::TcpListener, wake: impl Fn() + Send + 'static) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        Self::start(Some(TcpListener::from_std(listener)), None, Box::new(wake))
    }

    /// The address is looked up anew for each attempt.
    pub(crate) fn dialling(
        address: impl ToSocketAddrs + Send + 'static,
        wake: impl Fn() + Send + 'static,
    ) -> io::Result<Self> {
        let dial = move || {
            let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
            for address in address.to_socket_addrs()? {
                outcome = outcome.or_else(|_| std::net::TcpStream::connect_timeout(&address, DIAL_TIMEOUT));
            }
            outcome
        };
        Self::start(None, Some(Box::new(dial)), Box::new(wake))
    }

    fn start(mut listener: Option<TcpListener>, dial: Option<Dial>, wake: Box<dyn Fn() + Send>) -> io::Result<Self> {
        let poll = Poll::new()?;
        let waker = Waker::new(poll.registry(), WAKER)?;
        if let Some(listener) = &mut listener {
            poll.registry().register(listener, LISTENER, Interest::READABLE)?;
        }
        let (request_sender, requests) = channel();
        let (signals, signal_receiver) = sync_channel(MOST_SIGNALS);
        let sockets = Sockets {
            poll,
            listener,
            dial,
            connections: HashMap::new(),
            readable: BTreeSet::new(),
            last_number: LISTENER.0,
            cannot_accept: false,
            requests,
            signals,
            wake,
        };
        std::thread::Builder::new().name("geomon:sockets".to_owned()).spawn(move || sockets.serve())?;
        Ok(Self { requests: Some(request_sender), signals: signal_receiver, waker })
    }

    /// Those that have come. It ends even while a peer keeps sending, and then its owner is woken again.
    pub(crate) fn signals(&self) -> impl Iterator<Item = Signal> {
        self.signals.try_iter().take(MOST_SIGNALS)
    }

    pub(crate) fn dial(&self) {
        self.ask(Request::Dial);
    }

    pub(crate) fn send(&self, connection: usize, bytes: Vec<u8>) {
        self.ask(Request::Send(connection, bytes));
    }

    /// What the system has not taken to send by then is lost.
    pub(crate) fn close(&self, connection: usize) {
        self.ask(Request::Close(connection));
    }

    /// If the thread has ended then so have its connections, which their ends notice by the silence.
    fn ask(&self, request: Request) {
        if self.requests.as_ref().is_some_and(|requests| requests.send(request).is_ok()) {
            self.waker.wake().ok();
        }
    }
}

impl Drop for Switchboard {
    fn drop(&mut self) {
        self.requests = None;
        self.waker.wake().ok();
    }
}

struct Connection {
    stream: TcpStream,
    unsent: VecDeque<u8>,
}

impl Connection {
    fn flush(&mut self) -> io::Result<()> {
        while !self.unsent.is_empty() {
            match self.stream.write(self.unsent.as_slices().0) {
                Ok(bytes) => drop(self.unsent.drain(..bytes)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.unsent = VecDeque::new();
        Ok(())
    }
}

/// The thread's own state.
struct Sockets {
    poll: Poll,
    listener: Option<TcpListener>,
    dial: Option<Dial>,
    connections: HashMap<usize, Connection>,
    /// The connections that may have more to read. Each gets one read in turn, so that none can starve the others.
    readable: BTreeSet<usize>,
    last_number: usize,
    cannot_accept: bool,
    requests: Receiver<Request>,
    signals: SyncSender<Signal>,
    wake: Box<dyn Fn() + Send>,
}

impl Sockets {
    fn serve(mut self) {
        let mut events = Events::with_capacity(MOST_SIGNALS);
        let mut buffer = vec![0; READ_BYTES];
        while self.obey_requests() {
            let wait = if self.readable.is_empty() {
                self.cannot_accept.then_some(ACCEPT_AGAIN)
            } else {
                Some(Duration::ZERO)
            };
            match self.poll.poll(&mut events, wait) {
                Err(error) if error.kind() != ErrorKind::Interrupted => return self.signal(Signal::Failed(error)),
                _ => {}
            }
            if self.cannot_accept || events.iter().any(|event| event.token() == LISTENER) {
                self.accept();
            }
            for event in &events {
                self.readable.insert(event.token().0);
                self.flush(event.token().0);
            }
            for number in std::mem::take(&mut self.readable) {
                self.read(number, &mut buffer);
            }
        }
    }

    /// Returns whether the owner is still there.
    fn obey_requests(&mut self) -> bool {
        loop {
            match self.requests.try_recv() {
                Ok(Request::Dial) => self.dial(),
                Ok(Request::Send(number, bytes)) => {
                    if let Some(connection) = self.connections.get_mut(&number) {
                        connection.unsent.extend(bytes);
                    }
                    self.flush(number);
                }
                Ok(Request::Close(number)) => drop(self.connections.remove(&number)),
                Err(error) => return error == TryRecvError::Empty,
            }
        }
    }

    fn signal(&self, signal: Signal) {
        if self.signals.send(signal).is_ok() {
            (self.wake)();
        }
    }

    fn dial(&mut self) {
        let Some(dial) = &self.dial else { return };
        let stream = dial().and_then(|stream| stream.set_nonblocking(true).map(|()| TcpStream::from_std(stream)));
        if let Err(error) = stream.and_then(|stream| self.adopt(stream)) {
            self.signal(Signal::Failed(error));
        }
    }

    fn accept(&mut self) {
        while let Some(listener) = &self.listener {
            match listener.accept() {
                // A visitor that is gone already is no fault of the listener's.
                Ok((stream, _)) => drop(self.adopt(stream)),
                Err(error) if matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::Interrupted) => {}
                Err(error) => {
                    let is_fault = error.kind() != ErrorKind::WouldBlock;
                    if is_fault && !self.cannot_accept {
                        self.signal(Signal::Failed(error));
                    }
                    self.cannot_accept = is_fault;
                    return;
                }
            }
        }
    }

    fn adopt(&mut self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        self.last_number += 1;
        self.poll.registry().register(&mut stream, Token(self.last_number), Interest::READABLE | Interest::WRITABLE)?;
        self.connections.insert(self.last_number, Connection { stream, unsent: VecDeque::new() });
        self.signal(Signal::Opened(self.last_number));
        Ok(())
    }

    /// An error only ends the sending. The verdict is left to reading, where the peer's reason may wait.
    fn flush(&mut self, number: usize) {
        if let Some(connection) = self.connections.get_mut(&number)
            && connection.flush().is_err()
        {
            connection.unsent.clear();
        }
    }

    fn read(&mut self, number: usize, buffer: &mut [u8]) {
        let Some(connection) = self.connections.get_mut(&number) else { return };
        let error = match connection.stream.read(buffer) {
            Ok(0) => io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed"),
            Ok(bytes) => {
                self.readable.insert(number);
                return self.signal(Signal::Received(number, buffer[..bytes].to_vec()));
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => return,
            Err(error) => error,
        };
        self.connections.remove(&number);
        self.signal(Signal::Closed(number, error));
    }
}
