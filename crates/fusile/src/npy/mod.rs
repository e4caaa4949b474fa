//! NumPy's `.npy` files, and `.npz` archives of them.

mod archive;
mod header;

pub use archive::{Compression, Npz};

use crate::convert::from_bytes;
use crate::device::placed;
use crate::export::{Snapshot, row_major};
use crate::{Array, Error, ErrorKind, Result};
use fusile_ir::AxisOrder;
use fusile_runtime::replace_file;
use header::Header;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

/// Files. A path that cannot be read or written is an everyday event, so these never panic.
impl Array {
    /// Reads a `.npy` file of any version, in C or Fortran order and either byte order.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Io`] if the file cannot be read, and [`ErrorKind::Format`] if it is truncated,
    /// is of another format, or holds a dtype that Fusile lacks.
    pub fn load(path: impl AsRef<Path>) -> Result<Array> {
        let path = path.as_ref();
        let load = || {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            read_array(file, metadata.is_file().then_some(metadata.len()))
        };
        load().map_err(|fault| fault.about("load", path.display()))
    }

    /// Writes a `.npy` file in C order, at exactly this path. A file that is already there is
    /// replaced in one step, so it is left whole if saving fails.
    ///
    /// NumPy has no `bfloat16`. It is written as `ml_dtypes` writes it, with the type string `<V2`.
    ///
    /// ```
    /// use fusile::{Array, array};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("a.npy");
    /// array![[1, 2], [3, 4]].t().save(&path)?;
    /// assert_eq!(Array::load(&path)?, array![[1, 3], [2, 4]]);
    /// # Ok::<(), fusile::Error>(())
    /// ```
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let save = || {
            let elements = row_major(self)?;
            replace_file(path, |file| write_array(file, &elements))
        };
        save().map_err(|fault| fault.about("save", path.display()))
    }
}

/// Reads one array from `source`, which holds no more than `limit` bytes if that is known.
fn read_array(mut source: impl Read, limit: Option<u64>) -> Result<Array, Fault> {
    let (header, header_bytes) = Header::read(&mut source)?;
    let Some(limit) = limit else {
        // Only reading a pipe shows how much it holds.
        let mut data = Vec::new();
        source.take(header.data_bytes().unwrap_or(0) as u64).read_to_end(&mut data)?;
        return read_data(&header, &data[..], data.len() as u64);
    };
    read_data(&header, source, limit.saturating_sub(header_bytes))
}

fn read_data(header: &Header, mut source: impl Read, available: u64) -> Result<Array, Fault> {
    let Header { dtype, ref shape, .. } = *header;
    let Some(needed) = header.data_bytes() else {
        return Err(
            format!("its header claims the shape {shape:?}, too large for any array").into()
        );
    };
    if needed as u64 > available {
        return Err(format!(
            "it is truncated: its header claims {dtype} of shape {shape:?}, which takes {needed} \
             bytes, but only {available} follow"
        )
        .into());
    }
    let order = if header.fortran_order { AxisOrder::column_major } else { AxisOrder::row_major };
    Ok(placed(from_bytes("load", dtype, shape, order(shape.len()), |bytes| {
        source.read_exact(bytes).map_err(|error| Fault::while_reading(error, "data").0)?;
        if header.swapped {
            bytes.chunks_exact_mut(dtype.real().size()).for_each(<[u8]>::reverse);
        }
        Ok(())
    }))?)
}

/// Writes `elements`, which are dense in row-major order.
fn write_array(sink: &mut dyn Write, elements: &Snapshot) -> Result<(), Fault> {
    let shape = elements.shape.to_vec();
    let header = Header { dtype: elements.dtype, swapped: false, fortran_order: false, shape };
    sink.write_all(&header.to_bytes())?;
    Ok(sink.write_all(elements.bytes())?)
}

/// An error that does not yet name its file. Plain text is a fault in the file's format.
struct Fault(Error);

impl Fault {
    fn io(cause: impl Display) -> Fault {
        Fault(Error::new(ErrorKind::Io, cause))
    }

    fn while_reading(error: io::Error, part: &str) -> Fault {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                format!("it is truncated: it ends inside its {part}").into()
            }
            io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => {
                format!("its {part} is damaged: {error}").into()
            }
            _ => error.into(),
        }
    }

    fn about(self, verb: &str, file: impl Display) -> Error {
        Error::new(self.0.kind(), format_args!("cannot {verb} {file}: {}", self.0))
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault(error)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        match error.kind() {
            io::ErrorKind::OutOfMemory => Fault(Error::new(ErrorKind::Memory, error)),
            _ => Fault::io(error),
        }
    }
}

impl From<String> for Fault {
    fn from(cause: String) -> Fault {
        Fault(Error::new(ErrorKind::Format, cause))
    }
}
