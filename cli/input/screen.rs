//! Reads a stretch of input, twice where once will not do: to learn what its columns hold, and to make bad rows of
//! those that can be read but from which the job cannot compute.

use super::intake::{Flow, Intake};
use super::values::Doubt;
use super::values::sample::SAMPLE_ROWS;
use super::values::shown::MAX_SHOWN;
use super::verdicts::Verdicts;

/// Gives `intake`, which has no rows yet, up to a batch of records. `read` gives it those from its mark on, and may
/// note in `format` what it learns.
pub(super) fn read<F: Clone>(format: &mut F, intake: &mut Intake, read: impl Fn(&mut F, &mut Intake) -> Flow) -> Flow {
    debug_assert!(intake.harvest.rows.is_empty());
    let Some(check) = intake.request.options.row_check.clone() else { return read_typed(format, intake, &read) };
    let format_before = format.clone();
    let intake_before = intake.clone();
    let flow = read_typed(format, intake, &read);
    let Some(verdicts) = Verdicts::on(&intake.harvest.rows, &check) else { return flow };
    *format = format_before;
    *intake = intake_before;
    intake.judge_by(Some(verdicts));
    let flow = read_typed(format, intake, &read);
    intake.judge_by(None);
    flow
}

/// Takes a sample wherever a column of unknown type has its first value. It never waits for more input.
fn read_typed<F: Clone>(format: &mut F, intake: &mut Intake, read: impl Fn(&mut F, &mut Intake) -> Flow) -> Flow {
    loop {
        match read(format, intake) {
            Err(obstacle) if obstacle.doubt == Some(Doubt::Type) => {}
            flow => return flow,
        }
        let mut scout = intake.scout_for(SAMPLE_ROWS);
        // What stops the scout will stop the reading too, after the rows before it.
        _ = read(&mut format.clone(), &mut scout);
        if !scout.converter.conclude(scout.is_full(), &mut intake.mark.habits) {
            return Err(intake.obstacle(&format!(
                "the job is beyond the limit of {MAX_SHOWN} columns whose type is worked out from their cells"
            )));
        }
        if !scout.is_full() {
            // A column that is still open has only NULL words in the rest of this stretch.
            intake.converter.start_sampling(&intake.request);
            let flow = read(format, intake);
            intake.converter.stop_sampling();
            return flow;
        }
    }
}
