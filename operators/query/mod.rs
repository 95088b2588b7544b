//! From SQL text to the sums that sites keep and the function of their total.

pub(crate) mod table;
