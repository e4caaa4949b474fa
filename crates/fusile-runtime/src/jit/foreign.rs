//! Code for machines other than this one, for tests to read or to emulate.

use super::codegen::Output;
use super::{Processor, generate, listing};
use crate::Error;
use fusile_compiler::Cpu;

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

impl Foreign {
    /// The object file of an LLVM `module`.
    pub fn object(&self, module: &str) -> Result<Vec<u8>, Error> {
        generate(module, Processor::Foreign(*self), Output::Object)
    }

    /// The assembly of an LLVM `module`.
    pub fn assembly(&self, module: &str) -> Result<String, Error> {
        listing(module, Processor::Foreign(*self))
    }
}
