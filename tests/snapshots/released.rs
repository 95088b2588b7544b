//! A snapshot that a program stored with bincode under release 0.1.0, on two workers at tick 500. Its rows are synthetic.

use std::ops::Range;

use geomon::{
    Amendment, Batch, Column, Expr, Kind, Labels, Monitor, MonitorBuilder, MonitorError, Resume, Rule, Snapshot,
    SnapshotError, State, Texts, Tick, Window,
};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const STORED: &[u8] = include_bytes!("fixtures/service-0.1.0.bincode");
/// Its first part, which has all the state, as version 2 stores it.
const STORED_AS_VERSION_2: &[u8] = include_bytes!("fixtures/service-version-2.snapshot");
const END: Tick = 1_000;

fn parts() -> Vec<Snapshot> {
    bincode::deserialize(STORED).unwrap()
}

fn without_rules() -> MonitorBuilder {
    Monitor::builder().filter(Expr::parse("NOT canary").unwrap()).keyed().window(Window::Span(100)).starting_at(99)
}

/// The job that saved it, with any threshold for its first rule.
fn service(load: f64) -> Monitor {
    let rule = |sql: &str| Rule::parse(sql).unwrap();
    let slow = rule(&format!("avg(load) > {load}")).hold_for(10).clear_when(Expr::parse("avg(load) < 30.5").unwrap());
    let others = [
        "entropy(status) > 0.5",
        "count(*) FILTER (WHERE list_contains(tags, 'slow')) >= 20",
        "approx_count_distinct(status) > 1.5",
    ];
    others.map(rule).into_iter().fold(without_rules().rule(slow), MonitorBuilder::rule).build().unwrap()
}

/// Even ticks are one region's, which is slow from 300 to 700. Half of the other's fail from 400 to 800.
fn requests(monitor: &Monitor, ticks: Range<Tick>) -> [Batch; 1] {
    let is_slow = |tick: Tick| tick.is_multiple_of(2) && (300..700).contains(&tick);
    let has_failed = |tick: Tick| tick % 4 == 1 && (400..800).contains(&tick);
    let column = |(name, kind): &(String, Kind)| {
        let mut column = Column::new(*kind);
        for tick in ticks.clone() {
            match &mut column {
                Column::Number(flags) if name == "canary" => flags.push(f64::from(tick % 25 == 24)),
                Column::Number(loads) if tick % 7 == 0 => loads.push(f64::NAN),
                Column::Number(loads) => loads.push(if is_slow(tick) { 90.0 } else { 10.0 }),
                Column::Text(statuses) => statuses.push(if has_failed(tick) { "error" } else { "fine" }),
                Column::List(tags) => tags.push([if is_slow(tick) { "slow" } else { "quick" }]),
                other => panic!("{other:?}"),
            }
        }
        column
    };
    let sites = Labels::coded(ticks.clone().map(|tick| tick as u32 % 3).collect(), &["north", "south", "west"]);
    let regions: Texts = ticks.clone().map(|tick| if tick % 2 == 0 { "eu" } else { "us" }).collect();
    [Batch::new(ticks.clone().collect(), sites, monitor.columns().iter().map(column).collect()).keyed(regions)]
}

type Changes = Vec<(Tick, usize, String, State)>;

fn changes(monitor: &Monitor, ticks: Range<Tick>) -> Result<Changes, MonitorError> {
    let (answers, _) = monitor.simulate(&requests(monitor, ticks), 1)?;
    Ok(answers
        .into_iter()
        .map(|answer| (answer.tick, answer.rule, answer.key.unwrap().to_string(), answer.state))
        .collect())
}

#[test]
fn it_resumes_to_the_states_of_an_unbroken_run() {
    let monitor = service(50.5);
    let mut unbroken = changes(&monitor, 0..END).unwrap();
    unbroken.retain(|&(tick, ..)| tick >= 500);
    assert_eq!(unbroken.len(), 4);

    let upgraded = parts().into_iter().map(|part| monitor.upgrade(part).unwrap()).collect();
    let through_bytes = parts().iter().map(|part| Snapshot::from_bytes(&part.to_bytes()).unwrap()).collect();
    for given in [parts(), [parts(), parts()].concat(), upgraded, through_bytes] {
        assert_eq!(changes(&monitor.resume(given, |_| 0).unwrap(), 500..END), Ok(unbroken.clone()));
    }
}

/// Version 2 stores the names of series and settings, and a job whose names have changed would be refused or wait.
#[test]
fn stored_as_version_2_it_is_still_the_same_job_with_the_same_sums() {
    let monitor = service(50.5);
    let resumed = monitor.resume(vec![Snapshot::from_bytes(STORED_AS_VERSION_2).unwrap()], |_| 0).unwrap();
    assert_eq!(resumed.amendments(), []);
    assert_eq!(changes(&resumed, 500..END), changes(&monitor.resume(parts(), |_| 0).unwrap(), 500..END));
}

#[test]
fn its_proofs_are_not_taken_for_those_of_another_threshold() {
    let found = changes(&service(5.0).resume(parts(), |_| 0).unwrap(), 500..END).unwrap();
    assert_eq!(found[0], (510, 0, "us".to_owned(), State::Firing));
}

#[test]
fn once_upgraded_its_job_can_change() {
    let upgraded = parts().into_iter().map(|part| service(50.5).upgrade(part).unwrap()).collect();
    let monitor = without_rules().rule(Rule::parse("sum(load) > 1000").unwrap()).build().unwrap();
    let changed = monitor.resume_with(Resume::new(upgraded, |_| 0).allow_changes()).unwrap();
    assert!(matches!(changed.amendments(), [.., Amendment::Removed { .. }, Amendment::Added { rule: 0, .. }]));
    let from_then = without_rules().starting_at(500).rule(Rule::parse("sum(load) > 1000").unwrap()).build().unwrap();
    assert_eq!(changes(&changed, 500..END), changes(&from_then, 0..END));
}

#[test]
fn a_missing_part_or_a_job_of_another_shape_is_an_error() {
    // The first part has every site, so one is taken out of it: a part is its version, tick, sites and hub.
    type Stored = (u32, Tick, Vec<(u64, Vec<u8>)>, Option<Vec<u8>>);
    let mut stored: Vec<Stored> = bincode::deserialize(STORED).unwrap();
    let lost_site = stored[0].2[0].0;
    stored[0].2.retain(|&(site, _)| site != lost_site);
    let lacking = bincode::deserialize(&bincode::serialize(&stored).unwrap()).unwrap();
    let outcome = changes(&service(50.5).resume(lacking, |_| 0).unwrap(), 500..END);
    assert!(matches!(outcome, Err(MonitorError::Snapshot(SnapshotError::MissingPart { .. }))), "{outcome:?}");
    let other = without_rules().rule(Rule::parse("avg(load) > 1").unwrap()).build().unwrap();
    assert_eq!(other.resume(parts(), |_| 0).err(), Some(MonitorError::Damaged.into()));
}

/// Version 1 has no checksum, so a flipped value cannot be told from a real one.
#[test]
fn damage_never_makes_it_panic_or_hang() {
    let monitor = service(50.5);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut refused = 0;
    for _ in 0..1_500 {
        let mut damaged = STORED.to_vec();
        damaged[rng.random_range(0..STORED.len())] ^= 1 << rng.random_range(0..8);
        let resumed = bincode::deserialize(&damaged).ok().and_then(|parts| monitor.resume(parts, |_| 0).ok());
        refused += u32::from(resumed.is_none_or(|resumed| changes(&resumed, 500..620).is_err()));
    }
    assert!((100..1_400).contains(&refused), "{refused}");
}
