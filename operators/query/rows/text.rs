//! Tests on text.

/// SQL's `LIKE`: `%` is any run of characters and `_` any one.
pub(in crate::query) fn like(text: &str, pattern: &str) -> bool {
    let mut text = text.chars();
    let mut pattern = pattern.chars();
    // Only the latest `%` ever needs to take more.
    let mut retry = None;
    loop {
        let wanted = pattern.next();
        if wanted == Some('%') {
            retry = Some((text.clone(), pattern.clone()));
            continue;
        }
        match (wanted, text.next(), &mut retry) {
            (None, None, _) => return true,
            (Some(wanted), Some(found), _) if wanted == '_' || wanted == found => {}
            (_, Some(_), Some((rest, after))) => {
                rest.next();
                text = rest.clone();
                pattern = after.clone();
            }
            _ => return false,
        }
    }
}

/// Words are runs of letters and digits. `word` is in lower case.
pub(super) fn has_word(text: &str, word: &str) -> bool {
    let same =
        |found: &str| if found.is_ascii() { found.eq_ignore_ascii_case(word) } else { found.to_lowercase() == word };
    !word.is_empty() && text.split(|c: char| !c.is_alphanumeric()).any(same)
}
