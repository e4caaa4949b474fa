//! Files that outlast the process, and that other processes may be reading.

mod replace;
mod shelf;

pub use replace::{replace_file, replace_through};
pub use shelf::{hash, kept_or_made};

use std::path::{Path, PathBuf};
use std::{fs, io};

/// The path in an environment variable, unless that is unset or empty.
pub fn named_by(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

pub fn cache_directory() -> Option<PathBuf> {
    let caches = || named_by("XDG_CACHE_HOME").or_else(|| Some(named_by("HOME")?.join(".cache")));
    named_by("FUSILE_CACHE_DIR").or_else(|| Some(caches()?.join("fusile")))
}

/// Writes a file, and its folder if need be, so that nobody sees a part of it.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(path.with_file_name(""))?;
    replace_file(path, |file| file.write_all(bytes))
}
