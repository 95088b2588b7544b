//! Between series by name, as they are stored, and by place in a plan, as they are used.

use super::catalog::{Catalog, Need};
use super::encoding::require;
use super::stored::{Content, StoredCell};
use crate::geometry::{Change, Exact, Term};
use crate::job::SnapshotError;
use crate::query::{LARGEST, NO_ITEM, Plan, RulePlan};
use crate::synopses::Window;

/// No real total comes near these, and what stays below them cannot overflow as more is added.
const LARGEST_SUM: f64 = 1e300;
const LARGEST_CELL: u64 = 1 << 52;

/// All that one site, or the hub, holds for one key, by place in a plan.
#[derive(Debug, Default)]
pub(crate) struct Holdings {
    /// In a window: the terms and the items of each row, one row after another.
    pub(crate) terms: Vec<f64>,
    pub(crate) items: Vec<u64>,
    /// With no window: for each rule, a share of its vector. The cells of waves are left out, as they follow from these.
    pub(crate) vectors: Vec<Change>,
    /// For each rule: its encoded waves, each after the place of its feed.
    pub(crate) waves: Vec<Vec<(usize, Vec<u8>)>>,
}

impl Holdings {
    /// No rows and no waves, and for each rule a vector of zeros.
    pub(crate) fn zero(plan: &Plan) -> Self {
        Self {
            vectors: plan.rules.iter().map(|rule| Change::zero(&rule.model)).collect(),
            waves: vec![Vec::new(); plan.rules.len()],
            ..Self::default()
        }
    }

    /// One content for each of the catalog's series.
    pub(crate) fn store(&self, plan: &Plan, window: Window, catalog: &Catalog) -> Vec<Content> {
        let (width, slots) = plan.widths();
        let content = |&(rule, need): &(usize, Need)| match need {
            Need::Term { coordinate } if window == Window::All => {
                Content::Sum(self.vectors[rule].sums[coordinate].parts().to_vec())
            }
            Need::Term { coordinate } => {
                Content::Terms(column(&self.terms, width, plan.rules[rule].offset + coordinate))
            }
            Need::Item { slot } => Content::Items(column(&self.items, slots, slot)),
            Need::Cells { feed } => Content::Cells(cells_of(&self.vectors[rule], &plan.rules[rule], feed)),
            Need::Wave { feed } => {
                let wave = self.waves.get(rule).and_then(|waves| waves.iter().find(|(known, _)| *known == feed));
                Content::Synopsis(wave.map(|(_, bytes)| bytes.clone()).unwrap_or_default().into())
            }
        };
        catalog.owners.iter().map(content).collect()
    }

    /// Takes from a snapshot's contents, for so many rows, all that the plan can use. A series that was not kept is
    /// as if its aggregate had skipped every row.
    pub(crate) fn load(
        plan: &Plan,
        catalog: &Catalog,
        rows: usize,
        contents: &[Content],
    ) -> Result<Self, SnapshotError> {
        let (width, slots) = plan.widths();
        let mut holdings =
            Self { terms: vec![0.0; rows * width], items: vec![NO_ITEM; rows * slots], ..Self::zero(plan) };
        for (rule, series) in catalog.rules.iter().enumerate() {
            for &(need, source) in &series.needs {
                if let Some(source) = source {
                    holdings.take(plan, rule, need, contents.get(source).ok_or(SnapshotError::Damaged)?)?;
                }
            }
            holdings.vectors[rule].tidy();
        }
        Ok(holdings)
    }

    fn take(&mut self, plan: &Plan, rule: usize, need: Need, content: &Content) -> Result<(), SnapshotError> {
        let (width, slots) = plan.widths();
        let rule_plan = &plan.rules[rule];
        match (need, content) {
            (Need::Term { coordinate }, Content::Terms(values)) => {
                require(values.iter().all(|&value| is_possible(rule_plan.model.terms[coordinate], value)))?;
                set_column(&mut self.terms, width, rule_plan.offset + coordinate, values)?;
            }
            (Need::Item { slot }, Content::Items(items)) => set_column(&mut self.items, slots, slot, items)?,
            (Need::Term { coordinate }, Content::Sum(parts)) => {
                require(parts.len() <= Exact::MAX_PARTS && parts.iter().all(|part| part.abs() < LARGEST_SUM))?;
                for &part in parts {
                    self.vectors[rule].sums[coordinate].add(part);
                }
            }
            (Need::Cells { feed }, Content::Cells(cells)) => {
                let lanes = rule_plan.feed_lanes(feed);
                for &StoredCell { lane, name, count } in cells {
                    require(lane < lanes.len() && count.unsigned_abs() < LARGEST_CELL)?;
                    self.vectors[rule].cells.push(((lanes.start + lane, name), count));
                }
            }
            (Need::Wave { feed }, Content::Synopsis(bytes)) => self.waves[rule].push((feed, bytes.to_vec())),
            _ => return Err(SnapshotError::Damaged),
        }
        Ok(())
    }
}

/// Whether a row in a window can have this value for a term.
fn is_possible(term: Term, value: f64) -> bool {
    match term {
        Term::Count => value == 0.0 || value == 1.0,
        Term::Value => value.abs() <= LARGEST,
        Term::Product { .. } => value.abs() <= LARGEST * LARGEST,
    }
}

fn column<T: Copy>(rows: &[T], width: usize, place: usize) -> Vec<T> {
    rows.chunks_exact(width).map(|row| row[place]).collect()
}

fn set_column<T: Copy>(rows: &mut [T], width: usize, place: usize, values: &[T]) -> Result<(), SnapshotError> {
    require(values.len() * width == rows.len())?;
    for (row, &value) in rows.chunks_exact_mut(width).zip(values) {
        row[place] = value;
    }
    Ok(())
}

fn cells_of(vector: &Change, rule: &RulePlan, feed: usize) -> Vec<StoredCell> {
    let lanes = rule.feed_lanes(feed);
    let own = vector.cells.iter().filter(|((lane, _), _)| lanes.contains(lane));
    own.map(|&((lane, name), count)| StoredCell { lane: lane - lanes.start, name, count }).collect()
}
