//! What the maths is written against.

use fusile_ir::DType;
use fusile_ir::primitive::{Binary, Comparison, Unary};

/// Which primitives a target has as they are defined. The others are made from those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Abilities {
    /// Whether it has `Float64` at all.
    pub has_float64: bool,
    /// Whether it converts between `Float16` and `Float32`.
    pub converts_float16: bool,
    /// Whether its multiply-add rounds once, for `Float32` and for `Float64`.
    pub fuses: [bool; 2],
    /// Whether its quotients and square roots are correctly rounded.
    pub rounds_quotients: bool,
    /// Whether dividing integers as such beats dividing them as floats, as it does without vectors.
    pub divides_integers: bool,
}

impl Abilities {
    /// Those of a CPU that has every instruction.
    pub const EXACT: Abilities = Abilities {
        has_float64: true,
        converts_float16: true,
        fuses: [true; 2],
        rounds_quotients: true,
        divides_integers: false,
    };
}

/// Something that performs, or records, the [primitive](fusile_ir::primitive) operations.
///
/// A value stands for one element or for a vector of them; code written against this trait cannot
/// tell, and each lane's result never depends on its neighbours. A lane may hold any bits at all,
/// so nothing may trap, loop forever or index out of range for any input.
pub trait Machine: Sized {
    /// A value of a real dtype.
    type Value: Copy;

    /// The dtype of `value`.
    fn dtype(&self, value: Self::Value) -> DType;

    /// The constant with these bits.
    fn constant(&self, dtype: DType, bits: u64) -> Self::Value;

    /// `op(a)`.
    fn unary(&self, op: Unary, a: Self::Value) -> Self::Value;

    /// `op(a, b)`.
    fn binary(&self, op: Binary, a: Self::Value, b: Self::Value) -> Self::Value;

    /// `op(a, b)`, as a bool.
    fn compare(&self, op: Comparison, a: Self::Value, b: Self::Value) -> Self::Value;

    /// `a * b + c` with one rounding.
    fn fma(&self, a: Self::Value, b: Self::Value, c: Self::Value) -> Self::Value;

    /// `if condition { a } else { b }`.
    fn select(&self, condition: Self::Value, a: Self::Value, b: Self::Value) -> Self::Value;

    /// A conversion that [`converts`](fusile_ir::primitive::converts) allows.
    fn convert(&self, to: DType, a: Self::Value) -> Self::Value;

    /// The same bits as another dtype of the same size. Neither is `Bool`.
    fn bitcast(&self, to: DType, a: Self::Value) -> Self::Value;

    /// `table[index]` as a `UInt64`, for an `Int64` index within the table. It is slow on vectors,
    /// so it belongs in a [`patch`](Self::patch).
    fn lookup(&self, table: &'static [u64], index: Self::Value) -> Self::Value;

    /// `rare(arguments)` in the lanes where `condition` holds, and `usual` in the others.
    ///
    /// `rare` runs only if some lane needs it, but then on all of them. It is compiled once for
    /// each `name` and argument types, however often it is used.
    #[expect(clippy::type_complexity, reason = "an alias would hide the arities")]
    fn patch<const A: usize, const N: usize>(
        &self,
        condition: Self::Value,
        usual: [Self::Value; N],
        name: &'static str,
        arguments: [Self::Value; A],
        rare: fn(&Self, [Self::Value; A]) -> [Self::Value; N],
    ) -> [Self::Value; N];

    /// `while condition(state) { state = step(state) }`, in each lane. `step` also runs on lanes
    /// that have finished, and its result there is dropped.
    fn repeat<const N: usize>(
        &self,
        state: [Self::Value; N],
        condition: impl Fn([Self::Value; N]) -> Self::Value,
        step: impl Fn([Self::Value; N]) -> [Self::Value; N],
    ) -> [Self::Value; N];

    /// `body(arguments)`, compiled once for each `name` and argument types.
    fn outline<const A: usize>(
        &self,
        _name: &'static str,
        arguments: [Self::Value; A],
        body: fn(&Self, [Self::Value; A]) -> Self::Value,
    ) -> Self::Value {
        body(self, arguments)
    }

    /// Which of the primitives above it has as they are defined.
    #[inline(always)]
    fn abilities(&self) -> Abilities {
        Abilities::EXACT
    }
}
