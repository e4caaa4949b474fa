//! Brings a block of a factor into the workgroup's memory.
//!
//! Nothing here branches. A position past the factor's end is moved back inside it; past the end of
//! the sum its value then becomes zero, and past the end of a side it reaches no result.

use super::Emitter;
use super::cursor::{Cursor, Words};
use crate::gpu::matrix::{Fetch, Source, Staging};
use crate::gpu::teams::near_along;
use crate::nest::{ExprId, Var};
use crate::schedule::weight;
use crate::target::fragment::{DEPTH, SIDE, Step};

use fusile_ir::kernel::{Access, Op, Value};
use fusile_ir::primitive::Binary;

pub struct Factor<'f> {
    pub id: ExprId,

    pub staging: &'f Staging,
    pub window: Window<'f>,
    pub array: Words,
    /// The words from the start of a buffer to its tile.
    pub offset: usize,
}

/// The part of a factor that a workgroup needs.
pub struct Window<'f> {
    /// The loop along its side, and the tile's first step there.
    pub var: Var,
    pub start: Value,
    /// The loops of the sum, their ranges, and how many steps they have in all.
    pub vars: &'f [Var],
    pub ranges: &'f [[Value; 2]],
    pub total: Value,
}

impl Factor<'_> {
    /// The loop along which runs lie.
    fn run_var(&self) -> Var {
        [self.window.var, self.window.vars[self.window.vars.len() - 1]][self.staging.axes[0]]
    }
}

/// A run in registers, which are not looked at until the matrix cores have their work.
struct Run {
    words: Vec<Value>,
    /// Unless it holds, the words should be zeros.
    is_inside: Option<Value>,
}

impl<'a> Emitter<'a> {
    /// How best to fetch `factor`, which follows the loop `side` and those of the `sum`.
    pub(super) fn source(&self, factor: ExprId, side: Var, sum: &[Var]) -> Source {
        let (nest, vars) = (self.nest, [side, sum[sum.len() - 1]]);
        let near = vars.map(|var| near_along(nest, &[factor], var));
        let axis = if near[SIDE] > near[DEPTH] { SIDE } else { DEPTH };
        let (var, size) = (vars[axis], nest.dtype(factor).size());
        let (weight, word) = (weight(nest, &[factor]), 4usize.div_ceil(size));
        let whole = |run: usize| {
            let divides = |len| nest.sizes.divides(run, len);
            if !divides(nest.extent(var)) || nest.window(var).is_some_and(|x| !divides(x.len)) {
                return None;
            }
            let packing = self.packing(var, &[factor], false, run as f64);
            let (fetch, weight) = match packing.width == run && self.is_wide(factor, var, run) {
                true => (Fetch::Words, weight / run as f64),
                // Short runs keep neighbouring threads' single loads together.
                false if packing.width > 1 || run == word => (Fetch::Runs, weight),
                false => return None,
            };
            Some(Source { axis, run, fetch, weight })
        };
        let runs = [16, 8, 4]
            .map(|bytes| bytes / size)
            .into_iter()
            .filter(|&run| self.is_large && run > 0);
        runs.filter_map(whole).next().unwrap_or(Source {
            axis,
            run: word,
            fetch: Fetch::Elements,
            weight: weight + self.context.tuning.clamping_instructions,
        })
    }

    /// Fills `buffer` with the block that starts at the step `first`, and does other work `meanwhile`.
    /// So many blocks may then still be `under_way`.
    pub(super) fn stage(
        &mut self,
        factors: &[Factor; 2],
        [first, buffer]: [Value; 2],
        under_way: usize,
        meanwhile: impl FnOnce(&mut Self),
    ) {
        let runs = factors.each_ref().map(|factor| self.fetch(factor, first, buffer));
        self.code.append(Op::KeepOrder, &[]);
        meanwhile(self);
        self.code.append(Op::KeepOrder, &[]);
        for (factor, runs) in factors.iter().zip(runs).filter(|x| !x.1.is_empty()) {
            self.deposit(factor, runs, buffer);
        }
        if factors.iter().any(|factor| factor.staging.fetch == Fetch::Background) {
            self.code.append(Op::AwaitCopies(under_way), &[]);
        }
        self.code.barrier();
    }

    pub(super) fn cursor_in<'f>(
        &self,
        factor: &Factor<'f>,
        buffer: Value,
        threads: &[Step],
    ) -> Cursor<'f> {
        let start = self.code.add(buffer, self.constant(factor.offset));
        self.cursor(&factor.staging.tile, factor.array, start, self.thread_place(threads))
    }

    /// This thread's runs, unless they are copied in the background.
    fn fetch(&mut self, factor: &Factor, first: Value, buffer: Value) -> Vec<Run> {
        let (code, staging) = (self.code, factor.staging);
        let (place, mut runs) = (self.thread_place(&staging.threads), Vec::new());
        let corner = [code.add(factor.window.start, place[SIDE]), code.add(first, place[DEPTH])];
        if staging.fetch >= Fetch::Words {
            let how = if staging.fetch == Fetch::Words { "accesses" } else { "background copies" };
            self.note(format!("{}-byte {how}", staging.run * self.nest.dtype(factor.id).size()));
        }
        for &offset in &staging.runs {
            if staging.fetch == Fetch::Elements {
                runs.push(self.single_elements(factor, corner, offset));
                continue;
            }
            self.scoped(|emitter| {
                let is_inside = Some(emitter.enter(factor, corner, offset, staging.run));
                if staging.fetch == Fetch::Runs {
                    return runs.push(Run { words: emitter.computed_run(factor), is_inside });
                }
                let (from, words) = emitter.run_of_words(factor.id, staging.run);
                if staging.fetch == Fetch::Words {
                    let words = emitter.read(from, words.dtype, words.lanes);
                    let words = words.into_iter().map(|word| code.unsigned_bits(word)).collect();
                    return runs.push(Run { words, is_inside });
                }

                let to = emitter.at(emitter.cursor_in(factor, buffer, &staging.threads), offset);
                code.append(
                    Op::Copy([Access { mask: is_inside, ..from }, to], factor.array.1),
                    &[],
                );
            });
        }
        runs
    }

    /// Binds the factor's loops to the start of `len` elements at `offset` from `corner`, or of the
    /// last ones. Returns whether they are within the sum.
    fn enter(&mut self, factor: &Factor, corner: [Value; 2], offset: Step, len: usize) -> Value {
        let (code, window) = (self.code, &factor.window);
        let at = [SIDE, DEPTH].map(|axis| code.add(corner[axis], self.constant(offset[axis])));
        let extents = [self.extents(&[window.var])[0], window.total];
        let [side, step] = [SIDE, DEPTH].map(|axis| {
            let len = if axis == factor.staging.axes[0] { len } else { 1 };
            code.binary(Binary::Min, at[axis], code.sub(extents[axis], self.constant(len)))
        });
        self.bindings.push((window.var, side));
        self.bind(window.vars, window.ranges, step);
        self.is_less(at[DEPTH], window.total)
    }

    fn single_elements(&mut self, factor: &Factor, corner: [Value; 2], mut offset: Step) -> Run {
        let mut elements = Vec::new();
        for _ in 0..factor.staging.run {
            elements.push(self.scoped(|emitter| {
                let is_inside = emitter.enter(factor, corner, offset, 1);
                let element = emitter.evaluate(factor.id)[0];
                emitter.or_zero(Some(is_inside), element)
            }));
            offset[factor.staging.axes[0]] += 1;
        }
        Run { words: self.in_words(&elements), is_inside: None }
    }

    fn computed_run(&mut self, factor: &Factor) -> Vec<Value> {
        let (var, run) = (factor.run_var(), factor.staging.run);
        let (packing, start) =
            (self.packing(var, &[factor.id], false, run as f64), self.binding(var));
        let mut elements = Vec::new();
        for skip in (0..run).step_by(packing.width) {
            let first = self.code.add(start, self.constant(skip));
            elements.extend(self.scoped(|emitter| {
                emitter.bindings.push((var, first));
                emitter.whole_pack(&packing, &[], &mut |emitter, earlier| {
                    earlier.iter().copied().chain(emitter.evaluate(factor.id)).collect()
                })
            }));
        }
        self.in_words(&elements)
    }

    fn or_zero(&self, condition: Option<Value>, value: Value) -> Value {
        let zero = self.code.constant(self.code.type_of(value), 0);
        condition.map_or(value, |condition| self.code.select(condition, value, zero))
    }

    /// Writes this thread's pieces.
    fn deposit(&self, factor: &Factor, runs: Vec<Run>, buffer: Value) {
        let (staging, dtype) = (factor.staging, self.nest.dtype(factor.id));
        let ([axis, fast], cursor) =
            (staging.axes, self.cursor_in(factor, buffer, &staging.threads));
        let zeroed =
            |run: Run| run.words.iter().map(|&word| self.or_zero(run.is_inside, word)).collect();
        let runs: Vec<Vec<Value>> = runs.into_iter().map(zeroed).collect();
        // The run that has an element, and its place there.
        let find = |mut at: Step| {
            let within = at[axis] % staging.run;
            at[axis] -= within;
            (&runs[staging.runs.iter().position(|&start| start == at).expect("it is ours")], within)
        };
        for &start in &staging.pieces {
            let words = if axis == fast {
                let (run, within) = find(start);
                let words = |elements: usize| elements * run.len() / staging.run;
                run[words(within)..][..words(staging.piece)].to_vec()
            } else {
                let element = |step| {
                    let (run, within) = find([start[SIDE], start[DEPTH] + step]);
                    self.fields(run, dtype)[within]
                };
                self.in_words(&(0..staging.piece).map(element).collect::<Vec<_>>())
            };
            self.write_words(self.at(cursor, start), &words);
        }
    }
}
