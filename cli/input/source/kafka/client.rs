//! A consumer, set up so that it never passes over a record without saying so.

use std::sync::Mutex;

use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext};

use super::address::Address;
use crate::failure::Failure;
use crate::input::names::{printable, quoted};
use crate::sync::lock;

/// The user's settings may replace these.
const USUAL: [(&str, &str); 8] = [
    ("client.id", "geomon"),
    // The library needs one, though no group is joined.
    ("group.id", "geomon"),
    ("check.crcs", "true"),
    ("socket.keepalive.enable", "true"),
    ("reconnect.backoff.max.ms", "2000"),
    // A partition that waits for the others keeps this much, and is topped up soon after it has room.
    ("queued.max.messages.kbytes", "2048"),
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.wait.max.ms", "100"),
];
/// Exact offsets rest on these.
const FIXED: [(&str, &str); 5] = [
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "error"),
    ("enable.partition.eof", "true"),
    ("allow.auto.create.topics", "false"),
];
/// A file that is shared with other programs may have these, but the address says where the brokers are.
const BROKER_KEYS: [&str; 2] = ["bootstrap.servers", "metadata.broker.list"];

pub(super) type Client = BaseConsumer<Complaints>;

/// What the library last said was wrong. Only its callback has the reason in words.
#[derive(Default)]
pub(super) struct Complaints {
    latest: Mutex<Option<Complaint>>,
}

#[derive(Clone)]
pub(super) struct Complaint {
    pub reason: String,
    /// The broker was reached, but the handshake or the credentials failed, so trying again is unlikely to help.
    pub is_refusal: bool,
}

impl Complaints {
    pub(super) fn latest(&self) -> Option<Complaint> {
        lock(&self.latest).clone()
    }

    pub(super) fn clear(&self) {
        *lock(&self.latest) = None;
    }
}

impl ClientContext for Complaints {
    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code();
        // Neither says why anything is wrong.
        if !matches!(code, Some(RDKafkaErrorCode::AllBrokersDown | RDKafkaErrorCode::PartitionEOF)) {
            let is_refusal = matches!(code, Some(RDKafkaErrorCode::Authentication | RDKafkaErrorCode::SSL));
            *lock(&self.latest) = Some(Complaint { reason: printable(reason), is_refusal });
        }
    }
}

impl ConsumerContext for Complaints {}

/// It connects in the background.
pub(super) fn create(address: &Address, settings: &[(String, String)]) -> Result<Client, Failure> {
    let mut config = ClientConfig::new();
    for (key, value) in USUAL {
        config.set(key, value);
    }
    for (key, value) in settings.iter().filter(|(key, _)| !BROKER_KEYS.contains(&key.as_str())) {
        if FIXED.iter().any(|fixed| fixed.0 == key && fixed.1 != value) {
            return Err(Failure::Invalid(format!("the Kafka setting {} is geomon's own to make", quoted(key))));
        }
        config.set(key, value);
    }
    for (key, value) in FIXED {
        config.set(key, value);
    }
    config.set(BROKER_KEYS[0], &address.brokers);
    config.create_with_context(Complaints::default()).map_err(|error| {
        let reason = match error {
            // Its own text has the value too, which may be a password.
            KafkaError::ClientConfig(_, reason, ..) | KafkaError::ClientCreation(reason) => reason,
            other => other.to_string(),
        };
        Failure::Invalid(format!("{address}: the Kafka settings are wrong: {}", printable(&reason)))
    })
}
