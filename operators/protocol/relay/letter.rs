//! One message between a site and its coordinator, with its address.

use std::sync::Arc;

use crate::Tick;

/// One site's link to one coordinator. In a grouped job a site has just one, whose key and bundle are 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Line {
    pub(crate) key: u64,
    pub(crate) bundle: usize,
    pub(crate) site: u64,
}

impl Line {
    pub(in crate::protocol) fn of_grouped(site: u64) -> Self {
        Self { key: 0, bundle: 0, site }
    }
}

/// All that is said on a line at one tick and turn, in either direction.
#[derive(Clone, Debug)]
pub(crate) struct Letter {
    pub(crate) line: Line,
    pub(crate) tick: Tick,
    /// The key's text, if this may be the first that the coordinator hears of it.
    pub(crate) key_text: Option<Arc<str>>,
    pub(crate) body: Vec<u8>,
}

impl Letter {
    /// `None` if there is nothing to say.
    pub(in crate::protocol) fn new(line: Line, tick: Tick, body: Vec<u8>) -> Option<Self> {
        (!body.is_empty()).then_some(Self { line, tick, key_text: None, body })
    }
}
