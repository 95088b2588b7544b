//! What stands for a topic in a build without Kafka. There can be none.

use std::sync::Arc;

use super::address::Address;
use crate::failure::Failure;
use crate::input::source::Source;
use crate::input::source::shared::Shared;

pub(in crate::input) enum Topic {}

impl Topic {
    pub(in crate::input) fn open(address: &Address, _: &Shared) -> Result<Arc<Self>, Failure> {
        Err(Failure::Invalid(format!(
            "{address}: this geomon was built without Kafka\n\
             To get it, install geomon again with: cargo install --locked --path . --features kafka"
        )))
    }

    pub(in crate::input) fn partitions(&self) -> Result<Vec<i32>, Failure> {
        match *self {}
    }

    pub(in crate::input) fn has_news(&self) -> bool {
        match *self {}
    }

    pub(in crate::input) fn source(self: &Arc<Self>, _: &str, _: i32, _: &Shared) -> Box<dyn Source> {
        match **self {}
    }
}
