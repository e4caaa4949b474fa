//! The threads of a GPU kernel, and the builder's means for them to work together.

use super::{Access, Builder, Op, Place, Type, Value};
use crate::DType::{self, Bool, UInt32, UInt64};
use crate::Kind;
use crate::primitive::{Binary, Comparison};

/// Threads that share memory and can wait for each other.
///
/// They fall into whole *subgroups* of consecutive threads, as wide as the target says. A thread's
/// *lane* is its number modulo that width.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Workgroup {
    /// How many there are.
    pub threads: usize,
    /// The dtype and length of each [`Place::Shared`].
    pub arrays: Vec<(DType, usize)>,
}

impl Workgroup {
    /// The size of its arrays together, each rounded up to 16 bytes.
    pub fn shared_bytes(&self) -> usize {
        self.offset_of(self.arrays.len())
    }

    /// Where the array with this number starts, if they are laid end to end.
    pub fn offset_of(&self, array: usize) -> usize {
        let earlier = self.arrays[..array].iter();
        earlier.map(|(dtype, len)| (dtype.size() * len).next_multiple_of(16)).sum()
    }
}

impl Builder {
    /// Changes how many threads the workgroup has.
    pub fn set_threads(&self, threads: usize) {
        self.workgroup.borrow_mut().as_mut().expect("it is a GPU kernel").threads = threads;
    }

    /// A new array that the workgroup shares.
    pub fn shared(&self, dtype: DType, len: usize) -> Place {
        let mut workgroup = self.workgroup.borrow_mut();
        let arrays = &mut workgroup.as_mut().expect("it is a GPU kernel").arrays;
        arrays.push((dtype, len));
        Place::Shared(arrays.len() - 1)
    }

    /// See [`Op::Barrier`].
    pub fn barrier(&self) {
        self.append(Op::Barrier, &[]);
    }

    /// A scalar of any dtype, as the thread in `lane` of this subgroup has it.
    pub fn exchange(&self, value: Value, lane: Value) -> Value {
        let (dtype, lane) = (self.type_of(value).dtype, self.convert(UInt32, lane));
        let word = |bits| {
            self.append(Op::Exchange([self.convert(UInt32, bits), lane]), &[Type::scalar(UInt32)])
                [0]
        };
        let bits = self.unsigned_bits(value);
        if dtype.size() < 8 {
            return self.with_bits(dtype, word(bits));
        }
        let half = self.constant(Type::scalar(UInt64), 32);
        let [low, high] = [bits, self.binary(Binary::Shr, bits, half)];
        let [low, high] = [low, high].map(|x| self.convert(UInt64, word(x)));
        self.with_bits(dtype, self.binary(Binary::Or, self.binary(Binary::Shl, high, half), low))
    }

    /// See [`Op::Ballot`].
    pub fn ballot(&self, flag: Value) -> Value {
        self.append(Op::Ballot(flag), &[Type::scalar(UInt64)])[0]
    }

    /// See [`Op::Atomic`].
    pub fn atomic(&self, op: Binary, access: Access, value: Value) -> Value {
        self.append(Op::Atomic(op, access, value), &[Type::scalar(UInt32)])[0]
    }

    /// The bits of `value`, as an unsigned integer of its size.
    pub fn unsigned_bits(&self, value: Value) -> Value {
        match self.type_of(value).dtype {
            Bool => self.convert(DType::UInt8, value),
            dtype => self.bitcast(unsigned(dtype), value),
        }
    }

    /// The value of `dtype` whose bits are the low ones of an unsigned integer.
    pub fn with_bits(&self, dtype: DType, bits: Value) -> Value {
        let bits = self.convert(unsigned(dtype), bits);
        match dtype {
            Bool => self.compare(Comparison::Ne, bits, self.constant(self.type_of(bits), 0)),
            _ => self.bitcast(dtype, bits),
        }
    }
}

fn unsigned(like: DType) -> DType {
    DType::of(Kind::Unsigned, like.size()).expect("a real dtype")
}
