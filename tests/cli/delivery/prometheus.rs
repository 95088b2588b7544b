//! Against the real Alertmanager and `promtool`. `.ci/run` installs them, and runs these tests.

use std::time::Duration;

use serde_json::Value;

use super::{Hook, OK, RULE};
use crate::harness::{Running, Scratch, eventually, free_address};
use crate::serving::{await_metrics, get};

struct Alertmanager<'a> {
    scratch: &'a Scratch,
    url: String,
    _process: Running,
}

impl<'a> Alertmanager<'a> {
    /// With `https`, its certificate is signed by `root.pem`.
    fn start(scratch: &'a Scratch, scheme: &str, address: &str) -> Self {
        scratch.write("am.yml", "route: {receiver: none}\nreceivers: [{name: none}]\n");
        let tls = "tls_server_config: {cert_file: leaf.pem, key_file: leaf.key}\n";
        scratch.write("web.yml", if scheme == "https" { tls } else { "{}" });
        let process = scratch.start_script(&format!(
            "exec prometheus-alertmanager --config.file=am.yml --web.config.file=web.yml --storage.path=am \
             --web.listen-address={address} --cluster.listen-address="
        ));
        Self { scratch, url: format!("{scheme}://{address}"), _process: process }
    }

    #[track_caller]
    fn await_active(&self, count: usize) -> Vec<Value> {
        eventually(&format!("{count} active alerts"), || {
            std::thread::sleep(Duration::from_millis(100));
            let asked = self.scratch.start_script(&format!("curl -s --cacert root.pem {}/api/v2/alerts", self.url));
            serde_json::from_str::<Vec<Value>>(&asked.finish().stdout).ok().filter(|alerts| alerts.len() == count)
        })
    }
}

#[test]
#[ignore = "needs prometheus-alertmanager and curl"]
fn an_alert_on_old_rows_is_active_until_it_ends_even_if_alertmanager_restarts() {
    let scratch = Scratch::new();
    let address = free_address();
    let manager = Alertmanager::start(&scratch, "http", &address);
    let webhook = format!("--webhook {} --webhook-format alertmanager --labels team=storage", manager.url);
    let mut job = scratch.start(&format!("watch - --time t --by k {RULE} {webhook}"));
    job.send("t,k,x\n2013-01-01T00:00:00Z,\"Köln \"\"1\"\"\",9\n2013-01-02T00:00:00Z,b,1\n");
    let alert = manager.await_active(1).remove(0);
    assert_eq!(alert["labels"], serde_json::json!({"alertname": "high", "key": "Köln \"1\"", "team": "storage"}));
    assert_eq!([&alert["annotations"]["value"], &alert["annotations"]["at"]], ["9", "2013-01-01T00:00:00Z"]);

    drop(manager);
    let manager = Alertmanager::start(&scratch, "http", &address);
    assert_eq!(manager.await_active(1)[0]["startsAt"], alert["startsAt"]);
    job.send("2013-01-03T00:00:00Z,\"Köln \"\"1\"\"\",1\n");
    job.finish().says(0, &[]);
    manager.await_active(0);
}

#[test]
#[ignore = "needs prometheus-alertmanager, curl and openssl"]
fn a_private_root_is_trusted_just_if_the_system_has_it() {
    let scratch = Scratch::with("in.csv", "x\n9\n");
    let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    let root = format!("{request} -subj /CN=root -keyout root.key -out root.pem");
    let leaf = format!(
        "{request} -subj /CN=leaf -keyout leaf.key -out leaf.pem -CA root.pem -CAkey root.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    );
    scratch.start_script(&format!("{root} && {leaf}")).finish().says(0, &[]);
    let manager = Alertmanager::start(&scratch, "https", &free_address());
    manager.await_active(0);

    let job = format!("watch in.csv {RULE} --webhook {} --webhook-format alertmanager", manager.url);
    scratch.start(&job).await_saying("certificate");
    manager.await_active(0);
    scratch.start_script(&format!("SSL_CERT_FILE=root.pem geomon {job}")).finish().says(0, &[]);
    manager.await_active(1);
}

#[test]
#[ignore = "needs promtool"]
fn promtool_finds_no_fault_with_the_metrics() {
    let scratch = Scratch::new();
    let hook = Hook::new(OK);
    let flags = format!("--by k {RULE} --metrics 127.0.0.1:0 {}", hook.flags("slack"));
    let address = free_address();
    let hub = scratch.start(&format!("serve --listen {address} {flags}"));
    let mut agent = scratch.start(&format!("agent - --connect {address}"));
    let mut watch = scratch.start(&format!("watch - {flags}"));
    for reader in [&mut agent, &mut watch] {
        reader.send("k,x\na\\b,9\nc,NA\nd,1\n");
    }
    for job in [&hub, &watch] {
        await_metrics(job, &["geomon_webhook_delivered_total 1"]);
        scratch.write("page", get(job, "/metrics").split_once("\r\n\r\n").unwrap().1);
        scratch.start_script("promtool check metrics < page").finish().says(0, &[]);
    }
}
