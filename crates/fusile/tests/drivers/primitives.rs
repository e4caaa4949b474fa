//! Every primitive that a backend claims gives the bits that define it.

use crate::harness::{dtypes, map, may_flush, same, samples};
use fusile_ir::DType::{self, Bool, Float16, Float32, Float64};
use fusile_ir::kernel::{Builder, Value};
use fusile_ir::primitive::{self, Binary, Comparison, Unary};
use fusile_runtime::gpu::backend::Backend;

#[derive(Clone, Copy, Debug)]
enum Primitive {
    Unary(Unary),
    Binary(Binary),
    Compare(Comparison),
    Fma,
    Convert(DType),
}

impl Primitive {
    fn claimed(backend: &dyn Backend, dtype: DType) -> Vec<Primitive> {
        use {Binary::*, Comparison::*, Unary::*};
        let abilities = backend.gpu().abilities;
        let unary = [Neg, Abs, Not, Sqrt, Floor, Ceil, Trunc, RoundEven, CountOnes];
        let binary = [Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor, Shl, Shr];
        let all = (unary.map(Primitive::Unary).into_iter())
            .chain(binary.map(Primitive::Binary))
            .chain([Eq, Ne, Lt, Le].map(Primitive::Compare))
            .chain([Primitive::Fma])
            .chain(dtypes(backend).map(Primitive::Convert));
        all.filter(|&op| match op {
            Primitive::Unary(Sqrt) | Primitive::Binary(Div)
                if dtype.is_float() && !abilities.rounds_quotients =>
            {
                false
            }
            Primitive::Unary(op) => op.accepts(dtype),
            Primitive::Binary(op) => op.accepts(dtype),
            Primitive::Compare(op) => op.accepts(dtype),
            Primitive::Fma => {
                primitive::is_computable_float(dtype)
                    && abilities.fuses[usize::from(dtype == Float64)]
            }
            Primitive::Convert(to) => {
                let has_halves = abilities.converts_float16 || ![dtype, to].contains(&Float16);
                primitive::converts(dtype, to) && has_halves
            }
        })
        .collect()
    }

    fn record(self, code: &Builder, x: &[Value]) -> Value {
        match self {
            Primitive::Unary(op) => code.unary(op, x[0]),
            Primitive::Binary(op @ (Binary::Div | Binary::Rem)) => {
                let ty = code.type_of(x[0]);
                let is_idle = code.compare(Comparison::Eq, x[3], code.constant(ty, 0));
                let idle = if ty.dtype.is_float() { x[3] } else { code.constant(ty, 1) };
                code.binary(op, x[0], code.select(is_idle, idle, x[3]))
            }
            Primitive::Binary(op) => code.binary(op, x[0], x[1]),
            Primitive::Compare(op) => code.compare(op, x[0], x[1]),
            Primitive::Fma => code.fma(x[0], x[1], x[2]),
            Primitive::Convert(to) => code.convert(to, x[0]),
        }
    }

    /// The result, if it is defined.
    fn apply(self, dtype: DType, [a, b, c, divisor]: [u64; 4]) -> Option<(DType, u64)> {
        Some(match self {
            Primitive::Unary(op) => (dtype, op.apply(dtype, a)),
            Primitive::Binary(op @ (Binary::Div | Binary::Rem)) => {
                (dtype, op.apply(dtype, a, divisor))
            }
            Primitive::Binary(op) => (dtype, op.apply(dtype, a, b)),
            Primitive::Compare(op) => (Bool, op.apply(dtype, a, b).into()),
            Primitive::Fma => (dtype, primitive::fma(dtype, a, b, c)),
            Primitive::Convert(to) => {
                let bits = primitive::convert(dtype, to, a);
                let back = primitive::float_value(Float64, primitive::convert(to, Float64, bits));
                if dtype.is_float() && to.is_integer() {
                    let whole = primitive::float_value(dtype, a).trunc();
                    let past_max = f64::from(to.bits() - u32::from(to.is_signed())).exp2();
                    (whole == back && whole < past_max).then_some(())?;
                }
                (to, bits)
            }
        })
    }
}

pub fn have_their_bits(backend: &dyn Backend) {
    let mut wrong = Vec::new();
    for dtype in dtypes(backend) {
        let ops = Primitive::claimed(backend, dtype);
        let [a, b, c] = samples(dtype, 4000);
        let traps = |a: u64, b: u64| {
            let overflows = a == 1 << (dtype.bits() - 1) && primitive::sign_extend(dtype, b) == -1;
            dtype.is_integer() && (b == 0 || dtype.is_signed() && overflows)
        };
        let divisors = a.iter().zip(&b).map(|(&a, &b)| if traps(a, b) { 3 } else { b }).collect();
        let columns = [a, b, c, divisors].map(|values| (dtype, values));
        let results =
            map(backend, &columns, |code, x| ops.iter().map(|op| op.record(code, x)).collect());
        for (op, results) in ops.iter().zip(results) {
            let mut mistakes = results.iter().enumerate().filter_map(|(row, &got)| {
                let operands = columns.each_ref().map(|column| column.1[row]);
                let (result, expected) = op.apply(dtype, operands)?;
                let is_subnormal = operands.iter().any(|&x| may_flush(&backend.gpu(), dtype, x))
                    || may_flush(&backend.gpu(), result, expected);
                (!is_subnormal && !same(result, got, expected)).then(|| {
                    format!("{op:?} of {dtype} {operands:x?} is {expected:x}, not {got:x}")
                })
            });
            wrong.extend(
                mistakes.next().map(|first| format!("{first} ({} more)", mistakes.count())),
            );
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// What a compiler that took liberties would rewrite.
pub fn are_not_rewritten(backend: &dyn Backend) {
    use Binary::{Add, Div, Max, Min, Mul, Sub};
    fn formulas<T: Copy>(
        op: impl Fn(Binary, T, T) -> T,
        [a, b, c, zero, one, three]: [T; 6],
    ) -> Vec<T> {
        vec![
            op(Add, op(Mul, a, b), c),
            op(Sub, op(Add, a, b), a),
            op(Sub, a, a),
            op(Mul, a, zero),
            op(Add, a, zero),
            op(Sub, zero, a),
            op(Mul, op(Mul, a, three), three),
            op(Min, op(Max, a, zero), one),
            op(Max, zero, op(Min, one, a)),
            op(Div, a, three),
        ]
    }
    for dtype in dtypes(backend).filter(|dtype| [Float32, Float64].contains(dtype)) {
        let literals @ [zero, one, three] =
            [0.0, 1.0, 3.0].map(|x| primitive::float_bits(dtype, x));
        let columns = samples::<3>(dtype, 1000).map(|values| (dtype, values));
        let results = map(backend, &columns, |code, x| {
            let [zero, one, three] = literals.map(|bits| code.constant(code.type_of(x[0]), bits));
            formulas(|op, a, b| code.binary(op, a, b), [x[0], x[1], x[2], zero, one, three])
        });
        for row in 0..results[0].len() {
            let [a, b, c] = columns.each_ref().map(|column| column.1[row]);
            let expected = formulas(|op, a, b| op.apply(dtype, a, b), [a, b, c, zero, one, three]);
            let product = Mul.apply(dtype, a, b);
            if [a, b, c, product]
                .iter()
                .chain(&expected)
                .any(|&x| may_flush(&backend.gpu(), dtype, x))
            {
                continue;
            }
            let claimed = expected.len() - usize::from(!backend.gpu().abilities.rounds_quotients);
            for (number, (got, expected)) in results.iter().zip(expected).enumerate().take(claimed)
            {
                assert!(same(dtype, got[row], expected), "{number} of {dtype} {a:x} {b:x} {c:x}");
            }
        }
    }
}
