//! Where worker 0's events go: the output, the webhook, the metrics and the report.

use std::sync::Arc;

use geomon::dataflow::sketch::{Sampled, SketchAnswer, SketchValue};
use geomon::{Answer, Cost, Event, MonitorError, State, Tick};
use serde_json::{Value, json};

use super::notes::Totals;
use super::process::Process;
use super::{Engine, summary};
use crate::failure::Failure;
use crate::input::Clock;
use crate::output::{Line, Output, text};
use crate::report::{self, recorder::Recorder};
use crate::serve::webhook::Webhook;

pub(super) struct Sink {
    process: Arc<Process>,
    /// `None` once its reader has gone.
    output: Option<Output>,
    unflushed: bool,
    webhook: Option<Webhook>,
    recorder: Option<Recorder>,
    cost: Cost,
    /// One for each process, at the end.
    pub(super) totals: Vec<Totals>,
}

impl Sink {
    pub(super) fn open(process: Arc<Process>, resume_at: Option<u64>) -> Result<Self, Failure> {
        let job = &process.job;
        let watches = matches!(job.engine, Engine::Watch(_));
        let has_bounds = matches!(&job.engine, Engine::Sketch(sketch) if !sketch.gives_lists());
        let optional = [
            ("at", true),
            ("rule", job.names_rules),
            ("key", job.query.by.is_some()),
            ("state", watches),
            ("value", true),
            ("low", has_bounds),
            ("high", has_bounds),
            ("sites", watches),
            ("partial", job.query.input.idle_timeout.is_some()),
        ];
        let columns: Vec<&str> = optional.iter().filter_map(|&(name, shown)| shown.then_some(name)).collect();
        let webhook = job.run.webhook.as_deref().map(Webhook::start).transpose()?;
        let mut output = Output::open(&job.run.output, &columns, resume_at)?;
        process.progress.get().inspect(|progress| output.share_terminal_with(progress));
        Ok(Self {
            process,
            output: Some(output),
            unflushed: true,
            webhook,
            recorder: None,
            cost: Cost::default(),
            totals: Vec::new(),
        })
    }

    pub(super) fn needs_clock(event: &Event) -> bool {
        matches!(event, Event::Answer(_) | Event::Sketch(_) | Event::Estimate { .. } | Event::Message { .. })
    }

    fn show(&self, tick: Tick) -> Value {
        self.process.clock.get().unwrap_or(&Clock::Rows).show(tick)
    }

    fn recorder(&mut self) -> Option<&mut Recorder> {
        let job = &self.process.job;
        let &clock = self.process.clock.get().filter(|_| job.report.is_some())?;
        Some(self.recorder.get_or_insert_with(|| {
            let label = move |tick| match clock.show(tick) {
                Value::String(time) => time,
                number => number.to_string(),
            };
            let mut recorder = Recorder::new(clock == Clock::DateTime, label);
            job.rules.iter().for_each(|(name, guide)| recorder.add_rule(name, guide.clone()));
            recorder
        }))
    }

    pub(super) fn handle(&mut self, event: &Event) -> Result<(), Failure> {
        let process = self.process.clone();
        let (metrics, name) = (process.metrics.as_ref(), |rule: usize| &process.job.rules[rule].0);
        match *event {
            Event::Answer(ref answer) => self.answer(answer)?,
            Event::Sketch(ref answer) => self.sketch_answer(answer)?,
            Event::Progress { until, cost, .. } => {
                self.cost = cost;
                metrics.inspect(|metrics| metrics.set_traffic(cost.messages, cost.payload_bytes));
                self.recorder().into_iter().for_each(|recorder| recorder.reach(until.saturating_sub(1)));
            }
            // A tracked value's readings are its plot, and its metric.
            Event::Estimate { tick, rule, ref key, value, .. } if matches!(process.job.engine, Engine::Watch(_)) => {
                metrics.inspect(|metrics| metrics.set_estimate(name(rule), key.as_deref(), value));
                self.recorder().into_iter().for_each(|recorder| recorder.estimate(rule, key.as_deref(), tick, value));
            }
            Event::Message { tick, ref site, .. } => {
                self.recorder().into_iter().for_each(|recorder| recorder.messages(tick, site, 1))
            }
            Event::Forgotten { rule, ref key, .. } => _ = metrics.inspect(|metrics| metrics.forget(name(rule), key)),
            Event::Failed(ref error) => {
                self.flush()?;
                return Err(self.explain(error.clone()));
            }
            _ => {}
        }
        Ok(())
    }

    fn explain(&self, error: MonitorError) -> Failure {
        let (MonitorError::BadRow { tick, .. } | MonitorError::Disproved { tick, .. }) = error else {
            return error.into();
        };
        let at = text::cell(&self.show(tick));
        match Failure::from(error) {
            Failure::Mismatch(message) => Failure::Mismatch(format!("at {at}, {message}")),
            other => Failure::Invalid(format!("the row at {at}, {other}")),
        }
    }

    fn answer(&mut self, answer: &Answer) -> Result<(), Failure> {
        let process = self.process.clone();
        let (job, key) = (&process.job, answer.key.as_deref());
        let (watches, name, state) =
            (matches!(job.engine, Engine::Watch(_)), &job.rules[answer.rule].0, answer.state.to_string());
        let fields = [
            ("at", Some(self.show(answer.tick))),
            ("rule", job.names_rules.then(|| json!(name))),
            ("key", key.map(|key| json!(key))),
            ("state", watches.then(|| json!(state))),
            ("value", Some(json!(answer.value))),
            ("sites", watches.then(|| json!(answer.sites))),
            ("partial", answer.partial.then_some(json!(true))),
        ];
        self.write(fields)?;
        process
            .metrics
            .iter()
            .for_each(|metrics| metrics.set_answer(name, key, watches.then_some(&state), answer.value));
        if let Some(recorder) = self.recorder() {
            let state = match answer.state {
                State::Ok => report::recorder::State::Ok,
                State::Firing => report::recorder::State::Firing,
                State::Undefined => report::recorder::State::Undefined,
            };
            if watches {
                recorder.change(answer.rule, key, answer.tick, state, answer.value);
            } else {
                recorder.estimate(answer.rule, key, answer.tick, answer.value);
            }
        }
        Ok(())
    }

    fn sketch_answer(&mut self, answer: &SketchAnswer) -> Result<(), Failure> {
        let (key, estimate) = (answer.key.as_deref(), answer.value.estimate());
        let sampled = |value: &Sampled| match value {
            Sampled::Number(number) => json!(number),
            other => json!(other.to_string()),
        };
        let value = match &answer.value {
            SketchValue::HotList(top) => {
                top.iter().map(|hot| json!({"item": hot.text, "count": hot.count.value})).collect()
            }
            SketchValue::Sample(values) => values.iter().map(sampled).collect(),
            _ => json!(estimate.map(|estimate| estimate.value)),
        };
        let name = &self.process.job.rules[0].0;
        for (metrics, estimate) in self.process.metrics.iter().zip(estimate) {
            metrics.set_answer(name, key, None, Some(estimate.value));
        }
        // An infinite bound becomes null.
        self.write([
            ("at", Some(self.show(answer.tick))),
            ("key", key.map(|key| json!(key))),
            ("value", Some(value)),
            ("low", estimate.map(|estimate| json!(estimate.low))),
            ("high", estimate.map(|estimate| json!(estimate.high))),
            ("partial", answer.partial.then_some(json!(true))),
        ])
    }

    fn write<const N: usize>(&mut self, fields: [(&str, Option<Value>); N]) -> Result<(), Failure> {
        let line: &Line = &fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
        self.webhook.iter_mut().for_each(|webhook| webhook.post(line));
        self.unflushed = true;
        self.with_output(|output| output.write(line))
    }

    /// A closed output ends the whole job as a signal does, but quietly.
    fn with_output<T: Default>(
        &mut self,
        action: impl FnOnce(&mut Output) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        match self.output.as_mut().map(action).transpose() {
            Err(Failure::OutputClosed) => {
                self.output = None;
                self.process.halt();
                Ok(T::default())
            }
            other => other.map(Option::unwrap_or_default),
        }
    }

    pub(super) fn flush(&mut self) -> Result<(), Failure> {
        if std::mem::take(&mut self.unflushed) { self.with_output(Output::flush) } else { Ok(()) }
    }

    /// Makes the output durable, and returns its length. Fails if lines were lost, which no checkpoint may cover.
    pub(super) fn sync(&mut self) -> Result<u64, Failure> {
        self.output.as_mut().map_or(Err(Failure::OutputClosed), Output::sync)
    }

    pub(super) fn finish(mut self) -> Result<(), Failure> {
        let process = self.process.clone();
        let stats = summary::Stats::new(&process, self.cost, &self.totals);
        let delivery = self.webhook.take().map(Webhook::finish);
        if let Some(path) = &process.job.run.stats {
            std::fs::write(path, format!("{}\n", json!(stats)))
                .map_err(|error| crate::output::cannot_write(path, error))?;
        }
        if let Some(path) = &process.job.report {
            process.clock.get_or_init(|| Clock::Rows);
            let title = if matches!(process.job.engine, Engine::Watch(_)) { "geomon watch" } else { "geomon track" };
            let facts = stats.facts(&process.job.all_settings());
            self.recorder().into_iter().try_for_each(|recorder| report::save(path, &recorder.page(title, &facts)))?;
        }
        if self.output.is_some() {
            summary::tell_of_job(&process, &stats, delivery);
        }
        Ok(())
    }
}
