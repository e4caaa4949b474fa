//! Writes rows at indices, or merges them with what is there.
//!
//! A stable sort by index brings each row's updates together, in order, as a *run*. The last of a run
//! is the write that wins. A merge is done by the thread at a run's start, with no atomics, so the
//! order of a sum follows from the indices alone. A [`Tree`] keeps long runs from being serial.
//!
//! A sum of integers is the same in any order, so it is added atomically, with no sort.

use super::Operand;
use super::code::{Array, Code, Val, divide};
use super::order::{Order, bits_of, parts};
use super::passes::Passes;
use super::sort::Sort;
use crate::Buffer;
use crate::size::Size;
use fusile_ir::DType::{self, Int64, UInt32};
use fusile_ir::Elementwise;
use fusile_ir::primitive::Binary;
use fusile_maths::{self as maths, Element};

/// A node of the tree merges `2^FAN_BITS` of the level below.
const FAN_BITS: i64 = 5;
const FAN: i64 = 1 << FAN_BITS;

/// The updates, sorted by their rows.
#[derive(Clone, Copy)]
struct Updates {
    count: Size,
    /// Each one's row, as an unsigned index.
    keys: Buffer,
    /// Each one's row of `values`, unless there is only one.
    origins: Option<Buffer>,
    values: Buffer,
    /// The elements in a row.
    width: Size,
}

/// Changes `result`, whose first `axes` number its rows.
pub fn scatter(
    passes: &mut Passes,
    [indices, values, result]: [&Operand; 3],
    axes: usize,
    merge: Option<Elementwise>,
) {
    let (sizes, count, dtype) = (passes.sizes, indices.len, result.dtype);
    let [rows, width] =
        [&result.shape[..axes], &result.shape[axes..]].map(|x| sizes.product(x.iter().copied()));
    if merge == Some(Elementwise::Add) && dtype.is_integer() && dtype.size() >= 4 {
        return add_atomically(passes, [indices, values, result], [rows, width]);
    }
    let order = Order { dtype: bits_of(passes.index), descending: false };
    let keys = passes.scratch(order.dtype, count);
    passes.each("number the rows", count, |code, at| {
        let index = code.array(indices.buffer, Int64).get(at).convert(at.dtype());
        code.array(keys, order.dtype).set(at, index.unless(index.lt(0), index + code.size(rows)));
    });
    let origins = (!sizes.equal(values.len, width)).then(|| passes.scratch(Int64, count));
    let bits = (8..63).step_by(8).find(|bits| sizes.less(rows, (1 << bits) + 1)).unwrap_or(64);
    let (sorted, positions) =
        (passes.scratch(order.dtype, count), origins.map(|origins| (origins, count)));
    Sort {
        order,
        bits,
        rows: Size::ONE,
        len: count,
        source: keys,
        sorted: Some(sorted),
        is_in_place: false,
        positions,
    }
    .schedule(passes);

    let updates = Updates { count, keys: sorted, origins, values: values.buffer, width };
    match merge {
        Some(op) => merge_runs(passes, updates, op, dtype, result.buffer),
        None => {
            let width = sizes.mul(width, parts(dtype));
            write_last(passes, Updates { width, ..updates }, bits_of(dtype), result.buffer);
        }
    }
}

/// Not every GPU adds 64 bits at once, so each half is added apart, with the carry that the low one shows.
fn add_atomically(
    passes: &mut Passes,
    [indices, values, result]: [&Operand; 3],
    [rows, width]: [Size; 2],
) {
    let (sizes, halves) = (passes.sizes, result.dtype.size() as i64 / 4);
    let is_shared = sizes.equal(values.len, width);
    passes.each("add atomically", sizes.mul(indices.len, width), |code, at| {
        let (width, words) = (code.size(width), code.array(result.buffer, UInt32));
        let [update, column] = divide(at, width);
        let index = code.array(indices.buffer, Int64).get(update).convert(at.dtype());
        let place = (index.unless(index.lt(0), index + code.size(rows)) * width + column) * halves;
        let value = code.array(values.buffer, bits_of(result.dtype)).get(if is_shared {
            column
        } else {
            at
        });
        let (low, old) = (value.convert(UInt32), words.update(Binary::Add, place, value));
        if halves == 2 {
            let high = (value >> 32).convert(UInt32) + (old + low).lt(old).convert(UInt32);
            code.only_if(high.ne(0), || _ = words.update(Binary::Add, place + 1, high));
        }
    });
}

/// One column of the updates, as a thread sees it.
struct Column<'a> {
    count: Val<'a>,
    keys: Array<'a>,
    origins: Option<Array<'a>>,
    values: Array<'a>,
    width: Val<'a>,
    number: Val<'a>,
}

impl Updates {
    /// The row and the column of the thread `at`, which reads values of the real `dtype`.
    fn locate<'a>(self, code: &Code<'a>, dtype: DType, at: Val<'a>) -> (Val<'a>, Column<'a>) {
        let (count, width) = (code.size(self.count), code.size(self.width));
        let ([row, number], keys) = (divide(at, width), code.array(self.keys, at.dtype()));
        let (origins, values) =
            (self.origins.map(|x| code.array(x, Int64)), code.array(self.values, dtype));
        (row, Column { count, keys, origins, values, width, number })
    }
}

impl<'a> Column<'a> {
    /// Its element in a row of any array that is as wide.
    fn at(&self, row: Val<'a>) -> Val<'a> {
        row * self.width + self.number
    }

    /// Where the value of an update is.
    fn value_of(&self, update: Val<'a>) -> Val<'a> {
        self.origins
            .map_or(self.number, |origins| self.at(origins.get(update).convert(update.dtype())))
    }

    /// Whether there is such an update, and it is to the row `key`.
    fn is_in_run(&self, update: Val<'a>, key: Val<'a>) -> Val<'a> {
        let exists = update.ge(0) & update.lt(self.count);
        exists & self.keys.get_if(exists, update).eq(key)
    }
}

fn write_last(passes: &mut Passes, updates: Updates, dtype: DType, result: Buffer) {
    passes.each(
        "write the last of each run",
        passes.sizes.mul(updates.count, updates.width),
        |code, at| {
            let (update, column) = updates.locate(code, dtype, at);
            let key = column.keys.get(update);
            code.only_if(!column.is_in_run(update + 1, key), || {
                code.array(result, dtype)
                    .set(column.at(key), column.values.get(column.value_of(update)));
            });
        },
    );
}

fn merge_runs(
    passes: &mut Passes,
    updates: Updates,
    op: Elementwise,
    dtype: DType,
    result: Buffer,
) {
    let (sizes, Updates { count, width, .. }) = (passes.sizes, updates);
    let nodes = passes.scratch(dtype, sizes.mul(sizes.div_ceil(count, FAN - 1), width));
    let (mut shift, mut start) = (0, Size::ZERO);
    while !sizes.less(count, FAN << shift) {
        let below = if shift == 0 { Size::ZERO } else { sizes.div_floor(count, 1 << shift) };
        let built = sizes.mul(sizes.div_floor(count, FAN << shift), width);
        passes.each("merge stretches of runs", built, |code, at| {
            let (node, column) = updates.locate(code, dtype.real(), at);
            let tree = Tree { code, column, nodes: code.array(nodes, dtype.real()), op, dtype };
            tree.build(Level { shift: code.size(shift), start: code.size(start) }, node);
        });
        (shift, start) = (shift + FAN_BITS, sizes.add(start, below));
    }
    passes.each("merge each run", sizes.mul(count, width), |code, at| {
        let (update, column) = updates.locate(code, dtype.real(), at);
        let (key, result) = (column.keys.get(update), code.array(result, dtype.real()));
        let tree = Tree { code, column, nodes: code.array(nodes, dtype.real()), op, dtype };
        code.only_if(!tree.column.is_in_run(update - 1, key), || {
            let at = tree.column.at(key);
            tree.store(
                result,
                at,
                &tree.merge_run(update, key, tree.load(result, code.always(), at)),
            );
        });
    });
}

/// Merged stretches of a column's updates. A node stands for an aligned stretch of `FAN` updates, or of
/// `FAN²` and so on, and is only built if that lies within one run. So any run is a few nodes of each level.
struct Tree<'a> {
    code: &'a Code<'a>,
    column: Column<'a>,
    /// The levels above the updates themselves, one after another.
    nodes: Array<'a>,
    op: Elementwise,
    dtype: DType,
}

/// The nodes of `2^shift` updates each, the first of which is at `start`.
#[derive(Clone, Copy)]
struct Level<'a> {
    shift: Val<'a>,
    start: Val<'a>,
}

impl<'a> Tree<'a> {
    fn load(&self, array: Array<'a>, mask: Val<'a>, at: Val<'a>) -> Vec<Val<'a>> {
        (0..parts(self.dtype))
            .map(|part| array.get_if(mask, at * parts(self.dtype) + part))
            .collect()
    }

    fn store(&self, array: Array<'a>, at: Val<'a>, element: &[Val<'a>]) {
        (0..).zip(element).for_each(|(part, &x)| array.set(at * parts(self.dtype) + part, x));
    }

    fn merge(&self, a: &[Val<'a>], b: &[Val<'a>]) -> Vec<Val<'a>> {
        let operands =
            [a, b].map(|x| Element::from_parts(&x.iter().map(|x| x.value).collect::<Vec<_>>()));
        self.code.vals(&maths::expand(a[0].machine, self.op, &operands).parts())
    }

    fn above(&self, Level { shift, start }: Level<'a>) -> Level<'a> {
        Level {
            shift: shift + FAN_BITS,
            start: (start + (self.column.count >> shift)).unless(shift.eq(0), 0),
        }
    }

    /// The node of `level` that begins at `update`.
    fn node(&self, level: Level<'a>, update: Val<'a>) -> Vec<Val<'a>> {
        let (column, is_leaf) = (&self.column, level.shift.eq(0));
        let leaf = self.load(column.values, is_leaf, column.value_of(update));
        let inner =
            self.load(self.nodes, !is_leaf, column.at(level.start + (update >> level.shift)));
        leaf.into_iter().zip(inner).map(|(leaf, inner)| is_leaf.select(leaf, inner)).collect()
    }

    /// Whether a node of `level` begins at `update`, within the run of `key`.
    fn has_node(&self, level: Level<'a>, update: Val<'a>, key: Val<'a>) -> Val<'a> {
        // In 64 bits, since the level above the highest may not fit an index.
        let [wide, count, shift] =
            [update, self.column.count, level.shift].map(|x| x.convert(Int64));
        let span = wide.like(1) << shift;
        let fits = (wide & (span - 1)).eq(0) & (wide + span).le(count);
        fits & self.column.keys.get_if(fits, wide + span - 1).eq(key)
    }

    /// Builds a node of the level above `below`.
    fn build(&self, below: Level<'a>, number: Val<'a>) {
        let (code, level) = (self.code, self.above(below));
        let first = number << level.shift;
        code.only_if(self.has_node(level, first, self.column.keys.get(first)), || {
            let range = [code.index(1), code.index(FAN)];
            let total = code.fold(range, 1, &self.node(below, first), |child, total| {
                self.merge(total, &self.node(below, first + (child << below.shift)))
            });
            self.store(self.nodes, self.column.at(level.start + number), &total);
        });
    }

    /// `initial`, merged with the run that starts at `first`. Each step takes the largest node there is.
    fn merge_run(&self, first: Val<'a>, key: Val<'a>, initial: Vec<Val<'a>>) -> Vec<Val<'a>> {
        let code = self.code;
        let level = |state: &[Val<'a>]| Level { shift: state[0], start: state[1] };
        let step = |state: &[Val<'a>]| {
            let (update, total) = (state[0], &state[1..]);
            let highest = level(&code.repeat(
                &[code.index(0); 2],
                |state| self.has_node(self.above(level(state)), update, key),
                |state| {
                    let Level { shift, start } = self.above(level(state));
                    vec![shift, start]
                },
            ));
            [
                vec![update + (code.index(1) << highest.shift)],
                self.merge(total, &self.node(highest, update)),
            ]
            .concat()
        };
        let initial = [vec![first], initial].concat();
        code.repeat(&initial, |state| self.column.is_in_run(state[0], key), step).split_off(1)
    }
}
