//! The paper's experiment: which stems are worth selecting as features of the category CCAT, as the news goes by.
//!
//! With a licence for RCV1-v2, pass its topic file and then its token files, unpacked. With no arguments, this runs
//! on the 24 made-up documents beside it.

mod lyrl;

use std::error::Error;
use std::fs::File;
use std::io::{BufRead, BufReader};

use geomon::timely::dataflow::operators::{Capture, capture::Extract, vec::Map, vec::ToStream};
use geomon::{Monitor, MonitorStream, Row, Rule, State, Window};

const STEMS: [&str; 3] = ["bosnia", "ipo", "febru"];

/// Whether it is in the category, and then whether it has each stem.
type Document = [bool; 4];
/// How many documents had arrived, the stem, and its new state.
type Change = (usize, usize, State);

#[derive(Clone, Copy)]
struct Experiment {
    sites: usize,
    window: usize,
    threshold: f64,
}

fn main() -> Result<(), Box<dyn Error>> {
    let open = |path| File::open(&path).map(BufReader::new).map_err(|error| format!("{path}: {error}"));
    let mut files = std::env::args().skip(1).map(open).collect::<Result<Vec<_>, _>>()?.into_iter();
    let (documents, experiment) = match files.next() {
        Some(topics) => (read(topics, files)?, Experiment { sites: 10, window: 6_000, threshold: 240.0 }),
        None => {
            let (topics, tokens) = (include_str!("made-up-topics.txt"), include_str!("made-up-tokens.txt"));
            let documents = read(topics.as_bytes(), [tokens.as_bytes()])?;
            assert_eq!((documents.len(), documents[0]), (24, [true, false, true, false]));
            (documents, Experiment { sites: 2, window: 4, threshold: 3.5 })
        }
    };
    if documents.len() < experiment.sites * experiment.window {
        return Err(format!("{} documents do not fill the windows; pass all token files", documents.len()).into());
    }
    let changes = experiment.monitor(documents.clone())?;
    changes.iter().for_each(|&(at, stem, state)| println!("document {at}: {} is {state}", STEMS[stem]));
    assert_eq!(changes, experiment.recompute(&documents));
    Ok(())
}

fn read(topics: impl BufRead, tokens: impl IntoIterator<Item: BufRead>) -> Result<Vec<Document>, Box<dyn Error>> {
    let (members, mut documents) = (lyrl::members(topics, "CCAT")?, Vec::new());
    for file in tokens {
        documents.extend(lyrl::documents(file, STEMS)?);
    }
    documents.sort_unstable();
    Ok(documents.into_iter().map(|(id, [a, b, c])| [members.contains(&id), a, b, c]).collect())
}

impl Experiment {
    fn monitor(self, documents: Vec<Document>) -> Result<Vec<Change>, Box<dyn Error>> {
        let Self { sites, window, threshold } = self;
        let mut builder = Monitor::builder().window(Window::Rows(window as u64)).starting_at((sites * window) as u64);
        for stem in STEMS {
            builder = builder.rule(Rule::parse(&format!("chi2(ccat, {stem}) > {threshold}"))?);
        }
        let monitor = builder.build()?;
        let changes = geomon::timely::example(move |scope| {
            (1..)
                .zip(documents)
                .to_stream(scope)
                .monitor(&monitor, move |(at, document)| Row::new(at % sites as u64, document.map(f64::from)).at(at))
                .map(|answer| answer.expect("the rows fit the monitor"))
                .map(|answer| (answer.tick as usize, answer.rule, answer.state))
                .capture()
        });
        Ok(changes.extract().into_iter().flat_map(|(_, changes)| changes).collect())
    }

    /// Documents are dealt in turn, so the sites' windows together are the last so many of the stream.
    fn recompute(self, documents: &[Document]) -> Vec<Change> {
        let (span, mut changes) = (self.sites * self.window, Vec::new());
        let (mut tables, mut states) = ([[0.0_f64; 4]; 3], [None; 3]);
        for (at, arrived) in (1..).zip(documents) {
            for (stem, table) in tables.iter_mut().enumerate() {
                let cell = |document: &Document| 2 * usize::from(document[0]) + usize::from(document[1 + stem]);
                table[cell(arrived)] += 1.0;
                if at > span {
                    table[cell(&documents[at - 1 - span])] -= 1.0;
                }
                let [a, b, c, d] = *table;
                let state = match span as f64 * (a * d - b * c).powi(2) / ((a + b) * (c + d) * (a + c) * (b + d)) {
                    score if score.is_nan() => State::Undefined,
                    score if score > self.threshold => State::Firing,
                    _ => State::Ok,
                };
                if at >= span && states[stem].replace(state) != Some(state) {
                    changes.push((at, stem, state));
                }
            }
        }
        changes
    }
}
