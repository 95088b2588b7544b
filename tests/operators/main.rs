//! The prelude's operators, as a program uses them.

mod own_synopsis;
mod timestamps;
