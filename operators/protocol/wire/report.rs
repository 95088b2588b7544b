//! What a site sends.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bits::{Reader, Writer};
use super::vector::{read_change, read_covariance, read_exact, write_change, write_covariance, write_exact};
use crate::Tick;
use crate::geometry::{Change, Covariance, Model};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Report {
    pub(crate) tick: Tick,
    pub(crate) presence: Presence,
    /// How many rows have arrived since the site's last report.
    pub(crate) rows: u64,
    /// The exact change of its vector since then, less what was promised.
    pub(crate) change: Change,
    pub(crate) promises: Vec<Promise>,
    pub(crate) scatter: Option<Box<Scatter>>,
}

/// How a report changes a site's standing with its coordinator. One that it may not know gives the key's text.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Presence {
    #[default]
    Stays,
    Joins(Arc<str>),
    /// The site's window has rows from before the rule's sums were kept, so there is no answer until it joins.
    Waits(Arc<str>),
    /// The site's window has long been empty, and it gives up its share.
    Leaves,
}

/// A part of a site's vector, for the coordinator to take away by itself when it leaves the time window.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Promise {
    /// How long before the report its rows arrived.
    pub(crate) age: u64,
    pub(crate) change: Change,
}

/// How the rows of a site's window spread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scatter {
    pub(crate) rows: u64,
    pub(crate) covariance: Covariance,
}

impl Presence {
    pub(crate) fn key(&self) -> Option<&Arc<str>> {
        match self {
            Self::Joins(key) | Self::Waits(key) => Some(key),
            Self::Stays | Self::Leaves => None,
        }
    }

    /// Two bits, for whether the site is no member afterwards and whether a key follows.
    fn write(&self, out: &mut Writer) {
        out.flag(matches!(self, Self::Waits(_) | Self::Leaves));
        if let Some(key) = out.optional(self.key()) {
            out.small(key.len() as u64);
            for byte in key.bytes() {
                out.bits(byte.into(), 8);
            }
        }
    }

    fn read(from: &mut Reader) -> Option<Self> {
        let is_outside = from.flag()?;
        if !from.flag()? {
            return Some(if is_outside { Self::Leaves } else { Self::Stays });
        }
        let bytes = (0..from.length()?).map(|_| from.bits(8).map(|byte| byte as u8)).collect::<Option<_>>()?;
        let key = String::from_utf8(bytes).ok()?.into();
        Some(if is_outside { Self::Waits(key) } else { Self::Joins(key) })
    }
}

impl Report {
    /// `previous` is the tick of the site's last report.
    pub(crate) fn encode(&self, model: &Model, previous: Tick, bytes: &mut Vec<u8>) {
        let out = &mut Writer::new(bytes);
        // A row that is forwarded is its own promise.
        let echoes = matches!(&self.promises[..], [Promise { age: 0, change }] if *change == self.change);
        let listed = if out.flag(echoes) { &[] } else { &self.promises[..] };
        let is_unusual = self.presence != Presence::Stays || !listed.is_empty() || self.scatter.is_some();
        if out.flag(is_unusual) {
            self.write_unusual(out, model, listed);
        }
        // A coordinator that may not know the site knows no earlier tick of it either.
        out.round(if self.presence.key().is_some() { self.tick } else { self.tick - previous });
        out.wide(self.rows);
        write_change(out, model, &self.change);
    }

    fn write_unusual(&self, out: &mut Writer, model: &Model, promises: &[Promise]) {
        self.presence.write(out);
        out.small(promises.len() as u64);
        for Promise { age, change } in promises {
            out.round(*age);
            write_change(out, model, change);
        }
        if let Some(scatter) = out.optional(self.scatter.as_ref()) {
            out.wide(scatter.rows);
            write_covariance(out, &scatter.covariance);
        }
    }

    /// Reads the first report of `bytes` into an empty one, which is too large to move about, and moves past it.
    pub(crate) fn decode(&mut self, model: &Model, previous: Option<Tick>, bytes: &mut &[u8]) -> Option<()> {
        let from = &mut Reader::new(bytes);
        let echoes = from.flag()?;
        if from.flag()? {
            self.read_unusual(from, model)?;
        }
        let origin = if self.presence.key().is_some() { 0 } else { previous? };
        self.tick = from.round()?.checked_add(origin)?;
        self.rows = from.wide()?;
        read_change(from, model, &mut self.change)?;
        if echoes {
            self.promises.push(Promise { age: 0, change: self.change.clone() });
        }
        *bytes = from.rest();
        Some(())
    }

    fn read_unusual(&mut self, from: &mut Reader, model: &Model) -> Option<()> {
        self.presence = Presence::read(from)?;
        for _ in 0..from.length()? {
            let mut promise = Promise { age: from.round()?, change: Change::default() };
            read_change(from, model, &mut promise.change)?;
            self.promises.push(promise);
        }
        if from.flag()? {
            let rows = from.wide()?;
            let covariance = read_covariance(from, model.width())?;
            self.scatter = Some(Box::new(Scatter { rows, covariance }));
        }
        Some(())
    }
}

/// A row as it is shipped: the ticks since the site's last, then its terms and items.
pub(crate) fn encode_row(gap: u64, terms: &[f64], items: &[u64], bytes: &mut Vec<u8>) {
    let out = &mut Writer::new(bytes);
    out.round(gap);
    for &term in terms {
        write_exact(out, &term.into());
    }
    for item in items {
        // The greatest number stands for no item, and so becomes the shortest code.
        out.wide(item.wrapping_add(1));
    }
}

/// Reads the first row of `bytes` into the slices, moves past it, and returns its gap.
pub(crate) fn decode_row(terms: &mut [f64], items: &mut [u64], bytes: &mut &[u8]) -> Option<u64> {
    let from = &mut Reader::new(bytes);
    let gap = from.round()?;
    for term in terms {
        *term = read_exact(from)?.value();
    }
    for item in items {
        *item = from.wide()?.wrapping_sub(1);
    }
    *bytes = from.rest();
    Some(gap)
}
