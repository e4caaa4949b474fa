//! Lets a test count its own thread's calls, and make them fail. Calls go by their names in
//! [`calls`](crate::calls).

use crate::Failure;
use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, c_char};

#[derive(Default)]
struct Script {
    calls: u64,
    /// What the next calls fail with, last first.
    failures: Vec<Failure>,
}

thread_local! {
    static SCRIPTS: RefCell<HashMap<&'static str, Script>> = RefCell::default();
}

/// Counts a call, and fails if it should. A process's last calls come after its thread's data is gone.
pub fn follow(call: &'static str) -> Result<(), Failure> {
    let failure = SCRIPTS.try_with(|scripts| {
        let scripts = &mut *scripts.borrow_mut();
        let script = scripts.entry(call).or_default();
        script.calls += 1;
        script.failures.pop()
    });
    failure.ok().flatten().map_or(Ok(()), Err)
}

/// # Safety
/// `call` is a static string.
unsafe fn edit<T>(call: *const c_char, change: impl FnOnce(&mut Script) -> T) -> T {
    // SAFETY: by the contract above.
    let call = unsafe { CStr::from_ptr(call) }.to_str().unwrap();
    SCRIPTS.with_borrow_mut(|scripts| change(scripts.entry(call).or_default()))
}

/// Makes the next `call` fail. If that is "kernel", the next launch is taken, and faults when it runs.
#[unsafe(no_mangle)]
unsafe extern "C" fn double_fail(call: *const c_char, failure: Failure) {
    // SAFETY: tests pass literals.
    unsafe { edit(call, |script| script.failures.push(failure)) }
}

/// How many times `call` has been made since this was last asked.
#[unsafe(no_mangle)]
unsafe extern "C" fn double_calls(call: *const c_char) -> u64 {
    // SAFETY: tests pass literals.
    unsafe { edit(call, |script| std::mem::take(&mut script.calls)) }
}
