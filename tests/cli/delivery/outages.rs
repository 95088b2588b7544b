//! Receivers that are down, and jobs that end meanwhile.

use std::time::Duration;

use super::{DOWN, Hook, OK, RULE};
use crate::harness::{Scratch, changes, eventually};
use crate::serving::await_metrics;

#[test]
fn posts_wait_out_an_outage_in_order_and_are_counted() {
    let hook = Hook::new("400 Bad Request");
    let scratch = Scratch::new();
    let mut job = scratch.start(&format!("watch - {RULE} --metrics 127.0.0.1:0 {}", hook.flags("json")));
    job.send("x\n1\n");
    await_metrics(&job, &["geomon_webhook_refused_total 1"]);
    hook.answer(DOWN);
    job.send("9\n1\n");
    await_metrics(&job, &["geomon_webhook_waiting 2", "geomon_stalled 0"]);
    hook.await_requests(6);
    hook.answer(OK);
    await_metrics(&job, &["geomon_webhook_waiting 0", "geomon_webhook_delivered_total 2"]);
    assert_eq!(changes(&hook.taken()), ["2 high firing", "3 high ok"]);
    job.finish().says(0, &["400", "503", "took 2 posts and missed 1"]);
}

#[test]
fn a_job_that_has_ended_waits_as_long_as_it_is_asked() {
    let hook = Hook::new("429 Too Many Requests\r\nRetry-After: 2");
    let scratch = Scratch::with("in.csv", "x\n9\n");
    let job = scratch.start(&format!("watch in.csv {RULE} {}", hook.flags("slack")));
    hook.await_requests(1);
    hook.answer(OK);
    job.finish().says(0, &["429"]);
    let requests = hook.requests();
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(2));
    assert_eq!(hook.headlines(), ["[FIRING] high"]);
}

#[test]
fn a_failing_job_delivers_first() {
    let hook = Hook::new(DOWN);
    let scratch = Scratch::with("in.csv", "x\n9\n1\n20\noops\n");
    let job = scratch.start(&format!("watch in.csv {RULE} --sites 2 --workers 2 {}", hook.flags("json")));
    hook.await_requests(2);
    hook.answer(OK);
    let ended = job.finish().says(2, &["oops"]);
    assert_eq!(hook.taken(), crate::harness::parse(&ended.stdout));
    assert_eq!(hook.taken().len(), 3);
}

#[test]
fn a_cluster_delivers_first_whichever_process_fails() {
    let hook = Hook::new(OK);
    let scratch = Scratch::with("good", "x\n9\n9\n9\n");
    scratch.write("bad", "x\n9\n9\noops\n");
    let [first, second] = scratch.cluster();
    let posting = scratch.start(&format!("watch good {RULE} {first} {}", hook.flags("slack")));
    scratch.run(&format!("watch bad {RULE} {second}")).says(2, &["oops"]);
    posting.finish().says(2, &["oops"]);
    assert_eq!(hook.headlines(), ["[FIRING] high"]);
}

#[test]
fn waiting_posts_outlast_a_kill_and_are_not_sent_twice() {
    let hook = Hook::new(DOWN);
    let scratch = Scratch::new();
    let job = format!("watch - {RULE} --checkpoint state --checkpoint-every 1 {}", hook.flags("slack"));
    let mut first = scratch.start(&job);
    first.send("x\n9\n1\n");
    first.await_lines(2);
    let before = scratch.checkpoints().pop();
    eventually("a later checkpoint", || {
        first.send("1\n");
        (scratch.checkpoints().pop() > before).then_some(())
    });
    first.kill();
    first.wait();
    hook.answer(OK);
    for _ in 0..2 {
        let mut later = scratch.start(&job);
        later.send("x\n");
        later.finish().says(0, &[]);
        assert_eq!(hook.headlines(), ["[FIRING] high", "[RESOLVED] high"]);
    }
}

#[test]
fn a_job_that_is_stopped_says_whether_its_posts_are_lost() {
    for (flags, status, phrase) in [("", 1, "With --checkpoint"), ("--checkpoint state", 0, "The same command")] {
        let hook = Hook::new(DOWN);
        let scratch = Scratch::new();
        let mut job = scratch.start(&format!("watch - {RULE} --quiet {flags} {}", hook.flags("json")));
        job.send("x\n9\n");
        hook.await_requests(1);
        job.signal("TERM");
        let said = job.wait().says(status, &["has not delivered 1 post: the server answered 503", phrase]).stderr;
        assert!(!said.contains("hush"), "{said}");
    }
}

#[test]
fn the_proxy_is_the_one_that_curl_would_take() {
    let [proxy, other] = [OK; 2].map(Hook::new);
    let scratch = Scratch::with("in.csv", "x\n9\n");
    let wrong = format!("HTTP_PROXY={0} https_proxy={0} ALL_PROXY={0}", other.address);
    let job = format!("{wrong} http_proxy=http://me:hush@{} geomon watch in.csv {RULE}", proxy.address);
    scratch.start_script(&format!("{job} --webhook http://alerts.invalid/in")).finish().says(0, &[]);
    let head = &proxy.requests()[0].head;
    assert!(
        head.starts_with("post http://alerts.invalid/in ") && head.contains("proxy-authorization: basic"),
        "{head}"
    );
    assert!(other.requests().is_empty());

    scratch.start_script(&format!("{job} {}", other.flags("json"))).finish().says(0, &[]);
    assert_eq!((proxy.requests().len(), other.requests().len()), (1, 1), "loopback needs no proxy");
}
