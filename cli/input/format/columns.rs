//! Finding the columns that a job asks for among those that an input has.

use std::collections::BTreeSet;

use crate::failure::Failure;
use crate::input::intake::{Flow, Intake, Obstacle, Raw};
use crate::input::names::{places, quoted, unknown};
use crate::input::values::{Fault, Record};

/// Bounds on the fields that are remembered in order to suggest a name.
const KNOWN_FIELDS: usize = 1000;
const KNOWN_ROWS: u32 = 1000;

/// For each name in the request, its place among `names`. `hint` says what to do about one that is missing.
pub(super) fn resolve(names: &[String], hint: &str, intake: &mut Intake) -> Flow<Vec<usize>> {
    let place = |name: &String| match places(name, names)[..] {
        [place] => Ok(place),
        [] => Err(refusal(intake, &format!("{}\n{hint}", intake.request.options.unknown_column(name, names)))),
        [first, second, ..] => Err(refusal(
            intake,
            &format!(
                "columns {} and {} are both named {}\n--header with --skip-rows 1 gives the columns other names.",
                first + 1,
                second + 1,
                quoted(name)
            ),
        )),
    };
    let fields = intake.request.names.iter().map(place).collect::<Flow<_>>()?;
    intake.seen.fill(true);
    Ok(fields)
}

/// A failure of the whole input, and of no line in it.
pub(super) fn refusal(intake: &Intake, reason: &str) -> Box<Obstacle> {
    Box::new(Obstacle { failure: Failure::Invalid(format!("{}: {reason}", intake.name)), doubt: None })
}

/// A record that names its own fields.
pub(super) trait Keyed: Record {
    fn has(&self, wanted: usize) -> bool;

    fn list(&self, fields: &mut Fields);
}

/// The fields met so far, in a format that does not declare them.
#[derive(Clone, Default)]
pub(in crate::input) struct Fields {
    pub names: BTreeSet<String>,
    rows_listed: u32,
}

impl Fields {
    pub(super) fn is_full(&self) -> bool {
        self.names.len() >= KNOWN_FIELDS
    }

    /// Notes which fields the record has, and hands it on.
    #[inline]
    pub(super) fn accept(&mut self, record: &impl Keyed, raw: Raw, intake: &mut Intake) -> Flow {
        for (wanted, seen) in intake.seen.iter_mut().enumerate() {
            *seen |= record.has(wanted);
        }
        if self.rows_listed < KNOWN_ROWS && intake.seen.contains(&false) {
            self.rows_listed += 1;
            record.list(self);
        }
        match (intake.request.kinds.len()..intake.seen.len()).find(|&time| !intake.seen[time]) {
            Some(time) => intake.reject(Fault::new(unknown(&intake.request.names[time], &self.names)), raw),
            None => intake.accept(record, raw),
        }
    }
}
