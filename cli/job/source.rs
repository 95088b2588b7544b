//! Turns the reader's chunks into batches, by giving each row its site and key.

use std::fmt;

use geomon::{Batch, Column, Kind, Label, Labels, Texts, Tick};
use serde::{Deserialize, Serialize};

use super::query_args::QueryArgs;
use super::run_args::Seat;
use crate::failure::Failure;
use crate::input::{Chunk, Clock, Position, Reader};

/// An input that is a site. Two processes may have inputs of one name, and one process the same input twice.
struct InputSite {
    name: String,
    id: u64,
}

impl Label for InputSite {
    fn id(&self) -> u64 {
        self.id
    }
}

impl fmt::Display for InputSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

enum Siting {
    Column,
    /// This many sites, numbered from `first`.
    InTurn {
        sites: u64,
        first: u64,
    },
    Inputs(Vec<InputSite>),
}

/// How far a source has read, which is all that it needs to go on from there.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    position: Option<Position>,
    rows: u64,
    /// No later row has an earlier tick.
    pub(crate) frontier: Tick,
    pub(crate) clock: Option<Clock>,
}

pub(crate) struct Source {
    pub(crate) reader: Reader,
    siting: Siting,
    keyed: bool,
    pub(crate) bookmark: Bookmark,
    pub(crate) bytes_read: u64,
    /// Each input's latest tick.
    pub(crate) latest: Vec<Option<Tick>>,
}

/// A gzipped file inside the binary, with its name.
pub(crate) type Embedded = (&'static str, &'static [u8]);

impl Source {
    pub(crate) fn open(
        query: &QueryArgs,
        columns: &[(String, Kind)],
        embedded: Option<Embedded>,
        seat: Seat,
        bookmark: Bookmark,
    ) -> Result<Self, Failure> {
        let labels = query.site.iter().chain(&query.by).map(|name| (name.clone(), Kind::Text));
        let columns: Vec<_> = columns.iter().cloned().chain(labels).collect();
        let reader = match embedded {
            Some((name, bytes)) => Reader::embedded(name, bytes, &query.input, &columns)?,
            None => Reader::open(&query.input, &columns, bookmark.position.clone())?,
        };
        let siting = match (&query.site, query.sites.map(u64::from)) {
            (Some(_), _) => Siting::Column,
            (None, Some(sites)) => Siting::InTurn { sites, first: seat.process as u64 * sites },
            (None, None) => Siting::Inputs(input_sites(&reader.input_names(), seat.process)),
        };
        Ok(Self { reader, siting, keyed: query.by.is_some(), bookmark, bytes_read: 0, latest: Vec::new() })
    }

    pub(crate) fn next(&mut self) -> Result<Option<Batch>, Failure> {
        let Some(Chunk { ticks, inputs, mut table, frontier, clock, idle, position, bytes_read, latest }) =
            self.reader.next()?
        else {
            return Ok(None);
        };
        let mut labels =
            || Labels::from(if let Some(Column::Text(texts)) = table.pop() { texts } else { Texts::default() });
        let (keys, before) = (self.keyed.then(&mut labels), &self.bookmark);
        let sites = match &self.siting {
            Siting::Column => labels(),
            &Siting::InTurn { sites, first } => {
                let turns = (first + before.rows % sites..first + sites).chain((first..first + sites).cycle());
                turns.take(ticks.len()).collect::<Vec<_>>().into()
            }
            Siting::Inputs(names) => Labels::coded(inputs, names),
        };
        let (rows, assumed) = (before.rows + ticks.len() as u64, before.frontier..frontier);
        self.bookmark = Bookmark { position: Some(position), rows, frontier, clock: clock.or(before.clock) };
        (self.bytes_read, self.latest) = (bytes_read, latest);
        let batch = keys.into_iter().fold(Batch::new(ticks, sites, table), Batch::keyed);
        Ok(Some(if idle { batch.assuming(assumed) } else { batch }))
    }
}

/// The high bits of an id come from the name alone, so sites keep their order however they are spread over processes.
fn input_sites(names: &[String], process: usize) -> Vec<InputSite> {
    let site = |(index, name): (usize, &String)| {
        let repeats = names[..index].iter().filter(|earlier| *earlier == name).count();
        let shown =
            if process > 0 && name == "standard input" { format!("{name} of process {process}") } else { name.clone() };
        InputSite { name: shown, id: name.id() ^ (process as u64) << 8 ^ repeats as u64 }
    };
    names.iter().enumerate().map(site).collect()
}
