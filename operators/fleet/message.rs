//! What a hub and an agent say to each other, in the postcard format. `docs/fleet-protocol.md` has the conversation.
//!
//! A variant's place is its code, so new ones go at the end. Any other change, here or in the letters' bodies, takes a
//! new [`VERSION`], and the hub must go on speaking the one before.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Tick;
use crate::job::Name;
use crate::protocol::relay::{Letter, Line};

/// The version that an agent speaks, and the oldest that a hub serves.
pub(super) const VERSION: u16 = 1;
pub(super) const OLDEST_VERSION: u16 = 1;

/// The most bytes in an agent's name, and in its notes.
pub(super) const LONGEST_NAME: usize = 255;
pub(super) const LONGEST_NOTES: usize = 1 << 10;
/// The most bytes that one end holds of what the other has said, unless it is set otherwise.
pub(super) const MOST_BYTES: usize = 256 << 20;

pub(super) const DEFAULT_PEER_TIMEOUT: Duration = Duration::from_secs(30);

/// How long an agent may be silent. Two heartbeats can be late before it is lost.
pub(super) fn heartbeat(peer_timeout: Duration) -> Duration {
    peer_timeout / 3
}

/// A tick. While it crosses the link it holds the code of its distance from an earlier one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct At(pub(super) u128);

impl At {
    pub(super) fn new(tick: Tick) -> Self {
        Self(tick.into())
    }

    pub(super) fn tick(self) -> Tick {
        self.0 as Tick
    }
}

/// Ticks that lie near each other, and are each sent as the distance from the last.
#[derive(Clone, Copy)]
pub(super) enum Lane {
    Scanned,
    Frontier,
}

pub(super) trait Message: Serialize + for<'a> Deserialize<'a> {
    fn visit_ticks(&mut self, visit: &mut impl FnMut(Lane, &mut At));
}

/// From an agent.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Up {
    /// The first, in every version. `instance` tells a process that dials again from another of the same name.
    Hello {
        version: u16,
        name: String,
        instance: u64,
    },
    /// Short for a word with nothing but this frontier.
    Beat(At),
    Word(Word),
    /// It reads the columns of a job. The rows that it holds lack some of them up to this tick.
    Prepared {
        job: u32,
        lacks_through: Option<Tick>,
    },
    /// Its windows are as that job's terms say, and it can join at this tick or later.
    Ready {
        job: u32,
        floor: Tick,
    },
    /// Where its input begins.
    Began(Tick),
    /// Its input has ended, with a row of this tick.
    Ended(Option<Tick>),
    /// All that follows is in reply to this [`Down::Start`].
    Seated(u32),
    /// More sites, which are numbered from 0 since it was seated.
    Sites(Vec<Name>),
    Counts(Counts),
    Notes(ByteBuf),
    Pong,
    /// In reply to [`Down::Finish`].
    Bye,
}

/// How far an agent has got.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Word {
    /// It is the reply to orders. What those lines had said before no longer stands.
    pub(super) has_obeyed: bool,
    pub(super) packets: Vec<Packet>,
    /// It has given the letters before this tick only, and waits for [`Down::Resume`]. Otherwise, all before its frontier.
    pub(super) stopped_at: Option<At>,
    /// It has had every row before this tick.
    pub(super) frontier: At,
    /// It holds so many rows that it wants a later [`Down::Stands`].
    pub(super) is_full: bool,
}

/// What is new since it last said.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Counts {
    pub(super) rows: u64,
    pub(super) rejected_rows: u64,
    pub(super) windowed_rows: u64,
    pub(super) shipping_bytes: u64,
}

impl Counts {
    pub(super) fn add(&mut self, more: Self) {
        // Snapshots refuse counts that no real job comes near.
        let sum = |total: u64, more: u64| total.saturating_add(more).min(1 << 59);
        self.rows = sum(self.rows, more.rows);
        self.rejected_rows = sum(self.rejected_rows, more.rejected_rows);
        self.windowed_rows = sum(self.windowed_rows, more.windowed_rows);
        self.shipping_bytes = sum(self.shipping_bytes, more.shipping_bytes);
    }
}

/// From the hub.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Down {
    /// The last, in every version.
    Refused(Grounds),
    /// No tick before this will be asked of again. It is also the hub's heartbeat.
    Stands(At),
    /// Speak once you have scanned this far, or if you are no member once your frontier is there.
    Poll(At),
    /// Go on after stopping, and speak.
    Resume,
    /// Commands, to be obeyed and replied to.
    Orders(Vec<Packet>),
    /// An encoded [`Recipe`](super::recipe::Recipe), with the owner's notes.
    Job {
        job: u32,
        recipe: ByteBuf,
        notes: ByteBuf,
        peer_timeout: Duration,
    },
    /// The encoded [`Header`](crate::snapshot::Header) of the last job, which says what each rule counts from when.
    Terms(ByteBuf),
    /// Join at this tick with your whole window. It stands, and the hub's own run began at another.
    Start {
        seating: u32,
        tick: Tick,
        hub_began: Tick,
    },
    /// You are no member any more.
    Stop,
    Ping,
    /// Every input has ended, and all is answered.
    Finish,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Grounds {
    /// The hub serves these versions.
    Version(u16, u16),
    NameInUse,
    /// The agent may try again.
    ForNow(String),
}

/// Some letters of one line.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Packet {
    /// The site's number at its agent.
    pub(super) site: u32,
    key: u64,
    bundle: usize,
    key_text: Option<Arc<str>>,
    letters: Vec<(At, ByteBuf)>,
}

impl Packet {
    /// Adds a letter to the last of some packets, or to a new one.
    pub(super) fn add(packets: &mut Vec<Self>, site: u32, Letter { line, tick, key_text, body }: Letter) {
        let Line { key, bundle, .. } = line;
        let known = packets.pop_if(|last| (last.site, last.key, last.bundle) == (site, key, bundle));
        let packet = packets.push_mut(known.unwrap_or(Self { site, key, bundle, key_text: None, letters: Vec::new() }));
        packet.key_text = packet.key_text.take().or(key_text);
        packet.letters.push((At::new(tick), body.into()));
    }

    /// `site` is the id that the receiver knows its site by.
    pub(super) fn into_letters(self, site: u64) -> impl Iterator<Item = Letter> {
        let line = Line { key: self.key, bundle: self.bundle, site };
        let letter = move |(at, body): (At, ByteBuf)| Letter {
            line,
            tick: at.tick(),
            key_text: self.key_text.clone(),
            body: body.into_vec(),
        };
        self.letters.into_iter().map(letter)
    }
}

fn visit_packets(packets: &mut [Packet], visit: &mut impl FnMut(Lane, &mut At)) {
    for (at, _) in packets.iter_mut().flat_map(|packet| &mut packet.letters) {
        visit(Lane::Scanned, at);
    }
}

impl Message for Up {
    fn visit_ticks(&mut self, visit: &mut impl FnMut(Lane, &mut At)) {
        match self {
            Self::Beat(frontier) => visit(Lane::Frontier, frontier),
            Self::Word(Word { packets, stopped_at, frontier, .. }) => {
                visit_packets(packets, visit);
                if let Some(at) = stopped_at {
                    visit(Lane::Scanned, at);
                }
                visit(Lane::Frontier, frontier);
            }
            _ => {}
        }
    }
}

impl Message for Down {
    fn visit_ticks(&mut self, visit: &mut impl FnMut(Lane, &mut At)) {
        match self {
            Self::Stands(at) | Self::Poll(at) => visit(Lane::Scanned, at),
            Self::Orders(packets) => visit_packets(packets, visit),
            _ => {}
        }
    }
}
