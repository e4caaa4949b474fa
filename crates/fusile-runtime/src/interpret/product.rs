//! Products of stacks of matrices, a tile of the result to each unit of work.

use super::accumulator::{Accumulator, Monoid};
use super::share::{Effort, Sharing};
use super::strided::Strided;
use super::tile::{TILE, chunks};
use crate::{Error, Memory};
use fusile_compiler::{Orders, ProductLoops};
use fusile_ir::{DType, Reduction, element_count};
use fusile_loops::{Matrix, Product};

/// The rows and columns of a tile. Its rows of the left factor stay in the second-level cache, and repay
/// packing the right.
const SIDES: [usize; 2] = [192, 256];

/// Roughly the cycles for so many multiplications and additions of `dtype`.
pub fn product_cycles(steps: f64, dtype: DType) -> f64 {
    steps * (dtype.size() * fusile_maths::parts(dtype)) as f64
        / if dtype.is_integer() { 16.0 } else { 64.0 }
}

/// Sets `result`, which has `shape`, to the products of the `factors`, whose summed axes have `len`.
///
/// # Safety
/// All have the same stack and a dtype that can be summed. `result` is row-major, and used by nothing else.
pub unsafe fn multiply(
    factors: [&Strided; 2],
    (shape, len): (&[usize], usize),
    result: &Strided,
    orders: Orders,
    sharing: &mut Sharing,
) -> Result<(), Error> {
    let (dtype, count) = (result.dtype, element_count(shape));
    let (stack, &[rows, columns]) = shape.split_last_chunk().expect("it has two axes");
    let product = Product::find(dtype, orders.cpu.fuses_multiply_add).expect("it can be summed");
    let ProductLoops { block, cut } = orders.product(count, len);
    let (piece_len, pieces) = cut.map_or((len, 1), |piece| (piece, len.div_ceil(piece)));
    let partials =
        (pieces > 1).then(|| Memory::scratch(pieces * count * dtype.size())).transpose()?;
    let sums = Strided {
        start: partials.as_ref().map_or(result.start, |memory| memory.raw().as_ptr().cast()),
        ..result.clone()
    };

    let tiles = [rows.div_ceil(SIDES[0]), columns.div_ceil(SIDES[1])];
    let units = pieces * element_count(stack) * tiles[0] * tiles[1];
    let cycles = product_cycles(count as f64 * len as f64, dtype);
    let effort = Effort { units, cycles, bytes: (count * dtype.size()) as f64, scratch_bytes: 0 };
    sharing.run(&effort, &|_, units| {
        for mut unit in units {
            let mut next = |extent: usize| {
                let index;
                (index, unit) =
                    if unit < extent { (unit, 0) } else { (unit % extent, unit / extent) };
                index
            };
            let (left, top) = (next(tiles[1]) * SIDES[1], next(tiles[0]) * SIDES[0]);
            let arrays = [factors[0], factors[1], &sums];
            let mut matrices = arrays.map(|x| Matrix {
                start: x.start,
                strides: [0, 1].map(|at| x.stride(stack.len() + at)),
            });
            for (axis, &extent) in stack.iter().enumerate().rev() {
                let index = next(extent) as isize;
                for (matrix, array) in matrices.iter_mut().zip(arrays) {
                    matrix.start = matrix.start.wrapping_offset(index * array.stride(axis));
                }
            }
            let ([a, b, mut sums], piece) = (matrices, next(pieces));
            sums.start = sums.start.wrapping_add(piece * count * dtype.size());
            let first = piece * piece_len;
            let shape = [
                SIDES[0].min(rows - top),
                piece_len.min(len - first),
                SIDES[1].min(columns - left),
            ];
            // SAFETY: as the caller promises, and units have different tiles.
            unsafe {
                product.run(
                    sums.from(top, left),
                    [a.from(top, first), b.from(first, left)],
                    shape,
                    block,
                )
            }
        }
    })?;
    if pieces == 1 {
        return Ok(());
    }
    let monoid = Monoid::of(Reduction::Sum, dtype).expect("it can be summed");
    // SAFETY: every piece's sums have been written.
    Sharing::Alone.run(
        &Effort { scratch_bytes: monoid.scratch_bytes(TILE), ..effort },
        &|mut scratch, _| unsafe {
            let mut accumulator = Accumulator::new(&monoid, TILE, &mut scratch);
            for tile in chunks(0..count, TILE) {
                accumulator.fold_rows(sums.moved_by(tile.start), [pieces, tile.len()], count);
                result
                    .moved_by(tile.start)
                    .copy_from_nonoverlapping(accumulator.finish(), tile.len() * dtype.size());
            }
        },
    )
}
