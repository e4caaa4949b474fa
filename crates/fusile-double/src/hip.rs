//! The calls that only HIP has, as they are in version 7.

use crate::Failure;
use crate::calls::{call, model, write_text};
use fusile_compiler::Vendor::Amd;
use std::cell::Cell;
use std::ffi::{c_char, c_int};

thread_local! {
    static DEVICE: Cell<c_int> = const { Cell::new(0) };
    static LAST_ERROR: Cell<Failure> = const { Cell::new(0) };
}

pub fn current() -> c_int {
    DEVICE.get()
}

pub fn note(failure: Failure) {
    LAST_ERROR.set(failure);
}

#[unsafe(no_mangle)]
extern "C" fn hipGetLastError() -> Failure {
    LAST_ERROR.take()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDevice(device: &mut c_int) -> c_int {
    call(Amd, "current", || model(Amd, current()).map(|_| *device = current()))
}

#[unsafe(no_mangle)]
extern "C" fn hipSetDevice(device: c_int) -> c_int {
    call(Amd, "enter", || model(Amd, device).map(|_| DEVICE.set(device)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDevicePropertiesR0600(properties: &mut [u8; 1472], device: c_int) -> c_int {
    call(Amd, "attribute", || {
        let name = format!("{}:sramecc+:xnack-", model(Amd, device)?.chip);
        properties.fill(0x7b);
        // SAFETY: the field has this many bytes.
        unsafe { write_text(properties[1160..].as_mut_ptr(), 256, &name) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(failure: Failure) -> *const c_char {
    let name = match failure {
        1 => c"hipErrorInvalidValue",
        2 => c"hipErrorOutOfMemory",
        100 => c"hipErrorNoDevice",
        200 => c"hipErrorInvalidImage",
        400 => c"hipErrorInvalidHandle",
        700 => c"hipErrorIllegalAddress",
        _ => c"hipErrorUnknown",
    };
    name.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(failure: Failure) -> *const c_char {
    hipGetErrorName(failure)
}
