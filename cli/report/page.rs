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
        let title = escape(title);
        let style = include_str!("style.css");
        let facts = facts.iter().map(|(name, value)| format!("<div>{}{}</div>", tag("dt", name), tag("dd", value)));
        Self(format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <title>{title}</title>\n<style>\n{style}</style>\n<h1>{title}</h1>\n<dl>{}</dl>\n",
            facts.collect::<String>()
        ))
    }

    pub(super) fn section(&mut self, title: &str) {
        self.0 += &tag("h2", title);
    }

    pub(super) fn caption(&mut self, text: &str) {
        self.0 += &tag("h3", text);
    }

    pub(super) fn note(&mut self, text: &str) {
        self.0 += &tag("p", text);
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
        for line in lines {
            self.0 += "\n<tr>";
            for &(name, class) in &columns {
                self.0 += &format!("<td class=\"{class}\">{}", escape(&line.get(name).map(cell).unwrap_or_default()));
            }
        }
        self.0 += "\n</table></div>\n";
    }

    pub(super) fn finish(self) -> String {
        self.0 + "</html>\n"
    }
}

fn tag(name: &str, text: &str) -> String {
    format!("<{name}>{}</{name}>\n", escape(text))
}

fn escape(text: &str) -> String {
    plain_line(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
