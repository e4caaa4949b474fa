//! Code for machines other than this one, for tests to read or to emulate.

use super::codegen::{Foreign, Output};
use super::{Processor, generate, listing};
use crate::Error;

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
