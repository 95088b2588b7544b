//! The readings, as a scrape gets them.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};
use std::time::SystemTime;

use super::readings::{FIRING, Fleet, Outline, Readings, STATES};
use crate::input::Clock;
use crate::output::text::plain_line;
use crate::sink::delivery::Tally;

pub(super) struct Page {
    pub readings: Readings,
    pub socket_bytes: u64,
}

impl Display for Page {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_totals(out)?;
        lone_gauge(out, "stalled", "1 while /healthz fails.", self.readings.health.stall().is_some().into())?;
        if let Some(courier) = &self.readings.courier {
            write_delivery(&courier.tally(), out)?;
        }
        self.write_answers(out)?;
        if let Some(outline) = &self.readings.outline {
            self.write_rules(outline, out)?;
        }
        match &self.readings.fleet {
            Some(fleet) => write_fleet(fleet, out),
            None => self.write_inputs(out),
        }
    }
}

impl Page {
    fn write_totals(&self, out: &mut impl Write) -> fmt::Result {
        let Readings { rows, rejected_rows, cost, outline, .. } = &self.readings;
        counter(out, "rows_total", "Rows read.", *rows)?;
        counter(out, "rejected_rows_total", "Rows skipped as bad or late.", *rejected_rows)?;
        counter(out, "messages_total", "Transfers between a site and the coordinator.", cost.messages)?;
        counter(out, "payload_bytes_total", "The encoded size of those messages.", cost.payload_bytes)?;
        if outline.as_ref().is_some_and(|outline| outline.counts_shipping) {
            counter(out, "shipping_messages_total", "The messages that shipping every row takes.", cost.rows)?;
            counter(out, "shipping_bytes_total", "The bytes that central would send.", cost.shipping_bytes)?;
        }
        counter(out, "socket_bytes_total", "Bytes sent and received by this process.", self.socket_bytes)
    }

    fn write_answers(&self, out: &mut impl Write) -> fmt::Result {
        let answers = self.readings.answers.iter().map(|((rule, key), answer)| {
            let key = key.as_ref().map(|key| format!(",{}", label("key", key))).unwrap_or_default();
            (label("rule", rule) + &key, answer)
        });
        let states = answers.clone().filter(|(_, answer)| answer.state.is_some()).flat_map(|(labels, answer)| {
            STATES.map(|state| (format!("{labels},{}", label("state", state)), f64::from(answer.state == Some(state))))
        });
        gauge(out, "state", "1 for the state that a rule is in, and 0 for the others.", states)?;
        let estimates = answers.clone().map(|(labels, answer)| (labels, answer.estimate.value.unwrap_or(f64::NAN)));
        gauge(out, "estimate", "The coordinator's estimate, or NaN while it is undefined.", estimates)?;
        let lows = answers.clone().map(|(labels, answer)| (labels, answer.estimate.bounds().0));
        gauge(out, "estimate_low", "The least that the true value can be.", lows)?;
        let highs = answers.map(|(labels, answer)| (labels, answer.estimate.bounds().1));
        gauge(out, "estimate_high", "The greatest that the true value can be.", highs)
    }

    fn write_rules(&self, outline: &Outline, out: &mut impl Write) -> fmt::Result {
        let parts = || outline.labels.iter().zip(self.readings.rule_costs.iter());
        let messages = parts().map(|(rule, part)| (rule, part.messages));
        by_rule(out, "rule_messages_total", "counter", "Messages on one rule's account.", messages)?;
        let bytes = parts().map(|(rule, part)| (rule, part.payload_bytes));
        by_rule(out, "rule_payload_bytes_total", "counter", "Bytes on one rule's account.", bytes)?;
        if outline.watches && outline.is_keyed {
            // A rule with no firing key may have no other series, and is to show 0.
            let zeros = outline.labels.iter().map(|rule| (rule, 0));
            let keys = self.readings.answers.iter();
            let firing = keys.map(|((rule, _), answer)| (rule, u64::from(answer.state == Some(FIRING))));
            by_rule(out, "firing_keys", "gauge", "How many of a rule's keys are firing.", zeros.chain(firing))?;
        }
        Ok(())
    }

    fn write_inputs(&self, out: &mut impl Write) -> fmt::Result {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let inputs = self.readings.inputs.iter().map(|(name, input)| (label("input", name), input));
        let lags = inputs.clone().filter_map(|(labels, input)| Some((labels, now - input.event_time?)));
        gauge(out, "input_lag_seconds", "How far the time of an input's latest row is behind the clock.", lags)?;
        let silences = inputs.map(|(labels, input)| (labels, input.silence().as_secs_f64()));
        gauge(out, "input_silence_seconds", "How long ago an input last had something to give.", silences)
    }
}

fn write_delivery(tally: &Tally, out: &mut impl Write) -> fmt::Result {
    counter(out, "webhook_delivered_total", "Posts that the receiver has taken.", tally.delivered)?;
    lone_gauge(out, "webhook_waiting", "Posts that it has yet to take.", tally.waiting)?;
    counter(out, "webhook_refused_total", "Posts that it has refused for good.", tally.refused)?;
    counter(out, "webhook_superseded_total", "Posts that gave way to later ones in a full queue.", tally.superseded)?;
    counter(out, "webhook_failed_attempts_total", "Attempts that failed for a passing reason.", tally.failed_attempts)
}

fn write_fleet(fleet: &Fleet, out: &mut impl Write) -> fmt::Result {
    describe(out, "last_answered_tick", "gauge", "The last tick answered: seconds since 1970, or a row's number.")?;
    if let Some(tick) = fleet.last_answered() {
        writeln!(out, "geomon_last_answered_tick {}", fleet.clock.unix_seconds(tick).unwrap_or(tick as f64))?;
    }
    let agents = &fleet.status.agents;
    let members = agents.iter().filter(|agent| agent.is_member).count();
    lone_gauge(out, "members", "How many agents count in the answers.", members as u64)?;

    // A name comes from a peer. Doubling its backslashes first keeps two names from becoming one.
    let labels: Vec<String> =
        agents.iter().map(|it| label("agent", &plain_line(&it.name.replace('\\', "\\\\")))).collect();
    let labelled = || labels.iter().cloned().zip(agents);
    let members = labelled().map(|(labels, agent)| (labels, f64::from(agent.is_member)));
    gauge(out, "agent_member", "1 while an agent's rows count.", members)?;
    let connections = labelled().map(|(labels, agent)| (labels, f64::from(agent.is_connected)));
    gauge(out, "agent_connected", "1 while an agent has a connection.", connections)?;
    let lags = labelled().filter_map(|(labels, agent)| Some((labels, fleet.lag_of(agent)?)));
    let lag = if fleet.clock == Clock::Rows { "agent_lag_rows" } else { "agent_lag_seconds" };
    gauge(out, lag, "How far an agent was behind the foremost when it last said.", lags)?;
    let silences = labelled().map(|(labels, agent)| (labels, agent.silent_for.as_secs_f64()));
    gauge(out, "agent_silence_seconds", "How long ago an agent was last heard.", silences)?;
    describe(out, "agent_bytes_total", "counter", "Bytes sent to and received from an agent.")?;
    for (labels, agent) in labelled() {
        writeln!(out, "geomon_agent_bytes_total{{{labels}}} {}", agent.bytes)?;
    }
    Ok(())
}

fn describe(out: &mut impl Write, name: &str, kind: &str, help: &str) -> fmt::Result {
    writeln!(out, "# HELP geomon_{name} {help}\n# TYPE geomon_{name} {kind}")
}

fn counter(out: &mut impl Write, name: &str, help: &str, count: u64) -> fmt::Result {
    describe(out, name, "counter", help)?;
    writeln!(out, "geomon_{name} {count}")
}

fn lone_gauge(out: &mut impl Write, name: &str, help: &str, count: u64) -> fmt::Result {
    describe(out, name, "gauge", help)?;
    writeln!(out, "geomon_{name} {count}")
}

/// Adds up the counts of each label. Two rules can have the same one, and a series may not be given twice.
fn by_rule<'a>(
    out: &mut impl Write,
    name: &str,
    kind: &str,
    help: &str,
    counts: impl Iterator<Item = (&'a String, u64)>,
) -> fmt::Result {
    let mut sums: BTreeMap<&str, u64> = BTreeMap::new();
    for (rule, count) in counts {
        *sums.entry(rule).or_default() += count;
    }
    describe(out, name, kind, help)?;
    for (rule, sum) in sums {
        writeln!(out, "geomon_{name}{{{}}} {sum}", label("rule", rule))?;
    }
    Ok(())
}

fn gauge(out: &mut impl Write, name: &str, help: &str, samples: impl Iterator<Item = (String, f64)>) -> fmt::Result {
    describe(out, name, "gauge", help)?;
    for (labels, value) in samples {
        let value = if value == f64::INFINITY { "+Inf".to_owned() } else { value.to_string().replace("inf", "Inf") };
        writeln!(out, "geomon_{name}{{{labels}}} {value}")?;
    }
    Ok(())
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
