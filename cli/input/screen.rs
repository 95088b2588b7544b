//! Reads a stretch of text, twice where once will not do: to learn what its columns hold, and to make bad rows of
//! those that can be read but from which the job cannot compute.

use super::format::Format;
use super::format::split::Text;
use super::intake::{Flow, Intake};
use super::values::Doubt;
use super::values::sample::SAMPLE_ROWS;
use super::values::shown::MAX_SHOWN;
use super::verdicts::Verdicts;

/// Gives `intake`, which has no rows yet, the complete records of `text`, up to a batch of them.
pub(super) fn read(format: &mut Format, text: Text, intake: &mut Intake) -> Flow {
    debug_assert!(intake.harvest.rows.is_empty());
    let Some(check) = intake.request.options.row_check.clone() else { return read_typed(format, text, intake) };
    let format_before = format.clone();
    let intake_before = intake.clone();
    let flow = read_typed(format, text, intake);
    let Some(verdicts) = Verdicts::on(&intake.harvest.rows, &check) else { return flow };
    *format = format_before;
    *intake = intake_before;
    intake.judge_by(Some(verdicts));
    let flow = read_typed(format, text, intake);
    intake.judge_by(None);
    flow
}

/// Takes a sample wherever a column of unknown type has its first value. It never waits for more text.
fn read_typed(format: &mut Format, text: Text, intake: &mut Intake) -> Flow {
    loop {
        match format.read(text, intake) {
            Err(obstacle) if obstacle.doubt == Some(Doubt::Type) => {}
            flow => return flow,
        }
        let mut scout = intake.scout_for(SAMPLE_ROWS);
        // What stops the scout will stop the reading too, after the rows before it.
        _ = format.clone().read(text, &mut scout);
        if !scout.converter.conclude(scout.is_full(), &mut intake.mark.habits) {
            return Err(intake.obstacle(&format!(
                "the job is beyond the limit of {MAX_SHOWN} columns whose type is worked out from their cells"
            )));
        }
        if !scout.is_full() {
            // A column that is still open has only NULL words in the rest of this text.
            intake.converter.start_sampling(&intake.request);
            let flow = format.read(text, intake);
            intake.converter.stop_sampling();
            return flow;
        }
    }
}
