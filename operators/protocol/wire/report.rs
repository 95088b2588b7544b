//! What a site sends.

use std::sync::Arc;

use super::vector::{read_change, read_covariance, read_exact, write_change, write_covariance, write_exact};
use crate::Tick;
use crate::geometry::{Change, Covariance, Model};
use crate::protocol::bits::{Reader, Writer};

/// How the rows of a site's window spread, for the paper's strategies.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scatter {
    pub(crate) rows: u64,
    pub(crate) covariance: Covariance,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Report {
    pub(crate) tick: Tick,
    /// The key's text, from a site that the coordinator may not know.
    pub(crate) joins: Option<Arc<str>>,
    /// The site's window has long been empty, and it gives up its share.
    pub(crate) leaves: bool,
    /// How many rows have arrived since the site's last report.
    pub(crate) rows: u64,
    /// The exact change of its vector since then, less what was promised.
    pub(crate) change: Change,
    /// Parts of its vector, each with its age, for the coordinator to take away when they leave the time window.
    pub(crate) promises: Vec<(u64, Change)>,
    pub(crate) scatter: Option<Box<Scatter>>,
}

impl Report {
    /// `previous` is the tick of the site's last report.
    pub(crate) fn encode(&self, model: &Model, previous: Tick, bytes: &mut Vec<u8>) {
        let out = &mut Writer::new(bytes);
        // A row that is forwarded is its own promise.
        let echoes = out.flag(matches!(&self.promises[..], [(0, only)] if *only == self.change));
        let listed = if echoes { &[] } else { &self.promises[..] };
        let unusual = out.flag(self.joins.is_some() || self.leaves || !listed.is_empty() || self.scatter.is_some());
        if unusual {
            out.flag(self.leaves);
            if let (true, Some(key)) = (out.flag(self.joins.is_some()), &self.joins) {
                out.small(key.len() as u64);
                key.bytes().for_each(|byte| out.bits(byte.into(), 8));
            }
            out.small(listed.len() as u64);
            for (age, change) in listed {
                out.round(*age);
                write_change(out, model, change);
            }
            if let (true, Some(scatter)) = (out.flag(self.scatter.is_some()), &self.scatter) {
                out.wide(scatter.rows);
                write_covariance(out, &scatter.covariance);
            }
        }
        out.round(if self.joins.is_some() { self.tick } else { self.tick - previous });
        out.wide(self.rows);
        write_change(out, model, &self.change);
    }

    /// Reads the first report of `bytes` into an empty one, which is too large to move about, and moves past it.
    pub(crate) fn decode(&mut self, model: &Model, previous: Option<Tick>, bytes: &mut &[u8]) -> Option<()> {
        let (from, report) = (&mut Reader::new(bytes), self);
        let echoes = from.flag()?;
        if from.flag()? {
            report.leaves = from.flag()?;
            if from.flag()? {
                let key = (0..from.length()?).map(|_| from.bits(8).map(|byte| byte as u8)).collect::<Option<_>>()?;
                report.joins = Some(String::from_utf8(key).ok()?.into());
            }
            for _ in 0..from.length()? {
                let (age, mut change) = (from.round()?, Change::default());
                read_change(from, model, &mut change)?;
                report.promises.push((age, change));
            }
            if from.flag()? {
                report.scatter =
                    Some(Box::new(Scatter { rows: from.wide()?, covariance: read_covariance(from, model.width())? }));
            }
        }
        report.tick = from.round()?.checked_add(if report.joins.is_some() { 0 } else { previous? })?;
        report.rows = from.wide()?;
        read_change(from, model, &mut report.change)?;
        if echoes {
            report.promises.push((0, report.change.clone()));
        }
        *bytes = from.rest();
        Some(())
    }
}

/// A row as it is shipped: the ticks since the site's last, then its terms and items.
pub(crate) fn encode_row(gap: u64, terms: &[f64], items: &[u64], bytes: &mut Vec<u8>) {
    let out = &mut Writer::new(bytes);
    out.round(gap);
    terms.iter().for_each(|&term| write_exact(out, &term.into()));
    items.iter().for_each(|item| out.wide(item.wrapping_add(1)));
}

/// Reads the first row of `bytes` into the slices, moves past it, and returns its gap.
pub(crate) fn decode_row(terms: &mut [f64], items: &mut [u64], bytes: &mut &[u8]) -> Option<u64> {
    let from = &mut Reader::new(bytes);
    let gap = from.round()?;
    terms.iter_mut().try_for_each(|term| read_exact(from).map(|exact| *term = exact.value()))?;
    items.iter_mut().try_for_each(|item| from.wide().map(|code| *item = code.wrapping_sub(1)))?;
    *bytes = from.rest();
    Some(gap)
}
