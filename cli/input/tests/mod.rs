//! The reader as a whole, on files that the tests write.

mod formats;
mod live;
mod order;
mod splitting;
mod values;

use std::path::PathBuf;

use clap::Parser;
use geomon::{Column, Kind};
use tempfile::TempDir;

use super::plan::Plan;
use super::{Chunk, InputArgs, Position, Reader, Summary};
use crate::failure::Failure;

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    input: InputArgs,
}

/// Flags are separated by spaces; a ~ stands for a space within one.
fn args(flags: &str) -> InputArgs {
    let words = flags.split_whitespace().map(|word| word.replace('~', " "));
    Command::try_parse_from(std::iter::once("geomon".to_owned()).chain(words)).unwrap().input
}

struct Job {
    folder: TempDir,
    args: InputArgs,
    columns: Vec<(String, Kind)>,
    /// Replaces the plan's block size, and scales its sorting memory, so that small files take many steps.
    block_bytes: Option<usize>,
}

impl Job {
    /// Columns are numbers, unless their name follows `text:`, `flag:` or `list:`.
    fn new(files: &[impl AsRef<[u8]>], columns: &str, flags: &str) -> Self {
        let column = |column: &str| match column.split_once(':') {
            Some(("text", name)) => (name.into(), Kind::Text),
            Some(("flag", name)) => (name.into(), Kind::Flag),
            Some(("list", name)) => (name.into(), Kind::List),
            _ => (column.into(), Kind::Number),
        };
        let columns = columns.split_whitespace().map(column).collect();
        let mut job = Self { folder: TempDir::new().unwrap(), args: args(flags), columns, block_bytes: None };
        job.args.rejects = job.args.rejects.as_ref().map(|name| job.folder.path().join(name));
        for (index, content) in files.iter().enumerate() {
            std::fs::write(job.path(index), content).unwrap();
            job.args.files.push(job.path(index));
        }
        job
    }

    fn path(&self, index: usize) -> PathBuf {
        self.folder.path().join(format!("input{index}"))
    }

    fn open(&self, resume: Option<Position>) -> Result<Reader, Failure> {
        let mut plan = Plan::new(&self.args, &self.columns)?;
        if let Some(bytes) = self.block_bytes {
            (plan.block_bytes, plan.sort_bytes) = (bytes, 8 * bytes);
        }
        Reader::of_files(plan, resume)
    }

    fn chunks(&self, resume: Option<Position>) -> Result<(Vec<Chunk>, Summary), Failure> {
        let (mut reader, mut chunks, mut frontier) = (self.open(resume)?, Vec::new(), 0);
        while let Some(chunk) = reader.next()? {
            let bounded: Vec<_> = [frontier].into_iter().chain(chunk.ticks.clone()).chain([chunk.frontier]).collect();
            assert!(bounded.is_sorted(), "ticks must rise, between one frontier and the next");
            assert!(chunk.table.iter().all(|column| column.rows() == chunk.ticks.len()));
            frontier = chunk.frontier;
            chunks.push(chunk);
        }
        Ok((chunks, reader.summary()))
    }

    fn rows(&self) -> Vec<String> {
        self.chunks(None).unwrap().0.iter().flat_map(shown).collect()
    }

    fn summary(&self) -> Summary {
        self.chunks(None).unwrap().1
    }

    fn rejects(&self) -> String {
        std::fs::read_to_string(self.args.rejects.as_ref().unwrap()).unwrap()
    }

    #[track_caller]
    fn is_refused(&self, naming: &[&str]) {
        let Err(Failure::Invalid(message)) = self.chunks(None) else { panic!("not refused for {naming:?}") };
        assert!(naming.iter().all(|word| message.contains(word)), "{naming:?} are not all in: {message}");
        assert!(!message.contains(|c: char| c.is_control() && c != '\n'), "{message:?}");
    }
}

fn job(content: impl AsRef<[u8]>, columns: &str, flags: &str) -> Job {
    Job::new(&[content], columns, flags)
}

/// Each row as its tick and its cells, between spaces.
fn shown(chunk: &Chunk) -> Vec<String> {
    let row = |row: usize| {
        let cells = chunk.table.iter().map(|column| match column {
            Column::Number(numbers) => numbers[row].to_string(),
            Column::Text(texts) => texts.get(row).to_owned(),
            Column::List(lists) => format!("[{}]", lists.get(row).collect::<Vec<_>>().join("+")),
            _ => unreachable!(),
        });
        [chunk.clock.unwrap().text(chunk.ticks[row])].into_iter().chain(cells).collect::<Vec<_>>().join(" ")
    };
    (0..chunk.ticks.len()).map(row).collect()
}

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packer, content.as_ref()).unwrap();
    packer.finish().unwrap()
}

fn seeded(seed: u64) -> rand_xoshiro::Xoshiro256PlusPlus {
    rand::SeedableRng::seed_from_u64(seed)
}
