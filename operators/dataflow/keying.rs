//! The step before any protocol, which gives rows the keys that a job's expressions compute.

use std::borrow::Cow;
use std::sync::Arc;

use crate::job::{Batch, MonitorError, Settings};
use crate::query::{Expr, KeyProgram, KeySyntax, Kind, QueryError};

/// It has no program if the job has no keys, or if rows bring their own.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keying(Option<Arc<KeyProgram>>);

impl Keying {
    /// `job_columns` are those that the rest of the job reads.
    pub(super) fn new(
        settings: &Settings,
        job_filter: Option<&Expr>,
        job_columns: &[(String, Kind)],
    ) -> Result<Self, QueryError> {
        if settings.key_parts.is_empty() {
            return Ok(Self(None));
        }
        let syntax = KeySyntax { parts: &settings.key_parts, job_filter, job_columns, drops_nulls: settings.grouped };
        Ok(Self(Some(Arc::new(KeyProgram::new(syntax, &settings.typing)?))))
    }

    pub(super) fn program(&self) -> Option<&KeyProgram> {
        self.0.as_deref()
    }

    /// The columns that callers give, where the protocol reads `job_columns`.
    pub(super) fn columns<'a>(&'a self, job_columns: &'a [(String, Kind)]) -> &'a [(String, Kind)] {
        self.program().map_or(job_columns, |program| &program.columns)
    }

    /// A caller's rows as a protocol takes them: with their keys, and with only the job's own columns.
    pub(crate) fn apply<'a>(&self, batch: &'a Batch) -> Result<Cow<'a, Batch>, MonitorError> {
        match self.program() {
            Some(program) if !batch.ticks().is_empty() && !batch.has_key_sets() => {
                batch.with_keys_of(program).map(Cow::Owned)
            }
            _ => Ok(Cow::Borrowed(batch)),
        }
    }

    /// The same for a batch that is shared.
    pub(super) fn apply_to_shared(&self, batch: Arc<Batch>) -> Result<Arc<Batch>, MonitorError> {
        Ok(match self.apply(&batch)? {
            Cow::Owned(keyed) => Arc::new(keyed),
            Cow::Borrowed(_) => batch,
        })
    }

    /// The same for many.
    pub(super) fn apply_to_all<'a>(&self, batches: &'a [Batch]) -> Result<Cow<'a, [Batch]>, MonitorError> {
        if self.program().is_none() {
            return Ok(Cow::Borrowed(batches));
        }
        batches.iter().map(|batch| self.apply(batch).map(Cow::into_owned)).collect()
    }
}

#[cfg(test)]
mod tests {
    use differential_dataflow::input::Input;
    use timely::dataflow::operators::capture::Extract;
    use timely::dataflow::operators::{Capture, vec::Map, vec::ToStream};

    use crate::{
        Expr, Kind, Monitor, MonitorBuilder, MonitorCollection, MonitorError, MonitorStream, Row, Rule, Value,
    };

    fn builder(condition: &str, key: &str) -> MonitorBuilder {
        Monitor::builder().rule(Rule::parse(condition).unwrap()).keyed_by(Expr::parse_list(key).unwrap())
    }

    #[test]
    fn the_columns_that_only_keys_read_come_last() {
        let monitor = builder("avg(x) > 0", "k, x > 1").filter(Expr::parse("y > 0").unwrap()).build().unwrap();
        let expected = [("x", Kind::Number), ("y", Kind::Number), ("k", Kind::Text)];
        assert_eq!(monitor.columns(), expected.map(|(name, kind)| (name.to_owned(), kind)));
    }

    #[test]
    fn records_of_plain_numbers_get_their_keys_and_cannot_bring_others() {
        let answers = |brings_key: bool| {
            let monitor = builder("avg(x) > 0", "x > 1").build().unwrap();
            let row = move |x: u32| Row::new(0, [f64::from(x)]);
            let keys = timely::example(move |scope| {
                let records = [1, 2].to_stream(scope);
                let answers = match brings_key {
                    true => records.monitor(&monitor, move |x| row(x).keyed(7)),
                    false => records.monitor(&monitor, row),
                };
                let is_mismatch = |error| matches!(error, MonitorError::Mismatch { .. });
                answers.map(move |answer| answer.map(|it| it.key.unwrap().to_string()).map_err(is_mismatch)).capture()
            });
            keys.extract().remove(0).1
        };
        assert_eq!(answers(false), [Ok("false".to_owned()), Ok("true".to_owned())]);
        assert_eq!(answers(true), [Err(true)]);
    }

    #[test]
    fn a_collections_row_is_retracted_from_each_of_its_keys() {
        let keyed = builder("count(*) >= 2", "unnest(words(text))").verified();
        for builder in [keyed, builder("count(*) >= 2", "unnest(words(text))").grouped().verified()] {
            let monitor = builder.build().unwrap();
            let changes = timely::execute_directly(move |worker| {
                let (mut texts, changes) = worker.dataflow(|scope| {
                    let (input, texts) = scope.new_collection::<String, isize>();
                    let (firing, errors) = texts.firing(&monitor, |text| Row::new(0, [Value::from(text)]));
                    errors.map::<(), _>(|error| panic!("{error}"));
                    (input, firing.map(|alert| alert.key.unwrap().to_string()).inner.capture())
                });
                texts.update_at("a b".into(), 0, 1);
                texts.update_at("b c c".into(), 1, 2);
                texts.update_at("b c c".into(), 2, -1);
                changes
            });
            let changes: Vec<_> = changes.extract().into_iter().flat_map(|(_, changes)| changes).collect();
            assert_eq!(changes, [("b".into(), 1, 1), ("c".into(), 1, 1), ("c".into(), 2, -1)]);
        }
    }
}
