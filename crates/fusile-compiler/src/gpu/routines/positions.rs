//! Lists of positions, which come from the running totals of flags or of counts.

use super::Operand;
use super::code::{Code, Val};
use super::order::bits_of;
use super::passes::Passes;
use super::search::partition_point;
use fusile_ir::DType::Int64;

/// A thread's consecutive elements in a tile.
const ITEMS: i64 = 8;

/// The positions of the `flags` that are 1. The others are 0.
pub fn nonzero(passes: &mut Passes, flags: &Operand, positions: &Operand) {
    running_totals(passes, flags, |code, items| {
        let positions = code.array(positions.buffer, Int64);
        items.iter().for_each(|item| positions.set_if(item.count.ne(0), item.before, item.at));
    });
}

/// Each position in `counts`, as many times as its count. Each result finds its own, so that no
/// thread has more to do for a huge count.
pub fn repeat(passes: &mut Passes, counts: &Operand, positions: &Operand) {
    let index = passes.index;
    let ends = passes.scratch(index, counts.len);
    running_totals(passes, counts, |code, items| {
        let ends = code.array(ends, index);
        items.iter().for_each(|item| ends.set_if(item.exists, item.at, item.before + item.count));
    });
    passes.each("binary search", positions.len, |code, at| {
        let has_ended = |position| code.array(ends, index).get(position).le(at);
        code.array(positions.buffer, Int64)
            .set(at, partition_point(code, code.size(counts.len), has_ended));
    });
}

struct Item<'a> {
    at: Val<'a>,
    /// If not, it lies past the end, and its count is 0.
    exists: Val<'a>,
    count: Val<'a>,
    /// The sum of the earlier counts.
    before: Val<'a>,
}

/// Has `visit` see all of `counts`, a few at a time. There are so few blocks that each can add up the
/// totals of those before it, with no pass in between.
fn running_totals(
    passes: &mut Passes,
    counts: &Operand,
    visit: impl for<'a> FnOnce(&Code<'a>, &[Item<'a>]),
) {
    let (index, blocks) =
        (passes.index, passes.blocks(1.into(), counts.len, passes.team() * ITEMS));
    let (totals, dtype) = (passes.scratch(index, blocks.count), bits_of(counts.dtype));
    passes.together("sum blocks", blocks.count, |code| {
        let counts = code.array(counts.buffer, dtype);
        let total = sum(code, blocks.range(code, code.group), |at| counts.get(at).convert(index));
        code.array(totals, index).set_if(code.thread.eq(0), code.group, total);
    });
    passes.together("scan blocks", blocks.count, |code| {
        let (counts, range) = (code.array(counts.buffer, dtype), blocks.range(code, code.group));
        let first =
            sum(code, [code.index(0), code.group], |block| code.array(totals, index).get(block));
        code.fold(range, code.threads * ITEMS, &[first], |start, carried| {
            let (mut items, mut own) = (Vec::new(), code.index(0));
            for at in (0..ITEMS).map(|item| start + code.thread * ITEMS + item) {
                let (exists, count) =
                    (at.lt(range[1]), counts.get_if(at.lt(range[1]), at).convert(index));
                items.push(Item { at, exists, count, before: own });
                own = own + count;
            }
            let [earlier, total] = code.scan(own);
            items.iter_mut().for_each(|item| item.before = carried[0] + earlier + item.before);
            visit(code, &items);
            vec![carried[0] + total]
        });
    });
}

/// The workgroup's sum of `term` over a range.
fn sum<'a>(
    code: &Code<'a>,
    [start, end]: [Val<'a>; 2],
    term: impl FnOnce(Val<'a>) -> Val<'a>,
) -> Val<'a> {
    let range = [start + code.thread, end];
    code.scan(
        code.fold(range, code.threads, &[code.index(0)], |at, sum| vec![sum[0] + term(at)])[0],
    )[1]
}
