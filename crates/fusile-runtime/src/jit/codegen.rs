//! Turns LLVM text into an object file, or into assembly to read.

use super::api::{Api, Message, Ref};
use super::locate::Llvm;
use fusile_compiler::{Architecture, Cpu};
use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::null_mut;

/// LLVM's `LLVMCodeGenFileType`.
#[derive(Clone, Copy)]
pub enum Output {
    Assembly = 0,
    Object = 1,
}

const DEFAULT_OPTIMISATION: c_int = 2;
const POSITION_INDEPENDENT: c_int = 2;
const SMALL_CODE_MODEL: c_int = 3;
const RETURN_STATUS: c_int = 2;
const ERROR_SEVERITY: c_int = 0;

/// A code generator for one processor. It lives as long as the process.
pub struct Generator {
    machine: Ref,
    layout: Ref,
    triple: CString,
    /// LLVM's name for the processor.
    pub processor: String,
}

/// # Safety
/// `message` is null, or a string that LLVM has handed over.
unsafe fn take(api: &Api, message: Message) -> CString {
    if message.is_null() {
        return CString::default();
    }
    // SAFETY: it is copied before it is freed.
    unsafe {
        let text = CStr::from_ptr(message).to_owned();
        (api.LLVMDisposeMessage)(message);
        text
    }
}

fn text(message: CString) -> String {
    message.to_string_lossy().into_owned()
}

impl Generator {
    /// For exactly this machine if `cpu` is the host's class, and otherwise for the class.
    pub fn new(
        Llvm { api, library, .. }: &Llvm,
        cpu: &Cpu,
        host: &Cpu,
    ) -> Result<Generator, String> {
        let (family, foreign_triple, baseline) = match cpu.architecture {
            Architecture::X86 => ("X86", c"x86_64-unknown-linux-gnu", cpu.name),
            Architecture::Arm => ("AArch64", c"aarch64-unknown-linux-gnu", "generic"),
        };
        // SAFETY: the initialisers take nothing and may run twice; the rest get valid strings and
        // references, and each message is taken once.
        unsafe {
            for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
                let initialise = library
                    .get::<unsafe extern "C" fn()>(&*format!("LLVMInitialize{family}{part}"));
                initialise.map_err(|_| format!("it was built without the {family} target"))?();
            }
            let is_native = cpu.architecture == host.architecture;
            let triple = if is_native {
                take(api, (api.LLVMGetDefaultTargetTriple)())
            } else {
                foreign_triple.into()
            };
            let [name, features] = match cpu == host {
                true => {
                    [api.LLVMGetHostCPUName, api.LLVMGetHostCPUFeatures].map(|ask| take(api, ask()))
                }
                false => [baseline, ""].map(|word| CString::new(word).expect("no NUL")),
            };
            let (mut target, mut message) = (null_mut(), null_mut());
            if (api.LLVMGetTargetFromTriple)(triple.as_ptr(), &mut target, &mut message) != 0 {
                return Err(text(take(api, message)));
            }
            let machine = (api.LLVMCreateTargetMachine)(
                target,
                triple.as_ptr(),
                name.as_ptr(),
                features.as_ptr(),
                DEFAULT_OPTIMISATION,
                POSITION_INDEPENDENT,
                SMALL_CODE_MODEL,
            );
            Ok(Generator {
                machine,
                layout: (api.LLVMCreateTargetDataLayout)(machine),
                triple,
                processor: text(name),
            })
        }
    }

    pub fn generate(&mut self, api: &Api, source: &str, output: Output) -> Result<Vec<u8>, String> {
        let mut diagnostics = Diagnostics { api, errors: String::new() };
        // SAFETY: the context, which owns the module, is disposed of before `diagnostics` is read.
        let result = unsafe {
            let context = (api.LLVMContextCreate)();
            (api.LLVMContextSetDiagnosticHandler)(context, note, (&raw mut diagnostics).cast());
            let result = self.generate_in(api, context, source, output);
            (api.LLVMContextDispose)(context);
            result
        };
        if diagnostics.errors.is_empty() { result } else { Err(diagnostics.errors) }
    }

    /// # Safety
    /// `context` is live.
    unsafe fn generate_in(
        &mut self,
        api: &Api,
        context: Ref,
        source: &str,
        output: Output,
    ) -> Result<Vec<u8>, String> {
        let (mut module, mut buffer, mut message) = (null_mut(), null_mut(), null_mut());
        // SAFETY: the parser takes over the source's buffer, each step runs only if the one before
        // succeeded, and `&mut self` keeps the target machine to one thread.
        unsafe {
            let check = |status: c_int, message: &mut Message| {
                let message = take(api, std::mem::replace(message, null_mut()));
                if status == 0 { Ok(()) } else { Err(text(message)) }
            };
            let source = (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(
                source.as_ptr().cast(),
                source.len(),
                c"kernel".as_ptr(),
            );
            check(
                (api.LLVMParseIRInContext)(context, source, &mut module, &mut message),
                &mut message,
            )?;
            // Code generation ends the process when it meets an invalid module.
            check((api.LLVMVerifyModule)(module, RETURN_STATUS, &mut message), &mut message)?;
            (api.LLVMSetTarget)(module, self.triple.as_ptr());
            (api.LLVMSetModuleDataLayout)(module, self.layout);
            let emit = api.LLVMTargetMachineEmitToMemoryBuffer;
            check(
                emit(self.machine, module, output as c_int, &mut message, &mut buffer),
                &mut message,
            )?;
            let bytes = std::slice::from_raw_parts(
                (api.LLVMGetBufferStart)(buffer).cast(),
                (api.LLVMGetBufferSize)(buffer),
            )
            .to_vec();
            (api.LLVMDisposeMemoryBuffer)(buffer);
            Ok(bytes)
        }
    }
}

struct Diagnostics<'a> {
    api: &'a Api,
    errors: String,
}

/// Without a handler, an error ends the process.
unsafe extern "C" fn note(diagnostic: Ref, diagnostics: *mut c_void) {
    // SAFETY: `generate` passed its `Diagnostics`, and does not touch it until LLVM is done.
    unsafe {
        let Diagnostics { api, errors } = &mut *diagnostics.cast::<Diagnostics>();
        if (api.LLVMGetDiagInfoSeverity)(diagnostic) == ERROR_SEVERITY {
            *errors += &text(take(api, (api.LLVMGetDiagInfoDescription)(diagnostic)));
        }
    }
}
