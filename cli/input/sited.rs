//! Gives each of the reader's rows its site and key.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use geomon::{Batch, Column, Kind, Label, Labels, Table, Texts, Tick};

use super::lineup::InputSite;
use super::reader::{Chunk, Reader};
use crate::failure::Failure;

/// So many rows show whether there are few sites and keys, or thousands.
const COUNTED_ROWS: usize = 4096;

/// Where rows get their sites.
#[derive(Clone, Debug)]
pub(crate) enum Siting {
    Column(String),
    /// Each process deals its rows to this many sites of its own.
    InTurn(u64),
    Inputs,
    /// All rows are at the site of this name.
    One(String),
}

/// Where rows get their sites and keys.
#[derive(Clone, Debug)]
pub(crate) struct Labelling {
    pub siting: Siting,
    /// The column of keys, unless the job has none or computes them.
    pub by: Option<String>,
}

/// What a [`Batch`] is made of, but open to view, so that a checkpoint can store it. The ticks never decrease.
#[derive(Clone)]
pub(crate) struct SitedRows {
    pub(super) ticks: Vec<Tick>,
    pub(super) sites: Sites,
    pub(super) keys: Option<Texts>,
    pub(super) table: Table,
    pub(super) assumed: Option<Range<Tick>>,
}

#[derive(Clone)]
pub(super) enum Sites {
    Numbers(Vec<u64>),
    Names(Texts),
    /// Each row's place among the sites.
    Inputs(Vec<u32>, Arc<[InputSite]>),
}

impl Labelling {
    /// What to ask a reader for: the columns of the expressions, and then those of the sites and keys.
    pub(crate) fn columns(&self, of_expressions: &[(String, Kind)]) -> Vec<(String, Kind)> {
        let mut columns = of_expressions.to_vec();
        if let Siting::Column(name) = &self.siting {
            columns.push((name.clone(), Kind::Text));
        }
        columns.extend(self.by.clone().map(|name| (name, Kind::Text)));
        columns
    }

    /// How many sites a process is known to have before it has read any row.
    pub(crate) fn known_sites(&self, reader: &Reader) -> usize {
        match self.siting {
            Siting::Column(_) | Siting::One(_) => 1,
            Siting::InTurn(count) => count as usize,
            Siting::Inputs => reader.sites().len(),
        }
    }

    /// The next rows of a reader of [`Self::columns`].
    pub(crate) fn next(&self, reader: &mut Reader, process: usize) -> Result<Option<SitedRows>, Failure> {
        Ok(reader.next()?.map(|chunk| self.label(chunk, reader, process)))
    }

    /// No rows, in the columns of such a reader.
    pub(crate) fn no_rows(&self, reader: &Reader) -> SitedRows {
        self.label(reader.no_rows(), reader, 0)
    }

    fn label(&self, mut chunk: Chunk, reader: &Reader, process: usize) -> SitedRows {
        let keys = self.by.is_some().then(|| pop_texts(&mut chunk.table));
        let sites = match self.siting {
            Siting::One(ref name) => {
                Sites::Inputs(vec![0; chunk.ticks.len()], [InputSite::beside(&[], name, 0)].into())
            }
            Siting::Column(_) => Sites::Names(pop_texts(&mut chunk.table)),
            Siting::InTurn(count) => {
                let own = process as u64 * count..(process as u64 + 1) * count;
                let mut next = own.start + chunk.rows_before % count;
                let deal = |_| {
                    let site = next;
                    next = if site + 1 == own.end { own.start } else { site + 1 };
                    site
                };
                Sites::Numbers(chunk.ticks.iter().map(deal).collect())
            }
            Siting::Inputs => Sites::Inputs(chunk.inputs, reader.sites().clone()),
        };
        SitedRows { ticks: chunk.ticks, sites, keys, table: chunk.table, assumed: chunk.assumed }
    }
}

fn pop_texts(table: &mut Table) -> Texts {
    if let Some(Column::Text(texts)) = table.pop() { texts } else { Texts::default() }
}

impl SitedRows {
    pub(crate) fn len(&self) -> usize {
        self.ticks.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ticks.is_empty()
    }

    /// About how many pairs of a site and a key its rows are drawn from, going by how often its first ones repeat.
    pub(crate) fn estimate_windows(&self) -> usize {
        if !matches!(self.sites, Sites::Names(_)) && self.keys.is_none() {
            return 0;
        }
        let site = |row: usize| match &self.sites {
            Sites::Numbers(numbers) => numbers[row],
            Sites::Names(names) => names.get(row).id(),
            Sites::Inputs(places, _) => places[row].into(),
        };
        let rows = self.len().min(COUNTED_ROWS);
        let seen: HashSet<_> = (0..rows).map(|row| (site(row), self.keys.as_ref().map(|keys| keys.get(row)))).collect();
        let repeats = rows - seen.len();
        // Of n rows that are drawn from m, about n^2 / 2m repeat while m is large.
        seen.len().max(seen.len() * seen.len() / (2 * repeats + 1))
    }

    /// Whether it has a row at `tick` or later, or assumes anything of such a tick.
    pub(crate) fn reaches(&self, tick: Tick) -> bool {
        self.ticks.last().is_some_and(|&last| last >= tick) || self.assumed.as_ref().is_some_and(|span| span.end > tick)
    }

    /// A copy that has only the columns at these places.
    pub(crate) fn with_columns(&self, places: &[usize]) -> Self {
        Self {
            ticks: self.ticks.clone(),
            sites: self.sites.clone(),
            keys: self.keys.clone(),
            table: places.iter().filter_map(|&place| self.table.get(place)).cloned().collect(),
            assumed: self.assumed.clone(),
        }
    }

    /// Moves the columns, without a copy.
    pub(crate) fn into_batch(self) -> Batch {
        let sites = match self.sites {
            Sites::Numbers(numbers) => Labels::from(numbers),
            Sites::Names(names) => Labels::from(names),
            Sites::Inputs(codes, sites) => Labels::coded(codes, &sites),
        };
        let mut batch = Batch::new(self.ticks, sites, self.table);
        if let Some(keys) = self.keys {
            batch = batch.keyed(keys);
        }
        if let Some(ticks) = self.assumed {
            batch = batch.assuming(ticks);
        }
        batch
    }
}
