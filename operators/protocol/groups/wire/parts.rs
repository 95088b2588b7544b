//! The parts that several messages have: keys and tallies.

use std::sync::Arc;

use super::text::{read_text, write_text};
use crate::geometry::{Axis, Exact};
use crate::protocol::groups::layout::Scope;
use crate::protocol::groups::tally::Tally;
use crate::protocol::wire::{Reader, Writer, read_exact, unzigzag, write_exact, zigzag};

/// How a message names a key. Its text crosses a link once, and gives it a handle for as long as it is in play there.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::protocol::groups) enum KeyName {
    Handle(usize),
    Text(Arc<str>),
}

impl KeyName {
    /// Every handle is below `bound`.
    pub(super) fn write(&self, out: &mut Writer, bound: usize) {
        out.flag(matches!(self, Self::Text(_)));
        match self {
            Self::Handle(handle) => out.bits(*handle as u64, handle_bits(bound)),
            Self::Text(text) => write_text(out, text),
        }
    }

    pub(super) fn read(from: &mut Reader, bound: usize) -> Option<Self> {
        Some(if from.flag()? { Self::Text(read_text(from)?) } else { Self::Handle(read_handle(from, bound)?) })
    }
}

fn handle_bits(bound: usize) -> u32 {
    bound.next_power_of_two().ilog2()
}

fn read_handle(from: &mut Reader, bound: usize) -> Option<usize> {
    Some(from.bits(handle_bits(bound))? as usize).filter(|&handle| handle < bound)
}

pub(super) fn write_handles(out: &mut Writer, handles: &[usize], bound: usize) {
    out.small(handles.len() as u64);
    for &handle in handles {
        out.bits(handle as u64, handle_bits(bound));
    }
}

pub(super) fn read_handles(from: &mut Reader, bound: usize) -> Option<Vec<usize>> {
    let count = from.small().filter(|&count| count <= bound as u64)?;
    (0..count).map(|_| read_handle(from, bound)).collect()
}

/// The ticks by which the first of some messages follows the one before it.
pub(in crate::protocol::groups) fn gap_of(messages: &[u8]) -> Option<u64> {
    Reader::new(messages).round()
}

pub(super) fn write_signed(out: &mut Writer, value: i64) {
    out.small(zigzag(value));
}

pub(super) fn read_signed(from: &mut Reader) -> Option<i64> {
    from.small().map(unzigzag)
}

/// A count that equals its base, as that of a column with no NULL does, takes one bit.
pub(super) fn write_tally(out: &mut Writer, scope: &Scope, tally: &Tally) {
    for (axis, sum) in scope.axes.iter().zip(&tally.sums) {
        match *axis {
            Axis::Value { .. } => write_exact(out, sum),
            Axis::Count { base } if out.flag(*sum == tally.sums[base]) => {}
            _ => write_signed(out, sum.value() as i64),
        }
    }
    for (bag, counts) in scope.bags.iter().zip(&tally.bags) {
        out.small(counts.iter().len() as u64);
        for (pair, count) in counts.iter() {
            for &item in &pair[..bag.items.len()] {
                out.wide(item);
            }
            write_signed(out, count);
        }
    }
}

pub(super) fn read_tally(from: &mut Reader, scope: &Scope) -> Option<Tally> {
    let mut tally = Tally::zero(scope);
    for (index, axis) in scope.axes[..scope.width()].iter().enumerate() {
        tally.sums[index] = match *axis {
            Axis::Value { .. } => read_exact(from)?,
            Axis::Count { base } if from.flag()? => tally.sums[base].clone(),
            _ => Exact::from(read_signed(from)? as f64),
        };
    }
    for (bag, counts) in scope.bags.iter().zip(&mut tally.bags) {
        for _ in 0..from.length()? {
            let mut pair = [0; 2];
            for item in &mut pair[..bag.items.len()] {
                *item = from.wide()?;
            }
            counts.add(pair, read_signed(from)?);
        }
    }
    Some(tally)
}

/// A number that is often 0 or 1.
pub(super) fn write_rough(out: &mut Writer, number: f32) {
    if out.flag(number != 0.0) && out.flag(number != 1.0) {
        out.single(number);
    }
}

pub(super) fn read_rough(from: &mut Reader) -> Option<f32> {
    if !from.flag()? {
        return Some(0.0);
    }
    if from.flag()? { from.single().filter(|number| number.is_finite()) } else { Some(1.0) }
}
