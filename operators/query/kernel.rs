//! Functions of one cell, which apply to rows and not to aggregates.

use std::fmt;

/// What such a function does to a cell. A NULL stays NULL.
#[derive(Clone, Copy)]
pub(crate) enum Kernel {
    /// Must give NaN for NaN. A result that is not finite is NULL.
    Number(fn(f64) -> f64),
    /// Must give the empty text for the empty text.
    Text(fn(&str) -> String),
}

/// No two have the same name.
#[derive(Clone, Copy)]
pub(crate) struct RowFunction {
    pub(super) name: &'static str,
    pub(super) kernel: Kernel,
}

impl PartialEq for RowFunction {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for RowFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
