//! Casts, against the conversions that define them.

use crate::{same, samples};
use fastrand::Rng;
use fusile_ir::DType::{self, *};
use fusile_ir::Elementwise::Cast;
use fusile_ir::{Scalar, primitive};
use fusile_maths::evaluate;

#[test]
fn every_cast_rounds_once_and_saturates() {
    let mut rng = Rng::with_seed(1);
    let mut values = samples::landmarks(Float64);
    for limit in [7, 8, 15, 16, 31, 32, 63, 64].map(|bits| 2f64.powi(bits)) {
        values.extend([limit, limit - 1.0, limit.next_down(), -limit, -limit - 1.0]);
    }
    // Just past a tie of each half float: rounding by way of `f32` would land on the tie.
    values.extend([-11, -8].map(|bit| (1.0 + 2f64.powi(bit)).next_up()));
    values.push(f64::from((1 << 30) + (1 << 22) + 1));
    for from in DType::ALL {
        let mut operands: Vec<_> = values.iter().map(|&x| Scalar::from_f64(from, x)).collect();
        operands.extend((0..1000).map(|_| samples::any_bits(&mut rng, from)));
        for (to, x) in DType::ALL.into_iter().flat_map(|to| operands.iter().map(move |&x| (to, x)))
        {
            let [re, im] = x.parts().map(|bits| primitive::convert(from.real(), to.real(), bits));
            let want = Scalar::from_parts(to, [if to == Bool { re | im } else { re }, im]);
            let got = evaluate(Cast(to), &[x]);
            let same_floats = same(got.re(), want.re()) && same(got.im(), want.im());
            assert!(same_floats && got.integer() == want.integer(), "{x:?} as {to} is {got:?}");
        }
    }
}
