//! Two processes of a mesh meet: they greet, and then each introduces itself.

use std::io::{self, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::frame::{Frame, MAX_DATA};
use super::greeting::{Dialect, Greeter, Refusal};
use super::seal::malformed;
use super::socket::{Incoming, Outgoing, Socket};

const MESH: Dialect = Dialect(*b"geomon");
/// The most that a peer can make this process hold before it has said who it is.
pub(in crate::net) const MAX_INTRODUCTION_BYTES: usize = 8 << 20;

/// A connection to an authenticated peer.
pub(in crate::net) struct Connection<T> {
    /// What it said of itself.
    pub(in crate::net) peer: T,
    pub(in crate::net) socket: Socket,
    pub(in crate::net) incoming: Incoming,
    pub(in crate::net) outgoing: Outgoing,
}

/// The side that connected.
pub(in crate::net) fn initiate<T: Serialize + DeserializeOwned>(
    mut socket: Socket,
    secret: Option<&str>,
    own: &T,
) -> Result<Connection<T>, Refusal> {
    let mut greeter = Greeter::new(MESH, secret, true)?;
    socket.write_all(&greeter.greeting()?)?;
    greeter.read(&mut socket)?;
    let (mut incoming, mut outgoing) = split(&socket, greeter)?;
    introduce(&mut outgoing, own)?;
    Ok(Connection { peer: read_introduction(&mut incoming)?, socket, incoming, outgoing })
}

/// The side that listened. It introduces itself only once the visitor has used the session's keys.
pub(in crate::net) fn respond<T: Serialize + DeserializeOwned>(
    mut socket: Socket,
    secret: Option<&str>,
    own: &T,
) -> Result<Connection<T>, Refusal> {
    let mut greeter = Greeter::new(MESH, secret, false)?;
    if let Err(refusal) = greeter.read(&mut socket) {
        socket.write_all(&greeter.explanation(&refusal))?;
        return Err(refusal);
    }
    socket.write_all(&greeter.greeting()?)?;
    let (mut incoming, mut outgoing) = split(&socket, greeter)?;
    let peer = read_introduction(&mut incoming)?;
    introduce(&mut outgoing, own)?;
    Ok(Connection { peer, socket, incoming, outgoing })
}

fn split(socket: &Socket, greeter: Greeter) -> io::Result<(Incoming, Outgoing)> {
    let keys = greeter.into_keys()?;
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
