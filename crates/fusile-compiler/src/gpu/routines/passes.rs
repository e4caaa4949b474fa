//! Collects a routine's passes and its scratch buffers.

use super::code::{Code, Val};
use crate::gpu::Context;
use crate::schedule::Schedule;
use crate::size::{Size, Sizes};
use crate::{Buffer, Gpu, Pass};
use fusile_ir::DType;
use fusile_ir::kernel::Builder;

/// The most subgroups that work together. Memory for each of them must fit a workgroup's share.
const MOST_SUBGROUPS: usize = 8;

pub struct Passes<'a, 'd> {
    pub sizes: &'a Sizes,
    pub context: Context<'a>,
    /// The dtype of positions and counts.
    pub index: DType,
    pub out: &'a mut Schedule<'d>,
}

/// A row, cut into stretches of whole tiles that one workgroup each takes in order.
#[derive(Clone, Copy)]
pub struct Blocks {
    len: Size,
    span: Size,
    pub count: Size,
}

impl Blocks {
    /// The start of the block with this number, and its end.
    pub fn range<'a>(self, code: &Code<'a>, block: Val<'a>) -> [Val<'a>; 2] {
        let span = code.size(self.span);
        [block * span, (block * span + span).min(code.size(self.len))]
    }
}

impl Passes<'_, '_> {
    pub fn scratch(&mut self, dtype: DType, len: Size) -> Buffer {
        self.out.partials.push(self.sizes.mul(len, dtype.size() as i64));
        Buffer::Partial(self.out.partials.len() - 1)
    }

    /// The threads in each workgroup of [`together`](Self::together).
    pub fn team(&self) -> i64 {
        self.context.gpu.threads.min(MOST_SUBGROUPS * self.context.gpu.subgroup) as i64
    }

    pub fn blocks(&self, rows: Size, len: Size, tile: i64) -> Blocks {
        let sizes = self.sizes;
        // Enough to fill a large GPU twice over, and few enough that one workgroup can sum their totals.
        let most =
            (self.context.tuning.resident_threads / 128.0 / sizes.estimate(rows)).max(1.0) as i64;
        let span = sizes.mul(sizes.div_ceil(len, most * tile), tile);
        Blocks { len, span, count: sizes.div_ceil(len, span) }
    }

    /// A pass of `groups` workgroups, whose threads work together.
    pub fn together(&mut self, notes: &str, groups: Size, body: impl for<'a> FnOnce(&'a Code<'a>)) {
        self.push(notes, self.team() as usize, groups, body);
    }

    /// A pass with a thread for each number below `count`.
    pub fn each(
        &mut self,
        notes: &str,
        count: Size,
        body: impl for<'a> FnOnce(&'a Code<'a>, Val<'a>),
    ) {
        let threads = self.context.gpu.threads;
        self.push(notes, threads, self.sizes.div_ceil(count, threads as i64), |code| {
            let at = code.group * code.threads + code.thread;
            code.only_if(at.lt(code.size(count)), || body(code, at));
        });
    }

    /// Copies the start of a buffer, as the real `dtype`.
    pub fn copy(&mut self, from: Buffer, to: Buffer, dtype: DType, len: Size) {
        self.each("copy", len, |code, at| {
            code.array(to, dtype).set(at, code.array(from, dtype).get(at))
        });
    }

    fn push(
        &mut self,
        notes: &str,
        threads: usize,
        groups: Size,
        body: impl for<'a> FnOnce(&'a Code<'a>),
    ) {
        let (builder, Gpu { abilities, subgroup, .. }) =
            (Builder::for_workgroup(threads, self.index), *self.context.gpu);
        let slots = Code::write(&builder, self.sizes, abilities, [threads, subgroup], |code| {
            code.only_if(code.group.lt(code.size(groups)), || body(code));
        });
        let (slots, arguments) = slots.into_iter().unzip();
        self.out.passes.push(Pass {
            kernel: builder.finish(slots),
            arguments,
            units: self.sizes.polynomial(groups),
            grain: 1,
            scratch_bytes: self.sizes.polynomial(Size::ZERO),
            notes: notes.into(),
        });
    }
}
