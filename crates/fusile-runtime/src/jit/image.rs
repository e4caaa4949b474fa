//! Compiles a kernel to what CUDA or HIP loads, and finds out what that takes of a GPU.

use super::codegen::Output;
use super::{Processor, generate, identity, locate, with_engine};
use crate::{Error, disk};
use fusile_compiler::{Target, Usage, Vendor, llvm};
use fusile_ir::kernel::Kernel;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Compiles a verified kernel for a `target` that has a vendor, to PTX with no NUL at its end, or
/// to a linked code object.
pub fn assemble(kernel: &Kernel, target: Target) -> Result<Vec<u8>, Error> {
    assemble_text(&llvm::gpu_module(kernel, target), target)
}

/// Compiles a [module](llvm::gpu_module) for its `target`.
pub fn assemble_text(module: &str, target: Target) -> Result<Vec<u8>, Error> {
    let is_amd = target.vendor() == Some(Vendor::Amd);
    let output = if is_amd { Output::Object } else { Output::Assembly };
    let processor = Processor::Gpu(target);
    disk::kept_or_made(&identity(processor)?, module, || {
        let code = generate(module, processor, output)?;
        let library = with_engine(|engine| Ok(engine.llvm.path.clone()))?;
        if is_amd { link(&code, library.parent().unwrap_or(&library)) } else { Ok(code) }
    })
}

/// That module after LLVM's middle end.
pub fn optimised(module: &str, target: Target) -> Result<String, Error> {
    Ok(String::from_utf8_lossy(&generate(module, Processor::Gpu(target), Output::Module)?)
        .into_owned())
}

/// What `code` takes of a GPU. For PTX only `ptxas` can tell, and there may be none.
pub fn usage(code: &[u8], target: Target) -> Result<Option<Usage>, Error> {
    let usage = if target.vendor() == Some(Vendor::Amd) {
        Usage::of_code_object(code)
    } else {
        let toolkit = std::env::var_os("CUDA_HOME").unwrap_or("/usr/local/cuda".into());
        let candidates = ["ptxas".into(), Path::new(&toolkit).join("bin/ptxas")];
        let flags = ["--verbose", "--gpu-name", target.name()];
        let Some(run) = run("FUSILE_PTXAS", candidates, &flags, code)? else { return Ok(None) };
        Usage::of_ptxas_log(&run.log)
    };
    usage.map(Some).ok_or_else(|| Error::Compiler("a kernel's registers were not reported".into()))
}

/// Links with the first LLD that lies near the LLVM in `folder`, in ROCm, on the path, or in a
/// Rust toolchain.
fn link(object: &[u8], folder: &Path) -> Result<Vec<u8>, Error> {
    let in_toolchain = |folder: PathBuf| {
        let targets = folder.join("rustlib").read_dir().into_iter().flatten().flatten();
        targets.map(|entry| entry.path().join("bin/rust-lld"))
    };
    let rocm = std::env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into());
    let near = ["rust-lld", "../bin/ld.lld"].map(|name| folder.join(name));
    let candidates = (in_toolchain(folder.into()).chain(near))
        .filter(|path| path.is_absolute() && path.is_file())
        .chain([Path::new(&rocm).join("llvm/bin/ld.lld"), "ld.lld".into()])
        .chain(locate::toolchains().flat_map(in_toolchain).filter(|path| path.is_file()));
    // Otherwise a misspelt intrinsic would link.
    let flags = ["-flavor", "gnu", "-shared", "--no-undefined"];
    let linked = run("FUSILE_LLD", candidates, &flags, object)?.map(|run| run.output);
    linked.ok_or_else(|| {
        Error::Device(
            "code for AMD's GPUs needs LLVM's linker, and there is none beside LLVM, in ROCm, on \
             the path or in Rust's toolchain. Install one (rustup's toolchain has it, as does \
             Debian's lld), or set FUSILE_LLD to its path."
                .into(),
        )
    })
}

/// What a tool made, and what it said.
struct Run {
    output: Vec<u8>,
    log: String,
}

/// Runs the tool that `variable` names on `input`, or else the first of `candidates` that exists.
fn run(
    variable: &str,
    candidates: impl IntoIterator<Item = PathBuf>,
    flags: &[&str],
    input: &[u8],
) -> Result<Option<Run>, Error> {
    let no_room = |error| Error::Device(format!("cannot use a temporary file: {error}"));
    let folder = tempfile::tempdir().map_err(no_room)?;
    let [source, product] = ["input", "output"].map(|name| folder.path().join(name));
    std::fs::write(&source, input).map_err(no_room)?;

    let named = std::env::var_os(variable).filter(|named| !named.is_empty()).map(PathBuf::from);
    for tool in named.clone().into_iter().chain(candidates) {
        let (name, mut command) = (tool.display(), Command::new(&tool));
        let outcome = match command.args(flags).arg(&source).arg("-o").arg(&product).output() {
            Ok(outcome) => outcome,
            Err(error) if error.kind() == ErrorKind::NotFound && named.is_none() => continue,
            Err(error) => {
                let remedy = format!("Set {variable} to one that works");
                return Err(Error::Device(format!("cannot run {name}: {error}. {remedy}.")));
            }
        };
        let log = String::from_utf8_lossy(&outcome.stderr).into_owned();
        if !outcome.status.success() {
            return Err(Error::Compiler(format!("{name} says: {log}")));
        }
        return Ok(Some(Run { output: std::fs::read(&product).map_err(no_room)?, log }));
    }
    Ok(None)
}
