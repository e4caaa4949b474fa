//! Writes fields once, or record by record, and loses nothing that a file already holds.

use super::layout::{Layout, bytes_of};
use super::{TIME, fault};
use crate::Field;
use crate::room;
use fusile::internal::{Snapshot, replace_file, row_major};
use fusile::{Array, DType, ErrorKind, Result};
use netcdf_reader::NcFile;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Writes the present values of `fields`, under these names.
///
/// A file that is already there is replaced in one step, so it is left whole if saving fails. One
/// that has records, as a [`Writer`] adds them, is refused.
pub fn save(path: impl AsRef<Path>, fields: &[(&str, &Field)]) -> Result<()> {
    let path = path.as_ref();
    if has_contents(path) && NcFile::open(path).is_ok_and(|file| has_records(&file)) {
        let cause =
            "has records, which saving would erase. Remove it first, or choose another path.";
        return Err(fault(ErrorKind::Io, path, cause));
    }
    let mut layout = Layout::of(path, fields, false)?;
    for (values, &variable) in
        snapshot(fields.iter().map(|entry| entry.1))?.iter().zip(&layout.variables)
    {
        // Our copy, and the writer's as it encodes and keeps them.
        room::require(values.len(), 3 * size_of::<f64>())?;
        let written = match values.dtype() {
            DType::Float32 => layout.file.write_variable(variable, &values.try_to_vec::<f32>()?),
            _ => layout.file.write_variable(variable, &values.try_to_vec::<f64>()?),
        };
        written.map_err(|error| fault(ErrorKind::Value, path, error))?;
    }
    replace_file(path, |file| layout.write(file)).map_err(|error| fault(ErrorKind::Io, path, error))
}

/// What a [`Writer`] does with a file that is already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// It is refused, unless it holds no values.
    Create,
    /// Records are added after its own. It must have been started with the same grid and fields.
    Append,
    /// It is replaced, and its records are lost.
    Overwrite,
}

/// A file that gains a record of some fields at each time. It is complete after each, and a failure
/// leaves it as it was.
pub struct Writer {
    path: PathBuf,
    file: File,
    fields: Vec<Field>,
    /// The file as it is with no records.
    header: Vec<u8>,
    /// The bytes of the header that count the records.
    count: Range<usize>,
    record_bytes: u64,
}

impl Writer {
    /// Starts a new file for `fields`, under these names. They may be expressions.
    ///
    /// A file that already holds values is refused: [`open`](Self::open) can add to it or replace it.
    pub fn create(path: impl AsRef<Path>, fields: &[(&str, &Field)]) -> Result<Writer> {
        Writer::open(path, fields, Mode::Create)
    }

    /// Like [`create`](Self::create), but `mode` says what becomes of a file that is already there.
    pub fn open(path: impl AsRef<Path>, fields: &[(&str, &Field)], mode: Mode) -> Result<Writer> {
        let path = path.as_ref();
        let io = |error| fault(ErrorKind::Io, path, error);
        let (layout, mut header) = (Layout::of(path, fields, true)?, Vec::new());
        layout.write(&mut header).map_err(io)?;
        let is_kept = mode != Mode::Overwrite
            && has_contents(path)
            && !NcFile::open(path).is_ok_and(|file| is_only_a_header(&file));
        if is_kept && mode == Mode::Create {
            let cause = "already holds data. Add records to it with mode=\"a\", or replace it with \
                         mode=\"w\" (in Rust, Writer::open with Mode::Append or Mode::Overwrite).";
            return Err(fault(ErrorKind::Io, path, cause));
        }
        if !is_kept {
            replace_file(path, |file| file.write_all(&header)).map_err(io)?;
        }
        let bytes = fields.iter().map(|entry| bytes_of(entry.1));
        let writer = Writer {
            path: path.into(),
            file: OpenOptions::new().read(true).write(true).open(path).map_err(io)?,
            fields: fields.iter().map(|entry| entry.1.clone()).collect(),
            header,
            count: if layout.is_cdf5 { 4..12 } else { 4..8 },
            record_bytes: bytes.fold(size_of::<f64>(), usize::saturating_add) as u64,
        };
        writer.records()?;
        Ok(writer)
    }

    /// Adds the fields' present values, as those at `time`.
    pub fn append(&mut self, time: f64) -> Result<()> {
        let arrays = snapshot(&self.fields)?.iter().map(row_major).collect::<Result<Vec<_>>>()?;
        let records = self.records()?;
        // The count is signed.
        if (records + 1) >> (8 * self.count.len() - 1) != 0 {
            let cause = "has as many records as its format can count. Go on in another file.";
            return Err(fault(ErrorKind::Io, &self.path, cause));
        }
        let end = self.header.len() as u64 + records * self.record_bytes;
        let count = &(records + 1).to_be_bytes()[size_of::<u64>() - self.count.len()..];
        // The count comes last, so that even a crash leaves the earlier records readable.
        let written = self
            .write_record(end, time, &arrays)
            .and_then(|()| self.file.write_all_at(count, self.count.start as u64));
        written.map_err(|error| {
            let _ = self.file.set_len(end);
            fault(ErrorKind::Io, &self.path, error)
        })
    }

    /// `netcdf-writer` cannot append, but a record is only its variables' numbers in a row.
    fn write_record(&self, offset: u64, time: f64, arrays: &[Snapshot]) -> io::Result<()> {
        let mut sink = BufWriter::with_capacity(1 << 16, &self.file);
        sink.seek(SeekFrom::Start(offset))?;
        sink.write_all(&time.to_be_bytes())?;
        for array in arrays {
            match array.dtype {
                DType::Float32 => write_big_endian::<4>(&mut sink, array.bytes())?,
                _ => write_big_endian::<8>(&mut sink, array.bytes())?,
            }
        }
        sink.flush()
    }

    /// How many records the file has. It is asked each time, since another program or writer may
    /// have changed it.
    fn records(&self) -> Result<u64> {
        let io = |error| fault(ErrorKind::Io, &self.path, error);
        let facts = self.file.metadata().map_err(io)?;
        if !facts.is_file() {
            return Ok(0);
        }
        if facts.nlink() == 0 {
            let cause = "was replaced or removed while this writer had it open. Make a new writer.";
            return Err(fault(ErrorKind::Io, &self.path, cause));
        }
        let mut found = vec![0; self.header.len().min(facts.len() as usize)];
        self.file.read_exact_at(&mut found, 0).map_err(io)?;
        let Range { start, end } = self.count;
        if !found.starts_with(&self.header[..start]) || found.get(end..) != self.header.get(end..) {
            let cause = "has another layout than these fields. To gain records, a file must have been \
                         started with the same grid and the same fields in the same order, and not \
                         edited since. Write to another file.";
            return Err(fault(ErrorKind::Format, &self.path, cause));
        }
        let records = found[start..end].iter().fold(0, |count, &byte| count << 8 | u64::from(byte));
        let whole = (facts.len() - found.len() as u64) / self.record_bytes;
        if whole < records {
            let cause = format!(
                "is truncated: it counts {records} records, but holds {whole}. Write to another file."
            );
            return Err(fault(ErrorKind::Format, &self.path, cause));
        }
        Ok(records)
    }
}

/// Writes numbers of `SIZE` bytes each. Fusile runs only on little-endian machines.
fn write_big_endian<const SIZE: usize>(sink: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    bytes.as_chunks::<SIZE>().0.iter().copied().try_for_each(|mut number| {
        number.reverse();
        sink.write_all(&number)
    })
}

fn has_contents(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|facts| facts.is_file() && facts.len() > 0)
}

fn has_records(file: &NcFile) -> bool {
    file.dimensions().is_ok_and(|all| all.iter().any(|axis| axis.is_unlimited && axis.size > 0))
}

/// Whether it is what a writer leaves before its first record: coordinates, and no other values.
fn is_only_a_header(file: &NcFile) -> bool {
    file.dimension(TIME).is_ok_and(|time| time.size == 0)
        && file.variables().is_ok_and(|all| {
            all.iter().all(|variable| variable.is_record_var || variable.is_coordinate_variable())
        })
}

/// The values of `fields`, computed together, in the file's order of axes.
fn snapshot<'a>(fields: impl IntoIterator<Item = &'a Field>) -> Result<Vec<Array>> {
    let values = |field: &Field| Ok(field.values()?.astype(field.grid().dtype()).t());
    let arrays = fields.into_iter().map(values).collect::<Result<Vec<_>>>()?;
    fusile::try_eval(&arrays)?;
    Ok(arrays)
}
