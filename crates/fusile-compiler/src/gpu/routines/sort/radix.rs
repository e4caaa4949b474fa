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
use fusile_ir::DType::{Int64, UInt32, UInt64};

const DIGIT_BITS: u32 = 8;
const DIGITS: i64 = 1 << DIGIT_BITS;

/// A thread's elements in a tile.
const ITEMS: i64 = 8;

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
    let blocks = passes.blocks(sort.rows, sort.len, passes.team() * ITEMS);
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
fn deal(passes: &mut Passes, round: &Round) {
    let (Sort { order, rows, len, .. }, index) = (round.sort, passes.index);
    passes.together("deal by digit", passes.sizes.mul(rows, round.blocks.count), |code| {
        let (block, len, shift) = (round.block(code), code.size(len), code.size(round.shift));
        let [source, target] =
            round.elements.map(|buffer| code.array(buffer, bits_of(order.dtype)));
        let (table, tile, first) =
            (code.array(round.table, index), Tile::new(code), block.row * len);
        let totals: Vec<Val> =
            tile.own_digits().map(|digit| table.get(block.totals + digit)).collect();
        let starts = tile.own_digits().zip(tile.starts(&totals));
        let starts: Vec<Val> =
            starts.map(|(digit, start)| start + table.get(block.line + digit)).collect();

        code.fold(block.range, code.threads * ITEMS, &starts, |start, next| {
            let left = block.range[1] - start;
            let items: Vec<Val> = (0..ITEMS).map(|item| tile.before(item)).collect();
            let mut elements: Vec<_> = items
                .iter()
                .map(|&at| order.load(source, at.lt(left), first + start + at))
                .collect();
            // What lies past the end stays there.
            let digits = elements.iter().zip(&items);
            let digits =
                digits.map(|(x, at)| digit(order, x, shift).unless(at.ge(left), DIGITS - 1));
            let (places, next) = tile.sort(&digits.collect::<Vec<_>>(), next);

            for part in 0..elements[0].len() {
                let moved = tile.permute(&places, elements.iter().map(|x| x[part]).collect());
                elements.iter_mut().zip(moved).for_each(|(element, word)| element[part] = word);
            }
            let goals = (0..).zip(&elements).map(|(item, element)| {
                let at = tile.after(item);
                let (is_real, goal) =
                    (at.lt(left), at + tile.offsets.get(digit(order, element, shift)));
                order.store(target, is_real, first + goal, element);
                (is_real, goal)
            });
            let goals: Vec<_> = goals.collect();

            if let Some((buffers, kept)) = round.positions {
                let ([source, target], kept) =
                    (buffers.map(|x| code.array(x, Int64)), code.size(kept));
                let positions = items.iter().map(|&at| {
                    let earlier = source.get_if(at.lt(left) & shift.ne(0), first + start + at);
                    earlier.convert(index).unless(shift.eq(0), start + at).bits()
                });
                for ((is_real, goal), position) in
                    goals.into_iter().zip(tile.permute(&places, positions.collect()))
                {
                    target.set_if(is_real & goal.lt(kept), block.row * kept + goal, position);
                }
            }
            next
        });
    });
}

/// The elements that a workgroup deals at once.
struct Tile<'a> {
    code: &'a Code<'a>,
    /// A counter for each subgroup and digit. Once they have served, elements pass through it.
    words: Array<'a>,
    /// For each digit, how far its elements go from their places in the sorted tile.
    offsets: Array<'a>,
}

impl<'a> Tile<'a> {
    fn new(code: &'a Code<'a>) -> Tile<'a> {
        let words = code.shared(UInt32, (code.subgroups() * DIGITS).max(code.threads * ITEMS));
        Tile { code, words, offsets: code.shared(code.thread.dtype(), DIGITS) }
    }

    /// Where a thread's item is in the unsorted tile. A subgroup has one stretch, and takes it in order.
    fn before(&self, item: i64) -> Val<'a> {
        (self.code.subgroup() * ITEMS + item) * self.code.width + self.code.lane()
    }

    /// Where it is in the sorted tile.
    fn after(&self, item: i64) -> Val<'a> {
        self.code.thread + item * self.code.threads
    }

    /// The digits that this thread keeps the books for.
    fn own_digits(&self) -> impl Iterator<Item = Val<'a>> {
        let (thread, count) = (self.code.thread, DIGITS / self.code.threads);
        (0..count).map(move |digit| thread * count + digit)
    }

    /// For each of the thread's digits, the sum of all lesser digits' `counts`.
    fn starts(&self, counts: &[Val<'a>]) -> Vec<Val<'a>> {
        let own = counts.iter().copied().reduce(|a, b| a + b).expect("it has a digit");
        let [first, _] = self.code.scan(own);
        counts
            .iter()
            .scan(first, |next, &count| Some(std::mem::replace(next, *next + count)))
            .collect()
    }

    /// The place in the sorted tile of each item with these `digits`. `next` says where in the row the
    /// thread's digits go on, and is returned as it will be for the next tile.
    fn sort(&self, digits: &[Val<'a>], next: &[Val<'a>]) -> (Vec<Val<'a>>, Vec<Val<'a>>) {
        let Tile { code, words, offsets } = *self;
        let counters =
            |digit: Val<'a>| (0..code.subgroups()).map(move |subgroup| digit + subgroup * DIGITS);
        let own_counter = |digit| code.subgroup() * DIGITS + digit;
        self.own_digits().flat_map(counters).for_each(|at| words.set(at, code.index(0)));
        code.barrier();

        let rank = |&digit: &Val<'a>| {
            let ([earlier, all], counted) =
                (code.peers(digit, DIGIT_BITS), words.get(own_counter(digit)));
            code.barrier();
            words.set_if(earlier.eq(0), own_counter(digit), counted + all);
            code.barrier();
            counted + earlier
        };
        let ranks: Vec<Val> = digits.iter().map(rank).collect();

        let count = |digit| counters(digit).map(|at| words.get(at)).collect::<Vec<_>>();
        let counts: Vec<Vec<Val>> = self.own_digits().map(count).collect();
        let totals: Vec<Val> =
            counts.iter().filter_map(|x| x.iter().copied().reduce(|a, b| a + b)).collect();
        for (((digit, start), counts), &next) in
            self.own_digits().zip(self.starts(&totals)).zip(&counts).zip(next)
        {
            offsets.set(digit, next - start.convert(next.dtype()));
            counters(digit).zip(counts).fold(start, |place, (at, &count)| {
                words.set(at, place);
                place + count
            });
        }
        code.barrier();
        let places = digits
            .iter()
            .zip(ranks)
            .map(|(&digit, rank)| words.get(own_counter(digit)) + rank)
            .collect();
        code.barrier();
        (
            places,
            next.iter()
                .zip(totals)
                .map(|(&next, total)| next + total.convert(next.dtype()))
                .collect(),
        )
    }

    /// Sends each item's unsigned word to its place, and returns those that come to this thread.
    fn permute(&self, places: &[Val<'a>], items: Vec<Val<'a>>) -> Vec<Val<'a>> {
        let send = |shift: i64| -> Vec<Val<'a>> {
            places
                .iter()
                .zip(&items)
                .for_each(|(&place, &item)| self.words.set(place, item >> shift));
            self.code.barrier();
            let arrived = (0..ITEMS).map(|item| self.words.get(self.after(item))).collect();
            self.code.barrier();
            arrived
        };
        if items[0].dtype() == UInt32 {
            return send(0);
        }
        let halves = send(0).into_iter().zip(send(32));
        halves.map(|(low, high)| low.convert(UInt64) | high.convert(UInt64) << 32).collect()
    }
}
