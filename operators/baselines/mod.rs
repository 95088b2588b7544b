//! Two schemes to measure the strategies against. Neither is one that a job can use: the first needs every site's
//! vector at every tick, and the second is sometimes wrong.

mod history;
mod hull;
mod periodic;

pub(crate) use hull::hull;
pub(crate) use periodic::periodic;
