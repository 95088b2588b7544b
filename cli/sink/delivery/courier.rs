//! The thread that empties the outbox, and what a job does at its end about the posts that still wait.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::form::{Form, for_alertmanager};
use super::outbox::{Outbox, Tally};
use super::pacing::Pacing;
use super::receiver::{Outcome, Receiver, Setback, cannot_start};
use crate::checkpoint::stored::{Content, Notice};
use crate::failure::Failure;
use crate::job::{Webhook, WebhookFormat};
use crate::output::text::{counted, grouped};
use crate::output::{Reminder, tell, warn};
use crate::sync::lock;

/// How often Alertmanager is sent the firing alerts again, and how many in one post.
const RENEWAL_GAP: Duration = Duration::from_secs(30);
const ALERTS_IN_A_RENEWAL: usize = 64;
/// Each outage is warned of at once, unless the one before began less than this long ago.
const OUTAGE_GAP: Duration = Duration::from_secs(10);
/// How long a job that has ended waits for a receiver that takes nothing; if that asks for more; after a signal.
const PATIENCE: Duration = Duration::from_secs(20);
const PATIENCE_IF_ASKED: Duration = Duration::from_secs(60);
const PATIENCE_AFTER_SIGNAL: Duration = Duration::from_secs(5);
/// How long the end of a job may go without looking for signals, and without saying what it waits for.
const SIGNAL_GAP: Duration = Duration::from_millis(100);
const UNEXPLAINED_WAIT: Duration = Duration::from_secs(2);

/// How soon the user wants the job to end.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Haste {
    None,
    Soon,
    AtOnce,
}

#[derive(Clone)]
pub(crate) struct Courier(Arc<Shared>);

struct Shared {
    format: WebhookFormat,
    state: Mutex<State>,
    /// Notified of every change of the state.
    changed: Condvar,
}

struct State {
    outbox: Outbox,
    pacing: Pacing,
    /// Just for Alertmanager.
    next_renewal: Option<Instant>,
    /// Alerts that an earlier run started have yet to be sent in this one.
    owes_renewal: bool,
    /// When a post was last taken or refused.
    last_settled: Option<Instant>,
    last_error: Option<String>,
    is_ending: bool,
    /// That of the last outage that was warned of as a new one.
    outage_began: Option<Instant>,
    failing: Reminder,
    refusing: Reminder,
    overflowing: Reminder,
}

enum Errand {
    /// The first post of the outbox.
    Post(Content),
    Renewal(Vec<Notice>),
}

impl Courier {
    /// Checks the webhook, and starts a thread that lasts as long as the process.
    pub(crate) fn start(webhook: &Webhook) -> Result<Self, Failure> {
        let receiver = Receiver::new(webhook)?;
        let form = Form { format: webhook.format, routing_key: routing_key(webhook, &receiver)? };
        let state = State {
            outbox: Outbox::default(),
            pacing: Pacing::default(),
            next_renewal: (webhook.format == WebhookFormat::Alertmanager).then(|| Instant::now() + RENEWAL_GAP),
            owes_renewal: false,
            last_settled: None,
            last_error: None,
            is_ending: false,
            outage_began: None,
            failing: Reminder::default(),
            refusing: Reminder::default(),
            overflowing: Reminder::default(),
        };
        let courier =
            Self(Arc::new(Shared { format: webhook.format, state: Mutex::new(state), changed: Condvar::new() }));
        let own = courier.clone();
        let thread = std::thread::Builder::new().name("webhook".into()).spawn(move || own.deliver(&receiver, &form));
        thread.map_err(|error| cannot_start(&error))?;
        Ok(courier)
    }

    pub(super) fn format(&self) -> WebhookFormat {
        self.0.format
    }

    pub(in crate::sink) fn tally(&self) -> Tally {
        self.state().outbox.tally()
    }

    pub(super) fn with_outbox(&self, action: impl FnOnce(&mut Outbox)) {
        action(&mut self.state().outbox);
        self.0.changed.notify_all();
    }

    /// Never waits for the receiver.
    pub(super) fn post(&self, subject: String, content: Content) {
        let mut state = self.state();
        if state.outbox.push(subject, content) {
            state.overflowing.warn(|| "--webhook is too far behind, and keeps only each alert's latest state".into());
        }
        self.0.changed.notify_all();
    }

    /// For alerts that may have expired while the job was down.
    pub(super) fn renew_now(&self) {
        let mut state = self.state();
        state.next_renewal = state.next_renewal.map(|_| Instant::now());
        state.owes_renewal = state.next_renewal.is_some();
        self.0.changed.notify_all();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0.state)
    }

    fn wait<'a>(&self, state: MutexGuard<'a, State>, at_most: Duration) -> MutexGuard<'a, State> {
        self.0.changed.wait_timeout(state, at_most).unwrap_or_else(PoisonError::into_inner).0
    }
}

/// The thread.
impl Courier {
    fn deliver(&self, receiver: &Receiver, form: &Form) {
        loop {
            match self.await_errand() {
                Errand::Post(content) => {
                    if let Some(is_taken) = self.attempt(receiver, form.body(&content)) {
                        let mut state = self.state();
                        state.outbox.settle_first(is_taken);
                        state.last_settled = Some(Instant::now());
                    }
                }
                Errand::Renewal(alerts) => {
                    let mut batches = alerts.chunks(ALERTS_IN_A_RENEWAL);
                    if batches.all(|batch| self.attempt(receiver, for_alertmanager(batch)).is_some()) {
                        let mut state = self.state();
                        state.next_renewal = Some(Instant::now() + RENEWAL_GAP);
                        state.owes_renewal = false;
                    }
                }
            }
            self.0.changed.notify_all();
        }
    }

    fn await_errand(&self) -> Errand {
        let mut state = self.state();
        loop {
            match state.errand(Instant::now()) {
                Ok(errand) => return errand,
                Err(pause) => state = self.wait(state, pause),
            }
        }
    }

    /// Gives whether the body was taken or refused, and `None` if it is to be tried again.
    fn attempt(&self, receiver: &Receiver, body: String) -> Option<bool> {
        let timeout = self.state().pacing.timeout;
        let began = Instant::now();
        let outcome = receiver.post(body, timeout);
        let state = &mut *self.state();
        match outcome {
            Outcome::Taken => {
                state.pacing.note_answer(began.elapsed());
                Some(true)
            }
            Outcome::Refused(cause) => {
                state.pacing.note_answer(began.elapsed());
                state.refusing.warn(|| format!("--webhook is failing to deliver: {cause}. That post is given up."));
                state.last_error = Some(cause);
                Some(false)
            }
            Outcome::Failed(setback) => {
                state.note_setback(setback, began);
                None
            }
        }
    }
}

/// The end of a job.
impl Courier {
    /// Delivers what waits, however the job has ended, and tells of what did not arrive even in a quiet job.
    /// Fails if posts are left that no later run will send.
    pub(crate) fn finish(&self, haste: impl Fn() -> Haste) -> Result<(), Failure> {
        let state = self.drain(haste);
        let Tally { delivered, waiting, refused, superseded, .. } = state.outbox.tally();
        let cause = state.last_error.as_deref().unwrap_or("the server did not keep up");
        if refused + superseded > 0 {
            let missed = grouped(refused + superseded);
            tell(&format!("The webhook took {} and missed {missed}: {cause}", counted(delivered, "post")));
        }
        let left = format!("--webhook has not delivered {}: {cause}", counted(waiting, "post"));
        match waiting {
            0 => {}
            _ if state.outbox.is_saved() => warn(&format!("{left}\nThe same command goes on from the checkpoint.")),
            _ => return Err(Failure::Io(format!("{left}\nWith --checkpoint, such posts are kept for the next run."))),
        }
        Ok(())
    }

    fn drain(&self, haste: impl Fn() -> Haste) -> MutexGuard<'_, State> {
        let began = Instant::now();
        let mut has_explained = false;
        let mut state = self.state();
        state.is_ending = true;
        self.0.changed.notify_all();
        while (state.outbox.first().is_some() || state.owes_renewal) && Instant::now() < state.deadline(began, haste())
        {
            if !has_explained && began.elapsed() > UNEXPLAINED_WAIT && state.pacing.is_failing() {
                has_explained = true;
                warn("the job has ended, and waits a little for --webhook");
            }
            state = self.wait(state, SIGNAL_GAP);
        }
        state
    }
}

impl State {
    /// For the attempt that `began` then.
    fn note_setback(&mut self, setback: Setback, began: Instant) {
        let is_new_outage = !self.pacing.is_failing() && self.outage_began.is_none_or(|at| began - at > OUTAGE_GAP);
        if is_new_outage {
            self.outage_began = Some(began);
            self.failing = Reminder::default();
        }
        self.pacing.note_failure(&setback, began, Instant::now());
        self.outbox.note_failed_attempt();
        self.failing.warn(|| format!("--webhook is failing to deliver: {}. It keeps trying.", setback.cause));
        self.last_error = Some(setback.cause);
    }

    /// What is to be sent now, or else for how long nothing is.
    fn errand(&self, now: Instant) -> Result<Errand, Duration> {
        if let Some(time) = self.pacing.next_attempt(self.is_ending).filter(|&time| time > now) {
            return Err(time - now);
        }
        let until_renewal = self.next_renewal.map_or(RENEWAL_GAP, |time| time.saturating_duration_since(now));
        match self.outbox.first() {
            // Neither a renewal that keeps failing nor a long queue may keep the other waiting.
            Some(post) if self.pacing.is_failing() || !until_renewal.is_zero() => {
                Ok(Errand::Post(post.content.clone()))
            }
            _ if until_renewal.is_zero() => Ok(Errand::Renewal(self.outbox.standing())),
            _ => Err(until_renewal),
        }
    }

    /// When a job that ended at `began` gives up. A receiver that keeps taking posts gets them all, unless the user is
    /// waiting and the checkpoint has them.
    fn deadline(&self, began: Instant, haste: Haste) -> Instant {
        let idle_since = self.last_settled.map_or(began, |settled| settled.max(began));
        match haste {
            Haste::AtOnce => began,
            Haste::Soon if self.outbox.is_saved() => began + PATIENCE_AFTER_SIGNAL,
            Haste::Soon => idle_since + PATIENCE_AFTER_SIGNAL,
            Haste::None => {
                let answered_by = self.pacing.asked_for.map_or(idle_since, |time| time + self.pacing.timeout);
                answered_by.clamp(idle_since + PATIENCE, idle_since + PATIENCE_IF_ASKED)
            }
        }
    }
}

/// PagerDuty itself refuses an event without one, but a relay or a look-alike may have its key in the URL.
fn routing_key(webhook: &Webhook, receiver: &Receiver) -> Result<Option<String>, Failure> {
    let key = webhook.routing_key.clone().or_else(|| receiver.header("x-routing-key").map(str::to_owned));
    if key.is_none() && webhook.format == WebhookFormat::PagerDuty {
        let problem = "--webhook-format pagerduty has no routing key; set GEOMON_ROUTING_KEY, or --webhook-routing-key";
        if receiver.is_within("pagerduty.com") {
            return Err(Failure::Invalid(problem.into()));
        }
        warn(problem);
    }
    Ok(key)
}
