//! Turns SQL text into an expression tree.
//!
//! The `reader` parses, and `convert` walks what it has parsed. `operators`, `calls` and `keywords` each take one part
//! of the syntax.

mod calls;
mod convert;
mod keywords;
mod operators;
mod reader;
mod shorthand;

pub(super) use calls::apply;
