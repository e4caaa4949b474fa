//! Runs a user's kernel with one iteration in each thread.
//!
//! No thread touches what another writes, so idle accesses are masked rather than redirected, and
//! stores that iterations share go to [copies or logs](Merging).

use crate::Gpu;
use crate::footprint::Version;
use crate::user::{Argument, Local, Lowering, Mapping, Merging, Target, int, plain};
use fusile_ir::DType::{self, Bool, Int64, UInt32};
use fusile_ir::Scalar;
use fusile_ir::kernel::{Access, Place, Type, Value, Values};
use fusile_ir::primitive::{Binary, Comparison, Unary};
use fusile_ir::program::Combine;
use fusile_maths::{Element, parts};

impl Mapping for Lowering<'_, Gpu> {
    fn entry(&mut self) {
        let (code, [group, thread]) = (self.code, self.code.thread());
        let first = code.add(code.mul(group, code.index(self.processor.threads as i64)), thread);
        let count = self.narrow(self.iterations());
        if !self.variant.has_copies() {
            return code
                .only_if(code.compare(Comparison::Lt, first, count), || self.iteration(first));
        }
        let blocks = self.argument(Argument::Blocks);
        let blocks = self.narrow(blocks);
        self.block = code.convert(Int64, first);
        code.only_if(code.compare(Comparison::Lt, first, blocks), || {
            code.count([first, count], blocks, &[], |number, _| {
                self.iteration(number);
                Values::new()
            });
        });
    }

    fn read(&self, target: Target) -> Element<Value> {
        let (offset, ty) = (self.spread(target.offset).real(), Type::scalar(target.dtype.real()));
        let load = |part| {
            self.code.load(ty, Access { mask: target.mask, ..self.part(target, offset, part) })
        };
        Element::from_parts(&(0..parts(target.dtype)).map(load).collect::<Values>())
    }

    fn write(&self, target: Target, value: Element<Value>) {
        let offset = self.spread(target.offset).real();
        for (part, value) in value.parts().into_iter().enumerate() {
            self.code.store(Access { mask: target.mask, ..self.part(target, offset, part) }, value);
        }
    }

    fn accumulate(&mut self, site: usize, target: Target, combine: Combine, value: Element<Value>) {
        let (code, array) = (self.code, self.program.sites[site].array);
        let position = self.spread(target.offset).real();
        match self.variant.merging(array).expect("it is shared") {
            Merging::Copies => {
                let op = combine.reduction(target.dtype).step();
                self.write(target, self.apply(op, &[self.read(target), value]));
            }
            Merging::Log => self.log(array, self.entry_of(site), target.mask, position, value),
            Merging::CountedLog => {
                let (cursor, writes) =
                    (self.cursor(array), code.unary(Unary::Not, self.is_counting()));
                let is_active = target.mask.unwrap_or(code.constant(Type::scalar(Bool), 1));
                let (entry, mask) =
                    (self.kept(cursor), code.binary(Binary::And, is_active, writes));
                self.log(array, entry, Some(mask), position, value);
                self.keep(cursor, code.add(entry, code.convert(Int64, is_active)));
            }
        }
    }

    /// The first thread to fail a check claims it, and alone names the index.
    fn record_failure(&mut self, check: usize, is_failed: Value, index: Value) {
        let code = self.code;
        let word = |value| code.constant(Type::scalar(UInt32), value);
        code.when(is_failed, true, &[], || {
            let low_half = self.failure_word(2 * (2 * check + 1));
            let is_first =
                code.compare(Comparison::Eq, code.atomic(Binary::Max, low_half, word(1)), word(0));
            code.store(Access { mask: Some(is_first), ..self.failure_word(2 * check + 2) }, index);
            Values::new()
        });
        let failed = self.failed();
        self.keep(failed, code.binary(Binary::Or, self.kept(failed), is_failed));
    }

    fn is_unfailed(&mut self) -> Value {
        self.code.unary(Unary::Not, self.kept(self.failed()))
    }

    fn greatest(&self, all: Value) -> Value {
        all
    }

    fn has_cheap_masks(&self) -> bool {
        true
    }
}

impl Lowering<'_, Gpu> {
    /// Iterations are numbered with the vector axis fastest.
    fn axes(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        let fastest = self.variant.vector_axis;
        (0..self.program.extents.len()).filter(move |&axis| axis != fastest).chain([fastest])
    }

    fn iteration(&mut self, number: Value) {
        let (code, variant, extents) = (self.code, self.variant, self.extents());
        self.position = vec![plain(number); extents.len()];
        let mut rest = number;
        for (depth, axis) in self.axes().collect::<Vec<_>>().into_iter().enumerate().rev() {
            let extent = self.narrow(extents[axis]);
            let outer =
                if depth == 0 { code.index(0) } else { code.binary(Binary::Div, rest, extent) };
            self.position[axis] =
                plain(code.convert(Int64, code.sub(rest, code.mul(outer, extent))));
            rest = outer;
        }

        let counted = || variant.merged_by(Merging::CountedLog);
        self.locals.resize(self.failed() + 1 + counted().count(), None);
        self.keep(self.failed(), code.constant(Type::scalar(Bool), 0));
        variant.merged_by(Merging::Log).for_each(|array| self.clear_log(array));
        for array in counted() {
            let has_start = code.unary(Unary::Not, self.is_counting());
            let has_start = code.binary(
                Binary::And,
                has_start,
                code.compare(Comparison::Lt, code.index(0), number),
            );
            let (place, index) =
                (self.place(Argument::LogEnds(array)), code.sub(number, code.index(1)));
            self.keep(
                self.cursor(array),
                code.load(Type::scalar(Int64), Access { place, index, mask: Some(has_start) }),
            );
        }
        self.statements(&self.program.body);
        for array in counted() {
            let (place, mask) = (self.place(Argument::LogEnds(array)), Some(self.is_counting()));
            code.store(Access { place, index: number, mask }, self.kept(self.cursor(array)));
        }
    }

    fn narrow(&self, value: Value) -> Value {
        self.code.convert(self.code.index_type().dtype, value)
    }

    /// The local that says whether this iteration has failed a check.
    fn failed(&self) -> usize {
        self.program.locals
    }

    /// The local that holds the next entry of a counted log.
    fn cursor(&self, array: usize) -> usize {
        self.failed()
            + 1
            + self.variant.merged_by(Merging::CountedLog).filter(|&x| x < array).count()
    }

    fn kept(&self, local: usize) -> Value {
        self.locals[local].expect("the iteration has begun").value.real()
    }

    fn keep(&mut self, local: usize, value: Value) {
        self.locals[local] = Some(Local { value: Element::Real(value), mask: None });
    }

    fn is_counting(&mut self) -> Value {
        self.code.compare(Comparison::Ne, self.argument(Argument::IsCounting), int(self.code, 0))
    }

    /// This iteration's entry for `site`, in a log that is not counted.
    fn entry_of(&self, site: usize) -> Value {
        let (code, extents) = (self.code, self.extents());
        let earlier =
            self.program.stores_to(self.program.sites[site].array).filter(|&x| x < site).count();
        self.axes().fold(int(code, earlier as i64), |outer, axis| {
            code.add(code.mul(outer, extents[axis]), self.spread(self.position[axis]).real())
        })
    }

    /// Marks this iteration's entries as unused.
    fn clear_log(&mut self, array: usize) {
        let (code, program) = (self.code, self.program);
        let parameter = &program.parameters[array];
        let axes = 0..parameter.rank.expect("it is an array");
        let len = axes.fold(int(code, 1), |len, axis| {
            code.mul(len, self.argument(Argument::Extent(array, axis)))
        });
        let zero = self.constant(Scalar::from_i64(parameter.dtype, 0));
        program
            .stores_to(array)
            .for_each(|site| self.log(array, self.entry_of(site), None, len, zero));
    }

    fn log(
        &mut self,
        array: usize,
        entry: Value,
        mask: Option<Value>,
        position: Value,
        value: Element<Value>,
    ) {
        let origin = int(self.code, 0);
        let column = |place: Place, dtype: DType| Target {
            place,
            dtype,
            origin,
            offset: plain(entry),
            mask,
        };
        let positions = column(self.place(Argument::LogPositions(array)), Int64);
        let values = column(
            self.place(Argument::Origin(array, Version::New)),
            self.program.parameters[array].dtype,
        );
        self.write(positions, Element::Real(position));
        self.write(values, value);
    }
}
