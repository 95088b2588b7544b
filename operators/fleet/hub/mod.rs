//! A fleet's hub.
//!
//! Connections come in at the `door`, and the agents behind them are on the `roll`. The `record` is the state at the
//! last tick that stands: alarms and members, and no sums. A *council* runs from there for as long as no member is lost
//! and the job is the same, with each member in one of its `seats`. Then a new one starts from the record, and every
//! member joins it afresh. That is how a lost member's rows are taken out.

mod builder;
mod chair;
mod door;
mod event;
mod hearing;
mod membership;
mod pace;
mod record;
mod roll;
mod seats;
mod state;

pub use builder::HubBuilder;
pub use event::{AgentStatus, HubEvent, HubOutput, HubStatus, Link};
pub use state::Hub;
