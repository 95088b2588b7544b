//! What a site sends in place of its rows.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::bits::{Reader, Writer};
use super::record::Kind;
use super::routine::Head;
use super::row::RowFormat;
use super::vector::{read_change, read_covariance, write_change, write_covariance};
use crate::Tick;
use crate::geometry::{Change, Covariance};
use crate::query::Part;
use crate::window::Log;

/// Credit is counted in so many bytes, which makes it one bit in most reports.
pub(crate) const CREDIT_UNIT: i64 = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Report {
    pub(crate) tick: Tick,
    pub(crate) presence: Presence,
    /// How many rows have arrived since the site's last report.
    pub(crate) rows: u64,
    /// What those have earned the account of bytes, less what the site now holds back for handing over its window.
    pub(crate) credit: i64,
    pub(crate) sections: Sections,
    pub(crate) handover: Option<Box<Handover>>,
    pub(crate) scatter: Option<Box<Scatter>>,
}

/// In order of part. A bundle of one part always has its section.
pub(crate) type Sections = SmallVec<[Section; 1]>;

/// The exact change of one part's vector, since the site's last report that had that part.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Section {
    pub(crate) part: usize,
    /// It could have waited, and only goes along with another part's.
    pub(crate) is_early: bool,
    pub(crate) change: Change,
}

/// How a report changes a site's standing with its coordinator.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Presence {
    #[default]
    Stays,
    Joins,
    /// The site's window has rows from before the bundle's sums were kept, so there is no answer until it joins.
    Waits,
    /// The site's window has long been empty, and it gives up its share.
    Leaves,
}

/// All that the coordinator lacks to follow a site's window by itself. From then on the site ships its rows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Handover {
    /// The latest rows, of those that the site has not shipped.
    pub(crate) rows: Log,
    /// The site's encoded waves. There are none if the rows are all that it has not shipped, and so tell as much.
    pub(crate) waves: Vec<Vec<u8>>,
}

/// How the rows of a site's window spread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scatter {
    pub(crate) rows: u64,
    pub(crate) covariance: Covariance,
}

impl Presence {
    const ALL: [Self; 4] = [Self::Stays, Self::Joins, Self::Waits, Self::Leaves];

    /// Whether the coordinator may not know the site, nor any earlier tick of it.
    pub(crate) fn is_new(self) -> bool {
        matches!(self, Self::Joins | Self::Waits)
    }
}

impl Report {
    /// `previous` is the tick of what the site sent last.
    pub(crate) fn encode(&self, parts: &[Part], format: &RowFormat, previous: Tick, bytes: &mut Vec<u8>) {
        let out = &mut Writer::new(bytes);
        let is_unusual = self.presence != Presence::Stays || self.handover.is_some() || self.scatter.is_some();
        if is_unusual {
            Kind::UnusualReport.write(out);
            out.bits(self.presence as u64, 2);
        } else {
            Kind::Report.write(out);
        }
        let head = Head { tick: self.tick, rows: self.rows, credit: self.credit };
        head.write(out, if self.presence.is_new() { 0 } else { previous });
        self.write_sections(out, parts);
        if is_unusual {
            self.write_unusual(out, format);
        }
    }

    fn write_sections(&self, out: &mut Writer, parts: &[Part]) {
        if let [only] = parts {
            return write_change(out, &only.plan.model, &self.sections[0].change);
        }
        let mut sections = self.sections.iter().peekable();
        for (place, part) in parts.iter().enumerate() {
            if let Some(section) = out.optional(sections.next_if(|section| section.part == place)) {
                out.flag(section.is_early);
                write_change(out, &part.plan.model, &section.change);
            }
        }
    }

    fn write_unusual(&self, out: &mut Writer, format: &RowFormat) {
        if let Some(handover) = out.optional(self.handover.as_ref()) {
            handover.write(out, format, self.tick);
        }
        if let Some(scatter) = out.optional(self.scatter.as_ref()) {
            out.wide(scatter.rows);
            write_covariance(out, &scatter.covariance);
        }
    }

    /// Reads the first report of `bytes` into an empty one, which is too large to move about, and moves past it.
    pub(crate) fn decode(
        &mut self,
        parts: &[Part],
        format: &RowFormat,
        previous: Option<Tick>,
        bytes: &mut &[u8],
    ) -> Option<()> {
        let from = &mut Reader::new(bytes);
        let is_unusual = match Kind::read(from)? {
            Kind::Report => false,
            Kind::UnusualReport => true,
            Kind::Row | Kind::DatedRow | Kind::WeightedRow => return None,
        };
        if is_unusual {
            self.presence = Presence::ALL[from.bits(2)? as usize];
        }
        let origin = if self.presence.is_new() { 0 } else { previous? };
        Head { tick: self.tick, rows: self.rows, credit: self.credit } = Head::read(from, origin)?;
        self.read_sections(from, parts)?;
        if is_unusual {
            self.read_unusual(from, parts, format)?;
        }
        *bytes = from.rest();
        Some(())
    }

    fn read_sections(&mut self, from: &mut Reader, parts: &[Part]) -> Option<()> {
        let is_alone = parts.len() == 1;
        for (place, part) in parts.iter().enumerate() {
            if is_alone || from.flag()? {
                let is_early = !is_alone && from.flag()?;
                self.sections.push(Section { part: place, is_early, change: Change::default() });
                read_change(from, &part.plan.model, &mut self.sections.last_mut()?.change)?;
            }
        }
        Some(())
    }

    fn read_unusual(&mut self, from: &mut Reader, parts: &[Part], format: &RowFormat) -> Option<()> {
        if from.flag()? {
            self.handover = Some(Box::new(Handover::read(from, format, self.tick)?));
        }
        if from.flag()? {
            let rows = from.wide()?;
            let covariance = read_covariance(from, parts[0].plan.model.width())?;
            self.scatter = Some(Box::new(Scatter { rows, covariance }));
        }
        Some(())
    }
}

impl Handover {
    fn write(&self, out: &mut Writer, format: &RowFormat, now: Tick) {
        format.write_window(out, &self.rows, now);
        out.small(self.waves.len() as u64);
        for wave in &self.waves {
            out.small(wave.len() as u64);
            for &byte in wave {
                out.bits(byte.into(), 8);
            }
        }
    }

    fn read(from: &mut Reader, format: &RowFormat, now: Tick) -> Option<Self> {
        let rows = format.read_window(from, now)?;
        let mut waves = Vec::new();
        for _ in 0..from.length()? {
            waves.push((0..from.length()?).map(|_| from.bits(8).map(|byte| byte as u8)).collect::<Option<_>>()?);
        }
        Some(Self { rows, waves })
    }
}
