//! A loopback TCP proxy that delays and counts bytes.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::sync_channel;
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

const DIAL_TRIES: u32 = 2_000;
const DIAL_PAUSE: Duration = Duration::from_millis(5);
/// Enough reads under way that the proxy does not limit the bandwidth.
const QUEUED_READS: usize = 4_096;

#[derive(Default)]
struct Shared {
    bytes: AtomicU64,
    closed: AtomicBool,
}

pub struct Proxy {
    pub address: SocketAddr,
    shared: Arc<Shared>,
}

impl Proxy {
    pub fn start(target: SocketAddr, delay: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let proxy = Self { address: listener.local_addr()?, shared: Arc::default() };
        let shared = proxy.shared.clone();
        spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                let Some(server) = dial(target, &shared) else { return };
                if let (Ok(from_client), Ok(from_server)) = (client.try_clone(), server.try_clone()) {
                    relay(from_client, server, delay, shared.clone());
                    relay(from_server, client, delay, shared.clone());
                }
            }
        });
        Ok(proxy)
    }

    /// Both ways, without TCP/IP headers.
    pub fn bytes(&self) -> u64 {
        self.shared.bytes.load(Ordering::Relaxed)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.closed.store(true, Ordering::SeqCst);
        // A last connection wakes the listening thread.
        let _ = TcpStream::connect(self.address);
    }
}

/// The target may not be listening yet.
fn dial(target: SocketAddr, shared: &Shared) -> Option<TcpStream> {
    let mut tries = (0..DIAL_TRIES).take_while(|_| !shared.closed.load(Ordering::SeqCst));
    tries.find_map(|_| TcpStream::connect(target).inspect_err(|_| sleep(DIAL_PAUSE)).ok())
}

/// Reads and writes on separate threads, so that the delays of successive reads overlap.
fn relay(mut from: TcpStream, mut to: TcpStream, delay: Duration, shared: Arc<Shared>) {
    let (sender, under_way) = sync_channel(QUEUED_READS);
    spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            shared.bytes.fetch_add(length as u64, Ordering::Relaxed);
            if sender.send((Instant::now() + delay, buffer[..length].to_vec())).is_err() {
                return;
            }
        }
    });
    spawn(move || {
        let _ = to.set_nodelay(true);
        let _ = under_way.iter().try_for_each(|(due, bytes)| {
            sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        });
        let _ = to.shutdown(Shutdown::Write);
    });
}
