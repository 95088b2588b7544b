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

/// A document's id, and which of the stems it has.
pub type Document<const N: usize> = (u64, [bool; N]);

/// Reads a token file: `.I <id>`, `.W`, then lines of stems.
pub fn documents<const N: usize>(tokens: impl BufRead, stems: [&str; N]) -> Result<Vec<Document<N>>, Box<dyn Error>> {
    let mut documents = Vec::new();
    for line in tokens.lines() {
        let line = line?;
        if let Some(id) = line.strip_prefix(".I ") {
            documents.push((id.trim().parse()?, [false; N]));
            continue;
        }
        for word in line.split_whitespace() {
            let (_, found) = documents.last_mut().ok_or("a token file starts with a line \".I <id>\"")?;
            found.iter_mut().zip(stems).for_each(|(found, stem)| *found |= word == stem);
        }
    }
    Ok(documents)
}
