//! Two launchers join over loopback, and add up numbers at worker 0. Each would usually be a process of its own.

use std::cell::Cell;
use std::error::Error;
use std::net::TcpListener;
use std::rc::Rc;

use geomon::dataflow::{Cluster, ClusterError};
use geomon::timely::dataflow::operators::{Exchange, Inspect, ToStream};

const COUNT: u64 = 1000;

fn run(hosts: Vec<String>, process: usize) -> Result<Vec<u64>, ClusterError> {
    let cluster = Cluster::new(2).hosts(hosts, process).secret("use a long random text here").setting("count", COUNT);
    cluster.execute(|worker| {
        let sum = Rc::new(Cell::new(0));
        let seen = Rc::clone(&sum);
        worker.dataflow::<u64, _, _>(|scope| {
            (1..=COUNT)
                .to_stream(scope)
                .container::<Vec<_>>()
                .exchange(|_| 0)
                .inspect(move |x| seen.set(seen.get() + x));
        });
        while worker.step_or_park(None) {}
        sum.get()
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let free_ports = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
    let hosts: Vec<_> =
        free_ports.into_iter().map(|port| Ok(port.local_addr()?.to_string())).collect::<std::io::Result<_>>()?;

    let peers_hosts = hosts.clone();
    let peer = std::thread::spawn(move || run(peers_hosts, 1));
    let sums = run(hosts, 0)?;

    assert_eq!(peer.join().expect("the launcher does not panic")?, [0, 0]);
    assert_eq!(sums, [4 * COUNT * (COUNT + 1) / 2, 0]);
    println!("four workers in two launchers sent a total of {}", sums[0]);
    Ok(())
}
