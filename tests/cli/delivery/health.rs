//! `/healthz`, silent inputs and proved ranges.

use std::time::Duration;

use crate::harness::{Running, Scratch, eventually};
use crate::serving::{await_metrics, get};

fn reading(job: &Running, series: &str) -> f64 {
    let page = get(job, "/metrics");
    let value = page.lines().find_map(|line| line.strip_prefix(&format!("geomon_{series} ")));
    value.unwrap_or_else(|| panic!("{series} is not in {page}")).parse().unwrap()
}

#[test]
fn a_dead_input_that_holds_back_a_busy_one_is_named_until_it_returns() {
    for inputs in ["dead busy", "busy dead"] {
        let scratch = Scratch::with("dead", "x\n1\n");
        scratch.write("busy", "x\n1\n");
        let job = scratch.start(&format!("watch {inputs} --follow --when 'avg(x) > 5' --metrics 127.0.0.1:0"));
        let health = eventually("a stall", || {
            scratch.append("busy", "1\n");
            std::thread::sleep(Duration::from_millis(100));
            Some(get(&job, "/healthz")).filter(|reply| reply.starts_with("HTTP/1.1 503"))
        });
        assert!(health.contains("waiting for dead"), "{health}");
        let silence = |input| reading(&job, &format!("input_silence_seconds{{input=\"{input}\"}}"));
        assert!(silence("dead") > silence("busy") + 3.0);

        let rows = scratch.read("busy").lines().count() - 1;
        scratch.append("dead", &"1\n".repeat(rows - 1));
        await_metrics(&job, &["geomon_stalled 0"]);
    }
}

#[test]
fn a_job_with_nothing_to_answer_is_healthy() {
    let scratch = Scratch::new();
    for input in ["a", "b"] {
        scratch.write(input, "t,x\n1,1\n2,1\n");
    }
    let mut job = scratch.start("watch a b --follow --time t --when 'avg(x) > 5' --metrics 127.0.0.1:0");
    job.await_lines(1);
    eventually("a long silence", || {
        std::thread::sleep(Duration::from_millis(200));
        assert!(get(&job, "/healthz").starts_with("HTTP/1.1 200"));
        let page = get(&job, "/metrics");
        let line = page.lines().find(|line| line.starts_with("geomon_input_silence_seconds"))?;
        (line.rsplit(' ').next()?.parse::<f64>().ok()? > 8.0).then_some(())
    });
}

#[test]
fn the_range_holds_the_true_value_however_old_the_estimate_is() {
    for ask in ["watch - --when 'avg(x) > 1000' --name 'avg(x)'", "track - --value 'avg(x)' --rel-error 0.5"] {
        let scratch = Scratch::new();
        let mut job = scratch.start(&format!("{ask} --sites 2 --window 50 --metrics 127.0.0.1:0"));
        job.send(&format!("x\n{}{}", "1\n".repeat(2000), "15\n".repeat(200)));
        await_metrics(&job, &["geomon_shipping_messages_total 2200"]);
        let [low, high] = ["low", "high"].map(|end| reading(&job, &format!("estimate_{end}{{rule=\"avg(x)\"}}")));
        assert!(low <= 15.0 && (15.0..=1000.0).contains(&high), "{ask}: {low} to {high}");
    }
}
