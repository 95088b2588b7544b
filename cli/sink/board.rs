//! Records a hub's run where the threads that serve its status page can draw it.

use std::sync::{Arc, Mutex};

use geomon::Event;

use super::chronicle::Chronicle;
use super::news::{News, Revision, Sink};
use crate::failure::Failure;
use crate::input::Clock;
use crate::sync::lock;

/// With this many events waiting, the job waits for a page to be drawn after all.
const MOST_WAITING: usize = 100_000;

/// Empty until the sinks have opened. It is locked for as long as a page is being drawn.
pub(super) type Board = Arc<Mutex<Option<Chronicle>>>;

pub(super) struct BoardSink {
    board: Board,
    /// Events wait here while a page is drawn, so that a reader of it delays no alert.
    waiting: Vec<(Event, Clock)>,
}

impl BoardSink {
    pub(super) fn new(board: Board, chronicle: Chronicle) -> Self {
        *lock(&board) = Some(chronicle);
        Self { board, waiting: Vec::new() }
    }
}

fn record(waiting: &mut Vec<(Event, Clock)>, board: &mut Option<Chronicle>) {
    let Some(chronicle) = board else { return };
    for (event, clock) in waiting.drain(..) {
        chronicle.take(&event, clock);
    }
}

impl Sink for BoardSink {
    fn take(&mut self, news: &News) -> Result<(), Failure> {
        self.waiting.extend(news.clock.map(|clock| (news.event.clone(), clock)));
        if self.waiting.len() >= MOST_WAITING {
            record(&mut self.waiting, &mut lock(&self.board));
        }
        Ok(())
    }

    fn revise(&mut self, revision: &Revision) {
        let mut board = lock(&self.board);
        record(&mut self.waiting, &mut board);
        if let Some(chronicle) = &mut *board {
            chronicle.revise(revision);
        }
    }

    fn flush(&mut self) -> Result<(), Failure> {
        if let Ok(mut board) = self.board.try_lock() {
            record(&mut self.waiting, &mut board);
        }
        Ok(())
    }
}
