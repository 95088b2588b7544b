//! Whole clusters, with a thread for each process, on loopback.

use std::cell::Cell;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::rc::Rc;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{JoinHandle, sleep, spawn};
use std::time::Duration;

use timely::dataflow::InputHandleVec;
use timely::dataflow::operators::{Exchange, Input, Inspect, Probe};
use timely::worker::Worker;

use super::{Cluster, ClusterError};

const SECRET: &str = "a long shared secret";
const SHORT: Duration = Duration::from_millis(400);

type Running<R> = JoinHandle<Result<Vec<R>, ClusterError>>;

/// Ports below the ephemeral range, so that no other test's socket takes one before its process listens.
fn addresses(count: usize) -> Vec<String> {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let first = 12_000 + std::process::id() as usize % 100 * 200;
    let candidates = std::iter::repeat_with(|| format!("127.0.0.1:{}", first + NEXT.fetch_add(1, Ordering::Relaxed)));
    candidates.take(200).filter(|address| TcpListener::bind(address).is_ok()).take(count).collect()
}

fn member(hosts: &[String], process: usize) -> Cluster {
    Cluster::new(2).hosts(hosts.to_vec(), process).connect_timeout(Duration::from_secs(20))
}

fn start<R: Send + 'static>(cluster: Cluster, logic: impl Fn(&mut Worker) -> R + Send + Sync + 'static) -> Running<R> {
    spawn(move || cluster.execute(logic))
}

fn error_of<R: std::fmt::Debug>(running: Running<R>) -> ClusterError {
    running.join().unwrap().unwrap_err()
}

fn total(all: impl IntoIterator<Item = Running<u64>>) -> u64 {
    all.into_iter().flat_map(|running| running.join().unwrap().unwrap()).sum()
}

/// Each worker deals 1 to `count` among all workers in each round, and returns the sum of what it was dealt.
fn deal(rounds: u64, count: u64) -> impl Fn(&mut Worker) -> u64 + Copy {
    move |worker| {
        let (mut input, sum) = (InputHandleVec::<u64, u64>::new(), Rc::new(Cell::new(0)));
        let seen = Rc::clone(&sum);
        let probe = worker.dataflow(|scope| {
            scope.input_from(&mut input).exchange(|x| *x).inspect(move |x| seen.set(seen.get() + x)).probe().0
        });
        for round in 1..=rounds {
            (1..=count).for_each(|x| input.send(x));
            input.advance_to(round);
            worker.step_or_park_while(None, || probe.less_than(&round));
        }
        sum.get()
    }
}

fn park_for_ever(worker: &mut Worker) {
    deal(1, 4)(worker);
    loop {
        worker.step_or_park(None);
    }
}

fn connect(address: &str) -> TcpStream {
    let attempts = (0..1000).map(|_| TcpStream::connect(address).inspect_err(|_| sleep(Duration::from_millis(10))));
    attempts.flatten().next().expect("nobody listens")
}

const FORWARD: u8 = 0;
const FREEZE: u8 = 1;
const DROP: u8 = 2;
const CORRUPT: u8 = 3;

/// Two processes, joined through a relay that records their traffic and can misbehave.
struct Relayed {
    clusters: [Cluster; 2],
    mode: Arc<AtomicU8>,
    traffic: Arc<Mutex<Vec<u8>>>,
}

fn relayed() -> Relayed {
    let (hosts, listener) = (addresses(2), TcpListener::bind("127.0.0.1:0").unwrap());
    let detour = [listener.local_addr().unwrap().to_string(), hosts[1].clone()];
    let clusters = [member(&hosts, 0), member(&detour, 1)].map(|cluster| cluster.secret(SECRET));
    let relayed = Relayed { clusters, mode: Arc::default(), traffic: Arc::default() };
    let shared = (Arc::clone(&relayed.mode), Arc::clone(&relayed.traffic));
    spawn(move || {
        let ends = [listener.accept().unwrap().0, connect(&hosts[0])].map(Arc::new);
        for [from, to] in [ends.clone(), [Arc::clone(&ends[1]), Arc::clone(&ends[0])]] {
            let (mode, traffic) = shared.clone();
            spawn(move || relay(&from, &to, &mode, &traffic));
        }
    });
    relayed
}

fn relay(mut from: &TcpStream, mut to: &TcpStream, mode: &AtomicU8, traffic: &Mutex<Vec<u8>>) {
    let mut buffer = [0; 4096];
    to.set_nodelay(true).unwrap();
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        traffic.lock().unwrap().extend_from_slice(&buffer[..count]);
        match mode.load(Ordering::Relaxed) {
            FORWARD => {}
            FREEZE => continue,
            CORRUPT => buffer[count - 1] ^= 1,
            _ => break,
        }
        to.write_all(&buffer[..count]).ok();
    }
    if mode.load(Ordering::Relaxed) != FREEZE {
        to.shutdown(Shutdown::Write).ok();
    }
}

#[test]
fn one_process_needs_no_socket() {
    for workers in [1, 3] {
        let cluster = Cluster::new(workers);
        let control = cluster.control();
        assert_eq!(total([start(cluster, deal(2, 10))]), workers as u64 * 110);
        assert_eq!(control.socket_bytes(), 0);
    }
}

#[test]
fn impossible_clusters_are_refused() {
    for cluster in [Cluster::new(0), member(&addresses(2), 2), Cluster::new(1).peer_timeout(Duration::ZERO)] {
        assert!(matches!(cluster.execute(|_| ()), Err(ClusterError::Invalid(_))));
    }
}

#[test]
fn start_order_does_not_matter() {
    for order in [[0, 1, 2], [2, 1, 0], [1, 2, 0]] {
        let hosts = addresses(3);
        let running = order.map(|process| {
            sleep(Duration::from_millis(30));
            start(member(&hosts, process), deal(3, 10))
        });
        assert_eq!(total(running), 6 * 3 * 55);
    }
}

#[test]
fn bulk_data_arrives_whole() {
    let hosts = addresses(2);
    let running = [0, 1].map(|process| start(member(&hosts, process).secret(SECRET), deal(2, 100_000)));
    assert_eq!(total(running), 4 * 2 * 5_000_050_000);
}

#[test]
fn traffic_is_counted_compressed_and_encrypted() {
    let Relayed { clusters, traffic, .. } = relayed();
    let control = clusters[0].control();
    assert_eq!(total(clusters.map(|cluster| start(cluster, deal(200, 4)))), 4 * 200 * 10);
    let traffic = traffic.lock().unwrap();
    assert_eq!(control.socket_bytes(), traffic.len() as u64);
    // A round has 8 data messages and at least 4 of progress, and their headers alone take 48 bytes each.
    assert!(traffic.len() < 200 * 12 * 48, "{}", traffic.len());
    let distinct: std::collections::BTreeSet<_> = traffic.windows(8).collect();
    assert!(distinct.len() + 8 >= traffic.len() - 8, "similar rounds look alike on the wire");
}

#[test]
fn a_missing_peer_is_named() {
    for (present, absent) in [(0, 1), (1, 0)] {
        let hosts = addresses(2);
        let error = member(&hosts, present).connect_timeout(SHORT / 4).execute(|_| ()).unwrap_err();
        assert!(error.to_string().starts_with(&format!("process {absent} at {} did not join", hosts[absent])));
        assert!(!error.is_invalid_input());
    }
}

#[test]
fn every_process_learns_both_values_of_a_differing_setting() {
    let hosts = addresses(3);
    let running = [(0, 900), (1, 900), (2, 901)]
        .map(|(process, level)| start(member(&hosts, process).setting("--when", format!("x > {level}")), |_| ()));
    for error in running.map(error_of) {
        let message = error.to_string();
        assert!(["--when", "x > 900", "process 2: x > 901"].iter().all(|part| message.contains(part)), "{message}");
        assert!(error.is_invalid_input());
    }
}

#[test]
fn differing_numbers_of_workers_are_refused() {
    let hosts = addresses(2);
    let running = [member(&hosts, 0), Cluster::new(3).hosts(hosts.clone(), 1)].map(|cluster| start(cluster, |_| ()));
    for error in running.map(error_of) {
        assert!(error.to_string().ends_with("the number of workers differs\n  process 0: 2\n  process 1: 3"));
    }
}

#[test]
fn a_wrong_or_missing_secret_is_refused_and_the_right_one_still_joins() {
    let hosts = addresses(2);
    let zero = start(member(&hosts, 0).secret(SECRET), deal(1, 10));
    for (secret, problem) in [("another secret", "has a different secret"), ("", "this process has none")] {
        let error = member(&hosts, 1).secret(secret).execute(|_| ()).unwrap_err();
        assert!(matches!(error, ClusterError::Secret { process: 0, .. }) && error.to_string().ends_with(problem));
    }
    assert_eq!(total([zero, start(member(&hosts, 1).secret(SECRET), deal(1, 10))]), 4 * 55);
}

#[test]
fn a_listener_recalls_a_visitor_with_a_secret_that_it_lacks() {
    let hosts = addresses(2);
    let running = [member(&hosts, 0).connect_timeout(3 * SHORT), member(&hosts, 1).secret(SECRET)];
    let [zero, one] = running.map(|cluster| start(cluster, |_| ())).map(|running| error_of(running).to_string());
    assert!(zero.contains("did not join") && zero.ends_with("has a secret, and this process has none"), "{zero}");
    assert!(one.ends_with("has no secret, and this process has one"), "{one}");
}

#[test]
fn stray_and_silent_clients_disturb_nothing() {
    let hosts = addresses(2);
    let zero = start(member(&hosts, 0), deal(1, 10));
    let greetings = [&b""[..], b"GET / HTTP/1.1\r\n\r\n", b"geo", b"geomon\x01\x00\xff\xff\xff", b"geomon\x07\x00"];
    let strays: Vec<_> = (greetings.into_iter().chain([&b""[..]; 80]))
        .map(|greeting| {
            let mut stray = connect(&hosts[0]);
            stray.write_all(greeting).unwrap();
            stray
        })
        .collect();
    assert_eq!(total([zero, start(member(&hosts, 1), deal(1, 10))]), 4 * 55);
    drop(strays);
}

#[test]
fn an_idle_cluster_outlives_the_peer_timeout() {
    let hosts = addresses(2);
    let idle_then_deal = |worker: &mut Worker| {
        sleep(5 * SHORT);
        deal(1, 10)(worker)
    };
    // Process 1 must beat at the pace that process 0 needs, not at its own.
    let running = [member(&hosts, 0).peer_timeout(2 * SHORT), member(&hosts, 1)];
    assert_eq!(total(running.map(|cluster| start(cluster, idle_then_deal))), 4 * 55);
}

fn errors_when_the_network_does(mishap: u8) -> [String; 2] {
    let (Relayed { clusters, mode, .. }, (started, all_started)) = (relayed(), mpsc::channel());
    let running = clusters.map(|cluster| {
        let started = started.clone();
        start(cluster.peer_timeout(2 * SHORT), move |worker| {
            deal(1, 4)(worker);
            started.send(()).unwrap();
            park_for_ever(worker);
        })
    });
    drop(started);
    assert_eq!(all_started.iter().take(4).count(), 4);
    mode.store(mishap, Ordering::Relaxed);
    let errors = running.map(error_of);
    assert_eq!(all_started.iter().count(), 0, "the channel closes once the workers have ended");
    assert!(errors.iter().all(|error| matches!(error, ClusterError::Lost { .. })), "{errors:?}");
    errors.map(|error| error.to_string())
}

#[test]
fn a_frozen_peer_is_lost() {
    let [zero, one] = errors_when_the_network_does(FREEZE);
    assert!(zero.starts_with("lost process 1") && zero.ends_with("it was silent for 800ms"), "{zero}");
    assert!(one.starts_with("lost process 0") && one.ends_with("it was silent for 800ms"), "{one}");
}

#[test]
fn a_dropped_peer_is_lost() {
    assert!(errors_when_the_network_does(DROP).iter().all(|error| error.ends_with("it closed the connection")));
}

#[test]
fn a_corrupt_frame_is_an_error() {
    assert!(errors_when_the_network_does(CORRUPT).iter().any(|error| error.ends_with("fails authentication")));
}

#[test]
fn a_panic_reaches_every_process() {
    for processes in [1, 3] {
        let hosts = addresses(processes);
        let logic = |worker: &mut Worker| {
            deal(1, 4)(worker);
            assert!(worker.index() != 1, "out of luck");
            park_for_ever(worker);
        };
        let running: Vec<_> = (0..processes).map(|process| start(member(&hosts, process), logic)).collect();
        for error in running.into_iter().map(error_of) {
            assert_eq!(error.to_string(), "worker 1 failed: out of luck");
        }
    }
}

#[test]
fn an_abort_reaches_every_process_and_its_callbacks() {
    let (hosts, (called, calls)) = (addresses(3), mpsc::channel());
    let running = [0, 1, 2].map(|process| {
        let (cluster, called) = (member(&hosts, process), called.clone());
        let control = cluster.control();
        control.on_failure(move |error| called.send(error.is_invalid_input()).unwrap());
        start(cluster, move |worker| {
            deal(1, 4)(worker);
            if worker.index() == 4 {
                control.abort("line 7 has no time", true);
            }
        })
    });
    drop(called);
    let remote = "process 2 stopped: line 7 has no time";
    assert_eq!(running.map(|running| error_of(running).to_string()), [remote, remote, "line 7 has no time"]);
    assert_eq!(calls.iter().collect::<Vec<_>>(), [true; 3]);
}

#[test]
fn an_abort_before_joining_reaches_a_waiting_peer() {
    let hosts = addresses(3);
    let (zero, one) = (start(member(&hosts, 0), |_| ()), member(&hosts, 1));
    drop(connect(&hosts[0]));
    one.control().abort("the disk is full", false);
    assert_eq!(one.execute(|_| ()).unwrap_err().to_string(), "the disk is full");
    let expected = ClusterError::Aborted { process: Some(1), reason: "the disk is full".into(), invalid_input: false };
    assert_eq!(error_of(zero), expected);
}

#[test]
fn a_worker_blocked_outside_timely_is_left_behind() {
    let (cluster, (release, blocked)) = (Cluster::new(1), mpsc::channel::<()>());
    let (control, blocked) = (cluster.control(), Mutex::new(blocked));
    let outcome = cluster.execute(move |_| {
        control.abort("stop", false);
        blocked.lock().unwrap().recv().ok();
    });
    assert_eq!(outcome.unwrap_err().to_string(), "stop");
    assert!(release.send(()).is_ok(), "the worker should still be waiting");
}
