//! The commonest report: that of a site which stays as it is, in a bundle of one part with no cells.
//!
//! It is only a head and some sums. These short cuts give and take the bytes that a [`Report`](super::Report) would,
//! without making one.

use super::bits::{Reader, Writer, unzigzag, zigzag};
use super::record::Kind;
use super::vector::{read_sums, write_sums};
use crate::Tick;
use crate::geometry::{Exact, Model};
use crate::query::Part;

/// The fields that every [`Report`](super::Report) starts with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Head {
    pub(crate) tick: Tick,
    pub(crate) rows: u64,
    pub(crate) credit: i64,
}

/// The model of a bundle's one part, if its reports can be routine.
#[inline]
pub(crate) fn routine_model(parts: &[Part]) -> Option<&Model> {
    let [only] = parts else { return None };
    Some(&only.plan.model).filter(|model| model.lanes.is_empty())
}

impl Head {
    /// Its tick is counted from `origin`.
    #[inline(always)]
    pub(super) fn write(self, out: &mut Writer, origin: Tick) {
        out.round(self.tick - origin);
        out.wide(self.rows);
        // Gains are the commoner, so they get the shorter codes.
        out.small(zigzag(-self.credit));
    }

    #[inline(always)]
    pub(super) fn read(from: &mut Reader, origin: Tick) -> Option<Self> {
        let tick = from.round()?.checked_add(origin)?;
        let rows = from.wide()?;
        let credit = unzigzag(from.small()?).checked_neg()?;
        Some(Self { tick, rows, credit })
    }

    /// Appends a routine report. `previous` is the tick of what the site sent last.
    pub(crate) fn encode_routine(self, model: &Model, sums: &[Exact], previous: Tick, bytes: &mut Vec<u8>) {
        let out = &mut Writer::new(bytes);
        Kind::Report.write(out);
        self.write(out, previous);
        write_sums(out, model, sums);
    }

    /// Moves past the first report of `bytes`, and appends its sums. `None` if it is damaged or is not routine, and
    /// then only `sums` may have changed.
    pub(crate) fn decode_routine(
        model: &Model,
        previous: Tick,
        bytes: &mut &[u8],
        sums: &mut Vec<Exact>,
    ) -> Option<Self> {
        let from = &mut Reader::new(bytes);
        Kind::read(from).filter(|&kind| kind == Kind::Report)?;
        let head = Self::read(from, previous)?;
        let first = sums.len();
        sums.extend(model.terms.iter().map(|_| Exact::default()));
        read_sums(from, model, &mut sums[first..])?;
        *bytes = from.rest();
        Some(head)
    }
}
