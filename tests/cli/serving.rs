//! `--metrics` and `--webhook`, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

use crate::harness::{DEADLINE, Running, Scratch, changes, eventually};

const JOB: &str = "watch - --window 1 --when 'avg(x) > 5' --name high";

/// The response from a job's `--metrics` address.
pub fn get(job: &Running, path: &str) -> String {
    let address =
        eventually("the address", || Some(job.said().split_once("http://")?.1.split_once("/metrics")?.0.to_owned()));
    let mut server = TcpStream::connect(&address).unwrap();
    server.set_read_timeout(Some(DEADLINE)).unwrap();
    server.write_all(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes()).unwrap();
    let mut response = String::new();
    server.read_to_string(&mut response).unwrap();
    response
}

/// Scrapes a job until its page has all of these lines, and returns that page.
#[track_caller]
pub fn await_metrics(job: &Running, wanted: &[&str]) -> String {
    eventually(&format!("the metrics {wanted:?}"), || {
        let page = get(job, "/metrics");
        std::thread::sleep(std::time::Duration::from_millis(50));
        wanted.iter().all(|wanted| page.lines().any(|line| line == *wanted)).then_some(page)
    })
}

/// Answers one request with a status, and returns its body.
pub fn serve_one(listener: &TcpListener, status: &str) -> Value {
    listener.set_nonblocking(true).unwrap();
    let (mut client, _) = eventually("a post", || listener.accept().ok());
    client.set_nonblocking(false).and_then(|()| client.set_read_timeout(Some(DEADLINE))).unwrap();
    let mut request = BufReader::new(&client);
    let head: Vec<_> = request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    assert_eq!(head[0], "POST /alerts HTTP/1.1");
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let body = serde_json::from_reader(request.take(length.unwrap())).unwrap();
    write!(client, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").unwrap();
    body
}

fn start_posting(scratch: &Scratch) -> (TcpListener, Running) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let job = scratch.start(&format!("{JOB} --webhook http://{}/alerts", listener.local_addr().unwrap()));
    (listener, job)
}

#[test]
fn metrics_follow_the_job_and_outlast_a_restart() {
    let (scratch, flags) = (Scratch::new(), "--strategy central --metrics 127.0.0.1:0 --checkpoint state");
    let firing = [r#"geomon_state{rule="high",state="firing"} 1"#, r#"geomon_estimate{rule="high"} 9"#];
    let mut job = scratch.start(&format!("{JOB} {flags}"));
    job.send("x\n1\n");
    await_metrics(&job, &[r#"geomon_state{rule="high",state="ok"} 1"#, "geomon_rows_total 1"]);
    job.send("9\n");
    await_metrics(&job, &[&firing[..], &["geomon_rows_total 2", "geomon_messages_total 2"]].concat());
    job.signal("TERM");
    job.wait().says(0, &[]);

    let mut job = scratch.start(&format!("{JOB} {flags}"));
    job.send("x\n9\n");
    await_metrics(&job, &[&firing[..], &["geomon_rows_total 3"]].concat());
}

#[test]
fn metrics_keep_an_unchanged_rule_and_drop_a_removed_one() {
    let scratch = Scratch::new();
    let job = format!("{JOB} --metrics 127.0.0.1:0 --checkpoint state --allow-changes");
    let mut first = scratch.start(&format!("{job} --when 'avg(x) > 1' --name gone"));
    first.send("x\n9\n");
    first.await_lines(2);
    first.signal("TERM");
    first.wait().says(0, &[]);

    let page = await_metrics(&scratch.start(&job), &[r#"geomon_state{rule="high",state="firing"} 1"#]);
    assert!(!page.contains("gone"), "{page}");
}

#[test]
fn a_webhook_gets_each_line_in_order_and_a_slow_one_holds_up_nothing() {
    let scratch = Scratch::new();
    let (listener, mut job) = start_posting(&scratch);
    job.send("x\n9\n1\n");
    let printed = job.await_lines(2);
    let posted = ["503 Service Unavailable", "200 OK", "200 OK"].map(|status| serve_one(&listener, status));
    assert_eq!(changes(&posted), ["1 high firing", "1 high firing", "2 high ok"]);
    assert_eq!(posted[1..], printed);
    assert!(!job.finish().says(0, &[]).stderr.contains("missed"));
}

#[test]
fn a_line_that_the_webhook_refuses_is_told_of() {
    let scratch = Scratch::new();
    let (listener, mut job) = start_posting(&scratch);
    job.send("x\n9\n");
    serve_one(&listener, "404 Not Found");
    job.finish().says(0, &["missed 1", "404"]);
}

#[test]
fn a_failing_webhook_is_warned_of_once_and_while_the_job_runs() {
    let scratch = Scratch::new();
    let (listener, mut job) = start_posting(&scratch);
    job.send("x\n9\n");
    serve_one(&listener, "503 Service Unavailable");
    let warning = "warning: --webhook is failing to deliver: the server answered 503";
    eventually("the warning", || job.said().contains(warning).then_some(()));
    serve_one(&listener, "503 Service Unavailable");
    serve_one(&listener, "200 OK");
    let said = job.finish().says(0, &[]).stderr;
    assert_eq!(said.matches(warning).count(), 1, "{said}");
    assert!(!said.contains("missed") && !said.contains("/alerts"), "{said}");
}

#[test]
fn metrics_have_the_cost_of_shipping_and_of_each_rule_as_the_stats_do() {
    let scratch = Scratch::new();
    let mut job = scratch.start(&format!("{JOB} --metrics 127.0.0.1:0 --stats stats.json"));
    job.send("x\n1\n9\n");
    let page = await_metrics(&job, &["geomon_shipping_messages_total 2"]);
    job.finish().says(0, &[]);
    let stats = scratch.json("stats.json");
    for (series, count) in [
        ("shipping_bytes_total", &stats["shipping_bytes"]),
        (r#"rule_messages_total{rule="high"}"#, &stats["messages"]),
        (r#"rule_payload_bytes_total{rule="high"}"#, &stats["payload_bytes"]),
    ] {
        assert!(count != 0 && page.contains(&format!("\ngeomon_{series} {count}\n")), "{series} {count}: {page}");
    }
}
