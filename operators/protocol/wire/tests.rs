use std::sync::Arc;

use rand::RngExt;

use super::bits::Writer;
use super::routine::{Head, routine_model};
use super::{Command, Handover, Presence, Report, Section, decode_share, encode_share, is_row};
use crate::geometry::{CellZone, Change, Cylinder, LaneZone, Limit, Measure, Metric, Model, Term, Zone};
use crate::protocol::MonitorJob;
use crate::query::Bundle;
use crate::testing::{Rng, seeded};
use crate::window::Log;
use crate::{Batch, Column, Monitor, Rule, Window};

/// A job of some conditions, and the bundle of all of them.
fn job(conditions: &[&str], window: Window) -> (Arc<MonitorJob>, Bundle) {
    let builder = Monitor::builder().window(window);
    let job =
        conditions.iter().fold(builder, |builder, sql| builder.rule(Rule::parse(sql).unwrap())).build().unwrap().job;
    let bundle = Bundle::new(&job.plan, &Vec::from_iter(0..conditions.len()));
    (job, bundle)
}

/// Rows of all sorts of numbers, as a job prepares them. Each stands for one of these numbers of copies.
fn rows(rng: &mut Rng, job: &MonitorJob, count: usize, weights: &[i64]) -> Log {
    let mut number = |_| match rng.random_range(0..5) {
        0 => f64::NAN,
        1 => f64::from(rng.random_range(-3..3)),
        2 => f64::from(rng.random_range(-99..99)) / 8.0,
        3 => -(any_size(rng) as f64),
        _ => rng.random::<f64>() * 1e30,
    };
    let table = job.plan.columns.iter().map(|_| Column::Number((0..count).map(&mut number).collect())).collect();
    let mut log = Log::new(&job.plan, 0);
    let mut tick = 0;
    let batch = Batch::new(vec![0; count], vec![0; count], table);
    let outcome = batch.for_each(&job.plan, |row| {
        tick += [0, 1, 7_000, any_size(rng) >> 30][rng.random_range(0..4)];
        let has_count = !row.items.is_empty() || row.terms.iter().any(|&term| term != 0.0);
        let weight = if has_count { weights[rng.random_range(0..weights.len())] } else { 1 };
        let terms: Vec<f64> = row.terms.iter().map(|term| term * weight as f64).collect();
        log.push(tick, &terms, row.items, weight);
    });
    outcome.unwrap();
    log.is_whole = false;
    log
}

fn any_size(rng: &mut Rng) -> u64 {
    rng.random::<u64>() >> rng.random_range(0..64)
}

fn change(rng: &mut Rng, model: &Model) -> Change {
    let mut change = Change::zero(model);
    for (sum, &term) in change.sums.iter_mut().zip(&model.terms) {
        for _ in 0..rng.random_range(0..3) {
            let scale = if term == Term::Count { 1.0 } else { 10f64.powi(rng.random_range(-2..3) * 10) };
            sum.add(f64::from(rng.random_range(-99..99)) * scale);
        }
    }
    change.cells = (0..rng.random_range(0..30))
        .map(|_| ((rng.random_range(0..2), any_size(rng)), rng.random::<i64>() >> rng.random_range(8..64)))
        .collect();
    change.tidy();
    change
}

fn zone(rng: &mut Rng, model: &Model) -> Arc<Zone> {
    let moving: Vec<_> = (0..model.width()).filter(|_| rng.random()).collect();
    let rank = moving.len();
    let integers = |rng: &mut Rng| (0..rank).map(|_| rng.random_range(-500..500)).collect();
    let metric = if rng.random() {
        Metric::Diagonal(integers(rng))
    } else {
        Metric::Triangular((0..rank * (rank + 1) / 2).map(|_| rng.random()).collect())
    };
    let cylinder = Cylinder {
        moving,
        metric,
        centring: Default::default(),
        slopes: integers(rng),
        limit: Limit::new(rng.random(), rng.random()),
    };
    let measure = |rng: &mut Rng| Measure { slope: rng.random_range(-99..99), grade: rng.random_range(0..=80) };
    let mut lane = || LaneZone {
        listed: (0..rng.random_range(0..9)).map(|_| (any_size(rng), measure(rng))).collect(),
        unlisted: measure(rng),
        cuts: None,
    };
    Zone::new(model, cylinder, CellZone { lanes: vec![lane(), lane()], limits: vec![Limit::NONE] }).into()
}

fn decode(job: &MonitorJob, bundle: &Bundle, bytes: &mut &[u8]) -> Option<Report> {
    let mut report = Report::default();
    report.decode(&bundle.parts, &job.format, Some(7), bytes).map(|()| report)
}

/// A report of the bundle's last part, and perhaps of the others.
fn report(rng: &mut Rng, job: &MonitorJob, bundle: &Bundle) -> Report {
    let presences = [Presence::Stays, Presence::Joins, Presence::Waits, Presence::Leaves];
    let mut report = Report {
        tick: (1 << 50) + any_size(rng) / 2,
        presence: presences[rng.random_range(0..4)],
        rows: any_size(rng),
        credit: rng.random::<i64>() >> rng.random_range(8..64),
        ..Report::default()
    };
    for (part, own) in bundle.parts.iter().enumerate() {
        let is_early = part + 1 < bundle.parts.len();
        if !is_early || rng.random() {
            report.sections.push(Section { part, is_early, change: change(rng, &own.plan.model) });
        }
    }
    if rng.random() {
        let waves = (0..rng.random_range(0..3)).map(|length| vec![rng.random(); length]).collect();
        report.handover = Some(Box::new(Handover { rows: rows(rng, job, 20, &[1]), waves }));
    }
    report
}

#[test]
fn messages_come_back_as_they_were_sent_and_damage_causes_no_panic() {
    let conditions = ["corr(x, y) > entropy(x + 1)", "avg(x) > entropy(y + 1)"];
    let jobs = [job(&conditions[..1], Window::Span(9)), job(&conditions, Window::Span(9))];
    for (mut rng, (job, bundle)) in seeded(400).zip(jobs.iter().cycle()) {
        let report = report(&mut rng, job, bundle);
        let mut bytes = Vec::new();
        report.encode(&bundle.parts, &job.format, 7, &mut bytes);
        let mut rest = &bytes[..];
        assert!(!is_row(rest));
        assert_eq!((decode(job, bundle, &mut rest), rest.len()), (Some(report), 0));
        assert_eq!(decode(job, bundle, &mut &bytes[..bytes.len() - 1]), None);

        let mut zones: Vec<_> = bundle.parts.iter().map(|part| Some(zone(&mut rng, &part.plan.model))).collect();
        if zones.len() > 1 && rng.random() {
            zones[0] = None;
        }
        let command = Command::Grant(zones);
        assert_eq!(Command::decode(&bundle.parts, &command.encode()), Some(command.clone()));

        for mut damaged in [bytes, command.encode()] {
            let place = rng.random_range(0..damaged.len());
            damaged[place] = rng.random();
            let _ = decode(job, bundle, &mut &damaged[..]);
            let _ = Command::decode(&bundle.parts, &damaged);
            let _ = job.format.decode(Some(7), &mut &damaged[..], &mut job.format.empty_log());
        }
    }
}

#[test]
fn a_routine_report_is_sent_just_as_any_other() {
    let (job, bundle) = job(&["corr(x, y) > 0.5"], Window::Span(9));
    let model = routine_model(&bundle.parts).unwrap();
    for mut rng in seeded(400) {
        let mut report = report(&mut rng, &job, &bundle);
        report.sections[0].change.cells.clear();
        let mut bytes = Vec::new();
        report.encode(&bundle.parts, &job.format, 7, &mut bytes);
        let mut rest = &bytes[..];
        let mut sums = Vec::new();
        let head = Head::decode_routine(model, 7, &mut rest, &mut sums);
        if report.presence != Presence::Stays || report.handover.is_some() {
            assert_eq!((head, rest), (None, &bytes[..]));
            continue;
        }
        assert_eq!(head, Some(Head { tick: report.tick, rows: report.rows, credit: report.credit }));
        assert_eq!((&sums[..], rest.len()), (&report.sections[0].change.sums[..], 0));
        let mut again = Vec::new();
        head.unwrap().encode_routine(model, &sums, 7, &mut again);
        assert_eq!(again, bytes);
    }
}

#[test]
fn rows_come_back_as_they_were_sent_in_the_size_that_is_foretold() {
    let sums = ["corr(x, y) > 0", "avg(x) > 0", "var_pop(x) > 1", "count(*) FILTER (WHERE y > 0) > 1"];
    let jobs = [job(&sums, Window::Span(100_000)), job(&["entropy(x + 1) > avg(y)"], Window::All)];
    for (mut rng, (job, _)) in seeded(40).zip(jobs.iter().cycle()) {
        let sent = rows(&mut rng, job, 50, &[1, 1, -1, 4, -1 << 31]);
        let mut received = job.format.empty_log();
        let mut last_row = None;
        for row in sent.held() {
            let arrival = job.format.first_arrival(sent.tick(row), last_row);
            let mut bytes = Vec::new();
            job.format.encode(&sent, row, arrival, &mut bytes);
            assert!(is_row(&bytes));
            assert_eq!(job.format.size(&sent, row, arrival).bytes, bytes.len() as u64);
            assert_eq!(job.format.decode(last_row, &mut &bytes[..], &mut received), Some(arrival));
            last_row = Some(arrival.tick);
        }
        assert_eq!(received, sent);
    }
}

#[test]
fn a_lone_value_is_sent_just_as_any_other_row() {
    let (job, _) = job(&["avg(x) > 0"], Window::All);
    let format = &job.format;
    for mut rng in seeded(20) {
        let sent = rows(&mut rng, &job, 50, &[1, 1, 1, -1]);
        let [mut quick_log, mut plain_log] = [format.empty_log(), format.empty_log()];
        let mut last_row = None;
        for row in sent.held() {
            let arrival = format.first_arrival(sent.tick(row), last_row);
            let [mut quick, mut plain] = [Vec::new(), Vec::new()];
            format.encode(&sent, row, arrival, &mut quick);
            format.encode_any(&sent, row, arrival, &mut plain);
            assert_eq!(quick, plain);
            assert_eq!(format.size(&sent, row, arrival).bytes, plain.len() as u64);

            assert_eq!(format.decode(last_row, &mut &quick[..], &mut quick_log), Some(arrival));
            assert_eq!(format.decode_any(last_row, &mut &plain[..], &mut plain_log), Some(arrival));
            assert_eq!(quick_log, plain_log);
            last_row = Some(arrival.tick);
        }
    }
}

#[test]
fn a_window_takes_no_more_than_its_rows_hold_back_for_it() {
    for (mut rng, window) in seeded(20).zip([Window::Span(1 << 50), Window::Rows(99)].into_iter().cycle()) {
        let (job, _) = job(&["corr(x, y) > entropy(x + 1)"], window);
        let log = rows(&mut rng, &job, 99, &[1]);
        let arrival = |row: u64| job.format.first_arrival(log.tick(row), row.checked_sub(1).map(|last| log.tick(last)));
        let held_back: u64 = log.held().map(|row| job.format.size(&log, row, arrival(row)).packed_bits).sum();
        let mut bytes = Vec::new();
        job.format.write_window(&mut Writer::new(&mut bytes), &log, log.tick(98));
        // Their number and the first one's age come on top.
        assert!((0..12).contains(&(bytes.len() as i64 - held_back as i64 / 8)), "{} for {held_back}", bytes.len());
    }
}

#[test]
fn a_small_change_or_row_takes_a_few_bytes() {
    let (job, bundle) = job(&["avg(x) > 0", "var_pop(x) > 0"], Window::All);
    let change = Change { sums: [0.0, -3.0].into_iter().map(Into::into).collect(), cells: Vec::new() };
    let sections = [Section { change, ..Section::default() }].into();
    let mut bytes = Vec::new();
    Report { tick: 1_005, rows: 1, sections, ..Report::default() }.encode(
        &bundle.parts[..1],
        &job.format,
        1_000,
        &mut bytes,
    );
    assert_eq!(bytes, [0x24, 0xa9, 0x1b]);

    // Neither the second rule's count and sum nor its square take any room.
    let mut log = Log::new(&job.plan, 0);
    log.push(1_005, &[1.0, -3.0, 1.0, -3.0, 9.0], &[], 1);
    bytes.clear();
    job.format.encode(&log, 0, job.format.first_arrival(1_005, Some(1_000)), &mut bytes);
    assert_eq!(bytes, [0x93, 0xde, 0x00]);
}

#[test]
fn shares_round_down() {
    for sites in 1..3_000 {
        let total = decode_share(encode_share(1.0 / f64::from(sites))) * f64::from(sites);
        assert!((0.999..1.0 - 1e-6).contains(&total), "{sites}: {total}");
    }
}
