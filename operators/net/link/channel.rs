//! One end of a fleet's link, as a state machine that takes and gives bytes.
//!
//! A hub holds thousands, so it keeps no buffer while it is idle, and does not compress. A message is cut into full
//! frames and then one that is not.

use std::io::{self, ErrorKind};

use super::greeting::{Dialect, Greeter, Refusal};
use super::seal::{MAX_BODY, Seal, TAG_BYTES, malformed};

const STAR: Dialect = Dialect(*b"geostr");
const FULL_FRAME: usize = MAX_BODY - TAG_BYTES;

pub(crate) struct Channel {
    /// Until the peer's greeting has come. Then it has seals for sending and for receiving instead.
    greeter: Option<Greeter>,
    seals: Option<(Seal, Seal)>,
    has_connected: bool,
    /// What has come and is not yet a whole frame, and the frames of a message that is not yet whole.
    received: Vec<u8>,
    message: Vec<u8>,
    /// For the owner to take and send.
    pub(crate) outgoing: Vec<u8>,
}

impl Channel {
    pub(crate) fn new(secret: Option<&str>, has_connected: bool) -> io::Result<Self> {
        let mut greeter = Greeter::new(STAR, secret, has_connected)?;
        let outgoing = if has_connected { greeter.greeting()? } else { Vec::new() };
        Ok(Self {
            greeter: Some(greeter),
            seals: None,
            has_connected,
            received: Vec::new(),
            message: Vec::new(),
            outgoing,
        })
    }

    /// Whether messages can be sent.
    pub(crate) fn is_open(&self) -> bool {
        self.seals.is_some()
    }

    /// Gives the messages that these bytes complete, none of which may have more than `most_bytes`. After an error
    /// it is of no more use, though it may have last words to send.
    pub(crate) fn receive(&mut self, bytes: &[u8], most_bytes: usize) -> Result<Vec<Vec<u8>>, Refusal> {
        let mut received = std::mem::take(&mut self.received);
        received.extend_from_slice(bytes);
        let mut messages = Vec::new();
        let mut rest = &received[..];
        loop {
            let mut wire = rest;
            match self.read_next(&mut wire, most_bytes) {
                Ok(message) => messages.extend(message),
                Err(Refusal::Broken(error)) if error.kind() == ErrorKind::UnexpectedEof => break,
                Err(refusal) => return Err(refusal),
            }
            rest = wire;
        }
        self.received = rest.to_vec();
        Ok(messages)
    }

    fn read_next(&mut self, wire: &mut &[u8], most_bytes: usize) -> Result<Option<Vec<u8>>, Refusal> {
        let Some((_, seal)) = &mut self.seals else { return self.read_greeting(wire).map(|()| None) };
        let mut frame = Vec::new();
        seal.read(wire, &mut frame)?;
        if self.message.len() + frame.len() > most_bytes {
            return Err(malformed(format!("a message beyond the limit of {most_bytes} bytes")).into());
        }
        self.message.extend_from_slice(&frame);
        Ok((frame.len() < FULL_FRAME).then(|| std::mem::take(&mut self.message)))
    }

    fn read_greeting(&mut self, wire: &mut &[u8]) -> Result<(), Refusal> {
        let greeter = self.greeter.as_mut().ok_or(Refusal::Stranger)?;
        let outcome = greeter.read(wire);
        if !self.has_connected {
            self.outgoing = match &outcome {
                Ok(()) => greeter.greeting()?,
                Err(refusal) => greeter.explanation(refusal),
            };
        }
        outcome?;
        let keys = self.greeter.take().ok_or(Refusal::Stranger)?.into_keys()?;
        self.seals = Some((Seal::new(keys.clone()), Seal::new(keys)));
        Ok(())
    }

    pub(crate) fn send(&mut self, message: &[u8]) -> io::Result<()> {
        let (seal, _) = self.seals.as_mut().ok_or(ErrorKind::NotConnected)?;
        let frames = message.chunks_exact(FULL_FRAME);
        let last = frames.remainder();
        frames.chain([last]).try_for_each(|frame| seal.write(frame, &mut self.outgoing))
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::testing::seeded;

    fn pair(secrets: [Option<&str>; 2]) -> Result<[Channel; 2], Refusal> {
        let mut agent = Channel::new(secrets[0], true)?;
        let mut hub = Channel::new(secrets[1], false)?;
        let at_hub = hub.receive(&std::mem::take(&mut agent.outgoing), 0);
        let at_agent = agent.receive(&std::mem::take(&mut hub.outgoing), 0);
        assert_eq!(at_hub.is_ok(), at_agent.is_ok());
        at_agent.map(|_| [agent, hub])
    }

    #[test]
    fn messages_arrive_whole_however_their_bytes_are_cut() {
        for mut rng in seeded(8) {
            let secret = rng.random::<bool>().then_some("shared");
            let [mut agent, mut hub] = pair([secret; 2]).unwrap();
            let messages =
                [0, 1, FULL_FRAME - 1, FULL_FRAME, 2 * FULL_FRAME + 5].map(|size| vec![rng.random::<u8>(); size]);
            for message in &messages {
                agent.send(message).unwrap();
            }
            let pieces = agent.outgoing.chunks(rng.random_range(100..100_000));
            assert!(pieces.flat_map(|piece| hub.receive(piece, 1 << 20).unwrap()).eq(messages));
        }
    }

    #[test]
    fn both_ends_learn_that_their_secrets_differ() {
        for secrets in [[Some("a"), Some("b")], [Some("a"), None], [None, Some("b")]] {
            assert!(matches!(pair(secrets), Err(Refusal::Secret(_))));
        }
    }

    #[test]
    fn a_changed_frame_and_a_long_message_are_refused() {
        for (flipped, most_bytes) in [(1, 100), (0, 9)] {
            let [mut agent, mut hub] = pair([Some("shared"); 2]).unwrap();
            agent.send(&[7; 10]).unwrap();
            agent.outgoing[5] ^= flipped;
            assert!(matches!(hub.receive(&agent.outgoing, most_bytes), Err(Refusal::Broken(_))));
        }
    }
}
