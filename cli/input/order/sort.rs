//! `--sort`: sorted stretches go to a temporary file in pages, and are merged from there.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use geomon::Tick;

use super::merge::{Merge, UNLIMITED};
use super::rows::Rows;
use crate::input::request::{MAX_ROWS, Request};

/// Merging holds a page of every stretch, so pages are a small share of one.
const PAGES_IN_A_STRETCH: usize = 256;

/// Rows must be pushed input by input, so that an earlier stretch wins a tie.
pub(in crate::input) struct Sorter {
    request: Arc<Request>,
    gathered: Rows,
    gathered_bytes: usize,
    file: Option<File>,
    /// For each stretch, the first tick and the bytes of each page still on disk.
    stretches: Vec<VecDeque<(Tick, Range<u64>)>>,
    merge: Merge,
}

impl Sorter {
    pub(in crate::input) fn new(request: Arc<Request>) -> Self {
        let gathered = Rows::with_capacity(&request.kinds, 0);
        Self { request, gathered, gathered_bytes: 0, file: None, stretches: Vec::new(), merge: Merge::default() }
    }

    pub(in crate::input) fn push(&mut self, rows: &Rows) -> io::Result<()> {
        self.gathered.extend(rows, 0..rows.len());
        self.gathered_bytes += rows.bytes();
        if self.gathered_bytes >= self.request.sort_bytes { self.spill() } else { Ok(()) }
    }

    fn take_gathered(&mut self) -> Rows {
        self.gathered_bytes = 0;
        std::mem::replace(&mut self.gathered, Rows::with_capacity(&self.request.kinds, 0))
    }

    fn spill(&mut self) -> io::Result<()> {
        let rows = self.take_gathered();
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let mut pages = VecDeque::new();
        let mut end = file.stream_position()?;
        for page in rows.order().chunks(rows.len().div_ceil(PAGES_IN_A_STRETCH).clamp(1, MAX_ROWS)) {
            let bytes = encode(&rows.pick(&self.request.kinds, page))?;
            file.write_all(&bytes)?;
            pages.push_back((rows.ticks[page[0]], end..end + bytes.len() as u64));
            end += bytes.len() as u64;
        }
        self.stretches.push(pages);
        Ok(())
    }

    /// The next rows in order, once all have been pushed; none at the end.
    pub(in crate::input) fn next(&mut self) -> io::Result<Rows> {
        let rest = self.take_gathered();
        if !rest.is_empty() {
            for page in rest.order().chunks(MAX_ROWS) {
                self.merge.push(self.stretches.len(), rest.pick(&self.request.kinds, page));
            }
        }
        let mut out = Rows::with_capacity(&self.request.kinds, 0);
        loop {
            let heads = self.stretches.iter().enumerate().filter_map(|(rank, pages)| Some((pages.front()?.0, rank)));
            let limit = heads.min();
            self.merge.take(limit.unwrap_or(UNLIMITED), &mut out);
            let (Some((_, rank)), Some(file), ..MAX_ROWS) = (limit, &mut self.file, out.len()) else { return Ok(out) };
            if let Some((_, page)) = self.stretches[rank].pop_front() {
                let mut bytes = vec![0; (page.end - page.start) as usize];
                file.seek(SeekFrom::Start(page.start))?;
                file.read_exact(&mut bytes)?;
                self.merge.push(rank, decode(&bytes)?);
            }
        }
    }
}

fn encode(rows: &Rows) -> io::Result<Vec<u8>> {
    postcard::to_stdvec(&(&rows.ticks, &rows.inputs, &rows.numbers, &rows.table)).map_err(io::Error::other)
}

fn decode(bytes: &[u8]) -> io::Result<Rows> {
    let (ticks, inputs, numbers, table) = postcard::from_bytes(bytes).map_err(io::Error::other)?;
    Ok(Rows { ticks, inputs, numbers, table })
}
