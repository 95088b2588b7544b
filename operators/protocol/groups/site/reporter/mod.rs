//! One site's side of the protocol.
//!
//! Its state is a function of its rows and the commands that it got, however the ticks were batched. So a host can run
//! it ahead on a guess, and take it back.

mod journal;
mod obeying;
mod reporting;
mod shipping;
mod state;

pub(in crate::protocol::groups) use state::Site;
