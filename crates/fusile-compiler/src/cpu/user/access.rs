//! Loads and stores: checked where they must be, and as whole vectors where they can be.

use super::{Argument, Datum, Lowering, parts, plain};
use crate::cpu::emit::shuffle;
use crate::footprint::Version;
use crate::maths::Element;
use fusile_ir::kernel::{Access, Place, Pure, Type, Value, Values};
use fusile_ir::primitive::{Binary, Comparison, Unary};
use fusile_ir::program::{Action, Combine};
use fusile_ir::{DType, Elementwise};

/// Each lane's element.
#[derive(Clone, Copy)]
struct Target {
    place: Place,
    dtype: DType,
    /// The offset of the element whose indices are all 0.
    origin: Value,
    /// In elements. It is in range in the lanes of `mask`, and in all if they agree on it.
    offset: Datum,
    mask: Option<Value>,
}

impl Lowering<'_> {
    pub(super) fn load(&mut self, site: usize) -> Element<Value> {
        let version = self.variant.sites[site].1;
        let (indices, mask) = self.checked_indices(site);
        let read = |this: &mut Self, version, mask| {
            let target = this.target(site, version, &indices, mask);
            this.read(target)
        };
        if version != Version::Either {
            return read(self, version, mask);
        }
        let is_own = self.is_in_region(site, &indices);
        let [new, old] = [Version::New, Version::Old].map(|version| read(self, version, mask));
        self.apply(Elementwise::Where, &[Element::Real(is_own), new, old])
    }

    pub(super) fn store(&mut self, site: usize, value: Element<Value>) {
        let (indices, mask) = self.checked_indices(site);
        let target = self.target(site, Version::New, &indices, mask);
        let site = &self.program.sites[site];
        match site.action {
            Action::Store(Some(combine)) if self.variant.arrays[site.array].is_shared => {
                self.accumulate(target, combine, value)
            }
            Action::Store(Some(combine)) => {
                let op = combine.reduction(target.dtype).step();
                self.write(target, self.apply(op, &[self.read(target), value]));
            }
            _ => self.write(target, value),
        }
    }

    /// The site's indices, and the active lanes in which they are in range. A failure is recorded.
    fn checked_indices(&mut self, site: usize) -> (Vec<Datum>, Option<Value>) {
        let (code, doubtful, site) =
            (self.code, self.variant.sites[site].0, &self.program.sites[site]);
        let mut indices: Vec<Datum> = site.indices.iter().map(|&id| self.datum(id)).collect();
        let mut mask = self.mask;
        for axis in doubtful.iter() {
            let (index, extent) = (
                self.spread(indices[axis]).real(),
                self.argument(Argument::Extent(site.array, axis)),
            );
            let [unsigned, extent] = [index, extent].map(|x| code.bitcast(DType::UInt64, x));
            let is_inside = code.compare(Comparison::Lt, unsigned, extent);
            self.record_failure(
                [site.array, axis],
                self.narrowed(code.unary(Unary::Not, is_inside)),
                index,
            );
            let passed = code.splat(is_inside, self.width);
            mask = Some(mask.map_or(passed, |mask| code.binary(Binary::And, mask, passed)));
            if self.is_uniform(index) {
                indices[axis] = plain(code.select(is_inside, index, code.index(0)));
            }
        }
        (indices, mask)
    }

    fn failure_word(&mut self, number: usize) -> Access {
        Access {
            place: self.place(Argument::Failures),
            index: self.code.index(number as i64),
            mask: None,
        }
    }

    fn record_failure(&mut self, check: [usize; 2], is_failed: Value, index: Value) {
        let code = self.code;
        let number = self.checks.iter().position(|&known| known == check).unwrap_or_else(|| {
            self.checks.push(check);
            self.checks.len() - 1
        });
        code.when(code.any(is_failed), true, &[], || {
            let culprit = self.greatest(code.select(is_failed, index, code.index(i64::MIN)));
            for (word, value) in
                [(0, code.index(1)), (2 * number + 1, code.index(1)), (2 * number + 2, culprit)]
            {
                code.store(self.failure_word(word), value);
            }
            Values::new()
        });
    }

    pub(super) fn is_unfailed(&mut self) -> Value {
        let flag = self.code.load(Type::INDEX, self.failure_word(0));
        self.code.compare(Comparison::Eq, flag, self.code.index(0))
    }

    /// Whether `indices` lie where only this iteration stores.
    fn is_in_region(&mut self, site: usize, indices: &[Datum]) -> Value {
        let (code, array) = (self.code, self.program.sites[site].array);
        let mut is_inside = code.constant(Type { dtype: DType::Bool, lanes: self.width }, 1);
        for (axis, &index) in indices.iter().enumerate() {
            let mut within = index;
            for along in 0..self.position.len() {
                let step = plain(self.argument(Argument::RegionStep(array, axis, along)));
                within = self.integer(
                    Binary::Sub,
                    within,
                    self.integer(Binary::Mul, self.position[along], step),
                );
            }
            let within = self.spread(within).real();
            let [low, high] =
                [false, true].map(|end| self.argument(Argument::RegionEnd(array, axis, end)));
            for [a, b] in [[low, within], [within, high]] {
                is_inside = code.binary(Binary::And, is_inside, code.compare(Comparison::Le, a, b));
            }
        }
        is_inside
    }

    fn target(
        &mut self,
        site: usize,
        version: Version,
        indices: &[Datum],
        mask: Option<Value>,
    ) -> Target {
        let (code, array) = (self.code, self.program.sites[site].array);
        let facts = self.variant.arrays[array];
        let is_copy = facts.is_shared && version == Version::New;
        let origin = if is_copy {
            code.mul(self.block, self.argument(Argument::BlockStride(array)))
        } else {
            code.index(0)
        };
        let mut offset = plain(origin);
        for (axis, &index) in indices.iter().enumerate() {
            let is_unit = facts.unit_axis == Some(axis as u8) && !is_copy;
            let stride = if is_unit {
                code.index(1)
            } else {
                self.argument(Argument::Stride(array, version, axis))
            };
            offset =
                self.integer(Binary::Add, offset, self.integer(Binary::Mul, index, plain(stride)));
        }
        let dtype = self.program.parameters[array].dtype;
        Target { place: self.place(Argument::Origin(array, version)), dtype, origin, offset, mask }
    }

    /// The offset of the first lane's element, if the lanes' are `step` apart.
    fn evenly(&self, target: Target, step: u64) -> Option<Value> {
        self.linear(target.offset).filter(|x| self.code.known(x[1]) == Some(step)).map(|x| x[0])
    }

    /// The unmasked access to a part of the element at `offset`, or to as many reals from there on.
    fn part(&self, target: Target, offset: Value, skip: usize) -> Access {
        let code = self.code;
        let index = code
            .add(code.mul(offset, code.index(parts(target.dtype) as i64)), code.index(skip as i64));
        Access { place: target.place, index, mask: None }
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

    fn read_one(&self, target: Target, offset: Value) -> Values {
        let load = |part| {
            self.code.load(Type::scalar(target.dtype.real()), self.part(target, offset, part))
        };
        (0..parts(target.dtype)).map(load).collect()
    }

    fn write_one(&self, target: Target, offset: Value, value: &[Value]) {
        value
            .iter()
            .enumerate()
            .for_each(|(part, &x)| self.code.store(self.part(target, offset, part), x));
    }

    fn lane_of(&self, vectors: &[Value], lane: usize) -> Values {
        vectors.iter().map(|&vector| self.code.shuffle(vector, vector, [lane])).collect()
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
    fn accumulate(&self, target: Target, combine: Combine, value: Element<Value>) {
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
}
