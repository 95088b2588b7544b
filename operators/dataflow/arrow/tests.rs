use std::sync::Arc;
use std::time::Duration;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::*;
use timely::dataflow::operators::capture::Extract;
use timely::dataflow::operators::vec::Map;
use timely::dataflow::operators::{Capture, ToStream};

use super::convert::numbers_by_cell;
use super::*;
use crate::synopses::Random;
use crate::{Column, Datum, Event, Kind, Monitor, Rule};

fn spelled(array: &dyn Array) -> Vec<String> {
    let Ok(Column::Text(texts)) = column(array, Kind::Text) else { panic!("no texts in {array:?}") };
    texts.iter().map(str::to_owned).collect()
}

fn numbers(array: &dyn Array) -> Vec<f64> {
    let Ok(Column::Number(numbers)) = column(array, Kind::Number) else { panic!("no numbers in {array:?}") };
    numbers
}

fn batch(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

#[test]
fn numbers_in_bulk_are_those_of_each_cell() {
    let mut random = Random::new(1);
    let values: Vec<_> = (0..300).map(|_| random.bits() as i64).map(|bits| (bits % 5 != 0).then_some(bits)).collect();
    let arrays: [ArrayRef; 4] = [
        Arc::new(values.iter().copied().collect::<Int64Array>()),
        Arc::new(values.iter().map(|value| value.map(|bits| bits as i32)).collect::<Int32Array>()),
        Arc::new(values.iter().map(|value| value.map(|bits| bits as f32 / 7.0)).collect::<Float32Array>()),
        Arc::new(values.iter().map(|value| value.map(|bits| bits as f64 / 7.0)).collect::<Float64Array>()),
    ];
    let bits = |numbers: Vec<f64>| numbers.into_iter().map(f64::to_bits).collect::<Vec<_>>();
    for array in arrays.map(|array| array.slice(13, 250)) {
        assert_eq!(bits(numbers(&array)), bits(numbers_by_cell(&array).unwrap()));
    }
}

#[test]
fn a_decimal_is_the_number_that_its_text_is() {
    let mut random = Random::new(2);
    for scale in -3..30 {
        let digits = (0..200).map(|_| i128::from(random.bits() as i64 >> (random.bits() % 64)));
        let decimals = Decimal128Array::from_iter_values(digits).with_precision_and_scale(38, scale).unwrap();
        let parsed: Vec<f64> = spelled(&decimals).iter().map(|text| text.parse().unwrap()).collect();
        assert_eq!(numbers(&decimals), parsed, "scale {scale}");
    }
}

#[test]
fn a_large_whole_number_is_not_rounded() {
    let Ok(Column::Datums(ids)) = column(&UInt64Array::from(vec![7, u64::MAX]), Kind::Exact) else { panic!() };
    assert_eq!(ids.iter().collect::<Vec<_>>(), [Datum::Number(7.0), Datum::Integer(u64::MAX.into())]);
}

#[test]
fn cells_are_spelled_as_in_a_csv_file() {
    let zoned = TimestampMillisecondArray::from(vec![86_400_500]).with_timezone("Asia/Tokyo");
    let id = FixedSizeBinaryArray::try_from_iter([[0xab; 16]].into_iter()).unwrap();
    let runs: RunArray<Int32Type> = ["a", "a", "b"].into_iter().collect();
    let dictionary: DictionaryArray<Int8Type> = [Some("x"), None, Some("x")].into_iter().collect();
    assert_eq!(spelled(&zoned), ["1970-01-02T00:00:00.5Z"]);
    assert_eq!(spelled(&TimestampSecondArray::from(vec![-1, i64::MAX])), ["1969-12-31T23:59:59", "infinity"]);
    assert_eq!(spelled(&Date32Array::from(vec![Some(365), None])), ["1971-01-01", ""]);
    assert_eq!(spelled(&Time64MicrosecondArray::from(vec![3_600_000_000])), ["01:00:00"]);
    assert_eq!(spelled(&DurationMillisecondArray::from(vec![-1500])), ["-1.500"]);
    assert_eq!(spelled(&Float32Array::from(vec![0.1, 3.0, f32::NAN])), ["0.1", "3", ""]);
    assert_eq!(spelled(&BinaryArray::from(vec![&b"ok"[..], &[0xff, 1]])), ["ok", "ff01"]);
    assert_eq!(spelled(&id), ["abababab-abab-abab-abab-abababababab"]);
    assert_eq!(spelled(&runs.slice(1, 2)), ["a", "b"]);
    assert_eq!(spelled(&dictionary), ["x", "", "x"]);
}

#[test]
fn a_name_reaches_into_structs_lists_and_maps() {
    let rows = [Some(vec![Some(9)]), Some(vec![Some(1), None, Some(3)]), None, Some(vec![Some(4)])];
    let lists: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(rows));
    let (fields, arrays, _) = StructArray::try_from(vec![("Scores", lists.clone())]).unwrap().into_parts();
    let structs = StructArray::new(fields, arrays, Some(vec![true, true, true, false].into()));
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    for (key, value) in [("a", 1), ("b", 2), ("a.b", 3), ("b", 4)] {
        maps.keys().append_value(key);
        maps.values().append_value(value);
        maps.append(true).unwrap();
    }
    let columns = vec![("s", Arc::new(structs) as ArrayRef), ("m", Arc::new(maps.finish())), ("M ", lists)];
    let records = batch(columns).slice(1, 3);
    let found = |name| spelled(&find(&records, name).unwrap());
    assert_eq!(found("s.scores.0"), ["1", "", ""]);
    assert_eq!(found("s.scores.2"), ["3", "", ""]);
    assert_eq!(found("m.b"), ["2", "", "4"]);
    assert_eq!(found("m.a.b"), ["", "3", ""]);
    assert_eq!(find(&records, "s.other").unwrap_err(), ColumnError::Missing);
    assert_eq!(find(&records, " m").unwrap_err(), ColumnError::Repeated);
    let Ok(Column::List(scores)) = column(&find(&records, "s.Scores").unwrap(), Kind::List) else { panic!() };
    assert_eq!([0, 1, 2].map(|row| scores.get(row).collect::<Vec<_>>().join("+")), ["1+3", "", ""]);
}

#[test]
fn times_become_ticks_of_the_monitors_length() {
    let times: ArrayRef = Arc::new(TimestampMillisecondArray::from(vec![59_999, 60_000]));
    let records = batch(vec![("t", times), ("n", Arc::new(Int8Array::from(vec![1, -1])))]);
    let builder = Monitor::builder().rule(Rule::parse("count(*) > 1").unwrap());
    let by_minute = builder.clone().tick_length(Duration::from_secs(60)).build().unwrap();
    let read = |time: &str, monitor| Layout::new("n").time(time).batch(monitor, &records, 0);
    assert_eq!(read("t", &by_minute).unwrap().ticks(), [0, 1]);
    assert!(read("n", &by_minute).unwrap_err().to_string().contains("\"-1\" is neither"));
    assert!(read("t", &builder.build().unwrap()).unwrap_err().to_string().contains("tick length"));
}

#[test]
fn a_batch_that_does_not_fit_stops_any_job_and_names_the_column() {
    let plain = Monitor::builder().rule(Rule::parse("avg(x) > 1").unwrap());
    for builder in [plain.clone(), plain.clone().grouped(), plain.verified()] {
        let monitor = builder.build().unwrap();
        let records = batch(vec![("x", Arc::new(StringArray::from(vec!["high"])))]);
        let errors = timely::example(move |scope| {
            let events = [records].to_stream(scope).container::<Vec<_>>().monitor_arrow(&monitor, Layout::new("x"));
            events
                .flat_map(|event| if let Event::Failed(error) = event { Some(error.to_string()) } else { None })
                .capture()
        });
        let expected = "the rows do not fit the monitor: column \"x\": it holds Utf8, where numbers are needed";
        assert_eq!(errors.extract()[0].1, [expected]);
    }
}
