//! Compiled kernels, kept for later processes.
//!
//! A file is a checksum, the whole of its key, and the code. Whatever is wrong with it is only a
//! reason to compile again.

use crate::Error;
use rustc_hash::FxBuildHasher;
use std::fs::{self, File};
use std::hash::BuildHasher;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

/// The most bytes of kernels that the folder is left with.
const CAP: u64 = 256 << 20;
/// Tells kernels from the files of others, who may have a folder of the same name.
const EXTENSION: &str = "fusile-kernel";

/// What `make` gives, or once gave, for `module` and the code `generator` so described.
pub fn kept_or_made(
    generator: &str,
    module: &str,
    make: impl FnOnce() -> Result<Vec<u8>, Error>,
) -> Result<Vec<u8>, Error> {
    let Some(folder) = super::cache_directory() else { return make() };
    let shelf = Shelf { folder: folder.join("kernels"), cap: CAP };
    let key = format!("{} {generator}\n{module}\0", env!("CARGO_PKG_VERSION"));
    shelf.get(&key).map_or_else(|| make().inspect(|code| shelf.put(&key, code)), Ok)
}

pub fn hash(bytes: &[u8]) -> u64 {
    FxBuildHasher.hash_one(bytes)
}

struct Shelf {
    folder: PathBuf,
    cap: u64,
}

impl Shelf {
    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{:016x}.{EXTENSION}", hash(key.as_bytes())))
    }

    fn get(&self, key: &str) -> Option<Vec<u8>> {
        let path = self.path(key);
        let file = fs::read(&path).ok()?;
        let (checksum, rest) = file.split_first_chunk()?;
        let image = rest.strip_prefix(key.as_bytes())?;
        let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        (u64::from_le_bytes(*checksum) == hash(rest)).then(|| image.into())
    }

    fn put(&self, key: &str, image: &[u8]) {
        /// What this process has added since it last measured the folder, which it starts by doing.
        static ADDED: AtomicU64 = AtomicU64::new(CAP);
        let rest = [key.as_bytes(), image].concat();
        let _ = super::replace(&self.path(key), &[&hash(&rest).to_le_bytes(), &rest[..]].concat());
        let (added, slack) = (rest.len() as u64, self.cap / 8);
        if ADDED.fetch_add(added, Relaxed) + added >= slack {
            ADDED.store(0, Relaxed);
            self.trim(self.cap - slack);
        }
    }

    /// Removes the kernels that were used longest ago, until only `room` bytes of them are left.
    fn trim(&self, room: u64) {
        let files = self.folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| {
            let path =
                Some(entry.path()).filter(|path| path.extension() == Some(EXTENSION.as_ref()))?;
            let facts = entry.metadata().ok()?;
            Some((facts.modified().ok()?, facts.len(), path))
        });
        let (mut files, mut total): (Vec<_>, u64) = (files.collect(), 0);
        files.sort();
        for (_, bytes, path) in files.iter().rev() {
            total += bytes;
            if total > room {
                let _ = fs::remove_file(path);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn a_damaged_file_is_only_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let shelf = Shelf { folder: folder.path().join("kernels"), cap: CAP };
        shelf.put("key", b"an image");
        assert_eq!(shelf.get("key").unwrap(), b"an image");

        let whole = fs::read(shelf.path("key")).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 4;
            for damaged in [&whole[..at], &flipped] {
                fs::write(shelf.path("key"), damaged).unwrap();
                assert_eq!(shelf.get("key"), None);
            }
        }
        fs::write(shelf.path("another"), whole).unwrap();
        assert_eq!(shelf.get("another"), None);
    }

    #[test]
    fn what_was_used_longest_ago_makes_room() {
        let folder = tempfile::tempdir().unwrap();
        let shelf = Shelf { folder: folder.path().into(), cap: 4000 };
        for (age, key) in [(3, "used"), (2, "unused"), (1, "recent")] {
            shelf.put(key, &[0; 1000]);
            let then = SystemTime::now() - Duration::from_secs(100 * age);
            File::open(shelf.path(key)).unwrap().set_modified(then).unwrap();
        }
        shelf.get("used").unwrap();
        shelf.put("new", &[0; 1000]);
        let kept = ["used", "unused", "recent", "new"].map(|key| shelf.get(key).is_some());
        assert_eq!(kept, [true, false, true, true]);
    }
}
