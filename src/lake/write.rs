//! Turns columns into the bytes of a Parquet file.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::{Array, ArrayRef, BooleanArray, DictionaryArray, Int32Array, Int64Array, NullBufferBuilder};
use arrow::array::{RecordBatch, StringArray, TimestampMillisecondArray, new_null_array};
use arrow::compute::take;
use arrow::datatypes::DataType;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde::Serialize;

use crate::model::Time;

/// Roughly how many rows to turn into columns at a time.
pub const BATCH_ROWS: usize = 1 << 16;

/// A column's name, its values, and whether it may hold nulls in any file of the table.
pub type Column = (&'static str, ArrayRef, bool);

pub fn required(name: &'static str, values: ArrayRef) -> Column {
    (name, values, false)
}

pub fn optional(name: &'static str, values: ArrayRef) -> Column {
    (name, values, true)
}

/// One file from at least one batch of rows.
pub fn encode(batches: impl IntoIterator<Item = Vec<Column>>) -> Result<Vec<u8>> {
    let mut batches = batches.into_iter().map(RecordBatch::try_from_iter_with_nullable);
    let first = batches.next().context("a file needs columns")??;
    // One row group and large pages, because each run repeats much of the one before and zstd sees a page at a time.
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(3)?))
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_max_row_group_row_count(None)
        .set_write_batch_size(BATCH_ROWS)
        .set_data_page_row_count_limit(1 << 18)
        .set_dictionary_page_size_limit(64 << 20);
    // These columns make up most of a lake's bytes, so they are compressed harder.
    for column in ["test", "message", "signature"] {
        properties = properties.set_column_compression(column.into(), Compression::ZSTD(ZstdLevel::try_new(5)?));
    }
    // Statistics let a reader skip a column that holds only nulls.
    for (field, values) in first.schema_ref().fields().iter().zip(first.columns()) {
        if values.logical_null_count() == values.len() {
            properties =
                properties.set_column_statistics_enabled(field.name().as_str().into(), EnabledStatistics::Chunk);
        }
    }
    let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), first.schema(), options)?;
    for batch in std::iter::once(Ok(first)).chain(batches) {
        writer.write(&batch?)?;
    }
    Ok(writer.into_inner()?)
}

/// Splits items into ranges of at most `limit` rows, or of one larger item. There is always at least one range.
pub fn split(rows_per_item: &[usize], limit: usize) -> Vec<std::ops::Range<usize>> {
    let (mut ranges, mut start, mut rows) = (Vec::new(), 0, 0);
    for (item, count) in rows_per_item.iter().enumerate() {
        if rows > 0 && rows + count > limit {
            ranges.push(start..item);
            (start, rows) = (item, 0);
        }
        rows += count;
    }
    ranges.push(start..rows_per_item.len());
    ranges
}

pub fn text<S: AsRef<str>>(values: impl Iterator<Item = Option<S>>) -> ArrayRef {
    Arc::new(values.collect::<StringArray>())
}

pub fn integers(values: impl Iterator<Item = Option<i64>>) -> ArrayRef {
    Arc::new(values.collect::<Int64Array>())
}

pub fn booleans(values: impl Iterator<Item = bool>) -> ArrayRef {
    Arc::new(values.map(Some).collect::<BooleanArray>())
}

/// Null in place of false, which costs least where few are true.
pub fn flags(values: impl Iterator<Item = bool>) -> ArrayRef {
    Arc::new(values.map(|value| value.then_some(true)).collect::<BooleanArray>())
}

pub fn times(values: impl Iterator<Item = Option<Time>>) -> ArrayRef {
    timestamps(values.map(|time| time.map(|time| time.0)).collect())
}

pub fn timestamps(millis: TimestampMillisecondArray) -> ArrayRef {
    Arc::new(millis.with_timezone("UTC"))
}

/// A text column whose rows are indices into `dictionary`.
pub fn coded(keys: impl Into<Int32Array>, dictionary: &ArrayRef) -> ArrayRef {
    Arc::new(DictionaryArray::new(keys.into(), dictionary.clone()))
}

/// Each of the `values`, as many times as `counts` says.
pub fn repeated(values: &ArrayRef, counts: &[usize]) -> ArrayRef {
    let rows = counts.iter().sum();
    let is_text = values.data_type() == &DataType::Utf8;
    if values.null_count() == values.len() {
        let coded = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
        return new_null_array(if is_text { &coded } else { values.data_type() }, rows);
    }
    if !is_text {
        let places = (0..).zip(counts).flat_map(|(place, &count)| std::iter::repeat_n(place, count));
        return take(values, &Int32Array::from_iter_values(places), None).expect("there is a value for each count");
    }
    let (mut keys, mut nulls) = (Vec::with_capacity(rows), NullBufferBuilder::new(rows));
    for (key, &count) in counts.iter().enumerate() {
        keys.resize(keys.len() + count, key as i32);
        if values.is_valid(key) { nulls.append_n_non_nulls(count) } else { nulls.append_n_nulls(count) }
    }
    // With no null left in the dictionary, the writer need not look through it for each row.
    let dictionary = text(arrow::array::as_string_array(values).iter().map(|value| value.or(Some(""))));
    coded(Int32Array::new(keys.into(), nulls.finish()), &dictionary)
}

/// The name that a variant of an enum has in JSON.
pub fn variant_name(variant: impl Serialize) -> Option<String> {
    serde_json::to_value(variant).ok()?.as_str().map(str::to_owned)
}
