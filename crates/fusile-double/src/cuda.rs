//! The calls that only CUDA has. A thread has a stack of contexts, which starts empty.

use crate::calls::{FUNCTION, call, card, model, write_text};
use crate::card::{Handle, Memory, Model};
use crate::{Failure, INVALID_CONTEXT, INVALID_HANDLE, INVALID_VALUE, faults, require};
use fusile_compiler::Vendor::Nvidia;
use std::cell::Cell;
use std::ffi::{c_char, c_int, c_uint};
use std::ptr::null;

const INVALID_PTX: Failure = 218;

thread_local! {
    /// A byte for each context, the top one lowest. A context is its device's number plus one.
    static CONTEXTS: Cell<u64> = const { Cell::new(0) };
}

/// The device of this thread's context.
pub fn current() -> Result<c_int, Failure> {
    (CONTEXTS.get() as u8).checked_sub(1).map(c_int::from).ok_or(INVALID_CONTEXT)
}

/// Leaves `log` in the buffer for errors, if the options give one.
///
/// # Safety
/// There are `count` options and values.
pub unsafe fn refuse_ptx(
    log: &str,
    count: usize,
    options: *const c_uint,
    values: *const usize,
) -> Failure {
    // SAFETY: by the contract above.
    let find = |option| unsafe {
        (0..count).find(|&at| *options.add(at) == option).map(|at| *values.add(at))
    };
    if let (Some(buffer), Some(room)) = (find(5), find(6)) {
        // SAFETY: those options are a buffer and its size.
        unsafe { write_text(buffer as *mut u8, room, log) };
    }
    INVALID_PTX
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: &mut c_int, attribute: c_int, device: c_int) -> c_int {
    call(Nvidia, "attribute", || {
        let capability: c_int = model(Nvidia, device)?.chip["sm_".len()..].parse().unwrap();
        *value = match attribute {
            17 => faults::has("watchdog").into(),
            75 => capability / 10,
            76 => capability % 10,
            _ => return Err(INVALID_VALUE),
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncSetAttribute(function: Handle, attribute: c_int, bytes: u32) -> c_int {
    call(Nvidia, "set_function", || {
        let kibibytes = match model(Nvidia, current()?)?.chip {
            "sm_90" => 227,
            "sm_80" => 163,
            _ => 99,
        };
        require(attribute == 8 && bytes <= kibibytes << 10, INVALID_VALUE)?;
        card(Nvidia)?.modules.get_mut(&(function ^ FUNCTION)).ok_or(INVALID_HANDLE)?.most_dynamic =
            bytes;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuPointerGetAttribute(device: &mut c_int, attribute: c_int, address: usize) -> c_int {
    call(Nvidia, "pointer_attribute", || {
        let has_it =
            |model: &Model| model.card().is_ok_and(|x| x.has(Memory::Device, address, 1).is_ok());
        require(attribute == 9, INVALID_VALUE)?;
        *device = Model::of(Nvidia).position(has_it).ok_or(INVALID_VALUE)? as c_int;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: &mut u64, device: c_int) -> c_int {
    call(Nvidia, "context", || model(Nvidia, device).map(|_| *context = device as u64 + 1))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPushCurrent_v2(context: u64) -> c_int {
    call(Nvidia, "enter", || {
        model(Nvidia, context as c_int - 1).map_err(|_| INVALID_CONTEXT)?;
        CONTEXTS.set(CONTEXTS.get().checked_mul(256).expect("pushes are popped") | context);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPopCurrent_v2(context: &mut u64) -> c_int {
    call(Nvidia, "leave", || {
        current().map(|_| *context = CONTEXTS.replace(CONTEXTS.get() >> 8) & 0xff)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(failure: Failure, name: &mut *const c_char) -> c_int {
    let known = match failure {
        1 => c"CUDA_ERROR_INVALID_VALUE",
        2 => c"CUDA_ERROR_OUT_OF_MEMORY",
        100 => c"CUDA_ERROR_NO_DEVICE",
        201 => c"CUDA_ERROR_INVALID_CONTEXT",
        218 => c"CUDA_ERROR_INVALID_PTX",
        400 => c"CUDA_ERROR_INVALID_HANDLE",
        700 => c"CUDA_ERROR_ILLEGAL_ADDRESS",
        _ => {
            *name = null();
            return INVALID_VALUE;
        }
    };
    *name = known.as_ptr();
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(failure: Failure, description: &mut *const c_char) -> c_int {
    cuGetErrorName(failure, description)
}
