//! One connection: authenticated, framed, compressed and counted. It knows nothing of what it carries.

pub(super) mod channel;
pub(super) mod frame;
pub(super) mod greeting;
pub(super) mod handshake;
pub(super) mod seal;
pub(super) mod socket;
