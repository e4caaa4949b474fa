//! The kernel's integers and flags, as real numbers and chances.

use crate::cost::formula::{Operator, Operator::*, Term, Terms};
use fusile_ir::DType;
use fusile_ir::primitive::{Binary, Comparison};

pub fn arithmetic(terms: &mut Terms, op: Binary, dtype: DType, a: Term, b: Term) -> Option<Term> {
    let power = terms.known(b).map(f64::exp2);
    let op: Operator = match op {
        Binary::And if dtype == DType::Bool => Mul,
        Binary::Add => Add,
        Binary::Sub => Sub,
        Binary::Mul => Mul,
        Binary::Div => Quotient,
        Binary::Min | Binary::And => Min,
        Binary::Max | Binary::Or | Binary::Xor => Max,
        Binary::Shl => return Some(terms.with(Mul, a, power?)),
        Binary::Shr => return Some(terms.with(Quotient, a, power?)),
        Binary::Rem => {
            let quotient = terms.apply(Quotient, a, b);
            let whole = terms.apply(Mul, quotient, b);
            return Some(terms.apply(Sub, a, whole));
        }
    };
    Some(terms.apply(op, a, b))
}

pub fn comparison(terms: &mut Terms, op: Comparison, a: Term, b: Term) -> Term {
    let (one, less, greater) =
        (terms.number(1.0), terms.apply(Less, a, b), terms.apply(Less, b, a));
    let differs = terms.apply(Add, less, greater);
    match op {
        Comparison::Lt => less,
        Comparison::Le => terms.apply(Sub, one, greater),
        Comparison::Ne => differs,
        Comparison::Eq => terms.apply(Sub, one, differs),
    }
}

/// `a` with this chance, and otherwise `b`.
pub fn blend(terms: &mut Terms, chance: Term, a: Term, b: Term) -> Term {
    let gap = terms.apply(Sub, a, b);
    let part = terms.apply(Mul, gap, chance);
    terms.apply(Add, b, part)
}
