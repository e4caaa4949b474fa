//! Folds and scans of scalars, one at a time and in order, with no kernel.

use fusile_ir::{Algebra, DType, Elementwise, Reduction, Scalar, State};
use fusile_maths as maths;

/// A fold that is under way. For up to [`SHORT`](crate::SHORT) elements in row-major order, and for
/// any number if the reduction does not [round](Reduction::rounds), it gives a kernel's bits.
#[derive(Clone, Debug)]
pub struct ScalarFold {
    op: Reduction,
    /// That of the elements so far. It has no fields until there is one.
    state: State<Scalar>,
    count: i64,
}

impl ScalarFold {
    /// A fold of no elements yet.
    pub fn new(op: Reduction) -> ScalarFold {
        ScalarFold { op, state: State::new(), count: 0 }
    }

    /// Takes in the next element.
    pub fn push(&mut self, element: Scalar) {
        let position = Scalar::from_i64(DType::Int64, self.count);
        let next = self.op.lift(&mut Scalars, element, Some(position));
        self.state =
            if self.count == 0 { next } else { self.op.append(&mut Scalars, &self.state, &next) };
        self.count += 1;
    }

    /// A scan's result at the latest element.
    ///
    /// # Panics
    /// If there is no element.
    pub fn prefix(&self) -> Scalar {
        self.op.finish(&mut Scalars, &self.state)
    }

    /// A reduction's result. It is the [prefix](Self::prefix), but a sum starts from +0.0.
    ///
    /// # Panics
    /// If there is no element.
    pub fn total(&self) -> Scalar {
        let prefix = self.prefix();
        match self.op {
            Reduction::Sum => {
                Scalars.apply(Elementwise::Add, &[self.op.identity(prefix.dtype()), prefix])
            }
            _ => prefix,
        }
    }
}

struct Scalars;

impl Algebra for Scalars {
    type Value = Scalar;

    fn dtype(&self, value: Scalar) -> DType {
        value.dtype()
    }

    fn constant(&mut self, value: Scalar) -> Scalar {
        value
    }

    fn apply(&mut self, op: Elementwise, operands: &[Scalar]) -> Scalar {
        maths::evaluate(op, operands)
    }
}
