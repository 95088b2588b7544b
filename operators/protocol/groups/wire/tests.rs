//! What is sent is what is read, and takes the bits that a site's account reckons with.

use rand::RngExt;

use super::command::Terms;
use super::text::{read_text, write_text};
use super::*;
use crate::geometry::{Axis, Exact, Fence, Side, Sides};
use crate::protocol::groups::job::GroupRun;
use crate::protocol::groups::layout::Scope;
use crate::protocol::groups::tally::Tally;
use crate::protocol::wire::{Reader, Writer};
use crate::testing::{Rng, Stream, seeded};
use crate::{Monitor, Rule};

const HANDLES: usize = 37;

/// Its keys have every kind of axis, and so has its overall vector but for a bag.
fn monitor(rng: &mut Rng) -> Monitor {
    let rule = Rule::parse("avg(x) > overall(avg(y)) AND chi2(p = 'c0') > 9 AND mutual_info(p, q) > 1").unwrap();
    Stream { keyed: true, ..Stream::random(rng, 10) }.builder().grouped().rule(rule).build().unwrap()
}

fn text(rng: &mut Rng) -> String {
    let letters: Vec<char> = ["0.9", "az_", "aZ7 ", "é\0x"][rng.random_range(0..4)].chars().collect();
    (0..rng.random_range(0..40)).map(|_| letters[rng.random_range(0..letters.len())]).collect()
}

fn key(rng: &mut Rng) -> KeyName {
    if rng.random() { KeyName::Handle(rng.random_range(0..HANDLES)) } else { KeyName::Text(text(rng).into()) }
}

fn some<T>(rng: &mut Rng, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.random_range(0..3)).map(|_| make(rng)).collect()
}

fn tally(rng: &mut Rng, scope: &Scope) -> Tally {
    let mut tally = Tally::zero(scope);
    for (axis, sum) in scope.axes.iter().zip(&mut tally.sums) {
        let is_value = matches!(axis, Axis::Value { .. });
        *sum = Exact::from(if is_value { rng.random_range(-1e6..1e6) } else { rng.random_range(-2..3).into() });
    }
    for counts in &mut tally.bags {
        counts.add([rng.random(), rng.random()], rng.random_range(1..9));
    }
    tally
}

fn fence(rng: &mut Rng, scope: &Scope) -> Fence {
    let mut side = || Side { room: 1e7f64.powf(rng.random_range(-1.0..1.0)), slope: rng.random_range(-2.0..2.0) };
    let wanted = Fence(scope.axes.iter().map(|_| Sides { low: side(), high: side() }).collect());
    let sent = sendable(&scope.axes, &wanted);
    for (sent, wanted) in sent.0.iter().zip(&wanted.0) {
        assert!(sent.low.room <= wanted.low.room && sent.high.room <= wanted.high.room);
    }
    sent
}

#[test]
fn a_text_is_read_back_and_takes_the_bits_that_are_reckoned() {
    for mut rng in seeded(200) {
        let text = text(&mut rng);
        let mut bytes = Vec::new();
        let mut out = Writer::new(&mut bytes);
        write_text(&mut out, &text);
        assert_eq!(out.written(), text_bits(&text), "{text:?}");
        drop(out);
        assert_eq!(read_text(&mut Reader::new(&bytes)).as_deref(), Some(&*text));
    }
}

#[test]
fn a_report_is_read_back_and_no_part_of_one_is() {
    for mut rng in seeded(50) {
        let rng = &mut rng;
        let run = GroupRun::new(monitor(rng).job.clone(), None);
        let layout = &run.layout;
        let message = Message::Report(Report {
            profile: None,
            overall: some(rng, |rng| tally(rng, &layout.overall)).pop(),
            entries: some(rng, |rng| Entry { key: key(rng), change: tally(rng, &layout.own) }),
            cooled: some(rng, |rng| rng.random_range(0..HANDLES)),
        });
        let gap = rng.random_range(0..100_000);
        let mut bytes = Vec::new();
        message.encode(layout, gap, HANDLES, &mut bytes);
        assert_eq!(gap_of(&bytes), Some(gap));
        assert_eq!(Message::decode(layout, HANDLES, &mut &bytes[..]), Some(message));
        assert!((0..bytes.len()).all(|end| Message::decode(layout, HANDLES, &mut &bytes[..end]).is_none()));
    }
}

#[test]
fn a_site_gets_the_very_fences_that_were_proved() {
    for mut rng in seeded(50) {
        let rng = &mut rng;
        let run = GroupRun::new(monitor(rng).job.clone(), None);
        let layout = &run.layout;
        let command = Command::Obey(Orders {
            terms: Terms {
                allowance: some(rng, |rng| fence(rng, &layout.own)).pop(),
                overall: some(rng, |rng| fence(rng, &layout.overall)).pop(),
            },
            grants: some(rng, |rng| (key(rng), fence(rng, &layout.own))),
            releases: some(rng, |rng| rng.random_range(0..HANDLES)),
        });
        assert_eq!(Command::decode(layout, HANDLES, &command.encode(layout, HANDLES)), Some(command));
    }
}
