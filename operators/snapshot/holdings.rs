//! Between series by name, as they are stored, and by place in a plan, as they are used.

use super::catalog::Catalog;
use super::encoding::require;
use super::needs::Need;
use super::stored::{Content, StoredCell};
use crate::geometry::{Change, Exact, Term};
use crate::job::SnapshotError;
use crate::query::{LARGEST, NO_ITEM, Plan, RulePlan};

/// No real total comes near these, and what stays below them cannot overflow as more is added.
const LARGEST_SUM: f64 = 1e300;
pub(crate) const LARGEST_CELL: u64 = 1 << 52;

/// All that one site, or the hub, holds for one key, by place in a plan.
#[derive(Debug, Default)]
pub(crate) struct Holdings {
    /// For windows: the terms and the items of each row, one row after another.
    pub(crate) terms: Vec<f64>,
    pub(crate) items: Vec<u64>,
    /// For totals: a share of each rule's vector. The cells of waves are left out, as they follow from these.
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
    pub(crate) fn store(&self, plan: &Plan, catalog: &Catalog) -> Vec<Content> {
        let (width, slots) = plan.widths();
        let content = |&(rule, need): &(usize, Need)| match need {
            Need::Total { coordinate } => Content::Sum(self.vectors[rule].sums[coordinate].parts().to_vec()),
            Need::Terms { coordinate } => {
                Content::Terms(column(&self.terms, width, plan.rules[rule].offset + coordinate))
            }
            Need::Items { slot } => Content::Items(column(&self.items, slots, slot)),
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
        let blank = Self { terms: vec![0.0; rows * width], items: vec![NO_ITEM; rows * slots], ..Self::zero(plan) };
        blank.take_all(plan, catalog, contents, |_| true)
    }

    /// The same for what the hub holds, which is a share of each rule's totals.
    pub(crate) fn load_totals(
        plan: &Plan,
        catalog: &Catalog,
        contents: &[Content],
    ) -> Result<Vec<Change>, SnapshotError> {
        let is_a_total = |need| matches!(need, Need::Total { .. } | Need::Cells { .. });
        Ok(Self::zero(plan).take_all(plan, catalog, contents, is_a_total)?.vectors)
    }

    fn take_all(
        mut self,
        plan: &Plan,
        catalog: &Catalog,
        contents: &[Content],
        is_wanted: fn(Need) -> bool,
    ) -> Result<Self, SnapshotError> {
        for (rule, series) in catalog.rules.iter().enumerate() {
            for &(need, source) in series.needs.iter().filter(|&&(need, _)| is_wanted(need)) {
                if let Some(source) = source {
                    self.take(plan, rule, need, contents.get(source).ok_or(SnapshotError::Damaged)?)?;
                }
            }
            self.vectors[rule].tidy();
        }
        Ok(self)
    }

    fn take(&mut self, plan: &Plan, rule: usize, need: Need, content: &Content) -> Result<(), SnapshotError> {
        let (width, slots) = plan.widths();
        let rule_plan = &plan.rules[rule];
        match (need, content) {
            // A row is shipped with each name's value once, so every place of the name must have it.
            (Need::Terms { coordinate }, Content::Terms(values)) => {
                require(values.iter().all(|&value| is_possible(plan, rule_plan.model.terms[coordinate], value)))?;
                let names = plan.term_names();
                for place in (0..width).filter(|&place| names[place] == names[rule_plan.offset + coordinate]) {
                    set_column(&mut self.terms, width, place, values)?;
                }
            }
            (Need::Items { slot }, Content::Items(items)) => set_column(&mut self.items, slots, slot, items)?,
            (Need::Total { coordinate }, Content::Sum(parts)) => self.vectors[rule].sums[coordinate] = load_sum(parts)?,
            (Need::Cells { feed }, Content::Cells(cells)) => {
                let lanes = rule_plan.feeds[feed].lanes();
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

pub(crate) fn load_sum(parts: &[f64]) -> Result<Exact, SnapshotError> {
    require(parts.len() <= Exact::MAX_PARTS && parts.iter().all(|part| part.abs() < LARGEST_SUM))?;
    let mut sum = Exact::default();
    for &part in parts {
        sum.add(part);
    }
    Ok(sum)
}

/// Whether a row in a window can have this value for a term.
pub(crate) fn is_possible(plan: &Plan, term: Term, value: f64) -> bool {
    match term {
        Term::Count if plan.is_summed => value.fract() == 0.0 && (0.0..LARGEST_CELL as f64).contains(&value),
        Term::Count => value == 0.0 || value == 1.0,
        _ if plan.is_summed => value.abs() < LARGEST_SUM,
        // A counter can rise from the least value to the greatest.
        Term::Value => value.abs() <= 2.0 * LARGEST,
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
    let lanes = rule.feeds[feed].lanes();
    let own = vector.cells.iter().filter(|((lane, _), _)| lanes.contains(lane));
    own.map(|&((lane, name), count)| StoredCell { lane: lane - lanes.start, name, count }).collect()
}
