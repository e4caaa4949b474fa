//! Finds the *active* values of a program: those that have a derivative with respect to some parameters.

use super::marker::{Level, Marker};
use super::program::{Instruction, Operation, Program};
use crate::node::Op;
use fusile_ir::Elementwise::{Ceil, Floor, FloorDivide, Round, Sign, Trunc};
use fusile_ir::Kind;

impl Program {
    /// Whether each value is active at this `level`, given which parameters are.
    pub fn activity(&self, mut is_active: Vec<bool>, level: Level) -> Vec<bool> {
        for instruction in &self.instructions {
            let results = self.spread(instruction, &instruction.flags(&is_active), level);
            let kinds = self.types_of(instruction).iter().map(|(dtype, _)| dtype.kind());
            is_active
                .extend(results.into_iter().zip(kinds).map(|(is, kind)| is && kind >= Kind::Float));
        }
        is_active
    }

    /// Which parameters of this loop's body are active in any round, given those that are in the first.
    pub fn activity_in_rounds(&self, mut is_active: Vec<bool>, level: Level) -> Vec<bool> {
        loop {
            let (before, next) = (is_active.clone(), self.active_results(is_active.clone(), level));
            is_active.iter_mut().zip(&next[1..]).for_each(|(is, next)| *is |= next);
            if is_active == before {
                return is_active;
            }
        }
    }

    pub(super) fn active_results(&self, is_active: Vec<bool>, level: Level) -> Vec<bool> {
        let all = self.activity(is_active, level);
        self.results.iter().map(|result| result.is_among(&all)).collect()
    }

    /// Which results of `instruction` are active, unless they are integers, given which `operands` are.
    pub fn spread(&self, instruction: &Instruction, operands: &[bool], level: Level) -> Vec<bool> {
        let count = instruction.results.len();
        let all = |is_active| vec![is_active; count];
        match &instruction.operation {
            _ if !operands.contains(&true) && !instruction.exchanges_derivatives(level) => {
                all(false)
            }
            Operation::Array(Op::Elementwise(Floor | Ceil | Trunc | Round | FloorDivide)) => {
                all(false)
            }
            Operation::Array(Op::Elementwise(Sign)) => {
                all(self.types_of(instruction)[0].0.is_complex())
            }
            Operation::Array(_) | Operation::Check(_) | Operation::Exchange(_) => all(true),
            Operation::Loop { body, .. } => {
                body.activity_in_rounds(operands[1..].to_vec(), level)[..count].to_vec()
            }
            Operation::Branch([first, second]) => {
                let (these, those) = operands[1..].split_at(first.parameters);
                let others = second.active_results(those.to_vec(), level);
                first
                    .active_results(these.to_vec(), level)
                    .into_iter()
                    .zip(others)
                    .map(|(a, b)| a || b)
                    .collect()
            }
            Operation::Mark(Marker::Proxy) => all(operands.get(1) == Some(&true)),
            Operation::Mark(marker @ Marker::Detach(_)) if marker.concerns(level) => all(false),
            Operation::Mark(marker @ Marker::Custom { inputs, .. }) if marker.concerns(level) => {
                all(operands[..count + inputs].contains(&true))
            }
            Operation::Mark(_) => operands[..count].to_vec(),
        }
    }
}
