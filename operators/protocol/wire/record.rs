//! The first bits of all that a site sends, which tell a row from a report. The commonest kinds have the fewest.

use super::bits::{Reader, Writer};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Row,
    /// It has its whole tick, in place of the ticks since its site's last message.
    DatedRow,
    /// It stands for other than one copy of itself, and may be dated too.
    WeightedRow,
    Report,
    /// It has more than the change of a site's vector.
    UnusualReport,
}

impl Kind {
    /// Its code, and how many bits that has.
    #[inline(always)]
    pub(super) fn code(self) -> (u64, u32) {
        match self {
            Self::Row => (0b1, 1),
            Self::Report => (0b00, 2),
            Self::DatedRow => (0b110, 3),
            Self::UnusualReport => (0b0010, 4),
            Self::WeightedRow => (0b1010, 4),
        }
    }

    #[inline(always)]
    pub(super) fn write(self, out: &mut Writer) {
        let (code, length) = self.code();
        out.bits(code, length);
    }

    #[inline(always)]
    pub(super) fn read(from: &mut Reader) -> Option<Self> {
        Some(if from.flag()? {
            Self::Row
        } else if !from.flag()? {
            Self::Report
        } else if from.flag()? {
            Self::DatedRow
        } else if from.flag()? {
            Self::WeightedRow
        } else {
            Self::UnusualReport
        })
    }
}

/// Whether some bytes start with a row.
#[inline]
pub(crate) fn is_row(bytes: &[u8]) -> bool {
    let starts_with = |kind: Kind| {
        let (code, length) = kind.code();
        bytes.first().is_some_and(|&first| u64::from(first) & ((1 << length) - 1) == code)
    };
    starts_with(Kind::Row) || starts_with(Kind::DatedRow) || starts_with(Kind::WeightedRow)
}
