//! What a site sends while it is not shipping its rows.

use serde::{Deserialize, Serialize};

use super::parts::{KeyName, read_handles, read_rough, read_tally, write_handles, write_rough, write_tally};
use super::rows::Transfer;
use crate::Tick;
use crate::protocol::groups::layout::Layout;
use crate::protocol::groups::tally::Tally;
use crate::protocol::wire::{Reader, Writer};

/// The kinds of message, the most frequent first. A plain report has changes and nothing else.
const PLAIN_REPORT: u64 = 0;
const FULL_REPORT: u64 = 1;
const ACCEPT: u64 = 2;
const SURRENDER: u64 = 3;

#[derive(Debug, PartialEq)]
pub(in crate::protocol::groups) enum Message {
    Report(Report),
    /// The site can pay for the command that was offered.
    Accept,
    /// The site ships its rows from now on, and these are the ones that the hub lacks.
    Surrender(Transfer),
}

#[derive(Debug, Default, PartialEq)]
pub(in crate::protocol::groups) struct Report {
    /// A site's first report has one.
    pub(in crate::protocol::groups) profile: Option<Profile>,
    /// The exact change of the site's overall vector.
    pub(in crate::protocol::groups) overall: Option<Tally>,
    pub(in crate::protocol::groups) entries: Vec<Entry>,
    /// The handles of keys that are back within the allowance. They are free after the entries have taken theirs.
    pub(in crate::protocol::groups) cooled: Vec<usize>,
}

/// The exact change of a key's vector at the site, which for a key that is not in play is all of it.
#[derive(Debug, PartialEq)]
pub(in crate::protocol::groups) struct Entry {
    pub(in crate::protocol::groups) key: KeyName,
    pub(in crate::protocol::groups) change: Tally,
}

/// What a site's rows are like. Only `lacks_through` bears on any answer; the rest shapes fences.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::protocol::groups) struct Profile {
    /// How many it has had, and how many are in its window.
    pub(in crate::protocol::groups) rows: u64,
    pub(in crate::protocol::groups) window: u64,
    /// For each sum of a key, and then for each overall one.
    pub(in crate::protocol::groups) spreads: Vec<Spread>,
    /// Its window of rows still has some without the sums that were added after this tick, or after a later one.
    pub(in crate::protocol::groups) lacks_through: Option<Tick>,
}

/// What a row that its base counts adds to a sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::protocol::groups) struct Spread {
    pub(in crate::protocol::groups) mean: f32,
    pub(in crate::protocol::groups) deviation: f32,
}

impl Message {
    /// Every handle is below `bound`.
    pub(in crate::protocol::groups) fn encode(&self, layout: &Layout, gap: u64, bound: usize, bytes: &mut Vec<u8>) {
        let out = &mut Writer::new(bytes);
        out.round(gap);
        match self {
            Self::Report(report) if report.profile.is_none() && report.cooled.is_empty() => {
                out.small(PLAIN_REPORT);
                report.write_changes(out, layout, bound);
            }
            Self::Report(report) => {
                out.small(FULL_REPORT);
                report.write_changes(out, layout, bound);
                report.write_rest(out, bound);
            }
            Self::Accept => out.small(ACCEPT),
            Self::Surrender(transfer) => {
                out.small(SURRENDER);
                transfer.write(out, layout);
            }
        }
    }

    /// Reads the first of some messages, and moves past it.
    pub(in crate::protocol::groups) fn decode(layout: &Layout, bound: usize, bytes: &mut &[u8]) -> Option<Self> {
        let from = &mut Reader::new(bytes);
        from.round()?;
        let message = match from.small()? {
            PLAIN_REPORT => Self::Report(Report::read_changes(from, layout, bound)?),
            FULL_REPORT => Self::Report(Report::read_changes(from, layout, bound)?.read_rest(from, layout, bound)?),
            ACCEPT => Self::Accept,
            SURRENDER => Self::Surrender(Transfer::read(from, layout)?),
            _ => return None,
        };
        *bytes = from.rest();
        Some(message)
    }
}

impl Report {
    fn write_changes(&self, out: &mut Writer, layout: &Layout, bound: usize) {
        if !layout.overall.is_unused()
            && let Some(change) = out.optional(self.overall.as_ref())
        {
            write_tally(out, &layout.overall, change);
        }
        for Entry { key, change } in &self.entries {
            out.flag(true);
            key.write(out, bound);
            write_tally(out, &layout.own, change);
        }
        out.flag(false);
    }

    fn write_rest(&self, out: &mut Writer, bound: usize) {
        if let Some(profile) = out.optional(self.profile.as_ref()) {
            profile.write(out);
        }
        write_handles(out, &self.cooled, bound);
    }

    fn read_changes(from: &mut Reader, layout: &Layout, bound: usize) -> Option<Self> {
        let mut report = Self::default();
        if !layout.overall.is_unused() && from.flag()? {
            report.overall = Some(read_tally(from, &layout.overall)?);
        }
        while from.flag()? {
            report.entries.push(Entry { key: KeyName::read(from, bound)?, change: read_tally(from, &layout.own)? });
        }
        Some(report)
    }

    fn read_rest(mut self, from: &mut Reader, layout: &Layout, bound: usize) -> Option<Self> {
        if from.flag()? {
            self.profile = Some(Profile::read(from, layout)?);
        }
        self.cooled = read_handles(from, bound)?;
        Some(self)
    }
}

impl Profile {
    fn write(&self, out: &mut Writer) {
        out.wide(self.rows);
        out.wide(self.window);
        for spread in &self.spreads {
            write_rough(out, spread.mean);
            write_rough(out, spread.deviation);
        }
        if let Some(tick) = out.optional(self.lacks_through) {
            out.wide(tick);
        }
    }

    fn read(from: &mut Reader, layout: &Layout) -> Option<Self> {
        let mut profile = Self { rows: from.wide()?, window: from.wide()?, ..Self::default() };
        for _ in 0..layout.own.sums.len() + layout.overall.sums.len() {
            profile.spreads.push(Spread { mean: read_rough(from)?, deviation: read_rough(from)? });
        }
        if from.flag()? {
            profile.lacks_through = Some(from.wide()?);
        }
        Some(profile)
    }
}
