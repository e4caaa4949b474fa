//! Launches the kernels that users write.
//!
//! A launch is not deferred. It computes its operands, runs, and gives the arrays that it wrote their
//! new versions, so it is ordered with the lazy work around it, and a bad index fails the call itself.

mod call;
mod storage;

use crate::kernels::{self, Runnable};
use crate::launch::Launch;
use crate::policy::Machine;
use crate::stats::{self, Counter};
use crate::testing::{Options, options};
use crate::{Error, Explanation, Lazy, Memory, lock, profile, threads};
use call::Call;
use fusile_compiler::footprint::Given;
use fusile_compiler::user::{self, Lowered, Variant};
use fusile_ir::program::Program;
use fusile_ir::{Scalar, View};
use std::sync::{Arc, Mutex};

const MOST_VARIANTS: usize = 32;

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

type Ready = Lowered<Arc<Runnable>>;

/// A program, and the variants of it that have been compiled.
pub struct UserKernel {
    program: Program,
    /// The latest used comes first.
    variants: Mutex<Vec<(Options, Variant, Arc<Ready>)>>,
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
        let ready = self.compiled(&variant)?;
        let shape = call.divide(&variant, &ready.arguments, &ready.kernel.cost);
        call.make_writable(operands, variant.can_fail())?;
        let failures = Memory::cleared_scratch(8 * (1 + 2 * ready.checks.len()))?;

        let slots =
            ready.arguments.iter().map(|&argument| call.slot(argument, &failures)).collect();
        profile::name(|| self.program.name.clone());
        // SAFETY: each index is proved or checked to be in range, and no two iterations' stores meet.
        // Only buffers that nothing else can see are written.
        unsafe { Launch::new(&ready.kernel, slots, shape)?.run() }?;
        stats::count(Counter::Launches, 1);
        call.check(&ready.checks, &failures)?;

        for (operand, written) in operands.iter_mut().zip(call.finish()) {
            if let UserOperand::Output(base, view) = operand {
                written.commit(base, view);
            }
        }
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
        let (variant, cpu) = (call.variant(), options().target().0);
        let lowered = kernels::compiling(|| user::lower(&self.program, &variant, &cpu))?;
        let cost = fusile_compiler::KernelCost::of(&lowered.kernel, &cpu);
        let shape = call.divide(&variant, &lowered.arguments, &cost);
        let checks: Vec<String> = lowered
            .checks
            .iter()
            .map(|&[array, axis]| format!("axis {axis} of {}", self.program.parameters[array].name))
            .collect();
        let text = format!(
            "{name} on cpu\n  checks    {}\n  pass      {} along axis {}; {} argument bytes\n{}",
            if checks.is_empty() {
                "nothing: every index is in range".into()
            } else {
                checks.join(", ")
            },
            fusile_compiler::counted(variant.width, "lane"),
            variant.vector_axis,
            lowered.kernel.argument_bytes(),
            threads::describe(
                &shape.work(&cost, &call.numbers(&lowered.arguments)),
                &Machine::host()?
            ),
        );
        Ok(Explanation { kernels: 1, text, code: format!("\n\n{}", lowered.kernel) })
    }

    fn compiled(&self, variant: &Variant) -> Result<Arc<Ready>, Error> {
        let options = options();
        {
            let mut variants = lock(&self.variants);
            if let Some(at) =
                variants.iter().position(|known| known.0 == options && known.1 == *variant)
            {
                variants[..=at].rotate_right(1);
                return Ok(variants[0].2.clone());
            }
        }
        let (cpu, _) = options.target();
        let Lowered { kernel, arguments, checks } =
            kernels::compiling(|| user::lower(&self.program, variant, &cpu))?;
        let ready = Arc::new(Lowered {
            kernel: kernels::prepare(kernel, &cpu, options.interpret)?,
            arguments,
            checks,
        });
        let mut variants = lock(&self.variants);
        variants.insert(0, (options, variant.clone(), ready.clone()));
        variants.truncate(MOST_VARIANTS);
        Ok(ready)
    }
}
