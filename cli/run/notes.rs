//! What processes tell each other besides the protocol, over a dataflow of its own.

use std::cell::RefCell;
use std::rc::Rc;

use geomon::timely::dataflow::InputHandleVec;
use geomon::timely::dataflow::operators::Inspect;
use geomon::timely::dataflow::operators::vec::Broadcast;
use geomon::timely::worker::Worker;
use serde::{Deserialize, Serialize};

use super::opening::Opening;
use super::resume::Held;
use crate::input::Clock;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Note {
    /// The checkpoints that a process has at the start.
    Holds(Vec<Held>),
    Opening(Opening),
    Saved {
        process: usize,
        sequence: u64,
    },
    /// How a process's ticks are spelled, for when process 0 has no rows to tell from.
    Clock(Clock),
    Totals(Totals),
}

/// What a process had done at its end.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Totals {
    pub(super) rows: u64,
    pub(super) rejected_rows: u64,
    pub(super) socket_bytes: u64,
    /// A signal to this process stopped the job.
    pub(super) halted: bool,
}

/// Every worker hears every note.
pub(super) struct Notes {
    input: Option<InputHandleVec<u64, Note>>,
    heard: Rc<RefCell<Vec<Note>>>,
}

impl Notes {
    pub(super) fn new(worker: &mut Worker) -> Self {
        let mut input = InputHandleVec::new();
        let heard = Rc::new(RefCell::new(Vec::new()));
        let inbox = heard.clone();
        worker.dataflow(|scope| {
            _ = input.to_stream(scope).broadcast().inspect(move |note: &Note| inbox.borrow_mut().push(note.clone()))
        });
        Self { input: Some(input), heard }
    }

    pub(super) fn say(&mut self, note: Note) {
        if let Some(input) = &mut self.input {
            input.send(note);
            // Moving on in time is what makes timely pass it on now.
            input.advance_to(input.time() + 1);
        }
    }

    pub(super) fn close(&mut self) {
        self.input = None;
    }

    /// Removes and returns the notes that `wanted` picks.
    pub(super) fn take(&self, mut wanted: impl FnMut(&Note) -> bool) -> Vec<Note> {
        self.heard.borrow_mut().extract_if(.., |note| wanted(note)).collect()
    }
}
