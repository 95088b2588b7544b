//! A hub's readings, as its status page shows them.

use geomon::fleet::AgentStatus;

use super::readings::{FIRING, Fleet, Outline, Readings};
use crate::input::Clock;
use crate::output::text::{counted, grouped, number, shortened};
use crate::report::status::{AgentRow, RuleRow, Status};
use crate::sink::board::Board;
use crate::sync::lock;

/// How many of a rule's firing keys are named, and by how many characters each.
const NAMED_KEYS: usize = 5;
const KEY_CHARACTERS: usize = 40;

pub(super) fn page(readings: &Readings, board: &Board) -> String {
    let mut status = Status::default();
    if let Some(outline) = &readings.outline {
        status.rules = outline.labels.iter().map(|label| rule_row(label, outline, readings)).collect();
    }
    if let Some(fleet) = &readings.fleet {
        status.agents = fleet.status.agents.iter().map(|agent| agent_row(agent, fleet)).collect();
        status.figures = figures(fleet);
    }
    match &*lock(board) {
        Some(chronicle) => chronicle.status_page(&status),
        None => status.page(&[], &[], None),
    }
}

fn figures(fleet: &Fleet) -> Vec<(String, String)> {
    let status = &fleet.status;
    let members = status.agents.iter().filter(|agent| agent.is_member).count();
    // The last tick answered is a nanosecond before a round time, and reads badly.
    let answered = fleet.last_answered().map_or_else(|| "-".to_owned(), |_| fleet.clock.text(status.answered_until));
    let figures = [
        ("Answered until", answered),
        ("Members", format!("{} of {}", grouped(members), grouped(status.agents.len()))),
        ("Rows", grouped(status.rows)),
        ("Rejected rows", grouped(status.rejected_rows)),
        ("Bytes", grouped(status.socket_bytes)),
    ];
    figures.map(|(name, figure)| (name.to_owned(), figure)).into()
}

fn rule_row(label: &str, outline: &Outline, readings: &Readings) -> RuleRow {
    let answers = || readings.answers.range((label.to_owned(), None)..).take_while(|((rule, _), _)| rule == label);
    let firing = answers().filter(|(_, answer)| answer.state == Some(FIRING));
    let firing_keys: Vec<&str> = firing.map(|((_, key), _)| key.as_deref().unwrap_or_default()).collect();
    let lone_answer = answers().next().map(|(_, answer)| answer).filter(|_| !outline.is_keyed);
    let state = match (outline.is_keyed, outline.watches) {
        (true, true) => name_firing(&firing_keys),
        (true, false) => format!("tracking {}", counted(answers().count() as u64, "key")),
        (false, true) => lone_answer.and_then(|answer| answer.state).unwrap_or("no answer yet").to_owned(),
        (false, false) => lone_answer.map_or("no answer yet", |_| "tracking").to_owned(),
    };
    let estimate = lone_answer.and_then(|answer| answer.estimate.value);
    RuleRow { label: label.to_owned(), state, is_firing: !firing_keys.is_empty(), estimate }
}

fn name_firing(keys: &[&str]) -> String {
    if keys.is_empty() {
        return "no key firing".to_owned();
    }
    let named: Vec<String> = keys.iter().take(NAMED_KEYS).map(|key| shortened(key, KEY_CHARACTERS)).collect();
    let rest = if keys.len() > NAMED_KEYS { "; …" } else { "" };
    format!("{} firing: {}{rest}", counted(keys.len() as u64, "key"), named.join("; "))
}

fn agent_row(agent: &AgentStatus, fleet: &Fleet) -> AgentRow {
    let lag = fleet.lag_of(agent).map(|lag| match fleet.clock {
        Clock::Rows => format!("{} rows", number(lag)),
        _ => format!("{lag:.1} s"),
    });
    AgentRow {
        name: agent.name.to_string(),
        is_member: agent.is_member,
        is_connected: agent.is_connected,
        reached: agent.frontier.map(|tick| fleet.clock.text(tick)),
        lag,
        silent_for: agent.silent_for,
        bytes: agent.bytes,
    }
}
