//! Loops and branches, as jumps.
//!
//! Each result of one has a place that is fixed beforehand. A body ends by swapping its own buffers into those,
//! unless it has worked there in place.

use super::{Assembler, Parameter, Stored};
use crate::Error;
use crate::trace::arena::Place;
use crate::trace::executable::{Command, NativeLoop};
use crate::trace::program::{Instruction, Operation, Program};
use fusile_ir::{AxisOrder, DType, element_count};

impl Assembler {
    /// Adds a loop or a branch of `program`, which takes over its `operands`. Returns its results.
    pub(super) fn control(
        &mut self,
        program: &Program,
        instruction: &Instruction,
        operands: Vec<Parameter>,
    ) -> Result<Vec<Stored>, Error> {
        let types = instruction.results.clone().map(|result| program.type_of(result));
        match &instruction.operation {
            Operation::Loop { body, .. } => {
                self.repeat(body, [(DType::Bool, &[][..])].into_iter().chain(types), operands)
            }
            Operation::Branch(branches) => {
                let operands = operands.into_iter().map(|operand| operand.stored).collect();
                self.branch(branches.each_ref().map(|x| &**x), types, operands)
            }
            _ => unreachable!("a derivative leaves no marker, and nothing else has a body"),
        }
    }

    /// The `types` are those of the flag and of the carried values.
    fn repeat<'a>(
        &mut self,
        body: &Program,
        types: impl Iterator<Item = (DType, &'a [usize])>,
        operands: Vec<Parameter>,
    ) -> Result<Vec<Stored>, Error> {
        let mut rest = operands.into_iter();
        let state = types.zip(&mut rest).map(|(like, Parameter { stored, is_donated })| {
            if is_donated && stored.order.is_row_major() {
                Ok(stored)
            } else {
                self.own(stored, like)
            }
        });
        let mut state = state.collect::<Result<Vec<Stored>, Error>>()?;
        let captured: Vec<Stored> = rest.map(|operand| operand.stored).collect();
        let test = self.jump(Some(state[0].place));
        let parameters =
            [self.pass(&state[1..], true), self.pass(&captured, false)].into_iter().flatten();
        self.body(body, parameters.collect(), &state)?;
        self.again(test)?;
        self.land(test);
        captured.into_iter().chain([state.remove(0)]).for_each(|stored| self.release(stored.place));
        Ok(state)
    }

    /// Ends the loop whose first command is `test`.
    fn again(&mut self, test: usize) -> Result<(), Error> {
        let (executable, config) = (&mut self.executable, self.session.config());
        let commands = test..executable.commands.len() + 1;
        executable.commands.push(Command::Jump { unless: None, to: test as u32 });
        if !self.stands_alone && NativeLoop::can_have(&executable.commands[commands.clone()]) {
            let number = executable.loops.len() as u32;
            executable.commands[commands.end - 1] = Command::Again { to: test as u32, number };
            executable.loops.push(NativeLoop::new(commands, config)?);
        }
        Ok(())
    }

    fn branch<'a>(
        &mut self,
        [first, second]: [&Program; 2],
        types: impl Iterator<Item = (DType, &'a [usize])>,
        operands: Vec<Stored>,
    ) -> Result<Vec<Stored>, Error> {
        let blank = |(dtype, shape): (DType, &[usize])| Stored {
            place: self.acquire(dtype.size() * element_count(shape)),
            order: AxisOrder::row_major(shape.len()),
        };
        let (results, captured) =
            (types.map(blank).collect::<Vec<_>>(), operands[1..].split_at(first.parameters));
        let test = self.jump(Some(operands[0].place));
        let parameters = self.pass(captured.0, false);
        self.body(first, parameters, &results)?;
        let skip = self.jump(None);
        self.land(test);
        let parameters = self.pass(captured.1, false);
        self.body(second, parameters, &results)?;
        self.land(skip);
        operands.into_iter().for_each(|stored| self.release(stored.place));
        Ok(results)
    }

    /// Adds `program`, which leaves its results in the places of `targets`.
    fn body(
        &mut self,
        program: &Program,
        parameters: Vec<Parameter>,
        targets: &[Stored],
    ) -> Result<(), Error> {
        // A loan is the outermost program's.
        let lent = std::mem::take(&mut self.lent);
        let results = self.program(program, parameters)?;
        self.lent = lent;
        let mut swaps = Vec::new();
        for ((result, &operand), target) in results.into_iter().zip(&program.results).zip(targets) {
            if (result.place, &result.order) == (target.place, &target.order) {
                self.release(result.place);
            } else {
                swaps.push([
                    self.own(result, program.type_of_operand(operand))?.place,
                    target.place,
                ]);
            }
        }
        for places in swaps {
            self.executable.commands.push(Command::Swap(places));
            self.release(places[0]);
        }
        Ok(())
    }

    /// `stored` in row-major order, in a place that nothing else holds.
    pub fn own(&mut self, stored: Stored, like: (DType, &[usize])) -> Result<Stored, Error> {
        if self.is_sole(stored.place) && stored.order.is_row_major() {
            return Ok(stored);
        }
        self.copy(&stored, like).inspect(|_| self.release(stored.place))
    }

    fn pass(&mut self, values: &[Stored], is_donated: bool) -> Vec<Parameter> {
        values.iter().for_each(|stored| _ = self.hold(stored.place));
        values.iter().map(|stored| Parameter { stored: stored.clone(), is_donated }).collect()
    }

    /// Adds a jump that is yet to [land](Self::land), and returns its number.
    fn jump(&mut self, unless: Option<Place>) -> usize {
        self.executable.commands.push(Command::Jump { unless, to: 0 });
        self.executable.commands.len() - 1
    }

    /// Has the `jump` go to the next command.
    fn land(&mut self, jump: usize) {
        let next = self.executable.commands.len() as u32;
        let Command::Jump { to, .. } = &mut self.executable.commands[jump] else {
            unreachable!("it is a jump")
        };
        *to = next;
    }
}
