//! From version 1's layout to the present one.
//!
//! Version 1 knows columns and inputs only by their places. The caller tells the columns, by compiling the saved job.

use std::collections::BTreeMap;

use geomon::{Kind, Snapshot, Tick};

use super::{layout, lists};
use crate::checkpoint::stored::{self, Cells, Checkpoint, Identity};
use crate::checkpoint::text_mark::{Habits, Mark};
use crate::checkpoint::text_position::TextPosition;

/// A checkpoint of version 1.
pub(crate) struct Version1(layout::Saved);

/// What the saved job read.
pub(crate) struct Columns<'a> {
    /// Those of the expressions, and then those of the sites and keys.
    pub read: &'a [(String, Kind)],
    pub time: &'a [String],
}

impl Version1 {
    pub(crate) fn decode(payload: &[u8]) -> Option<Self> {
        postcard::from_bytes(payload).ok().map(Self)
    }

    /// `known_names` are the rules' names now, which settle what the stored list of names leaves in doubt.
    pub(crate) fn identity(&self, known_names: &[&str]) -> Identity {
        let set = self.0.settings.iter().filter(|(_, value)| value != "not set");
        let mut settings: BTreeMap<String, String> = set.cloned().collect();
        let conditions = settings.remove("--when").map(|list| lists::conditions(&list)).unwrap_or_default();
        let count = conditions.len();
        let names = settings.remove("--name").map(|list| lists::texts(&list, count, known_names));
        let holds = settings.remove("--for").map(|list| lists::texts(&list, count, &[]));
        let clears = settings.remove("--clear-when").map(|list| lists::conditions(&list));
        // A lone rule with an empty name is named by its condition.
        let names = names.map(|names| if names == [""] { conditions.clone() } else { names });
        let alert = |(index, when)| stored::Alert {
            name: for_rule(names.as_deref(), index),
            when,
            hold: for_rule(holds.as_deref(), index),
            clear_when: for_rule(clears.as_deref(), index),
            window: None,
        };
        Identity { settings, alerts: conditions.into_iter().enumerate().map(alert).collect() }
    }

    /// `upgrade` gives a snapshot's present bytes.
    pub(crate) fn convert<E>(
        self,
        identity: Identity,
        columns: &Columns,
        upgrade: impl Fn(Snapshot) -> Result<Vec<u8>, E>,
    ) -> Result<Checkpoint, E> {
        let saved = self.0;
        let mut reading = saved.progress.position.map(|position| reading(position, columns)).unwrap_or_default();
        reading.clock = saved.progress.clock.map(clock).or(reading.clock);
        name_inputs(&mut reading.inputs, &saved.backlog);
        let has_names = identity.alerts.iter().any(|alert| alert.name.is_some());
        let output = stored::Output {
            length: saved.output_length,
            names_rules: has_names || identity.alerts.len() > 1,
            tail: None,
        };
        let metric = |((rule, key), (state, estimate))| stored::Metric { rule, key, state, estimate, range: None };
        Ok(Checkpoint {
            identity,
            tick: saved.snapshots.first().map_or(0, Snapshot::tick),
            snapshots: saved.snapshots.into_iter().map(|old| upgrade(old).map(Into::into)).collect::<Result<_, _>>()?,
            reading,
            backlog: saved.backlog.into_iter().map(|batch| rows(batch, columns)).collect(),
            sinks: stored::Sinks {
                output,
                metrics: saved.metrics.into_iter().map(metric).collect(),
                ..stored::Sinks::default()
            },
            reference: None,
            briefing: None,
        })
    }
}

/// One value stands for every rule, and an empty one for none.
fn for_rule(values: Option<&[String]>, rule: usize) -> Option<String> {
    let value = match values? {
        [shared] => shared,
        each => each.get(rule)?,
    };
    (!value.is_empty()).then(|| value.clone())
}

/// Where the inputs were the sites, any unanswered batch tells their names and ids.
fn name_inputs(inputs: &mut [stored::Input], backlog: &[layout::Batch]) {
    if let Some(layout::Labels::Coded { names, .. }) = backlog.last().map(|batch| &batch.sites) {
        for (input, (id, name)) in inputs.iter_mut().zip(names) {
            let is_standard_input = name.starts_with("standard input of process ");
            input.name = Some(if is_standard_input { "standard input".to_owned() } else { name.clone() });
            input.site = Some(*id);
        }
    }
}

/// Converts just a position, which is all that the reader's tests have.
#[cfg(test)]
pub(crate) fn reading_of(position: &[u8], columns: &Columns) -> stored::Reading {
    reading(postcard::from_bytes(position).unwrap(), columns)
}

fn reading(position: layout::Position, columns: &Columns) -> stored::Reading {
    let input = |(index, input): (usize, &layout::Input)| {
        let text_position = TextPosition {
            replay_from: mark(&input.replay_from),
            read_to: mark(&input.read_to),
            fingerprint: input.fingerprint,
            last_delivered: last_delivered(&position, index),
            frontier: position.frontier,
            ..TextPosition::default()
        };
        let position = stored::encode(&text_position);
        stored::Input { position, ..stored::Input::default() }
    };
    stored::Reading {
        inputs: position.inputs.iter().enumerate().map(input).collect(),
        frontier: position.frontier,
        clock: position.clock.map(clock),
        tally: tally(&position.tally, columns),
    }
}

/// At the last row's tick, earlier inputs had delivered all that they had read, and later ones nothing.
fn last_delivered(position: &layout::Position, input: usize) -> Option<(Tick, u64)> {
    let (tick, last_input, number) = position.delivered?;
    match input.cmp(&(last_input as usize)) {
        std::cmp::Ordering::Less => Some((tick, position.inputs[input].read_to.rows)),
        std::cmp::Ordering::Equal => Some((tick, number)),
        std::cmp::Ordering::Greater => Some((tick, 0)),
    }
}

fn mark(mark: &layout::Mark) -> Mark {
    let habits = Habits {
        clock: mark.clock.map(clock),
        has_decimal_comma: mark.decimal.map(|decimal| decimal == layout::Decimal::Comma),
        has_day_first: mark.date_order.map(|order| order == layout::DateOrder::DayFirst),
        windows_1252: mark.windows_1252,
        total_is_data: mark.total_is_data,
        summary_lines: mark.summary_lines,
        ..Habits::default()
    };
    Mark { offset: mark.offset, lines: mark.lines, rows: mark.rows, latest: mark.latest, habits, ..Mark::default() }
}

fn clock(clock: layout::Clock) -> stored::Clock {
    match clock {
        layout::Clock::Rows => stored::Clock::Rows,
        layout::Clock::Number { unit_nanos } => stored::Clock::Number { unit_nanos },
        layout::Clock::DateTime => stored::Clock::DateTime,
    }
}

fn tally(tally: &layout::Tally, columns: &Columns) -> stored::Tally {
    let nulls = |((name, kind), &count): (&(String, Kind), &u64)| stored::Nulls {
        column: name.clone(),
        kind: stored::kind_name(*kind).to_owned(),
        count,
    };
    let names = columns.read.iter().map(|(name, _)| name).chain(columns.time);
    stored::Tally {
        rows: tally.rows,
        rejected_rows: tally.rejected,
        rejects_bytes: tally.rejects_bytes,
        nulls: columns.read.iter().zip(&tally.nulls).map(nulls).collect(),
        seen: names.zip(&tally.seen).filter(|(_, seen)| **seen).map(|(name, _)| name.clone()).collect(),
        passed: tally.passed.iter().map(|&(what, count)| (reason(what).to_owned(), count)).collect(),
    }
}

fn reason(passed: layout::Passed) -> &'static str {
    match passed {
        layout::Passed::Title => "title",
        layout::Passed::Blank => "blank",
        layout::Passed::Comment => "comment",
        layout::Passed::Header => "header",
        layout::Passed::Units => "units",
        layout::Passed::Summary => "summary",
        layout::Passed::Total => "total",
    }
}

fn rows(batch: layout::Batch, columns: &Columns) -> stored::Rows {
    let sites = match batch.sites {
        layout::Labels::Numbers(numbers) => stored::Sites::Numbers(numbers),
        layout::Labels::Texts(texts) => stored::Sites::Names(strings(&texts)),
        layout::Labels::Coded { codes, names } => stored::Sites::Inputs { codes, sites: names },
    };
    // The command's keys were always text.
    let keys = if let Some(layout::Labels::Texts(keys)) = &batch.keys { Some(strings(keys)) } else { None };
    let column = |((name, kind), column): (&(String, Kind), layout::Column)| stored::Column {
        name: name.clone(),
        kind: stored::kind_name(*kind).to_owned(),
        cells: cells(column),
    };
    let columns = columns.read.iter().zip(batch.table).map(column).collect();
    stored::Rows { ticks: batch.ticks, sites, keys, columns, assumed: batch.assumed }
}

fn cells(column: layout::Column) -> Cells {
    match column {
        layout::Column::Number(numbers) => Cells::Numbers(numbers),
        layout::Column::Text(texts) => Cells::Texts(strings(&texts)),
        layout::Column::List { items, ends } => {
            let items = strings(&items);
            Cells::Lists(spans(&ends).map(|span| items.get(span).unwrap_or_default().to_vec()).collect())
        }
    }
}

fn strings(texts: &layout::Texts) -> Vec<String> {
    spans(&texts.ends).map(|span| texts.joined.get(span).unwrap_or_default().to_owned()).collect()
}

fn spans(ends: &[usize]) -> impl Iterator<Item = std::ops::Range<usize>> {
    let starts = std::iter::once(0).chain(ends.iter().copied());
    starts.zip(ends).map(|(start, &end)| start..end)
}
