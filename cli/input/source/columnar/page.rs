//! Some rows of a file of columns, as records for an intake.

use std::borrow::Cow;

use geomon::dataflow::arrow::arrow_array::{Array, RecordBatch};
use geomon::dataflow::arrow::arrow_schema::DataType;
use geomon::dataflow::arrow::{ColumnError, column, find};
use geomon::{Column, Datum, Kind, Lists, Texts};
use serde_json::Value;

use crate::input::intake::{Flow, Intake, Raw};
use crate::input::options::InputOptions;
use crate::input::request::Request;
use crate::input::values::Record;
use crate::input::values::number::LARGEST;
use crate::input::values::text::composed;

/// To an intake, each row is a line of one byte.
const ONE_ROW: Raw = Raw { bytes: b"\n", lines: 1 };

pub(super) struct Page {
    /// Its number in the file, from 0.
    first_row: u64,
    rows: usize,
    /// For each name in the request.
    columns: Vec<Cells>,
    /// The rows as they came, to show one that is rejected.
    batch: RecordBatch,
}

enum Cells {
    /// Of the requested kind, and with nothing left to check.
    Ready(Column),
    /// To be read as a text file's are, which gives them the same meanings and the same faults.
    Spelled { texts: Texts, are_strings: bool },
}

impl Page {
    /// An error comes with the name that it is about.
    pub(super) fn new<'a>(
        batch: &RecordBatch,
        first_row: u64,
        request: &'a Request,
    ) -> Result<Self, (&'a str, ColumnError)> {
        let options = &request.options;
        let mut columns = Vec::new();
        for (wanted, name) in request.names.iter().enumerate() {
            let cells = find(batch, name).and_then(|array| match request.kinds.get(wanted) {
                Some(&kind) => Cells::new(&array, kind, options),
                None if options.timing.columns.len() == 1 => Cells::new(&array, Kind::Time, options),
                None => Cells::spelled(&array),
            });
            columns.push(cells.map_err(|error| (name.as_str(), error))?);
        }
        Ok(Self { first_row, rows: batch.num_rows(), columns, batch: batch.clone() })
    }

    /// The number of the row after its last.
    pub(super) fn end(&self) -> u64 {
        self.first_row + self.rows as u64
    }

    /// Gives `intake` its rows from the mark on, until that is full.
    pub(super) fn read(&self, intake: &mut Intake) -> Flow {
        let first = (intake.mark.offset - self.first_row) as usize;
        let records = (first..self.rows).map(|row| PageRow { page: self, row });
        let ready: Option<Vec<&Column>> = self.columns[..intake.request.kinds.len()].iter().map(Cells::ready).collect();
        if let Some(columns) = ready.filter(|_| first == 0)
            && intake.accept_all(records.clone(), || columns.into_iter().cloned().collect())
        {
            return Ok(());
        }
        for record in records {
            if intake.is_full() {
                break;
            }
            let rejects = intake.harvest.rejects.len();
            intake.accept(&record, ONE_ROW)?;
            if let Some(reject) = intake.harvest.rejects.get_mut(rejects) {
                reject.text = self.shown(record.row, &intake.request.names);
            }
        }
        Ok(())
    }

    /// The row's wanted cells, as a JSON object.
    fn shown(&self, row: usize, names: &[String]) -> String {
        let alone = self.batch.slice(row, 1);
        let cell = |name: &str| {
            let array = find(&alone, name).ok()?;
            match column(&array, Kind::Text).or_else(|_| column(&array, Kind::List)).ok()? {
                Column::Text(texts) => Some(texts.get(0)).filter(|text| !text.is_empty()).map(Value::from),
                Column::List(lists) => Some(lists.get(0).collect()),
                _ => None,
            }
        };
        Value::Object(names.iter().map(|name| (name.clone(), cell(name).into())).collect()).to_string()
    }
}

impl Cells {
    fn new(array: &dyn Array, kind: Kind, options: &InputOptions) -> Result<Self, ColumnError> {
        let data_type = array.data_type();
        let is_number = data_type.is_numeric() || matches!(data_type, DataType::Duration(_));
        let is_local = matches!(data_type, DataType::Timestamp(_, None) | DataType::Date32 | DataType::Date64);
        let is_time = is_local || matches!(data_type, DataType::Timestamp(..));
        let has_null_words = !options.null_words.is_empty();
        let needs_spelling = match kind {
            Kind::List => false,
            Kind::Text => has_null_words,
            _ if is_local && options.timing.zone.is_some() => true,
            Kind::Any if !is_number => !is_time,
            Kind::Time => !is_time,
            _ => is_number && has_null_words,
        };
        if data_type.is_floating() && kind != Kind::Text {
            return Self::of_floats(array, kind, needs_spelling);
        }
        if needs_spelling {
            return Self::spelled(array);
        }
        match column(array, kind) {
            Ok(Column::Text(texts)) if !texts.iter().all(is_as_read) => Ok(Self::Spelled { texts, are_strings: true }),
            Ok(Column::List(lists)) => Ok(Self::Ready(Column::List(with_accents_joined(lists, array.len())))),
            Ok(column) => Ok(Self::Ready(column)),
            Err(error) => Self::spelled(array).map_err(|_| error),
        }
    }

    /// Floats are spelled from their doubles, so that a single has one value whichever way it goes.
    fn of_floats(array: &dyn Array, kind: Kind, needs_spelling: bool) -> Result<Self, ColumnError> {
        let Column::Number(numbers) = column(array, Kind::Number)? else { return Self::spelled(array) };
        let has_fault = numbers.iter().fold(false, |any, number| any | (number.abs() > LARGEST));
        match kind {
            _ if needs_spelling || has_fault || kind == Kind::List => {
                let spell = |number: &f64| if number.is_nan() { String::new() } else { format!("{number:?}") };
                Ok(Self::Spelled { texts: numbers.iter().map(spell).collect(), are_strings: false })
            }
            Kind::Number | Kind::Flag => Ok(Self::Ready(Column::Number(numbers))),
            _ => Ok(Self::Ready(Column::Datums(numbers.into_iter().map(Datum::Number).collect()))),
        }
    }

    fn spelled(array: &dyn Array) -> Result<Self, ColumnError> {
        let texts = if let Column::Text(texts) = column(array, Kind::Text)? { texts } else { Texts::default() };
        Ok(Self::Spelled { texts, are_strings: array.data_type().is_string() })
    }

    fn ready(&self) -> Option<&Column> {
        if let Self::Ready(column) = self { Some(column) } else { None }
    }
}

/// Whether reading it as a text file's cell would leave it as it is.
fn is_as_read(text: &str) -> bool {
    text != "\\N" && matches!(composed(text.into()), Cow::Borrowed(_))
}

fn with_accents_joined(lists: Lists, rows: usize) -> Lists {
    if (0..rows).flat_map(|row| lists.get(row)).all(str::is_ascii) {
        return lists;
    }
    let mut joined = Lists::default();
    for row in 0..rows {
        joined.push(lists.get(row).map(|item| composed(item.into())));
    }
    joined
}

#[derive(Clone, Copy)]
struct PageRow<'a> {
    page: &'a Page,
    row: usize,
}

impl Record for PageRow<'_> {
    fn cell(&self, wanted: usize) -> Cow<'_, [u8]> {
        match &self.page.columns[wanted] {
            Cells::Spelled { texts, .. } => texts.get(self.row).as_bytes().into(),
            Cells::Ready(_) => Cow::default(),
        }
    }

    #[inline]
    fn typed(&self, wanted: usize) -> Option<(&Column, usize)> {
        Some((self.page.columns[wanted].ready()?, self.row))
    }

    fn is_string(&self, wanted: usize) -> bool {
        matches!(self.page.columns[wanted], Cells::Spelled { are_strings: true, .. })
    }
}
