//! The names of the strategies. `protocol/strategy` has what they do.

use std::fmt;

use serde::{Deserialize, Serialize};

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
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
