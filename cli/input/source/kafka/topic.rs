//! A topic: its partitions as they appear, and whether its brokers can be reached.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use super::address::Address;
use super::client::{self, Client};
use crate::failure::Failure;
use crate::input::source::shared::Shared;
use crate::input::stopper::Stopper;
use crate::output::Reminder;
use crate::sync::lock;

/// How often the brokers are asked for the partitions, and how long each question may take.
const SURVEY_GAP: Duration = Duration::from_secs(1);
const QUESTION_TIME: Duration = Duration::from_secs(3);
/// How often the client's own complaints are collected in between.
const LISTENING_GAP: Duration = Duration::from_millis(100);
/// Without `--follow`, a job gives up on brokers that it has never reached, or has lost, after so long.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
const LATER_PATIENCE: Duration = Duration::from_secs(300);

pub(in crate::input) struct Topic {
    pub(super) address: Address,
    pub(super) client: Arc<Client>,
    follows: bool,
    stopper: Stopper,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The offsets that each partition had when it was found. Those found together are entered together.
    spans: BTreeMap<i32, Range<u64>>,
    /// How many of them the roster has been told of.
    told: usize,
    has_been_surveyed: bool,
    failure: Option<Failure>,
}

/// Why a survey failed.
enum Setback {
    Passing(String),
    Lasting(Failure),
}

impl Topic {
    /// Waits to hear of its partitions. A followed topic gets one try, and is then waited for in the background.
    pub(in crate::input) fn open(address: &Address, shared: &Shared) -> Result<Arc<Self>, Failure> {
        let options = &shared.request.options;
        let topic = Arc::new(Self {
            address: address.clone(),
            client: Arc::new(client::create(address, &options.kafka_settings)?),
            follows: options.follow,
            stopper: shared.stopper.clone(),
            state: Mutex::default(),
        });
        let mut lookout = Lookout::default();
        lookout.survey(&topic)?;
        while !topic.follows && !lock(&topic.state).has_been_surveyed {
            std::thread::sleep(LISTENING_GAP);
            lookout.survey(&topic)?;
        }
        let watched = Arc::downgrade(&topic);
        let spawned = std::thread::Builder::new().name("kafka".into()).spawn(move || lookout.keep_watch(&watched));
        spawned.map_err(|error| Failure::Io(format!("cannot read {address}: {error}")))?;
        Ok(topic)
    }

    /// The numbers of those found so far, in order.
    pub(in crate::input) fn partitions(&self) -> Result<Vec<i32>, Failure> {
        self.check()?;
        let mut state = lock(&self.state);
        state.told = state.spans.len();
        Ok(state.spans.keys().copied().collect())
    }

    /// Whether [`Self::partitions`] would say anything new.
    pub(in crate::input) fn has_news(&self) -> bool {
        let state = lock(&self.state);
        state.spans.len() > state.told || state.failure.is_some()
    }

    /// Fails once the topic has been given up.
    pub(super) fn check(&self) -> Result<(), Failure> {
        lock(&self.state).failure.clone().map_or(Ok(()), Err)
    }

    /// The offsets that a partition had when it was found. `None` until the topic has been surveyed, and no offsets if
    /// it has no such partition.
    pub(super) fn first_span(&self, partition: i32) -> Option<Range<u64>> {
        let state = lock(&self.state);
        state.has_been_surveyed.then(|| state.spans.get(&partition).cloned().unwrap_or_default())
    }

    /// The offsets that a partition has now.
    pub(super) fn span(&self, partition: i32) -> Result<Range<u64>, KafkaError> {
        let (low, high) = self.client.fetch_watermarks(&self.address.topic, partition, QUESTION_TIME)?;
        Ok(low.max(0) as u64..high.max(0) as u64)
    }

    /// Enters the partitions that are new. Without `--follow`, later surveys only show that the brokers are there.
    fn survey(&self) -> Result<(), Setback> {
        let numbers = self.ask_for_partitions()?;
        let state = lock(&self.state);
        let takes_new = self.follows || !state.has_been_surveyed;
        let new: Vec<i32> =
            numbers.into_iter().filter(|number| takes_new && !state.spans.contains_key(number)).collect();
        drop(state);

        let span_of = |number: i32| self.span(number).map(|span| (number, span)).map_err(|error| self.setback(&error));
        let spans: Vec<_> = new.into_iter().map(span_of).collect::<Result<_, _>>()?;
        let mut state = lock(&self.state);
        state.spans.extend(spans);
        state.has_been_surveyed = true;
        Ok(())
    }

    fn ask_for_partitions(&self) -> Result<Vec<i32>, Setback> {
        let metadata = self.client.fetch_metadata(Some(&self.address.topic), QUESTION_TIME);
        let metadata = metadata.map_err(|error| self.setback(&error))?;
        self.client.context().clear();
        let Some(topic) = metadata.topics().first() else { return Err(self.lacks("topic")) };
        match topic.error().map(RDKafkaErrorCode::from) {
            None => {}
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) => return Err(self.lacks("topic")),
            Some(code @ RDKafkaErrorCode::TopicAuthorizationFailed) => return Err(self.refusal(&code.to_string())),
            Some(code) => return Err(Setback::Passing(code.to_string())),
        }
        let is_asked_for = |number: &i32| self.address.partition.is_none_or(|only| only == *number);
        let numbers: Vec<i32> =
            topic.partitions().iter().map(|partition| partition.id()).filter(is_asked_for).collect();
        if numbers.is_empty() { Err(self.lacks("partition")) } else { Ok(numbers) }
    }

    /// A followed one may yet be made, and a broker that has just started may not know of it yet.
    fn lacks(&self, what: &str) -> Setback {
        let problem = format!("there is no such {what}");
        if self.follows || lock(&self.state).has_been_surveyed {
            return Setback::Passing(problem);
        }
        Setback::Lasting(Failure::Invalid(format!("{}: {problem}", self.address)))
    }

    fn setback(&self, error: &KafkaError) -> Setback {
        self.listen();
        match self.client.context().latest() {
            // Settings that have worked are not the cause.
            Some(complaint) if complaint.is_refusal && !lock(&self.state).has_been_surveyed => {
                self.refusal(&complaint.reason)
            }
            Some(complaint) => Setback::Passing(complaint.reason),
            None => Setback::Passing(error.to_string()),
        }
    }

    fn refusal(&self, reason: &str) -> Setback {
        let advice = "--kafka-config gives the settings for TLS and SASL.";
        Setback::Lasting(Failure::Io(format!("cannot read {}: {reason}\n{advice}", self.address)))
    }

    /// Lets the client say what is wrong. No record comes this way, since each partition has a queue of its own.
    fn listen(&self) {
        while self.client.poll(Duration::from_millis(1)).is_some() {}
    }
}

/// Surveys a topic again and again, and tells of an outage.
#[derive(Default)]
struct Lookout {
    failing_since: Option<Instant>,
    reminder: Reminder,
}

impl Lookout {
    /// Ends when nothing reads the topic any more.
    fn keep_watch(mut self, topic: &Weak<Topic>) {
        let mut next_survey = Instant::now() + SURVEY_GAP;
        while let Some(topic) = topic.upgrade() {
            if Instant::now() >= next_survey {
                if let Err(failure) = self.survey(&topic) {
                    lock(&topic.state).failure = Some(failure);
                }
                topic.stopper.bell.ring();
                next_survey = Instant::now() + SURVEY_GAP;
            }
            topic.listen();
            drop(topic);
            std::thread::sleep(LISTENING_GAP);
        }
    }

    fn survey(&mut self, topic: &Topic) -> Result<(), Failure> {
        let asked = Instant::now();
        let reason = match topic.survey() {
            Ok(()) => {
                self.failing_since = None;
                return Ok(());
            }
            Err(Setback::Lasting(failure)) => return Err(failure),
            Err(Setback::Passing(reason)) => reason,
        };
        let patience = if lock(&topic.state).has_been_surveyed { LATER_PATIENCE } else { FIRST_PATIENCE };
        if !topic.follows && self.failing_since.get_or_insert(asked).elapsed() >= patience {
            return Err(Failure::Io(format!("cannot read {}: {reason}", topic.address)));
        }
        self.reminder.warn(|| format!("waiting for {}: {reason}", topic.address));
        Ok(())
    }
}
