//! Before the first round: the workers must have one job and, between them, the whole of one snapshot.

use std::sync::Arc;

use foldhash::HashMap;

use super::ledger::Ledger;
use super::message::{Hello, Start};
use super::roles::{HubPast, Protocol};
use crate::job::{MonitorError, SnapshotError};
use crate::snapshot::{Past, Resumption, StoredSite, decode, encode, first_difference};

/// A job that can begin.
pub(super) struct Begun<P: Protocol> {
    pub(super) hub: P::Hub,
    pub(super) ledger: Ledger,
    /// One for each worker.
    pub(super) starts: Vec<Start>,
}

/// Fails unless a worker has the driver's own job.
pub(super) fn check_job(own: &impl Protocol, hello: &Hello) -> Result<(), MonitorError> {
    match first_difference(&own.fingerprint(), &hello.fingerprint) {
        Some((setting, values)) => Err(MonitorError::Different { setting, values }),
        None => Ok(()),
    }
}

/// `hellos` are in order of worker, and `resumption` is worker 0's.
pub(super) fn begin<P: Protocol>(
    job: &Arc<P>,
    resumption: Option<&Resumption>,
    hellos: &[Hello],
) -> Result<Begun<P>, MonitorError> {
    if let Some(resumption) = resumption {
        if resumption.hub().is_some_and(|hub| hub.fleet.is_some()) {
            return Err(MonitorError::mismatch("the snapshot is that of a fleet's hub, and has no windows"));
        }
        return resume(job, resumption, hellos);
    }
    if hellos.iter().any(|hello| hello.snapshot.is_some()) {
        return Err(MonitorError::Damaged);
    }
    let start = Start { past: None, sites: encode(&Vec::<StoredSite>::new()).into() };
    let ledger = Ledger::new(job.stamp().rules.len());
    Ok(Begun { hub: job.hub(hellos.len(), None)?, ledger, starts: vec![start; hellos.len()] })
}

fn resume<P: Protocol>(job: &Arc<P>, resumption: &Resumption, hellos: &[Hello]) -> Result<Begun<P>, MonitorError> {
    let (header, stored) = resumption.header().zip(resumption.hub()).ok_or(MonitorError::Damaged)?;
    if hellos.iter().any(|hello| hello.snapshot.is_some_and(|hash| hash != header.hash())) {
        return Err(SnapshotError::Mixed.into());
    }
    let mut homes = HashMap::default();
    for (worker, hello) in hellos.iter().enumerate() {
        homes.extend(hello.roster.iter().map(|&site| (site, worker)));
    }
    let mut ledger = Ledger::restore(&stored.ledger, header, &resumption.matches, |site| homes.contains_key(&site))?;
    let fed_through = hellos.iter().filter_map(|hello| hello.lacks_through).max();
    let past = Past::new(header, job.settings(), fed_through);

    // Windows move when a job starts or stops shipping its rows, and each one that does is a message.
    let mut handed_in = Vec::new();
    for hello in hellos {
        let sites: Vec<StoredSite> = decode(&hello.sites)?;
        charge_for(&mut ledger, sites.len(), &hello.sites);
        handed_in.extend(sites);
    }
    let mut at_hub: Vec<&StoredSite> = stored.sites.iter().chain(&handed_in).collect();
    let mut handed_out = vec![Vec::new(); hellos.len()];
    if !job.ships_rows() {
        for site in at_hub.drain(..) {
            let home = homes.get(&site.site.id).copied();
            let home = home.map_or_else(|| resumption.worker_among(hellos.len(), site.site.id), Ok)?;
            handed_out[home].push(site);
        }
    }
    let mut starts = Vec::new();
    for sites in handed_out {
        let encoded = encode(&sites);
        charge_for(&mut ledger, sites.len(), &encoded);
        starts.push(Start { past: Some(encode(&past).into()), sites: encoded.into() });
    }
    let hub =
        job.hub(hellos.len(), Some(HubPast { past: &past, stored, matches: &resumption.matches, sites: &at_hub }))?;
    Ok(Begun { hub, ledger, starts })
}

fn charge_for(ledger: &mut Ledger, sites: usize, encoded: &[u8]) {
    if sites > 0 {
        ledger.charge(sites as u64, encoded.len());
    }
}
