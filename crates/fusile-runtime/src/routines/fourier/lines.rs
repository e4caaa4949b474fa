//! Applies a function to every line along one axis of an array, a batch of lines at a time.
//!
//! Lines that lie across memory are transposed into a batch and back, so that each cache line is
//! used whole, and no axis needs a pass of its own to be moved last.

use super::super::{Operand, Output, team};
use crate::{Error, Memory, require_room};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fusile_ir::element_count;

/// A batch of lines along memory has about this many elements, and stays in the first-level cache.
const BATCH_ALONG: usize = 512;

/// One across memory has the second-level cache, since the longer the run that it reads from each
/// row, the better that is prefetched.
const BATCH_ACROSS: usize = 4096;

/// Even so, it takes at least this many lines, which are a cache line or two wide.
const FEWEST_ACROSS: usize = 8;

/// Each thread should get several pieces of the work.
const PIECES_A_THREAD: usize = 4;

pub struct Lines<'a> {
    /// Empty if the output holds it.
    input: &'a [u8],
    output: &'a mut [u8],
    /// The length of a line of each.
    lens: [usize; 2],
    /// The elements from one of a line's to the next.
    stride: usize,
    threads: usize,
}

/// A batch of lines before and after, and the function's own scratch.
struct Workspace([Memory; 3]);

impl Workspace {
    fn parts<I: Pod, O: Pod, S: Pod>(
        &mut self,
        lens: [usize; 3],
    ) -> (&mut [I], &mut [O], &mut [S]) {
        let [from, to, scratch] = self.0.each_mut().map(Memory::bytes_mut);
        (
            &mut cast_slice_mut(from)[..lens[0]],
            &mut cast_slice_mut(to)[..lens[1]],
            &mut cast_slice_mut(scratch)[..lens[2]],
        )
    }
}

impl<'a> Lines<'a> {
    pub fn new(x: &Operand<'a>, axis: usize, output: Output<'a>, threads: usize) -> Lines<'a> {
        let (lens, stride) =
            ([x.shape[axis], output.shape[axis]], element_count(&x.shape[axis + 1..]));
        Lines { input: x.bytes, output: output.bytes, lens, stride, threads }
    }

    /// Has `function` fill whole lines of the output from as many of the input, which it may spoil.
    pub fn map<I: Pod + Sync, O: Pod + Send, S: Pod>(
        self,
        scratch_len: usize,
        function: impl Fn(&mut [I], &mut [O], &mut [S]) + Sync,
    ) -> Result<(), Error> {
        let Lines { lens: [len_in, len_out], stride, .. } = self;
        let input: Option<&[I]> = (!self.input.is_empty()).then(|| cast_slice(self.input));
        let output: &mut [O] = cast_slice_mut(self.output);
        let (slabs, pieces) = (output.len() / (len_out * stride), self.threads * PIECES_A_THREAD);
        let batch = match stride {
            1 => BATCH_ALONG.div_ceil(len_in),
            _ => (BATCH_ACROSS / len_in).max(FEWEST_ACROSS).min(stride),
        };
        let workspace = |_| {
            let staged = if stride == 1 { 1 } else { batch * len_out };
            let bytes = [
                batch * len_in * size_of::<I>(),
                staged * size_of::<O>(),
                scratch_len.max(1) * size_of::<S>(),
            ];
            Ok(Workspace([
                Memory::scratch(bytes[0])?,
                Memory::scratch(bytes[1])?,
                Memory::scratch(bytes[2])?,
            ]))
        };
        let threads = self.threads.min((slabs * stride).div_ceil(batch));
        let workspaces = &mut (0..threads).map(workspace).collect::<Result<Vec<_>, Error>>()?;

        if stride == 1 {
            let lines = slabs.div_ceil(pieces).next_multiple_of(batch);
            team::share_with(
                workspaces,
                output.chunks_mut(lines * len_out).enumerate(),
                |space, (piece, output)| {
                    for (number, to) in output.chunks_mut(batch * len_out).enumerate() {
                        let (first, len) = (
                            (piece * lines + number * batch) * len_in,
                            to.len() / len_out * len_in,
                        );
                        let (from, _, scratch) = space.parts::<I, O, S>([len, 0, scratch_len]);
                        from.copy_from_slice(
                            input.map_or_else(|| cast_slice(to), |all| &all[first..][..len]),
                        );
                        function(from, to, scratch);
                    }
                },
            );
            return Ok(());
        }

        // Each thread lists its strip's rows.
        require_room(len_out, (2 * threads + 3) * size_of::<&[O]>())?;
        let width = stride.div_ceil(pieces.div_ceil(slabs)).next_multiple_of(batch);
        let strips = output.chunks_mut(len_out * stride).enumerate().flat_map(|(slab, output)| {
            let mut rows: Vec<_> =
                output.chunks_mut(stride).map(|row| row.chunks_mut(width)).collect();
            (0..stride).step_by(width).map(move |column| {
                (
                    slab * len_in * stride + column,
                    rows.iter_mut().flat_map(Iterator::next).collect::<Vec<_>>(),
                )
            })
        });
        team::share_with(workspaces, strips, |space, (first, mut rows)| {
            for column in (0..rows[0].len()).step_by(batch) {
                let count = batch.min(rows[0].len() - column);
                let (from, to, scratch) =
                    space.parts([count * len_in, count * len_out, scratch_len]);
                gather(from, len_in, |at| {
                    let row = input
                        .map_or_else(|| cast_slice(rows[at]), |all| &all[first + at * stride..]);
                    &row[column..]
                });
                function(from, to, scratch);
                scatter(to, &mut rows, column);
            }
        });
        Ok(())
    }
}

/// Fills `lines`, which are `len` long, with the first columns of as many rows. It takes four rows at a
/// time: more would share cache sets, at strides of a power of two.
fn gather<'a, T: Pod>(lines: &mut [T], len: usize, row: impl Fn(usize) -> &'a [T]) {
    let (count, whole) = (lines.len() / len, len - len % 4);
    let row = |at| &row(at)[..count];
    for at in (0..whole).step_by(4) {
        let [a, b, c, d] = [row(at), row(at + 1), row(at + 2), row(at + 3)];
        for k in 0..count {
            let four = &mut lines[k * len + at..][..4];
            (four[0], four[1], four[2], four[3]) = (a[k], b[k], c[k], d[k]);
        }
    }
    for at in whole..len {
        lines.chunks_exact_mut(len).zip(row(at)).for_each(|(line, &element)| line[at] = element);
    }
}

/// Makes `lines` the columns of `rows` from `first` on.
fn scatter<T: Pod>(lines: &[T], rows: &mut [&mut [T]], first: usize) {
    let (len, count) = (rows.len(), lines.len() / rows.len());
    let (fours, rest) = rows.as_chunks_mut();
    for (at, [a, b, c, d]) in (0..).step_by(4).zip(fours) {
        let [a, b, c, d] = [a, b, c, d].map(|row| &mut row[first..][..count]);
        for k in 0..count {
            let four = &lines[k * len + at..][..4];
            (a[k], b[k], c[k], d[k]) = (four[0], four[1], four[2], four[3]);
        }
    }
    for (at, row) in (len - len % 4..).zip(rest) {
        (first..).zip(lines.chunks_exact(len)).for_each(|(k, line)| row[k] = line[at]);
    }
}
