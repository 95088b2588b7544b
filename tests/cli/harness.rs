//! Starts the binary in a scratch folder, and reads what it says.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_geomon");
/// Only a job that hangs takes this long, however busy the machine.
pub const DEADLINE: Duration = Duration::from_secs(90);

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Polls until `probe` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < DEADLINE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// The complete lines of JSON Lines.
pub fn parse(text: &str) -> Vec<Value> {
    let complete = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    complete.map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))).collect()
}

/// Each line's tick, rule, key and state, so far as it has them, as in `3 east firing`.
pub fn changes(lines: &[Value]) -> Vec<String> {
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let words =
        |line: &Value| ["at", "rule", "key", "state"].iter().filter_map(|name| line.get(name)).map(word).collect();
    lines.iter().map(words).map(|words: Vec<_>| words.join(" ")).collect()
}

/// A loopback address at which nothing listens.
pub fn free_address() -> String {
    // Ports that the system hands out could go to another test's connection before a process binds them.
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 100) as u16 * 200;
    let mut candidates = (0..200).map(|_| format!("127.0.0.1:{}", first + NEXT.fetch_add(1, Ordering::Relaxed) % 200));
    candidates.find(|host| TcpListener::bind(host).is_ok()).expect("some port is free")
}

pub struct Scratch {
    folder: tempfile::TempDir,
    runs: AtomicUsize,
}

impl Scratch {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), runs: AtomicUsize::new(0) }
    }

    pub fn with(name: &str, text: &str) -> Self {
        let scratch = Self::new();
        scratch.write(name, text);
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn append(&self, name: &str, text: &str) {
        File::options().append(true).open(self.path(name)).unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The names of the checkpoints in the folder `state`, in order.
    pub fn checkpoints(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("state")).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
        names.retain(|name| name.ends_with(".checkpoint"));
        names.sort();
        names
    }

    /// Writes a hostfile of free loopback ports, and returns the flags that each process needs.
    pub fn cluster<const N: usize>(&self) -> [String; N] {
        self.write("hosts.txt", [(); N].map(|()| free_address()).join("\n"));
        std::array::from_fn(|index| format!("--processes {N} --process {index} --hostfile hosts.txt"))
    }

    /// Starts `geomon` with arguments as a shell reads them. The shell gives way to it, so signals reach it.
    pub fn start(&self, arguments: &str) -> Running {
        self.start_script(&format!("exec geomon {arguments}"))
    }

    /// Starts a shell script that has the binary on its path.
    pub fn start_script(&self, script: &str) -> Running {
        let run = self.runs.fetch_add(1, Ordering::Relaxed);
        let [stdout, stderr] = ["stdout", "stderr"].map(|stream| self.path(&format!(".{stream}-{run}")));
        let folder = Path::new(BINARY).parent().unwrap().display();
        let child = Command::new("sh")
            .args(["-c", script])
            .current_dir(self.folder.path())
            .env_clear()
            .env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()))
            .stdin(Stdio::piped())
            .stdout(File::create(&stdout).unwrap())
            .stderr(File::create(&stderr).unwrap())
            .spawn()
            .unwrap();
        Running { child, script: script.chars().take(400).collect(), stdout, stderr }
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Ended {
        self.start(arguments).finish()
    }

    /// The changes that a successful run prints.
    #[track_caller]
    pub fn changes(&self, arguments: &str) -> Vec<String> {
        changes(&self.run(arguments).lines())
    }
}

/// A process, which is killed if it is dropped.
pub struct Running {
    child: Child,
    script: String,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Running {
    pub fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// As `kill -9`.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn said(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    /// Waits until standard error has a phrase.
    #[track_caller]
    pub fn await_saying(&mut self, phrase: &str) {
        eventually(&format!("{phrase:?} from {}", self.script), || {
            let has_ended = self.has_ended();
            let said = self.said();
            assert!(said.contains(phrase) || !has_ended, "{} ended early: {said}", self.script);
            said.contains(phrase).then_some(())
        })
    }

    /// Waits until it has printed at least so many lines.
    #[track_caller]
    pub fn await_lines(&mut self, count: usize) -> Vec<Value> {
        eventually(&format!("{count} lines from {}", self.script), || {
            let (has_ended, lines) = (self.has_ended(), parse(&fs::read_to_string(&self.stdout).unwrap()));
            assert!(lines.len() >= count || !has_ended, "{} ended early: {}", self.script, self.said());
            (lines.len() >= count).then_some(lines)
        })
    }

    /// Closes its standard input, and waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Ended {
        self.child.stdin = None;
        self.wait()
    }

    /// Waits for its end, with its standard input still open.
    #[track_caller]
    pub fn wait(mut self) -> Ended {
        let status = eventually(&format!("the end of {}", self.script), || self.child.try_wait().unwrap()).code();
        let (stdout, stderr) = (fs::read_to_string(&self.stdout).unwrap(), self.said());
        assert!(!stderr.contains("panicked"), "{}: {stderr}", self.script);
        Ended { script: self.script.clone(), status, stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

pub struct Ended {
    script: String,
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    /// Checks the exit status, and that standard error has each phrase.
    #[track_caller]
    pub fn says(self, status: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{}: {}", self.script, self.stderr);
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "{}: no {phrase:?} in: {}", self.script, self.stderr);
        }
        self
    }

    /// What a successful run printed.
    #[track_caller]
    pub fn text(self) -> String {
        self.says(0, &[]).stdout
    }

    #[track_caller]
    pub fn lines(self) -> Vec<Value> {
        parse(&self.text())
    }
}

/// Checks that two `--stats` agree. The bytes of a row after a pause depend on where epochs end, and so on timing.
pub fn assert_same_cost(found: &Value, expected: &Value) {
    for name in ["rows", "sites", "messages"] {
        assert_eq!(found[name], expected[name], "{name}");
    }
    let [bytes, expected_bytes] = [found, expected].map(|stats| stats["payload_bytes"].as_u64().unwrap());
    assert!(bytes.abs_diff(expected_bytes) <= expected_bytes / 20, "{found} beside {expected}");
}
