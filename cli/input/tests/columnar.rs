//! Parquet and Arrow files, held to what the same rows give as text.

use std::sync::Arc;

use arrow_ipc::writer::{FileWriter, StreamWriter};
use geomon::dataflow::arrow::arrow_array::builder::{ListBuilder, StringBuilder};
use geomon::dataflow::arrow::arrow_array::types::Int16Type;
use geomon::dataflow::arrow::arrow_array::*;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use rand::RngExt;

use super::super::request::MAX_ROWS;
use super::{Case, case, gzip, next, seeded, shown};
use crate::failure::Failure;

fn batch(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn parquet_with(batch: &RecordBatch, codec: Compression) -> Vec<u8> {
    let properties = WriterProperties::builder().set_compression(codec).set_max_row_group_row_count(Some(7000));
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn parquet(batch: &RecordBatch) -> Vec<u8> {
    parquet_with(batch, Compression::SNAPPY)
}

/// As Parquet, as an Arrow file and as an Arrow stream.
fn containers(batch: &RecordBatch) -> [Vec<u8>; 3] {
    let mut file = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    file.write(batch).unwrap();
    let mut stream = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    stream.write(batch).unwrap();
    [parquet(batch), file.into_inner().unwrap(), stream.into_inner().unwrap()]
}

/// Synthetic readings, as columns and as JSON Lines. `has_late_rows` puts one in a thousand out of order.
fn readings(rows: usize, has_late_rows: bool) -> (RecordBatch, String) {
    let mut random = seeded(rows as u64);
    let is_late = |row: i64| has_late_rows && row % 1000 == 999;
    let millis: Vec<i64> = (0..rows as i64).map(|row| 500 * (row / 2 - if is_late(row) { 3 } else { 0 })).collect();
    let cents: Vec<Option<i128>> =
        (0..rows).map(|_| Some(random.random_range(-99..999)).filter(|n| n % 9 != 0)).collect();
    let hosts: Vec<&str> = (0..rows).map(|_| ["east", "west", "NA"][random.random_range(0..3)]).collect();
    let mut tags = ListBuilder::new(StringBuilder::new());
    let mut text = String::new();
    for row in 0..rows {
        let items = &["e\u{301}", "b"][..row % 3];
        tags.append_value(items.iter().map(Some));
        let time = jiff::Timestamp::from_millisecond(millis[row]).unwrap().to_string();
        let price = cents[row].map(|cents| cents as f64 / 100.0);
        let line = serde_json::json!({"t": time, "ms": millis[row], "price": price, "at": {"host": hosts[row]}, "tags": items});
        text += &format!("{line}\n");
    }
    let host: ArrayRef = Arc::new(hosts.into_iter().collect::<DictionaryArray<Int16Type>>());
    let columns = batch(vec![
        ("t", Arc::new(TimestampMillisecondArray::from(millis.clone()).with_timezone("+09:00"))),
        ("ms", Arc::new(Int64Array::from(millis))),
        ("price", Arc::new(Decimal128Array::from(cents).with_precision_and_scale(9, 2).unwrap())),
        ("at", Arc::new(StructArray::try_from(vec![("host", host)]).unwrap())),
        ("tags", Arc::new(tags.finish())),
    ]);
    (columns, text)
}

#[test]
fn columns_give_the_rows_that_text_gives() {
    for has_late_rows in [false, true] {
        let (columns, text) = readings(MAX_ROWS + 1500, has_late_rows);
        let files = containers(&columns);
        for (wanted, flags) in [
            ("", ""),
            ("price text:at.host list:tags time:t", "--time t --on-bad-row skip"),
            ("any:Price any:at.host exact:ms text:tags.1", "--time ms --time-unit ms --lateness 2s"),
            ("price", "--time t --sort --null 0.01"),
        ] {
            let (chunks, summary) = case(&text, wanted, flags).chunks(None).unwrap();
            let expected: Vec<_> = chunks.iter().flat_map(shown).collect();
            for file in &files {
                let (chunks, found) = case(file, wanted, flags).chunks(None).unwrap();
                assert!(chunks.iter().flat_map(shown).eq(expected.iter().cloned()), "{wanted} {flags}");
                assert_eq!(found, summary, "{wanted} {flags}");
            }
        }
    }
}

#[test]
fn every_codec_is_read() {
    let (columns, text) = readings(50, false);
    let expected = case(text, "price", "").rows();
    let levelled = [Compression::GZIP(Default::default()), Compression::ZSTD(Default::default())];
    let others = [Compression::BROTLI(Default::default()), Compression::LZ4, Compression::LZ4_RAW];
    for codec in levelled.into_iter().chain(others) {
        assert_eq!(case(parquet_with(&columns, codec), "price", "").rows(), expected, "{codec}");
    }
}

#[test]
fn reading_resumes_after_any_chunk_and_counts_nothing_twice() {
    let (long, _) = readings(2 * MAX_ROWS + 100, true);
    let [parquet, _, stream] = containers(&long);
    for flags in ["--time t --on-bad-row skip", "--time t --lateness 2s"] {
        let both = Case::new(&[&parquet, &stream], "price", flags);
        let (chunks, summary) = both.chunks(None).unwrap();
        assert!(chunks.len() > 3);
        for (index, chunk) in chunks.iter().enumerate() {
            let (rest, resumed) = both.chunks(Some(chunk.position.clone())).unwrap();
            assert!(rest.iter().flat_map(shown).eq(chunks[index + 1..].iter().flat_map(shown)), "after {index}");
            assert_eq!(resumed, summary);
        }
    }
}

#[test]
fn a_replaced_file_is_not_resumed() {
    let file = case(parquet(&readings(10, false).0), "price", "");
    let position = file.chunks(None).unwrap().0.remove(0).position;
    std::fs::write(file.path(0), parquet(&readings(11, false).0)).unwrap();
    let Err(refusal) = file.open(Some(position)) else { panic!("it was resumed") };
    assert!(refusal.to_string().contains("replaced"), "{refusal}");
}

#[test]
fn a_bad_row_is_named_by_its_number_and_may_be_skipped() {
    let columns = batch(vec![
        ("t", Arc::new(TimestampSecondArray::from(vec![Some(1), None, Some(3), Some(4)]))),
        ("x", Arc::new(Float32Array::from(vec![0.5, 1.0, f32::INFINITY, 2.0]))),
        ("word", Arc::new(StringArray::from(vec!["1,000.5", "2", "NA", "high"]))),
    ]);
    case(parquet(&columns), "x", "").is_refused(&["input0, row 3", "\"x\"", "limit"]);
    case(parquet(&columns), "word", "").is_refused(&["row 4", "\"high\" is not a number"]);
    let skipping = case(parquet(&columns), "x word", "--time t --on-bad-row skip --rejects rejects");
    assert_eq!(skipping.rows(), ["1970-01-01T00:00:01Z 0.5 1000.5"]);
    let first: serde_json::Value = serde_json::from_str(skipping.rejects().lines().next().unwrap()).unwrap();
    assert_eq!((&first["line"], &first["text"]), (&2.into(), &r#"{"x":"1","word":"2","t":null}"#.into()));
}

#[test]
fn only_a_time_without_a_zone_takes_that_of_the_flag() {
    let hour = TimestampMicrosecondArray::from(vec![3_600_000_000]);
    let columns = batch(vec![("local", Arc::new(hour.clone())), ("zoned", Arc::new(hour.with_timezone("+02:00")))]);
    let first_row = |flags| case(parquet(&columns), "", flags).rows().remove(0);
    assert_eq!(first_row("--time local"), "1970-01-01T01:00:00Z");
    assert_eq!(first_row("--time local --time-zone +01:00"), "1970-01-01T00:00:00Z");
    assert_eq!(first_row("--time zoned --time-zone +01:00"), "1970-01-01T01:00:00Z");
}

#[test]
fn later_rows_settle_what_the_first_leave_open() {
    let days = (0..MAX_ROWS + 1).map(|row| if row < MAX_ROWS { "01/02/2024" } else { "13/02/2024" });
    let columns = batch(vec![("day", Arc::new(StringArray::from_iter_values(days)))]);
    assert_eq!(case(parquet(&columns), "", "--time day").rows()[0], "2024-02-01T00:00:00Z");
}

#[test]
fn a_column_that_is_missing_or_unfit_is_refused_by_name() {
    for file in containers(&readings(3, false).0) {
        case(&file, "at.hots", "").is_refused(&["input0", "the nearest is \"at.host\""]);
        case(&file, "tags", "").is_refused(&["input0", "\"tags\"", "numbers are needed"]);
        case(gzip(&file), "price", "").is_refused(&["input0", "a file of its own"]);
    }
    assert_eq!(case("PAR1,ARROW1\n1,2\n", "PAR1", "").rows(), ["1 1"]);
}

#[test]
fn a_cut_file_is_refused_and_a_damaged_one_never_panics() {
    let mut random = seeded(5);
    for file in containers(&readings(40, false).0) {
        let wanted = "price text:at.host list:tags";
        for length in [9, file.len() / 2, file.len() - 1] {
            case(&file[..length], wanted, "").is_refused(&["input0", "damaged or cut short"]);
        }
        let mut refusals = 0;
        for _ in 0..150 {
            let mut damaged = file.clone();
            damaged[random.random_range(8..file.len())] ^= 1 << random.random_range(0..8);
            if let Err(failure) = case(damaged, wanted, "--time t").chunks(None) {
                assert!(matches!(&failure, Failure::Invalid(message) if message.contains("input0")), "{failure}");
                refusals += 1;
            }
        }
        assert!(refusals > 10, "{refusals}");
    }
}

#[test]
fn a_followed_folder_gives_each_file_once_it_is_whole() {
    let file = parquet(&batch(vec![("x", Arc::new(Int32Array::from(vec![7, 8])))]));
    let mut folder = Case::new(&[&file[..], &[]], "x", "--follow");
    folder.files = vec![folder.folder.path().into()];
    let mut reader = folder.open(None).unwrap();
    let mut rows_now = || {
        reader.stopper().nudge();
        shown(&next(&mut reader).unwrap().unwrap())
    };
    assert_eq!(rows_now(), ["1 7", "2 8"]);
    std::fs::write(folder.path(1), &file[..20]).unwrap();
    assert_eq!(rows_now(), [""; 0]);
    std::fs::write(folder.path(1), &file).unwrap();
    assert_eq!(rows_now(), ["3 7", "4 8"]);
}
