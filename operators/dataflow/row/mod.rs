//! One record as a monitor sees it, and its way into a batch or a site's log.

mod arrangement;
mod batching;
mod fields;
mod plain;
mod record;
#[cfg(test)]
mod tests;
mod value;

pub(crate) use arrangement::{Arrangement, Declaration};
pub(super) use batching::{Labelled, batch, noting_halt};
pub use fields::Fields;
pub use record::{IntoRow, Row};
pub use value::{Value, Values};
