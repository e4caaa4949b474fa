//! Binary searches, one in each thread.

use super::Operand;
use super::code::{Code, Val};
use super::order::{Order, bits_of, precedes};
use super::passes::Passes;
use fusile_ir::DType::{Bool, Int64};

/// Fills `counts` with how many elements of `sorted` come before each of the `queries`.
pub fn search(passes: &mut Passes, [sorted, queries, counts]: [&Operand; 3], after_equals: bool) {
    let order = Order { dtype: sorted.dtype, descending: false };
    passes.each("binary search", counts.len, |code, at| {
        let ranks = |of: &Operand, at| {
            order.ranks(&order.load(code.array(of.buffer, bits_of(of.dtype)), code.always(), at))
        };
        let (wanted, tie) = (ranks(queries, at), code.constant(Bool, after_equals.into()));
        let count = partition_point(code, code.size(sorted.len), |at| {
            precedes(&ranks(sorted, at), &wanted, tie)
        });
        code.array(counts.buffer, Int64).set(at, count);
    });
}

/// How many of `len` positions are `is_before`, which holds up to some point.
///
/// Every search takes the same number of steps, so a subgroup's threads stay together.
pub fn partition_point<'a>(
    code: &Code<'a>,
    len: Val<'a>,
    is_before: impl FnOnce(Val<'a>) -> Val<'a>,
) -> Val<'a> {
    let narrow = |state: &[Val<'a>]| {
        let (least, possible) = (state[0], state[1]);
        let step = possible >> 1;
        vec![least.unless(is_before(least + step - 1), least + step), possible - step]
    };
    code.repeat(&[code.index(0), len + 1], |state| state[1].gt(1), narrow)[0]
}
