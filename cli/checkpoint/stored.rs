//! One process's checkpoint, in format version 2: CBOR maps whose fields are told by their numbers.
//!
//! A release must read what every earlier one wrote. So a number never changes its meaning and is never used again, and
//! a new field is an `Option` or has `#[cbor(default)]`. Adding one is then no new version.

use std::collections::{BTreeMap, BTreeSet};

use geomon::Tick;
use minicbor::bytes::ByteVec;
use minicbor::{Decode, Encode};

pub(crate) use super::stored_posts::{Content, Delivery, Evidence, Notice, Post};
pub(crate) use super::stored_rows::{Cells, Column, Rows, Sites, StoredDatum, kind_name};

#[derive(Debug, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Checkpoint {
    #[n(0)]
    pub identity: Identity,
    /// The first tick that is not answered.
    #[n(1)]
    pub tick: Tick,
    /// One from each of this process's workers, as the library writes them.
    #[n(2)]
    pub snapshots: Vec<ByteVec>,
    #[n(3)]
    pub reading: Reading,
    /// The rows that were read, from `tick` on.
    #[n(4)]
    pub backlog: Vec<Rows>,
    /// Only process 0 has sinks.
    #[n(5)]
    pub sinks: Sinks,
    /// The summary of the job's reference, as the library writes it.
    #[n(6)]
    pub reference: Option<ByteVec>,
    /// For an agent, how its hub had it read rows.
    #[n(7)]
    pub briefing: Option<ByteVec>,
}

impl Checkpoint {
    /// Whether it was saved before any row was taken or any tick answered, and so has nothing to protect.
    pub(crate) fn is_blank(&self) -> bool {
        self.tick == 0 && self.reading.tally.rows == 0 && self.reading.tally.rejected_rows == 0
    }
}

/// Which job a checkpoint belongs to, as the user wrote it.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Identity {
    /// By flag, for those that are set.
    #[n(0)]
    pub settings: BTreeMap<String, String>,
    /// Those of `watch`, in order.
    #[n(1)]
    pub alerts: Vec<Alert>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Alert {
    #[n(0)]
    pub name: Option<String>,
    #[n(1)]
    pub when: String,
    #[n(2)]
    pub hold: Option<String>,
    #[n(3)]
    pub clear_when: Option<String>,
    #[n(4)]
    pub window: Option<String>,
}

/// Where reading stands.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Reading {
    /// In the order of the command line, and then the removed ones.
    #[n(0)]
    pub inputs: Vec<Input>,
    /// No later row has an earlier tick.
    #[n(1)]
    pub frontier: Tick,
    #[n(2)]
    pub clock: Option<Clock>,
    #[n(3)]
    pub tally: Tally,
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Input {
    /// Version 1 does not always tell the name, or the site.
    #[n(0)]
    pub name: Option<String>,
    /// The id of the site that the input is.
    #[n(1)]
    pub site: Option<u64>,
    /// Only the input's source knows what this means.
    #[cbor(n(2), with = "minicbor::bytes")]
    pub position: Vec<u8>,
    /// The tick at which it joined the job.
    #[n(3)]
    pub counts_from: Tick,
    #[n(4)]
    pub is_removed: bool,
    /// Its path, if a followed pattern found it.
    #[n(5)]
    pub found_at: Option<ByteVec>,
    #[n(6)]
    pub first_tick: Option<Tick>,
}

/// What ticks stand for.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Clock {
    #[n(0)]
    Rows,
    #[n(1)]
    Number {
        #[n(0)]
        unit_nanos: u64,
    },
    #[n(2)]
    DateTime,
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Tally {
    #[n(0)]
    pub rows: u64,
    #[n(1)]
    pub rejected_rows: u64,
    /// The length of `--rejects`.
    #[n(2)]
    pub rejects_bytes: u64,
    #[n(3)]
    pub nulls: Vec<Nulls>,
    /// The columns that some input has had.
    #[n(4)]
    pub seen: BTreeSet<String>,
    /// How many lines were passed over, by the reason.
    #[n(5)]
    pub passed: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Nulls {
    #[n(0)]
    pub column: String,
    /// A [`kind_name`].
    #[n(1)]
    pub kind: String,
    #[n(2)]
    pub count: u64,
}

/// A field for each sink that has state.
#[derive(Debug, Default, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Sinks {
    #[n(0)]
    pub output: Output,
    /// A resumed job hears only of changes, so it needs the answers as they stood.
    #[n(1)]
    pub metrics: Vec<Metric>,
    #[cbor(n(2), default)]
    pub delivery: Delivery,
}

#[derive(Debug, Default, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Output {
    /// In bytes.
    #[n(0)]
    pub length: u64,
    /// Whether its lines have the field `rule`.
    #[n(1)]
    pub names_rules: bool,
    /// A hash of the file's last bytes, by which it is told from one that has taken its name.
    #[n(2)]
    pub tail: Option<u64>,
}

#[derive(Debug, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Metric {
    /// The rule's name, else its text.
    #[n(0)]
    pub rule: String,
    #[n(1)]
    pub key: Option<String>,
    #[n(2)]
    pub state: Option<String>,
    #[n(3)]
    pub estimate: Option<f64>,
    #[n(4)]
    pub range: Option<(f64, f64)>,
}

pub(crate) fn encode(value: &impl Encode<()>) -> Vec<u8> {
    minicbor::to_vec(value).expect("writing to memory cannot fail")
}

pub(crate) fn decode<'a, T: Decode<'a, ()>>(bytes: &'a [u8]) -> Result<T, minicbor::decode::Error> {
    minicbor::decode(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_can_be_added_without_a_new_version() {
        #[derive(Encode, Decode)]
        #[cbor(map)]
        struct Later {
            #[n(0)]
            length: u64,
            #[n(1)]
            names_rules: bool,
            #[n(9)]
            added: Option<String>,
        }
        let from_earlier: Later = decode(&encode(&Output { length: 7, names_rules: true, tail: None })).unwrap();
        assert_eq!((from_earlier.length, from_earlier.added), (7, None));
        let later = Later { length: 9, names_rules: true, added: Some("more".into()) };
        assert_eq!(decode::<Output>(&encode(&later)).unwrap().length, 9);
    }
}
