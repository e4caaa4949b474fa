//! Each printed loop against the formula that it was printed from.

use fusile_ir::{DType, Elementwise, Scalar};
use fusile_loops::{Map, evaluate};

/// Not a whole number of vectors, and more than one batch.
const LEN: usize = 301;

fn sample(dtype: DType, random: &mut fastrand::Rng) -> Scalar {
    const EDGES: [f64; 12] =
        [0.0, -0.0, 1.0, -1.0, 0.5, 255.0, 3e9, -1e19, 1e-40, 5e-324, f64::NAN, f64::INFINITY];
    let mut part = || match random.u8(..3) {
        0 => random.u64(..),
        1 => Scalar::from_f64(dtype.real(), EDGES[random.usize(..EDGES.len())]).parts()[0],
        _ => Scalar::from_f64(dtype.real(), 40.0 * (random.f64() - 0.4)).parts()[0],
    };
    Scalar::from_parts(dtype, [part(), part()])
}

/// NaN payloads aside, as everywhere.
fn is_same(a: Scalar, b: Scalar) -> bool {
    let part = |x: Scalar, at: usize| Scalar::from_parts(x.dtype().real(), [x.parts()[at], 0]);
    let is_nan = |x: Scalar| x.re().is_nan();
    (0..2).all(|at| part(a, at) == part(b, at) || is_nan(part(a, at)) && is_nan(part(b, at)))
}

fn buffer(values: &[Scalar]) -> Vec<u128> {
    let mut bytes = vec![0; 16 * LEN];
    bytes.chunks_mut(values[0].dtype().size()).zip(values).for_each(|(slot, x)| x.write(slot));
    bytes.as_chunks().0.iter().map(|&word| u128::from_ne_bytes(word)).collect()
}

#[test]
fn each_loop_has_the_bits_of_the_maths() {
    let (mut random, most) = (fastrand::Rng::with_seed(1), Elementwise::MOST_HALVES);
    let powers = (-most..=most).filter(|&halves| halves != 0).map(Elementwise::PowHalves);
    for op in Elementwise::ALL.into_iter().chain(DType::ALL.map(Elementwise::Cast)).chain(powers) {
        for dtype in DType::ALL.into_iter().filter(|&dtype| op.accepts(dtype)) {
            let Some(map) = Map::find(op, dtype) else {
                assert!(dtype.is_half(), "{op:?} has no loop for {dtype}");
                continue;
            };
            let first = if op == Elementwise::Where { DType::Bool } else { dtype };
            let operands = [first, dtype, dtype]
                .map(|dtype| Vec::from_iter((0..LEN).map(|_| sample(dtype, &mut random))));
            let (buffers, mut result) = (operands.each_ref().map(|x| buffer(x)), vec![0u128; LEN]);
            // SAFETY: each buffer has room for so many elements of any dtype.
            unsafe {
                map.run(
                    LEN,
                    result.as_mut_ptr().cast(),
                    buffers.each_ref().map(|x| x.as_ptr().cast()),
                )
            };
            let result: Vec<u8> = result.into_iter().flat_map(u128::to_ne_bytes).collect();
            for (at, bytes) in result.chunks(op.result(dtype).size()).take(LEN).enumerate() {
                let given = &operands.each_ref().map(|x| x[at])[..op.arity()];
                let want = fusile_maths::evaluate(op, given);
                assert!(want.dtype() != DType::Bool || bytes[0] <= 1);
                for got in [Scalar::read(want.dtype(), bytes), evaluate(op, given).unwrap()] {
                    assert!(is_same(got, want), "{op:?} of {given:?}: {got:?}, not {want:?}");
                }
            }
        }
    }
}
