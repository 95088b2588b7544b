//! What every site and the coordinator agree on before the first row.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Tick;
use crate::query::Plan;
use crate::synopses::{Accuracy, Window};

/// How sites decide when to speak. Every strategy gives the right answer at every tick; they differ in cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Strategy {
    /// One-way reports inside a zone that adapts to the function and the traffic. It never costs much more than
    /// [`Self::Central`].
    #[default]
    Auto,
    /// Ships every row.
    Central,
    /// The paper's spheres through the estimate.
    Sphere,
    /// The paper's ellipsoids, shaped by the data's covariance.
    Ellipsoid,
    /// The paper's spheres through the internal reference vector.
    SphereInternal,
    /// The paper's ellipsoids through the internal reference vector.
    EllipsoidInternal,
}

impl Strategy {
    /// Every strategy.
    pub const ALL: &[Self] =
        &[Self::Auto, Self::Central, Self::Sphere, Self::Ellipsoid, Self::SphereInternal, Self::EllipsoidInternal];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Central => "central",
            Self::Sphere => "sphere",
            Self::Ellipsoid => "ellipsoid",
            Self::SphereInternal => "sphere-internal",
            Self::EllipsoidInternal => "ellipsoid-internal",
        }
    }

    pub(crate) fn is_papers(self) -> bool {
        !matches!(self, Self::Auto | Self::Central)
    }

    pub(crate) fn uses_covariance(self) -> bool {
        matches!(self, Self::Ellipsoid | Self::EllipsoidInternal)
    }

    pub(crate) fn is_internal(self) -> bool {
        matches!(self, Self::SphereInternal | Self::EllipsoidInternal)
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Something of which a job may hold only so many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Resource {
    /// Sites that the job has seen: 100,000 by default.
    Sites,
    /// Keys that the job holds at one time: 1,000,000 by default.
    Keys,
    /// Sums, categories and sketch counters in one rule's vector: 1,000,000 by default.
    VectorSize,
}

impl Resource {
    /// The limit that holds unless another is set.
    pub const fn default_limit(self) -> usize {
        match self {
            Self::Sites => 100_000,
            Self::Keys | Self::VectorSize => 1_000_000,
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sites => "sites",
            Self::Keys => "keys",
            Self::VectorSize => "numbers in a vector",
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) window: Window,
    pub(crate) from: Option<Tick>,
    pub(crate) strategy: Strategy,
    pub(crate) accuracy: Accuracy,
    /// Rows have keys, so there is no answer until a row brings one.
    pub(crate) keyed: bool,
    pub(crate) traced: bool,
    pub(crate) snapshot_every: Option<u64>,
    pub(crate) limits: [Option<usize>; 3],
}

#[derive(Debug)]
pub(crate) struct Job {
    pub(crate) plan: Plan,
    pub(crate) settings: Settings,
}

impl Settings {
    pub(crate) fn within(&self, resource: Resource, count: usize) -> Result<(), super::event::MonitorError> {
        let limit = self.limits[resource as usize].unwrap_or(resource.default_limit());
        if count <= limit { Ok(()) } else { Err(super::event::MonitorError::Limit { resource, limit }) }
    }

    pub(crate) fn span(&self) -> Option<u64> {
        if let Window::Span(span) = self.window { Some(span) } else { None }
    }

    /// The tick so many time windows after `tick`, which never comes if there is no time window.
    pub(crate) fn spans_after(&self, tick: Tick, spans: u64) -> Tick {
        self.span().map_or(Tick::MAX, |span| tick.saturating_add(span.saturating_mul(spans)))
    }
}

/// A site with no row for this many time windows drops out, so that it and its key can be forgotten.
pub(crate) const LINGER: u64 = 4;
