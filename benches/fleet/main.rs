//! Thousands of agents on one hub: the hub's memory, the bytes of silence and the delay of an alert, beside each site
//! posting its sums once a second.
//!
//! `cargo bench --bench fleet -- [AGENTS]`. The sites run in a second process, over loopback, and hold all bytes back
//! for 20 ms each way. It needs Linux, and a limit on open files above the number of agents.

mod agents;
mod links;
mod posting;
mod work;

use std::cell::RefCell;
use std::error::Error;
use std::net::TcpListener;
use std::process::{Child, Command};
use std::rc::Rc;
use std::time::Duration;

use geomon::fleet::{Hub, HubEvent};
use geomon::timely::dataflow::operators::Inspect;
use geomon::{Event, Monitor, Rule, Tick, Window};

use crate::work::{JUMPS, Outcome, SECRET, THRESHOLD, WINDOW, Work, now};

const MOST_BYTES_FOR_AN_AGENT: u64 = 100_000;

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [role, address, sites, start] = &args[..] {
        let work = Work { sites: sites.parse()?, start: start.parse()? };
        return if role == "agents" {
            agents::run(work, address.parse()?)
        } else {
            posting::post(work, address.parse()?)
        };
    }
    let sites = args.first().map_or(Ok(5_000), |count| count.parse())?;

    let memory_before = resident_bytes("VmRSS")?;
    let fleet = measure("agents", sites, serve)?;
    let memory = resident_bytes("VmHWM")?.saturating_sub(memory_before) / sites as u64;
    let posts = measure("posters", sites, posting::collect)?;

    println!("{sites} sites with a synthetic row each second, and 20 ms of delay each way");
    println!("{:<28}{:>24}{:>32}", "", "bytes a second a site", "ms to the alert: median, most");
    for (name, Outcome { quiet_bytes, mut delays }) in [("geomon's agents", fleet), ("posting sums each second", posts)]
    {
        delays.sort_unstable();
        let rate = quiet_bytes as f64 / sites as f64 / (Work::QUIET as f64 / 1000.0);
        println!("{name:<28}{rate:>24.1}{:>25}, {:>5}", delays[JUMPS / 2], delays[JUMPS - 1]);
    }
    println!("The hub's peak memory grew by {memory} bytes for each agent.");
    assert!(memory <= MOST_BYTES_FOR_AN_AGENT, "the hub takes too much memory");
    Ok(())
}

/// Ends its process when it is dropped.
struct Sites(Child);

impl Drop for Sites {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

fn measure(
    role: &str,
    sites: usize,
    listen: fn(Work, TcpListener) -> Result<Outcome, Box<dyn Error>>,
) -> Result<Outcome, Box<dyn Error>> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let work = Work { sites, start: now() };
    let args = [listener.local_addr()?.to_string(), sites.to_string(), work.start.to_string()];
    let _sites = Sites(Command::new(std::env::current_exe()?).arg(role).args(args).spawn()?);
    let outcome = listen(work, listener)?;
    if outcome.delays.len() != JUMPS {
        return Err(format!("the {role} gave {} of {JUMPS} changes", outcome.delays.len()).into());
    }
    Ok(outcome)
}

fn serve(work: Work, listener: TcpListener) -> Result<Outcome, Box<dyn Error>> {
    let rule = Rule::parse(&format!("avg(x) > {THRESHOLD}"))?;
    let monitor = Monitor::builder().rule(rule).window(Window::Span(WINDOW)).tick_length(Duration::from_millis(1));
    let monitor = monitor.starting_at(work.start).build()?;
    Ok(geomon::timely::execute_directly(move |worker| {
        let outcome = Rc::new(RefCell::new(Outcome::default()));
        let heard = outcome.clone();
        let hub = Hub::builder(&monitor).secret(SECRET).agents(work.sites).build().expect("the settings make sense");
        let handle = worker.dataflow::<Tick, _, _>(|scope| {
            let (events, handle) = hub.serve(scope, listener).expect("a thread can be started");
            events.inspect(move |event| match event {
                HubEvent::Job(Event::Answer(answer)) if answer.tick > work.start => {
                    heard.borrow_mut().delays.push(now() - answer.tick);
                }
                HubEvent::Notice { agent, problem, .. } => eprintln!("{agent:?} {problem}"),
                _ => {}
            });
            handle
        });
        let mut bytes_at = |tick: Tick| {
            while let Some(wait) = tick.checked_sub(now()) {
                worker.step_or_park(Some(Duration::from_millis(wait)));
            }
            handle.status().socket_bytes
        };
        let [before, after, _] = [work.quiet().start, work.quiet().end, work.end()].map(&mut bytes_at);
        handle.halt();
        Outcome { quiet_bytes: after - before, ..outcome.take() }
    }))
}

fn resident_bytes(field: &str) -> Result<u64, Box<dyn Error>> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find(|line| line.starts_with(field)).ok_or("no figure of memory")?;
    Ok(1024 * line.split_whitespace().nth(1).unwrap_or_default().parse::<u64>()?)
}
