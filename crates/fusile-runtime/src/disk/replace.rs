//! Writes a file so that a failure leaves what was there before.

use crate::os::files;
use crate::os::signals::{self, Deferral};
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Has `write` fill a new file beside `path`, then renames that into place.
///
/// A symbolic link is followed, an existing file keeps its permissions and, where the system allows,
/// its owner, and a read-only one is refused. Pipes, devices and open descriptors cannot be replaced,
/// so they are written directly.
pub fn replace_file<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    replace_through(path, |file, replaces| {
        fill(file, write)?;
        // The old contents must not go before the new are safe.
        Ok(if replaces { file.sync_data() } else { Ok(()) }?)
    })
}

/// [`replace_file`], for a writer that needs the file itself. It is told whether that replaces another.
pub fn replace_through<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&File, bool) -> Result<(), E>,
) -> Result<(), E> {
    let existing = fs::metadata(path).ok();
    let target = follow_links(path)?;
    let Some(target) = target.filter(|_| existing.as_ref().is_none_or(|old| old.is_file())) else {
        return write(&OpenOptions::new().append(true).open(path)?, false);
    };
    if let Some(old) = &existing {
        // A rename asks only the folder's permission, and the superuser can open any file.
        if old.permissions().readonly() {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only").into());
        }
        OpenOptions::new().append(true).open(&target)?;
    }
    // Declared first, so that it ends after the temporary file has been renamed or removed.
    let _deferral = Deferral::begin()?;
    let temporary = create_beside(&target, existing.as_ref())?;
    write(temporary.as_file(), existing.is_some())?;
    temporary.persist(&target).map_err(io::Error::from)?;
    Ok(())
}

fn fill<E: From<io::Error>>(
    file: &File,
    write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    let mut sink = BufWriter::new(Interruptible(file));
    write(&mut sink)?;
    Ok(sink.flush()?)
}

/// Writes in pieces, so that a deferred signal soon stops a long write.
struct Interruptible<'a>(&'a File);

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const PIECE_BYTES: usize = 8 << 20;
        signals::check()?;
        self.0.write(&bytes[..bytes.len().min(PIECE_BYTES)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Where `path` leads, whether or not a file is there; `None` if it names an open descriptor.
fn follow_links(path: &Path) -> io::Result<Option<PathBuf>> {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        if path.starts_with("/dev/fd") || path.starts_with("/proc/self/fd") {
            return Ok(None);
        }
        match fs::read_link(&path) {
            Ok(link) => path = path.with_file_name("").join(link),
            Err(_) => return Ok(Some(path)),
        }
    }
    Err(io::Error::other("its symbolic links go round in a loop"))
}

/// A file that is removed when it is dropped, with the owner and permissions of the `old` one.
fn create_beside(target: &Path, old: Option<&Metadata>) -> io::Result<NamedTempFile> {
    // Nobody else may open the replacement before it has the old file's permissions.
    let create = |path: &Path| files::create(path, old.is_some());
    let folder = target.with_file_name("");
    let temporary =
        tempfile::Builder::new().prefix(".fusile-").suffix(".tmp").make_in(folder, create)?;
    old.into_iter().try_for_each(|old| files::inherit(temporary.as_file(), old))?;
    Ok(temporary)
}
