//! Sorts rows that fit a workgroup's memory, several at once if they are very short.
//!
//! It is Batcher's bitonic network, in the form whose comparators all face one way. A row is spread
//! over a power of two of *slots*, and comparators that reach past its end are skipped. The ranks
//! stay put and the slots' numbers are sorted, which also break ties, so the sort is stable.

use super::Sort;
use crate::gpu::routines::code::{Array, Code, Val};
use crate::gpu::routines::order::{Order, bits_of, parts, precedes};
use crate::gpu::routines::passes::Passes;
use fusile_ir::DType::{Int32, Int64};

/// The most slots of a workgroup: each has its ranks and a number, within 16 KiB.
pub fn capacity(order: Order) -> i64 {
    1 << ((16 << 10) / (parts(order.dtype) * order.word().size() as i64 + 4)).ilog2()
}

pub fn sort(passes: &mut Passes, sort: Sort) {
    let (sizes, order) = (passes.sizes, sort.order);
    let depth =
        (0..).find(|depth| sizes.less(sort.len, (1 << depth) + 1)).expect("the row is short");
    // A comparator for each thread.
    let together = ((2 * passes.team()) >> depth).max(1);
    passes.together("sorting network", sizes.div_ceil(sort.rows, together), |code| {
        let (len, depth, together) = (code.size(sort.len), code.size(depth), code.size(together));
        let first_row = code.group * together;
        let count = (code.size(sort.rows) - first_row).min(together) << depth;
        let slots = Slots { code, len, depth, count };
        let row = |slot| first_row + (slot >> depth);

        let (source, always) = (code.array(sort.source, bits_of(order.dtype)), code.always());
        let element = |slot| order.load(source, always, row(slot) * len + slots.position(slot));
        let numbers = code.shared(Int32, capacity(order));
        let ranks: Vec<Array> =
            (0..parts(order.dtype)).map(|_| code.shared(order.word(), capacity(order))).collect();
        let fill =
            |slot, words: Vec<_>| ranks.iter().zip(words).for_each(|(x, word)| x.set(slot, word));
        slots.each(|slot| {
            fill(slot, order.ranks(&element(slot)));
            numbers.set(slot, slot);
        });
        code.barrier();
        slots.sort(numbers, &ranks);

        let origin = |slot| numbers.get(slot).convert(len.dtype());
        if let Some((positions, kept)) = sort.positions {
            let (positions, kept) = (code.array(positions, Int64), code.size(kept));
            slots.each(|slot| {
                let position = slots.position(slot);
                positions.set_if(
                    position.lt(kept),
                    row(slot) * kept + position,
                    slots.position(origin(slot)),
                );
            });
        }
        if let Some(sorted) = sort.sorted {
            // All elements are read before any is written, since the sort may be in place.
            slots.each(|slot| fill(slot, element(origin(slot))));
            code.barrier();
            slots.each(|slot| {
                let element: Vec<Val> = ranks.iter().map(|words| words.get(slot)).collect();
                let at = row(slot) * len + slots.position(slot);
                order.store(code.array(sorted, source.dtype), always, at, &element);
            });
        }
    });
}

/// A workgroup's slots: `2^depth` for each row, of which the first `len` are used.
struct Slots<'a> {
    code: &'a Code<'a>,
    len: Val<'a>,
    depth: Val<'a>,
    count: Val<'a>,
}

impl<'a> Slots<'a> {
    fn width(&self) -> Val<'a> {
        self.code.index(1) << self.depth
    }

    fn position(&self, slot: Val<'a>) -> Val<'a> {
        slot & (self.width() - 1)
    }

    fn each(&self, body: impl FnOnce(Val<'a>)) {
        let code = self.code;
        code.share(self.count, |slot| {
            code.only_if(self.position(slot).lt(self.len), || body(slot))
        });
    }

    /// Merges runs of 1, 2, 4 and so on. A merge compares mirror images, and then ever nearer slots.
    fn sort(&self, numbers: Array<'a>, ranks: &[Array<'a>]) {
        let code = self.code;
        code.repeat(
            &[code.index(1); 2],
            |state| state[0].lt(self.width()),
            |state| {
                let (run, distance) = (state[0], state[1]);
                code.share(self.count >> 1, |comparator| {
                    let low = comparator + (comparator & -distance);
                    let high = low ^ distance.eq(run).select(run * 2 - 1, distance);
                    code.only_if(self.position(high).lt(self.len), || {
                        compare(numbers, ranks, low, high)
                    });
                });
                code.barrier();
                let is_merged = distance.eq(1);
                vec![run.unless(is_merged, run * 2), (distance >> 1).unless(is_merged, run * 2)]
            },
        );
    }
}

fn compare<'a>(numbers: Array<'a>, ranks: &[Array<'a>], low: Val<'a>, high: Val<'a>) {
    let [a, b] = [low, high].map(|slot| numbers.get(slot));
    let [a_ranks, b_ranks] =
        [a, b].map(|number| ranks.iter().map(|x| x.get(number)).collect::<Vec<_>>());
    let swaps = precedes(&b_ranks, &a_ranks, b.lt(a));
    numbers.set_if(swaps, low, b);
    numbers.set_if(swaps, high, a);
}
