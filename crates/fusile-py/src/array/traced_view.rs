//! `a[i]` for a traced integer: a view whose place is data.
//!
//! No lens describes it, so it has a slot of its own. For as long as its trace lasts, a write to either slot is
//! carried over to the other.

use super::{Access, Array, Shared, Slot};
use fusile::Subscript;
use fusile::internal::{self, Lens, Write};
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

struct TracedView {
    /// The depth of its [`Scope`].
    depth: usize,
    source: Shared<Slot>,
    lens: Lens,
    key: Vec<Subscript>,
    own: Shared<Slot>,
}

thread_local! {
    static VIEWS: RefCell<(usize, Vec<Rc<TracedView>>)> = const { RefCell::new((0, Vec::new())) };
}

/// How many there are in all threads.
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// Whether a write may have to be carried over, and so can take no short cut.
#[inline(always)]
pub fn is_any() -> bool {
    COUNT.load(Relaxed) > 0
}

impl Drop for TracedView {
    fn drop(&mut self) {
        COUNT.fetch_sub(1, Relaxed);
    }
}

/// One call of a traced function. The views that it makes end with it.
pub struct Scope(());

impl Scope {
    pub fn begin() -> Scope {
        VIEWS.with_borrow_mut(|(depth, _)| *depth += 1);
        Scope(())
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        VIEWS.with_borrow_mut(|(depth, views)| {
            views.retain(|view| view.depth < *depth);
            *depth -= 1;
        });
    }
}

impl Array {
    /// What `key` selects, in which every array is a traced integer.
    pub fn traced_view(&self, key: Vec<Subscript>, selected: fusile::Array) -> Array {
        let view = Array::row_major(selected);
        let (source, lens, own) = (self.slot.clone(), self.lens.clone(), view.slot.clone());
        COUNT.fetch_add(1, Relaxed);
        VIEWS.with_borrow_mut(|(depth, views)| {
            views.retain(|view| view.own.holders() > 1);
            views.push(TracedView { depth: *depth, source, lens, key, own }.into());
        });
        if self.access == Access::Writable { view } else { view.read_only() }
    }
}

/// Carries a write to the `changed` slot over to its views and to what it is a view of, but not back to `origin`.
pub(super) fn carry_over(changed: &Slot, origin: Option<&Slot>) -> fusile::Result<()> {
    let views = VIEWS.with_borrow_mut(|(_, views)| {
        views.retain(|view| view.own.holders() > 1);
        views.clone()
    });
    let is = |slot: &Slot, other: &Slot| std::ptr::eq(slot, other);
    for TracedView { source, lens, key, own, .. } in views.iter().map(|view| &**view) {
        let next = if is(own, changed) { source } else { own };
        if !(is(own, changed) || is(source, changed)) || origin.is_some_and(|x| is(x, next)) {
            continue;
        }
        if is(own, changed) {
            let value = own.read();
            let value = internal::assemble(value.clone(), Lens::whole(&value));
            let write = Write::set(lens, key, &value.into())?;
            source.change_alone(0, |base| write.to(base))?;
        } else {
            let selected = internal::assemble(source.read(), lens.clone()).try_get(key.clone())?;
            *own.enter().version() = internal::disassemble(selected.copy()).0;
        }
        carry_over(next, Some(changed))?;
    }
    Ok(())
}
