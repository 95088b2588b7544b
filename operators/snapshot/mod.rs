//! What a snapshot holds: the logical state of a job, by name, in types of its own.
//!
//! Nothing here knows the protocol. Its state rides along as opaque *caches*, which only the same build and job take.
//! `docs/snapshots.md` has the format and the reasons.

mod catalog;
mod encoding;
mod holdings;
mod matching;
mod needs;
mod past;
mod resumption;
mod retention;
mod stamp;
mod stored;
mod unfolded;
pub(crate) mod v1;

pub(crate) use catalog::{Catalog, RuleSeries};
pub(crate) use encoding::{decode, encode, from_cache, require, to_cache};
pub(crate) use holdings::{Holdings, LARGEST_CELL, is_possible, load_sum};
pub(crate) use matching::{Match, amendments};
pub(crate) use needs::name_of_rows;
pub(crate) use past::Past;
pub(crate) use resumption::Resumption;
pub(crate) use stamp::{JobStamp, RuleStamp, describe_accuracy, first_difference};
pub(crate) use stored::{
    Content, Gap, Header, Part, Retained, Series, StoredAlarm, StoredAnswer, StoredEvent, StoredFleet, StoredGroups,
    StoredHub, StoredKey, StoredLedger, StoredName, StoredPane, StoredSite,
};
pub(crate) use unfolded::{load_readings, store_readings};
