//! Version 1 joined the values of a repeated flag with "; ", which a value may also hold. These part them again.

const SEPARATOR: &str = "; ";

/// In SQL, the separator can stand only within quotes or a comment.
pub(super) fn conditions(joined: &str) -> Vec<String> {
    const ENCLOSURES: [(&str, &str); 5] = [("'", "'"), ("\"", "\""), ("`", "`"), ("/*", "*/"), ("--", "\n")];
    let mut conditions = Vec::new();
    let mut start = 0;
    let mut at = 0;
    while let Some(next) = joined[at..].chars().next() {
        let rest = &joined[at..];
        if rest.starts_with(SEPARATOR) {
            conditions.push(joined[start..at].to_owned());
            at += SEPARATOR.len();
            start = at;
        } else if let Some((open, close)) = ENCLOSURES.into_iter().find(|(open, _)| rest.starts_with(open)) {
            let inside = &rest[open.len()..];
            // A comment on a condition's last line has no end but the condition's own.
            let length = inside.find(close).map(|end| end + close.len()).or_else(|| inside.find(SEPARATOR));
            at += open.len() + length.unwrap_or(inside.len());
        } else {
            at += next.len_utf8();
        }
    }
    conditions.push(joined[start..].to_owned());
    conditions
}

/// Parts `count` texts of any content. Where there are too many separators, those within a `known` text are its own,
/// and the last text gets the rest.
pub(super) fn texts(joined: &str, count: usize, known: &[&str]) -> Vec<String> {
    let pieces: Vec<&str> = joined.split(SEPARATOR).collect();
    let mut rest = &pieces[..];
    let mut texts = Vec::new();
    while !rest.is_empty() {
        let still_to_come = count.saturating_sub(texts.len() + 1);
        let longest = rest.len().saturating_sub(still_to_come).max(1);
        let is_known = |length: &usize| known.contains(&rest[..*length].join(SEPARATOR).as_str());
        let length = if still_to_come == 0 { longest } else { (1..=longest).rfind(is_known).unwrap_or(1) };
        texts.push(rest[..length].join(SEPARATOR));
        rest = &rest[length..];
    }
    texts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_separator_within_quotes_or_a_comment_parts_nothing() {
        let all = [
            "count(*) FILTER (WHERE s = 'it''s; so') > 1",
            "",
            "avg(\"a; é\") > 2 /* b; c */",
            "avg(x) > 3 -- isn't; low\n AND sum(x) > 1",
            "avg(x) > 4",
        ];
        assert_eq!(conditions(&all.join("; ")), all);
        assert_eq!(conditions("avg(x) > 1 -- isn't low; avg(y) > 2"), ["avg(x) > 1 -- isn't low", "avg(y) > 2"]);
    }

    #[test]
    fn names_with_a_separator_are_told_by_their_number_and_by_those_known() {
        assert_eq!(texts("a; b; c", 3, &["a; b"]), ["a", "b", "c"]);
        assert_eq!(texts("a; b", 1, &[]), ["a; b"]);
        assert_eq!(texts("a; b; c", 2, &["a; b"]), ["a; b", "c"]);
        assert_eq!(texts("a; b; c", 2, &[]), ["a", "b; c"]);
    }
}
