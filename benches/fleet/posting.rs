//! The rival: each site sends its window's count and sum once a second, in 16 bytes, on a connection that it keeps.
//!
//! That is less than a real one would send, as it has no time, name or encryption. It is also not exact between posts.

use std::error::Error;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use crate::links::{DELAY, Links};
use crate::work::{Outcome, THRESHOLD, WINDOW, Work, now};

pub fn post(work: Work, collector: SocketAddr) -> Result<(), Box<dyn Error>> {
    let mut links = Links::new(DELAY)?;
    for _ in 0..work.sites {
        links.add(TcpStream::connect(collector)?)?;
    }
    let mut passed = now();
    while passed < work.end() {
        links.exchange()?;
        for tick in std::mem::replace(&mut passed, now())..passed {
            for site in work.sites_at(tick).filter(|&site| work.phase(site) == tick % 1000) {
                let rows = work.rows(site, tick + 1 - WINDOW..tick + 1);
                let sums = [rows.len() as f64, rows.iter().map(|(_, value)| value).sum()];
                links.send(site, sums.map(f64::to_le_bytes).concat());
            }
        }
    }
    Ok(())
}

pub fn collect(work: Work, listener: TcpListener) -> Result<Outcome, Box<dyn Error>> {
    let mut links = Links::new(Duration::ZERO)?;
    for stream in listener.incoming().take(work.sites) {
        links.add(stream?)?;
    }
    let mut outcome = Outcome::default();
    let mut latest = vec![[0.0; 2]; work.sites];
    let mut total = [0.0; 2];
    let mut is_firing = false;
    while now() < work.end() {
        for (site, bytes) in links.exchange()? {
            outcome.quiet_bytes += if work.quiet().contains(&now()) { bytes.len() as u64 } else { 0 };
            for (place, &sum) in bytes.as_chunks().0.iter().enumerate() {
                let sum = f64::from_le_bytes(sum);
                total[place % 2] += sum - std::mem::replace(&mut latest[site][place % 2], sum);
            }
            if is_firing != (total[1] > THRESHOLD * total[0]) {
                is_firing = !is_firing;
                outcome.delays.push(now().saturating_sub(work.jump(outcome.delays.len())));
            }
        }
    }
    Ok(outcome)
}
