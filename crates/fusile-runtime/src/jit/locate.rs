//! Finds an LLVM on this machine, so that building Fusile needs nothing but cargo.

use super::api::Api;
use crate::Error;
use libloading::Library;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The first that reads `splat` constants.
const OLDEST: u32 = 18;

/// System libraries are tried by name from this version down.
const NEWEST: u32 = 30;

/// Where `scripts/wheel` puts one, from the extension module.
const IN_WHEEL: &str = "_llvm/lib";

pub struct Llvm {
    pub api: Api,
    pub library: &'static Library,
    pub version: String,
    pub path: PathBuf,
}

pub fn locate() -> Result<Llvm, Error> {
    if let Some(named) = std::env::var_os("FUSILE_LLVM").filter(|named| !named.is_empty()) {
        let named = PathBuf::from(named);
        let path = [named.clone(), named.join("lib")]
            .iter()
            .find_map(|folder| library_in(folder))
            .unwrap_or(named);
        return open(&path).map_err(|reason| {
            Error::Device(format!("FUSILE_LLVM names {}, but {reason}. Point it at libLLVM {OLDEST} or newer, or unset it.", path.display()))
        });
    }
    let own = own_folder();
    let in_wheel = own.as_ref().map(|own| own.join(IN_WHEEL)).filter(|folder| folder.is_dir());
    let mut looked = Vec::new();
    for folder in in_wheel.into_iter().chain(own).chain(toolchains()) {
        match library_in(&folder).map(|path| open(&path)) {
            Some(Ok(llvm)) => return Ok(llvm),
            Some(Err(reason)) => looked.push(format!("{} ({reason})", folder.display())),
            None => looked.push(folder.display().to_string()),
        }
    }
    looked.dedup();
    system_names().find_map(|name| open(Path::new(&name)).ok()).ok_or_else(|| {
        Error::Device(format!(
            "compiling needs LLVM {OLDEST} or newer, and there is none in {} or among the system's libraries. \
             Install one (rustup's Linux toolchain has it, as do Debian's libllvm19 and Homebrew's llvm), \
             or set FUSILE_LLVM to its path.",
            looked.join(", ")
        ))
    })
}

fn open(path: &Path) -> Result<Llvm, String> {
    // SAFETY: the file is named as an LLVM, whose initialisers are harmless. Its symbols stay local.
    let library = unsafe { Library::new(path) }.map_err(|error| {
        format!("it cannot be loaded: {}", std::error::Error::source(&error).unwrap_or(&error))
    })?;
    // LLVM cannot be unloaded safely.
    let library = Box::leak(Box::new(library));
    let [mut major, mut minor, mut patch] = [0; 3];
    // SAFETY: a library that has all of these names is an LLVM.
    let api = unsafe { Api::find(library) }?;
    // SAFETY: it writes three numbers.
    unsafe { (api.LLVMGetVersion)(&mut major, &mut minor, &mut patch) };
    let version = format!("{major}.{minor}.{patch}");
    if major < OLDEST {
        return Err(format!("it is version {version}"));
    }
    Ok(Llvm { api, library, version, path: path.into() })
}

/// The largest is the real one: a linker script or a link may lie beside it.
fn library_in(folder: &Path) -> Option<PathBuf> {
    let is_llvm = |name: &str| {
        name.starts_with("libLLVM") && (name.contains(".so") || name.ends_with(".dylib"))
    };
    let files = folder
        .read_dir()
        .ok()?
        .flatten()
        .filter(|entry| entry.file_name().to_str().is_some_and(is_llvm));
    files.map(|entry| entry.path()).max_by_key(|path| path.metadata().map_or(0, |file| file.len()))
}

/// Where the program or extension module that holds this code is.
fn own_folder() -> Option<PathBuf> {
    // A program's own name is whatever it was started by, which must not lead into the working folder.
    let path = crate::os::libraries::own_name()?;
    let path = if path.is_absolute() { path.into() } else { std::env::current_exe().ok()? };
    path.parent().map(Path::to_path_buf)
}

/// The libraries' folders of the Rust toolchain that built this, and of the one on the path.
pub fn toolchains() -> impl Iterator<Item = PathBuf> {
    let built_by = option_env!("FUSILE_BUILD_SYSROOT").map(|root| Path::new(root).join("lib"));
    built_by.into_iter().chain(std::iter::once_with(sysroot).flatten())
}

fn sysroot() -> Option<PathBuf> {
    let output = Command::new("rustc")
        .args(["--print", "sysroot"])
        .output()
        .ok()
        .filter(|x| x.status.success())?;
    Some(Path::new(std::str::from_utf8(&output.stdout).ok()?.trim()).join("lib"))
}

fn system_names() -> impl Iterator<Item = String> {
    let versioned = (OLDEST..=NEWEST)
        .rev()
        .flat_map(|n| [format!("libLLVM.so.{n}.1"), format!("libLLVM-{n}.so")]);
    let plain = [
        "libLLVM.so",
        "/opt/homebrew/opt/llvm/lib/libLLVM.dylib",
        "/usr/local/opt/llvm/lib/libLLVM.dylib",
    ];
    versioned.chain(plain.map(String::from))
}
