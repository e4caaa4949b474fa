//! An array whose current version must end up in memory that another library can see.
//!
//! The graph stays pure: the lent memory is the buffer of one version, and a write makes another. Mostly
//! the planner reuses the buffer, and there is nothing left to do. If it could not, whoever still
//! holds the old version is given a copy of it, and the new one is written into the lent memory.

use super::Lazy;
use super::home::Home;
use super::node::{Data, Dense, Node, Op};
use crate::memory::{Lease, Owner};
use crate::{Device, Error, Memory, evaluate, immediate};
use fusile_ir::{AxisOrder, DType, Elementwise, Shape, View, element_count};
use std::ptr::NonNull;
use std::sync::Arc;

/// Memory that Fusile shares with another library, and the array that lies in it.
pub struct Loan {
    lease: Arc<Lease>,
    dtype: DType,
    shape: Shape,
    order: AxisOrder,
    /// The parts that may be written. What lies between them may be another thread's.
    writable: Vec<View>,
    /// The version that the memory was last known to hold.
    version: u64,
}

impl Loan {
    /// Borrows the dense array at `start`, which has axes and elements, and gives its first version.
    ///
    /// # Safety
    /// While `owner` lives the array is aligned and readable, and the `writable` views are writable.
    pub unsafe fn new(
        start: NonNull<u8>,
        owner: Owner,
        (dtype, shape, order): (DType, &[usize], AxisOrder),
        writable: Vec<View>,
    ) -> (Loan, Lazy) {
        let bytes = NonNull::slice_from_raw_parts(start, element_count(shape) * dtype.size());
        // SAFETY: as the caller promises; `open` looks at `writable`.
        let lease = unsafe { Lease::new(bytes, owner) };
        let mut loan = Loan { lease, dtype, shape: shape.into(), order, writable, version: 0 };
        let value = loan.occupy();
        (loan, value)
    }

    /// Lends out the buffer of `value`, which is on the CPU and has axes and elements. If anything
    /// else can see that buffer, `value` first gets a copy.
    pub fn of(value: &mut Lazy) -> Result<Loan, Error> {
        let Dense { mut memory, order } = value.dense()?;
        if Arc::strong_count(&value.0) > 1 || Arc::strong_count(&memory) > 2 || value.is_lent() {
            memory = Memory::copy_of(memory.bytes())?.into();
        }
        let (start, all) = (memory.raw().cast(), vec![View::whole(value.shape())]);
        // SAFETY: the buffer is its own owner, and only the loan will reach it.
        let (loan, lent) =
            unsafe { Loan::new(start, memory, (value.dtype(), value.shape(), order), all) };
        *value = lent;
        Ok(loan)
    }

    /// `value` in its own buffer again, if that was [lent out](Self::of) and every borrower has gone.
    pub fn reclaim(&self, value: &Lazy) -> Option<Lazy> {
        self.buffer_of(value).filter(|memory| Arc::strong_count(memory) == 1)?;
        let data =
            Data::Dense(Dense { memory: self.lease.sole_owner()?, order: self.order.clone() });
        Some(Node::computed(self.dtype, self.shape.clone(), value.0.home, data))
    }

    /// Lets kernels overwrite the memory, until it is [settled](Self::settle).
    pub fn open(&self) {
        self.lease.set_open(!self.writable.is_empty());
    }

    /// Has the pending `value` computed straight into the memory, if nothing there is still needed.
    pub fn aim(&mut self, value: &mut Lazy) {
        if !self.lease.is_occupied()
            && !value.is_computed()
            && value.0.home == Home::On(Device::Cpu)
        {
            *value = self.overwritten_by(value);
        }
    }

    /// Makes the memory hold `value`, and leaves nothing else depending on it.
    pub fn settle(&mut self, value: &mut Lazy) -> Result<(), Error> {
        let landed = if value.version() == self.version { Ok(()) } else { self.land(value) };
        self.lease.set_open(false);
        landed?;
        if !self.is_held_only_by(value) {
            self.lease.evict()?;
            *value = self.occupy();
        }
        self.version = value.version();
        Ok(())
    }

    /// `value`, which the memory holds, as `device` needs it.
    pub fn bring(&mut self, value: &mut Lazy, device: Device) -> Result<(), Error> {
        value.move_to(device)?;
        self.version = value.version();
        Ok(())
    }

    fn land(&mut self, value: &mut Lazy) -> Result<(), Error> {
        self.aim(value);
        evaluate(&[value])?;
        if self.buffer_of(value).is_none() {
            value.move_to(Device::Cpu)?;
            self.lease.evict()?;
            *value = self.overwritten_by(value);
            evaluate(&[value])?;
        }
        self.buffer_of(value)
            .map(drop)
            .ok_or_else(|| Error::Compiler("a write to shared memory was not done in place".into()))
    }

    /// A new value for what the memory holds. No earlier one is still there.
    fn occupy(&mut self) -> Lazy {
        self.lease = self.lease.renew();
        let data =
            Data::Dense(Dense { memory: self.lease.memory().into(), order: self.order.clone() });
        let value = Node::computed(self.dtype, self.shape.clone(), Home::On(Device::Cpu), data);
        self.version = value.version();
        value
    }

    /// The memory's next version, in which its writable parts are those of `value`.
    fn overwritten_by(&mut self, value: &Lazy) -> Lazy {
        let mut target = self.occupy();
        self.open();
        for view in &self.writable {
            let part = value.view(view);
            if !immediate::assign(&mut target, view, &part) {
                // An assignment would drop the target, if it is to all of it.
                let op = Op::Update(view.clone().spelt_out().into());
                target = Node::pending(
                    self.dtype,
                    self.shape.clone(),
                    target.0.home,
                    op,
                    &[&target, &part],
                );
            }
        }
        target
    }

    /// The buffer of `value`, if that is the lent memory, laid out as the lender has it.
    fn buffer_of<'a>(&self, value: &'a Lazy) -> Option<&'a Arc<Memory>> {
        let Data::Dense(Dense { memory, order }) = value.0.data.get()? else { return None };
        let moving =
            |order: &AxisOrder| order.iter().filter(|&k| self.shape[k] > 1).collect::<Shape>();
        (Arc::ptr_eq(memory.lease()?, &self.lease) && moving(order) == moving(&self.order))
            .then_some(memory)
    }

    fn is_held_only_by(&self, value: &Lazy) -> bool {
        Arc::strong_count(&value.0) == 1
            && self.buffer_of(value).is_some_and(|memory| Arc::strong_count(memory) == 1)
    }
}

impl Lazy {
    /// The same elements. If another library could change them at any time, they are copied now.
    #[inline]
    pub fn own(self) -> Lazy {
        match self.0.data.get() {
            Some(Data::Dense(dense)) if dense.memory.is_protected() => self.copied(),
            _ => self,
        }
    }

    fn copied(&self) -> Lazy {
        let op = Op::Elementwise(Elementwise::Cast(self.dtype()));
        let copy = Node::pending(self.dtype(), self.shape().into(), self.0.home, op, &[self]);
        // A failure is met again when it is read.
        let _ = evaluate(&[&copy]);
        copy
    }

    /// Whether its elements are in memory that another library can see.
    #[inline]
    pub fn is_lent(&self) -> bool {
        matches!(self.0.data.get(), Some(Data::Dense(dense)) if dense.memory.lease().is_some())
    }
}
