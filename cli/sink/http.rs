//! Just enough HTTP to serve a few pages, with bounds on what any client can make it hold.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

const MAX_REQUEST_BYTES: u64 = 16 << 10;
const CLIENT_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

pub(super) enum Body {
    Metrics(String),
    Html(String),
    Healthy,
    /// With the reason.
    Unhealthy(String),
}

/// Answers each `GET` with what `page` gives for its path, for as long as the process lives. Each client has a thread.
pub(super) fn serve(
    listener: TcpListener,
    most_clients: usize,
    page: impl Fn(&str) -> Option<Body> + Send + Sync + 'static,
) -> io::Result<()> {
    let page = Arc::new(page);
    let accept = move || {
        for client in listener.incoming() {
            match client {
                // Each client's thread holds the page, so its count is theirs.
                Ok(_) if Arc::strong_count(&page) > most_clients => {}
                Ok(client) => {
                    let page = Arc::clone(&page);
                    std::thread::Builder::new().spawn(move || answer(&client, &*page)).ok();
                }
                Err(_) => std::thread::sleep(PAUSE_AFTER_ERROR),
            }
        }
    };
    std::thread::Builder::new().name("metrics".into()).spawn(accept).map(drop)
}

fn answer(mut client: &TcpStream, page: &impl Fn(&str) -> Option<Body>) -> io::Result<()> {
    client.set_read_timeout(Some(CLIENT_TIMEOUT))?;
    client.set_write_timeout(Some(CLIENT_TIMEOUT))?;
    let lines = BufReader::new(client.take(MAX_REQUEST_BYTES)).lines();
    let head: Vec<_> = lines.take_while(|line| !line.as_ref().is_ok_and(String::is_empty)).collect::<Result<_, _>>()?;
    let mut words = head.first().map_or("", String::as_str).split([' ', '?']);
    let method = words.next();
    let path = words.next();
    let (status, kind, body) = match path.filter(|_| matches!(method, Some("GET" | "HEAD"))).and_then(page) {
        Some(Body::Metrics(text)) => ("200 OK", "text/plain; version=0.0.4", text),
        Some(Body::Html(text)) => ("200 OK", "text/html", text),
        Some(Body::Healthy) => ("200 OK", "text/plain", "ok\n".to_owned()),
        Some(Body::Unhealthy(reason)) => ("503 Service Unavailable", "text/plain", reason + "\n"),
        None => ("404 Not Found", "text/plain", "try GET /metrics\n".to_owned()),
    };
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {kind}; charset=utf-8\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n{}",
        body.len(),
        if method == Some("HEAD") { "" } else { &body }
    );
    client.write_all(response.as_bytes())
}
