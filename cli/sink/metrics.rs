//! `--metrics`: the job's state in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Instant, SystemTime};

use geomon::Event;

use super::news::{News, Sink};
use crate::checkpoint::stored;
use crate::failure::Failure;
use crate::job::Ask;
use crate::sync::lock;

const STATES: [&str; 3] = ["firing", "ok", "undefined"];

/// Every process serves its own, but only the one with the sinks has answers to show. The setters take a short lock.
/// The text is made only when it is asked for.
#[derive(Clone)]
pub(crate) struct Metrics {
    readings: Arc<Mutex<Readings>>,
    address: SocketAddr,
}

type RuleAndKey = (String, Option<String>);

#[derive(Clone, Default)]
struct Readings {
    answers: BTreeMap<RuleAndKey, Answer>,
    inputs: BTreeMap<String, Input>,
    rows: u64,
    rejected_rows: u64,
    messages: u64,
    payload_bytes: u64,
}

#[derive(Clone)]
struct Answer {
    state: Option<&'static str>,
    estimate: Option<f64>,
}

#[derive(Clone)]
struct Input {
    heard_at: Instant,
    event_time: Option<f64>,
}

impl Metrics {
    /// Listens on `address` until the process ends. `socket_bytes` is asked at each scrape, as it grows even when idle.
    pub(crate) fn serve(
        address: &str,
        socket_bytes: impl Fn() -> u64 + Send + Sync + 'static,
    ) -> Result<Self, Failure> {
        let failed = |error: std::io::Error| match error.kind() {
            std::io::ErrorKind::InvalidInput => {
                Failure::Invalid(format!("--metrics takes host:port, such as 127.0.0.1:9464, not {address:?}"))
            }
            _ => Failure::Io(format!("cannot serve --metrics on {address}: {error}")),
        };
        let listener = TcpListener::bind(address).map_err(failed)?;
        let metrics = Self { readings: Arc::default(), address: listener.local_addr().map_err(failed)? };
        let served = metrics.clone();
        let page = move || {
            let snapshot = served.readings().clone();
            Page { readings: snapshot, socket_bytes: socket_bytes() }.to_string()
        };
        super::http::serve(listener, page).map_err(failed)?;
        Ok(metrics)
    }

    /// With the port that the system chose, if it was given as 0.
    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// `state` is `firing`, `ok` or `undefined`, or `None` for a tracked value.
    fn set_answer(&self, rule: &str, key: Option<&str>, state: Option<&str>, estimate: Option<f64>) {
        let state = STATES.into_iter().find(|&known| Some(known) == state);
        self.readings().answers.insert((rule.to_owned(), key.map(str::to_owned)), Answer { state, estimate });
    }

    /// For a rule and key that have had an answer.
    fn set_estimate(&self, rule: &str, key: Option<&str>, estimate: Option<f64>) {
        if let Some(answer) = self.readings().answers.get_mut(&(rule.to_owned(), key.map(str::to_owned))) {
            answer.estimate = estimate;
        }
    }

    /// For a key that has left every window.
    fn forget(&self, rule: &str, key: &str) {
        self.readings().answers.remove(&(rule.to_owned(), Some(key.to_owned())));
    }

    pub(crate) fn set_rows(&self, rows: u64, rejected_rows: u64) {
        let mut readings = self.readings();
        readings.rows = rows;
        readings.rejected_rows = rejected_rows;
    }

    fn set_traffic(&self, messages: u64, payload_bytes: u64) {
        let mut readings = self.readings();
        readings.messages = messages;
        readings.payload_bytes = payload_bytes;
    }

    /// Notes that `input` has just opened or given rows, the latest at `event_time` (Unix seconds) if rows have times.
    pub(crate) fn heard_from(&self, input: &str, event_time: Option<f64>) {
        self.readings().inputs.insert(input.to_owned(), Input { heard_at: Instant::now(), event_time });
    }

    fn readings(&self) -> MutexGuard<'_, Readings> {
        lock(&self.readings)
    }
}

/// Shows the answers among the metrics.
pub(super) struct MetricsSink {
    metrics: Metrics,
    labels: Vec<String>,
    watches: bool,
}

impl MetricsSink {
    pub(super) fn new(metrics: Metrics, ask: &Ask, saved: &[stored::Metric]) -> Self {
        for metric in saved {
            metrics.set_answer(&metric.rule, metric.key.as_deref(), metric.state.as_deref(), metric.estimate);
        }
        Self { metrics, labels: ask.labels(), watches: matches!(ask, Ask::Watch(_)) }
    }
}

impl Sink for MetricsSink {
    fn take(&mut self, news: &News) -> Result<(), Failure> {
        match news.event {
            Event::Answer(answer) => {
                let state = self.watches.then(|| answer.state.to_string());
                self.metrics.set_answer(
                    &self.labels[answer.rule],
                    answer.key.as_deref(),
                    state.as_deref(),
                    answer.value,
                );
            }
            Event::Sketch(answer) => {
                if let Some(estimate) = answer.value.estimate() {
                    self.metrics.set_answer(&self.labels[0], answer.key.as_deref(), None, Some(estimate.value));
                }
            }
            // A tracked value's metric is its last answer.
            Event::Estimate { rule, key, value, .. } if self.watches => {
                self.metrics.set_estimate(&self.labels[*rule], key.as_deref(), *value);
            }
            Event::Progress { cost, .. } => self.metrics.set_traffic(cost.messages, cost.payload_bytes),
            Event::Forgotten { rule, key, .. } => self.metrics.forget(&self.labels[*rule], key),
            _ => {}
        }
        Ok(())
    }

    fn save(&mut self, state: &mut stored::Sinks) -> Result<(), Failure> {
        for ((rule, key), answer) in &self.metrics.readings().answers {
            state.metrics.push(stored::Metric {
                rule: rule.clone(),
                key: key.clone(),
                state: answer.state.map(str::to_owned),
                estimate: answer.estimate,
            });
        }
        Ok(())
    }
}

struct Page {
    readings: Readings,
    socket_bytes: u64,
}

impl Display for Page {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Readings { answers, inputs, rows, rejected_rows, messages, payload_bytes } = &self.readings;
        for (name, help, count) in [
            ("rows_total", "Rows read.", rows),
            ("rejected_rows_total", "Rows skipped as bad or late.", rejected_rows),
            ("messages_total", "Transfers between a site and the coordinator.", messages),
            ("payload_bytes_total", "The encoded size of those messages.", payload_bytes),
            ("socket_bytes_total", "Bytes sent and received by this process.", &self.socket_bytes),
        ] {
            writeln!(out, "# HELP geomon_{name} {help}\n# TYPE geomon_{name} counter\ngeomon_{name} {count}")?;
        }

        let answers = answers.iter().map(|((rule, key), answer)| {
            let key = key.as_ref().map(|key| format!(",{}", label("key", key))).unwrap_or_default();
            (label("rule", rule) + &key, answer)
        });
        let states = answers.clone().filter(|(_, answer)| answer.state.is_some()).flat_map(|(labels, answer)| {
            STATES.map(|state| (format!("{labels},{}", label("state", state)), f64::from(answer.state == Some(state))))
        });
        gauge(out, "state", "1 for the state that a rule is in, and 0 for the others.", states)?;
        let estimates = answers.map(|(labels, answer)| (labels, answer.estimate.unwrap_or(f64::NAN)));
        gauge(out, "estimate", "The coordinator's estimate, or NaN while it is undefined.", estimates)?;

        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let inputs = inputs.iter().map(|(name, input)| (label("input", name), input));
        let lags = inputs.clone().filter_map(|(labels, input)| Some((labels, now - input.event_time?)));
        gauge(out, "input_lag_seconds", "How far the time of an input's latest row is behind the clock.", lags)?;
        let silences = inputs.map(|(labels, input)| (labels, input.heard_at.elapsed().as_secs_f64()));
        gauge(out, "input_silence_seconds", "How long ago an input last gave a row.", silences)
    }
}

fn gauge(out: &mut impl Write, name: &str, help: &str, samples: impl Iterator<Item = (String, f64)>) -> fmt::Result {
    writeln!(out, "# HELP geomon_{name} {help}\n# TYPE geomon_{name} gauge")?;
    for (labels, value) in samples {
        let value = if value == f64::INFINITY { "+Inf".to_owned() } else { value.to_string().replace("inf", "Inf") };
        writeln!(out, "geomon_{name}{{{labels}}} {value}")?;
    }
    Ok(())
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpStream;

    use super::*;

    fn ask(metrics: &Metrics, request: &str) -> String {
        let mut client = TcpStream::connect(metrics.address()).unwrap();
        let mut response = String::new();
        client.write_all(request.as_bytes()).unwrap();
        client.read_to_string(&mut response).unwrap();
        response
    }

    #[test]
    fn a_scrape_shows_the_latest_readings() {
        let metrics = Metrics::serve("127.0.0.1:0", || 77).unwrap();
        metrics.set_answer("hot", Some("a\"\\\n"), Some("ok"), Some(1.0));
        metrics.set_answer("hot", Some("a\"\\\n"), Some("firing"), Some(2.5));
        metrics.set_answer("hot", Some("gone"), Some("ok"), Some(1.0));
        metrics.forget("hot", "gone");
        metrics.set_answer("avg(x)", None, None, None);
        metrics.set_rows(10, 1);
        metrics.set_traffic(4, 90);
        metrics.heard_from("a.csv", Some(0.0));

        let page = ask(&metrics, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
        for expected in [
            "HTTP/1.1 200 OK",
            r#"geomon_state{rule="hot",key="a\"\\\n",state="firing"} 1"#,
            r#"geomon_state{rule="hot",key="a\"\\\n",state="ok"} 0"#,
            r#"geomon_estimate{rule="hot",key="a\"\\\n"} 2.5"#,
            r#"geomon_estimate{rule="avg(x)"} NaN"#,
            "geomon_rows_total 10",
            "geomon_rejected_rows_total 1",
            "geomon_messages_total 4",
            "geomon_payload_bytes_total 90",
            "geomon_socket_bytes_total 77",
        ] {
            assert!(page.lines().any(|line| line == expected), "{expected} is not in {page}");
        }
        assert!(!page.contains("gone") && !page.contains(r#"geomon_state{rule="avg(x)""#));
        let lag = page.lines().find_map(|line| line.strip_prefix(r#"geomon_input_lag_seconds{input="a.csv"} "#));
        assert!(lag.unwrap().parse::<f64>().unwrap() > 1e9);
    }

    #[test]
    fn silent_and_odd_clients_do_not_stop_a_scrape() {
        let metrics = Metrics::serve("127.0.0.1:0", || 0).unwrap();
        let _silent = TcpStream::connect(metrics.address()).unwrap();
        assert!(ask(&metrics, "POST / HTTP/1.1\r\nContent-Length: 99999999999999\r\n\r\n").starts_with("HTTP/1.1 404"));
        assert!(ask(&metrics, "GET /metrics?x=1 HTTP/1.0\r\n\r\n").contains("geomon_rows_total 0"));
    }

    #[test]
    fn a_bad_or_taken_address_is_named() {
        assert!(matches!(Metrics::serve("9464", || 0), Err(Failure::Invalid(why)) if why.contains("host:port")));
        let taken = Metrics::serve("127.0.0.1:0", || 0).unwrap().address().to_string();
        assert!(matches!(Metrics::serve(&taken, || 0), Err(Failure::Io(why)) if why.contains(&taken)));
    }
}
