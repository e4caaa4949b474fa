//! Launches the kernels that users write.
//!
//! A launch is not deferred. It computes its operands, runs, and gives the arrays that it wrote their
//! new versions, so it is ordered with the lazy work around it, and a bad index fails the call itself.

mod call;
mod host;
mod merge;
mod queue;
mod strided;
mod venue;

use crate::evaluate::Ready;
use crate::kernels;
use crate::stats::{self, Counter};
use crate::testing::{Options, options};
use crate::{Device, Error, Explanation, Lazy, lock};
use call::Call;
use fusile_compiler::Processor;
use fusile_compiler::footprint::Given;
use fusile_compiler::user::{self, Lowered, Variant};
use fusile_ir::program::Program;
use fusile_ir::{Scalar, View};
use std::sync::{Arc, Mutex};

const MOST_VARIANTS: usize = 32;

/// Lowering and printing take up to about so many bytes for each of a program's values.
const BYTES_A_VALUE: usize = 4096;

/// What a launch gives one parameter. It has the parameter's dtype and rank.
pub enum UserOperand<'a> {
    /// A scalar.
    Scalar(Scalar),
    /// What a view shows of a base, to read.
    Input(Lazy, &'a View),
    /// The same, to write as well. The view repeats no element.
    Output(&'a mut Lazy, &'a View),
}

impl<'a> UserOperand<'a> {
    fn array(&self) -> Option<(&Lazy, &View)> {
        match self {
            UserOperand::Scalar(_) => None,
            UserOperand::Input(base, view) => Some((base, view)),
            UserOperand::Output(base, view) => Some((base, view)),
        }
    }

    fn given(&self) -> Given<'a> {
        match *self {
            UserOperand::Scalar(value) => Given::Scalar(value),
            UserOperand::Input(_, view) | UserOperand::Output(_, view) => {
                Given::Array(view.shape())
            }
        }
    }
}

/// What a compiled variant was made for.
type Key = (Options, Device, Variant);

/// A program, and the variants of it that have been compiled.
pub struct UserKernel {
    program: Program,
    /// The latest used comes first.
    variants: Mutex<Vec<(Key, Arc<Lowered<Ready>>)>>,
}

impl UserKernel {
    /// Nothing is compiled until it is run.
    pub fn new(program: Program) -> UserKernel {
        UserKernel { program, variants: Mutex::default() }
    }

    /// What it runs.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Runs it. After an error, every operand is as it was.
    pub fn run(&self, operands: &mut [UserOperand]) -> Result<(), Error> {
        let Some(mut call) = Call::new(&self.program, operands)? else { return Ok(()) };
        let variant = call.variant();
        let ready = self.compiled(&call, &variant)?;
        match &ready.kernel {
            Ready::Host(code) => call.run_on_host(code, &ready, &variant, operands)?,
            Ready::Gpu(code) => call.queue(&**code, &ready, &variant, operands)?,
        }
        stats::count(Counter::Launches, 1);
        call.commit(operands);
        Ok(())
    }

    /// How it would be run. Its operands are computed, but nothing is written.
    pub fn explain(&self, operands: &[UserOperand]) -> Result<Explanation, Error> {
        let name = &self.program.name;
        let Some(mut call) = Call::new(&self.program, operands)? else {
            return Ok(Explanation {
                kernels: 0,
                text: format!("{name} has no iterations"),
                code: String::new(),
            });
        };
        let (variant, processor) = (call.variant(), call.processor());
        let lowered = self.lower(&variant, &processor)?;
        let [spread, details] = match &processor {
            Processor::Cpu(cpu) => call.describe_on_host(cpu, &lowered, &variant)?,
            Processor::Gpu(_) => call.describe_on_gpu(&variant),
        };
        let checks: Vec<String> = lowered
            .checks
            .iter()
            .map(|&[array, axis]| format!("axis {axis} of {}", self.program.parameters[array].name))
            .collect();
        let text = format!(
            "{name} on {}\n  checks    {}\n  pass      {spread} along axis {}; {} argument bytes\n{details}",
            call.venue.device,
            if checks.is_empty() {
                "nothing: every index is in range".into()
            } else {
                checks.join(", ")
            },
            variant.vector_axis,
            lowered.kernel.argument_bytes(),
        );
        Ok(Explanation { kernels: 1, text, code: format!("\n\n{}", lowered.kernel) })
    }

    fn lower(&self, variant: &Variant, processor: &Processor) -> Result<Lowered, Error> {
        crate::require_room(self.program.values.len(), BYTES_A_VALUE)?;
        kernels::compiling(|| user::lower(&self.program, variant, processor))
    }

    fn compiled(&self, call: &Call, variant: &Variant) -> Result<Arc<Lowered<Ready>>, Error> {
        let (options, device) = (options(), call.venue.device);
        {
            let mut variants = lock(&self.variants);
            let fits = |key: &Key| (key.0, key.1, &key.2) == (options, device, variant);
            if let Some(at) = variants.iter().position(|known| fits(&known.0)) {
                variants[..=at].rotate_right(1);
                return Ok(variants[0].1.clone());
            }
        }
        let ready = stats::count_compiling(|| {
            let Lowered { kernel, arguments, checks } = self.lower(variant, &call.processor())?;
            let kernel = Ready::all(vec![kernel], call.venue.gpu)?.remove(0);
            Ok::<_, Error>(Arc::new(Lowered { kernel, arguments, checks }))
        })?;
        let mut variants = lock(&self.variants);
        variants.insert(0, ((options, device, variant.clone()), ready.clone()));
        variants.truncate(MOST_VARIANTS);
        Ok(ready)
    }
}
