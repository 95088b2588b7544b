//! The other processes of a benchmark on one machine.

use std::io::{self, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::NamedTempFile;

use crate::job::{Seat, Settings};

/// Dropping this ends them.
pub(super) struct Peers {
    hostfile: NamedTempFile,
    children: Vec<Child>,
}

impl Peers {
    /// Starts every process but the first, on free loopback ports.
    pub(super) fn spawn(seat: Seat, flags: &Settings) -> io::Result<Self> {
        let mut peers = Self { hostfile: NamedTempFile::new()?, children: Vec::new() };
        let ports: Vec<_> = (0..seat.processes).map(|_| TcpListener::bind("127.0.0.1:0")).collect::<Result<_, _>>()?;
        for port in ports {
            writeln!(peers.hostfile, "{}", port.local_addr()?)?;
        }
        for process in 1..seat.processes {
            let place = [("--process", process), ("--processes", seat.processes), ("--workers", seat.workers)];
            let mut command = Command::new(std::env::current_exe()?);
            command.arg("bench").arg("--hostfile").arg(peers.hostfile());
            command.args(place.map(|(flag, number)| format!("{flag}={number}")));
            command.args(flags.iter().map(|(flag, value)| format!("{flag}={value}")));
            // The first process hears of any failure, and reports it once.
            peers.children.push(command.stdin(Stdio::null()).stderr(Stdio::null()).spawn()?);
        }
        Ok(peers)
    }

    pub(super) fn hostfile(&self) -> &Path {
        self.hostfile.path()
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        for child in &mut self.children {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
