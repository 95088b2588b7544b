//! The settings from which a site's synopsis is made.

use crate::synopses::{Accuracy, Decay, Window};

#[derive(Clone, Copy, Debug)]
pub(super) struct Recipe {
    pub(super) accuracy: Accuracy,
    /// An AMS sketch's depth and width, where they are not to follow from the accuracy.
    pub(super) shape: Option<(usize, usize)>,
    pub(super) window: Window,
    pub(super) decay: Option<Decay>,
    /// How long an answer is, if it is a list.
    pub(super) length: Option<usize>,
}
