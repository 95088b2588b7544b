//! One module for each subcommand.

pub(crate) mod agent;
pub(crate) mod bench;
pub(crate) mod compare;
pub(crate) mod demo;
pub(crate) mod diffuse;
pub(crate) mod serve;
pub(crate) mod sketch;
pub(crate) mod track;
pub(crate) mod watch;
