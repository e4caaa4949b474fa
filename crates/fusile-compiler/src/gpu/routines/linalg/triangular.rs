//! LU and Cholesky factors, and solutions with them. Each is LAPACK's right-looking blocked algorithm.

use super::block::{Block, Range};
use super::crew::{crews, panels};
use super::entry::Entry;
use crate::Buffer;
use crate::gpu::routines::code::{Val, divide};
use crate::gpu::routines::passes::Passes;
use crate::size::Size;
use fusile_ir::DType::Int32;
use fusile_ir::Elementwise::Sqrt;

/// `getrf`. The `pivots` count from 1, and a matrix's `info` is set if one of them is zero.
pub fn lu(passes: &mut Passes, a: Block, pivots: Block, info: Buffer) {
    let n = a.shape[0];
    for panel in panels(passes, n) {
        crews(passes, "eliminate in a panel", a, |crew, matrix| {
            let (code, pivots) = (crew.code, pivots.of_matrix(crew.code, crew.number));
            let [first, end, n] = [panel[0], panel[1], n].map(|size| code.size(size));
            code.for_each([first, end], 1, |j| {
                let candidate = |i| {
                    let size = matrix.get([i, j]).extent();
                    vec![size.unless(size.ne(size), f64::INFINITY), i]
                };
                let none = [Entry::constant(code, a.dtype, -1.0).re, j];
                let row = crew.reduce([j, n], &none, candidate, larger_or_earlier)[1];
                crew.lead(|| pivots.set([j, code.index(0)], Entry::real(row + 1)));
                crew.share([first, end], |column| matrix.swap([j, row], column));
                crew.meet();

                let pivot = matrix.get([j, j]);
                crew.lead(|| code.array(info, Int32).set_if(pivot.is_zero(), crew.number, j + 1));
                crew.share([j + 1, n], |i| {
                    let factor = (matrix.get([i, j]) / pivot).only_if(!pivot.is_zero());
                    matrix.set([i, j], factor);
                    code.for_each([j + 1, end], 1, |k| {
                        matrix.set([i, k], matrix.get([i, k]) - factor * matrix.get([j, k]))
                    });
                });
                crew.meet();
            });
        });
        if panel != [Size::ZERO, n] {
            exchange_rows(passes, a, pivots, panel, panel);
        }
        let (rest, right) = ([panel[1], n], a.part(panel, [panel[1], n]));
        substitute(passes, a.part(panel, panel), Diagonal::Unit, right);
        a.part(rest, rest).subtract_product(passes, [a.part(rest, panel), right]);
    }
}

fn larger_or_earlier<'a>(a: &[Val<'a>], b: &[Val<'a>]) -> Vec<Val<'a>> {
    let keeps = a[0].gt(b[0]) | (a[0].eq(b[0]) & a[1].lt(b[1]));
    a.iter().zip(b).map(|(&a, &b)| keeps.select(a, b)).collect()
}

/// Makes the exchanges that these `rows` of the `pivots` record, in all columns but the `skipped` ones.
fn exchange_rows(passes: &mut Passes, block: Block, pivots: Block, rows: Range, skipped: Range) {
    passes.each("exchange rows", passes.sizes.mul(block.count, block.shape[1]), |code, at| {
        let [number, column] = divide(at, code.size(block.shape[1]));
        let [matrix, pivots] = [block, pivots].map(|x| x.of_matrix(code, number));
        code.only_if(column.lt(code.size(skipped[0])) | column.ge(code.size(skipped[1])), || {
            code.for_each(rows.map(|size| code.size(size)), 1, |row| {
                let other = pivots.get([row, code.index(0)]).re.convert(row.dtype()) - 1;
                matrix.swap([row, other], column);
            });
        });
    });
}

/// `getrs`: replaces the right `sides` by the solution, given what [`lu`] leaves.
pub fn solve(passes: &mut Passes, sides: Block, factors: Block, pivots: Block) {
    let (n, panels) = (factors.shape[0], panels(passes, factors.shape[0]));
    exchange_rows(passes, sides, pivots, [Size::ZERO, n], [Size::ZERO; 2]);
    for &panel in &panels {
        let (solved, below) = (sides.rows(panel), [panel[1], n]);
        substitute(passes, factors.part(panel, panel), Diagonal::Unit, solved);
        sides.rows(below).subtract_product(passes, [factors.part(below, panel), solved]);
    }
    for &panel in panels.iter().rev() {
        let (solved, above, corner) =
            (sides.rows(panel), [Size::ZERO, panel[0]], factors.part(panel, panel));
        substitute_backward(passes, corner, Diagonal::Divisors(corner.diagonal()), solved);
        sides.rows(above).subtract_product(passes, [factors.part(above, panel), solved]);
    }
}

/// What is done to each unknown, once the earlier ones' terms are taken from its right side.
#[derive(Clone, Copy)]
pub enum Diagonal<'s> {
    Unit,
    Divisors(Block<'s>),
    Scales(Block<'s>),
}

/// Solves the strictly lower `triangle` with its `diagonal` for `sides`, in place, a column in each thread.
pub fn substitute(passes: &mut Passes, triangle: Block, diagonal: Diagonal, sides: Block) {
    if sides.is_empty() {
        return;
    }
    passes.each("substitute", passes.sizes.mul(sides.count, sides.shape[1]), |code, at| {
        let ([number, column], zero) = (divide(at, code.size(sides.shape[1])), code.index(0));
        let [triangle, x] = [triangle, sides].map(|block| block.of_matrix(code, number));
        code.for_each([zero, code.size(sides.shape[0])], 1, |i| {
            let rest = Entry::from_parts(&code.fold(
                [zero, i],
                1,
                &x.get([i, column]).parts(),
                |j, rest| {
                    (Entry::from_parts(rest) - triangle.get([i, j]) * x.get([j, column])).parts()
                },
            ));
            let own = |block: Block| block.of_matrix(code, number).get([i, zero]);
            let unknown = match diagonal {
                Diagonal::Unit => rest,
                Diagonal::Divisors(divisors) => rest / own(divisors),
                Diagonal::Scales(scales) => rest * own(scales),
            };
            x.set([i, column], unknown);
        });
    });
}

/// The same for an upper triangle, which is a lower one with its rows and columns in the opposite order.
pub fn substitute_backward(passes: &mut Passes, triangle: Block, diagonal: Diagonal, sides: Block) {
    let diagonal = match diagonal {
        Diagonal::Unit => Diagonal::Unit,
        Diagonal::Divisors(divisors) => Diagonal::Divisors(divisors.upside_down()),
        Diagonal::Scales(scales) => Diagonal::Scales(scales.upside_down()),
    };
    let turned = triangle.upside_down().transposed().upside_down().transposed();
    substitute(passes, turned, diagonal, sides.upside_down());
}

/// `potrf`, which leaves anything above the diagonal. A matrix's `info` is set if a pivot is not positive.
pub fn cholesky(passes: &mut Passes, a: Block, info: Buffer) {
    let n = a.shape[0];
    for panel in panels(passes, n) {
        crews(passes, "factor a panel", a, |crew, matrix| {
            let code = crew.code;
            let [first, end, n] = [panel[0], panel[1], n].map(|size| code.size(size));
            code.for_each([first, end], 1, |j| {
                let pivot = matrix.get([j, j]);
                let root = Entry::real(pivot.re).map(Sqrt).re;
                crew.share([j + 1, n], |i| matrix.set([i, j], matrix.get([i, j]).over(root)));
                crew.meet();
                crew.lead(|| {
                    matrix.set([j, j], pivot.like(root));
                    code.array(info, Int32).set_if(!pivot.re.gt(0.0), crew.number, j + 1);
                });
                crew.share([j + 1, n], |i| {
                    let factor = matrix.get([i, j]);
                    code.for_each([j + 1, end.min(i + 1)], 1, |k| {
                        matrix.set(
                            [i, k],
                            matrix.get([i, k]) - factor * matrix.get([k, j]).conjugate(),
                        )
                    });
                });
                crew.meet();
            });
        });
        let (rest, below) = ([panel[1], n], a.part([panel[1], n], panel));
        a.part(rest, rest).subtract_product(passes, [below, below.adjoint()]);
    }
}
