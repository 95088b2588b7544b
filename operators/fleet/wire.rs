//! One end of a connection, in messages. All that is said between two flushes goes in one frame.

use std::io;

use super::message::{At, Lane, Message};
use crate::Tick;
use crate::net::{Channel, Refusal};

/// A distance is sent without up to so many factors of 1,000, as ticks are often whole in a larger unit.
const MOST_THOUSANDS: u32 = 3;

pub(super) struct Wire {
    channel: Channel,
    /// The last tick of each lane that was sent, and that was received.
    sent: [Tick; 2],
    received: [Tick; 2],
    unflushed: Vec<u8>,
}

impl Wire {
    pub(super) fn new(secret: Option<&str>, has_connected: bool) -> io::Result<Self> {
        Ok(Self {
            channel: Channel::new(secret, has_connected)?,
            sent: [0; 2],
            received: [0; 2],
            unflushed: Vec::new(),
        })
    }

    pub(super) fn has_unflushed(&self) -> bool {
        !self.unflushed.is_empty()
    }

    pub(super) fn say(&mut self, mut message: impl Message) {
        message.visit_ticks(&mut |lane: Lane, at| *at = encode(at.tick(), &mut self.sent[lane as usize]));
        // Plain data in a growing vector cannot fail to encode.
        self.unflushed = postcard::to_extend(&message, std::mem::take(&mut self.unflushed)).unwrap_or_default();
    }

    /// The bytes to send. What was said before the peer's greeting waits for that.
    pub(super) fn flush(&mut self) -> Vec<u8> {
        if self.channel.is_open() && self.has_unflushed() {
            // This fails only once the nonces have run out. The peer then misses its heartbeats, and hangs up.
            self.channel.send(&std::mem::take(&mut self.unflushed)).ok();
        }
        std::mem::take(&mut self.channel.outgoing)
    }

    /// The messages that these bytes complete. After an error it is good only for a last flush.
    pub(super) fn receive<M: Message>(&mut self, bytes: &[u8], most_bytes: usize) -> Result<Vec<M>, Refusal> {
        let mut messages = Vec::new();
        for frame in self.channel.receive(bytes, most_bytes)? {
            let mut rest = &frame[..];
            while !rest.is_empty() {
                let mut message: M;
                (message, rest) =
                    postcard::take_from_bytes(rest).map_err(|_| io::Error::other("an unreadable message"))?;
                message
                    .visit_ticks(&mut |lane: Lane, at| *at = At::new(decode(*at, &mut self.received[lane as usize])));
                messages.push(message);
            }
        }
        Ok(messages)
    }
}

/// From its least bit up: whether the tick is before the last, how many factors were taken out, and what is left.
fn encode(tick: Tick, last: &mut Tick) -> At {
    let before = std::mem::replace(last, tick);
    let distance = tick.abs_diff(before);
    let thousands = (1..=MOST_THOUSANDS).rfind(|&power| distance.is_multiple_of(1000u64.pow(power))).unwrap_or(0);
    At(u128::from(distance / 1000u64.pow(thousands)) << 3 | u128::from(thousands) << 1 | u128::from(tick < before))
}

fn decode(At(code): At, last: &mut Tick) -> Tick {
    let distance = ((code >> 3) as u64).wrapping_mul(1000u64.pow((code >> 1) as u32 & MOST_THOUSANDS));
    *last = if code & 1 == 1 { last.wrapping_sub(distance) } else { last.wrapping_add(distance) };
    *last
}

/// Why a connection is given up, to follow the peer's name.
pub(super) fn describe(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Broken(error) => format!("sent {error}"),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_survive_any_jump_and_round_ones_are_short() {
        let (mut sent, mut received) = (0, 0);
        for tick in [0, Tick::MAX, 0, 7, 7, 1 << 63, 5, 2_000_000_000_005, 1_999_999_999_005] {
            assert_eq!(decode(encode(tick, &mut sent), &mut received), tick);
        }
        assert_eq!(encode(sent + 10_000_000_000, &mut sent).0, 10 << 3 | 3 << 1);
    }
}
