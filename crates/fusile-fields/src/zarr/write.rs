//! A Zarr store as a format for records.
//!
//! No chunk spans two records, so adding one changes no chunk of another. The length of `time` is the
//! count. It grows only once all else is there, and each document is replaced in one step.

use super::metadata::{self, DOCUMENT};
use super::{Array, on_threads, subset};
use crate::files::layout::{Contents, Layout, Variable};
use crate::files::write::{ANOTHER_LAYOUT, Format, REPLACED};
use crate::files::{format_error, io_error};
use fusile::Result;
use fusile::internal::{Snapshot, replace_file, row_major};
use serde_json::Value;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use zarrs::array_subset::ArraySubset;
use zarrs::filesystem::FilesystemStore;

/// An open store.
pub struct Store {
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
    /// Its shape, with 1 for time.
    shape: Vec<usize>,
    has_records: bool,
}

impl Format for Store {
    fn create(path: &Path, layout: &Layout) -> Result<()> {
        let path =
            fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(io_error)?;
        let is_store = [DOCUMENT, ".zgroup"].iter().any(|document| path.join(document).is_file());
        if path.exists()
            && !is_store
            && !fs::read_dir(&path).is_ok_and(|mut all| all.next().is_none())
        {
            fail!(
                Io,
                "is not a Zarr store, so it is not replaced. Remove it first, or choose another path."
            );
        }
        let beside = path.parent().unwrap_or(&path);
        let scratch =
            tempfile::Builder::new().prefix(".fusile-").tempdir_in(beside).map_err(io_error)?;
        let [new, old] = ["new", "old"].map(|name| scratch.path().join(name));
        fs::create_dir(&new).map_err(io_error)?;
        let store = Store::of(&new, layout)?;
        for (node, variable) in store.nodes.iter().zip(&layout.variables) {
            fs::create_dir(new.join(&node.name)).map_err(io_error)?;
            store.publish(&node.name, &node.empty)?;
            with_fixed_bytes(variable, |bytes| store.write(node, 0, bytes))?;
        }
        store.publish("", &store.group(0))?;
        // A directory that has entries cannot be renamed over.
        if is_store {
            fs::rename(&path, &old).map_err(io_error)?;
        }
        fs::rename(&new, &path).map_err(|error| {
            let _ = fs::rename(&old, &path);
            io_error(error)
        })
    }

    fn open(path: &Path, layout: &Layout) -> Result<Store> {
        let store = Store::of(path, layout)?;
        let count = store.count()?;
        let mut is_same = store.document("")?["attributes"] == store.attributes
            && entries(path).map_err(io_error)?.iter().filter(|x| x.is_dir()).count()
                == store.nodes.len();
        for (node, variable) in store.nodes.iter().zip(&layout.variables) {
            is_same = is_same
                && (!node.has_records || store.length(node)? >= count)
                && (node.has_records || store.document(&node.name)? == node.empty)
                && with_fixed_bytes(variable, |bytes| Ok(store.read(node, 0)? == bytes))?
                    .unwrap_or(true);
        }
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
        let bytes = self.read(self.recorded()[0], record)?;
        Ok(f64::from_le_bytes(bytes.try_into().expect("a record has one time")))
    }

    fn holds(&self, record: u64, values: &[Snapshot]) -> Result<bool> {
        for (node, values) in self.recorded()[1..].iter().zip(values) {
            if self.read(node, record)? != values.bytes() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn push(&mut self, record: u64, time: f64, values: &[Snapshot]) -> Result<()> {
        let (nodes, time) = (self.recorded(), time.to_le_bytes());
        let all = [&time[..]].into_iter().chain(values.iter().map(Snapshot::bytes));
        let written = (|| {
            nodes.iter().zip(all).try_for_each(|(node, bytes)| self.write(node, record, bytes))?;
            nodes
                .iter()
                .rev()
                .try_for_each(|node| self.publish(&node.name, &node.with(record + 1)))?;
            self.publish("", &self.group(record + 1))
        })();
        written.inspect_err(|_| drop(self.truncate(record)))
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
            let (empty, shape) = (metadata::of_array(layout, variable), layout.shape(variable));
            Ok(Node { name, empty, shape, has_records: variable.has_records() })
        };
        Ok(Store {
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

    /// The array of `node` as it is once it has `record`, and the part that is that record or all of it.
    fn part(&self, node: &Node, record: u64) -> Result<(Array, ArraySubset)> {
        let storage = Arc::new(FilesystemStore::new(&self.path).map_err(io_error)?);
        let metadata = serde_json::from_value(node.with(record + 1)).map_err(format_error)?;
        let array = Array::new_with_metadata(storage, &format!("/{}", node.name), metadata);
        let mut slab = Vec::from_iter(node.shape.iter().map(|&len| 0..len));
        if node.has_records {
            slab[0] = record as usize..record as usize + 1;
        }
        Ok((array.map_err(format_error)?, subset(slab)))
    }

    fn write(&self, node: &Node, record: u64, bytes: &[u8]) -> Result<()> {
        let (array, part) = self.part(node, record)?;
        on_threads(|| array.store_array_subset(&part, bytes).map_err(io_error))
    }

    fn read(&self, node: &Node, record: u64) -> Result<Vec<u8>> {
        let (array, part) = self.part(node, record)?;
        let bytes = on_threads(|| array.retrieve_array_subset(&part).map_err(format_error))?;
        Ok(bytes.into_fixed().map_err(format_error)?.into_owned())
    }
}

/// What `work` makes of the bytes of `variable`, unless that has records.
fn with_fixed_bytes<T>(
    variable: &Variable,
    work: impl FnOnce(&[u8]) -> Result<T>,
) -> Result<Option<T>> {
    match &variable.contents {
        Contents::Coordinates(values) => work(zarrs::array::transmute_to_bytes(values)).map(Some),
        Contents::Fixed(values) => work(row_major(values)?.bytes()).map(Some),
        Contents::Records => Ok(None),
    }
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
