//! Schemes to measure the strategies against. None is one that a job can use: `hull` needs every site's vector at every
//! tick, `periodic` is sometimes wrong, and `stepwise` is never silent.

mod history;
mod hull;
mod periodic;
mod stepwise;

pub(crate) use hull::hull;
pub(crate) use periodic::periodic;
pub(crate) use stepwise::stepwise;
