//! Runs a kernel's AArch64 code under QEMU, in the interpreter's place.
//!
//! The kernel is linked to a small runner and nothing else, so a call to the C library is an error. The
//! runner maps a file that holds the launch's memory, forbids the pages between buffers, and calls it.

use fusile::internal::testing::{Fence, Foreign, Session};
use fusile_compiler::llvm;
use fusile_ir::kernel::{Binding, Kernel};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fs::{self, File};
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use tempfile::TempDir;

/// Where the file is mapped.
const BASE: usize = 1 << 33;
const PAGE: usize = 4096;

/// The file starts with the addresses of the argument block and the scratch memory, the first unit,
/// the one after the last, and the addresses of the forbidden pages, up to a zero.
fn runner() -> String {
    // `mov x8, x6; svc 0; ret`, since the runtime does not set up LLVM's assembler.
    let system_call = [0xaa06_03e8_u32, 0xd400_0001, 0xd65f_03c0].map(|x| format!("i32 {x}"));
    let system_call = system_call.join(", ");
    let (lseek, mmap, mprotect, exit, shared_and_fixed) = (62, 222, 226, 93, 0x11);
    format!(
        "define i64 @system(i64, i64, i64, i64, i64, i64, i64) naked noinline
    prologue [3 x i32] [{system_call}] {{
  unreachable
}}
declare void @kernel(ptr, ptr, i64, i64)
define void @_start() {{
entry:
  %len = call i64 @system(i64 0, i64 0, i64 2, i64 0, i64 0, i64 0, i64 {lseek})
  %at = call i64 @system(i64 {BASE}, i64 %len, i64 3, i64 {shared_and_fixed}, i64 0, i64 0, i64 {mmap})
  %file = inttoptr i64 %at to ptr
  br label %test
test:
  %word = phi i64 [4, %entry], [%next, %forbid]
  %failed = phi i64 [0, %entry], [%has_failed, %forbid]
  %place = getelementptr i64, ptr %file, i64 %word
  %page = load i64, ptr %place
  %is_done = icmp eq i64 %page, 0
  br i1 %is_done, label %run, label %forbid
forbid:
  %status = call i64 @system(i64 %page, i64 {PAGE}, i64 0, i64 0, i64 0, i64 0, i64 {mprotect})
  %has_failed = or i64 %failed, %status
  %next = add i64 %word, 1
  br label %test
run:
  %launch = load {{ptr, ptr, i64, i64}}, ptr %file
  %arguments = extractvalue {{ptr, ptr, i64, i64}} %launch, 0
  %scratch = extractvalue {{ptr, ptr, i64, i64}} %launch, 1
  %first = extractvalue {{ptr, ptr, i64, i64}} %launch, 2
  %end = extractvalue {{ptr, ptr, i64, i64}} %launch, 3
  call void @kernel(ptr %arguments, ptr %scratch, i64 %first, i64 %end)
  call i64 @system(i64 %failed, i64 0, i64 0, i64 0, i64 0, i64 0, i64 {exit})
  unreachable
}}
"
    )
}

struct Emulator {
    machine: Foreign,
    folder: TempDir,
    programs: HashMap<Kernel, PathBuf>,
}

thread_local! {
    static EMULATOR: RefCell<Option<Emulator>> = const { RefCell::new(None) };
}

/// Chooses whose code this thread will [`emulate`].
pub fn start(machine: Foreign) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("runner.o"), machine.object(&runner()).unwrap()).unwrap();
    EMULATOR.set(Some(Emulator { machine, folder, programs: HashMap::new() }));
}

/// How many different kernels have run since the [`start`].
pub fn kernels_run() -> usize {
    EMULATOR.with_borrow(|emulator| emulator.as_ref().map_or(0, |x| x.programs.len()))
}

fn run(command: &mut Command) -> Result<(), String> {
    let output = command.output().map_err(|x| format!("{command:?}: {x}. See scripts/test."))?;
    let said = String::from_utf8_lossy(&output.stderr);
    output.status.success().then_some(()).ok_or(format!("{command:?}: {}: {said}", output.status))
}

impl Emulator {
    fn program(&mut self, kernel: &Kernel) -> Result<PathBuf, String> {
        static LINKER: LazyLock<PathBuf> = LazyLock::new(|| {
            let output = Command::new("rustc").args(["--print", "target-libdir"]).output().unwrap();
            PathBuf::from(String::from_utf8(output.stdout).unwrap().trim()).join("../bin/rust-lld")
        });
        if !self.programs.contains_key(kernel) {
            let object = self.machine.object(&llvm::print(kernel, "kernel", &self.machine.cpu));
            let (folder, name) = (self.folder.path(), self.programs.len().to_string());
            fs::write(folder.join("kernel.o"), object.map_err(|x| x.to_string())?).unwrap();
            let flags = ["-flavor", "gnu", "--threads=1", "runner.o", "kernel.o", "-o", &name];
            run(Command::new(&*LINKER).args(flags).current_dir(folder))?;
            self.programs.insert(kernel.clone(), folder.join(name));
        }
        Ok(self.programs[kernel].clone())
    }
}

/// The file that the runner maps.
struct Image {
    bytes: Vec<u8>,
    forbidden: Vec<usize>,
}

impl Image {
    fn forbid_a_page(&mut self) {
        self.forbidden.push(BASE + self.bytes.len());
        self.bytes.resize(self.bytes.len() + PAGE, 0);
    }

    /// Adds `bytes` as near to a forbidden page as they can be, `lead` bytes into a cache line.
    fn add(&mut self, bytes: &[u8], lead: usize) -> usize {
        let lines = (lead + bytes.len()).next_multiple_of(64);
        let (first, room) = (self.bytes.len(), lines.next_multiple_of(PAGE));
        let at = first
            + lead
            + if Session::current().config().fence == Some(Fence::After) {
                room - lines
            } else {
                0
            };
        self.bytes.resize(first + room, 0x7b);
        self.bytes[at..][..bytes.len()].copy_from_slice(bytes);
        self.forbid_a_page();
        at
    }
}

fn words(words: impl IntoIterator<Item = usize>) -> Vec<u8> {
    words.into_iter().flat_map(usize::to_le_bytes).collect()
}

/// Does as the interpreter does.
pub fn emulate(
    kernel: &Kernel,
    bindings: &[Binding],
    scratch_bytes: usize,
    units: Range<i64>,
) -> Result<(), String> {
    let mut image = Image { bytes: vec![0; PAGE], forbidden: Vec::new() };
    image.forbid_a_page();
    let mut buffers: Vec<(&[Cell<u8>], usize)> = Vec::new();
    let mut block = Vec::new();
    for &binding in bindings {
        block.push(match binding {
            Binding::Scalar(bits) => bits as usize,
            Binding::Buffer(cells, offset) => {
                let known = buffers.iter().find(|x| std::ptr::eq(x.0, cells)).map(|x| x.1);
                let at = known.unwrap_or_else(|| {
                    let bytes: Vec<u8> = cells.iter().map(Cell::get).collect();
                    let at = image.add(&bytes, cells.as_ptr().addr() % 64);
                    buffers.push((cells, at));
                    at
                });
                (BASE + at).wrapping_add_signed(offset as isize)
            }
        });
    }
    let [block, scratch] = [words(block), vec![0x7b; scratch_bytes]].map(|x| image.add(&x, 0));
    let launch = [BASE + block, BASE + scratch, units.start as usize, units.end as usize];
    let header = words(launch.into_iter().chain(image.forbidden));
    image.bytes[..PAGE][..header.len()].copy_from_slice(&header);

    let after = EMULATOR.with_borrow_mut(|emulator| {
        let emulator = emulator.as_mut().expect("it has been started");
        let (program, path) = (emulator.program(kernel)?, emulator.folder.path().join("memory"));
        fs::write(&path, &image.bytes).unwrap();
        let memory = File::options().read(true).write(true).open(&path).unwrap();
        let qemu = std::env::var_os("FUSILE_QEMU").unwrap_or("qemu-aarch64".into());
        run(Command::new(qemu).args(["-cpu", "max"]).arg(program).stdin(memory))?;
        Ok::<_, String>(fs::read(&path).unwrap())
    })?;
    for (cells, at) in buffers {
        cells.iter().zip(&after[at..]).for_each(|(cell, &byte)| cell.set(byte));
    }
    Ok(())
}
