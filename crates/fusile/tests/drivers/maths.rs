//! The maths functions give the CPU's bits.

use crate::harness::{may_flush, same, samples};
use fusile::{Array, DType, Device, eval};
use fusile_compiler::Gpu;
use fusile_ir::primitive::{self, Binary};

type Function = (&'static str, fn(&Array, &Array) -> Array);

macro_rules! functions {
    ($($unary:ident)*; $($binary:ident)*) => {
        &[
            $((stringify!($unary), |a, _| a.$unary()),)*
            $((stringify!($binary), |a, b| a.$binary(b)),)*
            ("divide", |a, b| a / b),
            ("remainder", |a, b| a % b),
        ]
    };
}

const FUNCTIONS: &[Function] = functions!(
    sqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
    round trunc; pow atan2 hypot logaddexp floor_divide
);

fn bits(array: &Array) -> Vec<u64> {
    let snapshot = fusile::internal::row_major(array).unwrap();
    snapshot
        .bytes()
        .chunks(array.dtype().size())
        .map(|x| primitive::read(array.dtype(), x))
        .collect()
}

pub fn has_the_bits_of_the_cpu(device: Device, gpu: &Gpu, dtype: DType) {
    let columns = samples::<2>(dtype, 3000);
    let [a, b] = columns.each_ref().map(|values| match dtype {
        DType::Float32 => {
            Array::from(Vec::from_iter(values.iter().map(|&x| f32::from_bits(x as u32))))
        }
        _ => Array::from(Vec::from_iter(values.iter().map(|&x| f64::from_bits(x)))),
    });
    let [expected, got] = [Device::Cpu, device].map(|device| {
        let (a, b) = (a.to_device(device), b.to_device(device));
        let results: Vec<Array> = FUNCTIONS.iter().map(|function| function.1(&a, &b)).collect();
        eval(&results);
        results.iter().map(bits).collect::<Vec<_>>()
    });
    let epsilon = if dtype == DType::Float32 {
        f32::EPSILON.to_bits().into()
    } else {
        f64::EPSILON.to_bits()
    };
    let mut wrong = Vec::new();
    for ((name, _), (expected, got)) in FUNCTIONS.iter().zip(expected.iter().zip(got)) {
        let rows =
            (0..got.len()).map(|row| [columns[0][row], columns[1][row], expected[row], got[row]]);
        let mut mistakes = rows.filter(|row| {
            let mut touched = row[..3].to_vec();
            if ["remainder", "floor_divide"].contains(name) {
                // What is left over may be as small as the divisor's last bit.
                touched.push(Binary::Mul.apply(dtype, row[1], epsilon));
            }
            !same(dtype, row[2], row[3]) && !touched.iter().any(|&x| may_flush(gpu, dtype, x))
        });
        let first = mistakes.next().map(|row| row.map(|x| primitive::float_value(dtype, x)));
        wrong.extend(first.map(|row| format!("{name} {row:?} and {} more", mistakes.count())));
    }
    assert!(wrong.is_empty(), "{dtype} [a, b, expected, got]:\n{}", wrong.join("\n"));
}
