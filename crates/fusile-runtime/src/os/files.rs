//! The owners and permissions of files.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

/// Creates a file that does not exist yet. If it `is_private`, only its owner can open it.
pub fn create(path: &Path, is_private: bool) -> io::Result<File> {
    let mode = if is_private { 0o600 } else { 0o666 };
    OpenOptions::new().write(true).create_new(true).mode(mode).open(path)
}

/// Gives `file` the permissions of the `old` one, and its group and owner where that is allowed.
pub fn inherit(file: &File, old: &Metadata) -> io::Result<()> {
    // Two calls, since a member of the group can keep the group but not the owner.
    let _ = fchown(file, None, Some(old.gid()));
    let _ = fchown(file, Some(old.uid()), None);
    file.set_permissions(old.permissions())
}
