//! Brings all processes together. Each dials those with lower numbers, and listens for the rest.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::{Shutdown, SocketAddr, TcpListener};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::control::ClusterControl;
use super::error::ClusterError;
use super::hosts;
use super::introduction::Introduction;
use super::peer::Peer;
use super::setup::Setup;
use super::threads::{GRACE, Threads};
use crate::net::link::frame::Frame;
use crate::net::link::greeting::Refusal;
use crate::net::link::handshake::{self, Connection};
use crate::net::link::socket::{Incoming, Socket};

const POLL: Duration = Duration::from_millis(5);
const LONGEST_REDIAL: Duration = Duration::from_millis(250);
/// Unfinished handshakes beyond one for each peer. The oldest makes room, so silent visitors lock nobody out.
const SPARE_VISITORS: usize = 64;
/// Well below that, so that a burst of visitors cannot push out a peer before its handshake has had time.
const VISITORS_AT_ONCE: usize = SPARE_VISITORS / 8;
const DIALED_HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

enum Event {
    /// A handshake succeeded, with the process that was dialed if any.
    Met(Box<Connection<Introduction>>, Option<usize>),
    /// A dialed peer will never accept us.
    Refused(usize, ClusterError),
    /// Dialing a peer failed, and will be tried again.
    Unreachable(usize, String),
    /// A visitor was turned away. It is not authenticated, so this cannot end the job.
    TurnedAway(Socket, SocketAddr, Refusal),
    /// The peer has met all the others.
    Ready(Arc<Peer>, Box<Incoming>),
}

/// What a handshake's thread needs.
#[derive(Clone)]
struct Envoy {
    own: Arc<Introduction>,
    secret: Option<String>,
    control: ClusterControl,
    events: mpsc::Sender<Event>,
}

struct Joining<'a> {
    setup: &'a Setup,
    threads: &'a Threads,
    envoy: Envoy,
    visitors: VecDeque<Socket>,
    unmet: BTreeSet<usize>,
    peers: Vec<Arc<Peer>>,
    ready: Vec<(Arc<Peer>, Incoming)>,
    dial_problems: BTreeMap<usize, String>,
    visitor_problem: Option<String>,
}

/// Returns the peers once every process has met every other, so that no worker starts in a doomed job.
pub(super) fn join(setup: &Setup, threads: &Threads) -> Result<Vec<(Arc<Peer>, Incoming)>, ClusterError> {
    let process = setup.process;
    let processes = setup.hosts.len();
    let listener = (process + 1 < processes).then(|| hosts::listen(&setup.hosts[process])).transpose()?;
    let (events, inbox) = mpsc::channel();
    let own = Arc::new(setup.introduction());
    let envoy = Envoy { own, secret: setup.secret.clone(), control: setup.control.clone(), events };
    for peer in 0..process {
        let envoy = envoy.clone();
        let address = setup.hosts[peer].clone();
        detach(move || envoy.dial(peer, address))?;
    }
    let joining = Joining {
        setup,
        threads,
        envoy,
        visitors: VecDeque::new(),
        unmet: (0..processes).filter(|&peer| peer != process).collect(),
        peers: Vec::new(),
        ready: Vec::new(),
        dial_problems: BTreeMap::new(),
        visitor_problem: None,
    };
    joining.run(listener.as_ref(), &inbox)
}

/// Nobody waits for a handshake's thread: it ends when its socket does, or when it finds that nobody listens.
fn detach(work: impl FnOnce() + Send + 'static) -> Result<(), ClusterError> {
    std::thread::Builder::new().name("geomon:join".into()).spawn(work).map(drop).map_err(ClusterError::no_thread)
}

impl Joining<'_> {
    fn run(
        mut self,
        listener: Option<&TcpListener>,
        inbox: &mpsc::Receiver<Event>,
    ) -> Result<Vec<(Arc<Peer>, Incoming)>, ClusterError> {
        let started = Instant::now();
        let mut failed_at = None;
        let mut announced = false;
        loop {
            if let Some(listener) = listener {
                self.admit_visitors(listener)?;
            }
            if let Ok(event) = inbox.recv_timeout(POLL) {
                self.handle(event)?;
            }
            let overdue = started.elapsed() >= self.setup.connect_timeout;
            if let Some(failure) = self.setup.control.failure() {
                // Stay a moment, so that peers on their way learn the cause instead of waiting out their deadline.
                if self.unmet.is_empty() || overdue || failed_at.get_or_insert_with(Instant::now).elapsed() >= GRACE {
                    return Err(failure.clone());
                }
            } else if self.unmet.is_empty() {
                if !std::mem::replace(&mut announced, true) {
                    for peer in &self.peers {
                        peer.send(Frame::Ready);
                    }
                }
                if self.ready.len() == self.peers.len() {
                    return Ok(std::mem::take(&mut self.ready));
                }
            } else if overdue {
                return Err(self.missing());
            }
        }
    }

    fn admit_visitors(&mut self, listener: &TcpListener) -> Result<(), ClusterError> {
        // An error here concerns one visitor, or means that there is none.
        for (tcp, from) in std::iter::from_fn(|| listener.accept().ok()).take(VISITORS_AT_ONCE) {
            let Ok(socket) = Socket::new(tcp, self.setup.control.byte_count()) else { continue };
            if self.visitors.len() >= self.setup.hosts.len() + SPARE_VISITORS
                && let Some(oldest) = self.visitors.pop_front()
            {
                oldest.shut(Shutdown::Both);
            }
            self.visitors.push_back(socket.clone());
            let envoy = self.envoy.clone();
            detach(move || envoy.receive(socket, from))?;
        }
        Ok(())
    }

    fn handle(&mut self, event: Event) -> Result<(), ClusterError> {
        match event {
            Event::Met(connection, dialed) => return self.link(*connection, dialed),
            Event::Refused(peer, error) => {
                self.unmet.remove(&peer);
                self.setup.control.fail(error);
            }
            Event::Unreachable(peer, problem) => drop(self.dial_problems.insert(peer, problem)),
            Event::TurnedAway(socket, from, refusal) => {
                self.forget_visitor(&socket);
                if matches!(refusal, Refusal::Secret(_) | Refusal::Version(_)) {
                    self.visitor_problem = Some(format!("turned away a process on {} that {refusal}", from.ip()));
                }
            }
            Event::Ready(peer, incoming) => self.ready.push((peer, *incoming)),
        }
        Ok(())
    }

    /// Even a peer with another job gets a link, over which it hears why this process stops.
    fn link(&mut self, connection: Connection<Introduction>, dialed: Option<usize>) -> Result<(), ClusterError> {
        let Connection { peer: introduction, socket, mut incoming, outgoing } = connection;
        self.forget_visitor(&socket);
        let awaited = self.unmet.remove(&dialed.unwrap_or(introduction.process));
        let misplaced = match dialed {
            Some(dialed) if dialed != introduction.process => {
                Some(format!("{} answers as process {}, not {dialed}", self.setup.hosts[dialed], introduction.process))
            }
            _ => (!awaited).then(|| format!("two processes have the number {}", introduction.process)),
        };
        if let Some(error) = self.envoy.own.difference(&introduction).or(misplaced.map(ClusterError::Invalid)) {
            self.setup.control.fail(error);
        }
        let peer = Peer::open(self.setup, &introduction, socket, outgoing, self.threads).map_err(|error| {
            ClusterError::Io(format!("cannot keep a link to process {}: {error}", introduction.process))
        })?;
        self.peers.push(Arc::clone(&peer));
        let events = self.envoy.events.clone();
        let await_ready = move || {
            if peer.await_ready(&mut incoming) {
                events.send(Event::Ready(peer, Box::new(incoming))).ok();
            }
        };
        self.threads.spawn("ready", await_ready).map_err(ClusterError::no_thread)
    }

    fn forget_visitor(&mut self, socket: &Socket) {
        self.visitors.retain(|visitor| !Arc::ptr_eq(&visitor.tcp, &socket.tcp));
    }

    fn missing(&self) -> ClusterError {
        let dial_problem = || self.unmet.iter().find_map(|peer| self.dial_problems.get(peer).cloned());
        ClusterError::Missing {
            peers: self.unmet.iter().map(|&peer| (peer, self.setup.hosts[peer].clone())).collect(),
            waited: self.setup.connect_timeout,
            note: self.visitor_problem.clone().or_else(dial_problem),
        }
    }
}

impl Drop for Joining<'_> {
    fn drop(&mut self) {
        for visitor in &self.visitors {
            visitor.shut(Shutdown::Both);
        }
    }
}

impl Envoy {
    fn receive(self, socket: Socket, from: SocketAddr) {
        let event = match handshake::respond(socket.clone(), self.secret.as_deref(), &*self.own) {
            Ok(connection) => Event::Met(Box::new(connection), None),
            Err(refusal) => Event::TurnedAway(socket, from, refusal),
        };
        self.events.send(event).ok();
    }

    fn dial(self, peer: usize, address: String) {
        let mut pause = POLL;
        loop {
            let event = self.dial_once(peer, &address);
            let again = matches!(event, Event::Unreachable(..));
            if self.events.send(event).is_err() || !again {
                return;
            }
            std::thread::sleep(pause);
            pause = (pause * 3 / 2).min(LONGEST_REDIAL);
        }
    }

    fn dial_once(&self, peer: usize, address: &str) -> Event {
        let socket = hosts::dial(address).and_then(|tcp| {
            tcp.set_read_timeout(Some(DIALED_HANDSHAKE_TIMEOUT))?;
            Socket::new(tcp, self.control.byte_count())
        });
        match socket.map(|socket| handshake::initiate(socket, self.secret.as_deref(), &*self.own)) {
            Ok(Ok(connection)) => Event::Met(Box::new(connection), Some(peer)),
            Ok(Err(Refusal::Secret(problem))) => {
                let error = ClusterError::Secret { process: peer, address: address.into(), problem: problem.into() };
                Event::Refused(peer, error)
            }
            Ok(Err(Refusal::Version(theirs))) => {
                Event::Refused(peer, ClusterError::other_version(theirs, peer, self.own.process))
            }
            Ok(Err(refusal)) => Event::Unreachable(peer, format!("the program at {address} {refusal}")),
            Err(error) => Event::Unreachable(peer, format!("cannot connect to {address}: {error}")),
        }
    }
}
