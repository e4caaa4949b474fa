//! The functions of single elements, with NumPy's meaning.

mod rules;
mod table;

pub use rules::*;

use crate::kernel::Operation;
use crate::{DType, elementwise_row, elementwise_table};

macro_rules! primitives {
    (
        primitive {$(
            $(#[doc = $doc:literal])+
            $variant:ident: $name:tt $(/ $try_name:ident)? ($($operand:ident),+)
                $(| $synonym:ident)* = $rules:expr;
        )*}
        composed $composed:tt
    ) => {
        /// A primitive function of the elements at one position. Promotion has already happened:
        /// its operands share one dtype, apart from `Where`'s condition.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Elementwise {
            $($(#[doc = $doc])+ $variant,)*
            /// A real float to the power of so many halves: not 0, nor beyond [`MOST_HALVES`](Self::MOST_HALVES).
            PowHalves(i8),
            /// Converts to this dtype. Floats saturate as integers, and NaN gives 0.
            Cast(DType),
        }

        impl Elementwise {
            /// Every operation that has no parameter.
            pub const ALL: [Elementwise; [$(Elementwise::$variant),*].len()] =
                [$(Elementwise::$variant),*];

            /// Its row of the table.
            #[inline]
            pub const fn row(self) -> &'static Row {
                match self {
                    $(Elementwise::$variant => {
                        elementwise_row!($($doc)+; $name ($($operand),+) $(| $synonym)* = $rules)
                    })*
                    Elementwise::PowHalves(_) => {
                        elementwise_row!("A fixed power."; "pow"(x) = on(FLOATS).exposed(Internal))
                    }
                    Elementwise::Cast(_) => {
                        elementwise_row!("A conversion."; "astype"(x) = on(ANY).exposed(Internal))
                    }
                }
            }
        }
    };
}

elementwise_table!(primitives);

impl Elementwise {
    /// Each whole or half power up to so many halves has code of its own.
    pub const MOST_HALVES: i8 = 32;

    /// The Array API's name.
    #[inline]
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// How many operands it takes.
    #[inline]
    pub fn arity(self) -> usize {
        self.row().operands.len()
    }

    /// Whether it is defined on operands of `dtype`.
    #[inline]
    pub fn accepts(self, dtype: DType) -> bool {
        self.row().rules.accepts.contains(dtype)
    }

    /// The dtype of its result, for operands of `dtype`.
    #[inline]
    pub fn result(self, dtype: DType) -> DType {
        if let Elementwise::Cast(to) = self { to } else { self.row().rules.output.of(dtype) }
    }

    /// What a coarse cost model counts it as, for operands of `dtype`.
    pub fn cost(self, dtype: DType) -> Operation {
        match self.row().rules.cost {
            Operation::IntegerDivision if !dtype.is_integer() => Operation::Arithmetic,
            cost => cost,
        }
    }
}
