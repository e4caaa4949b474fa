//! Runs a user's kernel with one iteration in each lane of a vector.
//!
//! Accesses are whole vectors where the lanes' offsets rise evenly. The kernel's units are the
//! iterations, or blocks of them, each with its own copy of every shared array.

use super::emit::shuffle;
use crate::Cpu;
use crate::user::{Argument, Datum, Lowering, Mapping, Target, plain};
use fusile_ir::kernel::{Access, Hint, Pure, Type, Value, Values};
use fusile_ir::primitive::{Binary, Comparison};
use fusile_ir::program::Combine;
use fusile_ir::{DType, Elementwise};
use fusile_maths::{Element, parts};

impl Mapping for Lowering<'_, Cpu> {
    fn entry(&mut self) {
        let code = self.code;
        if !self.variant.has_copies() {
            return self.rows(code.units());
        }
        let len = self.argument(Argument::BlockLen);
        let count = self.iterations();
        self.advancing(code.units(), |this, block| {
            this.block = block;
            let start = code.mul(block, len);
            this.rows([start, code.binary(Binary::Min, code.add(start, len), count)]);
            code.add(block, code.index(1))
        });
    }

    fn read(&self, target: Target) -> Element<Value> {
        let (code, count) = (self.code, parts(target.dtype));
        let ty = Type { dtype: target.dtype.real(), lanes: self.width };
        let values = match (self.evenly(target, 0), self.evenly(target, 1), target.mask) {
            (Some(offset), ..) => self.read_one(target, offset),
            (_, Some(first), mask) if count == 1 => {
                [code.load(ty, Access { mask, ..self.part(target, first, 0) })][..].into()
            }
            (_, Some(first), None) => {
                let pairs =
                    [0, self.width].map(|skip| code.load(ty, self.part(target, first, skip)));
                (0..count).map(|part| shuffle::field(code, &pairs, part)).collect()
            }
            _ => {
                // What an idle lane reads is never used, so it does not matter who writes it.
                let lanes: Vec<Values> = self
                    .lane_offsets(target)
                    .into_iter()
                    .map(|at| self.read_one(target, at))
                    .collect();
                (0..count)
                    .map(|part| {
                        code.pure(ty, Pure::Pack(lanes.iter().map(|lane| lane[part]).collect()))
                    })
                    .collect()
            }
        };
        Element::from_parts(&values)
    }

    fn write(&self, target: Target, value: Element<Value>) {
        let (code, vectors) = (self.code, self.widen(value));
        match (self.evenly(target, 1), target.mask) {
            _ if self.width == 1 => {
                let is_active = target.mask.unwrap_or(code.constant(Type::scalar(DType::Bool), 1));
                code.when(is_active, false, &[], || {
                    self.write_one(target, self.spread(target.offset).real(), &vectors);
                    Values::new()
                });
            }
            (Some(first), mask) if vectors.len() == 1 => {
                code.store(Access { mask, ..self.part(target, first, 0) }, vectors[0])
            }
            (Some(first), None) => {
                for (number, vector) in shuffle::records(code, &vectors).into_iter().enumerate() {
                    code.store(self.part(target, first, number * self.width), vector);
                }
            }
            (_, None) => {
                for (lane, offset) in self.lane_offsets(target).into_iter().enumerate() {
                    self.write_one(target, offset, &self.lane_of(&vectors, lane));
                }
            }
            _ => {
                let offsets = code.splat(self.spread(target.offset).real(), self.width);
                for (part, &vector) in vectors.iter().enumerate() {
                    code.store(
                        Access { mask: target.mask, ..self.part(target, offsets, part) },
                        vector,
                    );
                }
            }
        }
    }

    /// Merges each lane's value with its element, one lane after another, since they may share one.
    fn accumulate(&mut self, _: usize, target: Target, combine: Combine, value: Element<Value>) {
        let (op, identity) =
            (combine.reduction(target.dtype).step(), self.constant(combine.identity(target.dtype)));
        let choose = |is_active: Option<Value>, a, b| {
            is_active.map_or(a, |x| self.apply(Elementwise::Where, &[Element::Real(x), a, b]))
        };
        let merge = |offset, value, is_active| {
            let old = Element::from_parts(&self.read_one(target, offset));
            self.write_one(
                target,
                offset,
                &choose(is_active, self.apply(op, &[old, value]), old).parts(),
            );
        };
        let vectors = self.widen(choose(target.mask, value, identity));
        if let Some(offset) = self.evenly(target, 0) {
            return merge(
                offset,
                self.across_lanes(Element::from_parts(&vectors), |pair| self.apply(op, &pair)),
                None,
            );
        }
        // An idle lane merges the identity with the first element, but a complex one spoils infinities.
        let spoils = target.mask.filter(|_| target.dtype.is_complex());
        for (lane, offset) in self.lane_offsets(target).into_iter().enumerate() {
            let is_active = spoils.map(|mask| self.lane_of(&[mask], lane)[0]);
            merge(offset, Element::from_parts(&self.lane_of(&vectors, lane)), is_active);
        }
    }

    fn record_failure(&mut self, check: usize, is_failed: Value, index: Value) {
        let code = self.code;
        code.when(code.any(is_failed), true, &[], || {
            let culprit = self.greatest(code.select(is_failed, index, code.index(i64::MIN)));
            for (word, value) in
                [(0, code.index(1)), (2 * check + 1, code.index(1)), (2 * check + 2, culprit)]
            {
                code.store(self.failure_word(word), value);
            }
            Values::new()
        });
    }

    fn is_unfailed(&mut self) -> Value {
        let flag = self.code.load(Type::INDEX, self.failure_word(0));
        self.code.compare(Comparison::Eq, flag, self.code.index(0))
    }

    fn greatest(&self, all: Value) -> Value {
        let greater = |[a, b]: [Element<Value>; 2]| {
            Element::Real(self.code.binary(Binary::Max, a.real(), b.real()))
        };
        self.across_lanes(Element::Real(all), greater).real()
    }

    fn has_cheap_masks(&self) -> bool {
        self.processor.cheap_masks
    }
}

impl Lowering<'_, Cpu> {
    /// `while at < end`, where `body` returns the next `at`. Returns the last.
    fn advancing(
        &mut self,
        [start, end]: [Value; 2],
        body: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let code = self.code;
        code.repeat(
            &[start],
            |at| code.compare(Comparison::Lt, at[0], end),
            |at| Values::from_elem(body(self, at[0]), 1),
        )[0]
    }

    /// Runs a range of the iterations, which are numbered with the vector axis fastest.
    fn rows(&mut self, [first, end]: [Value; 2]) {
        let (code, vector) = (self.code, self.variant.vector_axis);
        let extents = self.extents();
        self.position = vec![Datum::Plain(Element::Real(code.index(0))); extents.len()];
        if extents.len() == 1 {
            return self.row([first, end]);
        }
        self.advancing([first, end], |this, at| {
            let start = code.hint(code.binary(Binary::Rem, at, extents[vector]), Hint::Usually(0));
            let mut rest = code.binary(Binary::Div, at, extents[vector]);
            for axis in (0..extents.len()).rev().filter(|&axis| axis != vector) {
                let is_outermost = axis == usize::from(vector == 0);
                let index =
                    if is_outermost { rest } else { code.binary(Binary::Rem, rest, extents[axis]) };
                this.position[axis] = Datum::Plain(Element::Real(index));
                rest = code.binary(Binary::Div, rest, extents[axis]);
            }
            let len = code.binary(Binary::Min, code.sub(extents[vector], start), code.sub(end, at));
            this.row([start, code.add(start, len)]);
            code.add(at, len)
        });
    }

    /// Whole vectors along the vector axis, and then a masked one.
    fn row(&mut self, [start, end]: [Value; 2]) {
        let (code, width) = (self.code, self.width as i64);
        let iteration = |this: &mut Self, first, mask| {
            this.position[this.variant.vector_axis] = if width == 1 {
                plain(first)
            } else {
                Datum::Linear { first, step: code.index(1) }
            };
            this.mask = mask;
            this.statements(&this.program.body);
        };
        let at = self.advancing([start, code.sub(end, code.index(width - 1))], |this, at| {
            iteration(this, at, None);
            code.add(at, code.index(width))
        });
        if width == 1 {
            return;
        }
        code.when(code.compare(Comparison::Lt, at, end), false, &[], || {
            let left = code.convert(DType::Int32, code.sub(end, at));
            let mask = code.compare(Comparison::Lt, self.lane_numbers(DType::Int32), left);
            iteration(self, at, Some(mask));
            Values::new()
        });
    }

    /// The offset of the first lane's element, if the lanes' are `step` apart.
    fn evenly(&self, target: Target, step: u64) -> Option<Value> {
        self.linear(target.offset).filter(|x| self.code.known(x[1]) == Some(step)).map(|x| x[0])
    }

    /// Each lane's offset, with the origin for those that are masked off. Processors take longer
    /// over a gather or a scatter than over as many plain accesses.
    fn lane_offsets(&self, target: Target) -> Vec<Value> {
        let code = self.code;
        if let (Some([first, step]), None) = (self.linear(target.offset), target.mask) {
            return std::iter::successors(Some(first), |&at| Some(code.add(at, step)))
                .take(self.width)
                .collect();
        }
        let all = code.splat(self.spread(target.offset).real(), self.width);
        let all = target.mask.map_or(all, |mask| code.select(mask, all, target.origin));
        (0..self.width).map(|lane| code.shuffle(all, all, [lane])).collect()
    }

    fn lane_of(&self, vectors: &[Value], lane: usize) -> Values {
        vectors.iter().map(|&vector| self.code.shuffle(vector, vector, [lane])).collect()
    }

    /// `combine` over the lanes.
    fn across_lanes(
        &self,
        mut all: Element<Value>,
        combine: impl Fn([Element<Value>; 2]) -> Element<Value>,
    ) -> Element<Value> {
        while !self.is_uniform(all.parts()[0]) {
            let half = |half: usize| {
                all.parts().iter().map(|&x| shuffle::halves(self.code, x)[half]).collect::<Values>()
            };
            all = combine([0, 1].map(|which| Element::from_parts(&half(which))));
        }
        all
    }
}
