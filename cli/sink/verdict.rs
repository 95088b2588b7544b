//! What a job cost beside shipping every row, in words.

use std::cmp::Ordering;

use super::stats::{RuleStats, Stats};
use crate::output::text::{counted, grouped, shortened};

/// The summary names this many rules. `--stats` and the report have them all.
const NAMED_RULES: usize = 3;
/// A rule without a name goes by its text, which can be of any length.
const LONGEST_LABEL: usize = 80;

/// What `--strategy central` does, without a step and with one.
const SHIPPING_ROWS: &str = "shipping every row";
const SHIPPING_STEPS: &str = "shipping each step's sums";
/// Much of a stepped job's saving on rows is the step's own, whatever the strategy.
const ABOUT_STEPS: &str = "With --step, even --strategy central sends at most one message for each site and step.";

/// What was sent, and what a scheme of shipping would have taken, in one unit.
#[derive(Clone, Copy)]
struct Comparison {
    unit: &'static str,
    sent: u64,
    shipping: u64,
    scheme: &'static str,
}

impl Comparison {
    fn is_lost(self) -> bool {
        self.sent > self.shipping
    }

    /// As in "93 times fewer than the 336,776 of shipping every row".
    fn relation(self) -> String {
        let Self { sent, shipping, scheme, .. } = self;
        let baseline = format!("the {} of {scheme}", grouped(shipping));
        let times = sent.max(shipping) as f64 / sent.min(shipping) as f64;
        let percent = 100.0 * sent.abs_diff(shipping) as f64 / shipping as f64;
        match sent.cmp(&shipping) {
            Ordering::Equal => format!("as many as {scheme}"),
            _ if times.is_infinite() => format!("against {baseline}"),
            Ordering::Less if times >= 1.5 => format!("{} times fewer than {baseline}", factor(times)),
            Ordering::Less if percent >= 1.0 => format!("{percent:.0}% fewer than {baseline}"),
            Ordering::Less => format!("just under {baseline}"),
            Ordering::Greater if times >= 1.5 => format!("{} times {baseline}", factor(times)),
            Ordering::Greater if percent >= 1.0 => format!("{percent:.0}% more than {baseline}"),
            Ordering::Greater => format!("just over {baseline}"),
        }
    }

    fn phrase(self) -> String {
        format!("{}, {}", counted(self.sent, self.unit), self.relation())
    }
}

fn factor(times: f64) -> String {
    if times >= 10.0 { grouped(times.round() as u64) } else { format!("{times:.1}") }
}

impl Stats {
    /// A sentence on the messages, one on the bytes, and one if monitoring lost in either. A job that `ships_rows` is
    /// the baseline, and cannot lose to it.
    pub(crate) fn verdict(&self, ships_rows: bool) -> Vec<String> {
        let Some(shipping_bytes) = self.shipping_bytes else { return vec![self.of_synopses()] };
        if self.lacks_last_rows {
            let sent =
                format!("Sent {} and {}.", counted(self.messages, "message"), counted(self.payload_bytes, "byte"));
            return vec![sent, "Agents count their rows only now and then, so the last ones are left out.".to_owned()];
        }
        let messages =
            Comparison { unit: "message", sent: self.messages, shipping: self.windowed_rows, scheme: SHIPPING_ROWS };
        let scheme = if self.has_step { SHIPPING_STEPS } else { SHIPPING_ROWS };
        let bytes = Comparison {
            unit: "byte",
            sent: self.payload_bytes - self.uncompared_bytes,
            shipping: shipping_bytes,
            scheme,
        };
        // Nothing is known of shipping until it has been counted for a row.
        let bytes = Some(bytes).filter(|bytes| bytes.shipping > 0);

        let all_bytes = counted(self.payload_bytes, "byte");
        let of_bytes = match bytes {
            None => format!("Sent {all_bytes}."),
            Some(bytes) if self.uncompared_bytes == 0 => format!("Sent {}.", bytes.phrase()),
            Some(bytes) => format!("Sent {all_bytes} in all. Since the upgrade from 0.1.0: {}.", bytes.phrase()),
        };
        let mut sentences = vec![format!("Sent {}.", messages.phrase()), of_bytes];
        sentences.extend(self.has_step.then(|| ABOUT_STEPS.to_owned()));
        let lost_in = match (messages.is_lost(), bytes.is_some_and(Comparison::is_lost)) {
            (true, true) => Some("messages and in bytes"),
            (true, false) => Some("messages"),
            (false, true) => Some("bytes"),
            (false, false) => None,
        };
        if let Some(units) = lost_in.filter(|_| !ships_rows) {
            sentences.push(format!("Monitoring lost in {units}: --strategy central would have sent fewer."));
        }
        sentences
    }

    /// A sketch has no strategy that ships rows, and a synopsis is far larger than a row, so no saving is claimed.
    fn of_synopses(&self) -> String {
        let rows = counted(self.windowed_rows, "row");
        let messages = counted(self.messages, "message");
        let bytes = counted(self.payload_bytes, "byte");
        let bytes_a_row = self.payload_bytes as f64 / self.windowed_rows as f64;
        let rate = match bytes_a_row {
            _ if self.windowed_rows == 0 => String::new(),
            ..0.1 => ", under 0.1 a row".to_owned(),
            _ => format!(", {} a row", factor(bytes_a_row)),
        };
        format!("Sent synopses of {rows} in {messages} ({bytes}{rate}).")
    }

    /// A heading and a line for each of the rules that cost most. It is empty unless there are several rules.
    pub(crate) fn dearest_rules(&self) -> Vec<String> {
        let mut rules: Vec<&RuleStats> = self.rules.iter().filter(|rule| self.weight(rule) > 0.0).collect();
        if self.rules.len() < 2 || rules.is_empty() {
            return Vec::new();
        }
        rules.sort_by(|a, b| self.weight(b).total_cmp(&self.weight(a)));
        let mut lines = vec![format!("Of {} rules, these cost most:", grouped(self.rules.len()))];
        for rule in rules.into_iter().take(NAMED_RULES) {
            let label = shortened(&rule.rule, LONGEST_LABEL);
            lines.push(format!("  {}: {label}", amounts(rule.messages, rule.payload_bytes)));
        }
        let (messages, bytes) = self.unattributed();
        if messages > 0 || bytes > 0 {
            lines.push(format!("  {} were on no one rule's account.", amounts(messages, bytes)));
        }
        lines
    }

    /// A rule's share of the messages or of the bytes, whichever is greater.
    fn weight(&self, rule: &RuleStats) -> f64 {
        let of_messages = rule.messages as f64 / self.messages.max(1) as f64;
        let of_bytes = rule.payload_bytes as f64 / self.payload_bytes.max(1) as f64;
        of_messages.max(of_bytes)
    }

    /// The messages and the bytes that are in no rule's part.
    pub(super) fn unattributed(&self) -> (u64, u64) {
        let messages: u64 = self.rules.iter().map(|rule| rule.messages).sum();
        let bytes: u64 = self.rules.iter().map(|rule| rule.payload_bytes).sum();
        (self.messages - messages, self.payload_bytes - bytes)
    }
}

fn amounts(messages: u64, bytes: u64) -> String {
    format!("{} and {}", counted(messages, "message"), counted(bytes, "byte"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 1,000 rows that would take 8,000 bytes to ship.
    fn spent(messages: u64, payload_bytes: u64) -> Stats {
        Stats { messages, payload_bytes, windowed_rows: 1_000, shipping_bytes: Some(8_000), ..Stats::default() }
    }

    #[test]
    fn a_figure_is_put_beside_that_of_shipping_whichever_is_greater() {
        for (sent, expected) in [
            (0, "against the 1,000 of"),
            (11, "91 times fewer than the 1,000 of"),
            (400, "2.5 times fewer than the 1,000 of"),
            (800, "20% fewer than the 1,000 of"),
            (999, "just under the 1,000 of"),
            (1_000, "as many as"),
            (1_001, "just over the 1,000 of"),
            (1_100, "10% more than the 1,000 of"),
            (7_000, "7.0 times the 1,000 of"),
        ] {
            let relation = Comparison { unit: "byte", sent, shipping: 1_000, scheme: SHIPPING_ROWS }.relation();
            assert_eq!(relation, format!("{expected} shipping every row"));
        }
        assert_eq!(
            Comparison { unit: "byte", sent: 5, shipping: 0, scheme: SHIPPING_ROWS }.relation(),
            "against the 0 of shipping every row"
        );
    }

    #[test]
    fn a_loss_in_either_unit_is_said_plainly() {
        let expected = [
            "Sent 20 messages, 50 times fewer than the 1,000 of shipping every row.",
            "Sent 56,000 bytes, 7.0 times the 8,000 of shipping every row.",
            "Monitoring lost in bytes: --strategy central would have sent fewer.",
        ];
        assert_eq!(spent(20, 56_000).verdict(false), expected);
        assert!(spent(1_001, 50).verdict(false)[2].starts_with("Monitoring lost in messages:"));
        assert!(spent(1_001, 8_001).verdict(false)[2].starts_with("Monitoring lost in messages and in bytes:"));
        assert_eq!(spent(1_000, 8_000).verdict(false).len(), 2);
        assert_eq!(spent(1_001, 8_001).verdict(true).len(), 2);
    }

    #[test]
    fn bytes_from_before_shipping_was_counted_are_not_compared() {
        let verdict = Stats { uncompared_bytes: 90_000, ..spent(20, 92_000) }.verdict(false);
        let expected = "Sent 92,000 bytes in all. Since the upgrade from 0.1.0: \
                        2,000 bytes, 4.0 times fewer than the 8,000 of shipping every row.";
        assert_eq!(verdict[1..], [expected]);
        let before_any_row = Stats { uncompared_bytes: 90_000, shipping_bytes: Some(0), ..spent(20, 90_010) };
        assert_eq!(before_any_row.verdict(false)[1..], ["Sent 90,010 bytes."]);
    }

    #[test]
    fn a_sketch_claims_no_saving() {
        let verdict = Stats { shipping_bytes: None, ..spent(3, 2_500) }.verdict(false);
        assert_eq!(verdict, ["Sent synopses of 1,000 rows in 3 messages (2,500 bytes, 2.5 a row)."]);
    }

    #[test]
    fn the_rules_that_are_named_are_the_dearest_in_messages_or_in_bytes() {
        let part = |rule: &str, messages, payload_bytes| RuleStats { rule: rule.into(), messages, payload_bytes };
        let rules = vec![
            part("cheap", 1, 10),
            part("chatty\n", 60, 100),
            part("silent", 0, 0),
            part("bulky", 2, 700),
            part("fair", 30, 150),
        ];
        let expected = [
            "Of 5 rules, these cost most:",
            "  2 messages and 700 bytes: bulky",
            "  60 messages and 100 bytes: chatty\\n",
            "  30 messages and 150 bytes: fair",
            "  7 messages and 40 bytes were on no one rule's account.",
        ];
        assert_eq!(Stats { rules, ..spent(100, 1_000) }.dearest_rules(), expected);
        for rules in [vec![part("alone", 100, 1_000)], vec![part("a", 0, 0), part("b", 0, 0)]] {
            assert!(Stats { rules, ..spent(100, 1_000) }.dearest_rules().is_empty());
        }
    }
}
