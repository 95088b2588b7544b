//! The `main` that the generators share.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

/// Prints the rows as CSV, for the seed on the command line or else 0.
pub fn csv<Rows: Iterator<Item: Display>>(header: &str, rows: impl FnOnce(u64) -> Rows) -> Result<(), String> {
    let seed = match std::env::args().nth(1) {
        Some(text) => text.parse().map_err(|_| format!("the seed {text} is not a whole number"))?,
        None => 0,
    };
    let mut out = BufWriter::new(io::stdout().lock());
    let written = writeln!(out, "{header}")
        .and_then(|()| rows(seed).try_for_each(|row| writeln!(out, "{row}")))
        .and_then(|()| out.flush());
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!("cannot write the rows: {error}")),
        _ => Ok(()),
    }
}
