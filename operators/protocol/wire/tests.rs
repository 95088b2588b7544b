use rand::RngExt;

use super::{Command, Presence, Promise, Report, decode_share, encode_share};
use crate::geometry::{CellZone, Change, Cylinder, LaneZone, Limit, Measure, Metric, Model, Zone};
use crate::testing::{Rng, seeded};
use crate::{Monitor, Rule};

fn model(sql: &str) -> Model {
    Monitor::builder().rule(Rule::parse(sql).unwrap()).build().unwrap().job.plan.rules[0].model.clone()
}

fn any_size(rng: &mut Rng) -> u64 {
    rng.random::<u64>() >> rng.random_range(0..64)
}

fn change(rng: &mut Rng, model: &Model) -> Change {
    let mut change = Change::zero(model);
    for sum in &mut change.sums {
        (0..rng.random_range(0..3))
            .for_each(|_| sum.add(f64::from(rng.random_range(-99..99)) * 10f64.powi(rng.random_range(-2..3) * 10)));
    }
    change.cells = (0..rng.random_range(0..30))
        .map(|_| ((rng.random_range(0..2), any_size(rng)), rng.random::<i64>() >> rng.random_range(8..64)))
        .collect();
    change.tidy();
    change
}

fn grant(rng: &mut Rng, model: &Model) -> Command {
    let moving: Vec<_> = (0..model.width()).filter(|_| rng.random()).collect();
    let rank = moving.len();
    let integers = |rng: &mut Rng| (0..rank).map(|_| rng.random_range(-500..500)).collect();
    let metric = if rng.random() {
        Metric::Diagonal(integers(rng))
    } else {
        Metric::Triangular((0..rank * (rank + 1) / 2).map(|_| rng.random()).collect())
    };
    let cylinder = Cylinder { moving, metric, slopes: integers(rng), limit: Limit::new(rng.random(), rng.random()) };
    let measure = |rng: &mut Rng| Measure { slope: rng.random_range(-99..99), grade: rng.random_range(0..=80) };
    let mut lane = || LaneZone {
        listed: (0..rng.random_range(0..9)).map(|_| (any_size(rng), measure(rng))).collect(),
        unlisted: measure(rng),
    };
    Command::Grant(
        Zone::new(model, cylinder, CellZone { lanes: vec![lane(), lane()], limits: vec![Limit::NONE] }).into(),
    )
}

fn decode(model: &Model, previous: Option<u64>, bytes: &mut &[u8]) -> Option<Report> {
    let mut report = Report::default();
    report.decode(model, previous, bytes).map(|()| report)
}

#[test]
fn messages_come_back_as_they_were_sent_and_damage_causes_no_panic() {
    let model = model("corr(x, y) > entropy(p)");
    for (case, mut rng) in seeded(400).enumerate() {
        let promise = |_| Promise { age: any_size(&mut rng), change: change(&mut rng, &model) };
        let promises = (0..case % 3).map(promise).collect();
        let presences = [Presence::Stays, Presence::Joins("köln".into()), Presence::Waits("".into()), Presence::Leaves];
        let report = Report {
            tick: 7 + any_size(&mut rng) / 2,
            presence: presences[case % 4].clone(),
            rows: any_size(&mut rng),
            change: change(&mut rng, &model),
            promises,
            scatter: None,
        };
        let (command, mut bytes) = (grant(&mut rng, &model), Vec::new());
        report.encode(&model, 7, &mut bytes);
        let mut rest = &bytes[..];
        assert_eq!((decode(&model, Some(7), &mut rest), rest.len()), (Some(report), 0));
        assert_eq!(Command::decode(&model, &command.encode()), Some(command.clone()));

        assert_eq!(decode(&model, Some(7), &mut &bytes[..bytes.len() - 1]), None);
        for mut damaged in [bytes, command.encode()] {
            let place = rng.random_range(0..damaged.len());
            damaged[place] = rng.random();
            let _ = (decode(&model, Some(7), &mut &damaged[..]), Command::decode(&model, &damaged));
        }
    }
}

#[test]
fn a_small_change_takes_a_few_bytes() {
    let (model, mut bytes) = (model("avg(x) > 0"), Vec::new());
    let change = Change { sums: [0.0, -3.0].into_iter().map(Into::into).collect(), cells: Vec::new() };
    Report { tick: 1_005, rows: 1, change, ..Report::default() }.encode(&model, 1_000, &mut bytes);
    assert_eq!(bytes, [0x24, 0xc9, 0x0d]);
}

#[test]
fn shares_round_down() {
    for sites in 1..3_000 {
        let total = decode_share(encode_share(1.0 / f64::from(sites))) * f64::from(sites);
        assert!((0.999..1.0 - 1e-6).contains(&total), "{sites}: {total}");
    }
}
