//! A job whose rows are written to its processes' standard inputs as time passes.

use std::time::{Duration, Instant};

use crate::Outcome;
use crate::job::{Job, Layout};
use crate::rows::{FILLING, HEADER, Rows, SPIKE};

/// Each process gets one row in this time.
pub const PERIOD: Duration = Duration::from_millis(10);

pub struct LiveJob {
    pub job: Job,
    rows: Vec<Rows>,
    /// When the first row of each tick after the filling was written.
    written: Vec<Instant>,
}

impl LiveJob {
    /// Returns once the windows are full and the first tick is answered.
    pub fn start(layout: Layout, flags: &[&str]) -> Outcome<Self> {
        let mut job = Job::start(layout, flags, &[])?;
        let mut rows: Vec<_> = (0..layout.processes).map(Rows::new).collect();
        for (process, rows) in rows.iter_mut().enumerate() {
            job.write(process, &(HEADER.to_owned() + &rows.take(FILLING, true)))?;
        }
        job.next_alert()?.ok_or("the job ended before its first line")?;
        Ok(Self { job, rows, written: Vec::new() })
    }

    /// Writes so many more ticks. The last process gets a spike at each of the ticks in `spikes`.
    pub fn feed(&mut self, ticks: u64, spikes: &[u64]) -> Outcome {
        let (start, last) = (Instant::now(), self.rows.len() - 1);
        for step in 1..=ticks as u32 {
            std::thread::sleep((start + PERIOD * step).saturating_duration_since(Instant::now()));
            self.written.push(Instant::now());
            let has_spike = spikes.contains(&(FILLING + self.written.len() as u64));
            for (process, rows) in self.rows.iter_mut().enumerate() {
                let usual = rows.take(1, true);
                self.job.write(process, if has_spike && process == last { SPIKE } else { &usual })?;
            }
        }
        Ok(())
    }

    /// Waits for the next line, which must be for `tick`, and returns how long after that tick's rows it came.
    pub fn delay_of(&self, tick: u64) -> Outcome<Duration> {
        match self.job.next_alert()? {
            Some(alert) if alert.tick == tick => Ok(alert.read - self.written[(tick - FILLING - 1) as usize]),
            _ => Err(format!("the next line is not the one for tick {tick}").into()),
        }
    }
}
