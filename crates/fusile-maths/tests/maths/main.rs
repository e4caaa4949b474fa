//! The elementwise operations, computed through `Direct`, which gives the bits of a kernel.

mod accuracy;
mod arithmetic;
mod casts;
mod reference;
mod repairs;
mod samples;
mod special_values;

use fusile_ir::{DType, Elementwise, Scalar, primitive};
use fusile_maths::evaluate;

const FLOATS: [DType; 2] = [DType::Float32, DType::Float64];
const COMPLEXES: [DType; 2] = [DType::Complex64, DType::Complex128];

/// `op` of these values, as `dtype`.
fn real(op: Elementwise, dtype: DType, operands: &[f64]) -> f64 {
    let operands: Vec<_> = operands.iter().map(|&x| Scalar::from_f64(dtype, x)).collect();
    evaluate(op, &operands).re()
}

fn complex(op: Elementwise, dtype: DType, operands: &[[f64; 2]]) -> [f64; 2] {
    let scalar =
        |z: &[f64; 2]| Scalar::from_parts(dtype, z.map(|x| primitive::float_bits(dtype.real(), x)));
    let result = evaluate(op, &operands.iter().map(scalar).collect::<Vec<_>>());
    [result.re(), result.im()]
}

fn rounded(dtype: DType, x: f64) -> f64 {
    Scalar::from_f64(dtype, x).re()
}

/// Equal, telling the zeros apart and not the NaNs.
fn same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}
