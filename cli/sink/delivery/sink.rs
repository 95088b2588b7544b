//! From a job's events to its posts.

use geomon::fleet::HubStatus;
use serde_json::{Value, json};

use super::alerts::Alerts;
use super::courier::Courier;
use super::form::identity;
use crate::checkpoint::receipt::Receipt;
use crate::checkpoint::stored::{self, Content, Notice};
use crate::failure::Failure;
use crate::job::{Job, WebhookFormat};
use crate::output::text::counted;
use crate::output::{Line, warn};
use crate::sink::news::{News, Revision, Sink};

/// Without a courier it only notes which alerts are firing, for the checkpoint.
pub(in crate::sink) struct DeliverySink {
    alerts: Alerts,
    /// What the rules are called in answers.
    rule_labels: Vec<String>,
    courier: Option<Courier>,
}

impl DeliverySink {
    /// `former_labels` has what each rule was called in the job that `saved`.
    pub(in crate::sink) fn open(
        job: &Job,
        courier: Option<Courier>,
        saved: &stored::Delivery,
        former_labels: &[Option<String>],
    ) -> Self {
        let (alerts, changes) = Alerts::new(job, saved.firing.clone(), former_labels);
        let sink = Self { alerts, rule_labels: job.ask.labels(), courier };
        sink.resume_posts(job, saved);
        let format = sink.courier.as_ref().map(|courier| courier.format().name());
        if saved.format.as_deref() == format {
            sink.announce(changes);
            sink.renew_firing();
        } else {
            // Another kind of receiver has heard of none of them.
            sink.announce(sink.alerts.firing().cloned());
        }
        sink
    }

    fn resume_posts(&self, job: &Job, saved: &stored::Delivery) {
        let Some(saving) = &job.saving else { return };
        let receipt = Receipt::within(&saving.folder);
        let first_unsettled = receipt.read();
        let can_post = |content: &Content| match content {
            Content::Line(_) => self.courier_of_lines().is_some(),
            Content::Notice(_) => self.courier_of_alerts().is_some(),
        };
        let unsettled = saved.waiting.iter().filter(|post| post.number >= first_unsettled).cloned();
        let (waiting, unfit): (Vec<_>, Vec<_>) = unsettled.partition(|post| can_post(&post.content));
        if !unfit.is_empty() {
            let posts = counted(unfit.len() as u64, "post");
            warn(&format!("dropped {posts} of the checkpoint, as the job no longer has a --webhook of that format"));
        }
        if let Some(courier) = &self.courier {
            // No number is used twice, so a receipt never covers a post that was made after it.
            courier.with_outbox(|outbox| outbox.resume(waiting, saved.next_number.max(first_unsettled), receipt));
        }
    }

    fn renew_firing(&self) {
        let Some(courier) = self.courier_of_alerts() else { return };
        for notice in self.alerts.firing() {
            courier.with_outbox(|outbox| outbox.note_firing(identity(notice), notice));
        }
        courier.renew_now();
    }

    fn courier_of_lines(&self) -> Option<&Courier> {
        self.courier.as_ref().filter(|courier| courier.format() == WebhookFormat::Json)
    }

    fn courier_of_alerts(&self) -> Option<&Courier> {
        self.courier.as_ref().filter(|courier| courier.format() != WebhookFormat::Json)
    }

    fn announce(&self, notices: impl IntoIterator<Item = Notice>) {
        let Some(courier) = self.courier_of_alerts() else { return };
        for notice in notices {
            courier.post(identity(&notice), Content::Notice(Box::new(notice)));
        }
    }
}

fn subject_of(line: &Line) -> String {
    json!([line.get("rule"), line.get("key"), line.get("agent")]).to_string()
}

impl Sink for DeliverySink {
    fn take(&mut self, news: &News) -> Result<(), Failure> {
        if let (Some(courier), Some(line)) = (self.courier_of_lines(), news.line) {
            courier.post(subject_of(line), Content::Line(Value::Object(line.clone()).to_string()));
        }
        let notice = news.clock.and_then(|clock| self.alerts.take(news.event, clock));
        self.announce(notice);
        Ok(())
    }

    fn take_fleet(&mut self, status: &HubStatus) {
        let notices = self.alerts.take_fleet(status);
        self.announce(notices);
    }

    fn revise(&mut self, Revision { job, predecessors, .. }: &Revision) {
        let before = std::mem::replace(&mut self.rule_labels, job.ask.labels());
        let former_labels: Vec<_> = predecessors.iter().map(|place| before.get((*place)?).cloned()).collect();
        let (alerts, changes) = Alerts::new(job, self.alerts.firing().cloned().collect(), &former_labels);
        self.alerts = alerts;
        self.announce(changes);
    }

    fn save(&mut self, state: &mut stored::Sinks) -> Result<(), Failure> {
        let delivery = &mut state.delivery;
        delivery.firing = self.alerts.firing().cloned().collect();
        if let Some(courier) = &self.courier {
            delivery.format = Some(courier.format().name().to_owned());
            courier.with_outbox(|outbox| outbox.save(delivery));
        }
        Ok(())
    }
}
