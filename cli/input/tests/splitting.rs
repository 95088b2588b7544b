use rand::RngExt;
use rand::seq::IndexedRandom;

use super::{case, seeded};
use crate::input::format::index::Index;
use crate::input::format::split::{Cells, Dialect, Split, Text};

const CSV: Dialect = Dialect { delimiter: b',', quotes: true };

fn jumble(random: &mut impl RngExt, pieces: &[&str], most: usize) -> String {
    (0..random.random_range(0..=most)).map(|_| *pieces.choose(random).unwrap()).collect()
}

#[test]
fn the_index_vouches_only_for_what_the_splitter_finds() {
    let (mut random, mut index, mut starts, mut vouched) = (seeded(3), Index::default(), Vec::new(), 0);
    let pieces = [",", ",", ",", "\n", "\n", "a", "bcdefgh", "\"x\"", "\r\n", " ", "\r", "\""];
    for round in 0..3000 {
        let text = jumble(&mut random, &pieces[..7 + round % 6], 200);
        let dialect = Dialect { quotes: round % 7 > 0, ..CSV };
        index.build(text.as_bytes(), dialect);
        assert_eq!(index.lines.len(), text.matches('\n').count());
        let mut first = 0;
        for line in &index.lines {
            let indexed = &index.starts[std::mem::replace(&mut first, line.end as usize)..=line.end as usize];
            if line.is_plain {
                let rest = Text { bytes: text.as_bytes(), at_end: true }.from(indexed[0] as usize);
                let Split::Record(raw) = dialect.split(rest, &mut starts) else { panic!("{text:?}") };
                assert_eq!((raw.bytes.len() as u32, raw.lines), (indexed[indexed.len() - 1] - indexed[0], 1));
                let fast = Cells { bytes: text.as_bytes(), starts: indexed, quotes: dialect.quotes };
                assert!(fast.iter().eq(Cells { bytes: rest.bytes, starts: &starts, ..fast }.iter()), "{text:?}");
                vouched += 1;
            }
        }
    }
    assert!(vouched > 30_000, "{vouched}");
}

#[test]
fn whatever_the_csv_crate_writes_is_read_back() {
    let mut random = seeded(4);
    for round in 0..60 {
        let style = [csv::QuoteStyle::Necessary, csv::QuoteStyle::Always][round % 2];
        let end = [csv::Terminator::CRLF, csv::Terminator::Any(b'\n'), csv::Terminator::Any(b'\r')][round % 3];
        let mut builder = csv::WriterBuilder::new();
        builder.quote_style(style).terminator(end).delimiter(b",;\t|"[round / 15]);
        let (mut writer, mut expected) = (builder.from_writer(Vec::new()), Vec::new());
        writer.write_record(["a", "n", "b"]).unwrap();
        for row in 1..=if round % 10 == 0 { 2000 } else { 50 } {
            let pieces = ["é", "word", "7", ",", ";", "\"", "x\ny", "x\r\ny"];
            let [a, b] =
                [0, 1].map(|_| jumble(&mut random, &pieces[..if round % 3 == 2 { 6 } else { 3 + row % 6 }], 3));
            let number = (random.random::<i32>() >> random.random_range(0..32)).to_string();
            writer.write_record([&a, &number, &b]).unwrap();
            expected.push(format!("{row} {a} {number} {b}"));
        }
        let mut case = case(writer.into_inner().unwrap(), "text:a n text:b", "");
        case.block_bytes = (round % 4 == 1).then(|| random.random_range(1..300));
        assert_eq!(case.rows(), expected, "round {round}");
    }
}

#[test]
fn any_text_is_read_alike_in_blocks_of_any_size() {
    let mut random = seeded(5);
    let pieces: Vec<_> =
        ",~,~\n~\n~\r~\"~1~2.5~-~ ~#~é~total~Summary~a~b~{~}~:~[~\"a\"~2024-03-15~\\~e9".split('~').collect();
    let starts = ["a,b\n1,1\n", "a\n1\n", "{\"a\": 1}\n", "#fields\ta\tb\n1\t1\n", ""];
    for round in 0..600 {
        let text = starts[round % 5].to_owned() + &jumble(&mut random, &pieces, 60);
        let flags = ["--on-bad-row skip", "--on-bad-row skip --time a --sort"][round % 2];
        let mut case = case(&text, "a text:a flag:a list:a", flags);
        let outcome = |case: &super::Case| {
            let (chunks, summary) = case.chunks(None).map_err(|failure| failure.to_string())?;
            Ok::<_, String>((chunks.iter().flat_map(super::shown).collect::<Vec<_>>(), summary))
        };
        let whole = outcome(&case);
        // Where the header is depends on how much has arrived, so a text without a sure one need only not panic.
        case.block_bytes = Some(starts[round % 5].len() + random.random_range(1..9));
        let piecewise = outcome(&case);
        assert!(round % 5 == 4 || round % 5 == 1 || whole == piecewise, "{text:?}: {whole:?} {piecewise:?}");
    }
}
