//! Runs one step of a plan.

use super::environment::{Environment, Ready};
use super::{cpu_step, gpu_step};
use crate::Error;
use crate::embedding::Watch;
use crate::gpu::Accelerator;
use crate::stats::{self, Counter};
use fusile_compiler::Step;

/// Runs `step` on `gpu` or else the CPU. Given a `watch`, it may stop part of the way.
///
/// # Safety
/// The step's kernels stay within their buffers, and nothing else is using those that they write.
#[inline]
pub unsafe fn run_step(
    step: &Step<Ready>,
    environment: Environment,
    gpu: Option<&'static Accelerator>,
    watch: Option<&mut Watch>,
) -> Result<(), Error> {
    // SAFETY: as the caller promises.
    unsafe {
        match gpu {
            Some(gpu) => gpu_step::run(step, environment, gpu),
            None => cpu_step::run(step, environment, watch),
        }
    }?;
    stats::count(Counter::Launches, 1);
    Ok(())
}
