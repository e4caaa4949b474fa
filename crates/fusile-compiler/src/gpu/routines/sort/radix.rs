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
//!
//! Wide keys are first [surveyed](survey) for the bytes in which they differ. The rounds that are not needed
//! are still launched, since the host does not wait to find out, but they end at once.

use super::Sort;
use crate::Buffer;
use crate::gpu::routines::code::{Array, Code, Val, divide};
use crate::gpu::routines::order::{Order, bits_of};
use crate::gpu::routines::passes::{Blocks, Passes};
use crate::size::Size;
use fusile_ir::DType::{Int32, Int64, UInt16, UInt32};
use fusile_ir::primitive::Unary;

pub const DIGIT_BITS: u32 = 8;
pub const DIGITS: i64 = 1 << DIGIT_BITS;

/// The elements that a workgroup deals at once.
pub const TILE: i64 = 2048;

/// The digits whose counts one workgroup accumulates: enough for its accesses to coalesce.
const STRIP: i64 = 16;

/// The sort by one digit.
struct Round {
    sort: Sort,
    blocks: Blocks,
    /// For each row, a line of counts for each block, and then one of totals.
    table: Buffer,
    number: i64,
    /// What the [survey] has found, if there was one.
    shifts: Option<Buffer>,
    /// From where, and to where.
    elements: [Buffer; 2],
    /// The same for their positions. The first round reads none.
    positions: Option<[Buffer; 2]>,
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
    let positions = sort
        .positions
        .map(|(result, _)| alternate(rounds, Some(result), || passes.scratch(Int64, total)));
    let shifts =
        (rounds > 2 && rounds % 2 == 0).then(|| survey(passes, sort, blocks, rounds as i64));
    for number in 0..rounds {
        let ends = |buffers: &Vec<Buffer>| {
            [number.checked_sub(1).map_or(sort.source, |n| buffers[n]), buffers[number]]
        };
        let (elements, positions) = (ends(&elements), positions.as_ref().map(ends));
        let round =
            Round { sort, blocks, table, number: number as i64, shifts, elements, positions };
        count(passes, &round);
        accumulate(passes, &round);
        deal(passes, &round);
    }
    if let Some(sorted) = sort.sorted.filter(|_| ends_astray) {
        passes.copy(elements[rounds - 1], sorted, bits_of(dtype), total);
    }
}

/// Finds the shift of each round's digit, which is negative if the round is not needed. Rounds are left out in
/// pairs, so that the elements end in the same buffer; one that has no byte to sort by takes a constant one.
fn survey(
    passes: &mut Passes,
    Sort { order, rows, len, source, .. }: Sort,
    blocks: Blocks,
    rounds: i64,
) -> Buffer {
    let groups = passes.sizes.mul(rows, blocks.count);
    let (masks, shifts) = (passes.scratch(UInt32, groups), passes.scratch(Int32, rounds.into()));
    fn either<'a>(a: &[Val<'a>], b: &[Val<'a>]) -> Vec<Val<'a>> {
        a.iter().zip(b).map(|(&a, &b)| a | b).collect()
    }
    passes.together("find the bytes that differ", groups, |code| {
        let [row, block] = divide(code.group, code.size(blocks.count));
        let ([start, end], source) =
            (blocks.range(code, block), code.array(source, bits_of(order.dtype)));
        let ranks = |at| order.ranks(&order.load(source, code.always(), row * code.size(len) + at));
        let first = ranks(code.index(0));
        let none: Vec<Val> = first.iter().map(|word| word.like(0)).collect();
        let differing = code.fold([start + code.thread, end], code.threads, &none, |at, so_far| {
            either(so_far, &ranks(at).iter().zip(&first).map(|(&a, &b)| a ^ b).collect::<Vec<_>>())
        });
        let bit = |byte| digit_of(&differing, code.index(8 * byte)).ne(0).convert(UInt32) << byte;
        let own = (0..rounds).map(bit).reduce(|a, b| a | b).expect("there is a round");
        let mask = code.reduce(vec![own], either)[0];
        code.array(masks, UInt32).set_if(code.thread.eq(0), code.group, mask);
    });
    passes.together("choose the digits", Size::ONE, |code| {
        let (masks, range) = (code.array(masks, UInt32), [code.thread, code.size(groups)]);
        let own = code.fold(range, code.threads, &[code.constant(UInt32, 0)], |at, x| {
            vec![x[0] | masks.get(at)]
        });
        let mask = code.reduce(own, either)[0];
        code.only_if(code.thread.lt(rounds), || {
            let round = code.thread.convert(UInt32);
            let left = code
                .fold([code.index(0), code.thread], 1, &[mask], |_, x| vec![x[0] & (x[0] - 1)])[0];
            let choices = left.unless(left.eq(0), !mask);
            let lowest = (!choices & (choices - 1)).unary(Unary::CountOnes).convert(Int32);
            let needed = ((mask.unary(Unary::CountOnes) + 1) & !1).max(2);
            code.array(shifts, Int32).set(code.thread, (lowest * 8).unless(round.ge(needed), -1));
        });
    });
    shifts
}

/// A buffer for each of `rounds` to write: two that take turns, ending with `last` if there is one.
fn alternate(rounds: usize, last: Option<Buffer>, fresh: impl FnMut() -> Buffer) -> Vec<Buffer> {
    let pair: Vec<Buffer> =
        last.into_iter().chain(std::iter::repeat_with(fresh)).take(rounds.min(2)).collect();
    (0..rounds).rev().map(|left| pair[left % 2]).collect()
}

/// The byte of an element's ranks that is `shift` bits from their low end.
fn digit<'a>(order: Order, element: &[Val<'a>], shift: Val<'a>) -> Val<'a> {
    digit_of(&order.ranks(element), shift)
}

pub fn digit_of<'a>(ranks: &[Val<'a>], shift: Val<'a>) -> Val<'a> {
    let word = ranks[0].dtype();
    let rank = match *ranks {
        [high, low] => shift.lt(i64::from(word.bits())).select(low, high),
        _ => ranks[0],
    };
    (rank >> shift.convert(word)).convert(shift.dtype()) & (DIGITS - 1)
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
    /// A pass of so many workgroups for each row, which are given the digit's shift unless the round is left out.
    fn pass(
        &self,
        passes: &mut Passes,
        notes: &str,
        groups: Size,
        body: impl for<'a> FnOnce(&'a Code<'a>, Val<'a>),
    ) {
        passes.together(notes, passes.sizes.mul(self.sort.rows, groups), |code| {
            let number = code.size(self.number);
            let Some(shifts) = self.shifts else {
                return body(code, number * i64::from(DIGIT_BITS));
            };
            let shift = code.array(shifts, Int32).get(number).convert(number.dtype());
            code.only_if(shift.ge(0), || body(code, shift));
        });
    }

    fn block<'a>(&self, code: &Code<'a>) -> Block<'a> {
        let blocks = code.size(self.blocks.count);
        let [row, number] = divide(code.group, blocks);
        let [line, totals] = [number, blocks].map(|line| (row * (blocks + 1) + line) * DIGITS);
        Block { row, range: self.blocks.range(code, number), line, totals }
    }
}

fn count(passes: &mut Passes, round: &Round) {
    let (Sort { order, len, .. }, index) = (round.sort, passes.index);
    round.pass(passes, "count digits", round.blocks.count, |code, shift| {
        let Block { row, range: [start, end], line, .. } = round.block(code);
        let (counts, digits) = (code.shared(UInt32, DIGITS), code.index(DIGITS));
        code.share(digits, |digit| counts.set(digit, code.index(0)));
        code.barrier();
        let (source, first) =
            (code.array(round.elements[0], bits_of(order.dtype)), row * code.size(len) + start);
        code.share(end - start, |at| {
            let element = order.load(source, code.always(), first + at);
            counts.increment(digit(order, &element, shift));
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
    round.pass(passes, "accumulate counts", strips.into(), |code, _| {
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
    let (Sort { order, len, .. }, index) = (round.sort, passes.index);
    round.pass(passes, "deal by digit", round.blocks.count, |code, shift| {
        let (block, table) = (round.block(code), code.array(round.table, index));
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
                if let Some(buffers) = round.positions {
                    let ([source, target], is_later) =
                        (buffers.map(|x| code.array(x, Int64)), code.size(round.number).ne(0));
                    let position = source.get_if(is_later, first + origin);
                    target.set(first + goal, is_later.select(position, origin.convert(Int64)));
                }
            });
            code.barrier();
        });
    });
}

/// Gives `visit` each digit, the sum of all lesser ones' `count`s, and its own. A digit always has
/// the same thread.
pub fn scan_digits<'a>(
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
