//! Real `geomon watch` processes on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::Outcome;
use crate::proxy::Proxy;

/// How long a job may go without the line or the end that is due.
const PATIENCE: Duration = Duration::from_secs(60);
/// The unit of CPU time in Linux's `/proc`.
const CLOCK_TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub struct Layout {
    pub processes: usize,
    /// What the proxy adds each way, or `None` for no proxy.
    pub latency: Option<Duration>,
}

/// A line of output, and when it was read.
pub struct Alert {
    pub tick: u64,
    pub read: Instant,
}

/// Dropping it ends its processes.
pub struct Job {
    processes: Vec<Child>,
    proxies: Vec<Proxy>,
    lines: Receiver<(String, Instant)>,
    folder: TempDir,
}

impl Job {
    /// Each process reads its own of `files`, or standard input if there are none.
    pub fn start(layout: Layout, flags: &[&str], files: &[PathBuf]) -> Outcome<Self> {
        let ports = (0..layout.processes).map(|_| TcpListener::bind("127.0.0.1:0")).collect::<Result<Vec<_>, _>>()?;
        let addresses = ports.iter().map(TcpListener::local_addr).collect::<Result<Vec<_>, _>>()?;
        let proxies = addresses.iter().filter_map(|&address| Some(Proxy::start(address, layout.latency?)));
        let (proxies, (sender, lines)) = (proxies.collect::<Result<_, _>>()?, channel());
        let mut job = Self { processes: Vec::new(), proxies, lines, folder: TempDir::new()? };
        drop(ports);

        for process in 0..layout.processes {
            // A process listens at its own line's address, and dials the others' proxies.
            let route = |peer| job.proxies.get(peer).filter(|_| peer != process).map(|proxy: &Proxy| proxy.address);
            let hosts = (0..layout.processes).map(|peer| format!("{}\n", route(peer).unwrap_or(addresses[peer])));
            let hostfile = job.folder.path().join(format!("hosts-{process}"));
            std::fs::write(&hostfile, hosts.collect::<String>())?;
            let mut command = Command::new(env!("CARGO_BIN_EXE_geomon"));
            command.arg("watch").arg(files.get(process).map_or("-".as_ref(), PathBuf::as_path)).args(flags);
            command.args(["--quiet", "--format=jsonl"]).arg("--hostfile").arg(hostfile);
            command.args([format!("--processes={}", layout.processes), format!("--process={process}")]);
            if process == 0 {
                command.arg("--stats").arg(job.folder.path().join("stats")).stdout(Stdio::piped());
            }
            // Any real network needs a secret, so encryption's time and bytes belong in the figures.
            command.env("GEOMON_SECRET", "for a benchmark on loopback");
            job.processes.push(command.stdin(Stdio::piped()).spawn()?);
        }
        let output = BufReader::new(job.processes[0].stdout.take().ok_or("process 0 has no output")?);
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).all(|line| sender.send((line, Instant::now())).is_ok())
        });
        Ok(job)
    }

    pub fn write(&mut self, process: usize, text: &str) -> Outcome {
        Ok(self.processes[process].stdin.as_mut().ok_or("the input is closed")?.write_all(text.as_bytes())?)
    }

    /// `None` once the output has ended.
    pub fn next_alert(&self) -> Outcome<Option<Alert>> {
        match self.lines.recv_timeout(PATIENCE) {
            Ok((line, read)) => {
                let tick = serde_json::from_str::<Value>(&line)?["at"].as_u64().ok_or("a line has no tick")?;
                Ok(Some(Alert { tick, read }))
            }
            Err(RecvTimeoutError::Disconnected) => Ok(None),
            Err(RecvTimeoutError::Timeout) => Err(format!("the job printed nothing for {PATIENCE:?}").into()),
        }
    }

    /// What has crossed the proxies so far.
    pub fn bytes(&self) -> u64 {
        self.proxies.iter().map(Proxy::bytes).sum()
    }

    /// Over all processes so far, where there is a `/proc` to ask.
    pub fn cpu_time(&self) -> Option<Duration> {
        let used = |process: &Child| {
            let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.id())).ok()?;
            let user_and_system = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
            user_and_system.map(|ticks| Some(CLOCK_TICK * ticks.parse().ok()?)).sum::<Option<Duration>>()
        };
        self.processes.iter().map(used).sum()
    }

    /// Closes the inputs and waits for the end. Returns the ticks of the lines not yet taken, and the messages sent.
    pub fn finish(&mut self) -> Outcome<(Vec<u64>, u64)> {
        self.processes.iter_mut().for_each(|process| process.stdin = None);
        let alerts = std::iter::from_fn(|| self.next_alert().transpose());
        let ticks = alerts.map(|alert| Ok(alert?.tick)).collect::<Outcome<_>>()?;
        for process in &mut self.processes {
            let status = process.wait()?;
            if !status.success() {
                return Err(format!("a process failed: {status}").into());
            }
        }
        let stats: Value = serde_json::from_slice(&std::fs::read(self.folder.path().join("stats"))?)?;
        Ok((ticks, stats["messages"].as_u64().ok_or("the stats have no messages")?))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        for process in &mut self.processes {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}
