//! Finds the elements that a stable sort of a long row would put first, and sorts only those.
//!
//! It is the radix selection of Alabi et al. (2012). From the most significant byte down, a histogram of the
//! keys that agree with the **threshold** so far gives its next byte. Then every element before the threshold
//! is collected, with as many of its equals as there is room for. No key moves until then.

use super::Sort;
use super::radix::{DIGIT_BITS, DIGITS, TILE, digit_of, scan_digits};
use crate::Buffer;
use crate::gpu::routines::code::{Code, Val, divide};
use crate::gpu::routines::order::bits_of;
use crate::gpu::routines::passes::{Blocks, Passes};
use crate::size::{Size, Sizes};
use fusile_ir::DType::{Int64, UInt32};
use fusile_ir::primitive::Binary;

/// Whether selecting `kept` elements of each row is less work than sorting it, and its counts fit 32 bits.
pub fn suits(sizes: &Sizes, sort: Sort, kept: Size) -> bool {
    !sort.order.dtype.is_complex()
        && sizes.less(sizes.mul(kept, 4), sort.len)
        && sizes.less(sort.len, u32::MAX as i64)
}

#[derive(Clone, Copy)]
struct Selection {
    sort: Sort,
    blocks: Blocks,
    /// For each row: the counts of a digit, the threshold's rank, and how many are wanted of the keys that agree with it.
    totals: Buffer,
    thresholds: Buffer,
    wanted: Buffer,
}

/// Fills `result` with the positions of the first `kept` elements of each row.
pub fn first(passes: &mut Passes, sort: Sort, result: Buffer, kept: Size) {
    let (sizes, Sort { order, rows, len, .. }, index) = (passes.sizes, sort, passes.index);
    let selection = Selection {
        sort,
        blocks: passes.blocks(rows, len, TILE),
        totals: passes.scratch(UInt32, sizes.mul(rows, DIGITS)),
        thresholds: passes.scratch(order.word(), rows),
        wanted: passes.scratch(index, rows),
    };
    passes.each("start a selection", sizes.mul(rows, DIGITS), |code, at| {
        code.array(selection.totals, UInt32).set(at, code.index(0));
        code.only_if(at.lt(code.size(rows)), || {
            code.array(selection.thresholds, order.word()).set(at, code.index(0));
            code.array(selection.wanted, index).set(at, code.size(kept));
        });
    });
    for shift in (0..sort.bits).step_by(DIGIT_BITS as usize).rev().map(i64::from) {
        selection.count(passes, shift);
        selection.choose(passes, shift);
    }

    let total = sizes.mul(rows, kept);
    let [elements, origins, places] = [order.dtype, Int64, Int64].map(|x| passes.scratch(x, total));
    selection.collect(passes, kept, [elements, origins]);
    Sort { len: kept, source: elements, positions: Some((places, kept)), ..sort }.schedule(passes);
    passes.each("look up the positions", total, |code, at| {
        let row_start = at - divide(at, code.size(kept))[1];
        let place = code.array(places, Int64).get(at).convert(at.dtype());
        code.array(result, Int64).set(at, code.array(origins, Int64).get(row_start + place));
    });
}

/// A workgroup's block of one row.
struct Block<'a> {
    row: Val<'a>,
    number: Val<'a>,
    range: [Val<'a>; 2],
    threshold: Val<'a>,
}

impl Selection {
    fn over_blocks(
        self,
        passes: &mut Passes,
        notes: &str,
        body: impl for<'a> FnOnce(&'a Code<'a>, Block<'a>),
    ) {
        passes.together(notes, passes.sizes.mul(self.sort.rows, self.blocks.count), |code| {
            let [row, number] = divide(code.group, code.size(self.blocks.count));
            let threshold = code.array(self.thresholds, self.sort.order.word()).get(row);
            body(code, Block { row, number, range: self.blocks.range(code, number), threshold })
        });
    }

    /// An element of a row and its rank, if it `exists`.
    fn element<'a>(
        self,
        code: &Code<'a>,
        exists: Val<'a>,
        [row, at]: [Val<'a>; 2],
    ) -> [Val<'a>; 2] {
        let Sort { order, len, source, .. } = self.sort;
        let element =
            order.load(code.array(source, bits_of(order.dtype)), exists, row * code.size(len) + at);
        [element[0], order.ranks(&element)[0]]
    }

    fn count(self, passes: &mut Passes, shift: i64) {
        self.over_blocks(
            passes,
            "count digits",
            |code, Block { row, range: [start, end], threshold, .. }| {
                let (counts, digits, shift) =
                    (code.shared(UInt32, DIGITS), code.index(DIGITS), code.size(shift));
                code.share(digits, |digit| counts.set(digit, code.index(0)));
                code.barrier();
                code.for_each([start + code.thread, end], code.threads, |at| {
                    let [_, rank] = self.element(code, code.always(), [row, at]);
                    let agrees = ((rank ^ threshold) >> shift.convert(rank.dtype())).lt(DIGITS);
                    code.only_if(agrees, || counts.increment(digit_of(&[rank], shift)));
                });
                code.barrier();
                code.share(digits, |digit| {
                    let (count, totals) = (counts.get(digit), code.array(self.totals, UInt32));
                    code.only_if(count.ne(0), || {
                        _ = totals.update(Binary::Add, row * DIGITS + digit, count)
                    });
                });
            },
        );
    }

    /// Gives each threshold its next digit, and clears the counts.
    fn choose(self, passes: &mut Passes, shift: i64) {
        let (index, word) = (passes.index, self.sort.order.word());
        passes.together("choose a digit", self.sort.rows, |code| {
            let (row, totals) = (code.group, code.array(self.totals, UInt32));
            let (thresholds, wanted) =
                (code.array(self.thresholds, word), code.array(self.wanted, index));
            let (so_far, left) = (thresholds.get(row), wanted.get(row));
            let count = |digit| totals.get(row * DIGITS + digit).convert(index);
            scan_digits(code, count, |digit, before, count| {
                totals.set(row * DIGITS + digit, code.index(0));
                code.only_if(before.lt(left) & left.le(before + count), || {
                    thresholds
                        .set(row, so_far | (digit.convert(word) << code.size(shift).convert(word)));
                    wanted.set(row, left - before);
                });
            });
        });
    }

    /// Copies the chosen elements and their positions. Those before the threshold come first, in their order.
    fn collect(self, passes: &mut Passes, kept: Size, [elements, origins]: [Buffer; 2]) {
        let (sizes, index, dtype) = (passes.sizes, passes.index, bits_of(self.sort.order.dtype));
        let tallies =
            passes.scratch(index, sizes.product([self.sort.rows, self.blocks.count, 2.into()]));
        fn sum<'a>(a: &[Val<'a>], b: &[Val<'a>]) -> Vec<Val<'a>> {
            a.iter().zip(b).map(|(&a, &b)| a + b).collect()
        }
        self.over_blocks(
            passes,
            "count the chosen",
            |code, Block { row, range: [start, end], threshold, .. }| {
                let own = code.fold(
                    [start + code.thread, end],
                    code.threads,
                    &[code.index(0); 2],
                    |at, so_far| {
                        let [_, rank] = self.element(code, code.always(), [row, at]);
                        sum(
                            so_far,
                            &[rank.lt(threshold), rank.eq(threshold)].map(|x| x.convert(index)),
                        )
                    },
                );
                for (kind, count) in (0..).zip(code.reduce(own, sum)) {
                    code.array(tallies, index).set_if(
                        code.thread.eq(0),
                        code.group * 2 + kind,
                        count,
                    );
                }
            },
        );
        self.over_blocks(
            passes,
            "collect the chosen",
            |code, Block { row, number, range, threshold }| {
                let (tallies, kept) = (code.array(tallies, index), code.size(kept));
                let tally = |group| [0, 1].map(|kind| tallies.get(code.index(2) * group + kind));
                let earlier = [code.group - number + code.thread, code.group];
                let earlier = code
                    .fold(earlier, code.threads, &[code.index(0); 2], |at, x| sum(x, &tally(at)));
                let (earlier, [before, equal]) = (code.reduce(earlier, sum), tally(code.group));
                let wanted = code.array(self.wanted, index).get(row);
                code.only_if(before.gt(0) | (equal.gt(0) & earlier[1].lt(wanted)), || {
                    code.fold(range, code.threads, &earlier, |first, earlier| {
                        let (at, exists) =
                            (first + code.thread, (first + code.thread).lt(range[1]));
                        let [element, rank] = self.element(code, exists, [row, at]);
                        let kinds = [rank.lt(threshold), rank.eq(threshold)].map(|x| x & exists);
                        let [before, equal] = kinds.map(|kind| code.scan(kind.convert(index)));
                        let place = kinds[0]
                            .select(earlier[0] + before[0], kept - wanted + earlier[1] + equal[0]);
                        code.only_if((kinds[0] | kinds[1]) & place.lt(kept), || {
                            code.array(elements, dtype).set(row * kept + place, element);
                            code.array(origins, Int64).set(row * kept + place, at);
                        });
                        sum(earlier, &[before[1], equal[1]])
                    });
                });
            },
        );
    }
}
