//! The reader as a whole, on files that the tests write.

mod columnar;
mod computed;
mod formats;
mod live;
mod logs;
mod order;
mod probing;
mod reopening;
mod rotation;
mod splitting;
mod times;
mod types;
mod values;

use std::path::PathBuf;

use clap::Parser;
use geomon::{Column, Datum, Kind, Table, Tick};
use tempfile::TempDir;

use super::request::Request;
use super::{Clock, InputOptions, Lineup, Reader, RowCheck, Summary};
use crate::checkpoint::stored::Reading;
use crate::failure::Failure;
use crate::flags::{InputArgs, InputFlags};

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    input: InputArgs,
}

/// Flags are separated by spaces; a ~ stands for a space within one.
fn checked(flags: &str) -> Result<InputOptions, Failure> {
    let words = flags.split_whitespace().map(|word| word.replace('~', " "));
    Command::try_parse_from(std::iter::once("geomon".to_owned()).chain(words)).unwrap().input.check()
}

fn options(flags: &str) -> InputOptions {
    checked(flags).unwrap()
}

/// A chunk, and where the reader stood after it.
struct Seen {
    ticks: Vec<Tick>,
    inputs: Vec<u32>,
    table: Table,
    is_assumed: bool,
    frontier: Tick,
    clock: Option<Clock>,
    position: Reading,
}

fn next(reader: &mut Reader) -> Result<Option<Seen>, Failure> {
    Ok(reader.next()?.map(|chunk| Seen {
        ticks: chunk.ticks,
        inputs: chunk.inputs,
        table: chunk.table,
        is_assumed: chunk.assumed.is_some(),
        frontier: reader.frontier(),
        clock: reader.clock(),
        position: reader.position(),
    }))
}

struct Case {
    folder: TempDir,
    flags: String,
    files: Vec<PathBuf>,
    columns: Vec<(String, Kind)>,
    /// Replaces the request's block size, and scales its sorting memory, so that small files take many steps.
    block_bytes: Option<usize>,
    row_check: Option<RowCheck>,
}

impl Case {
    /// Columns are numbers, unless their name follows a kind, as in `text:name`.
    fn new(files: &[impl AsRef<[u8]>], columns: &str, flags: &str) -> Self {
        let column = |column: &str| match column.split_once(':') {
            Some(("text", name)) => (name.into(), Kind::Text),
            Some(("flag", name)) => (name.into(), Kind::Flag),
            Some(("list", name)) => (name.into(), Kind::List),
            Some(("any", name)) => (name.into(), Kind::Any),
            Some(("exact", name)) => (name.into(), Kind::Exact),
            Some(("time", name)) => (name.into(), Kind::Time),
            _ => (column.into(), Kind::Number),
        };
        let columns = columns.split_whitespace().map(column).collect();
        let mut case = Self {
            folder: TempDir::new().unwrap(),
            flags: flags.into(),
            files: Vec::new(),
            columns,
            block_bytes: None,
            row_check: None,
        };
        for (index, content) in files.iter().enumerate() {
            std::fs::write(case.path(index), content).unwrap();
            case.files.push(case.path(index));
        }
        case
    }

    fn path(&self, index: usize) -> PathBuf {
        self.folder.path().join(format!("input{index}"))
    }

    fn open(&self, resume: Option<Reading>) -> Result<Reader, Failure> {
        let mut options = checked(&self.flags)?;
        options.row_check = self.row_check.clone();
        options.files = self.files.clone();
        options.rejects = options.rejects.map(|name| self.folder.path().join(name));
        let mut request = Request::new(&options, &self.columns);
        request.is_resumable = resume.is_some();
        if let Some(bytes) = self.block_bytes {
            request.block_bytes = bytes;
            request.sort_bytes = 8 * bytes;
        }
        let mut lineup = Lineup::of(request, 0)?;
        if let Some(position) = resume {
            assert_eq!(lineup.resume(position, 0)?, []);
        }
        Reader::start(lineup)
    }

    fn chunks(&self, resume: Option<Reading>) -> Result<(Vec<Seen>, Summary), Failure> {
        let (mut reader, mut chunks, mut frontier) = (self.open(resume)?, Vec::new(), 0);
        while let Some(chunk) = next(&mut reader)? {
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
        std::fs::read_to_string(self.folder.path().join("rejects")).unwrap()
    }

    #[track_caller]
    fn is_refused(&self, naming: &[&str]) {
        let Err(Failure::Invalid(message)) = self.chunks(None) else { panic!("not refused for {naming:?}") };
        assert!(naming.iter().all(|word| message.contains(word)), "{naming:?} are not all in: {message}");
        assert!(!message.contains(|c: char| c.is_control() && c != '\n'), "{message:?}");
    }
}

fn case(content: impl AsRef<[u8]>, columns: &str, flags: &str) -> Case {
    Case::new(&[content], columns, flags)
}

/// Each row as its tick and its cells, between spaces.
fn shown(chunk: &Seen) -> Vec<String> {
    let row = |row: usize| {
        let cells = chunk.table.iter().map(|column| match column {
            Column::Number(numbers) => numbers[row].to_string(),
            Column::Text(texts) => texts.get(row).to_owned(),
            Column::List(lists) => format!("[{}]", lists.get(row).collect::<Vec<_>>().join("+")),
            Column::Datums(datums) => spelled(datums.get(row)),
            _ => unreachable!(),
        });
        [chunk.clock.unwrap().text(chunk.ticks[row])].into_iter().chain(cells).collect::<Vec<_>>().join(" ")
    };
    (0..chunk.ticks.len()).map(row).collect()
}

/// Words are in quotes, unrounded integers end in i, and times are @ and their seconds.
fn spelled(datum: Datum) -> String {
    match datum {
        Datum::Null => "NULL".to_owned(),
        Datum::Number(number) => number.to_string(),
        Datum::Integer(integer) => format!("{integer}i"),
        Datum::Time(nanos) => format!("@{}", nanos as f64 / 1e9),
        Datum::Text(text) => format!("'{text}'"),
        _ => unreachable!(),
    }
}

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packer, content.as_ref()).unwrap();
    packer.finish().unwrap()
}

fn seeded(seed: u64) -> rand_xoshiro::Xoshiro256PlusPlus {
    rand::SeedableRng::seed_from_u64(seed)
}
