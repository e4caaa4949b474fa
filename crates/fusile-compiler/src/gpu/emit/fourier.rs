//! Transforms a [row](super::tile) where it lies.
//!
//! This is Cooley and Tukey's decimation in time. The row is filled in digit-reversed order, and then each
//! stage's butterflies write the elements that they read, so a stage needs one barrier and no second array.

use super::Emitter;
use super::rows::Team;
use super::tile::{Row, tile_bytes};
use crate::gpu::{Context, teams};
use crate::nest::{Expr, Method, Nest, Tile};
use fusile_ir::Elementwise::{Add, Multiply, Subtract};
use fusile_ir::kernel::{Value, Values};
use fusile_ir::primitive::{Binary, Unary};
use fusile_ir::{DType, Roots};
use fusile_maths::Element;

const RADICES: [usize; 6] = [8, 7, 5, 4, 3, 2];

/// The radix of each stage for a line of `len`, unless it has a larger prime factor.
pub fn butterflies(mut len: usize) -> Option<Vec<usize>> {
    let mut radices = Vec::new();
    while len > 1 {
        radices.push(RADICES.into_iter().find(|&radix| len.is_multiple_of(radix))?);
        len /= radices[radices.len() - 1];
    }
    Some(radices)
}

/// If `nest` has transforms: how many of its loops pick a line, and the threads for each. That is one for
/// each butterfly, or more if the workgroup's memory could not hold so many lines.
pub fn lines(nest: &Nest, Context { gpu, .. }: Context) -> Option<(usize, usize)> {
    let each = nest.reachable(&nest.roots()).into_iter().filter_map(|id| match nest[id] {
        Expr::Tile(Tile { method: Method::Fourier(len), .. }) => {
            Some([teams::depth_of(nest, id)?, len, tile_bytes(len, nest.dtype(id))])
        }
        _ => None,
    });
    let [depth, len, bytes] = each.reduce(|a, b| [a[0].max(b[0]), a[1].max(b[1]), a[2] + b[2]])?;
    let least = gpu.threads.div_ceil(gpu.shared_bytes / bytes);
    Some((depth, (len / RADICES[0]).max(least).next_power_of_two().min(gpu.threads)))
}

type Complex = Element<Value>;

impl Emitter<'_> {
    /// The quotient and the remainder of a position by a constant.
    fn divide(&self, position: Value, by: usize) -> [Value; 2] {
        if by.is_power_of_two() {
            return self.split(position, by);
        }
        [Binary::Div, Binary::Rem].map(|op| self.code.binary(op, position, self.constant(by)))
    }

    /// Where the first stage of a transform of `len` wants the element at `position`.
    pub(super) fn digits_reversed(&self, mut position: Value, mut len: usize) -> Value {
        let (code, radices) = (self.code, butterflies(len).expect("it is short"));
        radices.into_iter().rev().fold(code.index(0), |place, radix| {
            let [rest, digit] = self.divide(position, radix);
            (position, len) = (rest, len / radix);
            code.add(place, code.mul(digit, self.constant(len)))
        })
    }

    pub(super) fn transform(&mut self, tile: &Tile, len: usize, row: &Row, team: Team) {
        let (code, math, dtype) = (self.code, self.math, self.nest.dtype(tile.values[0]));
        let ranges: Vec<[Value; 2]> = tile.vars.iter().map(|&var| self.range(var)).collect();
        self.note(format!("transform of {len} in workgroup memory"));
        // The length of the transforms that are finished.
        let mut done = 1;
        for radix in butterflies(len).expect("it is short") {
            let range = [team.member, self.constant(len / radix)];
            code.count(range, self.constant(team.size), &[], |butterfly, _| {
                let [block, within] = self.divide(butterfly, done);
                let first = code.add(code.mul(block, self.constant(done * radix)), within);
                let place = |leg: usize| code.add(first, code.index((leg * done) as i64));
                let twiddle = |leg: usize| {
                    let exponent =
                        code.mul(within, code.index((leg * len / (done * radix)) as i64));
                    (leg > 0 && done > 1).then(|| {
                        self.scoped(|emitter| {
                            emitter.bind(&tile.vars, &ranges, exponent);
                            Element::from_parts(&emitter.evaluate(tile.values[1]))
                        })
                    })
                };
                let twiddles: Vec<Option<Complex>> = (0..radix).map(twiddle).collect();
                let leg = |(leg, twiddle): (usize, Option<Complex>)| {
                    let element = Element::from_parts(&self.get_in_row(row, place(leg)));
                    twiddle.map_or(element, |twiddle| math.apply(Multiply, &[element, twiddle]))
                };
                let legs: Vec<Complex> = twiddles.into_iter().enumerate().map(leg).collect();
                for (leg, result) in self.butterfly(&legs, dtype).into_iter().enumerate() {
                    self.set_in_row(row, place(leg), &result.parts());
                }
                Values::new()
            });
            code.barrier();
            done *= radix;
        }
    }

    /// The transform of a few elements in registers.
    fn butterfly(&self, x: &[Complex], dtype: DType) -> Vec<Complex> {
        let (math, len) = (self.math, x.len());
        let turned = |x: Complex, steps: usize| match (x, steps % len) {
            (_, 0) => x,
            (Element::Complex(re, im), steps) if 4 * steps == len => {
                Element::Complex(im, self.code.unary(Unary::Neg, re))
            }
            (_, steps) => {
                let root = Roots::Ramp { len, order: len, first: 0, step: 1 }.root(steps, dtype);
                math.apply(Multiply, &[x, math.constant(root)])
            }
        };
        if len % 2 == 1 {
            let sum =
                |k| (1..len).fold(x[0], |sum, n| math.apply(Add, &[sum, turned(x[n], n * k)]));
            return (0..len).map(sum).collect();
        }
        let [even, odd] = [0, 1].map(|first| {
            self.butterfly(&x[first..].iter().copied().step_by(2).collect::<Vec<_>>(), dtype)
        });
        let half = |op| (0..len / 2).map(move |k| (op, k));
        let combine = |(op, k): (_, usize)| math.apply(op, &[even[k], turned(odd[k], k)]);
        half(Add).chain(half(Subtract)).map(combine).collect()
    }
}
