//! Shared libraries.

use libloading::Library;
use libloading::os::unix;
use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// Opens a library, with its symbols kept from other libraries. With `only_if_loaded`, it fails
/// unless the process has that library already.
///
/// # Safety
/// The library's initialisers are harmless.
pub unsafe fn open(path: &Path, only_if_loaded: bool) -> Result<Library, libloading::Error> {
    let loading = if only_if_loaded { libc::RTLD_NOLOAD } else { 0 };
    // SAFETY: as the caller promises.
    unsafe { unix::Library::open(Some(path), unix::RTLD_NOW | unix::RTLD_LOCAL | loading) }
        .map(Library::from)
}

/// The libraries among `paths` that exist, or why each cannot be loaded. Those that the process has already
/// come first, since two versions of one seldom get on.
///
/// # Safety
/// Their initialisers are harmless.
pub unsafe fn each_of(paths: &[PathBuf]) -> impl Iterator<Item = (&Path, Result<Library, String>)> {
    let attempts =
        [true, false].into_iter().flat_map(|loaded| paths.iter().map(move |x| (x, loaded)));
    attempts.filter_map(|(path, only_if_loaded)| {
        // SAFETY: as the caller promises.
        let outcome = unsafe { open(path, only_if_loaded) }.map_err(|error| reason(&error));
        let is_absent = |why: &String| {
            only_if_loaded || why.starts_with(&format!("{}: cannot open", path.display()))
        };
        (!outcome.as_ref().is_err_and(is_absent)).then_some((&**path, outcome))
    })
}

/// What the loader said.
pub fn reason(error: &libloading::Error) -> String {
    std::error::Error::source(error).unwrap_or(error).to_string()
}

/// The folders that hold an interpreter's packages, some of which bring libraries.
pub static PACKAGES: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// What lies in `folder` and has a name with this `prefix`, the last in order first.
pub fn starting_with(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    let mut paths: Vec<PathBuf> = named.map(|entry| entry.path()).collect();
    paths.sort_by_key(|path| std::cmp::Reverse((path.as_os_str().len(), path.clone())));
    paths
}

/// The name by which the program or extension module that holds this code was loaded.
pub fn own_name() -> Option<&'static Path> {
    // SAFETY: `dladdr` fills in a plain struct, whose name lives as long as this code does.
    let name = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_known =
            libc::dladdr(own_name as *const _, &mut found) != 0 && !found.dli_fname.is_null();
        is_known.then(|| CStr::from_ptr(found.dli_fname))?
    };
    name.to_str().ok().map(Path::new)
}

/// What the function with this `name` returns, if the process has it. It must take nothing, and give an `int`.
#[cfg(feature = "mpi")]
pub fn ask_process(name: &str) -> Option<i32> {
    let process = libloading::os::unix::Library::this();
    // SAFETY: the callers name only such functions, which have no effect.
    unsafe { process.get::<unsafe extern "C" fn() -> i32>(name).ok().map(|function| function()) }
}
