//! Which saved rule each of a changed job's rules carries on.

use super::catalog::Catalog;
use super::stamp::{JobStamp, RuleStamp};
use super::stored::Header;
use crate::job::{Amendment, Settings};

/// The saved rule whose alarm a rule takes over.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Match {
    pub(crate) saved: usize,
    /// A period that the saved condition has held for still counts.
    pub(crate) has_same_expression: bool,
    /// Every answer is as the saved rule would have given it.
    pub(crate) is_unchanged: bool,
}

impl Match {
    /// The matches of a job that has not changed.
    pub(crate) fn each_with_itself(job: &JobStamp) -> Vec<Option<Self>> {
        (0..job.rules.len()).map(|saved| Some(Self { saved, has_same_expression: true, is_unchanged: true })).collect()
    }
}

/// Matches rules by name, and those that remain by their expression. Each saved rule is matched once at most.
pub(crate) fn match_rules(saved: &[RuleStamp], rules: &[RuleStamp]) -> Vec<Option<Match>> {
    // The closest likeness goes first, so that of two rules with one expression each finds its own.
    let likenesses: [fn(&RuleStamp, &RuleStamp) -> bool; 4] = [
        |old, new| old == new,
        |old, new| old.name.is_some() && old.name == new.name,
        |old, new| old.asks_as(new),
        |old, new| old.expression == new.expression,
    ];
    let mut matches = vec![None; rules.len()];
    let mut unmatched: Vec<usize> = (0..saved.len()).collect();
    for is_like in likenesses {
        for (rule, found) in rules.iter().zip(&mut matches).filter(|(_, found)| found.is_none()) {
            let Some(index) = unmatched.iter().position(|&place| is_like(&saved[place], rule)) else { continue };
            let place = unmatched.remove(index);
            let has_same_expression = saved[place].expression == rule.expression;
            *found = Some(Match { saved: place, has_same_expression, is_unchanged: saved[place].asks_as(rule) });
        }
    }
    matches
}

/// Every difference between a saved job and one whose rules have these matches and need the series of this catalog.
pub(crate) fn amendments(
    header: &Header,
    settings: &Settings,
    matches: &[Option<Match>],
    catalog: &Catalog,
) -> Vec<Amendment> {
    let mut amendments = Vec::new();
    if header.job.strategy != settings.strategy.name() {
        amendments.push(Amendment::Strategy { from: header.job.strategy.clone() });
    }
    for (place, saved) in header.job.rules.iter().enumerate() {
        if !matches.iter().flatten().any(|found| found.saved == place) {
            amendments.push(Amendment::Removed { rule: saved.name.as_ref().unwrap_or(&saved.expression).clone() });
        }
    }
    for (rule, (found, series)) in matches.iter().zip(&catalog.rules).enumerate() {
        match found {
            None => amendments.push(Amendment::Added { rule }),
            Some(found) if !found.is_unchanged => amendments.push(Amendment::Changed { rule }),
            Some(_) => {}
        }
        if !series.were_kept() && series.skips_through.is_some() {
            amendments.push(Amendment::CountsAfresh { rule });
        }
        if !series.were_kept() && series.waits {
            amendments.push(Amendment::Waits { rule });
        }
    }
    amendments
}
