//! Writes fields once, or record by record, and loses nothing that a file already holds.

use super::about;
use super::dataset::Dataset;
use super::layout::{Contents, Layout, Units};
use super::together::{by_first, on_first};
use super::values::Values;
use crate::Field;
use fusile::Result;
use fusile::ranks::label;
use netcdf_reader::NcVariable;
use std::fs;
use std::path::{Path, PathBuf};

/// How one format stores a layout and its records. Each change takes effect in one step, so that a
/// process that is killed leaves what there was before, or all of the change.
///
/// On a split grid, every rank calls what has to do with values, and all get the same outcome. Only the first
/// counts, times and truncates.
pub trait Format: Sized {
    /// Replaces what is at `path` with `layout` and no records.
    fn create(path: &Path, layout: &Layout) -> Result<()>;

    /// Opens what `create` made of the same layout.
    fn open(path: &Path, layout: &Layout) -> Result<Self>;

    /// How many records there are. It is asked each time, since another writer may have added some.
    fn count(&self) -> Result<u64>;

    fn time(&self, record: u64) -> Result<f64>;

    /// Whether `record` has just these bytes for the fields.
    fn holds(&self, record: u64, values: &[Values]) -> Result<bool>;

    /// Adds `record`, which is the count.
    fn push(&mut self, record: u64, time: f64, values: &[Values]) -> Result<()>;

    /// Keeps only the first `count` records, and nothing of any that was cut short.
    fn truncate(&mut self, count: u64) -> Result<()>;
}

pub const ANOTHER_LAYOUT: &str = "has another layout than these fields. To gain records, a file must have \
    been started with the same grid, fields and units in the same order, and not edited since. Write \
    to another file.";

pub const REPLACED: &str =
    "was replaced or removed while this writer had it open. Make a new writer.";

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

/// A file that gains a record of some fields at each time: a [`netcdf::Writer`](crate::netcdf::Writer)
/// or a [`zarr::Writer`](crate::zarr::Writer).
///
/// The file is complete after each record. A failure, even `kill -9`, loses at most the one that is
/// being written.
pub struct Writer<F> {
    path: PathBuf,
    fields: Vec<Field>,
    records: F,
}

impl<F: Format> Writer<F> {
    /// Starts a new file for `fields`, under these names. They may be expressions.
    ///
    /// A file that already holds values is refused: [`open`](Self::open) can add to it or replace it.
    pub fn create(path: impl AsRef<Path>, fields: &[(&str, &Field)]) -> Result<Self> {
        Self::open(path, fields, Mode::Create)
    }

    /// Like [`create`](Self::create), but `mode` says what becomes of a file that is already there.
    pub fn open(path: impl AsRef<Path>, fields: &[(&str, &Field)], mode: Mode) -> Result<Self> {
        Self::with_units(path, fields, mode, &Units::default())
    }

    /// Like [`open`](Self::open), with the units of the fields, the axes and the times.
    pub fn with_units(
        path: impl AsRef<Path>,
        fields: &[(&str, &Field)],
        mode: Mode,
        units: &Units,
    ) -> Result<Self> {
        let path = path.as_ref();
        about(path.display(), || {
            let layout = Layout::of(fields, units, true)?;
            let is_new = on_first(&layout.grid, || match mode {
                Mode::Overwrite => Ok(vec![1]),
                _ if !holds_values(path) => Ok(vec![1]),
                Mode::Append => Ok(vec![0]),
                Mode::Create => fail!(
                    Io,
                    "already holds data. Add records to it with mode=\"a\", or replace it with \
                     mode=\"w\" (in Rust, Writer::open with Mode::Append or Mode::Overwrite)."
                ),
            })?;
            if is_new == [1] {
                F::create(path, &layout)?;
            }
            let fields = fields.iter().map(|entry| entry.1.clone()).collect();
            let mut records = F::open(path, &layout)?;
            by_first(&layout.grid, || records.truncate(records.count()?))?;
            Ok(Writer { path: path.into(), fields, records })
        })
    }

    /// Adds the fields' present values, as those at `time`.
    ///
    /// Times must keep their direction. But a run that restarts from a checkpoint comes to times that
    /// the file already has. If the values are the same too, bit for bit, there is nothing to add.
    /// Otherwise it is an error, until the run [rewinds](Self::rewind) the file.
    pub fn append(&mut self, time: f64) -> Result<()> {
        let values = self.fields.iter().map(Values::of).collect::<Result<Vec<_>>>()?;
        Values::evaluate(&values)?;
        let grid = self.fields[0].grid();
        grid.communicator().into_iter().for_each(|ranks| ranks.agree_on(label(time.to_bits())));
        about(self.path.display(), || {
            let found = on_first(grid, || {
                let count = self.records.count()?;
                let end = records_until(&self.records, count, time, count < 2)?;
                let is_there = end > 0 && self.records.time(end - 1)? == time;
                Ok([count, end, is_there.into()].map(u64::to_le_bytes).concat())
            })?;
            let [count, end, is_there] =
                [0, 1, 2].map(|at| u64::from_le_bytes(found.as_chunks().0[at]));
            let problem = match is_there == 1 {
                true if self.records.holds(end - 1, &values)? => return Ok(()),
                true => "already has other values at",
                false if end == count => return self.records.push(count, time, &values),
                false => "has records beyond, but none at,",
            };
            fail!(
                Value,
                "{problem} time {time}. To replace the records that follow a restart, first call \
                 `rewind` with the restart's time."
            )
        })
    }

    /// Erases the records after `time`, so that a run which restarts there can write others.
    pub fn rewind(&mut self, time: f64) -> Result<()> {
        let erase = || {
            let kept = records_until(&self.records, self.records.count()?, time, false)?;
            self.records.truncate(kept)
        };
        about(self.path.display(), || by_first(self.fields[0].grid(), erase))
    }
}

/// How many of the first `count` records do not come after `time`. Times ascend, unless the file's
/// descend, or it `may_descend` because they have no direction yet.
fn records_until(records: &impl Format, count: u64, time: f64, may_descend: bool) -> Result<u64> {
    if !time.is_finite() {
        fail!(Value, "a time must be finite, not {time}");
    }
    if count == 0 || may_descend {
        return Ok(count);
    }
    let direction = if records.time(count - 1)? < records.time(0)? { -1.0 } else { 1.0 };
    let mut kept = count;
    while kept > 0 && direction * records.time(kept - 1)? > direction * time {
        kept -= 1;
    }
    Ok(kept)
}

/// Writes the present values of `fields` in the format `F`, unless that would erase records.
pub fn save<F: Format>(path: &Path, fields: &[(&str, &Field)], units: &Units) -> Result<()> {
    about(path.display(), || {
        let layout = Layout::of(fields, units, false)?;
        by_first(&layout.grid, || refuse_records(path))?;
        Values::evaluate(layout.variables.iter().filter_map(
            |variable| match &variable.contents {
                Contents::Fixed(values) => Some(values),
                _ => None,
            },
        ))?;
        F::create(path, &layout)
    })
}

fn refuse_records(path: &Path) -> Result<()> {
    let has_records =
        |variable: &NcVariable| variable.dimensions.iter().any(|x| x.is_unlimited && x.size > 0);
    let old = match has_contents(path).then(|| Dataset::open(path)) {
        // Far more is at stake in a directory that cannot be read than in a file.
        Some(Err(error)) if path.is_dir() => return Err(error),
        old => old.and_then(Result::ok),
    };
    if old.is_some_and(|old| old.variables.iter().any(has_records)) {
        fail!(
            Io,
            "has records, which saving would erase. Remove it first, or choose another path."
        );
    }
    Ok(())
}

fn has_contents(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|facts| facts.is_file() && facts.len() > 0)
        || fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some())
}

/// Whether there is more at `path` than a writer leaves before its first record.
fn holds_values(path: &Path) -> bool {
    let is_only_a_layout = |dataset: Dataset| {
        let is_empty = |variable: &NcVariable| variable.shape().contains(&0);
        dataset.attribute(super::FORMAT.0).is_some()
            && dataset.variable(super::TIME).is_some_and(is_empty)
            && dataset.fields().into_iter().all(is_empty)
    };
    has_contents(path) && !Dataset::open(path).is_ok_and(is_only_a_layout)
}
