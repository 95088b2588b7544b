//! The outside of every frame: a length, and then a body that is encrypted if there is a secret.

use std::io::{self, Read};
use std::sync::Arc;

use snow::StatelessTransportState;

/// Noise's limit on a message.
pub(super) const MAX_BODY: usize = u16::MAX as usize;
pub(super) const TAG_BYTES: usize = 16;

/// The session's keys, if there is a secret.
pub(super) type Keys = Option<Arc<StatelessTransportState>>;

pub(in crate::net) fn malformed(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.into())
}

/// One direction of a connection.
pub(super) struct Seal {
    keys: Keys,
    nonce: u64,
}

impl Seal {
    pub(super) fn new(keys: Keys) -> Self {
        Self { keys, nonce: 0 }
    }

    /// Appends a frame to `packet`.
    pub(super) fn write(&mut self, body: &[u8], packet: &mut Vec<u8>) -> io::Result<()> {
        let Some(keys) = &self.keys else {
            write_length(body.len(), packet);
            packet.extend_from_slice(body);
            return Ok(());
        };
        write_length(body.len() + TAG_BYTES, packet);
        let start = packet.len();
        packet.resize(start + body.len() + TAG_BYTES, 0);
        keys.write_message(self.nonce, body, &mut packet[start..]).map_err(io::Error::other)?;
        self.nonce += 1;
        Ok(())
    }

    /// Replaces `body` by that of the next frame. If the wire ends before the frame does, it can be tried again.
    pub(super) fn read(&mut self, wire: &mut impl Read, body: &mut Vec<u8>) -> io::Result<()> {
        body.resize(read_length(wire)?, 0);
        wire.read_exact(body)?;
        let Some(keys) = &self.keys else { return Ok(()) };
        let sealed = body.clone();
        let opened = keys.read_message(self.nonce, &sealed, body);
        body.truncate(opened.map_err(|_| malformed("a frame that fails authentication"))?);
        self.nonce += 1;
        Ok(())
    }
}

/// Seven bits a byte, so that most lengths take one.
fn write_length(mut length: usize, packet: &mut Vec<u8>) {
    while length >= 0x80 {
        packet.push(length as u8 | 0x80);
        length >>= 7;
    }
    packet.push(length as u8);
}

fn read_length(wire: &mut impl Read) -> io::Result<usize> {
    let mut length = 0;
    for shift in [0, 7, 14] {
        let mut byte = [0];
        wire.read_exact(&mut byte)?;
        length |= usize::from(byte[0] & 0x7f) << shift;
        if byte[0] < 0x80 && length <= MAX_BODY {
            return Ok(length);
        }
    }
    Err(malformed(format!("a frame beyond the limit of {MAX_BODY} bytes")))
}
