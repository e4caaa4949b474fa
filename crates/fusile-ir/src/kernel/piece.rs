//! Lets a long launch of a GPU kernel be given to the device a piece at a time.

use super::{Kernel, Op, Pure, Slot, Statement, Value, Values};
use crate::DType;
use crate::primitive::{Binary, Comparison};

impl Kernel {
    /// The kernel that does only some of this one's workgroups. It has three more slots: the first
    /// workgroup of the piece, the one after its last, and how many the whole launch has.
    pub fn for_pieces(&self) -> Kernel {
        let (mut kernel, index) = (self.clone(), self.index_type());
        let (entry, mut prologue) = (&mut kernel.entry, Vec::new());
        let mut value = |ty| {
            entry.types.push(ty);
            Value(entry.types.len() as u32 - 1)
        };
        let mut define = |result: Value, pure| {
            prologue.push(Statement { results: Values::from_elem(result, 1), op: Op::Pure(pure) });
            result
        };
        let [first, end, whole] = [0, 1, 2].map(|at| {
            kernel.slots.push(Slot::Scalar(index.dtype));
            define(value(index), Pure::Argument(self.slots.len() + at))
        });
        let in_piece = value(index);
        let group = define(value(index), Pure::Binary(Binary::Add, [first, in_piece]));
        let is_ours =
            define(value(index.of(DType::Bool)), Pure::Compare(Comparison::Lt, [group, end]));
        // A spare workgroup takes a number that the kernel already knows to be spare.
        define(self.entry.parameters[0], Pure::Select([is_ours, group, whole]));
        entry.parameters[0] = in_piece;
        entry.body.statements.splice(..0, prologue);
        kernel
    }
}
