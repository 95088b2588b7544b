//! One partition, as numbered records. Each is a JSON object.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::client::Complaints;
use super::topic::Topic;
use crate::failure::Failure;
use crate::input::format::columns::Fields;
use crate::input::format::json;
use crate::input::intake::{Flow, Intake, Numbering, Raw};
use crate::input::request::MAX_ROWS;
use crate::input::screen;
use crate::input::source::Source;
use crate::input::source::records::{Extent, Fetched, RecordSource, Store};
use crate::input::source::shared::Shared;
use crate::input::tally::Passed;
use crate::input::values::Fault;

/// How long, and how far, it is read ahead for a row that settles an ambiguity.
const SURVEY_PATIENCE: Duration = Duration::from_secs(1);
const SURVEY_BYTES: usize = 16 << 20;
const SURVEY_PAUSE: Duration = Duration::from_millis(5);

/// The client gets over these by itself, and loses nothing. After any other error it may have passed over records.
const PASSING_ERRORS: [RDKafkaErrorCode; 9] = [
    RDKafkaErrorCode::AllBrokersDown,
    RDKafkaErrorCode::BrokerTransportFailure,
    RDKafkaErrorCode::LeaderNotAvailable,
    RDKafkaErrorCode::NotLeaderForPartition,
    RDKafkaErrorCode::OperationTimedOut,
    RDKafkaErrorCode::RequestTimedOut,
    RDKafkaErrorCode::UnknownPartition,
    RDKafkaErrorCode::UnknownTopic,
    RDKafkaErrorCode::UnknownTopicOrPartition,
];

struct Record {
    offset: u64,
    payload: Vec<u8>,
}

struct Partition {
    topic: Arc<Topic>,
    number: i32,
    shared: Shared,
    /// Until then it has no place, and so none of its records can have expired.
    has_begun: bool,
    /// Without `--follow`, the offset at which it ends.
    end: Option<u64>,
    queue: Option<PartitionQueue<Complaints>>,
    /// In order of offset. Whatever `flow` says comes after them.
    pending: VecDeque<Record>,
    flow: Inflow,
    fields: Fields,
    bytes_read: u64,
}

/// What will come through the queue.
enum Inflow {
    Unassigned,
    Records,
    /// The broker does not have the offset that was asked for.
    OutOfRange,
    Ended,
    Failed(KafkaError),
}

impl Store for Partition {
    const NUMBERING: Numbering = Numbering::Offsets;

    fn stamp(&self) -> Option<u64> {
        self.has_begun.then(|| self.own_stamp())
    }

    fn adopt(&mut self, stamp: u64) -> Result<bool, Failure> {
        self.has_begun = stamp == self.own_stamp();
        Ok(self.has_begun)
    }

    fn start(&mut self, _: &mut Intake) -> Result<(), Failure> {
        Ok(())
    }

    fn fetch(&mut self, intake: &mut Intake) -> Result<Fetched, Failure> {
        let next = intake.mark.offset;
        while self.pending.pop_front_if(|record| record.offset < next).is_some() {}
        if matches!(self.flow, Inflow::Unassigned) {
            let Some(span) = self.topic.first_span(self.number) else { return self.wait() };
            if !std::mem::replace(&mut self.has_begun, true) {
                return Ok(Fetched::BeginsAt(span.start));
            }
            self.end = (!self.shared.request.options.follow).then_some(span.end);
            // What it has now is all that a job without --follow reads, so the broker need not be asked for more.
            self.flow = if self.end == Some(next) { Inflow::Ended } else { self.assign(next) };
        }
        if self.pending.is_empty() {
            self.receive(self.shared.request.block_bytes);
        }
        match &self.flow {
            _ if !self.pending.is_empty() => Ok(Fetched::Records),
            Inflow::Unassigned | Inflow::Records => self.wait(),
            Inflow::OutOfRange => self.find_place(next, &intake.name),
            Inflow::Ended => Ok(Fetched::Ended),
            Inflow::Failed(error) => {
                Err(Failure::Io(format!("cannot read {} from offset {next}: {error}", intake.name)))
            }
        }
    }

    fn read(&mut self, intake: &mut Intake) -> Flow {
        let pending = &self.pending;
        screen::read(&mut self.fields, intake, |fields, intake| read(pending, fields, intake))
    }

    fn survey(&mut self, scout: &mut Intake, is_done: &dyn Fn(&Intake) -> bool) -> Result<(), Failure> {
        let mut fields = self.fields.clone();
        let deadline = Instant::now() + SURVEY_PATIENCE;
        let limit = self.bytes_read + SURVEY_BYTES as u64;
        while !is_done(scout) {
            scout.begin(0);
            if read(&self.pending, &mut fields, scout).is_err() {
                break;
            }
            if scout.used() == 0 {
                if Instant::now() > deadline || self.bytes_read > limit || !matches!(self.flow, Inflow::Records) {
                    break;
                }
                std::thread::sleep(SURVEY_PAUSE);
                self.receive(SURVEY_BYTES);
            }
        }
        Ok(())
    }

    fn extent(&self) -> Extent {
        Extent { is_live: self.shared.request.options.follow, bytes_read: self.bytes_read, total_bytes: None }
    }

    fn fields_seen(&self) -> Option<&BTreeSet<String>> {
        Some(&self.fields.names)
    }
}

impl Topic {
    /// A source of one of its partitions, which has not started.
    pub(in crate::input) fn source(self: &Arc<Self>, name: &str, partition: i32, shared: &Shared) -> Box<dyn Source> {
        Box::new(RecordSource::new(name, Partition::new(self.clone(), partition, shared), shared))
    }
}

impl Partition {
    fn new(topic: Arc<Topic>, number: i32, shared: &Shared) -> Self {
        Self {
            topic,
            number,
            shared: shared.clone(),
            has_begun: false,
            end: None,
            queue: None,
            pending: VecDeque::new(),
            flow: Inflow::Unassigned,
            fields: Fields::default(),
            bytes_read: 0,
        }
    }

    /// It leaves out the brokers, whose addresses may change. Checkpoints store it.
    fn own_stamp(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(self.topic.address.topic.as_bytes(), self.number as u64)
    }

    fn wait(&self) -> Result<Fetched, Failure> {
        self.topic.check().map(|()| Fetched::Waiting)
    }

    /// Has the client fetch from an offset on.
    fn assign(&mut self, offset: u64) -> Inflow {
        let client = &self.topic.client;
        let name = &self.topic.address.topic;
        let mut assignment = TopicPartitionList::new();
        let listed = assignment.add_partition_offset(name, self.number, Offset::Offset(offset as i64));
        let mut unassigned = Ok(());
        if self.queue.is_some() {
            unassigned = client.incremental_unassign(&assignment);
        } else {
            // Split off before the first fetch, so that no record reaches the client's common queue.
            self.queue = client.split_partition_queue(name, self.number);
            let bell = self.shared.stopper.bell.clone();
            let Some(queue) = &mut self.queue else {
                return Inflow::Failed(KafkaError::MessageConsumption(RDKafkaErrorCode::UnknownPartition));
            };
            queue.set_nonempty_callback(move || bell.ring());
        }
        let assigned = listed.and(unassigned).and_then(|()| client.incremental_assign(&assignment));
        assigned.map_or_else(Inflow::Failed, |()| Inflow::Records)
    }

    /// Takes what the client has ready, up to a batch of rows and about so many bytes.
    fn receive(&mut self, bytes: usize) {
        let Some(queue) = &self.queue else { return };
        let most_records = self.pending.len() + MAX_ROWS;
        let most_bytes = self.bytes_read + bytes as u64;
        while matches!(self.flow, Inflow::Records) && self.pending.len() < most_records && self.bytes_read < most_bytes
        {
            match queue.poll(Duration::ZERO) {
                None => return,
                Some(Ok(message)) => {
                    let offset = message.offset() as u64;
                    if self.end.is_none_or(|end| offset < end) {
                        let payload = message.payload().unwrap_or_default().to_vec();
                        self.bytes_read += payload.len() as u64;
                        self.pending.push_back(Record { offset, payload });
                    }
                    if self.end.is_some_and(|end| offset + 1 >= end) {
                        self.flow = Inflow::Ended;
                    }
                }
                // The last offsets may be those of a transaction's markers, which are no records.
                Some(Err(KafkaError::PartitionEOF(_))) if self.end.is_some() => self.flow = Inflow::Ended,
                Some(Err(KafkaError::PartitionEOF(_))) => {}
                Some(Err(error)) => match error.rdkafka_error_code() {
                    Some(RDKafkaErrorCode::AutoOffsetReset) => self.flow = Inflow::OutOfRange,
                    Some(code) if PASSING_ERRORS.contains(&code) => {}
                    _ => self.flow = Inflow::Failed(error),
                },
            }
        }
    }

    /// For when the broker has refused the offset `next`.
    fn find_place(&mut self, next: u64, name: &str) -> Result<Fetched, Failure> {
        let Ok(span) = self.topic.span(self.number) else { return self.wait() };
        if next > span.end {
            return Err(Failure::Invalid(format!(
                "{name} ends at offset {}, but has been read up to {next}: it has been made anew, or has lost records",
                span.end
            )));
        }
        self.flow = Inflow::Unassigned;
        Ok(if next < span.start { Fetched::ExpiredBefore(span.start) } else { Fetched::Waiting })
    }
}

/// Gives `intake` the records from its mark on, until it is full.
fn read(records: &VecDeque<Record>, fields: &mut Fields, intake: &mut Intake) -> Flow {
    let first = records.partition_point(|record| record.offset < intake.mark.offset);
    for Record { offset, payload } in records.range(first..) {
        intake.mark.offset = *offset;
        if intake.is_full() {
            break;
        }
        let raw = Raw { bytes: payload, lines: 1 };
        match payload.trim_ascii() {
            [] => intake.pass(Passed::Blank, raw),
            [0, ..] => {
                intake.reject(Fault::new("the record is in a schema registry's format, not plain JSON".into()), raw)?
            }
            _ => json::read(fields, raw, intake)?,
        }
        // The intake has counted the record's bytes.
        intake.mark.offset = offset + 1;
    }
    Ok(())
}
