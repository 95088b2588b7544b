//! Alerts on their way to a receiver, and what the metrics tell of a job's health. All on loopback.

mod formats;
mod health;
mod outages;
mod prometheus;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

use crate::harness::eventually;

const RULE: &str = "--window 1 --name high --when 'avg(x) > 5'";
const OK: &str = "200 OK";
const DOWN: &str = "503 Service Unavailable";

#[derive(Clone)]
pub struct Request {
    /// In lower case.
    head: String,
    pub body: Value,
    is_taken: bool,
    at: Instant,
}

/// A server that keeps every request.
pub struct Hook {
    address: SocketAddr,
    /// A status, perhaps with headers after it.
    reply: Arc<Mutex<&'static str>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Hook {
    pub fn new(reply: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hook =
            Self { address: listener.local_addr().unwrap(), reply: Arc::new(reply.into()), requests: Arc::default() };
        let reply = hook.reply.clone();
        let requests = hook.requests.clone();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let Some((head, body)) = read_request(&client) else { continue };
                let reply = *reply.lock().unwrap();
                requests.lock().unwrap().push(Request { head, body, is_taken: reply == OK, at: Instant::now() });
                write!(client, "HTTP/1.1 {reply}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").ok();
            }
        });
        hook
    }

    pub fn flags(&self, format: &str) -> String {
        format!("--webhook http://{}/hush --webhook-format {format}", self.address)
    }

    fn answer(&self, reply: &'static str) {
        *self.reply.lock().unwrap() = reply;
    }

    fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    #[track_caller]
    fn await_requests(&self, count: usize) -> Vec<Request> {
        eventually(&format!("{count} requests"), || Some(self.requests()).filter(|all| all.len() >= count))
    }

    fn taken(&self) -> Vec<Value> {
        self.requests().into_iter().filter(|request| request.is_taken).map(|request| request.body).collect()
    }

    /// The first line of each Slack message, up to its tick or value, as in `[FIRING] high for a`.
    pub fn headlines(&self) -> Vec<String> {
        let headline = |body: &Value| body["text"].as_str().unwrap().split([',', ':']).next().unwrap().to_owned();
        self.taken().iter().map(headline).collect()
    }
}

/// `None` if the client was killed meanwhile.
fn read_request(client: &TcpStream) -> Option<(String, Value)> {
    let mut request = BufReader::new(client);
    let lines = request.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?;
    Some((head, serde_json::from_reader(request.take(length)).ok()?))
}
