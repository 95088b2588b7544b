//! `serve` and `agent`, on loopback.

mod changing;
mod delivery;
mod members;
mod refusals;
mod replay;
mod resuming;
mod showing;

use std::cell::Cell;
use std::fs;

use serde_json::Value;

use crate::harness::{Running, Scratch, eventually, free_address, parse};

/// It fires just when the members' latest levels average more than 50.
const LEVEL: &str = "--time t --window 1s --when 'avg(x) > 50'";

/// A folder, and an address for a hub. Each agent follows the file that has its name.
struct Fleet {
    scratch: Scratch,
    address: String,
    /// The time of the last rows written, in seconds.
    time: Cell<u64>,
}

impl Fleet {
    fn new() -> Self {
        Self { scratch: Scratch::new(), address: free_address(), time: Cell::new(0) }
    }

    /// Its lines go to the file `out`.
    fn hub(&self, flags: &str) -> Running {
        let mut hub = self.scratch.start(&format!("serve --listen {} --output out {flags}", self.address));
        hub.await_saying("Listening at");
        hub
    }

    fn agent(&self, name: &str, flags: &str) -> Running {
        self.provide(name);
        self.dial(&format!("{name} --follow --id {name} {flags}"))
    }

    fn dial(&self, flags: &str) -> Running {
        self.scratch.start(&format!("agent --connect {} {flags}", self.address))
    }

    fn provide(&self, name: &str) {
        if !self.scratch.path(name).exists() {
            self.scratch.write(name, "t,x,y\n");
        }
    }

    fn next_time(&self) -> u64 {
        self.time.set(self.time.get() + 1);
        self.time.get()
    }

    /// Writes a row of the next second for each agent, with its level as `x` and the opposite as `y`.
    fn write(&self, levels: &[(&str, i32)]) {
        let time = self.next_time();
        for (name, level) in levels {
            self.provide(name);
            self.scratch.append(name, &format!("{time},{level},{}\n", -level));
        }
    }

    fn output(&self) -> String {
        fs::read_to_string(self.scratch.path("out")).unwrap_or_default()
    }

    fn lines(&self) -> Vec<Value> {
        parse(&self.output())
    }

    fn answers(&self) -> Vec<Value> {
        self.lines().into_iter().filter(|line| line.get("agent").is_none()).collect()
    }

    /// As in `a joins` and `a leaves`.
    fn comings_and_goings(&self) -> Vec<String> {
        let words = |line: &Value| {
            let verb = if line["member"] == true { "joins" } else { "leaves" };
            Some(format!("{} {verb}", line.get("agent")?.as_str()?))
        };
        self.lines().iter().filter_map(words).collect()
    }

    /// Keeps writing rows until `probe` gives something.
    #[track_caller]
    fn write_until<T>(&self, levels: &[(&str, i32)], what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        eventually(what, || {
            self.write(levels);
            std::thread::sleep(std::time::Duration::from_millis(20));
            probe()
        })
    }

    /// Keeps writing rows until the last answer has this state.
    #[track_caller]
    fn bring_about(&self, state: &str, levels: &[(&str, i32)]) -> Value {
        self.write_until(levels, state, || self.answers().pop().filter(|answer| answer["state"] == state))
    }
}
