//! The one trait behind which the strategies differ.

use minicbor::bytes::ByteVec;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::estimate::Estimates;
use super::member::{Member, Members};
use crate::Tick;
use crate::geometry::{Change, Covariance, Goal, Model, NodeId, Span, Spans};
use crate::job::{Settings, SnapshotError};
use crate::protocol::wire::{Command, Report};
use crate::query::Bundle;

/// One coordinator's decisions. They may depend on nothing but the calls made here, so that they are the same however
/// the ticks were batched.
pub(crate) trait Policy {
    /// Notes that a part's estimate has moved.
    fn moved(&mut self, _part: usize, _model: &Model, _change: &Change) {}

    /// Notes that the job has reached an age at which its functions change, so that nothing proved before stands.
    fn upset(&mut self) {}

    /// Learns from a report whose change has been applied, and may take what is left in it.
    fn hear(&mut self, _settings: &Settings, _heard: Heard) {}

    /// The same for a shipped row of a bundle of one part, which it also tells the member of. It returns false, having
    /// done nothing, if it needs to know the change.
    fn hear_row(&mut self, _settings: &Settings, _member: &mut Member, _receipt: Receipt) -> bool {
        false
    }

    /// Sets each goal's span over every vector that the sites' silence allows, or fails with the broadcast that is needed
    /// first. This is what makes every answer right: each span must be proved, and must meet its goal.
    fn establish(&mut self, case: &mut Case, spans: &mut [Span]) -> Result<(), Command>;

    /// All that some nodes of a part are proved to be at a tick that has been established, if that is known.
    fn spans_of(&self, case: &mut Case, part: usize, nodes: &[NodeId]) -> Option<Spans>;

    /// The question on whose account a message is. A report names the part that caused it.
    fn blame(&self, _bundle: &Bundle, _part: Option<usize>) -> usize {
        0
    }

    /// A broadcast that the tick's answer does not need, but that should save messages later.
    fn review(&mut self, _case: &mut Case) -> Option<Command> {
        None
    }

    /// Whether, with so many sites that all ship their rows, a tick now takes no more than the exact values of the goals.
    fn is_idle(&self, _bundle: &Bundle, _sites: usize) -> bool {
        false
    }

    /// Whether, with so many sites in zones, a tick now takes no more than the proofs that have been made, and `accepts`
    /// holds of each question's place, goal and span in those.
    fn rests_on_proofs(&self, _bundle: &Bundle, _sites: usize, _accepts: &dyn Fn(usize, Goal, Span) -> bool) -> bool {
        false
    }

    /// About how many messages so many sites can send before it may broadcast, if it can tell. This only affects how
    /// far they guess.
    fn calm(&self, _sites: usize) -> Option<f64> {
        None
    }

    /// Whether a broadcast goes to a site.
    fn is_addressed(&self, _site: u64, _member: &Member, _command: &Command) -> bool {
        true
    }

    /// Its state between two ticks, for the same build and job to go on from.
    fn to_cache(&self) -> ByteVec;

    fn restore(&mut self, cache: &ByteVec) -> Result<(), SnapshotError>;
}

/// How sites behave under a strategy, beyond obeying its commands.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Conduct {
    /// Sites send their rows, and their windows are kept at the hub.
    pub(crate) ships_rows: bool,
    /// Every report is answered by a broadcast. So there is no use in scanning past one.
    pub(crate) awaits_reply: bool,
    /// Sites ship their rows until they get a zone, and when they are told to. Their reports say what they have saved.
    pub(crate) falls_back: bool,
    /// Each rule is a bundle, and each rule and key has messages of its own.
    pub(crate) keeps_topics_apart: bool,
    /// What each report says of how the site's rows spread.
    pub(crate) spread: Option<Spread>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Spread {
    Variances,
    Covariance,
}

impl Spread {
    /// As much of a matrix of second moments as this keeps.
    pub(crate) fn of(self, width: usize, moment: impl Fn(usize, usize) -> f64) -> Covariance {
        match self {
            Self::Variances => Covariance::round(|j| moment(j, j), width),
            Self::Covariance => Covariance::compress(&DMatrix::from_fn(width, width, moment)),
        }
    }
}

/// A tick that is being settled.
pub(crate) struct Case<'a> {
    pub(crate) tick: Tick,
    pub(crate) estimates: Estimates<'a>,
    pub(crate) members: &'a mut Members,
    /// Whether all of those ship their rows.
    pub(crate) is_shipping: bool,
    /// Whether the first rule's alert has fired, which is what picked its goal.
    pub(crate) latched: bool,
}

pub(crate) struct Heard<'a> {
    pub(crate) site: u64,
    pub(crate) member: &'a mut Member,
    pub(crate) report: &'a mut Report,
    /// The site shipped rows, and the report is what its stand-in made of them.
    pub(crate) is_shipped: bool,
    /// The message's encoded size, or 0 for rows with which the site joins.
    pub(crate) bytes: usize,
    /// How many members there are, now that it has been heard.
    pub(crate) sites: usize,
}

/// What a message has to do with the accounts.
#[derive(Clone, Copy)]
pub(crate) struct Receipt {
    pub(super) tick: Tick,
    pub(super) rows: u64,
    /// That of a report. Shipped rows have none.
    pub(super) credit: Option<i64>,
    /// The site may have been unknown.
    pub(super) is_new: bool,
    pub(super) has_handover: bool,
    /// As in [`Heard`].
    pub(super) bytes: usize,
    pub(super) sites: usize,
}

impl Receipt {
    pub(super) fn of(&Heard { ref report, is_shipped, bytes, sites, .. }: &Heard) -> Self {
        Self {
            tick: report.tick,
            rows: report.rows,
            credit: (!is_shipped).then_some(report.credit),
            is_new: report.presence.is_new(),
            has_handover: report.handover.is_some(),
            bytes,
            sites,
        }
    }

    /// For one row, from one of so many members.
    #[inline]
    pub(crate) fn of_a_row(tick: Tick, bytes: usize, sites: usize) -> Self {
        Self { tick, rows: 1, credit: None, is_new: false, has_handover: false, bytes, sites }
    }
}
