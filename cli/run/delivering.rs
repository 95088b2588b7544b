//! The webhook's part in the start and the end of a run.

use super::control::Control;
use crate::failure::Failure;
use crate::job::Job;
use crate::output::warn;
use crate::sink::Courier;

/// Does the `work`, with a courier if this process posts, and then delivers what waits, even if the work has failed.
pub(super) fn delivering(
    job: &Job,
    control: &Control,
    work: impl FnOnce(Option<&Courier>) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let Some(webhook) = job.destinations.webhook.as_ref().filter(|_| job.placement.seat.process == 0) else {
        return work(None);
    };
    let courier = Courier::start(webhook)?;
    let outcome = work(Some(&courier));
    let delivery = courier.finish(|| control.haste());
    if let (Err(_), Err(loss)) = (&outcome, &delivery) {
        warn(&loss.to_string());
    }
    outcome.and(delivery)
}
