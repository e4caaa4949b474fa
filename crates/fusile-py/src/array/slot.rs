//! What an array and its views share: their current version, and who else can reach its memory.
//!
//! | State | Other holders | Reads | Writes |
//! |---|---|---|---|
//! | private | none | lazy | lazy |
//! | exposed | may write at any time | at their line | land at once |
//! | borrowed | are waiting for a fused function | lazy | land when it returns |
//!
//! Each use looks again, so a slot is private as soon as its last other holder has gone.

use super::{Guard, Latch, Shared, traced_view};
use crate::import::{self, borrowed};
use fusile::Device;
use fusile::internal::embedding::{Section, unlocked};
use fusile::internal::{self, AxisOrder, Lazy, Loan, Owner, Scalar, View};
use pyo3::ffi;
use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub struct Slot {
    /// How NumPy would have laid it out. Until it is lent, the real storage is the compiler's choice.
    pub order: AxisOrder,
    /// The object that was made with it, while that lives. Its views name it as their `base`.
    pub owner: Cell<*mut ffi::PyObject>,
    contents: Latch<Contents>,
}

pub struct Contents {
    /// There is none while it is exposed: only the memory knows.
    version: Option<Lazy>,
    sharing: Option<Box<Sharing>>,
}

struct Sharing {
    loan: Loan,
    borrower: Option<Borrower>,
    /// A ticket that is never returned, for a consumer that will not say when it has finished.
    pin: Option<Owner>,
}

/// The fused function that has the memory.
#[derive(Clone, Copy)]
pub struct Borrower {
    pub device: Device,
    /// Other threads are alive, and may be writing the elements that it leaves alone.
    pub has_rivals: bool,
}

thread_local! {
    static WRITES_UNDER_WAY: Cell<usize> = const { Cell::new(0) };
}

/// Work that may evaluate while it has a slot locked.
pub struct Writing(#[allow(dead_code, reason = "it acts when dropped")] Section);

impl Writing {
    #[inline]
    pub fn begin() -> Writing {
        let section = Section::enter();
        WRITES_UNDER_WAY.set(WRITES_UNDER_WAY.get() + 1);
        Writing(section)
    }

    /// Whether Python code that ran on this thread now could wait for ever on a slot.
    pub fn is_under_way() -> bool {
        WRITES_UNDER_WAY.get() > 0
    }
}

impl Drop for Writing {
    #[inline]
    fn drop(&mut self) {
        WRITES_UNDER_WAY.set(WRITES_UNDER_WAY.get() - 1);
    }
}

impl Slot {
    #[inline(always)]
    pub fn new(value: Lazy, order: AxisOrder) -> Shared<Slot> {
        Slot::of(Contents { version: Some(value), sharing: None }, order)
    }

    pub fn shared(loan: Loan, order: AxisOrder, borrower: Option<Borrower>) -> Shared<Slot> {
        let sharing = Some(Box::new(Sharing { loan, borrower, pin: None }));
        Slot::of(Contents { version: None, sharing }, order)
    }

    #[inline(always)]
    fn of(contents: Contents, order: AxisOrder) -> Shared<Slot> {
        Shared::new(Slot {
            order,
            owner: Cell::new(std::ptr::null_mut()),
            contents: Latch::new(contents),
        })
    }

    /// Its contents, in the state that its other holders leave them in now.
    #[inline]
    pub fn enter(&self) -> Guard<'_, Contents> {
        let contents = self.contents.lock();
        if contents.version.is_some() { contents } else { self.enter_exposed(contents) }
    }

    #[cold]
    fn enter_exposed<'a>(&'a self, mut contents: Guard<'a, Contents>) -> Guard<'a, Contents> {
        contents.resume();
        if contents.version.is_some() || !borrowed::is_any() {
            return contents;
        }
        // A fused function may have this memory by another route, with writes yet to land.
        let span = contents.loan().span();
        drop(contents);
        borrowed::recall(span, Some(self));
        self.contents.lock()
    }

    /// What it holds now. If it is exposed, what is made of this must be isolated before it is kept.
    #[inline]
    pub fn read(&self) -> Lazy {
        let contents = self.enter();
        contents.version.clone().unwrap_or_else(|| contents.loan().read())
    }

    /// Its version, unless it is exposed or is being written.
    ///
    /// # Safety
    /// As for [`Latch::peek`].
    #[inline]
    pub unsafe fn peek(&self) -> Option<&Lazy> {
        // SAFETY: as the caller promises.
        unsafe { self.contents.peek() }?.version.as_ref()
    }

    /// Has `write`, which neither evaluates nor waits, change so many elements, unless they must land at once.
    #[inline(always)]
    pub fn change_at_once<T>(
        &self,
        written: usize,
        write: impl FnOnce(&mut Lazy) -> Option<T>,
    ) -> Option<T> {
        // SAFETY: the reference is not kept.
        unsafe { self.contents.peek() }
            .filter(|x| !x.needs_exact_write(written) && !traced_view::is_any())?;
        write(self.contents.lock().version())
    }

    /// Makes a new slot independent of the shared memory that its value was read from.
    #[inline]
    pub fn isolate(&self) -> fusile::Result<()> {
        let reader = self.contents.lock().version.as_ref().filter(|x| x.reads_shared()).cloned();
        Ok(reader.iter().try_for_each(Lazy::isolate)?)
    }

    /// Gives it `device` or else the default one, unless it has one. Refuses it if it mixes two.
    #[inline]
    pub fn settle(&self, device: Option<Device>) -> fusile::Result<()> {
        let device = || device.map_or_else(internal::default_device, Ok);
        match &mut *self.contents.lock() {
            Contents { version: Some(value), .. } => {
                if value.device()?.is_none() && !value.is_symbolic() {
                    value.move_to(device()?)?;
                }
            }
            // A GPU reads the host's shared memory anew each time, as it does an operand with no device.
            Contents { sharing: Some(sharing), .. } if device()? == sharing.loan.device() => {
                sharing.loan.keep_in_place()
            }
            Contents { .. } => {}
        }
        Ok(())
    }

    /// Has `write` make a new version, in which at least so many elements are `written`.
    #[inline]
    pub fn change(
        &self,
        written: usize,
        write: impl FnOnce(&mut Lazy) -> fusile::Result<()>,
    ) -> fusile::Result<()> {
        self.change_alone(written, write).and_then(|()| self.announce_change())
    }

    /// Has its [traced views](traced_view) follow it, and what it is one of.
    #[inline]
    pub fn announce_change(&self) -> fusile::Result<()> {
        if traced_view::is_any() { traced_view::carry_over(self, None) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn change_alone(
        &self,
        written: usize,
        write: impl FnOnce(&mut Lazy) -> fusile::Result<()>,
    ) -> fusile::Result<()> {
        let _writing = Writing::begin();
        let mut contents = self.enter();
        let lands_at_once = contents.begin_write(written)?;
        let result = write(contents.version());
        contents.end_write(lands_at_once, result)
    }

    /// The address of its memory on `device`, which from now on it shares, and the ticket for that. With `pins`,
    /// the memory stays there and shared for as long as the slot lives.
    pub fn lend(&self, device: Device, pins: bool) -> fusile::Result<(usize, Owner)> {
        // Signal handlers can run during this, since nothing is locked yet.
        self.pending().into_iter().try_for_each(|value| internal::evaluate(&[&value]))?;

        let _writing = Writing::begin();
        let mut contents = self.enter();
        if contents.sharing.is_none() {
            let loan = Loan::of(contents.version(), self.order.clone(), device)?;
            let sharing = Some(Box::new(Sharing { loan, borrower: None, pin: None }));
            *contents = Contents { version: None, sharing };
        }
        contents.close()?;
        let Sharing { loan, pin, .. } = contents.sharing.as_deref_mut().expect("it has been lent");
        if pins {
            *pin = Some(loan.ticket());
        }
        Ok((loan.span().start, loan.ticket()))
    }

    /// Ends its loan to a fused function. A view that outlives the function still shares the memory.
    pub fn give_back(&self) -> fusile::Result<()> {
        let _writing = Writing::begin();
        let mut contents = self.contents.lock();
        contents.close()?;
        contents.sharing.iter_mut().for_each(|sharing| sharing.borrower = None);
        Ok(())
    }

    /// Moves it to the CPU with all its views, so that NumPy can have aliases of them.
    pub fn bring_to_host(&self) -> fusile::Result<()> {
        let _writing = Writing::begin();
        match &mut *self.enter() {
            Contents { version: Some(value), sharing: None } => Ok(value.move_to(Device::Cpu)?),
            _ => Ok(()),
        }
    }

    /// Holds `placeholder` for a trace, and returns what is to be [put back](Self::put_back).
    pub fn set_aside(&self, placeholder: Lazy) -> Contents {
        std::mem::replace(
            &mut *self.enter(),
            Contents { version: Some(placeholder), sharing: None },
        )
    }

    pub fn put_back(&self, contents: Contents) {
        let traced = std::mem::replace(&mut *self.contents.lock(), contents);
        drop(traced);
    }

    /// Its version, if that has yet to be computed.
    pub fn pending(&self) -> Option<Lazy> {
        self.contents.lock().version.as_ref().filter(|value| !value.is_computed()).cloned()
    }

    /// The last version of a borrowed slot, which is about to be computed.
    pub fn aimed(&self) -> Option<Lazy> {
        let _writing = Writing::begin();
        let Contents { version: Some(value), sharing: Some(sharing) } = &mut *self.contents.lock()
        else {
            return None;
        };
        sharing.loan.aim(value);
        Some(value.clone())
    }
}

impl Contents {
    /// The loan of a slot that is exposed.
    fn loan(&self) -> &Loan {
        &self.sharing.as_ref().expect("it has a version or a loan").loan
    }

    /// Its version, while a write is under way or it is not exposed.
    #[inline]
    pub fn version(&mut self) -> &mut Lazy {
        self.version.as_mut().expect("it is not exposed")
    }

    /// What keeps its memory alive, if another library has that too and no fused function does.
    pub fn lender(&self) -> Option<&Owner> {
        self.sharing.as_ref().filter(|x| x.borrower.is_none()).map(|sharing| sharing.loan.owner())
    }

    /// Whether another library has its memory too.
    pub fn is_shared(&self) -> bool {
        self.sharing.is_some()
    }

    /// The device whose memory that is, if so.
    pub fn shared_on(&self) -> Option<Device> {
        self.sharing.as_ref().map(|sharing| sharing.loan.device())
    }

    /// The addresses of that memory, if so.
    pub fn shared_span(&self) -> Option<std::ops::Range<usize>> {
        self.sharing.as_ref().map(|sharing| sharing.loan.span())
    }

    /// Whether its memory may be written.
    pub fn is_writable(&self) -> bool {
        self.sharing.as_ref().is_none_or(|sharing| sharing.loan.writable_elements() > 0)
    }

    /// Whether a write to so many elements must land at once and touch no others.
    #[inline(always)]
    pub fn needs_exact_write(&self, written: usize) -> bool {
        let is_contested = |Sharing { borrower, loan, .. }: &Sharing| {
            borrower.is_some_and(|x| x.has_rivals) && written < loan.writable_elements()
        };
        self.version.is_none() || self.sharing.as_deref().is_some_and(is_contested)
    }

    /// Makes an exposed slot lazy again, if no other holder is left that could write.
    fn resume(&mut self) {
        let Some(sharing) = self.sharing.as_deref_mut().filter(|x| !x.loan.is_in_use()) else {
            return;
        };
        if let Some(Borrower { device, .. }) = sharing.borrower {
            self.version = sharing.loan.open_on(device).ok();
        } else if import::is_sole_holder(sharing.loan.owner()) {
            let loan = self.sharing.take().expect("it is shared").loan;
            // SAFETY: no ticket is out, and the memory is Fusile's own or an allocation that only it holds.
            let value = unsafe { loan.reclaim() };
            self.version = Some(value.adopted_by(internal::default_device().ok()));
        }
    }

    /// Lands its version in the shared memory, and leaves it exposed.
    fn close(&mut self) -> fusile::Result<()> {
        if let Contents { version: Some(value), sharing: Some(sharing) } = self {
            sharing.loan.close(value)?;
            self.version = None;
        }
        Ok(())
    }

    /// Gives it a version to write to, and returns whether the write must land at once.
    #[inline]
    pub fn begin_write(&mut self, written: usize) -> fusile::Result<bool> {
        if !self.needs_exact_write(written) {
            return Ok(false);
        }
        self.close()?;
        self.version = self.sharing.as_deref_mut().map(|sharing| sharing.loan.open());
        Ok(true)
    }

    #[inline]
    pub fn end_write(
        &mut self,
        lands_at_once: bool,
        result: fusile::Result<()>,
    ) -> fusile::Result<()> {
        if !lands_at_once {
            let isolated = self.version().isolate();
            return result.and(Ok(isolated?));
        }
        let landed = result.and_then(|()| self.close());
        self.version = None;
        landed
    }

    /// The element of `view` at `index`, if it has been computed on the CPU.
    #[inline]
    pub fn element(&self, view: &View, index: &[usize]) -> Option<Scalar> {
        match &self.version {
            Some(value) => value.element(view, index),
            None => self.loan().element(view, index),
        }
    }

    /// Sets that element and returns true, if it can simply be stored.
    ///
    /// # Safety
    /// The view is that of a writable array.
    #[inline]
    pub unsafe fn set_element(&mut self, view: &View, index: &[usize], element: Scalar) -> bool {
        if traced_view::is_any() {
            return false;
        }
        if self.version.is_some() && !self.needs_exact_write(1) {
            return self.version().set_element(view, index, element);
        }
        let sharing = self.sharing.as_deref_mut().expect("only shared memory needs that");
        if let Some(value) = &mut self.version {
            return sharing.loan.holds(value) && value.set_element(view, index, element);
        }
        // SAFETY: as the caller promises.
        unsafe { sharing.loan.set_element(view, index, element) }
    }
}

/// Whoever has a lock may be evaluating, and will want the interpreter back. So that is let go of
/// while waiting. No lock here guards a half-made state.
#[inline]
pub fn lock<T: Send>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    loop {
        match mutex.try_lock() {
            Ok(guard) => return guard,
            Err(std::sync::TryLockError::Poisoned(poisoned)) => {
                return PoisonError::into_inner(poisoned);
            }
            Err(std::sync::TryLockError::WouldBlock) => unlocked(|| drop(mutex.lock())),
        }
    }
}
