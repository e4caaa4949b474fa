//! A Zarr store as a format for records.
//!
//! No chunk spans two records, so adding one changes no chunk of another. The length of `time` is the
//! count. It grows only once all else is there, and each document is replaced in one step.
//!
//! Each rank writes the chunks that start in its part, and the first writes the documents once all have.

use super::metadata::{self, DOCUMENT};
use super::{Array, on_threads, subset};
use crate::Grid;
use crate::files::layout::{Contents, Layout, Variable};
use crate::files::together::{all_succeed, all_true, by_first, on_first};
use crate::files::values::Values;
use crate::files::write::{ANOTHER_LAYOUT, Format, REPLACED};
use crate::files::{format_error, io_error};
use fusile::Result;
use fusile::internal::replace_file;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde_json::Value;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use zarrs::array_subset::ArraySubset;
use zarrs::filesystem::FilesystemStore;

/// An open store.
pub struct Store {
    grid: Grid,
    path: PathBuf,
    /// While this is open, no other directory can take its inode.
    directory: File,
    attributes: Value,
    /// In the layout's order, so the first that has records is `time`.
    nodes: Vec<Node>,
}

/// One array of a store.
struct Node {
    name: String,
    /// Its document when there are no records.
    empty: Value,
    /// That of a chunk, with no time.
    chunk_shape: Vec<usize>,
    has_records: bool,
}

/// What an array holds, or one record of it.
enum Held<'a> {
    Coordinates(&'a [f64]),
    Values(&'a Values),
}

impl Format for Store {
    fn create(path: &Path, layout: &Layout) -> Result<()> {
        let (grid, mut scratch) = (&layout.grid, None);
        let path =
            fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(io_error)?;
        let new = on_first(grid, || {
            let new = scratch.insert(scratch_beside(&path)?).path().join("new");
            fs::create_dir(&new).map_err(io_error)?;
            Ok(new.into_os_string().into_vec())
        })?;
        let new = Path::new(OsStr::from_bytes(&new));
        let store = all_succeed(grid, Store::of(new, layout))?;
        by_first(grid, || {
            for node in &store.nodes {
                fs::create_dir(new.join(&node.name)).map_err(io_error)?;
                store.publish(&node.name, &node.empty)?;
            }
            store.publish("", &store.group(0))
        })?;
        store.for_chunks(store.fixed(layout), |node, slab, bytes| {
            store.write(node, 0, slab, bytes).map(|()| true)
        })?;
        by_first(grid, || swap_in(new, &path).map_err(io_error))
    }

    fn open(path: &Path, layout: &Layout) -> Result<Store> {
        let store = all_succeed(&layout.grid, Store::of(path, layout))?;
        let has_these_documents = || {
            let count = store.count()?;
            let mut is_same = store.document("")?["attributes"] == store.attributes
                && entries(path).map_err(io_error)?.iter().filter(|x| x.is_dir()).count()
                    == store.nodes.len();
            for node in &store.nodes {
                is_same = is_same
                    && (!node.has_records || store.length(node)? >= count)
                    && (node.has_records || store.document(&node.name)? == node.empty);
            }
            Ok(vec![is_same.into()])
        };
        let is_same = on_first(&layout.grid, has_these_documents)? == [1]
            && store.for_chunks(store.fixed(layout), |node, slab, bytes| {
                Ok(store.read(node, 0, slab)? == bytes)
            })?;
        if !is_same {
            fail!(Format, "{ANOTHER_LAYOUT}");
        }
        Ok(store)
    }

    fn count(&self) -> Result<u64> {
        let identity = |facts: fs::Metadata| (facts.dev(), facts.ino());
        if fs::metadata(&self.path).map(identity).ok()
            != self.directory.metadata().map(identity).ok()
        {
            fail!(Io, "{REPLACED}");
        }
        self.length(self.recorded()[0])
    }

    fn time(&self, record: u64) -> Result<f64> {
        let bytes = self.read(self.recorded()[0], record, Vec::new())?;
        Ok(f64::from_le_bytes(bytes.try_into().expect("a record has one time")))
    }

    fn holds(&self, record: u64, values: &[Values]) -> Result<bool> {
        self.for_chunks(self.with_nodes(values), |node, slab, bytes| {
            Ok(self.read(node, record, slab)? == bytes)
        })
    }

    fn push(&mut self, record: u64, time: f64, values: &[Values]) -> Result<()> {
        let commit = || {
            let nodes = self.recorded();
            self.write(nodes[0], record, Vec::new(), &time.to_le_bytes())?;
            nodes
                .iter()
                .rev()
                .try_for_each(|node| self.publish(&node.name, &node.with(record + 1)))?;
            self.publish("", &self.group(record + 1))
        };
        let write =
            |node: &Node, slab, bytes: &[u8]| self.write(node, record, slab, bytes).map(|()| true);
        let written = self
            .for_chunks(self.with_nodes(values), write)
            .and_then(|_| by_first(&self.grid, commit));
        written.inspect_err(|_| drop((self.grid.rank() == 0).then(|| self.truncate(record))))
    }

    fn truncate(&mut self, count: u64) -> Result<()> {
        let documents = self.recorded().into_iter().map(|node| (&*node.name, node.with(count)));
        for (name, document) in [("", self.group(count))].into_iter().chain(documents) {
            if self.document(name)? != document {
                self.publish(name, &document)?;
            }
            sweep(&self.path.join(name), count).map_err(io_error)?;
        }
        Ok(())
    }
}

impl Node {
    /// Its document when the store has `count` records.
    fn with(&self, count: u64) -> Value {
        let mut document = self.empty.clone();
        if self.has_records {
            document["shape"][0] = count.into();
        }
        document
    }
}

impl Store {
    fn of(path: &Path, layout: &Layout) -> Result<Store> {
        let node = |variable: &Variable| {
            let name = variable.name.clone();
            if name.is_empty()
                || name.contains('/')
                || name.starts_with('.')
                || name.starts_with("__")
                || name == DOCUMENT
            {
                fail!(Value, "an array of a Zarr store cannot be called '{name}'");
            }
            let (empty, has_records) =
                (metadata::of_array(layout, variable), variable.has_records());
            let chunk_shape = metadata::chunk_shape(layout, variable).split_off(has_records.into());
            Ok(Node { name, empty, chunk_shape, has_records })
        };
        Ok(Store {
            grid: layout.grid.clone(),
            path: fs::canonicalize(path).map_err(io_error)?,
            directory: File::open(path).map_err(io_error)?,
            attributes: metadata::of_attributes(&layout.attributes),
            nodes: layout.variables.iter().map(node).collect::<Result<_>>()?,
        })
    }

    /// `time`, and then the fields.
    fn recorded(&self) -> Vec<&Node> {
        self.nodes.iter().filter(|node| node.has_records).collect()
    }

    /// The arrays that have no records, with what they hold.
    fn fixed<'a>(&'a self, layout: &'a Layout) -> impl Iterator<Item = (&'a Node, Held<'a>)> {
        self.nodes.iter().zip(&layout.variables).filter_map(|(node, variable)| {
            match &variable.contents {
                Contents::Coordinates(all) => Some((node, Held::Coordinates(all))),
                Contents::Fixed(values) => Some((node, Held::Values(values))),
                Contents::Records => None,
            }
        })
    }

    /// The arrays of the fields, with their `values` for one record.
    fn with_nodes<'a>(
        &'a self,
        values: &'a [Values],
    ) -> impl Iterator<Item = (&'a Node, Held<'a>)> {
        self.recorded().into_iter().skip(1).zip(values.iter().map(Held::Values))
    }

    /// Whether `work` is true, on every rank, of the box and the bytes of its own chunks of each of these `arrays`.
    fn for_chunks<'a>(
        &self,
        arrays: impl Iterator<Item = (&'a Node, Held<'a>)>,
        work: impl Fn(&Node, Vec<Range<usize>>, &[u8]) -> Result<bool>,
    ) -> Result<bool> {
        // A rank that has failed must still pass on its values.
        let mut outcome = Ok(true);
        for (node, held) in arrays {
            let then = |slab, bytes: &[u8]| {
                outcome.clone().and_then(|so_far| Ok(so_far && work(node, slab, bytes)?))
            };
            outcome = match held {
                Held::Coordinates(all) if self.grid.rank() == 0 => then(
                    Vec::from_iter(std::iter::once(0..all.len())),
                    zarrs::array::transmute_to_bytes(all),
                ),
                Held::Coordinates(_) => continue,
                Held::Values(values) => match values.chunks(&node.chunk_shape)? {
                    Some((slab, own)) => then(slab, own.bytes()),
                    None => continue,
                },
            };
        }
        all_true(&self.grid, outcome)
    }

    fn group(&self, count: u64) -> Value {
        let arrays = self.nodes.iter().map(|node| (node.name.clone(), node.with(count)));
        metadata::of_group(&self.attributes, arrays.collect())
    }

    /// The stored document of the array `name`, or with no name the store's. It is null if there is none.
    fn document(&self, name: &str) -> Result<Value> {
        match fs::read(self.path.join(name).join(DOCUMENT)) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(format_error),
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                Ok(Value::Null)
            }
            Err(error) => Err(io_error(error)),
        }
    }

    fn publish(&self, name: &str, document: &Value) -> Result<()> {
        let path = self.path.join(name).join(DOCUMENT);
        replace_file(&path, |file| writeln!(file, "{document:#}")).map_err(io_error)
    }

    /// How many records the stored document of `node` counts, if it is otherwise as expected.
    fn length(&self, node: &Node) -> Result<u64> {
        let found = self.document(&node.name)?;
        let length = found["shape"][0].as_u64().filter(|&length| found == node.with(length));
        length.ok_or_else(|| format_error(ANOTHER_LAYOUT))
    }

    /// The array of `node` as it is once it has `record`, and the part that is this `slab` of that record, or of all of it.
    fn part(
        &self,
        node: &Node,
        record: u64,
        slab: Vec<Range<usize>>,
    ) -> Result<(Array, ArraySubset)> {
        let storage = Arc::new(FilesystemStore::new(&self.path).map_err(io_error)?);
        let metadata = serde_json::from_value(node.with(record + 1)).map_err(format_error)?;
        let array = Array::new_with_metadata(storage, &format!("/{}", node.name), metadata);
        let time = node.has_records.then_some(record as usize..record as usize + 1);
        Ok((array.map_err(format_error)?, subset(time.into_iter().chain(slab))))
    }

    fn write(&self, node: &Node, record: u64, slab: Vec<Range<usize>>, bytes: &[u8]) -> Result<()> {
        let (array, part) = self.part(node, record, slab)?;
        on_threads(|| array.store_array_subset(&part, bytes).map_err(io_error))
    }

    fn read(&self, node: &Node, record: u64, slab: Vec<Range<usize>>) -> Result<Vec<u8>> {
        let (array, part) = self.part(node, record, slab)?;
        let bytes = on_threads(|| array.retrieve_array_subset(&part).map_err(format_error))?;
        Ok(bytes.into_fixed().map_err(format_error)?.into_owned())
    }
}

fn is_store(path: &Path) -> bool {
    [DOCUMENT, ".zgroup"].iter().any(|document| path.join(document).is_file())
}

/// A directory in which to make the store that is to replace `path`.
fn scratch_beside(path: &Path) -> Result<tempfile::TempDir> {
    if path.exists()
        && !is_store(path)
        && !fs::read_dir(path).is_ok_and(|mut all| all.next().is_none())
    {
        fail!(
            Io,
            "is not a Zarr store, so it is not replaced. Remove it first, or choose another path."
        );
    }
    tempfile::Builder::new()
        .prefix(".fusile-")
        .tempdir_in(path.parent().unwrap_or(path))
        .map_err(io_error)
}

/// Puts the store `new` at `path`. A directory that has entries cannot be renamed over, so the two change places: in one
/// step, unless the file system cannot do that.
fn swap_in(new: &Path, path: &Path) -> io::Result<()> {
    if !is_store(path) {
        return fs::rename(new, path);
    }
    renameat_with(CWD, new, CWD, path, RenameFlags::EXCHANGE).or_else(|_| {
        let old = new.with_file_name("old");
        fs::rename(path, &old)?;
        fs::rename(new, path).inspect_err(|_| drop(fs::rename(&old, path)))
    })
}

/// Removes from the `directory` of a store or an array the chunks of all records from `count` on, and
/// any document that a killed process was about to publish.
fn sweep(directory: &Path, count: u64) -> io::Result<()> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut stale = entries(directory)?;
    stale.retain(|path| name(path).starts_with(".fusile-"));
    let chunks = entries(&directory.join("c")).unwrap_or_default();
    stale.extend(
        chunks.into_iter().filter(|x| name(x).parse().is_ok_and(|record: u64| record >= count)),
    );
    stale
        .into_iter()
        .try_for_each(|x| if x.is_dir() { fs::remove_dir_all(x) } else { fs::remove_file(x) })
}

fn entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect()
}
