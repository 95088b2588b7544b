//! Decodes the wanted columns of a file, in order, from any row on.

use std::fs::File;
use std::io::Seek;
use std::sync::Arc;

use arrow_ipc::reader::{FileReader, StreamReader};
use geomon::dataflow::arrow::ColumnError;
use geomon::dataflow::arrow::arrow_array::{RecordBatch, RecordBatchReader};
use geomon::dataflow::arrow::arrow_schema::{ArrowError, DataType, Fields, SchemaRef};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetStatisticsPolicy;
use parquet::schema::types::ColumnDescriptor;

use super::container::Container;
use super::guard::guarded;
use super::page::Page;
use crate::input::names::{alike, quoted};
use crate::input::request::{MAX_ROWS, Request};

/// Why a file cannot be read on.
pub(super) enum Trouble {
    /// With what the decoder said.
    Damaged(String),
    /// It lacks a column, or has one of the wrong type.
    Unfit(String),
}

impl From<ArrowError> for Trouble {
    fn from(error: ArrowError) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<ParquetError> for Trouble {
    fn from(error: ParquetError) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// After any trouble it must not be used again.
pub(super) struct Cursor {
    request: Arc<Request>,
    decoder: Decoder,
    /// What is left of the last batch. An Arrow file's may be far longer than a page.
    rest: Option<RecordBatch>,
    /// The number of the row that comes next, from 0.
    next_row: u64,
    /// The rows before this one are passed over.
    first_row: u64,
    /// It shares its offset with the decoder's.
    file: File,
}

struct Decoder {
    batches: Box<dyn RecordBatchReader + Send>,
    /// With the columns that are not wanted too.
    whole_schema: SchemaRef,
    /// The number of its first row.
    starts_at: u64,
    /// As the footer has it.
    total_rows: Option<u64>,
}

impl Cursor {
    /// Fails at once unless the file has each column of the request.
    pub(super) fn open(
        file: File,
        container: Container,
        request: &Arc<Request>,
        first_row: u64,
    ) -> Result<Self, Trouble> {
        with_guard(|| {
            let decoder = match container {
                Container::Parquet => parquet(copy(&file)?, &request.names, first_row)?,
                Container::ArrowFile => arrow(&file, &request.names, FileReader::try_new_buffered)?,
                Container::ArrowStream => arrow(&file, &request.names, StreamReader::try_new_buffered)?,
            };
            let no_rows = RecordBatch::new_empty(decoder.whole_schema.clone());
            let cursor =
                Self { request: request.clone(), next_row: decoder.starts_at, decoder, rest: None, first_row, file };
            cursor.page_of(&no_rows).map(|_| cursor)
        })
    }

    /// `None` at the end.
    pub(super) fn next_page(&mut self) -> Result<Option<Page>, Trouble> {
        with_guard(|| {
            while let Some(batch) = self.next_batch()? {
                let rows = batch.num_rows();
                let passed = self.first_row.saturating_sub(self.next_row).min(rows as u64) as usize;
                let taken = MAX_ROWS.min(rows - passed);
                self.next_row += passed as u64;
                if taken > 0 {
                    let page = self.page_of(&batch.slice(passed, taken))?;
                    self.next_row += taken as u64;
                    self.rest = Some(batch.slice(passed + taken, rows - passed - taken));
                    return Ok(Some(page));
                }
            }
            match self.decoder.total_rows.filter(|&total| total != self.next_row) {
                Some(total) => Err(Trouble::Damaged(format!("it has {} rows of {total}", self.next_row))),
                None => Ok(None),
            }
        })
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        self.rest.take().map(Ok).or_else(|| self.decoder.batches.next()).transpose()
    }

    fn page_of(&self, batch: &RecordBatch) -> Result<Page, Trouble> {
        Page::new(batch, self.next_row, &self.request).map_err(|(name, error)| match error {
            ColumnError::Missing => {
                let known = paths(self.decoder.whole_schema.fields(), "");
                Trouble::Unfit(self.request.options.unknown_column(name, &known))
            }
            ColumnError::Damaged { problem, .. } => Trouble::Damaged(problem),
            other => Trouble::Unfit(format!("column {}: {other}", quoted(name))),
        })
    }

    /// Roughly how far into the file it is.
    pub(super) fn bytes_read(&self) -> u64 {
        (&self.file).stream_position().unwrap_or(0)
    }
}

fn with_guard<T>(decode: impl FnOnce() -> Result<T, Trouble>) -> Result<T, Trouble> {
    guarded(decode).unwrap_or_else(|| Err(Trouble::Damaged("its parts contradict each other".into())))
}

fn copy(file: &File) -> Result<File, ArrowError> {
    let mut copy = file.try_clone()?;
    copy.rewind()?;
    Ok(copy)
}

/// Starts at the row group that holds `first_row`.
fn parquet(file: File, names: &[String], first_row: u64) -> Result<Decoder, Trouble> {
    // Statistics are of no use here, and can make a long file's footer several times as large.
    let options = ArrowReaderOptions::new()
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)?;
    let whole_schema = builder.schema().clone();

    let leaves = builder.parquet_schema().columns();
    let wanted = (0..leaves.len()).filter(|&leaf| names.iter().any(|name| needs_leaf(name, &leaves[leaf])));
    let projection = ProjectionMask::leaves(builder.parquet_schema(), wanted);

    let total_rows = builder.metadata().file_metadata().num_rows() as u64;
    let mut starts_at = 0;
    let mut groups = Vec::new();
    for (index, group) in builder.metadata().row_groups().iter().enumerate() {
        match u64::try_from(group.num_rows()).ok().filter(|&rows| rows <= total_rows) {
            None => return Err(Trouble::Damaged("a row group has an impossible length".into())),
            Some(rows) if groups.is_empty() && starts_at + rows <= first_row => starts_at += rows,
            Some(_) => groups.push(index),
        }
    }
    let batches = builder.with_projection(projection).with_row_groups(groups).with_batch_size(MAX_ROWS).build()?;
    Ok(Decoder { batches: Box::new(batches), whole_schema, starts_at, total_rows: Some(total_rows) })
}

/// A leaf in a list or a map has steps in its path that a rule does not name, so only its root can be compared.
fn needs_leaf(name: &str, leaf: &ColumnDescriptor) -> bool {
    let steps: Vec<&str> = leaf.path().parts().iter().map(|step| step.trim()).collect();
    if leaf.max_rep_level() > 0 { needs_root(name, steps[0]) } else { alike(name, &steps.join(".")) }
}

fn needs_root(name: &str, root: &str) -> bool {
    alike(name, root) || name.match_indices('.').any(|(dot, _)| alike(&name[..dot], root))
}

/// `open` takes a file and the places of the columns to read, or `None` for all.
fn arrow<R: RecordBatchReader + Send + 'static>(
    file: &File,
    names: &[String],
    open: impl Fn(File, Option<Vec<usize>>) -> Result<R, ArrowError>,
) -> Result<Decoder, Trouble> {
    let whole_schema = open(copy(file)?, None)?.schema();
    let fields = whole_schema.fields();
    let wanted = (0..fields.len()).filter(|&root| names.iter().any(|name| needs_root(name, fields[root].name())));
    let batches = Box::new(open(copy(file)?, Some(wanted.collect()))?);
    Ok(Decoder { batches, whole_schema, starts_at: 0, total_rows: None })
}

/// The names that reach each column, inside structs too.
fn paths(fields: &Fields, prefix: &str) -> Vec<String> {
    let mut all = Vec::new();
    for field in fields {
        let path = format!("{prefix}{}", field.name());
        match field.data_type() {
            DataType::Struct(inner) => all.extend(paths(inner, &format!("{path}."))),
            _ => all.push(path),
        }
    }
    all
}
