//! Classic NetCDF as a format for records.
//!
//! A record is only its variables' numbers in a row, and one word of the header counts the records.
//! So writing that word last commits a record, which NetCDF-4's trees of chunks cannot promise.
//!
//! Only the first rank has the file open. The others' values go through it, a slab at a time.

use super::header::Header;
use crate::Grid;
use crate::files::io_error;
use crate::files::layout::{Contents, Layout};
use crate::files::together::{all_succeed, all_true};
use crate::files::values::Values;
use crate::files::write::{ANOTHER_LAYOUT, Format, REPLACED};
use fusile::internal::replace_file;
use fusile::{Error, Result};
use std::fs::{File, OpenOptions};
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

/// Runs of a file's bytes, one after another.
type Slabs<'a> = Box<dyn Iterator<Item = Result<Vec<u8>>> + 'a>;

/// An open file.
pub struct Classic {
    grid: Grid,
    file: Option<File>,
    header: Header,
    /// The offset of the first record.
    start: u64,
    record_bytes: u64,
}

/// An error of ours, where one of the system's is expected.
struct Failure(Error);

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure(io_error(error))
    }
}

impl Format for Classic {
    fn create(path: &Path, layout: &Layout) -> Result<()> {
        let header = Header::of(layout)?;
        let write = |slabs: &mut Slabs| {
            let fill = |sink: &mut dyn Write| {
                sink.write_all(&header.bytes)?;
                slabs.try_for_each(|slab| Ok(sink.write_all(&slab.map_err(Failure)?)?))
            };
            replace_file(path, fill).map(|()| true).map_err(|Failure(error)| error)
        };
        through_first(&layout.grid, fixed(layout), write).map(drop)
    }

    fn open(path: &Path, layout: &Layout) -> Result<Classic> {
        let bytes = |has_records| {
            let variables = layout.variables.iter().filter(|x| x.has_records() == has_records);
            variables.map(|variable| layout.bytes(variable)).fold(0, usize::saturating_add) as u64
        };
        let (grid, header) = (layout.grid.clone(), Header::of(layout)?);
        let file = (grid.rank() == 0)
            .then(|| OpenOptions::new().read(true).write(true).open(path).map_err(io_error));
        let (file, values_start) =
            (all_succeed(&grid, file.transpose())?, header.bytes.len() as u64);
        let classic = Classic {
            grid,
            file,
            header,
            start: values_start + bytes(false),
            record_bytes: bytes(true),
        };
        let compare = |slabs: &mut Slabs| {
            let is_stream = !classic.file().metadata().map_err(io_error)?.is_file();
            Ok(is_stream || classic.count().and_then(|_| classic.has_at(values_start, slabs))?)
        };
        if !through_first(&layout.grid, fixed(layout), compare)? {
            fail!(Format, "{ANOTHER_LAYOUT}");
        }
        Ok(classic)
    }

    fn count(&self) -> Result<u64> {
        let (facts, expected) = (self.file().metadata().map_err(io_error)?, &self.header.bytes);
        if !facts.is_file() {
            return Ok(0);
        }
        if facts.nlink() == 0 {
            fail!(Io, "{REPLACED}");
        }
        let mut found = vec![0; expected.len().min(facts.len() as usize)];
        self.file().read_exact_at(&mut found, 0).map_err(io_error)?;
        let Range { start, end } = self.header.record_count();
        if facts.len() < self.start
            || found[..start] != expected[..start]
            || found[end..] != expected[end..]
        {
            fail!(Format, "{ANOTHER_LAYOUT}");
        }
        let records = found[start..end].iter().fold(0, |count, &byte| count << 8 | u64::from(byte));
        let whole = (facts.len() - self.start) / self.record_bytes;
        if whole < records {
            fail!(
                Format,
                "is truncated: it counts {records} records, but holds {whole}. Write to another file."
            );
        }
        Ok(records)
    }

    fn time(&self, record: u64) -> Result<f64> {
        let mut bytes = [0; size_of::<f64>()];
        self.file().read_exact_at(&mut bytes, self.offset(record)).map_err(io_error)?;
        Ok(f64::from_be_bytes(bytes))
    }

    fn holds(&self, record: u64, values: &[Values]) -> Result<bool> {
        let first_value = self.offset(record) + size_of::<f64>() as u64;
        through_first(&self.grid, Box::new(values.iter().flat_map(encoded)), |slabs| {
            self.has_at(first_value, slabs)
        })
    }

    fn push(&mut self, record: u64, time: f64, values: &[Values]) -> Result<()> {
        // The count is signed.
        if (record + 1) >> (8 * self.header.record_count().len() - 1) != 0 {
            fail!(Io, "has as many records as its format can count. Go on in another file.");
        }
        let fill = |slabs: &mut Slabs| {
            let mut file = self.file();
            file.seek(SeekFrom::Start(self.offset(record)))?;
            file.write_all(&time.to_be_bytes())?;
            slabs
                .try_for_each(|slab| Ok::<_, Failure>(file.write_all(&slab.map_err(Failure)?)?))?;
            Ok(self.set_count(record + 1)?)
        };
        let write = |slabs: &mut Slabs| {
            fill(slabs).map(|()| true).map_err(|Failure(error)| {
                let _ = self.file().set_len(self.offset(record));
                error
            })
        };
        through_first(&self.grid, Box::new(values.iter().flat_map(encoded)), write).map(drop)
    }

    fn truncate(&mut self, count: u64) -> Result<()> {
        let end = self.offset(count);
        if self.file().metadata().map_err(io_error)?.len() > end {
            self.set_count(count).and_then(|()| self.file().set_len(end)).map_err(io_error)?;
        }
        Ok(())
    }
}

impl Classic {
    fn file(&self) -> &File {
        self.file.as_ref().expect("this is the first rank")
    }

    fn offset(&self, record: u64) -> u64 {
        self.start + record * self.record_bytes
    }

    fn set_count(&self, count: u64) -> io::Result<()> {
        let place = self.header.record_count();
        self.file().write_all_at(
            &count.to_be_bytes()[size_of::<u64>() - place.len()..],
            place.start as u64,
        )
    }

    /// Whether the file has `slabs` from this `offset` on.
    fn has_at(&self, mut offset: u64, slabs: &mut Slabs) -> Result<bool> {
        for slab in slabs {
            let slab = slab?;
            let mut found = vec![0; slab.len()];
            self.file().read_exact_at(&mut found, offset).map_err(io_error)?;
            if found != slab {
                return Ok(false);
            }
            offset += slab.len() as u64;
        }
        Ok(true)
    }
}

/// What the first rank's `work` makes of `slabs`. Every rank goes through all of them, even if that stops early.
fn through_first(
    grid: &Grid,
    mut slabs: Slabs,
    work: impl FnOnce(&mut Slabs) -> Result<bool>,
) -> Result<bool> {
    let outcome = if grid.rank() == 0 { work(&mut slabs) } else { Ok(true) };
    if grid.is_split() {
        slabs.try_for_each(|slab| slab.map(drop))?;
    }
    all_true(grid, outcome)
}

/// All that lies between the header and the records.
fn fixed(layout: &Layout) -> Slabs<'_> {
    Box::new(layout.variables.iter().flat_map(|variable| -> Slabs {
        match &variable.contents {
            Contents::Coordinates(all) => {
                Box::new([Ok(all.iter().flat_map(|x| x.to_be_bytes()).collect())].into_iter())
            }
            Contents::Fixed(values) => Box::new(encoded(values)),
            Contents::Records => Box::new(std::iter::empty()),
        }
    }))
}

/// `values` with their most significant bytes first. Fusile runs only on little-endian machines.
fn encoded(values: &Values) -> impl Iterator<Item = Result<Vec<u8>>> {
    values.slabs().map(|slab| {
        let slab = slab?;
        let mut bytes = slab.bytes().to_vec();
        match slab.dtype.size() {
            4 => bytes.as_chunks_mut::<4>().0.iter_mut().for_each(|number| number.reverse()),
            _ => bytes.as_chunks_mut::<8>().0.iter_mut().for_each(|number| number.reverse()),
        }
        Ok(bytes)
    })
}
