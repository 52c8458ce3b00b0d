//! Tables as Parquet. Strings are read as dictionaries, and row groups in parallel.

mod columns;
mod gather;
mod spans;
#[cfg(test)]
mod tests;

use std::io::{BufReader, Read};
use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use arrow::datatypes::{DataType, FieldRef, Schema};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::file::reader::{ChunkReader, Length};
use percent_encoding::percent_decode_str;

use self::columns::{Column, dictionary_type};
use self::gather::{Chunk, Gatherer};
use super::Rows;
use super::layout::{DURATION, Kind, Layout, squeeze};
use super::results::Results;
use crate::source::blob::{Blob, BlobReader};
use crate::source::{BATCH_RESULTS, Emit, Entry};

const DAMAGED: &str = "the Parquet data is damaged or cut off";
/// Rows decoded at a time.
const CHUNK_ROWS: usize = 32 << 10;
/// Each thread holds up to two batches, and more threads would decode faster than the lake can store.
const MAX_THREADS: usize = 4;
/// A row of a small suite takes fewer bytes than this before compression, since its names are in a dictionary.
const MANY_NAMES_BYTES: i64 = 16;
/// A few bytes of Parquet can encode any number of equal rows. So a file may have this many rows, plus
/// [`MAX_ROWS_PER_BYTE`] for each of its bytes.
const FREE_ROWS: u64 = 10_000_000;
const MAX_ROWS_PER_BYTE: u64 = 1000;

pub fn is_table(entry: &Entry) -> Result<bool> {
    Ok(Kind::of(&File::open(entry)?.header).is_some())
}

pub fn read(entry: &Entry, emit: Emit) -> Result<Vec<String>> {
    let file = File::open(entry)?;
    let layout = Layout::new(Kind::of(&file.header).unwrap_or(Kind::Results), &file.header)?;
    let mut rows = Rows::new(layout.kind, emit);
    let unused = layout.unused().filter(|_| layout.kind == Kind::Results);
    for field in unused.filter_map(|column| file.metadata.schema().fields().get(column)) {
        rows.ignored.columns.insert(field.name().clone(), field.data_type().is_numeric());
    }
    let sizes = file.metadata.metadata().row_groups().iter().map(|group| group.num_rows().max(0) as u64);
    let total = sizes.fold(0, u64::saturating_add);
    ensure!(
        total.saturating_sub(FREE_ROWS) / MAX_ROWS_PER_BYTE <= file.blob.size(),
        "it states {total} rows, which is more than {MAX_ROWS_PER_BYTE} for each of its bytes"
    );
    let groups: Vec<_> = (0..file.metadata.metadata().num_row_groups()).collect();
    match layout.kind {
        Kind::Results => read_results(&file, &layout, &groups, &mut rows)?,
        Kind::Changes => file.decode(&layout, &groups, |chunk| {
            (0..chunk.rows).try_for_each(|row| chunk.with_row(row, |row| rows.add(row)))
        })?,
    }
    rows.finish()
}

/// Decodes row groups in parallel, and passes them on in the file's order.
fn read_results(file: &File, layout: &Layout, groups: &[usize], rows: &mut Rows) -> Result<()> {
    // Names that take up much room are seldom repeated, and then batches are larger.
    let sizes = file.metadata.metadata().row_groups().first().map(|it| (it.total_byte_size(), it.num_rows()));
    let has_many_names = sizes.is_some_and(|(bytes, rows)| bytes / rows.max(1) > MANY_NAMES_BYTES);
    let stretch = |group: &usize| file.first_rows[*group] / (BATCH_RESULTS / 2 * if has_many_names { 8 } else { 1 });
    let tasks: Vec<_> = groups.chunk_by(|a, b| stretch(a) == stretch(b)).collect();
    let threads = rayon::current_num_threads().min(MAX_THREADS).min(tasks.len());
    thread::scope(|scope| {
        let start = |thread: usize| {
            // `None` ends a task.
            let (sender, receiver) = sync_channel::<Option<Results>>(1);
            let tasks = tasks.iter().skip(thread).step_by(threads);
            let worker = scope.spawn(move || {
                let send = |results| sender.send(results).map_err(|_| anyhow!("the reading was given up"));
                for task in tasks {
                    let mut gatherer = Gatherer::default();
                    file.decode(layout, task, |chunk| {
                        gatherer.add(chunk)?;
                        if gatherer.results.is_full() {
                            send(Some(std::mem::take(&mut gatherer).results))
                        } else {
                            Ok(())
                        }
                    })?;
                    send(Some(gatherer.results))?;
                    send(None)?;
                }
                anyhow::Ok(())
            });
            (receiver, worker)
        };
        let (receivers, mut workers): (Vec<_>, Vec<_>) = (0..threads).map(start).unzip();
        let mut pass_on = || {
            for thread in (0..tasks.len()).map(|task| task % threads) {
                loop {
                    match receivers[thread].recv() {
                        Ok(Some(results)) => {
                            rows.any |= !results.is_empty();
                            rows.outlet.send(results)?;
                        }
                        Ok(None) => break,
                        Err(_) => return workers.swap_remove(thread).join().unwrap_or_else(|_| Err(anyhow!(DAMAGED))),
                    }
                }
            }
            Ok(())
        };
        let outcome = pass_on();
        drop(receivers);
        // Only the first error in the file's order is reported.
        workers.into_iter().for_each(|worker| drop(worker.join()));
        outcome
    })
}

impl Length for Blob {
    fn len(&self) -> u64 {
        self.size()
    }
}

impl ChunkReader for Blob {
    type T = BufReader<BlobReader>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::new(self.read_from(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        if start.saturating_add(length as u64) > self.size() {
            return Err(parquet::errors::ParquetError::EOF("a page lies past the end of the file".into()));
        }
        let mut bytes = vec![0; length];
        self.read_from(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

struct File {
    blob: Blob,
    metadata: ArrowReaderMetadata,
    /// The stored columns, then those that the path states.
    header: Vec<String>,
    partitions: Vec<String>,
    /// How many rows come before each row group.
    first_rows: Vec<usize>,
}

impl File {
    fn open(entry: &Entry) -> Result<File> {
        let blob = entry.seekable()?;
        // The writer's own idea of its types (views, large strings, categoricals) makes no difference on disk.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let plain = ArrowReaderMetadata::load(&blob, options).context(DAMAGED)?;
        // The decoder would panic on these.
        for chunk in plain.metadata().row_groups().iter().flat_map(|group| group.columns()) {
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
            ensure!(start >= 0 && chunk.compressed_size() >= 0, DAMAGED);
        }
        let typed = |field: &FieldRef| {
            let kind = match field.data_type() {
                DataType::Utf8 => dictionary_type(),
                DataType::Int64 if squeeze(field.name()) == squeeze(DURATION) => spans::type_of(&plain, field.name())?,
                kind => kind.clone(),
            };
            Ok(field.as_ref().clone().with_data_type(kind))
        };
        let fields = plain.schema().fields().iter().map(typed).collect::<Result<Vec<_>>>()?;
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
        let metadata = ArrowReaderMetadata::try_new(plain.metadata().clone(), options).context(DAMAGED)?;

        let mut header: Vec<_> = plain.schema().fields().iter().map(|field| field.name().clone()).collect();
        let mut partitions = Vec::new();
        for (name, value) in entry.name.rsplit(['/', '\\']).skip(1).filter_map(|folder| folder.split_once('=')) {
            if !header.iter().any(|known| squeeze(known) == squeeze(name)) {
                header.push(name.to_owned());
                let value = if matches!(value, "__HIVE_DEFAULT_PARTITION__" | "NULL") { "" } else { value };
                partitions.push(percent_decode_str(value).decode_utf8_lossy().into_owned());
            }
        }
        let sizes = plain.metadata().row_groups().iter().map(|group| group.num_rows().max(0) as usize);
        let first_rows = sizes.scan(0, |sum: &mut usize, size| Some(std::mem::replace(sum, sum.saturating_add(size))));
        Ok(File { first_rows: first_rows.collect(), blob, metadata, header, partitions })
    }

    fn decode<'a>(
        &self,
        layout: &'a Layout,
        groups: &[usize],
        mut take: impl FnMut(Chunk<'a>) -> Result<()>,
    ) -> Result<()> {
        let stored = self.header.len() - self.partitions.len();
        let mut wanted: Vec<_> = layout.used().filter(|&column| column < stored).collect();
        wanted.sort_unstable();
        // A reader for each group, because a chunk that spans two loses their dictionaries.
        for &group in groups {
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.blob.clone(), self.metadata.clone());
            let mask = ProjectionMask::roots(builder.parquet_schema(), wanted.iter().copied());
            let reader = builder.with_projection(mask).with_row_groups(vec![group]).with_batch_size(CHUNK_ROWS).build();
            let mut first_row = self.first_rows[group];
            let promised = self.metadata.metadata().row_group(group).num_rows();
            for batch in reader.context(DAMAGED)? {
                let batch = batch.context(DAMAGED)?;
                let constants = std::iter::repeat_n(String::new(), stored).chain(self.partitions.iter().cloned());
                let mut columns: Vec<_> = constants.map(Column::Constant).collect();
                for (&column, array) in wanted.iter().zip(batch.columns()) {
                    columns[column] = Column::new(array, layout.field(column))
                        .with_context(|| format!("column {}", layout.name(column)))?;
                }
                take(Chunk { layout, columns, first_row, rows: batch.num_rows() })?;
                first_row += batch.num_rows();
                ensure!((first_row - self.first_rows[group]) as i64 <= promised, DAMAGED);
            }
            ensure!((first_row - self.first_rows[group]) as i64 == promised, DAMAGED);
        }
        Ok(())
    }
}
