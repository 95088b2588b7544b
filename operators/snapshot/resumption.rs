//! The parts that a process was given, checked against each other and against the job that is to go on from them.

use super::encoding::require;
use super::matching::{Match, match_rules};
use super::stamp::{JobStamp, first_difference};
use super::stored::{Header, Part, StoredHub, StoredSite};
use crate::Tick;
use crate::job::SnapshotError;

/// Every part has the same header, and none is there twice. A process that hosts no site may have none.
pub(crate) struct Resumption {
    pub(crate) parts: Vec<Part>,
    /// For each of the job's rules, if there are any parts.
    pub(crate) matches: Vec<Option<Match>>,
    /// The last tick of the rows that this process will feed without the columns that the saved job did not read.
    pub(crate) lacks_through: Option<Tick>,
    /// The worker that a site's rows are fed to now.
    pub(crate) worker_of: Box<dyn Fn(u64) -> usize + Send + Sync>,
}

impl Resumption {
    /// Checks that the parts belong together, and drops any that is given again.
    pub(crate) fn distinct(given: Vec<Part>) -> Result<Vec<Part>, SnapshotError> {
        let mut parts: Vec<Part> = Vec::new();
        for part in given {
            if let Some(first) = parts.first() {
                require(part.header.tick == first.header.tick)?;
                if part.header != first.header {
                    return Err(SnapshotError::Mixed);
                }
            }
            let is_repeat =
                |known: &Part| if part.index.is_some() { known.index == part.index } else { *known == part };
            if !parts.iter().any(is_repeat) {
                parts.push(part);
            }
        }
        if parts.iter().filter(|part| part.hub.is_some()).count() > 1 {
            return Err(SnapshotError::Mixed);
        }
        Ok(parts)
    }

    /// Fails unless `job` can go on from `saved`. Returns the saved rule that each of its own carries on.
    pub(crate) fn compare(
        saved: &JobStamp,
        job: &JobStamp,
        may_change: bool,
    ) -> Result<Vec<Option<Match>>, SnapshotError> {
        let mut difference = first_difference(&saved.fixed, &job.fixed);
        if !may_change {
            difference = difference.or_else(|| first_difference(&saved.changeable(), &job.changeable()));
        }
        if let Some((setting, [saved, now])) = difference {
            return Err(SnapshotError::OtherJob { setting, saved, now });
        }
        if may_change {
            return Ok(match_rules(&saved.rules, &job.rules));
        }
        Ok(Match::each_with_itself(job))
    }

    pub(crate) fn header(&self) -> Option<&Header> {
        self.parts.first().map(|part| &part.header)
    }

    pub(crate) fn hub(&self) -> Option<&StoredHub> {
        self.parts.iter().find_map(|part| part.hub.as_ref())
    }

    /// The worker of a site, which must be one of so many.
    pub(crate) fn worker_among(&self, workers: usize, site: u64) -> Result<usize, SnapshotError> {
        let worker = (self.worker_of)(site);
        if worker < workers { Ok(worker) } else { Err(SnapshotError::NoSuchWorker { site, worker, workers }) }
    }

    /// The sites on the parts' rosters that are now on one of so many workers.
    pub(crate) fn roster_of(&self, worker: usize, workers: usize) -> Result<Vec<u64>, SnapshotError> {
        let mut roster = Vec::new();
        for &site in self.parts.iter().flat_map(|part| &part.roster) {
            if self.worker_among(workers, site)? == worker {
                roster.push(site);
            }
        }
        Ok(roster)
    }

    /// What the parts hold of the sites that are now on a worker.
    pub(crate) fn sites_of(&self, worker: usize) -> Vec<&StoredSite> {
        let sites = self.parts.iter().flat_map(|part| &part.sites);
        sites.filter(|stored| (self.worker_of)(stored.site.id) == worker).collect()
    }
}
