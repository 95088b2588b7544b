//! HTML. All text passes through `escape` here, or through plotters in a figure.

use plotters::style::RGBColor;
use serde_json::Value;

use super::Facts;
use crate::output::Line;
use crate::output::text::{cell, plain_line};

/// Markup in which plotters has escaped all text.
pub(super) struct Svg(pub(super) String);

pub(super) struct Page(String);

impl Page {
    pub(super) fn new(title: &str, facts: &Facts) -> Self {
        Self::with_head("", title, facts)
    }

    /// A page that the browser fetches again every so many seconds.
    pub(super) fn refreshing(seconds: u32, title: &str, facts: &Facts) -> Self {
        Self::with_head(&format!("<meta http-equiv=\"refresh\" content=\"{seconds}\">\n"), title, facts)
    }

    fn with_head(markup: &str, title: &str, facts: &Facts) -> Self {
        let title = escape(title);
        let style = include_str!("style.css");
        let facts = facts.iter().map(|(name, value)| format!("<div>{}{}</div>", tag("dt", name), tag("dd", value)));
        Self(format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             {markup}<title>{title}</title>\n<style>\n{style}</style>\n<h1>{title}</h1>\n<dl>{}</dl>\n",
            facts.collect::<String>()
        ))
    }

    pub(super) fn section(&mut self, title: &str) {
        self.0 += &tag("h2", title);
    }

    /// A section that a [table](Self::linked_table) can link to by its number.
    pub(super) fn numbered_section(&mut self, number: usize, title: &str) {
        self.0 += &format!("<h2 id=\"section-{number}\">{}</h2>\n", escape(title));
    }

    /// Each name, with its value set as code.
    pub(super) fn clauses(&mut self, clauses: &Facts) {
        for (name, value) in clauses {
            self.0 += &format!("<p>{} <code>{}</code></p>\n", escape(name), escape(value));
        }
    }

    pub(super) fn caption(&mut self, text: &str) {
        self.0 += &tag("h3", text);
    }

    pub(super) fn subcaption(&mut self, text: &str) {
        self.0 += &tag("h4", text);
    }

    pub(super) fn note(&mut self, text: &str) {
        self.0 += &tag("p", text);
    }

    /// A note that must not be missed.
    pub(super) fn alarm(&mut self, text: &str) {
        self.0 += &format!("<p class=\"alarm\">{}</p>\n", escape(text));
    }

    pub(super) fn figure(&mut self, svg: Svg) {
        self.0 += &svg.0;
    }

    pub(super) fn legend(&mut self, entries: impl IntoIterator<Item = (RGBColor, impl AsRef<str>)>) {
        self.0 += "<ul>";
        for (RGBColor(r, g, b), name) in entries {
            self.0 += &format!("<li><i style=\"background: rgb({r}, {g}, {b})\"></i>{}</li>", escape(name.as_ref()));
        }
        self.0 += "</ul>\n";
    }

    /// Has a column for each field that any line has.
    pub(super) fn table(&mut self, lines: &[Line]) {
        self.linked_table(lines, &[]);
    }

    /// A table that shows only once its title is clicked.
    pub(super) fn folded_table(&mut self, title: &str, lines: &[Line]) {
        self.0 += &format!("<details>{}", tag("summary", title));
        self.table(lines);
        self.0 += "</details>\n";
    }

    /// A table whose first lines start with a link to the numbered sections in `targets`.
    pub(super) fn linked_table(&mut self, lines: &[Line], targets: &[usize]) {
        let mut columns: Vec<(&String, &str)> = Vec::new();
        for (name, value) in lines.iter().flatten() {
            if columns.iter().all(|(known, _)| *known != name) {
                columns.push((name, if matches!(value, Value::Number(_) | Value::Null) { "number" } else { "text" }));
            }
        }
        self.0 += "<div class=\"table\"><table>\n<tr>";
        for (name, class) in &columns {
            self.0 += &format!("<th class=\"{class}\">{}", escape(&name.replace('_', " ")));
        }
        for (place, line) in lines.iter().enumerate() {
            self.0 += "\n<tr>";
            let mut target = targets.get(place);
            for &(name, class) in &columns {
                let mut content = escape(&line.get(name).map(cell).unwrap_or_default());
                if let Some(number) = target.take() {
                    content = format!("<a href=\"#section-{number}\">{content}</a>");
                }
                self.0 += &format!("<td class=\"{class}\">{content}");
            }
        }
        self.0 += "\n</table></div>\n";
    }

    pub(super) fn finish(self) -> String {
        self.0 + "</html>\n"
    }
}

/// A line of a table, from each column's name and value.
pub(super) fn row<const N: usize>(fields: [(&str, Value); N]) -> Line {
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn tag(name: &str, text: &str) -> String {
    format!("<{name}>{}</{name}>\n", escape(text))
}

fn escape(text: &str) -> String {
    plain_line(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
