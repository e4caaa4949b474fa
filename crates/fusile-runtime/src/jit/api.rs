//! The part of LLVM's C API that Fusile calls.

use libloading::Library;
use std::ffi::{c_char, c_int, c_uint, c_void};

/// Any of LLVM's opaque references.
pub type Ref = *mut c_void;

/// A string that LLVM allocated.
pub type Message = *mut c_char;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case, reason = "the names are LLVM's")]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Api {
            /// # Safety
            /// `library` is an LLVM, so that these names have these signatures.
            pub unsafe fn find(library: &'static Library) -> Result<Api, String> {
                // SAFETY: the signatures are those of LLVM's headers, and the library is never unloaded.
                unsafe {
                    Ok(Api {
                        $($name: *library.get(stringify!($name)).map_err(|_| concat!("it lacks ", stringify!($name)))?,)*
                    })
                }
            }
        }
    };
}

functions! {
    LLVMGetVersion(*mut c_uint, *mut c_uint, *mut c_uint);
    LLVMDisposeMessage(Message);
    LLVMGetErrorMessage(Ref) -> Message;
    LLVMDisposeErrorMessage(Message);
    LLVMConsumeError(Ref);

    LLVMContextCreate() -> Ref;
    LLVMContextDispose(Ref);
    LLVMContextSetDiagnosticHandler(Ref, unsafe extern "C" fn(Ref, *mut c_void), *mut c_void);
    LLVMGetDiagInfoSeverity(Ref) -> c_int;
    LLVMGetDiagInfoDescription(Ref) -> Message;
    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const c_char, usize, *const c_char) -> Ref;
    LLVMGetBufferStart(Ref) -> *const c_char;
    LLVMGetBufferSize(Ref) -> usize;
    LLVMDisposeMemoryBuffer(Ref);
    LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut Message) -> c_int;
    LLVMVerifyModule(Ref, c_int, *mut Message) -> c_int;
    LLVMGetNamedFunction(Ref, *const c_char) -> Ref;
    LLVMGetEnumAttributeKindForName(*const c_char, usize) -> c_uint;
    LLVMCreateEnumAttribute(Ref, c_uint, u64) -> Ref;
    LLVMAddAttributeAtIndex(Ref, c_uint, Ref);
    LLVMRemoveEnumAttributeAtIndex(Ref, c_uint, c_uint);
    LLVMSetTarget(Ref, *const c_char);
    LLVMPrintModuleToString(Ref) -> Message;
    LLVMSetModuleDataLayout(Ref, Ref);
    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMDisposePassBuilderOptions(Ref);
    LLVMRunPasses(Ref, *const c_char, Ref, Ref) -> Ref;

    LLVMGetDefaultTargetTriple() -> Message;
    LLVMGetHostCPUName() -> Message;
    LLVMGetHostCPUFeatures() -> Message;
    LLVMGetTargetFromTriple(*const c_char, *mut Ref, *mut Message) -> c_int;
    LLVMCreateTargetMachine(Ref, *const c_char, *const c_char, *const c_char, c_int, c_int, c_int) -> Ref;
    LLVMCreateTargetDataLayout(Ref) -> Ref;
    LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut Message, *mut Ref) -> c_int;

    LLVMOrcCreateLLJIT(*mut Ref, Ref) -> Ref;
    LLVMOrcLLJITGetMainJITDylib(Ref) -> Ref;
    LLVMOrcLLJITGetExecutionSession(Ref) -> Ref;
    LLVMOrcExecutionSessionGetSymbolStringPool(Ref) -> Ref;
    LLVMOrcSymbolStringPoolClearDeadEntries(Ref);
    LLVMOrcJITDylibCreateResourceTracker(Ref) -> Ref;
    LLVMOrcLLJITAddObjectFileWithRT(Ref, Ref, Ref) -> Ref;
    LLVMOrcLLJITLookup(Ref, *mut u64, *const c_char) -> Ref;
    LLVMOrcResourceTrackerRemove(Ref) -> Ref;
    LLVMOrcReleaseResourceTracker(Ref);
}
