//! Reads the LYRL2004 distribution of RCV1-v2.

use std::collections::HashSet;
use std::error::Error;
use std::io::BufRead;

/// The documents in a category, from a topic file: one `<category> <id> 1` a line.
pub fn members(topics: impl BufRead, category: &str) -> Result<HashSet<u64>, Box<dyn Error>> {
    let mut ids = HashSet::new();
    for line in topics.lines() {
        match line?.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            [topic, id, "1"] => ids.extend((topic == category).then_some(id.parse::<u64>()?)),
            ref other => return Err(format!("{:?} is not a line of a topic file", other.join(" ")).into()),
        }
    }
    Ok(ids)
}

/// Reads a token file: `.I <id>`, `.W`, then lines of stems. Gives each id with its stems, a space after each line's.
pub fn documents(tokens: impl BufRead) -> Result<Vec<(u64, String)>, Box<dyn Error>> {
    let mut documents: Vec<(u64, String)> = Vec::new();
    for line in tokens.lines() {
        let line = line?;
        if let Some(id) = line.strip_prefix(".I ") {
            documents.push((id.trim().parse()?, String::new()));
        } else if !matches!(line.trim(), "" | ".W") {
            let (_, stems) = documents.last_mut().ok_or("a token file starts with a line \".I <id>\"")?;
            stems.extend([line.trim(), " "]);
        }
    }
    Ok(documents)
}
