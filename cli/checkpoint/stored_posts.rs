//! What a checkpoint keeps of alerts and of the posts that wait, under the rules of [`stored`](super::stored).
//!
//! A post is given its receiver's form only as it is sent, so nothing here is secret.

use std::collections::BTreeMap;

use minicbor::{Decode, Encode};

#[derive(Clone, Debug, Default, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Delivery {
    /// The start of each alert that has not ended. A job keeps these even without a webhook, since it may get one.
    #[n(0)]
    pub firing: Vec<Notice>,
    /// In order.
    #[n(1)]
    pub waiting: Vec<Post>,
    /// No post so far has had this number or a greater one.
    #[n(2)]
    pub next_number: u64,
    /// The name of the webhook's format, if there was a webhook.
    #[n(3)]
    pub format: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Post {
    #[n(0)]
    pub number: u64,
    /// What it is about. Of two posts with the same subject, the later has the present state.
    #[n(1)]
    pub subject: String,
    #[n(2)]
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) enum Content {
    /// As JSON.
    #[n(0)]
    Line(#[n(0)] String),
    #[n(1)]
    Notice(#[n(0)] Box<Notice>),
}

/// The start or the end of an alert. Both have the same name, key, agent and labels, by which a receiver pairs them.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Notice {
    #[n(0)]
    pub name: String,
    #[n(1)]
    pub key: Option<String>,
    /// Just for the alert that this agent is missing.
    #[n(2)]
    pub agent: Option<String>,
    /// The user's.
    #[n(3)]
    pub labels: BTreeMap<String, String>,
    /// What the alert stands for, such as its rule's condition.
    #[n(4)]
    pub description: String,
    /// When it started by the wall clock, in milliseconds since 1970.
    #[n(5)]
    pub started: i64,
    /// The same, just for an end. It is never before `started`.
    #[n(6)]
    pub ended: Option<i64>,
    /// Why it ended, unless it recovered.
    #[n(7)]
    pub reason: Option<String>,
    #[n(8)]
    pub evidence: Evidence,
}

/// What the answer said that started or ended an alert, if an answer did.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Evidence {
    /// The tick, as it is printed.
    #[n(0)]
    pub at: Option<String>,
    #[n(1)]
    pub value: Option<f64>,
    #[n(2)]
    pub range: Option<(f64, f64)>,
    #[n(3)]
    pub sites: Vec<String>,
    /// The agents whose rows did not count.
    #[n(4)]
    pub missing: Vec<String>,
}
