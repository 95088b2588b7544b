//! Synthetic flows through a network's routers, with five minutes of flooding aimed at one host.

mod emit;

use std::fmt;
use std::net::Ipv4Addr;
use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// The host that is flooded.
pub const VICTIM: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 7);
/// The seconds in which it is.
pub const FLOOD: Range<u64> = 1_800..2_100;
const ROUTERS: u32 = 6;
const FLOWS_A_SECOND: u64 = 50;

/// One flow record.
#[derive(Clone, Copy)]
pub struct Flow {
    /// Seconds from the start.
    pub time: u64,
    /// Where it entered the network.
    pub router: u32,
    /// Its destination.
    pub host: Ipv4Addr,
    /// Its size.
    pub bytes: u32,
}

/// An hour of flows to 250 hosts.
pub fn flows(seed: u64) -> impl Iterator<Item = Flow> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..3_600 * FLOWS_A_SECOND).map(move |number| {
        let time = number / FLOWS_A_SECOND;
        let host = match FLOOD.contains(&time) && random.random_bool(0.2) {
            true => VICTIM,
            false => Ipv4Addr::new(192, 0, 2, random.random_range(1..=250)),
        };
        Flow { time, router: random.random_range(0..ROUTERS), host, bytes: random.random_range(40..=1_500) }
    })
}

impl fmt::Display for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{},{},{}", self.time, self.router, self.host, self.bytes)
    }
}

fn main() -> Result<(), String> {
    emit::csv("time,router,host,bytes", flows)
}
