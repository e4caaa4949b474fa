//! Records the kernels that users write, as calls with several results.
//!
//! Each launch is [specialised](launch) for the shapes and layouts of its arrays, which is also when
//! a race is refused. The call is then planned, compiled and run like any other node, and at once: it
//! fuses with nothing, and a bad index must fail the line that caused it. Only a trace leaves it pending.

mod blocks;
mod launch;
mod merge;
mod ports;
mod strided;

use crate::inspect::{Explanation, explain};
use crate::record::{Lazy, evaluate};
use crate::{Error, kernels, lock, require_room, stats};
use fusile_compiler::footprint::Given;
use fusile_compiler::user::{self, Argument, Merging, Variant};
use fusile_compiler::{KernelCost, Processor, counted};
use fusile_ir::launch::Lowered;
use fusile_ir::program::Program;
use fusile_ir::{Scalar, View};
use launch::{Launch, Pass};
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
    /// Its base and its view, unless it is a scalar.
    pub fn array(&self) -> Option<(&Lazy, &View)> {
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

/// A program, lowered for one variant on one processor.
struct Specialisation {
    processor: Processor,
    variant: Variant,
    code: Arc<Lowered>,
    /// What goes in each slot.
    arguments: Vec<Argument>,
    /// The array and the axis of each index that is checked.
    checks: Vec<[usize; 2]>,
    /// What it costs, if a CPU must divide its iterations into [blocks].
    cost: Option<KernelCost>,
}

/// A program, and its specialisations so far.
pub struct UserKernel {
    program: Program,
    /// The latest used comes first.
    specialisations: Mutex<Vec<Arc<Specialisation>>>,
}

impl UserKernel {
    /// Nothing is compiled until it is run.
    pub fn new(program: Program) -> UserKernel {
        UserKernel { program, specialisations: Mutex::default() }
    }

    /// What it runs.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Runs it. After an error, every operand is as it was.
    pub fn run(&self, operands: &mut [UserOperand]) -> Result<(), Error> {
        let Some(mut launch) = Launch::new(&self.program, operands)? else { return Ok(()) };
        let special = self.specialise(&launch)?;
        if special.variant.merged_by(Merging::CountedLog).next().is_some() {
            let trial = launch.record(&special, operands, Pass::Counting)?;
            evaluate(&trial.results.iter().collect::<Vec<_>>())?;
            launch.check(&special, &trial)?;
            launch.sum_counts(&trial)?;
        }
        let call = launch.record(&special, operands, Pass::Real)?;
        launch.commit(&special, call, operands)
    }

    /// How it would be run. Its operands are computed, but nothing is written.
    pub fn explain(&self, operands: &[UserOperand]) -> Result<Explanation, Error> {
        let Program { name, parameters, .. } = &self.program;
        let Some(launch) = Launch::new(&self.program, operands)? else {
            let text = format!("{name} has no iterations");
            return Ok(Explanation { kernels: 0, text, code: String::new() });
        };
        let special = self.specialise(&launch)?;
        let call = launch.record(&special, operands, Pass::Explained)?;
        let mut explanation = explain(&call.results.iter().collect::<Vec<_>>())?;

        let Specialisation { variant, checks, processor, .. } = &*special;
        let check =
            |&[array, axis]: &[usize; 2]| format!("axis {axis} of {}", parameters[array].name);
        let checks = match checks.iter().map(check).collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => "nothing: every index is in range".into(),
            some => some,
        };
        let spread = match processor {
            Processor::Cpu(_) => counted(variant.width, "lane"),
            Processor::Gpu(_) => counted(launch.blocks(&special) as usize, "thread"),
        };
        let (text, axis) = (explanation.text.trim_end(), variant.vector_axis);
        explanation.text =
            format!("{text}\n  checks    {checks}\n  spread    {spread} along axis {axis}");
        for (array, parameter) in parameters.iter().enumerate() {
            let how = match (variant.merging(array), processor) {
                (None, _) => continue,
                (Some(Merging::Copies), Processor::Cpu(_)) => "a copy for each block of iterations",
                (Some(Merging::Copies), Processor::Gpu(_)) => "a copy for each thread",
                (Some(Merging::Log), _) => "a sorted log",
                (Some(Merging::CountedLog), _) => "a sorted log, which a trial run counts",
            };
            explanation.text += &format!("\n  merges    {} from {how}", parameter.name);
        }
        Ok(explanation)
    }

    fn specialise(&self, launch: &Launch) -> Result<Arc<Specialisation>, Error> {
        let (processor, variant) = (launch.processor, launch.variant());
        {
            let mut all = lock(&self.specialisations);
            if let Some(at) =
                all.iter().position(|x| x.variant == variant && x.processor == processor)
            {
                all[..=at].rotate_right(1);
                return Ok(all[0].clone());
            }
        }
        require_room(self.program.values.len(), BYTES_A_VALUE)?;
        let lower = || kernels::compiling(|| user::lower(&self.program, &variant, &processor));
        let user::Lowered { kernel, arguments, checks } = stats::count_compiling(lower)?;
        let cost = match &processor {
            Processor::Cpu(cpu) if variant.has_copies() => Some(KernelCost::of(&kernel, cpu)),
            _ => None,
        };
        let grain = if variant.has_copies() { 1 } else { variant.width as i64 };
        let notes = "a user's kernel".into();
        let (name, can_fail) = (self.program.name.clone(), variant.can_fail());
        let code = Arc::new(Lowered { name, kernel, grain, can_fail, notes });
        let special =
            Arc::new(Specialisation { processor, variant, code, arguments, checks, cost });
        let mut all = lock(&self.specialisations);
        all.insert(0, special.clone());
        all.truncate(MOST_VARIANTS);
        Ok(special)
    }
}
