//! The ways to fold many elements into one, with NumPy's meaning.
//!
//! Each is a monoid on a **state** of one or more fields. An element is *lifted* to a state, states
//! are *combined*, in any grouping, and the last state is *finished* to give the result. Fusion, the
//! schedules and the evaluators know only this description, so a new reduction is a variant and a
//! [`Definition`].

use crate::Elementwise::{self, *};
use crate::term::Number::{self, Greatest, Least, One, Zero};
use crate::term::Term::{self, A, Apply, B, Constant};
use crate::{Algebra, DType, Kind, Scalar};
use smallvec::SmallVec;

/// A way to fold many elements into one. On bools, `Min` is "all" and `Max` is "any".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The sum, in the operand's dtype.
    Sum,
    /// The sum along one axis, of each element after the last. So a line has the same bits in an array of
    /// any shape, which is what lets ranks share a field.
    SumInTurn,
    /// The product, in the operand's dtype.
    Prod,
    /// The least element, or NaN if there is one.
    Min,
    /// The greatest element, or NaN if there is one.
    Max,
    /// The row-major position of the first NaN, or else of the first least element.
    ArgMin,
    /// The row-major position of the first NaN, or else of the first greatest element.
    ArgMax,
    /// `log(sum(exp(x)))` without overflow.
    LogSumExp,
    /// The product of real floats, with its exponent kept apart so that no group of them can overflow.
    /// Only a GPU's running product uses it.
    ScaledProd,
}

/// The fields of a reduction's state. The first has the dtype of the elements.
pub type State<V> = SmallVec<[V; 2]>;

/// How the result of a fold of floats depends on the grouping of its elements.
#[derive(Clone, Copy, PartialEq)]
enum Grouping {
    /// Not at all.
    Exact,
    /// In its rounding.
    Rounds,
    /// Also, a group could overflow where no prefix does. So a scan is not regrouped.
    Overflows,
    /// In its rounding, which must not depend on sizes. So it is never regrouped.
    Fixed,
}

struct Definition {
    /// The Array API's name, or SciPy's.
    name: &'static str,
    /// The function of two elements that it repeats, or whose choice it follows.
    step: Elementwise,
    accepts: fn(DType) -> bool,
    grouping: Grouping,
    /// The state of no elements.
    identity: &'static [Number],
    /// The state of the element `a[0]`, whose position is `a[1]`.
    lift: &'static [Term],
    /// The state of the elements of `a` and `b` together.
    combine: &'static [Term],
    /// A cheaper way to combine them, if all those of `b` come later.
    append: Option<&'static [Term]>,
    /// The result, from the state `a`.
    finish: Term,
}

/// A reduction whose state is its result so far.
macro_rules! plain {
    ($name:literal, $step:ident, $identity:ident, $grouping:ident, $accepts:expr) => {
        Definition {
            name: $name,
            step: $step,
            accepts: $accepts,
            grouping: Grouping::$grouping,
            identity: &[$identity],
            lift: &[A(0)],
            combine: &[Apply($step, &[A(0), B(0)])],
            append: None,
            finish: A(0),
        }
    };
}

/// A reduction whose state is the best element and its position. `$a_holds` says that `a`'s element
/// is at least as good as `b`'s, and `$b_holds` the reverse. Neither holds if one is NaN.
macro_rules! search {
    ($name:literal, $step:ident, $identity:ident, $a_holds:expr, $b_holds:expr) => {{
        const A_WINS: Term = Apply(And, &[Apply(Invert, &[$b_holds]), Apply(Equal, &[B(0), B(0)])]);
        const B_WINS: Term = Apply(And, &[Apply(Invert, &[$a_holds]), Apply(Equal, &[A(0), A(0)])]);
        const B_TIES_FIRST: Term =
            Apply(And, &[Apply(Less, &[B(1), A(1)]), Apply(Invert, &[A_WINS])]);
        // Unlike a choice by `B_WINS`, this does not make the next step wait for the comparisons.
        const BEST: Term = Apply($step, &[B(0), A(0)]);
        Definition {
            name: $name,
            step: $step,
            accepts: |_| true,
            grouping: Grouping::Exact,
            // If nothing beats the identity, every element equals it, and the first is the answer.
            identity: &[$identity, Zero],
            lift: &[A(0), A(1)],
            combine: &[BEST, Apply(Where, &[Apply(Or, &[B_WINS, B_TIES_FIRST]), B(1), A(1)])],
            append: Some(&[BEST, Apply(Where, &[B_WINS, B(1), A(1)])]),
            finish: A(1),
        }
    }};
}

const A_IS_LOWER: Term = Apply(LessEqual, &[A(0), B(0)]);
const B_IS_LOWER: Term = Apply(LessEqual, &[B(0), A(0)]);

/// Bools and half floats are widened by the caller before they are summed or multiplied.
fn is_wide(dtype: DType) -> bool {
    !dtype.is_half() && dtype != DType::Bool
}

const SUM: Definition = plain!("sum", Add, Zero, Rounds, is_wide);
const SUM_IN_TURN: Definition = plain!("sum_in_turn", Add, Zero, Fixed, is_wide);
const PROD: Definition = plain!("prod", Multiply, One, Overflows, is_wide);
const MIN: Definition = plain!("min", Minimum, Greatest, Exact, |_| true);
const MAX: Definition = plain!("max", Maximum, Least, Exact, |_| true);
const ARG_MIN: Definition = search!("argmin", Minimum, Greatest, A_IS_LOWER, B_IS_LOWER);
const ARG_MAX: Definition = search!("argmax", Maximum, Least, B_IS_LOWER, A_IS_LOWER);

/// The state is the greatest element `m`, and the sum of `exp(x - m)` over the others. Leaving out
/// the 1 that `m` would add keeps the precision of a sum that is tiny beside it.
const LOG_SUM_EXP: Definition = {
    const GREATEST: Term = Apply(Maximum, &[A(0), B(0)]);
    const GAP: Term = Apply(Subtract, &[Apply(Minimum, &[A(0), B(0)]), GREATEST]);
    // Between equal infinities the gap is NaN.
    const SCALE: Term =
        Apply(Where, &[Apply(Equal, &[A(0), B(0)]), Constant(One), Apply(Exp, &[GAP])]);
    const UPPER: Term = Apply(Where, &[A_IS_LOWER, B(1), A(1)]);
    const LOWER: Term = Apply(Add, &[Constant(One), Apply(Where, &[A_IS_LOWER, A(1), B(1)])]);
    Definition {
        name: "logsumexp",
        step: LogAddExp,
        accepts: |dtype| dtype.is_float() && is_wide(dtype),
        grouping: Grouping::Rounds,
        identity: &[Least, Zero],
        lift: &[A(0), Constant(Zero)],
        combine: &[GREATEST, Apply(Add, &[UPPER, Apply(Multiply, &[LOWER, SCALE])])],
        append: None,
        finish: Apply(Add, &[A(0), Apply(Log1p, &[A(1)])]),
    }
};

/// The state is a magnitude from a half to two, with its sign, and the power of two to scale that by.
const SCALED_PROD: Definition = {
    const TWO: Term = Apply(Add, &[Constant(One), Constant(One)]);
    /// `$x` times two to the whole `$power`, in two steps since that power alone may be out of range.
    macro_rules! scaled {
        ($x:expr, $power:expr) => {{
            const HALF: Term = Apply(Floor, &[Apply(Divide, &[$power, TWO])]);
            const REST: Term = Apply(Subtract, &[$power, HALF]);
            Apply(
                Multiply,
                &[Apply(Multiply, &[$x, Apply(Pow, &[TWO, HALF])]), Apply(Pow, &[TWO, REST])],
            )
        }};
    }
    const LOGARITHM: Term = Apply(Round, &[Apply(Log2, &[Apply(Abs, &[A(0)])])]);
    const EXPONENT: Term =
        Apply(Where, &[Apply(IsFinite, &[LOGARITHM]), LOGARITHM, Constant(Zero)]);
    const PRODUCT: Term = Apply(Multiply, &[A(0), B(0)]);
    const DOUBLED: Term = Apply(Add, &[PRODUCT, PRODUCT]);
    const HALVED: Term = Apply(Multiply, &[PRODUCT, Apply(Divide, &[Constant(One), TWO])]);
    const IS_LARGE: Term = Apply(Less, &[TWO, Apply(Abs, &[PRODUCT])]);
    const IS_SMALL: Term = Apply(Less, &[Apply(Abs, &[DOUBLED]), Constant(One)]);
    const SUM: Term = Apply(Add, &[A(1), B(1)]);
    const LOWERED: Term = Apply(Where, &[IS_SMALL, Apply(Subtract, &[SUM, Constant(One)]), SUM]);
    Definition {
        name: "prod",
        step: Multiply,
        accepts: |dtype| dtype.is_float() && is_wide(dtype),
        grouping: Grouping::Rounds,
        identity: &[One, Zero],
        lift: &[scaled!(A(0), Apply(Negative, &[EXPONENT])), EXPONENT],
        combine: &[
            Apply(Where, &[IS_LARGE, HALVED, Apply(Where, &[IS_SMALL, DOUBLED, PRODUCT])]),
            Apply(Where, &[IS_LARGE, Apply(Add, &[SUM, Constant(One)]), LOWERED]),
        ],
        append: None,
        finish: scaled!(A(0), A(1)),
    }
};

impl Reduction {
    /// Every reduction that a program can record.
    pub const ALL: [Reduction; 8] = {
        use Reduction::*;
        [Sum, SumInTurn, Prod, Min, Max, ArgMin, ArgMax, LogSumExp]
    };

    fn definition(self) -> &'static Definition {
        match self {
            Reduction::Sum => &SUM,
            Reduction::SumInTurn => &SUM_IN_TURN,
            Reduction::Prod => &PROD,
            Reduction::Min => &MIN,
            Reduction::Max => &MAX,
            Reduction::ArgMin => &ARG_MIN,
            Reduction::ArgMax => &ARG_MAX,
            Reduction::LogSumExp => &LOG_SUM_EXP,
            Reduction::ScaledProd => &SCALED_PROD,
        }
    }

    /// Its name, such as `argmin`.
    pub fn name(self) -> &'static str {
        self.definition().name
    }

    /// The function of two elements that it repeats, or whose choice it follows.
    pub fn step(self) -> Elementwise {
        self.definition().step
    }

    /// Whether it is defined on elements of `dtype`.
    pub fn accepts(self, dtype: DType) -> bool {
        (self.definition().accepts)(dtype)
    }

    /// Whether its state is more than its result so far.
    pub fn has_compound_state(self) -> bool {
        self.definition().identity.len() > 1
    }

    /// Whether it gives a position rather than a value.
    pub fn finds_position(self) -> bool {
        self.definition().lift.contains(&A(1))
    }

    /// The dtype of its result, for elements of `dtype`.
    pub fn result(self, dtype: DType) -> DType {
        if self.finds_position() { DType::Int64 } else { dtype }
    }

    /// Whether the bits of its result depend on the order in which elements of `dtype` are combined.
    pub fn rounds(self, dtype: DType) -> bool {
        self.definition().grouping != Grouping::Exact && dtype.kind() >= Kind::Float
    }

    /// Whether a scan may combine elements of `dtype` in groups. A running product of floats may
    /// not: a group could overflow where the product so far does not.
    pub fn regroups(self, dtype: DType) -> bool {
        matches!(self.definition().grouping, Grouping::Exact | Grouping::Rounds)
            || dtype.kind() < Kind::Float
    }

    /// Whether even a fold must take its elements one after another.
    pub fn has_fixed_order(self) -> bool {
        self.definition().grouping == Grouping::Fixed
    }

    /// What folding no elements of `dtype` gives, before any position is taken.
    pub fn identity(self, dtype: DType) -> Scalar {
        self.field_identity(0, dtype)
    }

    /// One field of the state of no elements, as a `dtype`.
    pub fn field_identity(self, field: usize, dtype: DType) -> Scalar {
        self.definition().identity[field].at(dtype)
    }

    /// Like [`field_identity`](Self::field_identity), but it changes nothing that it is combined
    /// with, not even a zero's sign. So a sum's is -0.0, where NumPy's sums start from +0.0.
    pub fn neutral(self, field: usize, dtype: DType) -> Scalar {
        if self.step() != Add || dtype.kind() < Kind::Float {
            return self.field_identity(field, dtype);
        }
        Scalar::from_parts(dtype, [Scalar::from_f64(dtype.real(), -0.0).parts()[0]; 2])
    }

    /// The state of one `element`. It needs a `position` if it [finds one](Self::finds_position).
    pub fn lift<G: Algebra>(
        self,
        algebra: &mut G,
        element: G::Value,
        position: Option<G::Value>,
    ) -> State<G::Value> {
        let given: State<G::Value> = [element].into_iter().chain(position).collect();
        evaluate(self.definition().lift, algebra, &given, &[])
    }

    /// The state of the elements of `a` and `b` together, whichever come first.
    pub fn combine<G: Algebra>(
        self,
        algebra: &mut G,
        a: &[G::Value],
        b: &[G::Value],
    ) -> State<G::Value> {
        evaluate(self.definition().combine, algebra, a, b)
    }

    /// The state of the `earlier` elements and then the `later` ones.
    pub fn append<G: Algebra>(
        self,
        algebra: &mut G,
        earlier: &[G::Value],
        later: &[G::Value],
    ) -> State<G::Value> {
        let Definition { append, combine, .. } = self.definition();
        evaluate(append.unwrap_or(combine), algebra, earlier, later)
    }

    /// The result for the elements that `state` stands for.
    pub fn finish<G: Algebra>(self, algebra: &mut G, state: &[G::Value]) -> G::Value {
        self.definition().finish.evaluate(algebra, state, &[])
    }
}

fn evaluate<G: Algebra>(
    terms: &[Term],
    algebra: &mut G,
    a: &[G::Value],
    b: &[G::Value],
) -> State<G::Value> {
    terms.iter().map(|term| term.evaluate(algebra, a, b)).collect()
}
