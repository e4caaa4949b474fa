//! Turns LLVM text into an object file, or into assembly to read.

use super::api::{Api, Message, Ref};
use super::locate::Llvm;
use fusile_compiler::{Architecture, Cpu, Target};
use std::ffi::{CStr, CString, c_int, c_uint, c_void};
use std::ptr::null_mut;

/// A machine that Fusile could be running on. Its code is generated as it would be there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Foreign {
    /// The class of its processor.
    pub cpu: Cpu,
    /// LLVM's name for its system, such as `aarch64-unknown-linux-gnu`.
    pub triple: &'static str,
    /// LLVM's name for its processor, such as `neoverse-n1`.
    pub processor: &'static str,
}

/// LLVM's `LLVMCodeGenFileType`, or the module that it would generate code from.
#[derive(Clone, Copy)]
pub enum Output {
    Assembly = 0,
    Object = 1,
    Module,
}

const MIDDLE_END: &CStr = c"default<O2>";
/// The attribute that keeps the middle end from forming vectors. No option of the C interface does.
const NO_NEW_VECTORS: &CStr = c"noimplicitfloat";
const OF_THE_FUNCTION: c_uint = c_uint::MAX;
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
    /// The middle end's passes, if any run.
    passes: Option<&'static CStr>,
    /// The function in which they must form no vectors, if any.
    keeps_scalar: Option<CString>,
    /// LLVM's name for the processor.
    pub processor: String,
    /// All that it was made with.
    pub settings: String,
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

/// The answer to one of LLVM's questions about this machine.
fn ask(api: &Api, question: unsafe extern "C" fn() -> Message) -> CString {
    // SAFETY: each takes nothing, and hands over a message.
    unsafe { take(api, question()) }
}

fn text(message: CString) -> String {
    message.to_string_lossy().into_owned()
}

/// What LLVM calls a processor.
struct Names {
    /// Of the back end.
    family: &'static str,
    triple: CString,
    processor: CString,
    features: CString,
}

impl Names {
    fn new(family: &'static str, triple: &str, processor: &str, features: &str) -> Names {
        let [triple, processor, features] =
            [triple, processor, features].map(|word| CString::new(word).expect("no NUL"));
        Names { family, triple, processor, features }
    }

    fn of_cpu(cpu: &Cpu, triple: &str, processor: &str) -> Names {
        let family = match cpu.architecture {
            Architecture::X86 => "X86",
            Architecture::Arm => "AArch64",
        };
        Names::new(family, triple, processor, "")
    }

    fn of_class(api: &Api, cpu: &Cpu, host: &Cpu) -> Names {
        let mut names = match cpu.architecture {
            Architecture::X86 => Names::of_cpu(cpu, "x86_64-unknown-linux-gnu", cpu.name),
            Architecture::Arm => Names::of_cpu(cpu, "aarch64-unknown-linux-gnu", "generic"),
        };
        if cpu.architecture == host.architecture {
            names.triple = ask(api, api.LLVMGetDefaultTargetTriple);
        }
        names
    }
}

impl Generator {
    /// For exactly this machine if `cpu` is the host's class, and otherwise for the class.
    pub fn for_cpu(llvm: &Llvm, cpu: &Cpu, host: &Cpu) -> Result<Generator, String> {
        let (api, mut names) = (&llvm.api, Names::of_class(&llvm.api, cpu, host));
        if cpu == host {
            names.processor = ask(api, api.LLVMGetHostCPUName);
            names.features = ask(api, api.LLVMGetHostCPUFeatures);
        }
        Generator::new(llvm, names, None)
    }

    pub fn for_class(llvm: &Llvm, cpu: &Cpu, host: &Cpu) -> Result<Generator, String> {
        Generator::new(llvm, Names::of_class(&llvm.api, cpu, host), None)
    }

    /// The same, with the middle end run first.
    pub fn optimising(self) -> Generator {
        let settings = format!("{} {MIDDLE_END:?}", self.settings);
        Generator { passes: Some(MIDDLE_END), settings, ..self }
    }

    pub fn for_foreign(llvm: &Llvm, machine: &Foreign) -> Result<Generator, String> {
        Generator::new(llvm, Names::of_cpu(&machine.cpu, machine.triple, machine.processor), None)
    }

    /// For a `target` that has a vendor. Every LLVM that Fusile accepts knows all of those.
    pub fn for_gpu(llvm: &Llvm, target: Target) -> Result<Generator, String> {
        // The oldest PTX that has the chip, which the most drivers read.
        let nvidia = |version| Names::new("NVPTX", "nvptx64-nvidia-cuda", target.name(), version);
        let names = match target {
            Target::Sm80 => nvidia("+ptx70"),
            Target::Sm90 => nvidia("+ptx78"),
            // With these, a product that is then narrowed becomes `a * b + 0`, and loses a zero's sign.
            _ => Names::new("AMDGPU", "amdgcn-amd-amdhsa", target.name(), "-fma-mix-insts"),
        };
        let is_amd = names.family == "AMDGPU";
        let generator = Generator::new(llvm, names, Some(MIDDLE_END))?;
        // A dot product of four bytes would become one on vectors, which crashes AMD's back end.
        let keeps_scalar =
            is_amd.then(|| CString::new(fusile_compiler::llvm::ENTRY).expect("no NUL"));
        let settings = format!("{} {keeps_scalar:?}", generator.settings);
        Ok(Generator { keeps_scalar, settings, ..generator })
    }

    fn new(
        Llvm { api, library, .. }: &Llvm,
        Names { family, triple, processor, features }: Names,
        passes: Option<&'static CStr>,
    ) -> Result<Generator, String> {
        // SAFETY: the initialisers take nothing and may run twice; the rest get valid strings and
        // references, and each message is taken once.
        unsafe {
            for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
                let initialise = library
                    .get::<unsafe extern "C" fn()>(&*format!("LLVMInitialize{family}{part}"));
                initialise.map_err(|_| format!("it was built without the {family} target"))?();
            }
            let (mut target, mut message) = (null_mut(), null_mut());
            if (api.LLVMGetTargetFromTriple)(triple.as_ptr(), &mut target, &mut message) != 0 {
                return Err(text(take(api, message)));
            }
            let machine = (api.LLVMCreateTargetMachine)(
                target,
                triple.as_ptr(),
                processor.as_ptr(),
                features.as_ptr(),
                DEFAULT_OPTIMISATION,
                POSITION_INDEPENDENT,
                SMALL_CODE_MODEL,
            );
            let layout = (api.LLVMCreateTargetDataLayout)(machine);
            let levels = [DEFAULT_OPTIMISATION, POSITION_INDEPENDENT, SMALL_CODE_MODEL];
            let settings = format!("{triple:?} {processor:?} {features:?} {passes:?} {levels:?}");
            Ok(Generator {
                machine,
                layout,
                triple,
                passes,
                keeps_scalar: None,
                processor: text(processor),
                settings,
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
            if let Some(passes) = self.passes {
                let named = |name: &CString| (api.LLVMGetNamedFunction)(module, name.as_ptr());
                let function = self.keeps_scalar.as_ref().map(named).filter(|x| !x.is_null());
                let kind = (api.LLVMGetEnumAttributeKindForName)(
                    NO_NEW_VECTORS.as_ptr(),
                    NO_NEW_VECTORS.count_bytes(),
                );
                if let Some(function) = function {
                    (api.LLVMAddAttributeAtIndex)(
                        function,
                        OF_THE_FUNCTION,
                        (api.LLVMCreateEnumAttribute)(context, kind, 0),
                    );
                }
                let options = (api.LLVMCreatePassBuilderOptions)();
                let error = (api.LLVMRunPasses)(module, passes.as_ptr(), self.machine, options);
                (api.LLVMDisposePassBuilderOptions)(options);
                super::check(api, error)?;
                // The back end should still merge neighbouring loads.
                if let Some(function) = function {
                    (api.LLVMRemoveEnumAttributeAtIndex)(function, OF_THE_FUNCTION, kind);
                }
            }
            if let Output::Module = output {
                return Ok(take(api, (api.LLVMPrintModuleToString)(module)).into_bytes());
            }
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
