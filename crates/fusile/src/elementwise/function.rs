//! The elementwise functions by name, and the dtype that NumPy computes each in.

use crate::operand::{Operand, common_dtype};
use crate::{DType, Result};
use fusile_ir::elementwise::{Exposure, Row};
use fusile_ir::{Elementwise, elementwise_row, elementwise_table};

macro_rules! functions {
    (
        primitive $primitive:tt
        composed {$(
            $(#[doc = $doc:literal])+
            $variant:ident: $name:tt $(/ $try_name:ident)? ($($operand:ident),+)
                $(| $synonym:ident)* = $rules:expr;
        )*}
    ) => {
        /// A function of the table of elementwise functions.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Function {
            /// A primitive one, which the compiler knows.
            Core(Elementwise),
            $($(#[doc = $doc])+ $variant,)*
        }

        impl Function {
            const COMPOSED: &[Function] = &[$(Function::$variant),*];

            /// Its row of the table.
            #[inline]
            pub const fn row(self) -> &'static Row {
                match self {
                    Function::Core(op) => op.row(),
                    $(Function::$variant => {
                        elementwise_row!($($doc)+; $name ($($operand),+) $(| $synonym)* = $rules)
                    })*
                }
            }
        }
    };
}

elementwise_table!(functions);

impl Function {
    /// Every function that users can name.
    pub fn all() -> impl Iterator<Item = Function> {
        let all = Elementwise::ALL.map(Function::Core).into_iter();
        let all = all.chain(Function::COMPOSED.iter().copied());
        all.filter(|function| function.row().rules.exposure != Exposure::Internal)
    }

    /// The function with this [name](Self::name).
    pub fn from_name(name: &str) -> Option<Function> {
        Function::all().find(|function| function.name() == name)
    }

    /// The Array API's name, or else NumPy's.
    #[inline]
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// How many operands it takes.
    #[inline]
    pub fn arity(self) -> usize {
        self.row().operands.len()
    }
}

/// The dtype that the function of `row` computes in, for `operands`.
#[inline]
pub(super) fn operand_dtype(row: &Row, operands: &[Operand]) -> Result<DType> {
    let rules = &row.rules;
    let promoted = &operands[rules.promoted.start..rules.promoted.end.min(operands.len())];
    let strong = promoted.iter().filter_map(Operand::dtype);
    let dtype = rules.promotion.apply(common_dtype(promoted), strong);
    if rules.accepts.contains(dtype) || rules.trivial.is_some() && !dtype.is_complex() {
        return Ok(dtype);
    }
    let remedy = match rules.for_bools {
        Some(other) if dtype == DType::Bool => {
            &format!("Use {other}, or cast to an integer first.")
        }
        _ if dtype.is_complex() => "Apply it to the real and imaginary parts.",
        _ => "Cast to an integer dtype first.",
    };
    fail!(Type, "{}: not defined on {dtype}. {remedy}", row.name)
}
