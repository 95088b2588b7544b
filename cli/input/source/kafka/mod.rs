//! Kafka topics. Each partition is an input, named as its topic is with `/` and its number added.
//!
//! No consumer group is joined and no offset is committed: the checkpoint alone says where reading goes on.

#[cfg(not(feature = "kafka"))]
mod absent;
mod address;
#[cfg(feature = "kafka")]
mod client;
#[cfg(feature = "kafka")]
mod partition;
#[cfg(feature = "kafka")]
mod topic;

#[cfg(not(feature = "kafka"))]
pub(in crate::input) use absent::Topic;
pub(in crate::input) use address::Address;
pub(crate) use address::is_kafka;
#[cfg(feature = "kafka")]
pub(in crate::input) use topic::Topic;
