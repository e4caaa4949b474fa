//! Writes a file so that a failure leaves what was there before.

use super::Fault;
use std::fs::{self, File, OpenOptions};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Has `write` fill a new file beside `path`, then renames that into place.
///
/// A symbolic link is followed, an existing file keeps its permissions, and a read-only one is
/// refused. Pipes, devices and open descriptors cannot be replaced, so they are written directly.
pub fn replace_file(
    path: &Path,
    write: impl FnOnce(&mut File) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let existing = fs::metadata(path).ok();
    let target = follow_links(path)?;
    let Some(target) = target.filter(|_| existing.as_ref().is_none_or(|old| old.is_file())) else {
        return write(&mut OpenOptions::new().append(true).open(path)?);
    };
    if existing.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(Fault::io("the file is read-only"));
    }
    let (mut file, temporary) = create_beside(&target)?;
    let outcome = (|| {
        if let Some(old) = &existing {
            file.set_permissions(old.permissions())?;
        }
        write(&mut file)?;
        if existing.is_some() {
            // The old contents must not go before the new are safe.
            file.sync_data()?;
        }
        drop(file);
        Ok(fs::rename(&temporary, &target)?)
    })();
    if outcome.is_err() {
        let _ = fs::remove_file(&temporary);
    }
    outcome
}

/// Where `path` leads, whether or not a file is there; `None` if it names an open descriptor.
fn follow_links(path: &Path) -> Result<Option<PathBuf>, Fault> {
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
    Err(Fault::io("its symbolic links go round in a loop"))
}

fn create_beside(target: &Path) -> Result<(File, PathBuf), Fault> {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    loop {
        let name = format!(".fusile-{}-{}.tmp", std::process::id(), SERIAL.fetch_add(1, Relaxed));
        let path = target.with_file_name(name);
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            outcome => return Ok((outcome?, path)),
        }
    }
}
