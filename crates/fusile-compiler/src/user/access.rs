//! Loads and stores: which version they reach, where, and the checks that they need.

use super::{Argument, Datum, Lowering, Mapping, Merging, int, plain};
use crate::footprint::Version;
use fusile_ir::kernel::{Access, Place, Type, Value, Values};
use fusile_ir::primitive::{Binary, Comparison, Unary};
use fusile_ir::program::{Action, Site};
use fusile_ir::{DType, Elementwise};
use fusile_maths::{Element, parts};

/// Each lane's element.
#[derive(Clone, Copy)]
pub struct Target {
    pub place: Place,
    pub dtype: DType,
    /// The offset of the element whose indices are all 0.
    pub origin: Value,
    /// In elements. It is in range in the lanes of `mask`, and in all if they agree on it.
    pub offset: Datum,
    pub mask: Option<Value>,
}

impl<P> Lowering<'_, P>
where
    Self: Mapping,
{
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
        // Elsewhere another iteration may be writing. Only with one lane is it cheap to keep away.
        let own = (self.width == 1)
            .then(|| mask.map_or(is_own, |x| self.code.binary(Binary::And, x, is_own)));
        let (new, old) = (read(self, Version::New, own.or(mask)), read(self, Version::Old, mask));
        self.apply(Elementwise::Where, &[Element::Real(is_own), new, old])
    }

    pub(super) fn store(&mut self, site: usize, value: Element<Value>) {
        let (indices, mask) = self.checked_indices(site);
        let target = self.target(site, Version::New, &indices, mask);
        let Site { array, action, .. } = self.program.sites[site];
        match action {
            Action::Store(Some(combine)) if self.variant.merging(array).is_some() => {
                self.accumulate(site, target, combine, value)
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
            let check = self.check([site.array, axis]);
            self.record_failure(check, self.narrowed(code.unary(Unary::Not, is_inside)), index);
            let passed = code.splat(is_inside, self.width);
            mask = Some(mask.map_or(passed, |mask| code.binary(Binary::And, mask, passed)));
            if self.is_uniform(index) {
                indices[axis] = plain(code.select(is_inside, index, int(code, 0)));
            }
        }
        (indices, mask)
    }

    /// The number of the check of an array's axis.
    fn check(&mut self, check: [usize; 2]) -> usize {
        self.checks.iter().position(|&known| known == check).unwrap_or_else(|| {
            self.checks.push(check);
            self.checks.len() - 1
        })
    }

    pub fn failure_word(&mut self, number: usize) -> Access {
        Access {
            place: self.place(Argument::Failures),
            index: self.code.index(number as i64),
            mask: None,
        }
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
        let is_copy = facts.merging.is_some() && version == Version::New;
        let origin = if is_copy && facts.merging == Some(Merging::Copies) {
            code.mul(self.block, self.argument(Argument::BlockStride(array)))
        } else {
            int(code, 0)
        };
        let mut offset = plain(origin);
        for (axis, &index) in indices.iter().enumerate() {
            let is_unit = facts.unit_axis == Some(axis as u8) && !is_copy;
            let stride = if is_unit {
                int(code, 1)
            } else {
                self.argument(Argument::Stride(array, version, axis))
            };
            offset =
                self.integer(Binary::Add, offset, self.integer(Binary::Mul, index, plain(stride)));
        }
        let dtype = self.program.parameters[array].dtype;
        Target { place: self.place(Argument::Origin(array, version)), dtype, origin, offset, mask }
    }

    /// The unmasked access to a part of the element at `offset`, or to as many reals from there on.
    pub fn part(&self, target: Target, offset: Value, skip: usize) -> Access {
        let code = self.code;
        let index = code
            .add(code.mul(offset, int(code, parts(target.dtype) as i64)), int(code, skip as i64));
        Access {
            place: target.place,
            index: code.convert(code.index_type().dtype, index),
            mask: None,
        }
    }

    pub fn read_one(&self, target: Target, offset: Value) -> Values {
        let load = |part| {
            self.code.load(Type::scalar(target.dtype.real()), self.part(target, offset, part))
        };
        (0..parts(target.dtype)).map(load).collect()
    }

    pub fn write_one(&self, target: Target, offset: Value, value: &[Value]) {
        value
            .iter()
            .enumerate()
            .for_each(|(part, &x)| self.code.store(self.part(target, offset, part), x));
    }
}
