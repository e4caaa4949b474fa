//! The code for processors that this machine may not have: Arm's is emulated, and AVX-512's is read.

#[cfg(target_os = "linux")]
mod aarch64;
#[cfg(target_os = "linux")]
mod emulator;
mod listings;
#[path = "../../../fusile-runtime/tests/random/program.rs"]
#[allow(dead_code, reason = "the runtime's own tests use the rest")]
mod random;
mod work;

use fusile::internal::testing::{Config, Immediate, Interpreter, configure, set_interpreter};
use fusile_compiler::Cpu;

/// Config under which all work is scheduled for `cpu`, and goes to the interpreter.
fn scheduled_for(cpu: Cpu, miniature: bool) -> Config {
    let (immediate, cpu) = (Immediate::Never, Some(cpu.name));
    Config { immediate, tier: None, interpret: true, cpu, miniature, fence: None }
}

/// Does `work`, with `interpreter` to run its kernels.
fn through<T>(interpreter: Interpreter, options: Config, work: impl FnOnce() -> T) -> T {
    let old = (set_interpreter(interpreter), configure(options));
    let result = work();
    set_interpreter(old.0);
    configure(old.1);
    result
}
