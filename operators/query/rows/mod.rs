//! The part of an expression that reads single rows.

pub(super) mod compiler;
pub(super) mod program;
pub(super) mod slot;
pub(super) mod text;
