//! Serves the readings, and lets the job's threads set them.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use geomon::fleet::HubStatus;
use geomon::{Cost, RuleCost};

use super::health::{Stage, Wait};
use super::page::Page;
use super::readings::{Answer, Estimate, FIRING, Fleet, Input, Readings, STATES};
use super::status;
use crate::failure::Failure;
use crate::input::{Clock, Pulse};
use crate::sink::board::Board;
use crate::sink::http::{self, Body};
use crate::sync::lock;

const MOST_CLIENTS: usize = 32;
/// Each has a thread, and a hub keeps to fewer than 32 in all.
const MOST_CLIENTS_OF_A_HUB: usize = 16;

/// Every process serves its own, but only the one with the sinks has answers to show. The setters take a short lock.
/// The text is made only when it is asked for.
#[derive(Clone)]
pub(crate) struct Metrics {
    readings: Arc<Mutex<Readings>>,
    address: SocketAddr,
    /// Just for a hub, which has a status page.
    board: Option<Board>,
}

impl Metrics {
    /// Listens on `address` until the process ends. `socket_bytes` is asked at each scrape, as it grows even when idle.
    pub(crate) fn serve(
        address: &str,
        socket_bytes: impl Fn() -> u64 + Send + Sync + 'static,
    ) -> Result<Self, Failure> {
        Self::listen(address, None, move |_| socket_bytes())
    }

    /// The same for a hub, with its status page at `/`.
    pub(crate) fn serve_fleet(address: &str) -> Result<Self, Failure> {
        let socket_bytes = |readings: &Readings| readings.fleet.as_ref().map_or(0, |fleet| fleet.status.socket_bytes);
        Self::listen(address, Some(Board::default()), socket_bytes)
    }

    fn listen(
        address: &str,
        board: Option<Board>,
        socket_bytes: impl Fn(&Readings) -> u64 + Send + Sync + 'static,
    ) -> Result<Self, Failure> {
        let failed = |error: std::io::Error| match error.kind() {
            std::io::ErrorKind::InvalidInput => {
                Failure::Invalid(format!("--metrics takes host:port, such as 127.0.0.1:9464, not {address:?}"))
            }
            _ => Failure::Io(format!("cannot serve --metrics on {address}: {error}")),
        };
        let listener = TcpListener::bind(address).map_err(failed)?;
        let most_clients = if board.is_some() { MOST_CLIENTS_OF_A_HUB } else { MOST_CLIENTS };
        let metrics = Self { board, readings: Arc::default(), address: listener.local_addr().map_err(failed)? };
        let served = metrics.clone();
        let page = move |path: &str| {
            if path == "/healthz" {
                return Some(served.readings().health.stall().map_or(Body::Healthy, Body::Unhealthy));
            }
            let readings = matches!(path, "/" | "/metrics").then(|| served.readings().clone())?;
            Some(match served.board.as_ref().filter(|_| path == "/") {
                Some(board) => Body::Html(status::page(&readings, board)),
                None => Body::Metrics(Page { socket_bytes: socket_bytes(&readings), readings }.to_string()),
            })
        };
        http::serve(listener, most_clients, page).map_err(failed)?;
        Ok(metrics)
    }

    pub(in crate::sink) fn board(&self) -> Option<Board> {
        self.board.clone()
    }

    pub(crate) fn set_fleet(&self, status: HubStatus, clock: Clock) {
        self.set_rows(status.rows, status.rejected_rows);
        self.readings().fleet = Some(Arc::new(Fleet { status, clock }));
    }

    /// With the port that the system chose, if it was given as 0.
    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// `state` is `firing`, `ok` or `undefined`, or `None` for a tracked value.
    pub(super) fn set_answer(&self, rule: &str, key: Option<&str>, state: Option<&str>, estimate: Estimate) {
        let state = STATES.into_iter().find(|&known| Some(known) == state);
        let series = (rule.to_owned(), key.map(str::to_owned));
        let answers = &mut self.readings().answers;
        let was_forgotten = answers.remove(&series).is_some_and(|answer| answer.is_forgotten);
        if !was_forgotten || state == Some(FIRING) {
            answers.insert(series, Answer { state, estimate, is_forgotten: false });
        }
    }

    /// A group has no answer until it fires, but its estimate shows it coming.
    pub(super) fn set_estimate(&self, rule: &str, key: Option<&str>, estimate: Estimate) {
        let mut readings = self.readings();
        let answer = readings.answers.entry((rule.to_owned(), key.map(str::to_owned))).or_default();
        answer.estimate = estimate;
        answer.is_forgotten = false;
    }

    /// For a key that the monitor has let go. An alert does not vanish while it fires.
    pub(super) fn forget(&self, rule: &str, key: &str) {
        let series = (rule.to_owned(), Some(key.to_owned()));
        let answers = &mut self.readings().answers;
        match answers.get_mut(&series) {
            Some(answer) if answer.state == Some(FIRING) => answer.is_forgotten = true,
            _ => _ = answers.remove(&series),
        }
    }

    pub(crate) fn set_rows(&self, rows: u64, rejected_rows: u64) {
        let mut readings = self.readings();
        readings.rows = rows;
        readings.rejected_rows = rejected_rows;
    }

    pub(super) fn set_cost(&self, cost: Cost, rule_costs: Arc<[RuleCost]>) {
        let mut readings = self.readings();
        readings.cost = cost;
        readings.rule_costs = rule_costs;
    }

    /// `clock` is known from the first row on.
    pub(crate) fn set_input(&self, pulse: &Pulse, clock: Option<Clock>) {
        let inputs = &mut self.readings().inputs;
        let unmoved = inputs.get(pulse.name).filter(|known| known.latest == pulse.latest);
        let input = Input {
            heard_at: pulse.heard_at.or(unmoved.map(|known| known.heard_at)).unwrap_or_else(Instant::now),
            event_time: clock.zip(pulse.latest).and_then(|(clock, tick)| clock.unix_seconds(tick)),
            latest: pulse.latest,
            path: pulse.path.map(Path::to_owned),
        };
        inputs.insert(pulse.name.to_owned(), input);
    }

    /// Notes what a stage is waiting for, or that it is not. One that waits for too long fails `/healthz`.
    pub(crate) fn set_wait(&self, stage: Stage, wait: Option<Wait>) {
        self.readings().health.note(stage, wait);
    }

    pub(super) fn readings(&self) -> MutexGuard<'_, Readings> {
        lock(&self.readings)
    }
}
