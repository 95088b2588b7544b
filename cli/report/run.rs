//! The page of `watch` and `track`.

use std::cmp::Reverse;
use std::ops::Range;

use geomon::Tick;
use plotters::prelude::*;

use super::Facts;
use super::page::Page;
use super::plot::{self, Frame};
use super::recorder::{Bill, LISTED_CHANGES, Recorder};
use super::scale::{Scale, are_times, round_step};
use super::section::{Section, shown};
use super::timeline::{ESTIMATE, Timeline, appearance};
use crate::output::Line;
use crate::output::text::{grouped, number};

const PLOTTED_SITES: usize = 20;
const MOST_BARS: f64 = 160.0;

impl Recorder {
    pub(crate) fn page(&self, title: &str, facts: &Facts, bill: &Bill) -> String {
        let mut page = Page::new(title, facts);
        let Some(ticks) = self.ticks.clone() else {
            page.note("No tick was evaluated.");
            return page.finish();
        };
        let first = (self.label)(ticks.start);
        let last = (self.label)(ticks.end);
        page.note(&match (self.setting.is_date_time, are_times(&ticks)) {
            (true, _) => format!("From {first} to {last}. Times are in UTC."),
            (false, true) => format!("From time {first} to time {last}."),
            (false, false) => format!("From row {first} to row {last}."),
        });
        if self.setting.resumes {
            page.note(
                "The job resumed from a checkpoint. Its cost counts from its first start, and the rest is of this run.",
            );
        }
        for sentence in &bill.verdict {
            page.note(sentence);
        }
        if self.rules.len() > 1 {
            self.show_overview(&bill.rules, bill.shared, &mut page);
        }
        let timeline = self.show_rules(ticks, &mut page);
        if self.traffic.total > 0 {
            self.show_messages_by_time(&timeline, &mut page);
            self.show_messages_by_site(&mut page);
        }
        if !self.changes.is_empty() {
            self.show_changes(&mut page);
        }
        page.finish()
    }

    /// A numbered section for each. Gives the axis that they share.
    pub(super) fn show_rules(&self, ticks: Range<Tick>, page: &mut Page) -> Timeline {
        let timeline = Timeline { scale: Scale::time(&ticks, self.setting.is_date_time, &self.label), ticks };
        for (number, rule) in self.rules.iter().enumerate() {
            Section::new(self, rule, &timeline).show(number, page);
        }
        timeline
    }

    fn show_messages_by_time(&self, timeline: &Timeline, page: &mut Page) {
        let (width, span) = self.bar_width(timeline);
        let mut bars = vec![0; ((timeline.scale.range.end / width).ceil() as usize).max(1)];
        for (bin, count) in &self.traffic.bins {
            let bar = ((timeline.x(bin << self.traffic.shift) / width) as usize).min(bars.len() - 1);
            bars[bar] += count;
        }
        page.section("Messages by time");
        page.note(&format!("{} in all. Each bar covers {span}.", grouped(self.traffic.total)));
        let y = Scale::counts(bars.iter().copied().max().unwrap_or(0));
        page.figure(Frame::untitled(190, timeline.scale.clone(), y).draw(|chart| {
            let rectangles = bars.iter().enumerate().filter(|(_, count)| **count > 0).map(|(bar, &count)| {
                let corners = [(bar as f64 * width, 0.0), ((bar as f64 + 0.85) * width, count as f64)];
                Rectangle::new(corners, ESTIMATE.filled())
            });
            chart.draw_series(rectangles).map(drop)
        }));
    }

    /// In ticks, and in words.
    fn bar_width(&self, timeline: &Timeline) -> (f64, String) {
        let least = (timeline.scale.range.end / MOST_BARS).max(1.0);
        let units: &[_] = if self.setting.is_date_time || are_times(&timeline.ticks) {
            &[
                (86_400e9, "day"),
                (3600e9, "hour"),
                (60e9, "minute"),
                (1e9, "second"),
                (1e6, "millisecond"),
                (1.0, "nanosecond"),
            ]
        } else {
            &[(1.0, "row")]
        };
        let (size, unit) = units.iter().find(|(size, _)| least > size / 2.0).unwrap_or(&units[0]);
        let count = round_step((least / size).max(1.0));
        (count * size, format!("{} {unit}{}", number(count), if count > 1.0 { "s" } else { "" }))
    }

    fn show_messages_by_site(&self, page: &mut Page) {
        let mut sites: Vec<_> = self.traffic.by_site.iter().map(|(name, &count)| (name, count)).collect();
        sites.sort_by_key(|&(_, count)| Reverse(count));
        page.section("Messages by site");
        if sites.len() > PLOTTED_SITES {
            sites.truncate(PLOTTED_SITES);
            let rest = self.traffic.total - sites.iter().map(|site| site.1).sum::<u64>();
            page.note(&format!("The {PLOTTED_SITES} busiest sites. The others had {} between them.", grouped(rest)));
        }
        let x = Scale::counts(sites[0].1);
        let y = plot::rows(sites.iter().map(|site| site.0));
        page.figure(Frame::untitled(plot::height_of_rows(sites.len()), x, y).draw(|chart| {
            let bar = |(row, count): (f64, u64)| {
                Rectangle::new([(0.0, 0.35 - row), (count as f64, -0.35 - row)], ESTIMATE.filled())
            };
            chart.draw_series((0..).map(f64::from).zip(sites.iter().map(|site| site.1)).map(bar)).map(drop)
        }));
    }

    pub(super) fn show_changes(&self, page: &mut Page) {
        page.section("Changes");
        if self.unlisted_changes > 0 {
            let between = grouped(self.unlisted_changes);
            page.note(&format!("The first and the last {LISTED_CHANGES}. The output has the {between} in between."));
        }
        let lines = self.changes.iter().map(|change| {
            let rule = self.rules.get(change.rule).filter(|_| self.rules.len() > 1);
            let fields = [
                ("at", Some((self.label)(change.at).into())),
                ("rule", rule.map(|rule| rule.outline.label.as_str().into())),
                ("key", change.key.as_deref().map(|key| shown(key).into())),
                ("state", Some(appearance(change.state).1.into())),
                ("value", Some(change.value.into())),
            ];
            fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
        });
        page.table(&lines.collect::<Vec<Line>>());
    }
}
