//! What the two ends of a fleet tell each other besides the library's protocol.
//!
//! The notes are CBOR maps under the rules of [`stored`], since the two ends may be of different releases.

use minicbor::{Decode, Encode};

use super::description::Job;
use crate::checkpoint::stored;
use crate::failure::Failure;
use crate::input::{Clock, Labelling, Siting, TimeUnit, Timing};

/// From the hub: how the rows of its job get their ticks, sites and keys. It never holds a path or a command.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
#[cbor(map)]
pub(crate) struct Briefing {
    #[n(0)]
    time: Vec<String>,
    /// The unit's name.
    #[n(1)]
    time_unit: Option<String>,
    #[n(2)]
    time_format: Option<String>,
    #[n(3)]
    time_zone: Option<String>,
    #[n(4)]
    year: Option<i16>,
    #[n(5)]
    site: Option<String>,
    #[n(6)]
    sites: Option<u32>,
    /// The column of keys, unless the job has none or computes them.
    #[n(7)]
    by: Option<String>,
}

impl Briefing {
    pub(crate) fn of(job: &Job) -> Self {
        let timing = job.input.timing.clone();
        let Labelling { siting, by } = job.query.labelling.clone();
        Self {
            time: timing.columns,
            time_unit: timing.unit.map(|unit| unit.name().to_owned()),
            time_format: timing.format,
            time_zone: timing.zone,
            year: timing.year,
            sites: if let Siting::InTurn(count) = siting { count.try_into().ok() } else { None },
            site: if let Siting::Column(name) = siting { Some(name) } else { None },
            by,
        }
    }

    pub(crate) fn to_notes(&self) -> Vec<u8> {
        stored::encode(self)
    }

    pub(crate) fn from_notes(notes: &[u8]) -> Result<Self, Failure> {
        let has_known_unit = |briefing: &Self| briefing.time_unit.is_none() || briefing.timing().unit.is_some();
        stored::decode(notes)
            .ok()
            .filter(has_known_unit)
            .ok_or_else(|| Failure::Invalid("the hub's job does not say how to read rows as geomon serve does".into()))
    }

    pub(crate) fn timing(&self) -> Timing {
        Timing {
            columns: self.time.clone(),
            unit: self.time_unit.as_deref().and_then(TimeUnit::named),
            format: self.time_format.clone(),
            zone: self.time_zone.clone(),
            year: self.year,
        }
    }

    /// For the agent of this name.
    pub(crate) fn labelling(&self, agent: &str) -> Labelling {
        let siting = match (&self.site, self.sites) {
            (Some(column), _) => Siting::Column(column.clone()),
            (None, Some(count @ 1..)) => Siting::InTurn(count.into()),
            _ => Siting::One(agent.to_owned()),
        };
        Labelling { siting, by: self.by.clone() }
    }

    /// Whether rows that were read under one can share a window with those read under the other.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        let has_same_ticks = self.time == other.time && self.timing().unit_nanos() == other.timing().unit_nanos();
        has_same_ticks && self.site == other.site && self.sites == other.sites && self.by == other.by
    }
}

/// From an agent.
#[derive(Encode, Decode)]
#[cbor(map)]
struct AgentNotes {
    /// How its rows spell their times, which the hub has no rows to tell from.
    #[n(0)]
    clock: Option<stored::Clock>,
}

pub(crate) fn clock_to_notes(clock: Clock) -> Vec<u8> {
    stored::encode(&AgentNotes { clock: Some(clock.into()) })
}

pub(crate) fn clock_from_notes(notes: &[u8]) -> Option<Clock> {
    stored::decode::<AgentNotes>(notes).ok()?.clock.map(Clock::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_briefing_of_a_later_release_is_read() {
        // {0: ["t"], 1: "ms", 99: true}
        let briefing = Briefing::from_notes(b"\xa3\x00\x81\x61t\x01\x62ms\x18\x63\xf5").unwrap();
        assert_eq!(briefing.timing().columns, ["t"]);
        assert_eq!(briefing.timing().unit, Some(TimeUnit::Ms));
    }

    #[test]
    fn notes_that_are_no_briefing_are_refused() {
        let odd_unit = Briefing { time_unit: Some("fortnight".into()), ..Briefing::default() };
        for notes in [Vec::new(), b"text".to_vec(), odd_unit.to_notes()] {
            assert!(Briefing::from_notes(&notes).is_err(), "{notes:?}");
        }
    }

    #[test]
    fn only_the_spelling_of_times_may_differ_within_a_window() {
        let briefing = Briefing { time: vec!["t".into()], ..Briefing::default() };
        assert!(briefing.agrees_with(&Briefing { time_format: Some("%s".into()), ..briefing.clone() }));
        assert!(!briefing.agrees_with(&Briefing { by: Some("path".into()), ..briefing.clone() }));
    }
}
