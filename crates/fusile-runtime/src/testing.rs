//! What only Fusile's own tests need of the runtime.

pub use crate::background::wait_until_idle as wait_for_compiler;
pub use crate::config::{Config, Fence, Immediate, Tier};
pub use crate::gpu::register_backend;
pub use crate::inspect::assembly;
pub use crate::jit::{Code, Foreign, compile_text};
pub use crate::launch::{Interpreter, set_interpreter};
pub use crate::session::Session;
pub use crate::stats::thread_stats;
use fusile_compiler::Cpu;

/// Moves the calling thread to the shared session for `config`, and returns its old configuration.
pub fn configure(config: Config) -> Config {
    *Session::shared(config).enter().config()
}

/// The classes of CPU whose code this machine can run, the widest last.
pub fn runnable_cpus() -> Vec<&'static str> {
    let host = crate::host::cpu();
    let runs =
        |cpu: &Cpu| cpu.architecture == host.architecture && cpu.vector_bytes <= host.vector_bytes;
    Cpu::ALL.into_iter().filter(runs).map(|cpu| cpu.name).collect()
}
