//! The one trait behind which the strategies differ.

use minicbor::bytes::ByteVec;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::estimate::Estimate;
use super::member::Members;
use crate::Tick;
use crate::geometry::{Change, Covariance, Goal, Model, Span};
use crate::job::{Settings, SnapshotError};
use crate::protocol::wire::{Command, Report};

/// One coordinator's decisions. They may depend on nothing but the calls made here, so that they are the same however
/// the ticks were batched.
pub(crate) trait Policy {
    fn conduct(&self) -> Conduct;

    /// Notes that the estimate has moved by `sign` times a change.
    fn moved(&mut self, _model: &Model, _change: &Change, _sign: i64) {}

    /// Learns from a report whose change has been applied, and may take what is left in it.
    fn hear(&mut self, _settings: &Settings, _heard: Heard) {}

    /// The goal's span over every vector that the sites' silence allows, or the broadcast that is needed first.
    /// This is what makes every answer right: the span must be proved, and must meet the goal.
    fn establish(&mut self, case: &mut Case) -> Result<Span, Command>;

    /// A broadcast that the tick's answer does not need, but that should save messages later.
    fn review(&mut self, _case: &mut Case) -> Option<Command> {
        None
    }

    /// Whether a broadcast goes to a site.
    fn is_addressed(&self, _site: u64, _command: &Command) -> bool {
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
    /// Every report is answered by a broadcast. So there is no use in scanning past one, nor in promising expiries.
    pub(crate) awaits_reply: bool,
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
    pub(crate) estimate: Estimate<'a>,
    pub(crate) members: &'a mut Members,
    pub(crate) goal: Goal,
    /// Whether the alert has fired, which is what picked the goal.
    pub(crate) latched: bool,
}

pub(crate) struct Heard<'a> {
    pub(crate) site: u64,
    pub(crate) report: &'a mut Report,
    /// The report's encoded size.
    pub(crate) bytes: usize,
    /// How many members there are, now that it has been heard.
    pub(crate) sites: usize,
}
