//! What an epoch's replays have come to. Topics are replayed one after another, so it is put in order only at the end.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::occupancy::Occupancy;
use super::postage::{Postage, Waybill};
use crate::Tick;
use crate::job::{Answer, Event, MonitorError};
use crate::protocol::rounds::Ledger;
use crate::protocol::run::Run;

pub(super) struct Minutes {
    pub(super) findings: Vec<Finding>,
    pub(super) postage: Postage,
    pub(super) occupancy: Occupancy,
}

/// Some minutes on their way from another worker.
#[derive(Serialize, Deserialize)]
pub(crate) struct Extract {
    findings: Vec<Finding>,
    waybill: Waybill,
    occupancy: Occupancy,
}

/// An event about one rule and key.
#[derive(Serialize, Deserialize)]
pub(super) struct Finding {
    pub(super) tick: Tick,
    pub(super) rule: usize,
    pub(super) key: Option<Arc<str>>,
    pub(super) found: Found,
}

/// As the [`Event`] of the same name.
#[derive(Serialize, Deserialize)]
pub(super) enum Found {
    Answer(Answer),
    Estimate { value: Option<f64>, range: Option<(f64, f64)> },
    Forgotten,
    Released,
}

impl From<Finding> for Event {
    fn from(Finding { tick, rule, key, found }: Finding) -> Self {
        match found {
            Found::Answer(answer) => Self::Answer(answer),
            Found::Estimate { value, range } => Self::Estimate { tick, rule, key, value, range },
            Found::Forgotten => Self::Forgotten { tick, rule, key: key.unwrap_or_default() },
            Found::Released => Self::Released { tick, rule, key: key.unwrap_or_default(), is_gone: true },
        }
    }
}

impl Minutes {
    pub(super) fn new(run: &Run) -> Self {
        Self { findings: Vec::new(), postage: Postage::new(run), occupancy: Occupancy::default() }
    }

    /// Takes all that it has so far, with the bytes that a ledger has been charged.
    pub(super) fn take_extract(&mut self, ledger: &mut Ledger) -> Extract {
        Extract {
            findings: std::mem::take(&mut self.findings),
            waybill: self.postage.take_waybill(ledger),
            occupancy: std::mem::take(&mut self.occupancy),
        }
    }

    pub(super) fn add(&mut self, run: &Run, ledger: &mut Ledger, extract: Extract) -> Result<(), MonitorError> {
        self.findings.extend(extract.findings);
        self.occupancy.begun.extend(extract.occupancy.begun);
        self.occupancy.ended.extend(extract.occupancy.ended);
        self.postage.add_waybill(run, ledger, &extract.waybill).ok_or(MonitorError::Damaged)
    }

    /// Ends an epoch that has left so many topics, and gives what was found to the ledger, in order of tick, rule and key.
    /// If some tick had too many keys, that is only what came before it.
    pub(super) fn end_epoch(&mut self, run: &Run, topics: usize, ledger: &mut Ledger) -> Result<(), MonitorError> {
        self.postage.end_epoch(ledger);
        let outcome = self.occupancy.end_epoch(run, topics);
        if let Err((crowded, _)) = outcome {
            self.findings.retain(|finding| finding.tick < crowded);
        }
        self.findings.sort_by(|a, b| (a.tick, a.rule, &a.key).cmp(&(b.tick, b.rule, &b.key)));
        ledger.events.extend(std::mem::take(&mut self.findings).into_iter().map(Event::from));
        outcome.map_err(|(_, error)| error)
    }
}
