//! The first bytes of a connection: a greeting in the clear, and Noise if there is a secret.

use std::io::{self, Read};
use std::sync::Arc;

use snow::HandshakeState;
use snow::params::HashChoice;
use snow::resolvers::{CryptoResolver, DefaultResolver};

use super::seal::Keys;

pub(in crate::net) const WIRE_VERSION: u8 = 1;
/// Both sides prove that they hold the secret, and ephemeral keys keep old traffic safe if it leaks.
const NOISE: &str = "Noise_NNpsk0_25519_ChaChaPoly_BLAKE2s";
/// An ephemeral key and a tag.
const NOISE_MESSAGE_BYTES: usize = 48;

// The last byte of a greeting.
const NO_SECRET: u8 = 0;
const SECRET: u8 = 1;
const WRONG_SECRET: u8 = 2;

/// What a greeting starts with, which says what the connection is for.
#[derive(Clone, Copy)]
pub(super) struct Dialect(pub(super) [u8; 6]);

impl Dialect {
    fn head(self, mode: u8) -> Vec<u8> {
        [&self.0[..], &[WIRE_VERSION, mode]].concat()
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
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

/// One side's part. The side that connected greets first.
pub(super) struct Greeter {
    dialect: Dialect,
    noise: Option<Box<HandshakeState>>,
}

impl Greeter {
    pub(super) fn new(dialect: Dialect, secret: Option<&str>, has_connected: bool) -> io::Result<Self> {
        let noise = secret.map(|secret| start_noise(&dialect.head(SECRET), secret, has_connected)).transpose()?;
        Ok(Self { dialect, noise: noise.map(Box::new) })
    }

    pub(super) fn greeting(&mut self) -> io::Result<Vec<u8>> {
        let Some(noise) = &mut self.noise else { return Ok(self.dialect.head(NO_SECRET)) };
        let mut message = [0; NOISE_MESSAGE_BYTES];
        noise.write_message(&[], &mut message).map_err(io::Error::other)?;
        Ok([&self.dialect.head(SECRET)[..], &message].concat())
    }

    /// Reads the peer's greeting. If the wire ends before that does, it can be tried again.
    pub(super) fn read(&mut self, wire: &mut impl Read) -> Result<(), Refusal> {
        let mut head = [0; size_of::<Dialect>() + 2];
        let mut message = [0; NOISE_MESSAGE_BYTES];
        wire.read_exact(&mut head)?;
        let [magic @ .., version, mode] = head;
        if magic != self.dialect.0 {
            return Err(Refusal::Stranger);
        }
        if version != WIRE_VERSION {
            return Err(Refusal::Version(version));
        }
        if mode == SECRET {
            wire.read_exact(&mut message)?;
        }
        match (mode, &mut self.noise) {
            (NO_SECRET, None) => Ok(()),
            (SECRET, Some(noise)) => noise.read_message(&message, &mut []).map(drop).map_err(|_| OTHER_SECRET),
            (WRONG_SECRET, Some(_)) => Err(OTHER_SECRET),
            (NO_SECRET, Some(_)) => Err(Refusal::Secret("has no secret, and this process has one")),
            (SECRET | WRONG_SECRET, None) => Err(Refusal::Secret("has a secret, and this process has none")),
            _ => Err(Refusal::Stranger),
        }
    }

    /// What a visitor is sent in place of a greeting, so that it can say why it was refused. A stranger gets nothing.
    pub(super) fn explanation(&self, refusal: &Refusal) -> Vec<u8> {
        let mode = if self.noise.is_some() { WRONG_SECRET } else { NO_SECRET };
        if matches!(refusal, Refusal::Version(_) | Refusal::Secret(_)) { self.dialect.head(mode) } else { Vec::new() }
    }

    pub(super) fn into_keys(self) -> io::Result<Keys> {
        let keys = self.noise.map(|noise| noise.into_stateless_transport_mode().map(Arc::new));
        keys.transpose().map_err(io::Error::other)
    }
}

fn start_noise(prologue: &[u8], secret: &str, initiator: bool) -> io::Result<HandshakeState> {
    // Noise takes a key of exactly 32 bytes.
    let mut hash = DefaultResolver.resolve_hash(&HashChoice::Blake2s).ok_or(io::ErrorKind::Unsupported)?;
    let mut key = [0; 32];
    hash.input(secret.as_bytes());
    hash.result(&mut key);
    let build = || {
        let builder = snow::Builder::new(NOISE.parse()?).prologue(prologue)?.psk(0, &key)?;
        if initiator { builder.build_initiator() } else { builder.build_responder() }
    };
    build().map_err(io::Error::other)
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    const DIALECT: Dialect = Dialect(*b"geomon");

    /// The keys of both ends of one session.
    pub(in crate::net::link) fn session_keys() -> (Keys, Keys) {
        let [mut first, mut second] = [true, false].map(|it| Greeter::new(DIALECT, Some("a secret"), it).unwrap());
        second.read(&mut &first.greeting().unwrap()[..]).unwrap();
        first.read(&mut &second.greeting().unwrap()[..]).unwrap();
        (first.into_keys().unwrap(), second.into_keys().unwrap())
    }

    #[test]
    fn another_version_of_the_protocol_is_recognized() {
        let outcome = Greeter::new(DIALECT, None, false).unwrap().read(&mut &b"geomon\x09\x00"[..]);
        assert!(matches!(outcome, Err(Refusal::Version(9))));
    }
}
