//! The operator and its baselines on one workload. `benches/operator.rs` includes this module too.

mod baselines;
mod track;
mod vector;
mod workload;

use geomon::timely::dataflow::operators::vec::Map;
use geomon::timely::execute_directly;
use geomon::{MonitorStream, Row};

pub use self::track::{Finding, Lap, Track};
use self::workload::Record;
pub use self::workload::Workload;

/// The rows that the operator gets at one timestamp, by default.
pub const BATCH_ROWS: u64 = 16_384;
/// The only dimension that differential runs at, because each one adds much to the time that geomon takes to compile.
pub const USUAL_DIMENSION: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contestant {
    Operator,
    /// The operator with every site on one worker, while the other workers wait.
    OneWorker,
    Bare,
    Exchange,
    Differential,
}

impl Contestant {
    pub const BASELINES: [Self; 4] = [Self::OneWorker, Self::Bare, Self::Exchange, Self::Differential];

    pub fn name(self) -> &'static str {
        match self {
            Self::Operator => "operator",
            Self::OneWorker => "one-worker",
            Self::Bare => "bare",
            Self::Exchange => "exchange",
            Self::Differential => "differential",
        }
    }

    pub fn takes(self, dimension: usize) -> bool {
        self != Self::Differential || dimension == USUAL_DIMENSION
    }

    pub fn takes_keys(self) -> bool {
        matches!(self, Self::Operator | Self::OneWorker)
    }

    /// Whether it is a dataflow that uses nothing of geomon's, and so should not pay for geomon's transport.
    pub fn runs_on_stock_timely(self) -> bool {
        matches!(self, Self::Exchange | Self::Differential)
    }

    /// The batch sizes to try, for a baseline whose speed depends on that.
    pub fn batch_choices(self) -> &'static [u64] {
        if matches!(self, Self::Exchange | Self::Differential) { &[1_024, 4_096, 16_384, 65_536, 262_144] } else { &[] }
    }

    /// Only for a dimension that it [takes](Self::takes).
    pub fn run<const D: usize>(self, track: &mut Track) -> Lap {
        let workload = track.workload;
        let batch_rows = track.batch_rows;
        match self {
            Self::Operator => match workload.monitor::<D>().build() {
                Ok(monitor) => track.run::<D>(|records| {
                    let plain = |row: Record<D>| Row::new(row.site, row.values.0).at(row.tick);
                    let events = match workload.keys {
                        Some(keys) => records.monitor_events(&monitor, move |row| plain(row).keyed(row.key(keys))),
                        None => records.monitor_events(&monitor, plain),
                    };
                    events.flat_map(Finding::of)
                }),
                Err(error) => Lap { fault: Some(error.to_string()), ..Lap::default() },
            },
            Self::OneWorker => {
                let lap = (track.worker.index() == 0).then(|| {
                    execute_directly(move |worker| {
                        Self::Operator.run::<D>(&mut Track { worker, workload, batch_rows, sockets: None })
                    })
                });
                track.barrier();
                lap.unwrap_or_default()
            }
            Self::Bare => baselines::bare_loop::<D>(track),
            Self::Exchange => track.run::<D>(|records| baselines::exchange(records, &workload)),
            Self::Differential => track.run::<USUAL_DIMENSION>(|records| baselines::differential(records, &workload)),
        }
    }
}

impl Lap {
    /// Fails, with the reason, unless this lap gave the answers of the operator's.
    pub fn check(&self, operator: &Self) -> Result<(), String> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        if let Some((own, expected)) = self.crossings.as_ref().zip(operator.crossings.as_ref()) {
            let same = own.iter().zip(expected).take_while(|(own, expected)| own == expected).count();
            if let Some(tick) = own.get(same).into_iter().chain(expected.get(same)).min() {
                return Err(format!("its state differs from the operator's at tick {tick}"));
            }
        }
        if self.ends_firing == operator.ends_firing {
            Ok(())
        } else {
            Err("its last state is not the operator's".into())
        }
    }
}
