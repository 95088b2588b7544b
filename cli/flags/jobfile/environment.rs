//! `${NAME}`, by which a job file takes a secret from the environment.

/// The keys whose values may hold secrets. In any other, `${` is plain text, as in a pattern.
pub(super) const SECRET_KEYS: [&str; 3] = ["webhook", "webhook-header", "webhook-routing-key"];

/// Replaces each `${NAME}` by that variable, and `$${` by `${`. An error repeats nothing of the text but a name.
pub(super) fn substitute(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut whole = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        whole.push_str(before);
        if before.ends_with('$') {
            whole.push('{');
            rest = after;
            continue;
        }
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let Some((name, after)) = after.split_once('}').filter(|(name, _)| is_name(name)) else {
            return Err("has a ${ that no name and } follow; $${ stands for ${ itself".into());
        };
        let value = variable(name).filter(|value| !value.is_empty());
        whole.push_str(&value.ok_or_else(|| format!("needs {name}, which is not set in the environment"))?);
        rest = after;
    }
    Ok(whole + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_replaced_once_and_errors_keep_the_text_to_themselves() {
        let replaced = |text| substitute(text, |name| (name == "A").then(|| "${B}".to_owned()));
        assert_eq!(replaced("x ${A}, $A, $${A}${A}").unwrap(), "x ${B}, $A, ${A}${B}");
        assert_eq!(replaced("hush ${B}").unwrap_err(), "needs B, which is not set in the environment");
        for text in ["${hush", "${hush hush}", "hush${}"] {
            assert!(!replaced(text).unwrap_err().contains("hush"));
        }
    }
}
