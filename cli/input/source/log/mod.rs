//! A name that is followed, or resumed, as a source: it stands for each file that has had the name, in turn.
//!
//! `parts` reads those files as one. `rotation` finds out what has become of them, and `resume` finds them again.

mod archive;
mod parts;
mod resume;
mod rotation;
mod source;

pub(super) use parts::Log;
