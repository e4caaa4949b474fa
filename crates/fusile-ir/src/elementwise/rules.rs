//! The columns of the table of elementwise functions, and the words that its rows are written in.

use crate::DType::{self, *};
use crate::Kind;
use crate::kernel::Operation;
use std::ops::Range;

/// One function of the table.
#[derive(Debug)]
pub struct Row {
    /// The Array API's name, or else NumPy's.
    pub name: &'static str,
    /// NumPy's other names for it.
    pub synonyms: &'static [&'static str],
    /// The names of its operands.
    pub operands: &'static [&'static str],
    /// What it computes, in a sentence or two.
    pub doc: &'static str,
    /// Its dtypes and its algebra.
    pub rules: Rules,
}

/// Which dtypes a function takes and gives, and what else is known of it.
#[derive(Debug)]
pub struct Rules {
    /// The dtypes that its definition computes in.
    pub accepts: DTypes,
    /// How the operands' common dtype is brought among those.
    pub promotion: Promotion,
    /// The operands that take part in promotion. Its definition converts the others.
    pub promoted: Range<usize>,
    /// Its value on a real dtype that it does not accept. With none, such a dtype is an error.
    pub trivial: Option<Trivial>,
    /// The dtype of its result.
    pub output: Output,
    /// The function to suggest when it refuses bools.
    pub for_bools: Option<&'static str>,
    /// The result of folding it over no elements.
    pub identity: Option<f64>,
    /// Whether a fold of it may be regrouped, where no reduction stands for that fold.
    pub is_associative: bool,
    /// What a coarse cost model counts it as.
    pub cost: Operation,
    /// How users reach it.
    pub exposure: Exposure,
}

/// A set of dtypes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DTypes(u16);

impl DTypes {
    const fn of(dtypes: &[DType]) -> DTypes {
        match dtypes {
            [] => DTypes(0),
            [first, rest @ ..] => DTypes(1 << *first as u16).or(DTypes::of(rest)),
        }
    }

    const fn or(self, other: DTypes) -> DTypes {
        DTypes(self.0 | other.0)
    }

    /// Whether `dtype` is among them.
    #[inline]
    pub const fn contains(self, dtype: DType) -> bool {
        self.0 >> dtype as u16 & 1 == 1
    }
}

const BOOLS: DTypes = DTypes::of(&[Bool]);
/// Signed and unsigned integers.
pub const INTEGERS: DTypes =
    DTypes::of(&[Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64]);
/// The floats that can be the parts of a complex number.
pub const PARTS: DTypes = DTypes::of(&[Float32, Float64]);
/// Real floats.
pub const FLOATS: DTypes = PARTS.or(DTypes::of(&[Float16, BFloat16]));
/// Complex floats.
pub const COMPLEX: DTypes = DTypes::of(&[Complex64, Complex128]);
/// Bools and integers.
pub const EXACT: DTypes = BOOLS.or(INTEGERS);
/// Real and complex floats.
pub const INEXACT: DTypes = FLOATS.or(COMPLEX);
/// Integers and real floats.
pub const REALS: DTypes = INTEGERS.or(FLOATS);
/// Every dtype but `Bool`.
pub const NUMBERS: DTypes = INTEGERS.or(INEXACT);
/// Every dtype.
pub const ANY: DTypes = EXACT.or(INEXACT);

/// How a function changes the dtype in which its operands meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promotion {
    /// It keeps that dtype.
    Common,
    /// Bools become this dtype.
    BoolsTo(DType),
    /// Bools and integers become `Float64`.
    ExactToFloat64,
    /// Bools and integers become the narrowest float that holds each operand.
    ExactToLeastFloat,
    /// That dtype is promoted with this one.
    AtLeast(DType),
    /// Every dtype becomes `Bool`.
    ToBool,
}

impl Promotion {
    /// The dtype to compute in, for operands of the `strong` dtypes that meet in `common`.
    #[inline]
    pub fn apply(self, common: DType, strong: impl Iterator<Item = DType>) -> DType {
        let is_exact = common.kind() < Kind::Float;
        match self {
            Promotion::BoolsTo(dtype) if common == Bool => dtype,
            Promotion::ExactToFloat64 if is_exact => Float64,
            // `Int8` and `UInt8` meet in `Int16`, yet `Float16` holds both.
            Promotion::ExactToLeastFloat if is_exact => {
                let widest = strong.filter(|dtype| dtype.is_integer()).max_by_key(|x| x.size());
                widest.unwrap_or(common).promote(Float16)
            }
            Promotion::AtLeast(dtype) => common.promote(dtype),
            Promotion::ToBool => Bool,
            Promotion::Common
            | Promotion::BoolsTo(_)
            | Promotion::ExactToFloat64
            | Promotion::ExactToLeastFloat => common,
        }
    }
}

/// A result that needs no computing, such as the floor of an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trivial {
    /// The operand.
    Itself,
    /// This number everywhere.
    Constant(i64),
}

/// The dtype of a result, from the one that the function computes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// The same.
    Same,
    /// That of its parts.
    Real,
    /// The complex one with such parts.
    Complex,
    /// Always this one.
    Fixed(DType),
}

/// The output of a predicate.
pub const BOOL: Output = Output::Fixed(Bool);

impl Output {
    /// The dtype of the result, for operands of `dtype`.
    #[inline]
    pub fn of(self, dtype: DType) -> DType {
        match self {
            Output::Same => dtype,
            Output::Real => dtype.real(),
            Output::Complex => dtype.promote(Complex64),
            Output::Fixed(fixed) => fixed,
        }
    }
}

/// How users reach a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    /// In Python it is a ufunc.
    Ufunc,
    /// It is a ufunc of `fusile.special`, as it is of `scipy.special`.
    Special,
    /// NumPy has a plain function, with a signature of its own, which the package spells out.
    Plain,
    /// It has no name outside Fusile.
    Internal,
}

/// A ufunc that is defined on the dtypes that it `accepts`, and on no others.
pub const fn on(accepts: DTypes) -> Rules {
    Rules {
        accepts,
        promotion: Promotion::Common,
        promoted: 0..usize::MAX,
        trivial: None,
        output: Output::Same,
        for_bools: None,
        identity: None,
        is_associative: false,
        cost: Operation::Arithmetic,
        exposure: Exposure::Ufunc,
    }
}

/// A function that takes bools as the narrowest integers.
pub const fn arithmetic(accepts: DTypes) -> Rules {
    on(accepts).promoting(Promotion::BoolsTo(Int8))
}

/// An [`arithmetic`] function that divides.
pub const fn division(accepts: DTypes) -> Rules {
    arithmetic(accepts).costing(Operation::IntegerDivision)
}

/// A function that takes bools and integers as the narrowest floats that hold them.
pub const fn floating(accepts: DTypes) -> Rules {
    on(accepts).promoting(Promotion::ExactToLeastFloat)
}

/// A [`floating`] function that needs a polynomial or a square root.
pub const fn transcendental(accepts: DTypes) -> Rules {
    floating(accepts).costing(Operation::Transcendental)
}

/// One of SciPy's special functions, which take bools and integers as `Float64`.
pub const fn special(accepts: DTypes) -> Rules {
    transcendental(accepts).promoting(Promotion::ExactToFloat64).exposed(Exposure::Special)
}

/// A function of whether its operands are non-zero.
pub const LOGICAL: Rules = on(BOOLS).promoting(Promotion::ToBool).giving(BOOL);

#[allow(missing_docs, reason = "each sets one field")]
impl Rules {
    pub const fn promoting(self, promotion: Promotion) -> Rules {
        Rules { promotion, ..self }
    }

    pub const fn promoting_only(self, promoted: Range<usize>) -> Rules {
        Rules { promoted, ..self }
    }

    pub const fn or_else(self, trivial: Trivial) -> Rules {
        Rules { trivial: Some(trivial), ..self }
    }

    pub const fn giving(self, output: Output) -> Rules {
        Rules { output, ..self }
    }

    pub const fn for_bools(self, function: &'static str) -> Rules {
        Rules { for_bools: Some(function), ..self }
    }

    pub const fn identity(self, identity: f64) -> Rules {
        Rules { identity: Some(identity), ..self }
    }

    pub const fn associative(self) -> Rules {
        Rules { is_associative: true, ..self }
    }

    pub const fn costing(self, cost: Operation) -> Rules {
        Rules { cost, ..self }
    }

    pub const fn exposed(self, exposure: Exposure) -> Rules {
        Rules { exposure, ..self }
    }
}

/// The `&'static` [`Row`] with these parts of a line of the table.
#[macro_export]
macro_rules! elementwise_row {
    ($($doc:literal)+ ; $name:tt ($($operand:ident),+) $(| $synonym:ident)* = $rules:expr) => {{
        #[allow(unused_imports, reason = "a row needs only some of the words")]
        use $crate::{
            DType::*,
            elementwise::{Exposure::*, Promotion::*, Trivial::*, *},
            kernel::Operation::*,
        };
        &const {
            Row {
                name: $crate::elementwise_row!(@name $name),
                synonyms: &[$(stringify!($synonym)),*],
                operands: &[$(stringify!($operand)),+],
                doc: concat!($($doc),+).trim_ascii(),
                rules: $rules,
            }
        }
    }};
    (@name $name:literal) => { $name };
    (@name $name:ident) => { stringify!($name) };
}
