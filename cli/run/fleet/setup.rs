//! What an end of a fleet needs before it starts: a worker, a secret, and for a hub, room for its sockets.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::net::ToSocketAddrs;
use std::rc::Rc;
use std::sync::Arc;

use geomon::Tick;
use geomon::dataflow::Cluster;
use geomon::timely::dataflow::Stream;
use geomon::timely::dataflow::channels::pact::Pipeline;
use geomon::timely::dataflow::operators::Operator;
use geomon::timely::worker::Worker as Timely;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::failure::Failure;
use crate::job::{Hosting, secret};
use crate::output::text::grouped;
use crate::run::control::Control;

const USUAL_MAX_AGENTS: usize = 10_000;
/// The open files that agents must leave for outputs, checkpoints and the clients of `--metrics`.
const SPARE_FILES: usize = 64;

/// Runs `logic` under the usual signals. Without `survives_hangup`, SIGHUP ends the process.
pub(super) fn on_one_worker(
    survives_hangup: bool,
    logic: impl Fn(&Arc<Control>, &mut Timely) -> Result<(), Failure> + Send + Sync + 'static,
) -> Result<(), Failure> {
    let cluster = Cluster::new(1);
    let control = Arc::new(Control::new(cluster.control()));
    control.clone().obey_signals(survives_hangup)?;
    let shared = control.clone();
    let outcome = cluster.execute(move |timely| logic(&shared, timely).unwrap_or_else(|failure| shared.fail(failure)));
    match control.failure() {
        Some(failure) => Err(failure.clone()),
        None => Ok(outcome.map(drop)?),
    }
}

/// What an operator has said, and the worker has yet to handle.
pub(super) struct Inbox<E>(Rc<RefCell<VecDeque<E>>>);

impl<E: Clone + 'static> Inbox<E> {
    pub(super) fn of(events: Stream<'_, Tick, Vec<E>>) -> Self {
        let inbox = Self(Rc::default());
        let heard = inbox.0.clone();
        events.sink(Pipeline, "Events", move |(events, _)| {
            events.for_each(|_, events| heard.borrow_mut().extend(events.drain(..)));
        });
        inbox
    }

    pub(super) fn next(&self) -> Option<E> {
        self.0.borrow_mut().pop_front()
    }
}

/// The secret for the `address` that `flag` gave. Only loopback may do without.
pub(super) fn secret_for(flag: &str, address: &str) -> Result<Option<String>, Failure> {
    let secret = secret()?;
    let is_loopback =
        || address.to_socket_addrs().is_ok_and(|mut all| all.all(|it| it.ip().to_canonical().is_loopback()));
    if secret.is_empty() && !is_loopback() {
        return Err(Failure::Invalid(format!(
            "{flag} {address} is not loopback, so the hub and its agents need a shared secret in GEOMON_SECRET"
        )));
    }
    Ok(Some(secret).filter(|secret| !secret.is_empty()))
}

/// Raises the limit on open files as far as it goes, and gives the number of agents that the hub is to take.
pub(super) fn make_room_for_agents(hosting: &Hosting) -> Result<usize, Failure> {
    let asked_for = hosting.max_agents.max(hosting.agents);
    let wanted = hosting.max_agents.unwrap_or(USUAL_MAX_AGENTS.max(hosting.agents.unwrap_or(0)));
    let limit = raise_open_files(wanted + SPARE_FILES);
    let room = limit.saturating_sub(SPARE_FILES);
    if room < asked_for.unwrap_or(1) {
        let needed = grouped(asked_for.unwrap_or(1) + SPARE_FILES);
        return Err(Failure::Io(format!(
            "the hub needs {needed} open files, and its limit is {}\nRaise it with ulimit -n, or with LimitNOFILE in a systemd unit.",
            grouped(limit)
        )));
    }
    Ok(wanted.min(room))
}

/// Gives the limit that holds afterwards. Some systems refuse their own hard limit, and may yet grant what is `needed`.
fn raise_open_files(needed: usize) -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    for higher in [maximum, Some(needed as u64)] {
        let is_higher = current.is_some_and(|current| higher.is_none_or(|higher| higher > current));
        if is_higher && setrlimit(Resource::Nofile, Rlimit { current: higher, maximum }).is_ok() {
            break;
        }
    }
    getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}
