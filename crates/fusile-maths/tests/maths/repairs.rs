//! A machine that lacks abilities gives the same bits as one that has them all.

use crate::{FLOATS, same, samples};
use fastrand::Rng;
use fusile_ir::primitive::{self, Binary, Comparison, Unary};
use fusile_ir::{DType, Elementwise, Scalar};
use fusile_maths::{Abilities, Direct, Element, Machine, Word, evaluate, expand};

/// As poor as Vulkan allows: two roundings in a multiply-add, and 21 bits of a quotient or a root.
struct Sloppy {
    has_float64: bool,
}

fn spoil(Word(dtype, bits): Word) -> Word {
    let noise = bits.wrapping_mul(0x9e37_79b9_7f4a_7c15) as i64 as f64 / i64::MAX as f64;
    let spoilt = primitive::float_value(dtype, bits) * (1.0 + noise / f64::from(1 << 21));
    Word(dtype, primitive::float_bits(dtype, spoilt))
}

impl Sloppy {
    fn holding(&self, value: Word) -> Word {
        assert!(self.has_float64 || value.0 != DType::Float64, "it has no float64");
        value
    }
}

impl Machine for Sloppy {
    type Value = Word;

    fn abilities(&self) -> Abilities {
        Abilities {
            has_float64: self.has_float64,
            converts_float16: false,
            fuses: [false; 2],
            rounds_quotients: false,
            divides_integers: true,
        }
    }

    fn dtype(&self, value: Word) -> DType {
        value.0
    }

    fn constant(&self, dtype: DType, bits: u64) -> Word {
        self.holding(Direct.constant(dtype, bits))
    }

    fn unary(&self, op: Unary, a: Word) -> Word {
        let exact = Direct.unary(op, a);
        if op == Unary::Sqrt { spoil(exact) } else { exact }
    }

    fn binary(&self, op: Binary, a: Word, b: Word) -> Word {
        let exact = Direct.binary(op, a, b);
        if op == Binary::Div && a.0.is_float() { spoil(exact) } else { exact }
    }

    fn compare(&self, op: Comparison, a: Word, b: Word) -> Word {
        Direct.compare(op, a, b)
    }

    fn fma(&self, a: Word, b: Word, c: Word) -> Word {
        self.binary(Binary::Add, self.binary(Binary::Mul, a, b), c)
    }

    fn select(&self, condition: Word, a: Word, b: Word) -> Word {
        Direct.select(condition, a, b)
    }

    fn convert(&self, to: DType, a: Word) -> Word {
        assert!(![a.0, to].contains(&DType::Float16), "it converts no float16");
        self.holding(Direct.convert(to, a))
    }

    fn bitcast(&self, to: DType, a: Word) -> Word {
        self.holding(Direct.bitcast(to, a))
    }

    fn lookup(&self, table: &'static [u64], index: Word) -> Word {
        Direct.lookup(table, index)
    }

    fn patch<const A: usize, const N: usize>(
        &self,
        condition: Word,
        usual: [Word; N],
        _name: &'static str,
        arguments: [Word; A],
        rare: fn(&Self, [Word; A]) -> [Word; N],
    ) -> [Word; N] {
        if condition.1 != 0 { rare(self, arguments) } else { usual }
    }

    fn repeat<const N: usize>(
        &self,
        state: [Word; N],
        condition: impl Fn([Word; N]) -> Word,
        step: impl Fn([Word; N]) -> [Word; N],
    ) -> [Word; N] {
        Direct.repeat(state, condition, step)
    }
}

fn check(op: Elementwise, operands: &[Scalar]) {
    let expected = evaluate(op, operands);
    let is_wide = |x: &Scalar| x.dtype().real() == DType::Float64;
    let least = operands.iter().any(is_wide) || is_wide(&expected);
    let elements: Vec<Element<Word>> = operands.iter().map(|&x| x.into()).collect();
    for has_float64 in [true, false].into_iter().take(if least { 1 } else { 2 }) {
        let got: Scalar = expand(&Sloppy { has_float64 }, op, &elements).into();
        let is_same = match expected.dtype().real().is_float() {
            true => same(got.re(), expected.re()) && same(got.im(), expected.im()),
            false => got.parts() == expected.parts(),
        };
        assert!(is_same, "{op:?} of {operands:?} is {expected:?}, not {got:?}");
    }
}

/// Few bits make exact results and ties, at any exponent.
fn sparse(rng: &mut Rng, dtype: DType) -> Scalar {
    let bits =
        rng.u64(..) & (rng.u64(..) & rng.u64(..) & rng.u64(..) | !0 << (dtype.bits() * 3 / 4));
    Scalar::from_parts(dtype, [if rng.bool() { bits } else { !bits }, 0])
}

#[test]
fn quotients_and_roots_are_correctly_rounded() {
    let rng = &mut Rng::with_seed(1);
    for dtype in FLOATS {
        let scalar = |x| Scalar::from_f64(dtype, x);
        let landmarks = samples::landmarks(dtype);
        let mut pairs: Vec<[Scalar; 2]> = landmarks
            .iter()
            .flat_map(|&a| landmarks.iter().map(move |&b| [a, b].map(scalar)))
            .collect();
        for _ in 0..10_000 {
            let [x, y] = samples::point(rng, dtype);
            let tiny =
                Scalar::from_parts(dtype, [rng.u64(..) >> rng.u32(64 - dtype.bits() + 6..64), 0]);
            pairs.push([x, y].map(scalar));
            pairs.push([x * y, y].map(scalar));
            pairs.push([scalar(x * x), scalar(x)]);
            pairs.push([(); 2].map(|()| sparse(rng, dtype)));
            pairs.push([tiny, scalar(if rng.bool() { y } else { f64::from(rng.u8(1..9)) })]);
        }
        for pair in pairs {
            check(Elementwise::Divide, &pair);
            check(Elementwise::Sqrt, &pair[..1]);
        }
    }
}

#[test]
fn every_operation_keeps_its_bits() {
    let rng = &mut Rng::with_seed(2);
    for dtype in DType::ALL {
        let casts = DType::ALL.map(Elementwise::Cast);
        for op in Elementwise::ALL.into_iter().chain(casts).filter(|op| op.accepts(dtype)) {
            for _ in 0..if op == Elementwise::Where { 0 } else { 100 } {
                let mut operand = || match dtype.real() {
                    part if FLOATS.contains(&part) => {
                        let parts = samples::point(rng, part);
                        Scalar::from_parts(dtype, parts.map(|x| primitive::float_bits(part, x)))
                    }
                    _ => Scalar::from_parts(dtype, [(rng.i64(..) >> rng.u32(..64)) as u64, 0]),
                };
                check(op, &[operand(), operand()][..op.arity()]);
            }
        }
    }
}

#[test]
fn a_wide_integer_rounds_once_to_bfloat16() {
    for sign in [1, -1] {
        let just_past_a_tie = sign * ((1i64 << 62) + (1 << 54) + 1);
        let x = Scalar::from_parts(DType::Int64, [just_past_a_tie as u64, 0]);
        let nearest = (sign * ((1i64 << 62) + (1 << 55))) as f64;
        let bits = primitive::convert(DType::Int64, DType::BFloat16, x.parts()[0]);
        assert_eq!(primitive::float_value(DType::BFloat16, bits), nearest);
        assert_eq!(evaluate(Elementwise::Cast(DType::BFloat16), &[x]).re(), nearest);
    }
}
