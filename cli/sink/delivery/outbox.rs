//! The posts that wait, and what became of the others.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use crate::checkpoint::receipt::Receipt;
use crate::checkpoint::stored::{self, Content, Notice, Post};

/// With this many waiting, each subject keeps only its latest.
pub(super) const ROOM: usize = 100_000;

/// What has become of this run's posts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::sink) struct Tally {
    pub delivered: u64,
    pub waiting: u64,
    pub refused: u64,
    /// Left out for want of room, in favour of a later one on the same subject.
    pub superseded: u64,
    pub failed_attempts: u64,
}

/// The numbers of the posts rise from front to back, and are below `next_number`. A post stays while it is being sent.
#[derive(Default)]
pub(super) struct Outbox {
    waiting: VecDeque<Post>,
    next_number: u64,
    /// How many were left when room was last made. It takes as many more to make another try worth while.
    irreducible: usize,
    /// By subject, the alerts whose latest post is a start.
    firing: BTreeMap<String, Notice>,
    /// Just if the job saves checkpoints.
    receipt: Option<Receipt>,
    /// A checkpoint may hold the posts with lower numbers.
    saved_below: u64,
    /// But for `waiting`.
    tally: Tally,
}

impl Outbox {
    /// Takes up the posts of a checkpoint that are not settled.
    pub(super) fn resume(&mut self, waiting: Vec<Post>, next_number: u64, receipt: Receipt) {
        self.waiting = waiting.into();
        self.next_number = next_number;
        self.saved_below = self.next_number;
        self.receipt = Some(receipt);
    }

    pub(super) fn save(&mut self, state: &mut stored::Delivery) {
        state.waiting = self.waiting.iter().cloned().collect();
        state.next_number = self.next_number;
        self.saved_below = self.next_number;
    }

    pub(super) fn is_saved(&self) -> bool {
        self.receipt.is_some()
    }

    /// Returns whether older posts had to make room.
    pub(super) fn push(&mut self, subject: String, content: Content) -> bool {
        match &content {
            Content::Notice(notice) if notice.ended.is_none() => self.note_firing(subject.clone(), notice),
            _ => _ = self.firing.remove(&subject),
        }
        self.waiting.push_back(Post { number: self.next_number, subject, content });
        self.next_number += 1;
        self.waiting.len() > ROOM.max(2 * self.irreducible) && self.make_room()
    }

    fn make_room(&mut self) -> bool {
        let latest: HashMap<&str, u64> = self.waiting.iter().map(|post| (&*post.subject, post.number)).collect();
        let mut kept: HashSet<u64> = latest.into_values().collect();
        // The first may be on its way.
        kept.extend(self.waiting.front().map(|post| post.number));
        let superseded = self.waiting.len() - kept.len();
        self.waiting.retain(|post| kept.contains(&post.number));
        self.irreducible = self.waiting.len();
        self.tally.superseded += superseded as u64;
        superseded > 0
    }

    pub(super) fn note_firing(&mut self, subject: String, notice: &Notice) {
        self.firing.insert(subject, notice.clone());
    }

    /// The firing alerts that have no post waiting, and so can be sent again without upsetting the order.
    pub(super) fn standing(&self) -> Vec<Notice> {
        let busy: HashSet<&String> = self.waiting.iter().map(|post| &post.subject).collect();
        self.firing.iter().filter(|(subject, _)| !busy.contains(subject)).map(|(_, notice)| notice.clone()).collect()
    }

    pub(super) fn first(&self) -> Option<&Post> {
        self.waiting.front()
    }

    /// Removes the first post, which was taken or refused.
    pub(super) fn settle_first(&mut self, is_taken: bool) {
        let Some(post) = self.waiting.pop_front() else { return };
        self.irreducible = self.irreducible.min(self.waiting.len());
        self.tally.delivered += u64::from(is_taken);
        self.tally.refused += u64::from(!is_taken);
        if let Some(receipt) = self.receipt.as_ref().filter(|_| post.number < self.saved_below) {
            receipt.write(post.number + 1);
        }
    }

    pub(super) fn note_failed_attempt(&mut self) {
        self.tally.failed_attempts += 1;
    }

    pub(super) fn tally(&self) -> Tally {
        Tally { waiting: self.waiting.len() as u64, ..self.tally }
    }
}
