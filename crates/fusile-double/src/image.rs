//! Checks what a driver is asked to load.

use std::ffi::{CStr, c_void};
use std::process::Command;

/// NVIDIA's assembler must accept the PTX for `chip`, as a driver's would.
///
/// # Safety
/// `image` is a string.
pub unsafe fn ptx<'a>(image: *const c_void, chip: &str) -> Result<&'a [u8], String> {
    // SAFETY: by the contract above.
    let text = unsafe { CStr::from_ptr(image.cast()) }.to_bytes();
    let folder = tempfile::tempdir().unwrap();
    let [source, product] = ["kernel.ptx", "kernel.cubin"].map(|name| folder.path().join(name));
    std::fs::write(&source, text).unwrap();
    let mut ptxas = Command::new(std::env::var_os("FUSILE_PTXAS").unwrap_or("ptxas".into()));
    ptxas.args(["--gpu-name", chip]).arg(source).arg("-o").arg(product);
    let run =
        ptxas.output().map_err(|error| format!("cannot run ptxas ({error}): set FUSILE_PTXAS"))?;
    if run.status.success() { Ok(text) } else { Err(String::from_utf8_lossy(&run.stderr).into()) }
}

/// It must be a linked code object for `chip`, that runs whatever features the card has.
///
/// # Safety
/// `image` is a whole ELF file, or at least as long as the header of one.
pub unsafe fn code_object<'a>(image: *const c_void, chip: &str) -> Result<&'a [u8], String> {
    const SHARED_OBJECT: u16 = 3;
    const AMDGPU: u16 = 224;
    /// The HSA ABI, and the number that stands for version 5 of its code objects.
    const ABI: [u8; 2] = [64, 3];
    const ANY_XNACK_OR_ECC: u32 = 0x500;

    // SAFETY: by the contract above.
    let header = unsafe { image.cast::<[u8; 64]>().read() };
    let field = |at: usize, bytes: usize| {
        header[at..at + bytes].iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
    };
    let machine = match chip {
        "gfx908" => 0x30,
        "gfx90a" => 0x3f,
        "gfx942" => 0x4c,
        _ => return Err(format!("the double runs nothing on {chip}")),
    };
    let found = (
        &header[..4],
        &header[7..9],
        field(16, 2) as u16,
        field(18, 2) as u16,
        field(48, 4) as u32,
    );
    let wanted = (&b"\x7fELF"[..], &ABI[..], SHARED_OBJECT, AMDGPU, machine | ANY_XNACK_OR_ECC);
    if found != wanted {
        return Err(format!("a code object for {chip} has the header {wanted:x?}, not {found:x?}"));
    }
    // SAFETY: the table of sections comes last in the file.
    let object = unsafe {
        std::slice::from_raw_parts(image.cast(), field(40, 8) + field(58, 2) * field(60, 2))
    };
    let descriptor = format!("{}.kd\0", fusile_compiler::llvm::ENTRY);
    let has_kernel = object.windows(descriptor.len()).any(|bytes| bytes == descriptor.as_bytes());
    if has_kernel { Ok(object) } else { Err("the code object has no kernel descriptor".into()) }
}
