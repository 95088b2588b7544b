//! The sites as agents, each of which vouches for time by the clock.

use std::error::Error;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use geomon::fleet::{Agent, AgentEvent, AgentOutput, Rows};
use geomon::{Batch, Column, Kind, Tick};

use crate::links::{DELAY, Links};
use crate::work::{SECRET, WINDOW, Work, now};

struct Sites {
    work: Work,
    hub: SocketAddr,
    columns: Arc<[(String, Kind)]>,
    /// Each with the tick before which it has been fed. Its place is its link's number.
    agents: Vec<(Agent, Tick)>,
    links: Links,
    start: Instant,
}

pub fn run(work: Work, hub: SocketAddr) -> Result<(), Box<dyn Error>> {
    let columns = [("x".to_owned(), Kind::Number)].into();
    let mut sites = Sites { work, hub, columns, agents: Vec::new(), links: Links::new(DELAY)?, start: Instant::now() };
    for site in 0..work.sites {
        sites.agents.push((Agent::builder(format!("site{site}")).secret(SECRET).build()?, work.start - WINDOW));
        sites.run(site)?;
    }
    let mut passed = now();
    while passed < work.end() {
        for (site, bytes) in sites.links.exchange()? {
            sites.agents[site].0.receive(&bytes, sites.start.elapsed());
            sites.run(site)?;
        }
        let ticks = std::mem::replace(&mut passed, now())..passed;
        for site in ticks.flat_map(|tick| work.sites_at(tick)) {
            sites.run(site)?;
        }
    }
    // The hub ends this process.
    std::thread::sleep(Duration::from_secs(10));
    Ok(())
}

impl Sites {
    /// Brings an agent up to the present, and does what it asks.
    fn run(&mut self, site: usize) -> Result<(), Box<dyn Error>> {
        let (agent, fed_until) = &mut self.agents[site];
        let ticks = std::mem::replace(fed_until, now())..*fed_until;
        let (ticks, values): (Vec<Tick>, Vec<f64>) = self.work.rows(site, ticks).into_iter().unzip();
        let sites = vec![0; ticks.len()];
        agent.feed(Rows::new(self.columns.clone(), Batch::new(ticks, sites, vec![Column::Number(values)])))?;
        agent.advance_to(*fed_until);
        while let Some(output) = agent.poll(self.start.elapsed()) {
            match output {
                AgentOutput::Dial => {
                    self.links.add(TcpStream::connect(self.hub)?)?;
                    agent.connect(self.start.elapsed());
                }
                AgentOutput::Send(bytes) => self.links.send(site, bytes),
                AgentOutput::Event(AgentEvent::Job { .. } | AgentEvent::Joined { .. }) => {}
                other => return Err(format!("site {site}: {other:?}").into()),
            }
        }
        Ok(())
    }
}
