//! Two processes meet: a greeting in the clear, Noise if there is a secret, and then each introduces itself.

use std::io::{self, Read, Write};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use snow::HandshakeState;
use snow::params::HashChoice;
use snow::resolvers::{CryptoResolver, DefaultResolver};

use super::frame::{Frame, Keys, MAX_DATA, malformed};
use super::socket::{Incoming, Outgoing, Socket};

const MAGIC: &[u8; 6] = b"geomon";
pub(in crate::net) const WIRE_VERSION: u8 = 1;
/// Both sides prove that they hold the secret, and ephemeral keys keep old traffic safe if it leaks.
const NOISE: &str = "Noise_NNpsk0_25519_ChaChaPoly_BLAKE2s";
/// An ephemeral key and a tag.
const NOISE_MESSAGE_BYTES: usize = 48;
/// The most that a peer can make this process hold before it has said who it is.
pub(in crate::net) const MAX_INTRODUCTION_BYTES: usize = 8 << 20;

// The last byte of a greeting.
const NO_SECRET: u8 = 0;
const SECRET: u8 = 1;
const WRONG_SECRET: u8 = 2;

/// A connection to an authenticated peer.
pub(in crate::net) struct Connection<T> {
    /// What it said of itself.
    pub(in crate::net) peer: T,
    pub(in crate::net) socket: Socket,
    pub(in crate::net) incoming: Incoming,
    pub(in crate::net) outgoing: Outgoing,
}

#[derive(Debug, thiserror::Error)]
pub(in crate::net) enum Refusal {
    #[error("does not speak this protocol")]
    Stranger,
    #[error("broke off the handshake: {0}")]
    Broken(#[from] io::Error),
    #[error("speaks version {0} of the protocol, and this process version {WIRE_VERSION}")]
    Version(u8),
    #[error("{0}")]
    Secret(&'static str),
}

const OTHER_SECRET: Refusal = Refusal::Secret("has a different secret");

/// The side that connected.
pub(in crate::net) fn initiate<T: Serialize + DeserializeOwned>(
    mut socket: Socket,
    secret: Option<&str>,
    own: &T,
) -> Result<Connection<T>, Refusal> {
    let mut noise = secret.map(|secret| start_noise(secret, true)).transpose()?;
    greet(&mut socket, noise.as_mut())?;
    read_greeting(&mut socket, noise.as_mut())?;
    let (mut incoming, mut outgoing) = split(&socket, noise)?;
    introduce(&mut outgoing, own)?;
    Ok(Connection { peer: read_introduction(&mut incoming)?, socket, incoming, outgoing })
}

/// The side that listened. It introduces itself only once the visitor has used the session's keys.
pub(in crate::net) fn respond<T: Serialize + DeserializeOwned>(
    mut socket: Socket,
    secret: Option<&str>,
    own: &T,
) -> Result<Connection<T>, Refusal> {
    let mut noise = secret.map(|secret| start_noise(secret, false)).transpose()?;
    if let Err(refusal) = read_greeting(&mut socket, noise.as_mut()) {
        if matches!(refusal, Refusal::Version(_) | Refusal::Secret(_)) {
            socket.write_all(&greeting(if noise.is_some() { WRONG_SECRET } else { NO_SECRET }))?;
        }
        return Err(refusal);
    }
    greet(&mut socket, noise.as_mut())?;
    let (mut incoming, mut outgoing) = split(&socket, noise)?;
    let peer = read_introduction(&mut incoming)?;
    introduce(&mut outgoing, own)?;
    Ok(Connection { peer, socket, incoming, outgoing })
}

fn greeting(mode: u8) -> Vec<u8> {
    [&MAGIC[..], &[WIRE_VERSION, mode]].concat()
}

fn greet(wire: &mut impl Write, noise: Option<&mut HandshakeState>) -> io::Result<()> {
    let Some(noise) = noise else { return wire.write_all(&greeting(NO_SECRET)) };
    let mut message = [0; NOISE_MESSAGE_BYTES];
    noise.write_message(&[], &mut message).map_err(io::Error::other)?;
    wire.write_all(&[&greeting(SECRET)[..], &message].concat())
}

fn read_greeting(wire: &mut impl Read, noise: Option<&mut HandshakeState>) -> Result<(), Refusal> {
    let mut head = [0; MAGIC.len() + 2];
    let mut message = [0; NOISE_MESSAGE_BYTES];
    wire.read_exact(&mut head)?;
    let [magic @ .., version, mode] = head;
    if magic != *MAGIC {
        return Err(Refusal::Stranger);
    }
    if version != WIRE_VERSION {
        return Err(Refusal::Version(version));
    }
    if mode == SECRET {
        wire.read_exact(&mut message)?;
    }
    match (mode, noise) {
        (NO_SECRET, None) => Ok(()),
        (SECRET, Some(noise)) => noise.read_message(&message, &mut []).map(drop).map_err(|_| OTHER_SECRET),
        (WRONG_SECRET, Some(_)) => Err(OTHER_SECRET),
        (NO_SECRET, Some(_)) => Err(Refusal::Secret("has no secret, and this process has one")),
        (SECRET | WRONG_SECRET, None) => Err(Refusal::Secret("has a secret, and this process has none")),
        _ => Err(Refusal::Stranger),
    }
}

fn start_noise(secret: &str, initiator: bool) -> io::Result<HandshakeState> {
    // Noise takes a key of exactly 32 bytes.
    let mut hash = DefaultResolver.resolve_hash(&HashChoice::Blake2s).ok_or(io::ErrorKind::Unsupported)?;
    let mut key = [0; 32];
    let prologue = greeting(SECRET);
    hash.input(secret.as_bytes());
    hash.result(&mut key);
    let build = || {
        let builder = snow::Builder::new(NOISE.parse()?).prologue(&prologue)?.psk(0, &key)?;
        if initiator { builder.build_initiator() } else { builder.build_responder() }
    };
    build().map_err(io::Error::other)
}

fn into_keys(noise: Option<HandshakeState>) -> io::Result<Keys> {
    noise.map(|noise| noise.into_stateless_transport_mode().map(Arc::new)).transpose().map_err(io::Error::other)
}

fn split(socket: &Socket, noise: Option<HandshakeState>) -> io::Result<(Incoming, Outgoing)> {
    let keys = into_keys(noise)?;
    Ok((Incoming::new(socket.clone(), keys.clone()), Outgoing::new(socket.clone(), keys)))
}

fn introduce(outgoing: &mut Outgoing, own: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_stdvec(own).map_err(io::Error::other)?;
    outgoing.send(bytes.chunks(MAX_DATA).map(Frame::Data).chain([Frame::Ready]));
    Ok(())
}

fn read_introduction<T: DeserializeOwned>(incoming: &mut Incoming) -> io::Result<T> {
    let mut bytes = Vec::new();
    loop {
        match incoming.receive()? {
            Frame::Data(data) if bytes.len() <= MAX_INTRODUCTION_BYTES => bytes.extend_from_slice(data),
            Frame::Ready => return postcard::from_bytes(&bytes).map_err(|_| malformed("unreadable settings")),
            _ => return Err(malformed("no settings, or settings beyond the limit")),
        }
    }
}

#[cfg(test)]
pub(in crate::net) mod tests {
    use super::*;

    /// The keys of both ends of one session.
    pub(in crate::net::link) fn session_keys() -> (Keys, Keys) {
        let [mut first, mut second] = [true, false].map(|initiator| start_noise("a secret", initiator).unwrap());
        let deliver = |from: &mut HandshakeState, to: &mut HandshakeState| {
            let mut wire = Vec::new();
            greet(&mut wire, Some(from)).unwrap();
            read_greeting(&mut &wire[..], Some(to)).unwrap();
        };
        deliver(&mut first, &mut second);
        deliver(&mut second, &mut first);
        (into_keys(Some(first)).unwrap(), into_keys(Some(second)).unwrap())
    }

    #[test]
    fn another_version_of_the_protocol_is_recognized() {
        assert!(matches!(read_greeting(&mut &b"geomon\x09\x00"[..], None), Err(Refusal::Version(9))));
    }
}
