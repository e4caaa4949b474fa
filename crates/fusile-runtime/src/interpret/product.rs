//! Products of stacks of matrices, a tile of the result to each unit of work.

use super::accumulator::{Accumulator, Monoid};
use super::share::{Effort, Scratch, Sharing};
use super::strided::Strided;
use super::tile::{TILE, chunks};
use crate::{Error, Memory};
use fusile_compiler::{Orders, ProductLoops};
use fusile_ir::{DType, Reduction, element_count};
use fusile_loops::{Matrix, Product, copy_matrix};
use std::ptr::NonNull;

/// The rows and columns of a tile. Its rows of the left factor stay in the second-level cache, and repay
/// packing the right.
const SIDES: [usize; 2] = [192, 256];

/// The share of a product's time here that a kernel would save.
const SAVED_BY_COMPILING: f64 = 1.0 / 16.0;

/// Roughly the cycles that compiling would save, of so many multiplications and additions of `dtype`.
pub fn product_cycles(steps: f64, dtype: DType) -> f64 {
    cycles(steps, dtype) * SAVED_BY_COMPILING
}

fn cycles(steps: f64, dtype: DType) -> f64 {
    steps * (dtype.size() * fusile_maths::parts(dtype)) as f64
        / if dtype.is_integer() { 16.0 } else { 64.0 }
}

/// Whether the second of these stacks of matrices is the first's transpose.
fn are_transposes([a, b]: [&Strided; 2], rank: usize) -> bool {
    let mirrored = |axis: usize| if axis + 2 < rank { axis } else { 2 * rank - 3 - axis };
    a.start == b.start && (0..rank).all(|axis| a.stride(axis) == b.stride(mirrored(axis)))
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

    // Mirrored elements have the same bits, so those right of the squares on the diagonal are copied.
    let is_symmetric = rows == columns && are_transposes(factors, shape.len());
    // Lower tiles waste less in those squares.
    let lowered = || (rows / 8).next_multiple_of(SIDES[0] / 4).clamp(SIDES[0] / 4, SIDES[0]);
    let sides = [if is_symmetric { lowered() } else { SIDES[0] }, SIDES[1]];
    let tiles = [rows.div_ceil(sides[0]), columns.div_ceil(sides[1])];
    let units = pieces * element_count(stack) * tiles[0] * tiles[1];
    let cycles = cycles(count as f64 * len as f64, dtype) / if is_symmetric { 2.0 } else { 1.0 };
    let is_scattered = factors[0].stride(stack.len() + 1) != dtype.size() as isize;
    let room = (is_scattered && columns >= SIDES[1] / 2)
        .then(|| Product::room_for(sides[0].min(rows), dtype.size()));
    let (bytes, scratch_bytes) = ((count * dtype.size()) as f64, room.map_or(0, Scratch::room_for));
    let effort = Effort { units, cycles, bytes, scratch_bytes };
    sharing.run(&effort, &|mut scratch, units| {
        let room = room.and_then(|bytes| NonNull::new(scratch.take(bytes)));
        for mut unit in units {
            let mut next = |extent: usize| {
                let index;
                (index, unit) =
                    if unit < extent { (unit, 0) } else { (unit % extent, unit / extent) };
                index
            };
            let (left, top) = (next(tiles[1]) * sides[1], next(tiles[0]) * sides[0]);
            let height = sides[0].min(rows - top);
            let end = (left + sides[1]).min(if is_symmetric { top + height } else { columns });
            if end <= left {
                continue;
            }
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
            let shape = [height, piece_len.min(len - first), end - left];
            // SAFETY: as the caller promises. Units have different tiles, and so different mirror images.
            unsafe {
                let (tile, factors) =
                    (sums.from(top, left), [a.from(top, first), b.from(first, left)]);
                product.run(tile, factors, shape, block, room);
                if is_symmetric && left < top {
                    let turned = Matrix { strides: [tile.strides[1], tile.strides[0]], ..tile };
                    let shape = [end.min(top) - left, height];
                    copy_matrix(dtype.size(), shape, turned, sums.from(left, top));
                }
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
