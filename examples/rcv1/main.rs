//! The paper's experiment: which of all the stems are worth selecting as features of the category CCAT, as the news
//! goes by.
//!
//! With a licence for RCV1-v2, pass its topic file and then its token files, unpacked. With no arguments, this runs
//! on the 24 made-up documents beside it.

mod lyrl;

use std::collections::{BTreeSet, HashMap};
use std::error::Error;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use geomon::timely::dataflow::operators::{Capture, Probe, capture::Extract, vec::Map};
use geomon::timely::dataflow::{InputHandleVec, ProbeHandle};
use geomon::{Expr, Monitor, MonitorStream, Row, Rule, State, Value, Window};

/// Each timestamp costs a round, and its documents are held until then.
const DOCUMENTS_IN_A_TIMESTAMP: usize = 2_000;
/// A recount reads the whole window, so a long run is checked at about so many ticks.
const RECOUNTS: usize = 100;

#[derive(Clone)]
struct Document {
    is_in_category: bool,
    /// With spaces between them.
    stems: String,
}

/// How many documents had arrived, the stem, and whether it is now selected.
type Change = (usize, Arc<str>, bool);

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
            let topics = include_str!("made-up-topics.txt");
            let tokens = include_str!("made-up-tokens.txt");
            (read(topics.as_bytes(), [tokens.as_bytes()])?, Experiment { sites: 2, window: 4, threshold: 3.5 })
        }
    };
    if documents.len() < experiment.span() {
        return Err(format!("{} documents do not fill the windows; pass all token files", documents.len()).into());
    }

    let changes = experiment.monitor(documents.clone())?;
    for (at, stem, is_selected) in &changes {
        println!("document {at}: {stem} is {}", if *is_selected { "selected" } else { "dropped" });
    }
    assert!(!changes.is_empty());
    for at in (experiment.span()..=documents.len()).step_by(documents.len().div_ceil(RECOUNTS)) {
        assert_eq!(selected_at(at, &changes), experiment.recount(&documents[..at]), "at document {at}");
    }
    Ok(())
}

fn read(topics: impl BufRead, tokens: impl IntoIterator<Item: BufRead>) -> Result<Vec<Document>, Box<dyn Error>> {
    let members = lyrl::members(topics, "CCAT")?;
    let mut documents = Vec::new();
    for file in tokens {
        documents.extend(lyrl::documents(file)?);
    }
    documents.sort_unstable();
    Ok(documents.into_iter().map(|(id, stems)| Document { is_in_category: members.contains(&id), stems }).collect())
}

fn selected_at(at: usize, changes: &[Change]) -> BTreeSet<&str> {
    let so_far = changes.iter().take_while(|(tick, ..)| *tick <= at);
    let latest: HashMap<&str, bool> = so_far.map(|(_, stem, is_selected)| (&**stem, *is_selected)).collect();
    latest.into_iter().filter(|&(_, is_selected)| is_selected).map(|(stem, _)| stem).collect()
}

impl Experiment {
    /// Documents are dealt in turn, so the sites' windows together are the last so many of the stream.
    fn span(self) -> usize {
        self.sites * self.window
    }

    fn monitor(self, documents: Vec<Document>) -> Result<Vec<Change>, Box<dyn Error>> {
        let monitor = Monitor::builder()
            .rule(Rule::parse(&format!("chi2(ccat) > {}", self.threshold))?)
            .keyed_by([Expr::parse("unnest(string_split(stems, ' '))")?])
            .grouped()
            .window(Window::Rows(self.window as u64))
            .starting_at(self.span() as u64)
            .build()?;
        let row = move |(at, document): (usize, Document)| {
            Row::new(at % self.sites, [Value::from(document.is_in_category), document.stems.into()]).at(at as u64)
        };

        let changes = geomon::timely::execute_directly(move |worker| {
            let mut input = InputHandleVec::new();
            let probe = ProbeHandle::new();
            let changes = worker.dataflow(|scope| {
                input
                    .to_stream(scope)
                    .monitor(&monitor, row)
                    .map(|answer| answer.expect("the rows fit the monitor"))
                    .map(|answer| (answer.tick as usize, answer.key.unwrap_or_default(), answer.state == State::Firing))
                    .probe_with(&probe)
                    .capture()
            });
            for (at, document) in (1..).zip(documents) {
                if at % DOCUMENTS_IN_A_TIMESTAMP == 0 {
                    input.advance_to(at as u64);
                    worker.step_while(|| probe.less_than(input.time()));
                }
                input.send((at, document));
            }
            changes
        });
        Ok(changes.extract().into_iter().flat_map(|(_, changes)| changes).collect())
    }

    /// The stems to select after some documents, from each one's 2 x 2 table.
    fn recount(self, documents: &[Document]) -> BTreeSet<&str> {
        let window = &documents[documents.len() - self.span()..];
        let mut with_stem: HashMap<&str, [f64; 2]> = HashMap::new();
        let mut all = [0.0; 2];
        for document in window {
            let side = usize::from(document.is_in_category);
            all[side] += 1.0;
            for stem in document.stems.split_whitespace().collect::<BTreeSet<_>>() {
                with_stem.entry(stem).or_default()[side] += 1.0;
            }
        }
        let chi_square = |[a, b]: [f64; 2]| {
            let c = all[0] - a;
            let d = all[1] - b;
            window.len() as f64 * (a * d - b * c).powi(2) / ((a + b) * (c + d) * all[0] * all[1])
        };
        with_stem.into_iter().filter(|&(_, counts)| chi_square(counts) > self.threshold).map(|(stem, _)| stem).collect()
    }
}
