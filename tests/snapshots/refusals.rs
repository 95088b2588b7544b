//! What does not belong together is refused, and what does is taken however it is handed over.

use geomon::dataflow::Cluster;
use geomon::timely::dataflow::operators::capture::Event as Captured;
use geomon::timely::dataflow::operators::{Capture, ToStream};
use geomon::{
    Amendment, BuildError, Expr, Monitor, MonitorError, MonitorStream, Resume, Row, Rule, Snapshot, SnapshotError,
    State, Strategy, Tick, Window,
};

use crate::harness::{builder, outcome, rows, run, run_each, snapshots, states, worker_of};

const RULE: &str = "avg(x) > 60";
/// When the window's mean passes 60, once rows of 50 give way to rows of 90 at tick 100.
const FIRES: [(Tick, State); 1] = [(105, State::Firing)];

/// The two parts of a job that has answered the ticks before 100.
fn saved(monitor: Monitor) -> Vec<Snapshot> {
    let parts = snapshots(&run(2, monitor, rows(0..101, 50.0)));
    assert_eq!(parts.iter().map(Snapshot::tick).collect::<Vec<_>>(), [100, 100]);
    parts
}

fn monitor() -> Monitor {
    builder(RULE).build().unwrap()
}

fn go_on(workers: usize, monitor: Monitor) -> Result<Vec<(Tick, State)>, MonitorError> {
    outcome(&run(workers, monitor, rows(100..200, 90.0)))
}

fn refusal(resumed: Result<Monitor, BuildError>) -> SnapshotError {
    match resumed {
        Err(BuildError::Monitor(MonitorError::Snapshot(error))) => error,
        other => panic!("{other:?}"),
    }
}

#[test]
fn parts_are_taken_in_any_order_on_any_workers_and_even_twice() {
    let parts = saved(monitor());
    for (workers, order) in [(1, &[0, 1][..]), (3, &[1, 0]), (2, &[0, 1, 1, 0])] {
        let given = order.iter().map(|&part| parts[part].clone()).collect();
        assert_eq!(go_on(workers, monitor().resume(given, worker_of(workers)).unwrap()), Ok(FIRES.into()));
    }
}

#[test]
fn each_process_needs_only_the_parts_of_its_own_sites() {
    let parts = saved(monitor());
    let own = move |worker: usize| monitor().resume(Vec::from_iter(parts.get(worker).cloned()), worker_of(2)).unwrap();
    // The third worker has no part, and no site.
    let later = rows(100..200, 90.0).filter(|_, site| site < 2);
    // At tick 107 the window has twelve rows of 50 and four of 90, whose mean is just 60.
    assert_eq!(outcome(&run_each(3, own, later)), Ok(vec![(108, State::Firing)]));
}

#[test]
fn a_missing_part_is_an_error() {
    let parts = saved(monitor());
    let without_second = monitor().resume(vec![parts[0].clone()], worker_of(2)).unwrap();
    let is_missing =
        |error| matches!(error, MonitorError::Snapshot(SnapshotError::MissingPart { site, .. }) if site == "1");
    assert!(is_missing(without_second.simulate(&[], 0).unwrap_err()));
    assert!(is_missing(go_on(2, without_second).unwrap_err()));
    for given in [vec![parts[1].clone()], Vec::new()] {
        assert_eq!(go_on(2, monitor().resume(given, worker_of(2)).unwrap()), Err(MonitorError::Damaged));
    }
    let only_second_resumes =
        move |worker| if worker == 0 { monitor() } else { monitor().resume(parts.clone(), worker_of(2)).unwrap() };
    assert_eq!(outcome(&run_each(2, only_second_resumes, rows(100..200, 90.0))), Err(MonitorError::Damaged));
}

#[test]
fn a_site_on_no_worker_or_on_the_wrong_one_is_an_error() {
    let error = go_on(2, monitor().resume(saved(monitor()), |_| 2).unwrap()).unwrap_err();
    assert!(
        matches!(error, MonitorError::Snapshot(SnapshotError::NoSuchWorker { worker: 2, workers: 2, .. })),
        "{error}"
    );
    let error = go_on(2, monitor().resume(saved(monitor()), |_| 0).unwrap()).unwrap_err();
    assert!(matches!(error, MonitorError::SplitSite { .. }), "{error}");
}

#[test]
fn parts_of_two_snapshots_are_refused() {
    let mut parts = saved(monitor());
    parts[1] = snapshots(&run(3, monitor(), rows(0..101, 50.0))).remove(1);
    assert_eq!(refusal(monitor().resume(parts.clone(), worker_of(2))), SnapshotError::Mixed);
    let each_its_own = move |worker: usize| monitor().resume(vec![parts[worker].clone()], worker_of(2)).unwrap();
    assert_eq!(outcome(&run_each(2, each_its_own, rows(100..200, 90.0))), Err(SnapshotError::Mixed.into()));
}

#[test]
fn another_rule_is_refused_unless_changes_are_allowed_and_then_proved_anew() {
    let parts = saved(builder("avg(x) > 90").build().unwrap());
    let lower = builder("avg(x) > 10").build().unwrap();
    let error = refusal(lower.resume(parts.clone(), worker_of(2)));
    assert_eq!(
        error.to_string(),
        r#"the snapshot belongs to another job: rule 0 was avg("x") > 90, and is now avg("x") > 10"#
    );

    let changed = lower.resume_with(Resume::new(parts, worker_of(2)).allow_changes()).unwrap();
    assert!(matches!(changed.amendments(), [Amendment::Removed { .. }, Amendment::Added { rule: 0, .. }]));
    assert_eq!(go_on(2, changed), Ok(vec![(100, State::Firing)]));
}

#[test]
fn what_decides_the_windows_can_never_change() {
    let parts = saved(monitor());
    let filter = Expr::parse("x > 0").unwrap();
    for (other, expected) in [
        (builder(RULE).window(Window::Span(21)), "the window"),
        (builder(RULE).window(Window::All), "the window"),
        (builder(RULE).keyed(), "keying"),
        (builder(RULE).filter(filter), "the filter"),
    ] {
        let error =
            refusal(other.build().unwrap().resume_with(Resume::new(parts.clone(), worker_of(2)).allow_changes()));
        assert!(matches!(&error, SnapshotError::OtherJob { setting, .. } if setting == expected), "{error}");
    }
}

#[test]
fn windows_follow_a_change_of_strategy_to_and_from_the_hub() {
    for (from, to) in [(Strategy::Auto, Strategy::Central), (Strategy::Central, Strategy::Auto)] {
        let parts = saved(builder(RULE).strategy(from).build().unwrap());
        let changed = builder(RULE).strategy(to).build().unwrap();
        assert!(matches!(refusal(changed.resume(parts.clone(), worker_of(2))), SnapshotError::OtherJob { .. }));
        // As in a cluster, each worker has only its own part, and takes every site in that to be its own.
        let own = move |worker: usize| {
            changed.resume_with(Resume::new(vec![parts[worker].clone()], move |_| worker).allow_changes()).unwrap()
        };
        assert_eq!(outcome(&run_each(2, own, rows(100..200, 90.0))), Ok(FIRES.into()), "{from} to {to}");
    }
}

#[test]
fn a_simulation_goes_on_from_the_snapshot() {
    let resumed = monitor().resume(saved(monitor()), worker_of(2)).unwrap();
    for seed in 0..4 {
        assert_eq!(states(&resumed.simulate(&[rows(100..200, 90.0)], seed).unwrap().0), FIRES);
    }
    assert_eq!(resumed.simulate(&[rows(99..200, 90.0)], 0), Err(MonitorError::BadTick { tick: 99, timestamp: 100 }));
    assert!(resumed.hull_optimum(&[rows(100..200, 90.0)]).is_err());
}

#[test]
fn every_flipped_bit_is_noticed_however_the_snapshot_was_stored() {
    let parts = snapshots(&run(1, monitor(), rows(0..9, 50.0)));
    let flips = |bytes: Vec<u8>| {
        (0..8 * bytes.len()).map(move |bit| {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            damaged
        })
    };
    let bytes = parts[0].to_bytes();
    assert_eq!(Snapshot::from_bytes(&bytes).as_ref(), Ok(&parts[0]));
    assert!((0..bytes.len()).all(|length| Snapshot::from_bytes(&bytes[..length]).is_err()));
    assert!(flips(bytes).all(|damaged| Snapshot::from_bytes(&damaged) == Err(SnapshotError::Damaged)));

    let monitor = monitor();
    for damaged in flips(postcard::to_stdvec(&parts[0]).unwrap()) {
        assert!(!postcard::from_bytes(&damaged).is_ok_and(|part| monitor.resume(vec![part], |_| 0).is_ok()));
    }
}

#[test]
fn a_later_version_is_refused_by_its_number() {
    let mut stored = serde_json::to_value(&saved(monitor())[0]).unwrap();
    stored["version"] = 3.into();
    let later: Snapshot = serde_json::from_value(stored).unwrap();
    assert!(matches!(Snapshot::from_bytes(&later.to_bytes()), Err(SnapshotError::UnknownVersion { version: 3, .. })));
    assert!(matches!(refusal(monitor().resume(vec![later], |_| 0)), SnapshotError::UnknownVersion { version: 3, .. }));
}

#[test]
fn workers_with_different_jobs_say_so_and_end() {
    // The first of these takes the fastest path and the others do not.
    let rule = |sql| Rule::parse(sql).unwrap();
    for (other, expected) in [
        (builder("avg(x) > 61"), "rule 0"),
        (builder("var_pop(x) > 60"), "rule 0"),
        (builder(RULE).rule(rule("sum(x) > 0")), "rule 1"),
        (builder(RULE).window(Window::Rows(20)), "the window"),
        (builder(RULE).strategy(Strategy::Central), "the strategy"),
    ] {
        let monitors = [monitor(), other.build().unwrap()];
        let captured = Cluster::new(2).execute(move |worker| {
            let index = worker.index();
            worker.dataflow(|scope| {
                let records = (0..50).to_stream(scope).container::<Vec<_>>();
                records.monitor(&monitors[index], move |tick| Row::new(index, [1.0]).at(tick)).capture()
            })
        });
        let said = captured.unwrap().remove(0).into_iter();
        let said: Vec<_> =
            said.flat_map(|event| if let Captured::Messages(_, data) = event { data } else { Vec::new() }).collect();
        assert!(matches!(&said[..], [Err(MonitorError::Different { setting, .. })] if setting == expected), "{said:?}");
    }
}
