//! Exchanges, as a command that posts the messages and one that awaits them.
//!
//! The wait is put off until an instruction needs it, and whatever the program has recorded in between is computed
//! while the messages travel.

use super::frame::Frame;
use super::{Assembler, Posted, Stored};
use crate::Error;
use crate::trace::arena::Place;
use crate::trace::executable::Command;
use crate::trace::program::{Exchange, Instruction, Operation};
use fusile_ir::AxisOrder;
use std::sync::Arc;

impl Posted {
    /// Whether `instruction` must wait for it.
    pub(super) fn holds_up(&self, frame: &Frame, instruction: &Instruction) -> bool {
        let results = &frame.program.instructions[self.at].results;
        !matches!(instruction.operation, Operation::Array(_))
            || instruction.values().any(|x| results.contains(&x))
    }
}

impl Assembler {
    /// Starts the `exchange` that is the instruction `at`.
    pub(super) fn post(
        &mut self,
        frame: &mut Frame,
        at: usize,
        exchange: &Arc<Exchange>,
    ) -> Result<Posted, Error> {
        let instruction = &frame.program.instructions[at];
        let sent: Vec<Place> =
            self.operands(frame, &instruction.operands)?.iter().map(|x| x.place).collect();
        instruction.values().for_each(|value| frame.withhold(value));
        let mut received = Vec::new();
        for value in instruction.results.clone() {
            let place = self.acquire(frame.program.size(value) * exchange.dtype.size());
            frame.stored[value as usize] = Some(Stored { place, order: AxisOrder::row_major(1) });
            received.push(place);
        }
        self.executable
            .commands
            .push(Command::Post(Box::new((exchange.clone(), [sent.clone(), received]))));
        Ok(Posted { at, sent })
    }

    /// Waits for what was `posted`, before the instruction `next`.
    pub(super) fn receive(
        &mut self,
        frame: &mut Frame,
        Posted { at, sent }: Posted,
        next: usize,
    ) -> Result<(), Error> {
        self.settle(frame, at + 1..next)?;
        self.executable.commands.push(Command::Await);
        sent.into_iter().for_each(|place| self.release(place));
        frame.program.instructions[at]
            .results
            .clone()
            .for_each(|value| self.forget_if_unread(frame, value));
        Ok(())
    }
}
