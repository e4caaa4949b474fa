//! Decompositions of each matrix of a stack.
//!
//! A matrix is copied to column-major scratch memory, factored there as LAPACK would, and copied to the
//! results. Only the middle part depends on who does it:
//!
//! | Method | Large, with the vendor's library | Otherwise |
//! |---|---|---|
//! | LU, Cholesky, QR | the library | [own](triangular) [kernels](orthogonal) |
//! | `eigh`, `svd` | the library | the host |
//! | `eig` | the host | the host |

mod block;
mod crew;
mod entry;
mod orthogonal;
mod triangular;

pub use block::Block;
pub use entry::Entry;

use super::Operand;
use super::code::{Code, Val};
use super::passes::Passes;
use crate::gpu::Context;
use crate::plan::Call;
use crate::size::{Size, Sizes};
use crate::{Buffer, Function, Lapack};
use fusile_ir::DType::{self, Float64, Int32, UInt8, UInt32};
use fusile_ir::Elementwise::{Abs, Exp, IsFinite, IsNan, Log, Negative};
use fusile_ir::primitive::Binary;
use fusile_ir::{Basis, Decomposition, Failure, Routine};

/// What the copy of a matrix has found, if it looked. The worst counts.
const HAS_INFINITY: i64 = 1;
const HAS_NAN: i64 = 2;

/// Whether the GPU has no way to do `call`.
pub fn visits_host(call: &Call, sizes: &Sizes, context: Context) -> bool {
    let Routine::Decomposition(method) = call.routine else { return false };
    let (dtype, shape) =
        (context.graph[call.operands[0]].dtype, &context.shapes[call.operands[0].index()]);
    match method {
        Decomposition::Eig { .. } => true,
        Decomposition::Eigh { .. } | Decomposition::Svd(_) => {
            !suits_library(*shape.last_chunk().expect("it has two axes"), dtype, sizes, context)
        }
        _ => false,
    }
}

/// The library takes one matrix at a time, and counts its elements in 32 bits.
fn suits_library([m, n]: [Size; 2], dtype: DType, sizes: &Sizes, context: Context) -> bool {
    let longer = if sizes.less(m, n) { n } else { m };
    context.gpu.libraries.0.is_some()
        && dtype.real() == Float64
        && [m, n].iter().all(|&side| !sizes.less(side, context.tuning.library_side as i64))
        && sizes.less(sizes.mul(longer, longer), i64::from(i32::MAX))
        && context.gpu.libraries.offer(Function::Lapack(Lapack::Lu, dtype))
}

pub fn decompose(
    passes: &mut Passes,
    method: Decomposition,
    operands: &[Operand],
    results: &[Operand],
) {
    let sizes = passes.sizes;
    let (stack, &shape) = operands[0].shape.split_last_chunk().expect("it has two axes");
    let count = sizes.product(stack.iter().copied());
    // A row-major matrix is the transpose of a column-major one. A vector or a number is one column.
    let block = |array: &Operand| {
        let own = |axis: usize| array.shape.get(stack.len() + axis).copied().unwrap_or(Size::ONE);
        Block::of(sizes, (array.buffer, array.dtype), count, [own(1), own(0)]).transposed()
    };
    let (status, results) = results.split_last().expect("the status is last");
    let (a, results) = (block(&operands[0]), results.iter().map(block).collect::<Vec<_>>());
    let job = Job {
        a,
        info: passes.scratch(Int32, count),
        flaws: passes.scratch(UInt32, count),
        by_library: suits_library(shape, a.dtype, sizes, passes.context),
    };
    passes.each("clear the failures", count, |code, at| {
        code.array(job.info, Int32).set(at, code.index(0));
        code.array(job.flaws, UInt32).set(at, code.index(0));
    });
    match method {
        Decomposition::Solve => job.solve(passes, Some(block(&operands[1])), results[0]),
        Decomposition::Inverse => job.solve(passes, None, results[0]),
        Decomposition::Determinant => job.determinant(passes, &results),
        Decomposition::Cholesky => job.cholesky(passes, results[0]),
        Decomposition::Qr(_) => job.qr(passes, results[0], results.get(1).copied()),
        Decomposition::Eigh { .. } => job.eigh(passes, results[0], results.get(1).copied()),
        Decomposition::Svd(basis) => job.svd(passes, basis, &results),
        Decomposition::Eig { .. } => unreachable!("it visits the host"),
    }
    job.report(passes, method, status.buffer);
}

#[derive(Clone, Copy)]
struct Job<'s> {
    a: Block<'s>,
    /// For each matrix: LAPACK's word for a failure, and what is not finite in it.
    info: Buffer,
    flaws: Buffer,
    by_library: bool,
}

impl<'s> Job<'s> {
    fn copy(self, passes: &mut Passes, source: Block<'s>) -> Block<'s> {
        let copy = source.scratch(passes, source.dtype, source.shape);
        copy.fill(passes, "copy", |code, number, index| source.of_matrix(code, number).get(index));
        copy
    }

    /// A copy of `source` or of its lower triangle, with zeros for its flaws, on which an iteration might never stop.
    fn screened(self, passes: &mut Passes, source: Block<'s>, is_lower: bool) -> Block<'s> {
        let copy = source.scratch(passes, source.dtype, source.shape);
        copy.fill(passes, "copy what is finite", |code, number, [i, j]| {
            let entry = source.of_matrix(code, number).get([i, j]);
            let entry = if is_lower { entry.only_if(i.ge(j)) } else { entry };
            let (is_finite, is_nan) = (entry.map(IsFinite).re, entry.map(IsNan).re);
            code.only_if(!is_finite, || {
                let flaw = is_nan.select(code.index(HAS_NAN), HAS_INFINITY);
                code.array(self.flaws, UInt32).update(Binary::Max, number, flaw);
            });
            entry.only_if(is_finite)
        });
        copy
    }

    /// Whether the matrix with this `number` has failed, and its flaw.
    fn outcome<'a>(self, code: &Code<'a>, number: Val<'a>) -> [Val<'a>; 2] {
        [code.array(self.info, Int32).get(number).ne(0), code.array(self.flaws, UInt32).get(number)]
    }

    /// Copies to `result` the entries of `source` that are `kept`, given their row and column. A matrix that has
    /// failed or has a flaw gets NaN.
    fn deliver(
        self,
        passes: &mut Passes,
        [result, source]: [Block; 2],
        kept: impl for<'a> FnOnce(Val<'a>, Val<'a>) -> Val<'a>,
    ) {
        result.fill(passes, "copy the result", |code, number, [i, j]| {
            let [has_failed, flaw] = self.outcome(code, number);
            let entry = source.of_matrix(code, number).get([i, j]).only_if(kept(i, j));
            entry.spoilt_if(has_failed | flaw.ne(0))
        });
    }

    fn deliver_all(self, passes: &mut Passes, result: Block, source: Block) {
        self.deliver(passes, [result, source], |i, _| i.eq(i));
    }

    /// Has the library do `routine` on `blocks`, the first of which gives `m` and `n`.
    fn call(self, passes: &mut Passes, routine: Lapack, blocks: &[Block], k: Size) {
        // These would forget the failure of the routine before.
        let is_second = matches!(routine, Lapack::Solve | Lapack::Reflections);
        let info = if is_second { passes.scratch(Int32, self.a.count) } else { self.info };
        let buffers =
            blocks.iter().map(|block| block.buffer).chain([info]).map(|x| (x, Size::ZERO));
        let extents = [blocks[0].shape[0], blocks[0].shape[1], k, self.a.count];
        passes.out.call_library(
            passes.sizes,
            Function::Lapack(routine, self.a.dtype),
            buffers,
            extents,
        );
    }

    fn shorter_side(self, sizes: &Sizes) -> Size {
        self.a.shape[usize::from(sizes.less(self.a.shape[1], self.a.shape[0]))]
    }

    /// The LU factors, and their pivots.
    fn lu(self, passes: &mut Passes) -> [Block<'s>; 2] {
        let (factors, n) = (self.copy(passes, self.a), self.a.shape[0]);
        let pivots = factors.scratch(passes, Int32, [n, Size::ONE]);
        match self.by_library {
            true => self.call(passes, Lapack::Lu, &[factors, pivots], n),
            false => triangular::lu(passes, factors, pivots, self.info),
        }
        [factors, pivots]
    }

    /// Solves for the right `sides`, or else for the identity.
    fn solve(self, passes: &mut Passes, sides: Option<Block<'s>>, result: Block<'s>) {
        let ([factors, pivots], dtype) = (self.lu(passes), result.dtype);
        let x = sides.map(|sides| self.copy(passes, sides)).unwrap_or_else(|| {
            let x = result.scratch(passes, dtype, result.shape);
            x.set_identity(passes);
            x
        });
        match self.by_library {
            true => self.call(passes, Lapack::Solve, &[x, factors, pivots], Size::ZERO),
            false => triangular::solve(passes, x, factors, pivots),
        }
        self.deliver_all(passes, result, x);
    }

    /// Multiplies the pivots. Where that leaves the normal numbers, the logarithms still give the product.
    fn determinant(self, passes: &mut Passes, results: &[Block]) {
        let ([factors, pivots], dtype) = (self.lu(passes), self.a.dtype);
        let least =
            if dtype.real() == Float64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
        passes.each("multiply the pivots", self.a.count, |code, number| {
            let [factors, pivots] = [factors, pivots].map(|block| block.of_matrix(code, number));
            let (one, zero) = (Entry::constant(code, dtype, 1.0), code.index(0));
            fn split<'a>(state: &[Val<'a>]) -> (Val<'a>, Val<'a>, Entry<'a>, Entry<'a>) {
                let (product, sign) = state[2..].split_at(state.len() / 2 - 1);
                (state[0], state[1], Entry::from_parts(product), Entry::from_parts(sign))
            }
            let start = [vec![code.always(), one.re.like(0.0)], one.parts(), one.parts()].concat();
            let state = code.fold([zero, code.size(self.a.shape[0])], 1, &start, |j, state| {
                let (is_normal, logarithm, product, sign) = split(state);
                let is_swapped = pivots.get([j, zero]).re.convert(j.dtype()).ne(j + 1);
                let pivot = factors.get([j, j]);
                let (pivot, magnitude) =
                    (pivot.unless(is_swapped, pivot.map(Negative)), pivot.map(Abs));
                let product = product * pivot;
                let is_normal = is_normal & product.extent().ge(least) & product.map(IsFinite).re;
                let (logarithm, sign) =
                    (logarithm + magnitude.map(Log).re, sign * pivot.over(magnitude.re));
                [vec![is_normal, logarithm], product.parts(), sign.parts()].concat()
            });
            let ((is_normal, logarithm, product, sign), [is_singular, _]) =
                (split(&state), self.outcome(code, number));
            let scaled = sign.scaled(Entry::real(logarithm).map(Exp).re);
            let values = [
                scaled.unless(is_normal, product).only_if(!is_singular),
                sign.only_if(!is_singular),
                Entry::real(logarithm.unless(is_singular, f64::NEG_INFINITY)),
            ];
            results
                .iter()
                .zip(values)
                .for_each(|(x, value)| x.of_matrix(code, number).set([zero; 2], value));
        });
    }

    fn cholesky(self, passes: &mut Passes, result: Block) {
        let factor = self.screened(passes, self.a, true);
        match self.by_library {
            true => self.call(passes, Lapack::Cholesky, &[factor], Size::ZERO),
            false => triangular::cholesky(passes, factor, self.info),
        }
        self.deliver(passes, [result, factor], |i, j| i.ge(j));
    }

    fn qr(self, passes: &mut Passes, r: Block<'s>, q: Option<Block<'s>>) {
        let (packed, k) = (self.copy(passes, self.a), self.shorter_side(passes.sizes));
        let scales = packed.scratch(passes, packed.dtype, [k, Size::ONE]);
        match self.by_library {
            true => self.call(passes, Lapack::Qr, &[packed, scales], k),
            false => orthogonal::qr(passes, packed, scales),
        }
        self.deliver(passes, [r, packed], |i, j| i.le(j));
        let Some(q) = q else { return };
        let basis = q.scratch(passes, q.dtype, q.shape);
        if self.by_library {
            basis.fill(passes, "copy", |code, number, [i, j]| {
                packed.of_matrix(code, number).get([i, j.min(code.size(k) - 1)])
            });
            self.call(passes, Lapack::Reflections, &[basis, scales], k);
        } else {
            orthogonal::basis(passes, basis, packed, scales);
        }
        self.deliver_all(passes, q, basis);
    }

    fn eigh(self, passes: &mut Passes, values: Block<'s>, vectors: Option<Block>) {
        let (copy, found) = (
            self.screened(passes, self.a, true),
            values.scratch(passes, values.dtype, values.shape),
        );
        self.call(passes, Lapack::Eigh(vectors.is_some()), &[copy, found], Size::ZERO);
        self.deliver_all(passes, values, found);
        vectors.into_iter().for_each(|vectors| self.deliver_all(passes, vectors, copy));
    }

    /// The library takes no wide matrix. The factors of a transpose are those transposed, in the other order.
    fn svd(self, passes: &mut Passes, basis: Basis, results: &[Block<'s>]) {
        let (mut a, mut results) = (self.a, results.to_vec());
        if passes.sizes.less(a.shape[0], a.shape[1]) {
            a = a.transposed();
            results[1..].reverse();
            results[1..].iter_mut().for_each(|factor| *factor = factor.transposed());
        }
        let copy = self.screened(passes, a, false);
        let found: Vec<Block> =
            results.iter().map(|x| x.scratch(passes, x.dtype, x.shape)).collect();
        // Factors that are not wanted are not touched.
        let [u, vh] = [1, 2].map(|at| found.get(at).copied().unwrap_or(copy));
        self.call(passes, Lapack::Svd(basis), &[copy, found[0], u, vh], u.shape[1]);
        results
            .into_iter()
            .zip(found)
            .for_each(|(result, found)| self.deliver_all(passes, result, found));
    }

    /// Writes the worst status of any matrix.
    fn report(self, passes: &mut Passes, method: Decomposition, status: Buffer) {
        let failure = match method {
            Decomposition::Cholesky => Failure::NotPositiveDefinite,
            Decomposition::Eigh { .. } | Decomposition::Svd(_) => Failure::NoConvergence,
            _ => Failure::Singular,
        };
        let worst = if matches!(method, Decomposition::Svd(_)) { HAS_NAN } else { -1 };
        passes.together("report failures", Size::ONE, |code| {
            let all = [code.thread, code.size(self.a.count)];
            let own =
                code.fold(all, code.threads, &[code.constant(UInt32, 0)], |number, so_far| {
                    let [has_failed, flaw] = self.outcome(code, number);
                    vec![
                        so_far[0]
                            | ((has_failed & flaw.eq(0)) | flaw.convert(Int32).eq(worst))
                                .convert(UInt32),
                    ]
                });
            let any = code.reduce(own, |a, b| vec![a[0] | b[0]])[0];
            let code_of = if method.can_fail() { failure.status() } else { 0 };
            code.array(status, UInt8).set_if(
                code.thread.eq(0),
                code.index(0),
                any * i64::from(code_of),
            );
        });
    }
}
