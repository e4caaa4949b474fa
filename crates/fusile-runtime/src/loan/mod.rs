//! An array that lies in memory which another library can see.
//!
//! The graph stays pure, since no node outlives the bytes that it stands for:
//!
//! - While the other library may write, each operation takes a new [reading](Loan::read), and
//!   [isolates](Lazy::isolate) its result from that before it returns.
//! - While only Fusile writes, the loan is [open](Loan::open): the memory is the buffer of one
//!   version, and a write makes another. When the loan is [closed](Loan::close), the last version is
//!   usually in that buffer already. If not, whoever still holds the old version is given a copy, and a
//!   kernel writes the new one through the writable views, so that the gaps between them are never touched.
//!
//! The memory is the host's, or [a GPU's](remote).

mod remote;

pub use remote::Streams;

use crate::evaluate::wait_for_other_threads;
use crate::gpu::{Accelerator, Buffer};
use crate::immediate::position;
use crate::memory::{Lease, Owner, Terms};
use crate::node::{Data, Dense, Home, Op};
use crate::record::{Input, Lazy, evaluate, release};
use crate::{Device, Error, Memory, is_unique};
use fusile_ir::{AxisOrder, DType, Scalar, Shape, View, element_count, in_bytes};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

/// Memory that Fusile shares with another library, and the array that lies in it.
pub struct Loan {
    bytes: NonNull<[u8]>,
    /// The GPU whose addresses those are, if they are not the host's.
    gpu: Option<&'static Accelerator>,
    /// Readings and exports each hold a clone, so its count tells whether any is left.
    ticket: Arc<Owner>,
    dtype: DType,
    shape: Shape,
    order: AxisOrder,
    home: Home,
    /// The parts that may be written. What lies between them may be another thread's.
    writable: Vec<View>,
    /// While it is open: the lease of the version in the memory, and that version's number.
    tenant: Option<(Arc<Lease>, u64)>,
}

// SAFETY: the owner keeps the bytes alive for any thread.
unsafe impl Send for Loan {}

impl Loan {
    /// Borrows the dense array at `start`, which has elements. It is read wherever it is needed.
    ///
    /// # Safety
    /// While `owner` lives the array is aligned and readable, and the `writable` views are writable.
    pub unsafe fn new(
        start: NonNull<u8>,
        owner: Owner,
        (dtype, shape, order): (DType, &[usize], AxisOrder),
        writable: Vec<View>,
    ) -> Loan {
        let bytes = NonNull::slice_from_raw_parts(start, element_count(shape) * dtype.size());
        let (ticket, home) = (Arc::new(owner), Home::Anywhere);
        Loan {
            bytes,
            gpu: None,
            ticket,
            dtype,
            shape: shape.into(),
            order,
            home,
            writable,
            tenant: None,
        }
    }

    /// Lends out the buffer of `value`, which is on `device` and has elements. It lends a copy if that
    /// buffer is not in `order`, or if anything else can see it. The caller must then drop `value`.
    pub fn of(value: &Lazy, order: AxisOrder, device: Device) -> Result<Loan, Error> {
        evaluate(&[value])?;
        release(value)?;
        if let Some(gpu) = device.open()? {
            return Loan::of_remote(value, order, gpu);
        }
        let is_owner = value.owns_its_buffer();
        let (Dense { mut memory, order: stored }, shape) = (value.dense()?, value.shape());
        if !is_owner
            || memory.lease().is_some_and(|lease| !is_unique(lease))
            || !lie_alike(shape, &stored, &order)
        {
            let (first, size) = (memory.bytes().as_ptr(), value.dtype().size());
            let strides = in_bytes(&stored.strides(shape), size);
            // SAFETY: those are the strides of the buffer's own elements.
            memory = unsafe { Memory::gather(first, size, (shape, &strides), &order) }?.into();
        }
        let (start, all) = (memory.raw().cast(), vec![View::whole(value.shape())]);
        let array = (value.dtype(), value.shape(), order);
        // SAFETY: the buffer is its own owner, and only the loan will reach it.
        Ok(Loan { home: Home::CPU, ..unsafe { Loan::new(start, memory, array, all) } })
    }

    /// What keeps the memory alive.
    pub fn owner(&self) -> &Owner {
        &self.ticket
    }

    /// Keeps the memory alive for another library, and the loan [in use](Self::is_in_use).
    pub fn ticket(&self) -> Owner {
        self.ticket.clone()
    }

    /// Whether a ticket or a reading is still about.
    #[inline]
    pub fn is_in_use(&self) -> bool {
        !is_unique(&self.ticket)
    }

    /// The memory's addresses.
    pub fn span(&self) -> Range<usize> {
        let start = self.bytes.as_ptr().expose_provenance();
        start..start + self.bytes.len()
    }

    /// The device whose memory it is.
    pub fn device(&self) -> Device {
        self.gpu.map_or(Device::Cpu, |gpu| gpu.device)
    }

    /// Has the array's kernels run where its memory is.
    pub fn keep_in_place(&mut self) {
        self.home = Home::On(self.device());
    }

    /// Whether only Fusile has ever owned the memory that `owner` keeps.
    pub fn is_own(owner: &Owner) -> bool {
        owner.is::<Memory>() || owner.is::<Buffer>()
    }

    /// Whether the version `value` of an open loan lies in the memory.
    pub fn holds(&self, value: &Lazy) -> bool {
        let stored = match value.0.data.get() {
            Some(data @ (Data::Dense(Dense { order, .. }) | Data::Remote(_, order))) => {
                data.lease().filter(|_| lie_alike(&self.shape, order, &self.order))
            }
            _ => None,
        };
        stored
            .zip(self.tenant.as_ref())
            .is_some_and(|(lease, tenant)| Arc::ptr_eq(lease, &tenant.0))
    }

    /// How many of its elements may be written.
    pub fn writable_elements(&self) -> usize {
        self.writable.iter().map(|view| element_count(view.shape())).sum()
    }

    /// What the memory holds, for one operation to read.
    pub fn read(&self) -> Lazy {
        let data = self.data(&self.lease(self.ticket(), Terms::Volatile));
        Lazy::computed(self.dtype, &self.shape, self.home, data)
    }

    /// The address of the element of `view` at `index`, which is in range.
    #[inline]
    fn place(&self, view: &View, index: &[usize]) -> NonNull<[u8]> {
        let size = self.dtype.size();
        let offset = position(view, &self.order, index) * size;
        assert!(view.base_shape() == &self.shape[..] && offset + size <= self.bytes.len());
        // SAFETY: the element lies within the bytes.
        NonNull::slice_from_raw_parts(unsafe { self.bytes.cast::<u8>().add(offset) }, size)
    }

    /// The element of `view` at `index`, if it is on the host. The loan is closed.
    #[inline]
    pub fn element(&self, view: &View, index: &[usize]) -> Option<Scalar> {
        // SAFETY: the owner keeps the bytes readable.
        let read = || Scalar::read(self.dtype, unsafe { self.place(view, index).as_ref() });
        self.gpu.is_none().then(read)
    }

    /// Sets that element to `value` and returns true, if it is on the host.
    ///
    /// # Safety
    /// The element is one that may be written.
    #[inline]
    pub unsafe fn set_element(&mut self, view: &View, index: &[usize], value: Scalar) -> bool {
        if self.gpu.is_none() {
            // SAFETY: as the caller promises.
            value.write(unsafe { self.place(view, index).as_mut() });
        }
        self.gpu.is_none()
    }

    /// The array as Fusile's alone.
    ///
    /// # Safety
    /// Nothing else can reach the memory any more, and all of it is writable.
    pub unsafe fn reclaim(self) -> Lazy {
        let data = match self.owner().clone().downcast::<Memory>().map_err(Arc::downcast::<Buffer>)
        {
            Ok(own) => Data::of(self.dtype, own, self.order.clone()),
            Err(Ok(own)) => Data::Remote(own, self.order.clone()),
            Err(Err(owner)) => self.data(&self.lease(owner, Terms::Exclusive)),
        };
        Lazy::computed(self.dtype, &self.shape, self.home, data)
    }

    /// The version that the memory holds, which kernels may overwrite. Nothing else may write to the
    /// memory until the loan is [closed](Self::close).
    pub fn open(&mut self) -> Lazy {
        let terms = if self.writable.is_empty() { Terms::ReadOnly } else { Terms::Exclusive };
        let lease = self.lease(self.owner().clone(), terms);
        let value = Lazy::computed(self.dtype, &self.shape, self.home, self.data(&lease));
        self.tenant = Some((lease, value.version()));
        value
    }

    /// [`open`](Self::open), with the version moved to `device`.
    pub fn open_on(&mut self, device: Device) -> Result<Lazy, Error> {
        let mut value = self.open();
        value.move_to(device)?;
        self.tenant.iter_mut().for_each(|tenant| tenant.1 = value.version());
        Ok(value)
    }

    /// Has the pending `value` computed straight into the memory, if nothing there is still needed.
    pub fn aim(&mut self, value: &mut Lazy) {
        if !self.is_occupied() && !value.is_computed() && value.0.home == Home::On(self.device()) {
            *value = self.overwritten_by(value);
        }
    }

    /// Makes the memory hold `value`, and leaves nothing else depending on it. The caller must then
    /// drop `value`, unless this fails.
    pub fn close(&mut self, value: &mut Lazy) -> Result<(), Error> {
        if self.tenant.as_ref().is_some_and(|tenant| tenant.1 != value.version()) {
            self.land(value)?;
        }
        if self.holds(value) {
            release(value)?;
        }
        if !self.is_held_only_by(value) {
            self.evict()?;
        }
        self.tenant = None;
        Ok(())
    }

    fn land(&mut self, value: &mut Lazy) -> Result<(), Error> {
        if self.shape.is_empty() {
            let memory = value.dense()?.memory;
            if let Data::Remote(buffer, _) = self.data(&self.lease(self.ticket(), Terms::Volatile))
            {
                return buffer.write(memory.bytes());
            }
            let element = Scalar::read(self.dtype, memory.bytes());
            // SAFETY: only a writable array gets another version.
            unsafe { self.set_element(&View::whole(&[]), &[], element) };
            return Ok(());
        }
        self.aim(value);
        evaluate(&[value])?;
        if !self.holds(value) {
            value.move_to(self.device())?;
            self.evict()?;
            *value = self.overwritten_by(value);
            evaluate(&[value])?;
        }
        self.holds(value)
            .then_some(())
            .ok_or_else(|| Error::Compiler("a write to shared memory was not done in place".into()))
    }

    fn lease(&self, owner: Owner, terms: Terms) -> Arc<Lease> {
        // SAFETY: the owner is the loan's or holds it, and only a writable loan gives exclusive terms.
        unsafe { Lease::new((self.bytes, self.gpu.map(|gpu| gpu as _)), owner, terms) }
    }

    fn data(&self, lease: &Arc<Lease>) -> Data {
        match self.gpu {
            Some(gpu) => Data::Remote(gpu.leased(lease).into(), self.order.clone()),
            None => Data::of(self.dtype, lease.memory().into(), self.order.clone()),
        }
    }

    fn is_occupied(&self) -> bool {
        self.tenant.as_ref().is_some_and(|tenant| tenant.0.is_occupied())
    }

    fn evict(&self) -> Result<(), Error> {
        if let Some((lease, _)) = self.tenant.as_ref().filter(|_| self.is_occupied()) {
            lease.evict()?;
            // A kernel that another thread began earlier may still be reading the lender's bytes.
            wait_for_other_threads();
        }
        Ok(())
    }

    /// The memory's next version, in which its writable parts are those of `value`.
    fn overwritten_by(&mut self, value: &Lazy) -> Lazy {
        let mut target = self.open().adopted_by(Some(self.device()));
        for view in &self.writable {
            let part = value.view(view);
            if !target.assign_at_once(view, &part) {
                // An assignment would drop the target, if it is to all of it.
                let op = Op::Update(view.clone().spelt_out().into());
                let inputs = [Input::Whole(&target), Input::Whole(&part)];
                target = Lazy::pending(op, self.dtype, &self.shape, target.0.home, &inputs);
            }
        }
        target
    }

    fn is_held_only_by(&self, value: &Lazy) -> bool {
        let has_buffer_alone = match value.0.data.get() {
            Some(Data::Dense(dense)) => is_unique(&dense.memory),
            Some(Data::Remote(buffer, _)) => is_unique(buffer),
            _ => false,
        };
        value.0.is_sole_holder() && self.holds(value) && has_buffer_alone
    }
}

/// Whether the two orders put the elements of `shape` in the same places.
fn lie_alike(shape: &[usize], a: &AxisOrder, b: &AxisOrder) -> bool {
    let is_stepped = |&axis: &usize| shape[axis] > 1;
    a.iter().filter(is_stepped).eq(b.iter().filter(is_stepped))
}
