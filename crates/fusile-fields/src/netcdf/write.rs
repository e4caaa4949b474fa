//! Classic NetCDF as a format for records.
//!
//! A record is only its variables' numbers in a row, and one word of the header counts the records.
//! So writing that word last commits a record, which NetCDF-4's trees of chunks cannot promise.

use crate::files::io_error;
use crate::files::layout::{Contents, Layout};
use crate::files::write::{ANOTHER_LAYOUT, Format, REPLACED};
use crate::room;
use fusile::internal::{Snapshot, replace_file};
use fusile::{DType, Error, ErrorKind, Result};
use netcdf_writer::{NcFileBuilder, NcWriteOptions};
use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

/// The most bytes of a variable, or of one record of it, in the form with 64-bit offsets.
const CDF2_VARIABLE_BYTES: usize = (1 << 32) - 4;

const BUFFER_BYTES: usize = 1 << 16;

/// An open file.
pub struct Classic {
    file: File,
    /// What it has before any values.
    header: Vec<u8>,
    /// The bytes of the header that count the records.
    count: Range<usize>,
    /// The offset of the first record.
    start: u64,
    record_bytes: u64,
}

impl Format for Classic {
    fn create(path: &Path, layout: &Layout) -> Result<()> {
        let contents = built(layout)?;
        let write = |sink: &mut dyn Write| {
            contents.write(sink, form(layout)).map(drop).map_err(io::Error::other)
        };
        replace_file(path, write).map_err(io_error)
    }

    fn open(path: &Path, layout: &Layout) -> Result<Classic> {
        let (_, empty) = built(layout)?.to_vec(form(layout)).map_err(io_error)?;
        let bytes = |has_records| {
            let variables = layout.variables.iter().filter(|x| x.has_records() == has_records);
            variables.map(|variable| layout.bytes(variable)).fold(0, usize::saturating_add)
        };
        let classic = Classic {
            file: OpenOptions::new().read(true).write(true).open(path).map_err(io_error)?,
            header: empty[..empty.len() - bytes(false)].into(),
            count: if is_cdf5(layout) { 4..12 } else { 4..8 },
            start: empty.len() as u64,
            record_bytes: bytes(true) as u64,
        };
        classic.count_if_it_starts_with(&empty)?;
        Ok(classic)
    }

    fn count(&self) -> Result<u64> {
        self.count_if_it_starts_with(&self.header)
    }

    fn time(&self, record: u64) -> Result<f64> {
        let mut bytes = [0; size_of::<f64>()];
        self.file.read_exact_at(&mut bytes, self.offset(record)).map_err(io_error)?;
        Ok(f64::from_be_bytes(bytes))
    }

    fn holds(&self, record: u64, values: &[Snapshot]) -> Result<bool> {
        let mut comparison = Comparison { file: &self.file, is_equal: true };
        let first_value = SeekFrom::Start(self.offset(record) + size_of::<f64>() as u64);
        (&self.file)
            .seek(first_value)
            .and_then(|_| encode(&mut comparison, values))
            .map_err(io_error)?;
        Ok(comparison.is_equal)
    }

    fn push(&mut self, record: u64, time: f64, values: &[Snapshot]) -> Result<()> {
        // The count is signed.
        if (record + 1) >> (8 * self.count.len() - 1) != 0 {
            fail!(Io, "has as many records as its format can count. Go on in another file.");
        }
        let write = |mut file: &File| {
            file.seek(SeekFrom::Start(self.offset(record)))?;
            file.write_all(&time.to_be_bytes())?;
            encode(file, values)?;
            self.set_count(record + 1)
        };
        write(&self.file).map_err(|error| {
            let _ = self.file.set_len(self.offset(record));
            io_error(error)
        })
    }

    fn truncate(&mut self, count: u64) -> Result<()> {
        let end = self.offset(count);
        if self.file.metadata().map_err(io_error)?.len() > end {
            self.set_count(count).and_then(|()| self.file.set_len(end)).map_err(io_error)?;
        }
        Ok(())
    }
}

impl Classic {
    fn offset(&self, record: u64) -> u64 {
        self.start + record * self.record_bytes
    }

    fn set_count(&self, count: u64) -> io::Result<()> {
        let bytes = &count.to_be_bytes()[size_of::<u64>() - self.count.len()..];
        self.file.write_all_at(bytes, self.count.start as u64)
    }

    /// How many records the file has, provided that it starts with `expected`, but for that count.
    fn count_if_it_starts_with(&self, expected: &[u8]) -> Result<u64> {
        let facts = self.file.metadata().map_err(io_error)?;
        if !facts.is_file() {
            return Ok(0);
        }
        if facts.nlink() == 0 {
            fail!(Io, "{REPLACED}");
        }
        let mut found = vec![0; expected.len().min(facts.len() as usize)];
        self.file.read_exact_at(&mut found, 0).map_err(io_error)?;
        let Range { start, end } = self.count;
        if !found.starts_with(&expected[..start]) || found.get(end..) != expected.get(end..) {
            fail!(Format, "{ANOTHER_LAYOUT}");
        }
        let records = found[start..end].iter().fold(0, |count, &byte| count << 8 | u64::from(byte));
        let whole = facts.len().saturating_sub(self.start) / self.record_bytes;
        if whole < records {
            fail!(
                Format,
                "is truncated: it counts {records} records, but holds {whole}. Write to another file."
            );
        }
        Ok(records)
    }
}

/// Whether `layout` needs the form with 64-bit sizes, which fewer programs read.
fn is_cdf5(layout: &Layout) -> bool {
    layout.variables.iter().any(|variable| layout.bytes(variable) > CDF2_VARIABLE_BYTES)
}

fn form(layout: &Layout) -> NcWriteOptions {
    if is_cdf5(layout) { NcWriteOptions::cdf5() } else { NcWriteOptions::offset64() }
}

/// A file of `layout` with no records.
fn built(layout: &Layout) -> Result<NcFileBuilder> {
    let invalid = |error: netcdf_writer::Error| Error::new(ErrorKind::Value, error);
    let mut file = NcFileBuilder::new();
    let has_time = layout.variables.iter().any(|variable| variable.has_records());
    let dimensions = layout.dimensions.iter().enumerate().map(|(at, (name, len))| match at {
        0 if has_time => file.add_unlimited_dimension(name),
        _ => file.add_dimension(name, *len as u64),
    });
    let dimensions = dimensions.collect::<Result<Vec<_>, _>>().map_err(invalid)?;
    for (name, value) in &layout.attributes {
        file.add_attribute(name, value.clone()).map_err(invalid)?;
    }
    for variable in &layout.variables {
        let along = Vec::from_iter(variable.dimensions.iter().map(|&at| dimensions[at]));
        let id = match variable.dtype {
            DType::Float32 => file.add_variable::<f32>(&variable.name, &along),
            _ => file.add_variable::<f64>(&variable.name, &along),
        };
        let id = id.map_err(invalid)?;
        for (name, value) in &variable.attributes {
            file.add_variable_attribute(id, name, value.clone()).map_err(invalid)?;
        }
        let written = match &variable.contents {
            Contents::Records => Ok(()),
            Contents::Coordinates(values) => file.write_variable(id, values),
            Contents::Fixed(values) => {
                // Our copy, and the writer's as it encodes and keeps them.
                room::require(values.len(), 3 * size_of::<f64>())?;
                match variable.dtype {
                    DType::Float32 => file.write_variable(id, &values.try_to_vec::<f32>()?),
                    _ => file.write_variable(id, &values.try_to_vec::<f64>()?),
                }
            }
        };
        written.map_err(invalid)?;
    }
    Ok(file)
}

/// Writes the fields' part of a record, which `netcdf-writer` cannot add to a file.
fn encode(sink: impl Write, values: &[Snapshot]) -> io::Result<()> {
    let mut sink = BufWriter::with_capacity(BUFFER_BYTES, sink);
    for array in values {
        match array.dtype {
            DType::Float32 => write_big_endian::<4>(&mut sink, array.bytes())?,
            _ => write_big_endian::<8>(&mut sink, array.bytes())?,
        }
    }
    sink.flush()
}

/// Writes numbers of `SIZE` bytes each. Fusile runs only on little-endian machines.
fn write_big_endian<const SIZE: usize>(sink: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    bytes.as_chunks::<SIZE>().0.iter().copied().try_for_each(|mut number| {
        number.reverse();
        sink.write_all(&number)
    })
}

/// Compares what is written to it with what comes next in a file.
struct Comparison<'a> {
    file: &'a File,
    is_equal: bool,
}

impl Write for Comparison<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut found = vec![0; bytes.len()];
        self.file.read_exact(&mut found)?;
        self.is_equal &= found == bytes;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
