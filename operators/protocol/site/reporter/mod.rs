//! One site's side of the protocol, for one bundle and key.
//!
//! Its state is a function of its rows and the commands that it got, however the ticks were batched. So a host can
//! run it ahead on a guess, and go back by replaying a copy.

mod advancing;
mod joining;
mod obeying;
mod sending;
mod state;
mod steady;

pub(super) use state::{Reporter, Standing};
