//! Shared libraries.

use libloading::Library;
use libloading::os::unix;
use std::ffi::CStr;
use std::path::Path;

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
