//! `--webhook`: posts each line as JSON, in order, without ever holding up the job.

use std::net::IpAddr;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use ureq::http::Uri;
use ureq::tls::TlsConfig;

use super::news::{News, Sink};
use super::stats::Stats;
use crate::failure::Failure;
use crate::output::text::{counted, grouped};
use crate::output::{Line, Reminder, tell};

#[derive(Clone, Copy)]
struct Limits {
    queued_lines: usize,
    request: Duration,
    /// Before each attempt.
    pauses: [Duration; 4],
    finish: Duration,
}

const LIMITS: Limits = Limits {
    queued_lines: 10_000,
    request: Duration::from_secs(5),
    pauses: [Duration::ZERO, Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(4)],
    finish: Duration::from_secs(5),
};

/// What became of the lines. A retry may deliver a line twice.
#[derive(Clone, Debug, Default, PartialEq)]
struct Delivery {
    delivered: u64,
    /// Refused, out of retries, beyond the queue's room, or still waiting at the end.
    dropped: u64,
    last_error: Option<String>,
}

pub(super) struct Webhook {
    queue: mpsc::SyncSender<String>,
    /// The outcome of each attempt.
    outcomes: mpsc::Receiver<Result<(), String>>,
    posted: u64,
    overflowing: Reminder,
    delivery: Delivery,
    finish_within: Duration,
}

impl Webhook {
    pub(super) fn start(url: &str) -> Result<Self, Failure> {
        Self::with_limits(url, LIMITS)
    }

    fn with_limits(url: &str, limits: Limits) -> Result<Self, Failure> {
        // A webhook's URL is often its password, so no message repeats it.
        let is_web = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some();
        let uri =
            url.parse().ok().filter(is_web).ok_or_else(|| {
                Failure::Invalid("--webhook takes a URL that starts with http:// or https://".to_owned())
            })?;
        let agent = agent(&uri, limits.request);
        let (queue, bodies) = mpsc::sync_channel::<String>(limits.queued_lines);
        let (report, outcomes) = mpsc::channel();
        let deliver = move || {
            let mut failing = Reminder::default();
            for body in bodies {
                for pause in limits.pauses {
                    std::thread::sleep(pause);
                    let (outcome, is_final) = attempt(&agent, &uri, &body);
                    if let Err(cause) = &outcome {
                        failing.warn(|| format!("--webhook is failing to deliver: {cause}"));
                    }
                    if report.send(outcome).is_err() {
                        return;
                    }
                    if is_final {
                        break;
                    }
                }
            }
        };
        let thread = std::thread::Builder::new().name("webhook".into()).spawn(deliver);
        thread.map_err(|error| Failure::Io(format!("cannot start --webhook: {error}")))?;
        Ok(Self {
            queue,
            outcomes,
            posted: 0,
            overflowing: Reminder::default(),
            delivery: Delivery::default(),
            finish_within: limits.finish,
        })
    }

    /// Never blocks: a line that finds the queue full is dropped, and counted.
    fn post(&mut self, line: &Line) {
        for outcome in self.outcomes.try_iter() {
            self.delivery.note(outcome);
        }
        self.posted += 1;
        if self.queue.try_send(serde_json::Value::Object(line.clone()).to_string()).is_err() {
            let cause = "lines came faster than the server took them";
            self.overflowing.warn(|| format!("--webhook is failing to deliver: {cause}"));
            self.delivery.last_error = Some(cause.to_owned());
        }
    }

    /// Waits a few seconds at most for the queue to empty.
    fn drain(self) -> Delivery {
        let Self { queue, outcomes, posted, mut delivery, finish_within, .. } = self;
        drop(queue);
        let started = std::time::Instant::now();
        while let Some(left) = finish_within.checked_sub(started.elapsed())
            && let Ok(outcome) = outcomes.recv_timeout(left)
        {
            delivery.note(outcome);
        }
        delivery.dropped = posted - delivery.delivered;
        if delivery.dropped > 0 {
            delivery.last_error.get_or_insert_with(|| "the job ended before the server answered".to_owned());
        }
        delivery
    }
}

impl Sink for Webhook {
    fn take(&mut self, news: &News) -> Result<(), Failure> {
        if let Some(line) = news.line {
            self.post(line);
        }
        Ok(())
    }

    /// Alerts that were lost are told of even in a quiet job.
    fn finish(self: Box<Self>, _: &Stats) -> Result<(), Failure> {
        let Delivery { delivered, dropped, last_error } = self.drain();
        if dropped > 0 {
            let cause = last_error.unwrap_or_default();
            tell(&format!("The webhook took {} and missed {}: {cause}", counted(delivered, "line"), grouped(dropped)));
        }
        Ok(())
    }
}

impl Delivery {
    fn note(&mut self, outcome: Result<(), String>) {
        match outcome {
            Ok(()) => self.delivered += 1,
            Err(error) => self.last_error = Some(error),
        }
    }
}

fn agent(uri: &Uri, timeout: Duration) -> ureq::Agent {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but compiles far faster than the default")]
    let cryptography = Arc::new(rustls::crypto::ring::default_provider());
    let config = ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(cryptography).build())
        .timeout_global(Some(timeout))
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("geomon/", env!("CARGO_PKG_VERSION")));
    // The environment's proxy would reach its own loopback, not ours.
    if is_local { config.proxy(None) } else { config }.build().into()
}

/// The outcome, and whether another try would be pointless.
fn attempt(agent: &ureq::Agent, uri: &Uri, body: &str) -> (Result<(), String>, bool) {
    match agent.post(uri).content_type("application/json").send(body).map(|response| response.status()) {
        Ok(status) if status.is_success() => (Ok(()), true),
        Ok(status) => (Err(format!("the server answered {status}")), !matches!(status.as_u16(), 408 | 429 | 500..)),
        Err(error) => (Err(error.to_string()), false),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::TcpListener;

    use super::*;

    const QUICK: Limits = Limits { pauses: [Duration::ZERO; 4], finish: Duration::from_secs(20), ..LIMITS };

    fn line(at: u64) -> Line {
        Line::from_iter([("at".to_owned(), at.into())])
    }

    /// Posts lines 1 to `count` to a server that answers with `statuses` in turn. Returns the ticks that it saw.
    fn exchange(count: u64, statuses: &'static [u16]) -> (Delivery, Vec<u64>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut webhook =
            Webhook::with_limits(&format!("http://{}/in", listener.local_addr().unwrap()), QUICK).unwrap();
        let answer = move |status: &u16| {
            let mut client = BufReader::new(listener.accept().unwrap().0);
            let head: Vec<_> = (&mut client).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            assert!(head[0] == "POST /in HTTP/1.1" && head.contains(&"content-type: application/json".into()));
            let mut body = *br#"{"at":0}"#;
            client.read_exact(&mut body).unwrap();
            write!(client.get_mut(), "HTTP/1.1 {status} X\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").unwrap();
            serde_json::from_slice::<Line>(&body).unwrap()["at"].as_u64().unwrap()
        };
        let server = std::thread::spawn(move || statuses.iter().map(answer).collect());
        (1..=count).for_each(|at| webhook.post(&line(at)));
        (webhook.drain(), server.join().unwrap())
    }

    #[test]
    fn lines_arrive_in_order_despite_passing_errors() {
        let (delivery, seen) = exchange(3, &[200, 503, 429, 204, 200]);
        assert_eq!((delivery.delivered, delivery.dropped, seen), (3, 0, vec![1, 2, 2, 2, 3]));
    }

    #[test]
    fn retries_are_bounded_and_a_refusal_gets_none() {
        let (delivery, seen) = exchange(3, &[500, 500, 500, 500, 404, 200]);
        let last_error = Some("the server answered 404 Not Found".to_owned());
        assert_eq!((delivery, seen), (Delivery { delivered: 1, dropped: 2, last_error }, vec![1, 1, 1, 1, 2, 3]));
    }

    #[test]
    fn a_server_that_never_answers_stalls_nothing() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let limits = Limits { queued_lines: 2, finish: Duration::from_millis(50), ..LIMITS };
        let mut webhook = Webhook::with_limits(&format!("http://{}", listener.local_addr().unwrap()), limits).unwrap();
        (0..1000).for_each(|at| webhook.post(&line(at)));
        let delivery = webhook.drain();
        assert_eq!((delivery.delivered, delivery.dropped), (0, 1000));
    }

    #[test]
    fn only_web_addresses_are_taken() {
        for url in ["", "127.0.0.1:80", "ftp://127.0.0.1/", "http://"] {
            assert!(matches!(Webhook::start(url), Err(Failure::Invalid(_))), "{url}");
        }
    }
}
