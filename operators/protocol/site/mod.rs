//! The sites' side of a monitor.
//!
//! A reporter speaks for one site, key and bundle. A [`SiteState`] has a site's rows for one key, and a reporter for each
//! bundle. A worker's [`MonitorHost`] keeps those in a [`SiteTable`], and either scans them or ships their rows.
//! A key that has few rows needs none of that: until the hub has something to say to it, its rows are only *forwarded*.
//! In a fleet, a [`Lookout`] takes the host's place.

mod abreast;
mod backlog;
mod constraint;
mod context;
mod drift;
mod forwarder;
mod forwarding;
mod hopper;
mod host;
mod intake;
mod lookout;
mod panes;
mod promotion;
mod reporter;
mod scanner;
mod shipping;
mod slide;
mod state;
mod store;
mod table;
mod tariff;
mod unreported;
mod vector;

pub(crate) use host::MonitorHost;
pub(super) use lookout::Lookout;
pub(super) use scanner::Scanner;
pub(crate) use state::SiteState;
pub(crate) use table::SiteTable;
