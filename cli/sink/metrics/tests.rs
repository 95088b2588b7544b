use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use geomon::Cost;

use super::readings::{Estimate, Outline};
use super::server::Metrics;
use crate::failure::Failure;
use crate::input::{Clock, EPOCH, Pulse};

fn about(value: f64) -> Estimate {
    Estimate { value: Some(value), range: None }
}

fn ask(metrics: &Metrics, request: &str) -> String {
    let mut client = TcpStream::connect(metrics.address()).unwrap();
    let mut response = String::new();
    client.write_all(request.as_bytes()).unwrap();
    client.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn a_scrape_shows_the_latest_readings() {
    let metrics = Metrics::serve("127.0.0.1:0", || 77).unwrap();
    metrics.set_answer("hot", Some("a\"\\\n"), Some("ok"), about(1.0));
    metrics.set_answer("hot", Some("a\"\\\n"), Some("firing"), about(2.5));
    metrics.set_answer("hot", Some("gone"), Some("ok"), about(1.0));
    metrics.forget("hot", "gone");
    metrics.set_answer("avg(x)", None, None, Estimate::default());
    metrics.set_rows(10, 1);
    let mut cost = Cost::default();
    cost.messages = 4;
    cost.payload_bytes = 90;
    metrics.set_cost(cost, Arc::default());
    metrics.set_input(&Pulse { name: "a.csv", latest: Some(EPOCH), heard_at: None, path: None }, Some(Clock::DateTime));

    let page = ask(&metrics, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
    for expected in [
        "HTTP/1.1 200 OK",
        r#"geomon_state{rule="hot",key="a\"\\\n",state="firing"} 1"#,
        r#"geomon_state{rule="hot",key="a\"\\\n",state="ok"} 0"#,
        r#"geomon_estimate{rule="hot",key="a\"\\\n"} 2.5"#,
        r#"geomon_estimate{rule="avg(x)"} NaN"#,
        r#"geomon_estimate_low{rule="avg(x)"} NaN"#,
        r#"geomon_estimate_high{rule="hot",key="a\"\\\n"} +Inf"#,
        "geomon_rows_total 10",
        "geomon_rejected_rows_total 1",
        "geomon_messages_total 4",
        "geomon_payload_bytes_total 90",
        "geomon_socket_bytes_total 77",
    ] {
        assert!(page.lines().any(|line| line == expected), "{expected} is not in {page}");
    }
    assert!(!page.contains("gone") && !page.contains(r#"geomon_state{rule="avg(x)""#));
    let lag = page.lines().find_map(|line| line.strip_prefix(r#"geomon_input_lag_seconds{input="a.csv"} "#));
    assert!(lag.unwrap().parse::<f64>().unwrap() > 1e9);
}

#[test]
fn a_key_is_shown_until_it_has_stopped_firing_and_is_forgotten() {
    let metrics = Metrics::serve("127.0.0.1:0", || 0).unwrap();
    let outline = Outline { labels: vec!["hog".into()], watches: true, is_keyed: true, counts_shipping: true };
    metrics.readings().outline = Some(Arc::new(outline));
    let scrape = || ask(&metrics, "GET /metrics HTTP/1.0\r\n\r\n");

    metrics.set_estimate("hog", Some("near"), about(0.5));
    for key in ["stops-first", "goes-first"] {
        metrics.set_answer("hog", Some(key), Some("firing"), about(2.0));
    }
    metrics.set_answer("hog", Some("stops-first"), Some("ok"), about(0.9));
    metrics.forget("hog", "goes-first");
    let page = scrape();
    for expected in [
        r#"geomon_estimate{rule="hog",key="near"} 0.5"#,
        r#"geomon_state{rule="hog",key="stops-first",state="ok"} 1"#,
        r#"geomon_state{rule="hog",key="goes-first",state="firing"} 1"#,
        r#"geomon_firing_keys{rule="hog"} 1"#,
    ] {
        assert!(page.lines().any(|line| line == expected), "{expected} is not in {page}");
    }
    assert!(!page.contains(r#"key="near",state"#), "a key without an answer has no state");

    metrics.forget("hog", "near");
    metrics.forget("hog", "stops-first");
    metrics.set_answer("hog", Some("goes-first"), Some("ok"), about(0.9));
    let page = scrape();
    assert!(!page.contains("key=") && page.contains(r#"geomon_firing_keys{rule="hog"} 0"#), "{page}");
}

#[test]
fn silent_and_odd_clients_do_not_stop_a_scrape() {
    let metrics = Metrics::serve("127.0.0.1:0", || 0).unwrap();
    let _silent = TcpStream::connect(metrics.address()).unwrap();
    assert!(ask(&metrics, "POST / HTTP/1.1\r\nContent-Length: 99999999999999\r\n\r\n").starts_with("HTTP/1.1 404"));
    assert!(ask(&metrics, "GET /metrics?x=1 HTTP/1.0\r\n\r\n").contains("geomon_rows_total 0"));
}

#[test]
fn a_bad_or_taken_address_is_named() {
    assert!(matches!(Metrics::serve("9464", || 0), Err(Failure::Invalid(why)) if why.contains("host:port")));
    let taken = Metrics::serve("127.0.0.1:0", || 0).unwrap().address().to_string();
    assert!(matches!(Metrics::serve(&taken, || 0), Err(Failure::Io(why)) if why.contains(&taken)));
}
