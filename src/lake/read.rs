//! Reads columns of a Parquet file, whichever engine wrote it.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow::array::{ArrowPrimitiveType, PrimitiveArray, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Int32Type, Schema, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use serde::de::{DeserializeOwned, IntoDeserializer, value};

use super::layout::DataFile;
use crate::model::Time;

/// Rows read at a time, to bound memory. It is large because each batch decodes its dictionaries again.
const BATCH_ROWS: usize = 1 << 20;

/// Hands `visit` the named columns a batch at a time. An error names the file and what to do about it.
pub fn scan(file: &DataFile, columns: &[&str], visit: impl FnMut(&Rows) -> Result<()>) -> Result<()> {
    let bytes = verified_bytes(file)?;
    decode(bytes, columns, None, visit).map_err(|error| damaged(file, &format!("{error:#}")))
}

/// Like [`scan`], for only the rows whose `test` passes `keep`. It skips the other rows, which is faster if few are
/// kept.
pub fn scan_tests(
    file: &DataFile,
    columns: &[&str],
    keep: impl Fn(&str) -> bool,
    mut visit: impl FnMut(&Rows) -> Result<()>,
) -> Result<()> {
    let bytes = verified_bytes(file)?;
    let (mut tests, mut total) = (Vec::new(), 0);
    let mut passes = || {
        decode(bytes.clone(), &["test"], None, |rows| {
            let test = rows.required("test")?;
            for (key, name) in (0..).zip(test.values()).filter(|(_, name)| keep(name)) {
                let name = Arc::<str>::from(name);
                let found = (total..).zip(test.keys()).filter(|&(_, &other)| other == key);
                tests.extend(found.map(|(place, _)| (place, name.clone())));
            }
            total += rows.len();
            Ok(())
        })?;
        tests.sort_unstable();
        let chosen = RowSelection::from_consecutive_ranges(tests.iter().map(|&(place, _)| place..place + 1), total);
        let others: Vec<&str> = columns.iter().copied().filter(|&name| name != "test").collect();
        let mut names = tests.iter().map(|(_, name)| Some(name));
        decode(bytes.clone(), &others, Some(chosen), |Rows(batch)| {
            let test: ArrayRef = Arc::new(names.by_ref().take(batch.num_rows()).collect::<StringArray>());
            let named = batch.schema_ref().fields().iter().map(|it| it.name().as_str()).zip(batch.columns().to_vec());
            visit(&Rows(RecordBatch::try_from_iter(named.chain([("test", test)]))?))
        })
    };
    passes().map_err(|error| damaged(file, &format!("{error:#}")))
}

pub fn verified_bytes(file: &DataFile) -> Result<Bytes> {
    let on_disk = || Ok(fs::read(&file.path).with_context(|| format!("cannot read {}", file.path.display()))?.into());
    verified(file, file.object.as_ref().map_or_else(on_disk, |object| object.bytes(file.seal))?)
}

pub fn verified(file: &DataFile, bytes: Bytes) -> Result<Bytes> {
    if file.seal.is_some_and(|seal| !seal.fits(&bytes)) {
        return Err(damaged(file, "its bytes do not match the checksum in its name"));
    }
    Ok(bytes)
}

fn damaged(file: &DataFile, cause: &str) -> anyhow::Error {
    anyhow::anyhow!("{} is damaged ({cause}); {}", file.path.display(), file.remedy())
}

fn decode(
    bytes: Bytes,
    columns: &[&str],
    mut chosen: Option<RowSelection>,
    mut visit: impl FnMut(&Rows) -> Result<()>,
) -> Result<()> {
    let plain = ArrowReaderMetadata::load(&bytes, ArrowReaderOptions::new().with_skip_arrow_metadata(true))?;
    let fields = plain.schema().fields();
    let wanted = (0..fields.len()).filter(|&index| columns.contains(&fields[index].name().as_str()));
    let wanted: Vec<usize> = wanted.collect();
    let coded = fields.iter().map(|field| match field.data_type() {
        DataType::Utf8 => field.as_ref().clone().with_data_type(coded_text()),
        _ => field.as_ref().clone(),
    });
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(coded.collect::<Vec<_>>())));
    let metadata = ArrowReaderMetadata::try_new(plain.metadata().clone(), options)?;
    // A batch that spans row groups would have to unpack their dictionaries.
    for group in 0..metadata.metadata().num_row_groups() {
        // A column that is left out reads as nulls, and costs nothing.
        let chunks = metadata.metadata().row_group(group);
        let is_blank = |&index: &usize| {
            let nulls = || chunks.column(index).statistics()?.null_count_opt();
            chunks.num_columns() == fields.len() && nulls() == Some(chunks.num_rows() as u64)
        };
        let mut used: Vec<usize> = wanted.iter().copied().filter(|index| !is_blank(index)).collect();
        if used.is_empty() {
            used.clone_from(&wanted);
        }
        let mut reader = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes.clone(), metadata.clone())
            .with_row_groups(vec![group])
            .with_projection(ProjectionMask::roots(plain.parquet_schema(), used))
            .with_batch_size(BATCH_ROWS);
        if let Some(chosen) = &mut chosen {
            let rows = metadata.metadata().row_group(group).num_rows();
            reader = reader.with_row_selection(chosen.split_off(rows as usize));
        }
        for batch in reader.build()? {
            visit(&Rows(batch?))?;
        }
    }
    Ok(())
}

fn coded_text() -> DataType {
    DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8))
}

/// A batch of rows. A column that the file lacks reads as nulls.
pub struct Rows(RecordBatch);

impl Rows {
    pub fn len(&self) -> usize {
        self.0.num_rows()
    }

    /// False if the file lacks the column, or says that it holds only nulls.
    pub fn has(&self, name: &str) -> bool {
        self.0.column_by_name(name).is_some()
    }

    pub fn text(&self, name: &str) -> Result<Text> {
        let column = self.column(name, &coded_text())?;
        let column = column.as_dictionary::<Int32Type>();
        Ok(Text { keys: column.keys().clone(), values: column.values().as_string().clone() })
    }

    /// A text column that has a value in every row.
    pub fn required(&self, name: &str) -> Result<Text> {
        let text = self.text(name)?;
        ensure!(text.keys.null_count() == 0, "a row has no {name}");
        Ok(text)
    }

    /// Whole numbers, and booleans as 0 and 1.
    pub fn integers(&self, name: &str) -> Result<Int64Array> {
        self.primitive(name)
    }

    pub fn floats(&self, name: &str) -> Result<Float64Array> {
        self.primitive(name)
    }

    pub fn times(&self, name: &str) -> Result<Vec<Option<Time>>> {
        let Some(column) = self.0.column_by_name(name).filter(|column| column.logical_null_count() < self.len()) else {
            return Ok(vec![None; self.len()]);
        };
        let per_milli = match column.data_type() {
            DataType::Timestamp(TimeUnit::Millisecond, _) => 1,
            DataType::Timestamp(TimeUnit::Microsecond, _) => 1_000,
            DataType::Timestamp(TimeUnit::Nanosecond, _) => 1_000_000,
            _ => bail!("the column {name} is not a timestamp"),
        };
        Ok(self.integers(name)?.iter().map(|ticks| Some(Time(ticks?.div_euclid(per_milli)))).collect())
    }

    fn primitive<T: ArrowPrimitiveType>(&self, name: &str) -> Result<PrimitiveArray<T>> {
        Ok(self.column(name, &T::DATA_TYPE)?.as_primitive().clone())
    }

    fn column(&self, name: &str, kind: &DataType) -> Result<ArrayRef> {
        let Some(column) = self.0.column_by_name(name) else { return Ok(new_null_array(kind, self.len())) };
        cast_with_options(column, kind, &CastOptions { safe: false, ..CastOptions::default() })
            .with_context(|| format!("the column {name} has the wrong type"))
    }
}

pub fn cell<T: ArrowPrimitiveType>(column: &PrimitiveArray<T>, row: usize) -> Option<T::Native> {
    column.is_valid(row).then(|| column.value(row))
}

/// A text column as a dictionary of values and a key for each row.
pub struct Text {
    keys: Int32Array,
    values: StringArray,
}

impl Text {
    pub fn key(&self, row: usize) -> Option<usize> {
        cell(&self.keys, row).map(|key| key as usize)
    }

    /// Meaningful only for a [`Rows::required`] column.
    pub fn keys(&self) -> &[i32] {
        self.keys.values()
    }

    /// The dictionary's values, indexed by key.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(Option::unwrap_or_default)
    }

    pub fn get(&self, row: usize) -> Option<&str> {
        self.key(row).map(|key| self.values.value(key))
    }

    /// A row's text, or the empty string for a null.
    pub fn at(&self, row: usize) -> &str {
        self.get(row).unwrap_or_default()
    }

    pub fn owned(&self, row: usize) -> Option<String> {
        self.get(row).map(str::to_owned)
    }
}

/// The variant of an enum that has this name in JSON.
pub fn variant<T: DeserializeOwned>(name: &str) -> Result<T> {
    Ok(T::deserialize(IntoDeserializer::<value::Error>::into_deserializer(name))?)
}

/// Splits rows into stretches that have the same value in each of the `required` columns.
pub fn stretches<'a>(required: &'a [&'a Text]) -> impl Iterator<Item = std::ops::Range<usize>> + 'a {
    let len = required.first().map_or(0, |column| column.keys().len());
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = next;
        (start < len).then(|| {
            next = required.iter().fold(len, |end, column| {
                let keys = &column.keys()[start..end];
                start + keys.iter().position(|&key| key != keys[0]).unwrap_or(keys.len())
            });
            start..next
        })
    })
}

/// Calls `get` for each of the named columns.
pub fn each<T, const N: usize>(names: [&str; N], get: impl Fn(&str) -> Result<T>) -> Result<[T; N]> {
    let columns = names.into_iter().map(get).collect::<Result<Vec<T>>>()?;
    columns.try_into().ok().context("a column went missing")
}
