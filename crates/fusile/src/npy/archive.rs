//! `.npz` archives: zip files of `.npy` files.

use super::{Fault, read_array, write_array};
use crate::export::row_major;
use crate::{Array, Result, try_eval};
use fusile_runtime::replace_file;
use std::borrow::Borrow;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

/// An open `.npz` archive of named arrays, each of which is read when it is asked for.
///
/// ```
/// use fusile::{Compression, Npz, array};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("data.npz");
/// let x = array![1.0, 2.0];
/// Npz::save(&path, &[("x", &x), ("y", &(&x * 2))], Compression::Deflated)?;
///
/// let mut archive = Npz::open(&path)?;
/// assert_eq!(archive.names().collect::<Vec<_>>(), ["x", "y"]);
/// assert_eq!(archive.load("y")?, array![2.0, 4.0]);
/// # Ok::<(), fusile::Error>(())
/// ```
#[derive(Debug)]
pub struct Npz {
    path: PathBuf,
    file_bytes: u64,
    zip: ZipArchive<BufReader<File>>,
    /// Each member's name, without `.npy`, and its place in the zip file.
    members: Vec<(String, usize)>,
}

/// How the members of an [`Npz`] are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// As they are, like `numpy.savez`.
    Stored,
    /// Compressed, like `numpy.savez_compressed`.
    Deflated,
}

/// Deflate cannot shrink anything by more.
const GREATEST_RATIO: u64 = 1032;

impl Npz {
    /// Opens an archive and reads its list of members.
    pub fn open(path: impl AsRef<Path>) -> Result<Npz> {
        let path = path.as_ref();
        let open = || -> Result<Npz, Fault> {
            let file = File::open(path)?;
            let file_bytes = file.metadata()?.len();
            let zip = ZipArchive::new(BufReader::new(file))?;
            let mut members = Vec::new();
            for (place, name) in zip.file_names().enumerate() {
                let name = name?;
                if !name.ends_with('/') {
                    members.push((name.strip_suffix(".npy").unwrap_or(&name).to_owned(), place));
                }
            }
            Ok(Npz { path: path.into(), file_bytes, zip, members })
        };
        open().map_err(|fault| fault.about("load", path.display()))
    }

    /// The names of its arrays, in the order in which they were saved.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.members.iter().map(|(name, _)| name.as_str())
    }

    /// Reads the array with this name, as [`Array::load`] would, and checks its checksum.
    pub fn load(&mut self, name: &str) -> Result<Array> {
        let path = self.path.display();
        let Some(&(_, place)) = self.members.iter().find(|(member, _)| member == name) else {
            let names: Vec<_> = self.names().collect();
            fail!(Value, "{path} has no array named {name:?}; it has {names:?}");
        };
        let mut load = || -> Result<Array, Fault> {
            let mut member = self.zip.by_index(place)?;
            // The sizes in the directory are claims too.
            let is_stored = member.compression() == CompressionMethod::Stored;
            let packed = member.compressed_size().min(self.file_bytes);
            let room = if is_stored { packed } else { packed.saturating_mul(GREATEST_RATIO) };
            let limit = member.size().min(room);
            let array = read_array(&mut member, Some(limit))?;
            // The checksum is compared at the member's end.
            io::copy(&mut member, &mut io::sink()).map_err(|e| Fault::while_reading(e, "data"))?;
            Ok(array)
        };
        load().map_err(|fault| fault.about("load", format_args!("{name:?} from {path}")))
    }

    /// Computes `arrays` together and writes them to an archive, as [`Array::save`] would write each.
    pub fn save(
        path: impl AsRef<Path>,
        arrays: &[(impl AsRef<str>, impl Borrow<Array>)],
        compression: Compression,
    ) -> Result<()> {
        let path = path.as_ref();
        let (names, arrays): (Vec<&str>, Vec<&Array>) =
            arrays.iter().map(|(name, array)| (name.as_ref(), array.borrow())).unzip();
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
            fail!(Value, "cannot save {}: two arrays are named {name:?}", path.display());
        }
        let options =
            SimpleFileOptions::default().large_file(true).compression_method(match compression {
                Compression::Stored => CompressionMethod::Stored,
                Compression::Deflated => CompressionMethod::Deflated,
            });
        let write = |file: &mut dyn Write| {
            let mut zip = ZipWriter::new_stream(file);
            for (name, array) in names.iter().zip(&arrays) {
                zip.start_file(format!("{name}.npy"), options).map_err(Fault::io)?;
                write_array(&mut zip, &row_major(array)?)?;
            }
            zip.finish().map(drop).map_err(Fault::io)
        };
        let save = || {
            try_eval(&arrays)?;
            replace_file(path, write)
        };
        save().map_err(|fault| fault.about("save", path.display()))
    }
}

impl From<ZipError> for Fault {
    fn from(error: ZipError) -> Fault {
        match error {
            ZipError::Io(error) => Fault::while_reading(error, "zip directory"),
            ZipError::InvalidArchive(_) => {
                format!("it is truncated, or is not a .npz archive ({error})").into()
            }
            _ => error.to_string().into(),
        }
    }
}
