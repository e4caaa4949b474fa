//! Keeps a signal from ending the process while a temporary file exists.
//!
//! The handler notes the signal, the write fails and removes its file, and the last writer to leave
//! raises the signal again. Each side stores its own flag before it loads the other's, so at least
//! one of them sees both.

use libc::c_int;
use std::io;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst};

static DEFERRALS: AtomicUsize = AtomicUsize::new(0);
/// The signal that has arrived, or 0.
static PENDING: AtomicI32 = AtomicI32::new(0);

/// Makes the signals that end a program remove its unfinished files first.
///
/// It is for a program to call, not a library. A signal that is ignored or handled stays so.
pub fn clean_up_on_signals() {
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGXFSZ] {
        // SAFETY: all zeros is a valid `sigaction`, which the first call only fills in. The handler
        // uses only atomics and async-signal-safe functions.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            if action.sa_sigaction == libc::SIG_DFL {
                libc::signal(signal, on_signal as extern "C" fn(c_int) as libc::sighandler_t);
            }
        }
    }
}

extern "C" fn on_signal(signal: c_int) {
    PENDING.store(signal, SeqCst);
    if DEFERRALS.load(SeqCst) == 0 {
        end_by(signal);
    }
}

/// Ends the process as `signal` does by default, so that its parent sees the cause.
fn end_by(signal: c_int) {
    // SAFETY: both are async-signal-safe, and take no pointer.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// Fails if a signal is waiting to end the process.
pub fn check() -> io::Result<()> {
    if PENDING.load(SeqCst) == 0 { Ok(()) } else { Err(io::Error::other("stopped by a signal")) }
}

/// While one exists, a signal waits.
pub struct Deferral(());

impl Deferral {
    pub fn begin() -> io::Result<Deferral> {
        DEFERRALS.fetch_add(1, SeqCst);
        let deferral = Deferral(());
        check().map(|()| deferral)
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        if DEFERRALS.fetch_sub(1, SeqCst) == 1 && check().is_err() {
            end_by(PENDING.load(SeqCst));
        }
    }
}
