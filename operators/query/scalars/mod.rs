//! The functions of single rows, with DuckDB's names and meanings. Each file lists its own.

pub(super) mod calendar;
pub(super) mod casts;
pub(super) mod numbers;
pub(super) mod patterns;
pub(super) mod texts;
pub(super) mod times;
pub(super) mod values;

#[cfg(test)]
mod tests;
