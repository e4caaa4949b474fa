//! The calls that only CUDA has. A thread has a stack of contexts, which starts empty.

use crate::calls::{call, model, write_text};
use crate::{Failure, INVALID_CONTEXT, INVALID_VALUE, require};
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
        require([75, 76].contains(&attribute), INVALID_VALUE)?;
        *value = if attribute == 75 { capability / 10 } else { capability % 10 };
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
