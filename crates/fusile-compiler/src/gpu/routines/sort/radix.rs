//! Sorts long rows a byte at a time, from the least significant.
//!
//! It follows Merrill and Grimshaw (2011), and ranks by ballots as Ashkiani et al. (2016) do. A row
//! is cut into blocks, and each byte takes three passes:
//!
//! 1. [`count`] how often each block has each digit;
//! 2. [`accumulate`] the counts over the blocks;
//! 3. [`deal`] each block's elements to their places.
//!
//! Onesweep saves a read of the keys, but its workgroups wait for each other, which not every GPU
//! allows. Whatever differs from byte to byte is an argument, so there are only these three kernels.

use super::Sort;
use crate::Buffer;
use crate::gpu::routines::code::{Array, Code, Val, divide};
use crate::gpu::routines::order::{Order, bits_of};
use crate::gpu::routines::passes::{Blocks, Passes};
use crate::size::Size;
use fusile_ir::DType::{Int64, UInt16, UInt32};

const DIGIT_BITS: u32 = 8;
const DIGITS: i64 = 1 << DIGIT_BITS;

/// The elements that a workgroup deals at once.
const TILE: i64 = 2048;

/// The digits whose counts one workgroup accumulates: enough for its accesses to coalesce.
const STRIP: i64 = 16;

/// The sort by one digit.
struct Round {
    sort: Sort,
    blocks: Blocks,
    /// For each row, a line of counts for each block, and then one of totals.
    table: Buffer,
    shift: i64,
    /// From where, and to where.
    elements: [Buffer; 2],
    /// The same, and how many of each row's are written. The first round reads none.
    positions: Option<([Buffer; 2], Size)>,
}

pub fn sort(passes: &mut Passes, sort: Sort) {
    let (sizes, dtype) = (passes.sizes, sort.order.dtype);
    let (total, rounds) =
        (sizes.mul(sort.rows, sort.len), sort.bits.div_ceil(DIGIT_BITS).max(1) as usize);
    let blocks = passes.blocks(sort.rows, sort.len, TILE);
    let table = sizes.product([sort.rows, sizes.add(blocks.count, 1), DIGITS.into()]);
    let table = passes.scratch(passes.index, table);

    // The first round reads the source, so it must not write to it.
    let ends_astray = sort.is_in_place && rounds % 2 == 1;
    let elements =
        alternate(rounds, sort.sorted.filter(|_| !ends_astray), || passes.scratch(dtype, total));
    let positions = sort.positions.map(|(result, kept)| {
        let is_whole = kept == sort.len;
        let earlier = rounds - usize::from(!is_whole);
        let mut buffers =
            alternate(earlier, is_whole.then_some(result), || passes.scratch(Int64, total));
        buffers.resize(rounds, result);
        (buffers, kept)
    });
    for number in 0..rounds {
        let earlier =
            |buffers: &[Buffer]| number.checked_sub(1).map_or(sort.source, |n| buffers[n]);
        let positions = positions.as_ref().map(|(buffers, kept)| {
            (
                [earlier(buffers), buffers[number]],
                if number + 1 == rounds { *kept } else { sort.len },
            )
        });
        let (shift, elements) =
            (number as i64 * i64::from(DIGIT_BITS), [earlier(&elements), elements[number]]);
        let round = Round { sort, blocks, table, shift, elements, positions };
        count(passes, &round);
        accumulate(passes, &round);
        deal(passes, &round);
    }
    if let Some(sorted) = sort.sorted.filter(|_| ends_astray) {
        passes.copy(elements[rounds - 1], sorted, bits_of(dtype), total);
    }
}

/// A buffer for each of `rounds` to write: two that take turns, ending with `last` if there is one.
fn alternate(rounds: usize, last: Option<Buffer>, fresh: impl FnMut() -> Buffer) -> Vec<Buffer> {
    let pair: Vec<Buffer> =
        last.into_iter().chain(std::iter::repeat_with(fresh)).take(rounds.min(2)).collect();
    (0..rounds).rev().map(|left| pair[left % 2]).collect()
}

/// The byte of an element's ranks that is `shift` bits from their low end.
fn digit<'a>(order: Order, element: &[Val<'a>], shift: Val<'a>) -> Val<'a> {
    let rank = match order.ranks(element)[..] {
        [high, low] => shift.lt(i64::from(order.word().bits())).select(low, high),
        ref ranks => ranks[0],
    };
    (rank >> shift.convert(order.word())).convert(shift.dtype()) & (DIGITS - 1)
}

/// A workgroup's block.
struct Block<'a> {
    row: Val<'a>,
    /// Its positions in the row.
    range: [Val<'a>; 2],
    /// Where its counts start in the table, and where the row's totals do.
    line: Val<'a>,
    totals: Val<'a>,
}

impl Round {
    fn block<'a>(&self, code: &Code<'a>) -> Block<'a> {
        let blocks = code.size(self.blocks.count);
        let [row, number] = divide(code.group, blocks);
        let [line, totals] = [number, blocks].map(|line| (row * (blocks + 1) + line) * DIGITS);
        Block { row, range: self.blocks.range(code, number), line, totals }
    }
}

fn count(passes: &mut Passes, round: &Round) {
    let (Sort { order, rows, len, .. }, index) = (round.sort, passes.index);
    passes.together("count digits", passes.sizes.mul(rows, round.blocks.count), |code| {
        let Block { row, range: [start, end], line, .. } = round.block(code);
        let (counts, digits) = (code.shared(UInt32, DIGITS), code.index(DIGITS));
        code.share(digits, |digit| counts.set(digit, code.index(0)));
        code.barrier();
        let (source, first) =
            (code.array(round.elements[0], bits_of(order.dtype)), row * code.size(len) + start);
        code.share(end - start, |at| {
            let element = order.load(source, code.always(), first + at);
            counts.increment(digit(order, &element, code.size(round.shift)));
        });
        code.barrier();
        code.share(digits, |digit| {
            code.array(round.table, index).set(line + digit, counts.get(digit))
        });
    });
}

/// Replaces each count by the sum of the earlier blocks', and fills in the totals. A thread has one
/// digit in a stretch of the blocks.
fn accumulate(passes: &mut Passes, round: &Round) {
    let (strips, index) = (DIGITS / STRIP, passes.index);
    passes.together("accumulate counts", passes.sizes.mul(round.sort.rows, strips), |code| {
        let (table, blocks) = (code.array(round.table, index), code.size(round.blocks.count));
        let [row, strip] = divide(code.group, code.index(strips));
        let [stretch, column] = divide(code.thread, code.index(STRIP));
        let at = |line| (row * (blocks + 1) + line) * DIGITS + strip * STRIP + column;
        let stretches = code.threads / STRIP;
        let range = [stretch, stretch + 1].map(|edge| edge * blocks / stretches);

        let sums = code.shared(index, code.threads);
        let own =
            code.fold(range, 1, &[code.index(0)], |line, sum| vec![sum[0] + table.get(at(line))]);
        sums.set(code.thread, own[0]);
        code.barrier();
        let before = code.fold([column, code.thread], STRIP, &[code.index(0)], |other, sum| {
            vec![sum[0] + sums.get(other)]
        });
        let total = code.fold(range, 1, &before, |line, sum| {
            let count = table.get(at(line));
            table.set(at(line), sum[0]);
            vec![sum[0] + count]
        });
        table.set_if(stretch.eq(stretches - 1), at(blocks), total[0]);
    });
}

/// Sorts each tile within the workgroup first, so that neighbouring threads write neighbouring elements.
/// Only places are sorted there. The elements are read again, from a stretch that is by then in cache.
fn deal(passes: &mut Passes, round: &Round) {
    let (Sort { order, rows, len, .. }, index) = (round.sort, passes.index);
    passes.together("deal by digit", passes.sizes.mul(rows, round.blocks.count), |code| {
        let (block, shift, table) =
            (round.block(code), code.size(round.shift), code.array(round.table, index));
        let [source, target] =
            round.elements.map(|buffer| code.array(buffer, bits_of(order.dtype)));
        let (tile, first, always) = (Tile::new(code), block.row * code.size(len), code.always());
        scan_digits(
            code,
            |digit| table.get(block.totals + digit),
            |digit, before, _| {
                tile.ends.set(digit, before + table.get(block.line + digit));
            },
        );
        code.for_each(block.range, TILE, |start| {
            let len = (block.range[1] - start).min(TILE);
            tile.sort(len, |exists, at| {
                digit(order, &order.load(source, exists, first + start + at), shift)
            });
            code.share(len, |place| {
                let origin = start + tile.origins.get(place).convert(index);
                let element = order.load(source, always, first + origin);
                let goal = tile.goal(place, digit(order, &element, shift));
                order.store(target, always, first + goal, &element);
                if let Some((buffers, kept)) = round.positions {
                    let ([source, target], kept) =
                        (buffers.map(|x| code.array(x, Int64)), code.size(kept));
                    let position = source
                        .get_if(shift.ne(0), first + origin)
                        .unless(shift.eq(0), origin.convert(Int64));
                    target.set_if(goal.lt(kept), block.row * kept + goal, position);
                }
            });
            code.barrier();
        });
    });
}

/// Gives `visit` each digit, the sum of all lesser ones' `count`s, and its own. A digit always has
/// the same thread.
fn scan_digits<'a>(
    code: &Code<'a>,
    count: impl FnOnce(Val<'a>) -> Val<'a>,
    visit: impl FnOnce(Val<'a>, Val<'a>, Val<'a>),
) {
    code.fold(
        [code.thread, code.index(DIGITS)],
        code.threads,
        &[code.index(0)],
        |digit, carried| {
            let count = count(digit);
            let [before, total] = code.scan(count);
            visit(digit, carried[0] + before, count);
            vec![carried[0] + total]
        },
    );
}

/// A workgroup's memory for sorting a tile. Each subgroup takes one stretch of it, in order.
struct Tile<'a> {
    code: &'a Code<'a>,
    /// For each subgroup and digit: first a count, and then the next place in the sorted tile.
    counters: Array<'a>,
    /// For each of those places, where its element is in the tile.
    origins: Array<'a>,
    /// For each digit, the position in the row after its elements from this tile and all earlier ones.
    ends: Array<'a>,
}

impl<'a> Tile<'a> {
    fn new(code: &'a Code<'a>) -> Tile<'a> {
        Tile {
            code,
            counters: code.shared(UInt32, code.subgroups() * DIGITS),
            origins: code.shared(UInt16, TILE),
            ends: code.shared(code.thread.dtype(), DIGITS),
        }
    }

    /// Sorts `len` elements. `digit` is told whether one exists, and where it is.
    fn sort(&self, len: Val<'a>, digit: impl Fn(Val<'a>, Val<'a>) -> Val<'a>) {
        let Tile { code, counters, origins, ends } = *self;
        let (stretch, all) = (TILE / code.subgroups(), code.index(code.subgroups() * DIGITS));
        let (start, own) = (code.subgroup() * stretch + code.lane(), code.subgroup() * DIGITS);
        code.share(all, |at| counters.set(at, code.index(0)));
        code.barrier();
        code.for_each([start, (start + stretch).min(len)], code.width, |at| {
            counters.increment(own + digit(code.always(), at));
        });
        code.barrier();

        let count = |at| counters.get(at).convert(len.dtype());
        let total = |digit| {
            code.fold([digit, all], DIGITS, &[code.index(0)], |at, sum| vec![sum[0] + count(at)])[0]
        };
        scan_digits(code, total, |digit, before, total| {
            ends.set(digit, ends.get(digit) + total);
            code.fold([digit, all], DIGITS, &[before], |at, place| {
                let next = place[0] + count(at);
                counters.set(at, place[0]);
                vec![next]
            });
        });
        code.barrier();

        code.for_each([code.index(0), len.min(stretch)], code.width, |step| {
            let (at, exists) = (start + step, (start + step).lt(len));
            let digit = digit(exists, at);
            let ([earlier, peers], place) =
                (code.peers(exists, digit, DIGIT_BITS), counters.get(own + digit));
            origins.set_if(exists, place + earlier, at);
            code.barrier();
            counters.set_if(exists & earlier.eq(0), own + digit, place + peers);
            code.barrier();
        });
    }

    /// Where in the row the element at `place` in the sorted tile goes.
    fn goal(&self, place: Val<'a>, digit: Val<'a>) -> Val<'a> {
        let end = self.counters.get(digit + (self.code.subgroups() - 1) * DIGITS);
        self.ends.get(digit) - (end.convert(place.dtype()) - place)
    }
}
