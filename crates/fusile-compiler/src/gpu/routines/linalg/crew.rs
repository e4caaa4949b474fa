//! The threads that factor a panel of one matrix: a workgroup, or a single thread if the matrix is tiny.

use super::block::{Block, Matrix, Range};
use crate::gpu::routines::code::{Code, Val};
use crate::gpu::routines::passes::Passes;
use crate::size::Size;

/// With no more rows than this, a workgroup would be nearly idle.
const TINY: i64 = 16;

/// The first `count` columns, a panel at a time.
pub fn panels(passes: &Passes, count: Size) -> Vec<Range> {
    let (sizes, width) = (passes.sizes, passes.context.tuning.panel);
    let starts =
        (0i64..).step_by(width as usize).take_while(|&start| sizes.less(start.into(), count));
    let end = |start: i64| {
        if sizes.less(count, start + width + 1) { count } else { (start + width).into() }
    };
    starts.map(|start| [start.into(), end(start)]).collect()
}

pub struct Crew<'a> {
    pub code: &'a Code<'a>,
    /// That of its matrix in the stack.
    pub number: Val<'a>,
    member: Val<'a>,
    size: i64,
}

/// A pass with a crew for each matrix of `block`.
pub fn crews(
    passes: &mut Passes,
    notes: &str,
    block: Block,
    body: impl for<'a> FnOnce(&Crew<'a>, Matrix<'a>),
) {
    if passes.sizes.less(block.shape[0], TINY + 1) {
        passes.each(notes, block.count, |code, number| {
            body(
                &Crew { code, number, member: code.index(0), size: 1 },
                block.of_matrix(code, number),
            )
        });
    } else {
        passes.together(notes, block.count, |code| {
            let crew = Crew { code, number: code.group, member: code.thread, size: code.threads };
            body(&crew, block.of_matrix(code, code.group))
        });
    }
}

impl<'a> Crew<'a> {
    /// Deals out the numbers in a range.
    pub fn share(&self, [start, end]: [Val<'a>; 2], body: impl FnOnce(Val<'a>)) {
        self.code.for_each([start + self.member, end], self.size, body);
    }

    /// Has one of them do `work`.
    pub fn lead(&self, work: impl FnOnce()) {
        self.code.only_if(self.member.eq(0), work);
    }

    /// Waits until all have finished their accesses so far.
    pub fn meet(&self) {
        if self.size > 1 {
            self.code.barrier();
        }
    }

    /// `initial` merged with the `term` for each number in a range, in any order. All [meet](Self::meet) here.
    pub fn reduce(
        &self,
        [start, end]: [Val<'a>; 2],
        initial: &[Val<'a>],
        term: impl FnOnce(Val<'a>) -> Vec<Val<'a>>,
        merge: impl Fn(&[Val<'a>], &[Val<'a>]) -> Vec<Val<'a>>,
    ) -> Vec<Val<'a>> {
        let own = self.code.fold([start + self.member, end], self.size, initial, |at, so_far| {
            merge(so_far, &term(at))
        });
        if self.size > 1 { self.code.reduce(own, merge) } else { own }
    }
}
