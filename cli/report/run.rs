//! The page of `watch` and `track`.

use std::cmp::Reverse;
use std::ops::Range;

use geomon::Tick;
use plotters::prelude::*;

use super::Facts;
use super::page::{Page, Svg};
use super::plot::{self, Chart, Drawn, Frame, INK, LEFT_MARGIN, PALETTE, RIGHT_MARGIN, WIDTH};
use super::recorder::{Guide, LISTED_CHANGES, MAX_SERIES, Recorder, Rule, Series, State};
use super::scale::{Scale, are_times, round_step};
use crate::output::Line;
use crate::output::text::{grouped, number};

const ESTIMATE: RGBColor = PALETTE[0];
const BAND: RGBColor = RGBColor(190, 219, 240);
const FIRING: RGBColor = RGBColor(247, 178, 160);
const UNDEFINED: RGBColor = RGBColor(208, 212, 218);
const OK: RGBColor = RGBColor(222, 241, 232);

const PLOTTED_KEYS: usize = 4;
const OVERVIEW_KEYS: usize = 30;
const PLOTTED_SITES: usize = 20;
const MOST_BARS: f64 = 160.0;
const ROW_HEIGHT: u32 = 20;

impl Recorder {
    pub(crate) fn page(&self, title: &str, facts: &Facts) -> String {
        let mut page = Page::new(title, facts);
        let Some(ticks) = self.ticks.clone() else {
            page.note("No tick was evaluated.");
            return page.finish();
        };
        let first = (self.label)(ticks.start);
        let last = (self.label)(ticks.end);
        page.note(&match (self.is_date_time, are_times(&ticks)) {
            (true, _) => format!("From {first} to {last}. Times are in UTC."),
            (false, true) => format!("From time {first} to time {last}."),
            (false, false) => format!("From row {first} to row {last}."),
        });
        let timeline = Timeline { scale: Scale::time(&ticks, self.is_date_time, &self.label), ticks };
        for rule in &self.rules {
            self.show_rule(rule, &timeline, &mut page);
        }
        if self.traffic.total > 0 {
            self.show_messages_by_time(&timeline, &mut page);
            self.show_messages_by_site(&mut page);
        }
        if !self.changes.is_empty() {
            self.show_changes(&mut page);
        }
        page.finish()
    }

    fn show_rule(&self, rule: &Rule, timeline: &Timeline, page: &mut Page) {
        page.section(&rule.name);
        let mut all: Vec<_> = rule.series.iter().collect();
        all.sort_by_key(|(_, series)| Reverse((series.firings, series.estimates.len())));
        let has_states = all.iter().any(|(_, series)| !series.states.is_empty());
        if all.len() > PLOTTED_KEYS {
            let first = if self.has_more_keys && all.len() == MAX_SERIES { "the first " } else { "" };
            let measure = if has_states { "fired" } else { "changed" };
            page.note(&format!("Of {first}{} keys, these {measure} most often.", grouped(all.len())));
        }
        if has_states && all.len() > PLOTTED_KEYS {
            page.legend([(FIRING, "firing"), (OK, "ok"), (UNDEFINED, "undefined")]);
            page.figure(timeline.overview(&all[..all.len().min(OVERVIEW_KEYS)]));
        }
        let guide = match &rule.guide {
            Guide::Thresholds(levels) if levels.is_empty() => None,
            Guide::Thresholds(levels) => Some((
                INK,
                format!("threshold {} (dashed)", levels.iter().map(|&l| number(l)).collect::<Vec<_>>().join(" and ")),
            )),
            Guide::AbsoluteError(error) => Some((BAND, format!("the true value, within {}", number(*error)))),
            Guide::RelativeError(error) => Some((BAND, format!("the true value, within {}%", number(100.0 * error)))),
        };
        let spans = [(FIRING, "firing".to_owned()), (UNDEFINED, "undefined".to_owned())];
        let spans = spans.into_iter().skip(usize::from(!has_states));
        page.legend([(ESTIMATE, "the coordinator's estimate".to_owned())].into_iter().chain(guide).chain(spans));
        for (key, series) in all.iter().take(PLOTTED_KEYS) {
            if !key.is_empty() || all.len() > 1 {
                page.caption(if key.is_empty() { "(no key)" } else { key });
            }
            page.figure(timeline.estimate(series, &rule.guide, if all.len() > 1 { 190 } else { 300 }));
        }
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
        let units: &[_] = if self.is_date_time || are_times(&timeline.ticks) {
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
        page.figure(Frame::untitled(42 + ROW_HEIGHT * sites.len() as u32, x, y).draw(|chart| {
            let bar = |(row, count): (f64, u64)| {
                Rectangle::new([(0.0, 0.35 - row), (count as f64, -0.35 - row)], ESTIMATE.filled())
            };
            chart.draw_series((0..).map(f64::from).zip(sites.iter().map(|site| site.1)).map(bar)).map(drop)
        }));
    }

    fn show_changes(&self, page: &mut Page) {
        page.section("Changes");
        if self.unlisted_changes > 0 {
            let between = grouped(self.unlisted_changes);
            page.note(&format!("The first and the last {LISTED_CHANGES}. The output has the {between} in between."));
        }
        let lines = self.changes.iter().map(|change| {
            let rule = self.rules.get(change.rule).filter(|_| self.rules.len() > 1);
            let fields = [
                ("at", Some((self.label)(change.at).into())),
                ("rule", rule.map(|rule| rule.name.as_str().into())),
                ("key", change.key.as_deref().map(Into::into)),
                ("state", Some(appearance(change.state).1.into())),
                ("value", Some(change.value.into())),
            ];
            fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
        });
        page.table(&lines.collect::<Vec<Line>>());
    }
}

fn appearance(state: State) -> (RGBColor, &'static str) {
    match state {
        State::Ok => (OK, "ok"),
        State::Undefined => (UNDEFINED, "undefined"),
        State::Firing => (FIRING, "firing"),
    }
}

/// The axis that all figures over time share.
struct Timeline {
    ticks: Range<Tick>,
    scale: Scale,
}

impl Timeline {
    fn x(&self, tick: Tick) -> f64 {
        tick.saturating_sub(self.ticks.start) as f64
    }

    /// The stretch of the axis over which each point of a history holds.
    fn stretches<T: Copy>(&self, history: &[(Tick, T)]) -> Vec<(f64, f64, T)> {
        let ends = history.iter().skip(1).map(|next| self.x(next.0)).chain([self.scale.range.end]);
        history.iter().zip(ends).map(|(&(at, value), end)| (self.x(at), end, value)).collect()
    }

    /// Shades the stretches in `state`, merged where they touch and widened where they would not show.
    fn shade(&self, chart: &mut Chart, history: &[(Tick, State)], state: State, y: &Range<f64>) -> Drawn {
        let end = self.scale.range.end;
        let least = 1.5 * end / f64::from(WIDTH - LEFT_MARGIN - RIGHT_MARGIN);
        let mut spans: Vec<Range<f64>> = Vec::new();
        for (from, to, _) in self.stretches(history).into_iter().filter(|stretch| stretch.2 == state) {
            let span = from.min(end - least)..to.max(from + least);
            match spans.last_mut() {
                Some(last) if span.start <= last.end => last.end = span.end,
                _ => spans.push(span),
            }
        }
        let style = appearance(state).0.filled();
        chart.draw_series(spans.iter().map(|x| Rectangle::new([(x.start, y.start), (x.end, y.end)], style))).map(drop)
    }

    fn overview(&self, all: &[(&String, &Series)]) -> Svg {
        let y = plot::rows(all.iter().map(|(key, _)| key));
        Frame::untitled(42 + ROW_HEIGHT * all.len() as u32, self.scale.clone(), y).draw(|chart| {
            for (row, (_, series)) in (0..).map(f64::from).zip(all) {
                for state in [State::Ok, State::Undefined, State::Firing] {
                    self.shade(chart, &series.states, state, &(-0.38 - row..0.38 - row))?;
                }
            }
            Ok(())
        })
    }

    fn estimate(&self, series: &Series, guide: &Guide, height: u32) -> Svg {
        let levels = if let Guide::Thresholds(levels) = guide { &levels[..] } else { &[] };
        let extremes = series.estimates.iter().flat_map(|&(_, value)| band(guide, value).unwrap_or([value; 2]));
        let y = Scale::linear(extremes.chain(levels.iter().copied()));
        let all_values = y.range.clone();
        let stretches = self.stretches(&series.estimates);
        Frame::untitled(height, self.scale.clone(), y).draw(|chart| {
            let definedness =
                |&(at, value): &(Tick, f64)| (at, if value.is_nan() { State::Undefined } else { State::Ok });
            self.shade(
                chart,
                &series.estimates.iter().map(definedness).collect::<Vec<_>>(),
                State::Undefined,
                &all_values,
            )?;
            self.shade(chart, &series.states, State::Firing, &all_values)?;
            for run in stretches.split(|stretch| stretch.2.is_nan()).filter(|run| !run.is_empty()) {
                let steps = || run.iter().flat_map(|&(from, to, value)| [(from, value), (to, value)]);
                let edge = |side: usize| steps().filter_map(move |(x, value)| Some((x, band(guide, value)?[side])));
                let outline: Vec<_> = edge(0).chain(edge(1).rev()).collect();
                chart.draw_series((!outline.is_empty()).then(|| Polygon::new(outline, BAND.filled())))?;
                chart.draw_series(LineSeries::new(
                    steps(),
                    ESTIMATE.stroke_width(if stretches.len() > 300 { 1 } else { 2 }),
                ))?;
            }
            for &level in levels.iter().filter(|level| level.is_finite()) {
                chart.draw_series(DashedLineSeries::new(
                    [(0.0, level), (self.scale.range.end, level)],
                    6,
                    4,
                    INK.into(),
                ))?;
            }
            Ok(())
        })
    }
}

/// Where the true value lies, given the estimate. A relative error is a share of the true value.
fn band(guide: &Guide, estimate: f64) -> Option<[f64; 2]> {
    match *guide {
        Guide::AbsoluteError(error) => Some([estimate - error, estimate + error]),
        Guide::RelativeError(error) if error < 1.0 => Some([estimate / (1.0 + error), estimate / (1.0 - error)]),
        _ => None,
    }
}
