//! Kafka, on librdkafka's mock cluster. It speaks the real protocol on loopback, but has no TLS and no SASL.

use std::ops::Range;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};

use crate::harness::{DEADLINE, Scratch, changes, eventually, free_address, parse};

const JOB: &str = "--site host --time t --window 20s --when 'avg(x) > 5'";
const SAVING: &str = "--checkpoint state --checkpoint-every 50 --output out.jsonl";

struct Broker {
    producer: BaseProducer,
    cluster: MockCluster<'static, DefaultProducerContext>,
    /// Of the topic `loads`.
    address: String,
}

impl Broker {
    fn without_topic() -> Self {
        let cluster = MockCluster::new(1).unwrap();
        let servers = cluster.bootstrap_servers();
        let producer = ClientConfig::new().set("bootstrap.servers", &servers).create().unwrap();
        Self { producer, cluster, address: format!("kafka://{servers}/loads") }
    }

    fn new(partitions: i32) -> Self {
        let broker = Self::without_topic();
        broker.cluster.create_topic("loads", partitions, 1).unwrap();
        broker
    }

    fn send(&self, records: impl IntoIterator<Item = (i32, String)>) {
        for (partition, text) in records {
            self.producer.send(BaseRecord::<(), _>::to("loads").partition(partition).payload(&text)).unwrap();
        }
        self.producer.flush(DEADLINE).unwrap();
    }

    fn send_rows(&self, times: Range<i32>, partitions: i32) {
        self.send(times.map(|t| (t % partitions, row(t))));
    }
}

/// A synthetic load that is high for 100 seconds in each 200.
fn row(t: i32) -> String {
    format!(r#"{{"t": {t}, "host": "h{}", "x": {}}}"#, t % 3, 1 + t / 100 % 2 * 9)
}

/// What the job gives from a file of the same rows.
fn expected(scratch: &Scratch, times: Range<i32>) -> Vec<String> {
    scratch.write("rows.jsonl", times.map(|t| row(t) + "\n").collect::<String>());
    scratch.changes(&format!("watch rows.jsonl {JOB}"))
}

fn written(scratch: &Scratch) -> Vec<String> {
    changes(&parse(&std::fs::read_to_string(scratch.path("out.jsonl")).unwrap_or_default()))
}

#[test]
fn a_topic_is_read_to_its_present_end() {
    let scratch = Scratch::new();
    let broker = Broker::new(4);
    broker.send_rows(1..1000, 3);
    let all = expected(&scratch, 1..1000);
    assert_eq!(scratch.changes(&format!("watch {} {JOB}", broker.address)), all);
    assert_eq!(scratch.changes(&format!("watch {} {JOB} --sort", broker.address)), all);
    std::fs::create_dir(scratch.path("jobs")).unwrap();
    scratch.write("jobs/one.toml", format!("files = ['{}/1']", broker.address));
    scratch.run(&format!("watch --job jobs/one.toml {JOB} --stats stats.json")).says(0, &[]);
    assert_eq!(scratch.json("stats.json")["rows"], 333);
}

#[test]
fn kills_lose_and_repeat_nothing() {
    let scratch = Scratch::new();
    let broker = Broker::new(3);
    for part in 0..3 {
        let job = scratch.start(&format!("watch {} --follow {JOB} {SAVING}", broker.address));
        broker.send_rows(350 * part + 1..350 * part + 351, 3);
        let due = expected(&scratch, 1..350 * part + 351);
        eventually("the answers so far", || (written(&scratch) == due).then_some(()));
        drop(job);
    }
    scratch.run(&format!("watch {} {JOB} {SAVING} --stats stats.json", broker.address)).says(0, &[]);
    assert_eq!(written(&scratch), expected(&scratch, 1..1051));
    assert_eq!(scratch.json("stats.json")["rows"], 1050);
}

#[test]
fn a_topic_and_a_restarting_broker_are_waited_for() {
    let scratch = Scratch::new();
    let broker = Broker::without_topic();
    let mut job = scratch.start(&format!("watch {} --follow {JOB}", broker.address));
    job.await_saying("there is no such topic");
    broker.cluster.create_topic("loads", 2, 1).unwrap();
    broker.send_rows(1..150, 2);
    job.await_lines(2);
    broker.cluster.broker_down(1).unwrap();
    std::thread::sleep(Duration::from_secs(1));
    broker.cluster.broker_up(1).unwrap();
    broker.send_rows(150..450, 2);
    let all = expected(&scratch, 1..450);
    assert_eq!(changes(&job.await_lines(all.len())), all);
    broker.cluster.broker_down(1).unwrap();
    job.signal("TERM");
    job.wait().says(0, &[]);
}

/// The mock cannot add a partition, so a second one stands for the same topic at a later time and another address.
#[test]
fn a_new_partition_and_a_new_address_are_no_change_to_the_job() {
    let scratch = Scratch::new();
    let [before, after] = [2, 3].map(Broker::new);
    before.send_rows(1..250, 2);
    scratch.run(&format!("watch {} {JOB} {SAVING}", before.address)).says(0, &[]);
    after.send_rows(1..250, 2);
    after.send_rows(250..700, 3);
    scratch.run(&format!("watch {} {JOB} {SAVING} --stats stats.json", after.address)).says(0, &[]);
    assert_eq!(written(&scratch), expected(&scratch, 1..700));
    assert_eq!(scratch.json("stats.json")["rows"], 699);
}

#[test]
fn offsets_that_have_expired_or_gone_back_are_reported() {
    let scratch = Scratch::new();
    let broker = Broker::new(1);
    let job = |address: &str| format!("watch {address} {JOB} {SAVING}");
    broker.send_rows(1..11, 1);
    scratch.run(&job(&broker.address)).says(0, &[]);
    scratch.run(&job(&Broker::new(1).address)).says(2, &["/loads/0 ends at offset 0, but has been read up to 10"]);

    // The mock keeps only a partition's last five megabytes.
    broker.send((11..31).map(|t| (0, row(t) + &" ".repeat(600_000))));
    scratch.run(&job(&broker.address)).says(2, &["/loads/0: offsets 10 to", "have expired"]);
    scratch.run(&(job(&broker.address) + " --on-bad-row skip")).says(0, &["have expired", "expired offsets"]);
    let from_the_start = scratch.run(&format!("watch {} {JOB}", broker.address)).says(0, &[]);
    assert!(!from_the_start.stderr.contains("expired"));
}

#[test]
fn a_bad_record_is_named_by_its_offset() {
    let scratch = Scratch::new();
    let broker = Broker::new(1);
    let spread = "{\n  \"t\": 2,\n  \"host\": \"h\",\n  \"x\": 99\n}".to_owned();
    broker.send([row(1), String::new(), "oops".into(), "\0avro".into(), spread].map(|text| (0, text)));
    let job = format!("watch {} {JOB}", broker.address);
    scratch.run(&job).says(2, &["/loads/0, offset 2: the line is not a JSON object"]);
    assert_eq!(scratch.changes(&(job + " --on-bad-row skip --rejects bad.jsonl")), ["1 ok", "2 firing"]);
    let rejects = parse(&scratch.read("bad.jsonl"));
    assert_eq!(rejects.iter().map(|reject| &reject["line"]).collect::<Vec<_>>(), [2, 3]);
}

#[test]
fn what_cannot_be_reached_is_named_and_no_password_is_shown() {
    let scratch = Scratch::with(
        "tls.conf",
        "# TLS\r\nsasl.mechanism = SCRAM-SHA-512\r\nsasl.username=me\r\nsasl.password=sesame\r\n",
    );
    let broker = Broker::new(1);
    let secure = "--kafka-config tls.conf --kafka-option security.protocol=sasl_ssl";
    let cases = [
        (format!("{} {secure}", broker.address), 1, "SSL"),
        (format!("kafka://{}/loads", free_address()), 1, "Connection refused"),
        (format!("{}-other", broker.address), 2, "no such topic"),
        (format!("{}/7", broker.address), 2, "no such partition"),
        (format!("{} --kafka-option sasl.pasword=sesame", broker.address), 2, "sasl.pasword"),
        (format!("{} --kafka-option auto.offset.reset=latest", broker.address), 2, "auto.offset.reset"),
    ];
    let jobs = cases.map(|(flags, status, cause)| (scratch.start(&format!("watch {flags} {JOB}")), status, cause));
    for (job, status, cause) in jobs {
        let ended = job.finish().says(status, &[cause]);
        assert!(!ended.stderr.contains("sesame"), "{}", ended.stderr);
    }
}
