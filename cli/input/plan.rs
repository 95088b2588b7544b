//! The flags and the wanted columns, checked once and shared by every input.

use encoding_rs::Encoding;
use geomon::Kind;

use super::args::{InputArgs, OnBadRow};
use super::names::quoted;
use super::values::time::TimeReader;
use crate::failure::Failure;

/// The most rows in a batch or a chunk.
pub(super) const MAX_ROWS: usize = 16_384;

pub(super) struct Plan {
    pub args: InputArgs,
    pub kinds: Vec<Kind>,
    /// The name for each of `kinds`, then the time columns. A cell is asked for by its place here.
    pub names: Vec<String>,
    pub lateness: u64,
    pub max_jump: u64,
    pub encoding: Option<&'static Encoding>,
    pub times: TimeReader,
    /// How much of an input is read at once.
    pub block_bytes: usize,
    /// How much `--sort` gathers before it writes to disk.
    pub sort_bytes: usize,
}

impl Plan {
    pub(super) fn new(args: &InputArgs, columns: &[(String, Kind)]) -> Result<Self, Failure> {
        check_combination(args)?;
        let span = |flag, text: &Option<String>| text.as_ref().map(|text| args.span(flag, text)).transpose();
        let encoding = args.encoding.as_ref().map(|name| {
            let find = |name: &str| Encoding::for_label_no_replacement(name.as_bytes());
            find(name).or_else(|| find(&name.replace('-', ""))).ok_or_else(|| {
                let examples = "utf-8, utf-16le, windows-1251 or shift_jis";
                Failure::Invalid(format!("--encoding {} is unknown; give a name such as {examples}", quoted(name)))
            })
        });
        Ok(Self {
            args: args.clone(),
            kinds: columns.iter().map(|column| column.1).collect(),
            names: columns.iter().map(|column| &column.0).chain(&args.time).cloned().collect(),
            lateness: span("--lateness", &args.lateness)?.unwrap_or(if args.sort { u64::MAX } else { 0 }),
            max_jump: span("--max-jump", &args.max_jump)?.unwrap_or(u64::MAX),
            encoding: encoding.transpose()?,
            times: TimeReader::new(args)?,
            block_bytes: ((4 << 20) / args.files.len().max(1)).clamp(32 << 10, 512 << 10),
            sort_bytes: 32 << 20,
        })
    }
}

fn check_combination(args: &InputArgs) -> Result<(), Failure> {
    let about_time = [
        ("--time-unit", args.time_unit.is_some()),
        ("--time-format", args.time_format.is_some()),
        ("--time-zone", args.time_zone.is_some()),
        ("--sort", args.sort),
        ("--lateness", args.lateness.is_some()),
        ("--max-jump", args.max_jump.is_some()),
        ("--idle-timeout", args.idle_timeout.is_some()),
    ];
    let about_arrival = [about_time[4], about_time[5], about_time[6], ("--follow", args.follow)];
    let given = |flags: &[(&'static str, bool)]| flags.iter().find(|flag| flag.1).map(|flag| flag.0);
    let problem = if let Some(flag) = given(&about_time).filter(|_| !args.is_timed()) {
        format!("{flag} needs --time, to name the column that holds the time")
    } else if let Some(flag) = given(&about_arrival).filter(|_| args.sort) {
        format!("--sort reads all of the input first, in any order, so it cannot go with {flag}")
    } else if args.rejects.is_some() && args.on_bad_row == OnBadRow::Fail {
        "--rejects needs --on-bad-row skip".to_owned()
    } else if args.files.iter().filter(|file| file.as_os_str() == "-").count() > 1 {
        "standard input (-) can be read only once".to_owned()
    } else {
        return Ok(());
    };
    Err(Failure::Invalid(problem))
}
