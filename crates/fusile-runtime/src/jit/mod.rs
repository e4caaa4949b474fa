//! Compiles kernels to machine code in this process, with an LLVM that is loaded on first need.

mod api;
mod codegen;
mod foreign;
mod image;
mod link;
mod locate;

pub use codegen::Foreign;
pub use image::{assemble, assemble_text, optimised, usage};

use crate::os::pages::Pages;
use crate::{Error, disk, host, lock, require_room};
use api::{Api, Ref};
use codegen::{Generator, Output};
use fusile_compiler::{Cpu, Target, llvm};
use fusile_ir::kernel::Kernel;
use locate::Llvm;
use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

/// A kernel's entry: the argument block, scratch memory, the first unit and the one after the last.
pub type Entry = unsafe extern "C" fn(*const u64, *mut u8, i64, i64);

/// Machine code, which is unmapped on drop.
pub struct Code {
    /// It may be called while this lives.
    pub entry: Entry,
    home: Home,
}

enum Home {
    Pages(#[expect(dead_code, reason = "it acts when dropped")] Pages),
    /// LLVM's JIT has it, under this tracker.
    Jit(Ref),
}

// SAFETY: the tracker is touched only under the engine's lock, and the code is immutable.
unsafe impl Send for Code {}
// SAFETY: as above.
unsafe impl Sync for Code {}

#[derive(Clone, Copy, PartialEq)]
enum Processor {
    Cpu(Cpu),
    /// The same, after LLVM's middle end.
    Optimised(Cpu),
    /// Any processor of the class, with nothing more that this one may have.
    Class(Cpu),
    Foreign(Foreign),
    Gpu(Target),
}

/// What a kernel is called until it is loaded. It has the length of the names that replace it.
const UNNAMED: &str = "kernel_with_no_name_yet";

/// LLVM ends the process if it runs out of memory, so it is given work only when so many bytes are free.
const ROOM_TO_START: usize = 224 << 20;
const ROOM_TO_WORK: usize = 24 << 20;
const ROOM_FOR_EACH_BYTE_OF_TEXT: usize = 80;

struct Engine {
    llvm: &'static Llvm,
    /// Those that no thread is using.
    generators: Vec<(Processor, Generator)>,
    jit: Ref,
    kernels_named: u64,
}

// SAFETY: LLVM's objects may move between threads, and `ENGINE` lets one at a time use or borrow them.
unsafe impl Send for Engine {}

static ENGINE: Mutex<Option<Engine>> = Mutex::new(None);

/// Why there is no LLVM that works, once that has been found.
static ABSENCE: OnceLock<Error> = OnceLock::new();

/// Why there is no LLVM that works, if there is none. It is looked for if it has not been.
pub fn absence() -> Option<&'static Error> {
    with_engine(|_| Ok(())).err().and(ABSENCE.get())
}

fn with_engine<T>(work: impl FnOnce(&mut Engine) -> Result<T, String>) -> Result<T, Error> {
    let mut engine = lock(&ENGINE);
    require_room(1, if engine.is_some() { ROOM_TO_WORK } else { ROOM_TO_START })?;
    let engine = match &mut *engine {
        Some(engine) => engine,
        absent => {
            ABSENCE.get().cloned().map_or(Ok(()), Err)?;
            absent.insert(Engine::start().inspect_err(|error| _ = ABSENCE.set(error.clone()))?)
        }
    };
    work(engine).map_err(Error::Compiler)
}

/// Compiles a verified kernel for `cpu`, whose code this machine can run, unless that is on disk.
/// Also returns whether it had to.
pub fn compile(kernel: &Kernel, cpu: &Cpu) -> Result<(Code, bool), Error> {
    compile_module(&llvm::print(kernel, UNNAMED, cpu), cpu, Processor::Cpu(*cpu))
}

/// The same for the module that `write` makes, given a name for its [`Entry`]. What it calls is inlined.
pub fn compile_inlined(
    write: impl FnOnce(&str) -> String,
    cpu: &Cpu,
) -> Result<(Code, bool), Error> {
    compile_module(&write(UNNAMED), cpu, Processor::Optimised(*cpu))
}

fn compile_module(module: &str, cpu: &Cpu, processor: Processor) -> Result<(Code, bool), Error> {
    let mut is_new = false;
    // Any LLVM's code will do, unless the user has named one.
    let named = || std::env::var_os("FUSILE_LLVM").unwrap_or_default();
    let own = host::fingerprint()
        .map(|host| format!("{} on {host:x?} by {}", cpu.name, named().display()));
    let object = disk::kept_or_made(&own.map_or_else(|| identity(processor), Ok)?, module, || {
        is_new = true;
        generate(module, processor, Output::Object)
    })?;
    Ok((load(object)?, is_new))
}

/// An object file that has a verified kernel as `name`, for any processor of the class `cpu`.
pub fn object(kernel: &Kernel, name: &str, cpu: &Cpu) -> Result<Vec<u8>, Error> {
    generate(&llvm::print_hidden(kernel, name, cpu), Processor::Class(*cpu), Output::Object)
}

/// How many threads may compile at once, of those `wanted`.
pub fn room_for(wanted: usize) -> usize {
    if wanted > 1 && require_room(wanted, ROOM_TO_START).is_ok() { wanted } else { 1 }
}

/// Compiles the module that `write` makes for the host, given a name for its [`Entry`].
pub fn compile_text(write: impl FnOnce(&str) -> String) -> Result<Code, Error> {
    load(generate(&write(UNNAMED), Processor::Cpu(host::cpu()), Output::Object)?)
}

/// Maps `object`. For LLVM's JIT its entry is first named apart from every other in the process.
fn load(mut object: Vec<u8>) -> Result<Code, Error> {
    if let Some((pages, entry)) = link::link(&object, UNNAMED) {
        // SAFETY: the function of that name has an entry's signature.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(entry) };
        return Ok(Code { entry, home: Home::Pages(pages) });
    }
    with_engine(|engine| {
        engine.kernels_named += 1;
        let name = format!("kernel_{:016x}", engine.kernels_named);
        for at in 0..object.len() {
            if object[at..].starts_with(UNNAMED.as_bytes()) {
                object[at..][..UNNAMED.len()].copy_from_slice(name.as_bytes());
            }
        }
        engine.load(&object, &CString::new(name).expect("no NUL"))
    })
}

/// The assembly of a verified kernel, for any `cpu`.
pub fn assembly(kernel: &Kernel, cpu: &Cpu) -> Result<String, Error> {
    listing(&llvm::print(kernel, "kernel", cpu), Processor::Cpu(*cpu))
}

/// The assembly of a verified kernel, for a `target` that has a vendor.
pub fn gpu_assembly(kernel: &Kernel, target: Target) -> Result<String, Error> {
    listing(&llvm::gpu_module(kernel, target), Processor::Gpu(target))
}

fn listing(module: &str, processor: Processor) -> Result<String, Error> {
    Ok(String::from_utf8_lossy(&generate(module, processor, Output::Assembly)?).into_owned())
}

/// Runs `work` outside the engine's lock, with a generator that no other thread has.
fn with_generator<T>(
    processor: Processor,
    work: impl FnOnce(&Llvm, &mut Generator) -> Result<T, String>,
) -> Result<T, Error> {
    let (llvm, mut generator) = with_engine(|engine| Ok((engine.llvm, engine.lend(processor)?)))?;
    let result = work(llvm, &mut generator);
    lock(&ENGINE).as_mut().expect("it has started").generators.push((processor, generator));
    result.map_err(Error::Compiler)
}

fn generate(module: &str, processor: Processor, output: Output) -> Result<Vec<u8>, Error> {
    require_room(module.len(), ROOM_FOR_EACH_BYTE_OF_TEXT)?;
    with_generator(processor, |llvm, generator| generator.generate(&llvm.api, module, output))
}

/// All that decides the code for `processor`, besides the module.
fn identity(processor: Processor) -> Result<String, Error> {
    with_generator(processor, |llvm, generator| {
        Ok(format!("LLVM {} from {} {}", llvm.version, llvm.path.display(), generator.settings))
    })
}

/// The processor, and the LLVM that compiles for it.
pub fn describe() -> Result<String, Error> {
    with_generator(Processor::Cpu(host::cpu()), |llvm, generator| {
        Ok(format!("{}, LLVM {} from {}", generator.processor, llvm.version, llvm.path.display()))
    })
}

/// # Safety
/// `error` is null, or an error that LLVM has handed over.
unsafe fn check(api: &Api, error: Ref) -> Result<(), String> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: asking for the message consumes the error, and the message is copied before it is freed.
    unsafe {
        let message = (api.LLVMGetErrorMessage)(error);
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        (api.LLVMDisposeErrorMessage)(message);
        Err(text)
    }
}

impl Engine {
    fn start() -> Result<Engine, Error> {
        let llvm = locate::locate()?;
        let unusable = |reason| {
            Error::Device(format!("cannot use the LLVM at {}: {reason}", llvm.path.display()))
        };
        let generator = Generator::for_cpu(&llvm, &host::cpu(), &host::cpu()).map_err(unusable)?;
        let mut jit = null_mut();
        // SAFETY: the host's target is initialised, and a null builder asks for the defaults.
        unsafe { check(&llvm.api, (llvm.api.LLVMOrcCreateLLJIT)(&mut jit, null_mut())) }
            .map_err(unusable)?;
        Ok(Engine {
            llvm: Box::leak(llvm.into()),
            generators: vec![(Processor::Cpu(host::cpu()), generator)],
            jit,
            kernels_named: 0,
        })
    }

    fn lend(&mut self, processor: Processor) -> Result<Generator, String> {
        if let Some(at) = self.generators.iter().rposition(|idle| idle.0 == processor) {
            return Ok(self.generators.swap_remove(at).1);
        }
        match processor {
            Processor::Cpu(cpu) => Generator::for_cpu(self.llvm, &cpu, &host::cpu()),
            Processor::Optimised(cpu) => {
                Generator::for_cpu(self.llvm, &cpu, &host::cpu()).map(Generator::optimising)
            }
            Processor::Class(cpu) => Generator::for_class(self.llvm, &cpu, &host::cpu()),
            Processor::Foreign(machine) => Generator::for_foreign(self.llvm, &machine),
            Processor::Gpu(target) => Generator::for_gpu(self.llvm, target),
        }
    }

    fn load(&mut self, object: &[u8], name: &CStr) -> Result<Code, String> {
        let (api, mut address) = (&self.llvm.api, 0);
        // SAFETY: the JIT takes over the buffer, and `name` is a function with `Entry`'s signature.
        unsafe {
            let buffer = (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(
                object.as_ptr().cast(),
                object.len(),
                name.as_ptr(),
            );
            let tracker = (api.LLVMOrcJITDylibCreateResourceTracker)((api
                .LLVMOrcLLJITGetMainJITDylib)(
                self.jit
            ));
            check(api, (api.LLVMOrcLLJITAddObjectFileWithRT)(self.jit, tracker, buffer))
                .and_then(|()| {
                    check(api, (api.LLVMOrcLLJITLookup)(self.jit, &mut address, name.as_ptr()))
                })
                .map(|()| Code {
                    entry: std::mem::transmute::<usize, Entry>(address as usize),
                    home: Home::Jit(tracker),
                })
                .inspect_err(|_| self.unload(tracker))
        }
    }

    /// # Safety
    /// Nothing uses `tracker` or its code again.
    unsafe fn unload(&self, tracker: Ref) {
        let api = &self.llvm.api;
        // SAFETY: the references are live. Code that fails to unload is merely leaked.
        unsafe {
            (api.LLVMConsumeError)((api.LLVMOrcResourceTrackerRemove)(tracker));
            (api.LLVMOrcReleaseResourceTracker)(tracker);
            let session = (api.LLVMOrcLLJITGetExecutionSession)(self.jit);
            (api.LLVMOrcSymbolStringPoolClearDeadEntries)((api
                .LLVMOrcExecutionSessionGetSymbolStringPool)(
                session
            ));
        }
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if let Home::Jit(tracker) = self.home {
            // SAFETY: whoever runs the code holds a reference to it.
            lock(&ENGINE).iter().for_each(|engine| unsafe { engine.unload(tracker) });
        }
    }
}
