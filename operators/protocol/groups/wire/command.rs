//! What the coordinator sends to a site.

use super::parts::{KeyName, read_handles, read_rough, write_handles, write_rough};
use crate::geometry::{Axis, Fence, Side, Sides};
use crate::protocol::groups::layout::Layout;
use crate::protocol::wire::{Reader, Writer};

/// A room that is no small whole number keeps the first so many bits of an `f32`, less its sign.
const ROOM_BITS: u32 = 15;
const LARGEST_WHOLE_ROOM: f64 = 4096.0;

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "nearly every command is orders, and few are held at once")]
pub(in crate::protocol::groups) enum Command {
    Obey(Orders),
    /// A command of so many bytes is waiting. Accept it, or surrender.
    Offer(u64),
    /// Stop shipping rows, and join afresh.
    Resume,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::protocol::groups) struct Orders {
    pub(in crate::protocol::groups) terms: Terms,
    /// Keys, each with a fence of its own around what the site last told of it.
    pub(in crate::protocol::groups) grants: Vec<(KeyName, Fence)>,
    /// The handles of keys that go back under the allowance, as if never told of. They are free after the grants.
    pub(in crate::protocol::groups) releases: Vec<usize>,
}

/// The fences that are for no one key, where they change.
#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::protocol::groups) struct Terms {
    pub(in crate::protocol::groups) allowance: Option<Fence>,
    pub(in crate::protocol::groups) overall: Option<Fence>,
}

/// The nearest fence that can be sent as it is. It has no more room on any side.
pub(in crate::protocol::groups) fn sendable(axes: &[Axis], fence: &Fence) -> Fence {
    let rounded = |axis: Axis, side: Side| {
        let slope = f64::from(side.slope as f32);
        let slope = if slope.is_finite() && axis.base().is_some() { slope } else { 0.0 };
        let room = if axis.is_whole() && slope.fract() == 0.0 { side.room.floor() } else { side.room };
        Side { room: if is_small_and_whole(room) { room } else { decode_room(encode_room(room)) }, slope }
    };
    let both =
        |(&axis, sides): (&Axis, &Sides)| Sides { low: rounded(axis, sides.low), high: rounded(axis, sides.high) };
    Fence(axes.iter().zip(&fence.0).map(both).collect())
}

fn is_small_and_whole(room: f64) -> bool {
    room.fract() == 0.0 && room <= LARGEST_WHOLE_ROOM
}

/// Rounds down.
fn encode_room(room: f64) -> u64 {
    let nearest = (room as f32).min(f32::MAX);
    let below = if f64::from(nearest) > room { nearest.next_down() } else { nearest };
    u64::from(below.abs().to_bits() >> (31 - ROOM_BITS))
}

fn decode_room(code: u64) -> f64 {
    f32::from_bits((code as u32) << (31 - ROOM_BITS)).into()
}

fn write_side(out: &mut Writer, axis: Axis, side: Side) {
    if out.flag(is_small_and_whole(side.room)) {
        out.wide(side.room as u64);
    } else {
        out.bits(encode_room(side.room), ROOM_BITS);
    }
    if axis.base().is_some() {
        write_rough(out, side.slope as f32);
    }
}

fn read_side(from: &mut Reader, axis: Axis) -> Option<Side> {
    let room = if from.flag()? { from.wide()? as f64 } else { decode_room(from.bits(ROOM_BITS)?) };
    let slope = if axis.base().is_some() { read_rough(from)?.into() } else { 0.0 };
    room.is_finite().then_some(Side { room, slope })
}

/// The fence must be [`sendable`].
fn write_fence(out: &mut Writer, axes: &[Axis], fence: &Fence) {
    debug_assert_eq!(*fence, sendable(axes, fence), "the site would get another fence than was proved");
    for (&axis, sides) in axes.iter().zip(&fence.0) {
        write_side(out, axis, sides.low);
        if out.flag(sides.high != sides.low) {
            write_side(out, axis, sides.high);
        }
    }
}

fn read_fence(from: &mut Reader, axes: &[Axis]) -> Option<Fence> {
    let mut fence = Fence::default();
    for &axis in axes {
        let low = read_side(from, axis)?;
        let high = if from.flag()? { read_side(from, axis)? } else { low };
        fence.0.push(Sides { low, high });
    }
    Some(fence)
}

impl Command {
    /// Every handle is below `bound`.
    pub(in crate::protocol::groups) fn encode(&self, layout: &Layout, bound: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut Writer::new(&mut bytes), layout, bound);
        bytes
    }

    fn write(&self, out: &mut Writer, layout: &Layout, bound: usize) {
        out.flag(matches!(self, Self::Obey(_)));
        match self {
            Self::Obey(orders) => orders.write(out, layout, bound),
            Self::Offer(bytes) => {
                out.flag(true);
                out.wide(*bytes);
            }
            Self::Resume => {
                out.flag(false);
            }
        }
    }

    pub(in crate::protocol::groups) fn decode(layout: &Layout, bound: usize, bytes: &[u8]) -> Option<Self> {
        let from = &mut Reader::new(bytes);
        if from.flag()? {
            return Orders::read(from, layout, bound).map(Self::Obey);
        }
        if from.flag()? { from.wide().map(Self::Offer) } else { Some(Self::Resume) }
    }
}

impl Orders {
    fn write(&self, out: &mut Writer, layout: &Layout, bound: usize) {
        if let Some(allowance) = out.optional(self.terms.allowance.as_ref()) {
            write_fence(out, &layout.own.axes, allowance);
        }
        if let Some(overall) = out.optional(self.terms.overall.as_ref()) {
            write_fence(out, &layout.overall.axes, overall);
        }
        out.small(self.grants.len() as u64);
        for (key, fence) in &self.grants {
            key.write(out, bound);
            write_fence(out, &layout.own.axes, fence);
        }
        write_handles(out, &self.releases, bound);
    }

    fn read(from: &mut Reader, layout: &Layout, bound: usize) -> Option<Self> {
        let mut orders = Self::default();
        if from.flag()? {
            orders.terms.allowance = Some(read_fence(from, &layout.own.axes)?);
        }
        if from.flag()? {
            orders.terms.overall = Some(read_fence(from, &layout.overall.axes)?);
        }
        for _ in 0..from.length()? {
            orders.grants.push((KeyName::read(from, bound)?, read_fence(from, &layout.own.axes)?));
        }
        orders.releases = read_handles(from, bound)?;
        Some(orders)
    }
}
