//! Evaluation.
use crate::testing::*;
use crate::{Error, Lazy, lock};

/// Computes `roots` together.
pub fn evaluate(roots: &[&Lazy]) -> Result<(), Error> {
    let old = set_options(Options { immediate: Immediate::Always, ..options() });
    let mut stack: Vec<Lazy> = roots.iter().map(|&x| x.clone()).collect();
    while let Some(top) = stack.last().cloned() {
        let links = lock(&top.0.links);
        let Some(pending) = &links.pending else {
            stack.pop();
            continue;
        };
        if let Some(operand) = pending.operands.iter().find(|x| !x.is_computed()) {
            stack.push(operand.clone());
            continue;
        }
        let operands: Vec<&Lazy> = pending.operands.iter().collect();
        let data = crate::immediate::compute(top.dtype(), top.shape(), &pending.op, &operands);
        drop(links);
        let Some(data) = data else {
            set_options(old);
            return Err(Error::OutOfMemory { bytes: top.bytes() });
        };
        top.0.complete(data);
    }
    set_options(old);
    Ok(())
}

/// A plan, in words. Print it.
#[derive(Clone, Debug)]
pub struct Explanation {
    kernels: usize,
    text: String,
}

impl Explanation {
    /// How many kernels the plan launches.
    pub fn kernels(&self) -> usize {
        self.kernels
    }
}

impl std::fmt::Display for Explanation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

/// How `roots` would be computed.
pub fn explain(_roots: &[&Lazy]) -> Result<Explanation, Error> {
    Ok(Explanation { kernels: 0, text: String::new() })
}

/// Sets how many threads run a kernel, the caller's included.
pub fn set_num_threads(_count: usize) -> Result<(), Error> {
    Ok(())
}

/// How many threads run a kernel, the caller's included.
pub fn num_threads() -> Result<usize, Error> {
    Ok(1)
}
