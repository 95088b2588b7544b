//! The lines that nfdump adds to its CSV.

/// It stands in place of the rows, in either wording.
pub(super) fn is_no_flows(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), b"No matching flows" | b"No matched flows")
}

/// Whether the line belongs to the closing summary: that word, a row of names and a row of numbers.
/// `left` counts the lines of it that are still to come.
pub(super) fn is_summary(label: &[u8], cells: usize, left: &mut u8) -> bool {
    let is_summary = match *left {
        0 => cells == 1 && label == b"Summary",
        2 => label == b"flows",
        _ => true,
    };
    *left = if is_summary { left.checked_sub(1).unwrap_or(2) } else { 0 };
    is_summary
}

/// The same for a line that has not been split.
pub(super) fn is_summary_line(line: &[u8], left: &mut u8) -> bool {
    let cells: Vec<_> = line.split(|&byte| byte == b',').collect();
    is_summary(cells[0].trim_ascii(), cells.len(), left)
}
