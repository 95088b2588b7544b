//! From an nginx `log_format` to the pattern that reads its lines.

use std::sync::LazyLock;

use regex::Regex;

/// The one format that nginx defines itself.
const COMBINED: &str = r#"$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent""#;
const TIME_LOCAL: &str = "[0-9]{2}/[A-Za-z]{3}/[0-9]{4}(?::[0-9]{2}){3} [-+][0-9]{4}";
/// Characters that end any value before them. Others, such as `:` and `/`, also occur within values.
const SEPARATORS: &str = "\"\t|;,]";
/// Variables whose values may hold spaces, by name and by a part of the name.
const PHRASES: [&str; 5] = ["remote_user", "request", "request_body", "uri", "document_uri"];
const PHRASE_FAMILIES: [&str; 3] = ["http_", "cookie_", "_dn"];

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| fixed(r"\$(?:\{([0-9A-Za-z_]+)\}|([0-9A-Za-z_]+))"));
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| fixed(r"^log_format\s+\S+\s+(?:escape=(\w+)\s+)?"));
static STRING: LazyLock<Regex> = LazyLock::new(|| fixed(r#"^\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")"#));

fn fixed(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a constant")
}

pub(super) struct LogFormat {
    pub pattern: String,
    pub has_escapes: bool,
    /// Variables that touch another, so that no line shows where they end. They are not columns.
    pub inseparable: Vec<String>,
}

/// One variable, or several with nothing between them, and the text up to the next.
struct Slot<'a> {
    names: Vec<&'a str>,
    after: &'a str,
}

impl LogFormat {
    /// Takes the format's text, or the whole directive as it stands in nginx.conf. The error follows the flag's name.
    pub(super) fn parse(given: &str) -> Result<Self, &'static str> {
        let given = given.trim();
        let directive = DIRECTIVE.captures(given);
        let escape = directive.as_ref().and_then(|directive| directive.get(1));
        let has_escapes = escape.is_none_or(|escape| escape.as_str() != "none");
        let text = match directive {
            Some(directive) => joined(&given[directive[0].len()..]).ok_or("has a directive that is not in quotes")?,
            None if given == "combined" => COMBINED.to_owned(),
            None if given.starts_with('\'') => joined(given).unwrap_or_else(|| unescaped(given)),
            None => unescaped(given),
        };
        let (before, slots) = slots(text.trim());
        if slots.is_empty() {
            return Err("has no $variable. Put it in single quotes, so that the shell leaves each $ alone\n\
                        For the logs of servers other than nginx, use --pattern.");
        }
        let mut format = Self { pattern: String::new(), has_escapes, inseparable: Vec::new() };
        format.write(before, &slots);
        Ok(format)
    }

    fn write<'a>(&mut self, mut before: &'a str, slots: &[Slot<'a>]) {
        let mut columns = Vec::new();
        self.pattern = format!("^ *{}", regex::escape(before));
        for slot in slots {
            // The last value is taken to be like those before it: a word among words, or a cell among cells.
            let stop = slot.after.chars().next().or(before.chars().next_back()).unwrap_or(' ');
            let shape = self.shape(&slot.names, stop);
            match slot.names[..] {
                [name] if !columns.contains(&name) && !name.starts_with(|c: char| c.is_ascii_digit()) => {
                    columns.push(name);
                    self.pattern += &format!("(?<{name}>{shape})");
                }
                [_] => self.pattern += &shape,
                _ => {
                    self.inseparable.extend(slot.names.iter().map(|&name| name.to_owned()));
                    self.pattern += &shape;
                }
            }
            self.pattern += &regex::escape(slot.after);
            before = slot.after;
        }
        self.pattern += r"[ \t]*$";
        self.inseparable.retain(|name| !columns.contains(&name.as_str()));
    }

    /// What the variables match when `stop` follows. It is narrow, so that a line of another format is a bad row.
    fn shape(&self, names: &[&str], stop: char) -> String {
        if names == ["time_local"] {
            return TIME_LOCAL.to_owned();
        }
        if SEPARATORS.contains(stop) {
            return self.run_without(&regex::escape(&stop.to_string()));
        }
        let word = self.run_without(" \t\"");
        // Forwarded addresses, and the values for several upstream servers, are lists.
        let list = format!("(?:{word}(?:,| :) )*{word}");
        let is_phrase = |name: &&str| PHRASES.contains(name) || PHRASE_FAMILIES.iter().any(|part| name.contains(part));
        match names {
            ["request"] => format!("(?:[A-Z]+ {word} HTTP/[0-9.]+|{word}(?: {word})*?)"),
            _ if names.iter().any(is_phrase) => format!("{list}(?: {list})*?"),
            _ if names.iter().any(|name| name.starts_with("upstream_") || name.contains("forwarded")) => list,
            _ => word,
        }
    }

    fn run_without(&self, class: &str) -> String {
        if self.has_escapes { format!(r"(?:[^{class}\\]|\\.)*") } else { format!("[^{class}]*") }
    }
}

/// The text before the first variable, and the rest.
fn slots(text: &str) -> (&str, Vec<Slot<'_>>) {
    let mut literals = VARIABLE.split(text);
    let before = literals.next().unwrap_or_default();
    let mut slots: Vec<Slot> = Vec::new();
    for (variable, after) in VARIABLE.captures_iter(text).zip(literals) {
        let (_, [name]) = variable.extract();
        match slots.last_mut() {
            Some(last) if last.after.is_empty() => {
                last.names.push(name);
                last.after = after;
            }
            _ => slots.push(Slot { names: vec![name], after }),
        }
    }
    (before, slots)
}

/// The quoted strings of a directive as one, or `None` if it holds anything else.
fn joined(mut rest: &str) -> Option<String> {
    let mut text = String::new();
    while let Some(string) = STRING.captures(rest) {
        let (whole, [inner]) = string.extract();
        text += &unescaped(inner);
        rest = &rest[whole.len()..];
    }
    matches!(rest.trim(), "" | ";").then_some(text)
}

/// Undoes the escapes of nginx.conf.
fn unescaped(text: &str) -> String {
    let parts = text.split(r"\\").map(|part| part.replace(r"\t", "\t").replace("\\\"", "\"").replace(r"\'", "'"));
    parts.collect::<Vec<_>>().join(r"\")
}
