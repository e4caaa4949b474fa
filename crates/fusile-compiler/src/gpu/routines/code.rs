//! The notation that routines' kernels are written in: values with operators, arrays, and loops.

use crate::Buffer;
use crate::plan::Argument;
use crate::record::Recorder;
use crate::size::{Size, Sizes};
use fusile_ir::DType;
use fusile_ir::kernel::{Access, Builder, Place, Pure, Slot, Type, Value, Values};
use fusile_ir::primitive::Binary;
use fusile_maths::{Abilities, Num};
use std::cell::RefCell;

/// A scalar of one thread.
pub type Val<'a> = Num<'a, Recorder<'a>>;

/// A kernel that is being written.
pub struct Code<'a> {
    pub builder: &'a Builder,
    recorder: &'a Recorder<'a>,
    sizes: &'a Sizes,
    slots: &'a RefCell<Vec<(Slot, Argument)>>,
    pub group: Val<'a>,
    pub thread: Val<'a>,
    /// How many threads the workgroup has, and how many a subgroup.
    pub threads: i64,
    pub width: i64,
}

impl Code<'_> {
    /// The slots of what `write` puts into `builder`.
    pub fn write(
        builder: &Builder,
        sizes: &Sizes,
        abilities: Abilities,
        [threads, width]: [usize; 2],
        write: impl for<'a> FnOnce(&'a Code<'a>),
    ) -> Vec<(Slot, Argument)> {
        let (recorder, slots) = (&Recorder::scalar(builder, abilities), &RefCell::default());
        let [group, thread] = builder.thread().map(|value| Num { machine: recorder, value });
        let (threads, width) = (threads as i64, width as i64);
        write(&Code { builder, recorder, sizes, slots, group, thread, threads, width });
        slots.take()
    }
}

impl<'a> Code<'a> {
    pub fn val(&self, value: Value) -> Val<'a> {
        Num { machine: self.recorder, value }
    }

    pub fn constant(&self, dtype: DType, bits: u64) -> Val<'a> {
        self.thread.constant(dtype, bits)
    }

    /// A mask that always holds.
    pub fn always(&self) -> Val<'a> {
        self.constant(DType::Bool, 1)
    }

    /// A constant position or count.
    pub fn index(&self, value: i64) -> Val<'a> {
        self.thread.like(value)
    }

    /// Slots are never shared and sizes never folded, so that the code does not depend on them.
    fn slot(&self, slot: Slot, argument: Argument) -> usize {
        let mut slots = self.slots.borrow_mut();
        slots.push((slot, argument));
        slots.len() - 1
    }

    /// `size`, as an argument of the index type.
    pub fn size(&self, size: impl Into<Size>) -> Val<'a> {
        let (ty, size) = (self.builder.index_type(), self.sizes.polynomial(size.into()));
        let slot = self.slot(Slot::Scalar(ty.dtype), Argument::Size(size));
        self.val(self.builder.pure(ty, Pure::Argument(slot)))
    }

    /// `buffer`, as elements of the real `dtype`.
    pub fn array(&self, buffer: Buffer, dtype: DType) -> Array<'a> {
        let argument = Argument::Buffer { buffer, offset: self.sizes.polynomial(Size::ZERO) };
        Array {
            builder: self.builder,
            place: Place::Buffer(self.slot(Slot::Buffer, argument)),
            dtype,
        }
    }

    /// A new array that the workgroup shares.
    pub fn shared(&self, dtype: DType, len: i64) -> Array<'a> {
        Array { builder: self.builder, place: self.builder.shared(dtype, len as usize), dtype }
    }

    pub fn barrier(&self) {
        self.builder.barrier();
    }

    pub fn only_if(&self, condition: Val<'a>, then: impl FnOnce()) {
        self.builder.only_if(condition.value, then);
    }

    pub fn vals(&self, values: &[Value]) -> Vec<Val<'a>> {
        values.iter().map(|&value| self.val(value)).collect()
    }

    /// `while test(state) { state = step(state) }`, giving the last state.
    pub fn repeat(
        &self,
        initial: &[Val<'a>],
        test: impl FnOnce(&[Val<'a>]) -> Val<'a>,
        step: impl FnOnce(&[Val<'a>]) -> Vec<Val<'a>>,
    ) -> Vec<Val<'a>> {
        self.vals(&self.builder.repeat(
            &values(initial),
            |state| test(&self.vals(state)).value,
            |state| values(&step(&self.vals(state))),
        ))
    }

    /// `for at in (start..end).step_by(step) { state = body(at, state) }`, giving the last state.
    pub fn fold(
        &self,
        [start, end]: [Val<'a>; 2],
        step: i64,
        initial: &[Val<'a>],
        body: impl FnOnce(Val<'a>, &[Val<'a>]) -> Vec<Val<'a>>,
    ) -> Vec<Val<'a>> {
        let (range, step) = ([start.value, end.value], self.builder.index(step));
        let body = |at, state: &[Value]| values(&body(self.val(at), &self.vals(state)));
        self.vals(&self.builder.count(range, step, &values(initial), body))
    }

    /// `for at in (start..end).step_by(step) { body(at) }`.
    pub fn for_each(&self, range: [Val<'a>; 2], step: i64, body: impl FnOnce(Val<'a>)) {
        self.fold(range, step, &[], |at, _| {
            body(at);
            Vec::new()
        });
    }

    /// Deals out the numbers below `count` among the workgroup's threads.
    pub fn share(&self, count: Val<'a>, body: impl FnOnce(Val<'a>)) {
        self.for_each([self.thread, count], self.threads, body);
    }
}

fn values(vals: &[Val]) -> Values {
    vals.iter().map(|val| val.value).collect()
}

/// The quotient and the remainder of two positive numbers.
pub fn divide<'a>(a: Val<'a>, b: Val<'a>) -> [Val<'a>; 2] {
    let quotient = a / b;
    [quotient, a - quotient * b]
}

/// A buffer or a workgroup's array.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    builder: &'a Builder,
    place: Place,
    pub dtype: DType,
}

impl<'a> Array<'a> {
    fn access(self, at: Val<'a>, mask: Option<Val<'a>>) -> Access {
        let index = at.convert(self.builder.index_type().dtype).value;
        let mask = mask.map(|mask| mask.value).filter(|&mask| self.builder.known(mask) != Some(1));
        Access { place: self.place, index, mask }
    }

    pub fn get(self, at: Val<'a>) -> Val<'a> {
        at.with(self.builder.load(Type::scalar(self.dtype), self.access(at, None)))
    }

    /// Zero, unless `mask` holds.
    pub fn get_if(self, mask: Val<'a>, at: Val<'a>) -> Val<'a> {
        at.with(self.builder.load(Type::scalar(self.dtype), self.access(at, Some(mask))))
    }

    /// Converts `value` if need be.
    pub fn set(self, at: Val<'a>, value: Val<'a>) {
        self.builder.store(self.access(at, None), value.convert(self.dtype).value);
    }

    pub fn set_if(self, mask: Val<'a>, at: Val<'a>, value: Val<'a>) {
        self.builder.store(self.access(at, Some(mask)), value.convert(self.dtype).value);
    }

    /// Replaces a `UInt32` by its sum or its maximum with `value`, atomically, and gives the old one.
    pub fn update(self, op: Binary, at: Val<'a>, value: Val<'a>) -> Val<'a> {
        at.with(self.builder.atomic(op, self.access(at, None), value.convert(self.dtype).value))
    }

    /// Adds one, atomically.
    pub fn increment(self, at: Val<'a>) {
        self.update(Binary::Add, at, at.like(1));
    }
}
