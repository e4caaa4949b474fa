//! Values that change behind a function's back, as a field's do.
//!
//! A function's trace makes a parameter of each that is read, and a result of each that is written. Meanwhile only
//! that trace sees the writes.

use crate::record::{Lazy, OPEN_TRACES};
use crate::{Error, lock};
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// A value that can be replaced. Its clones share it.
#[derive(Clone)]
pub struct Variable(Arc<Shared>);

struct Shared {
    value: Mutex<Lazy>,
    /// The trace that it was made in, to which it is local.
    birthplace: Option<u64>,
}

/// A variable as a trace has it.
#[derive(Clone)]
pub(super) struct Binding {
    pub variable: Variable,
    pub placeholder: Lazy,
    /// What was last written to it.
    pub written: Option<Lazy>,
}

/// An open trace. Only a whole function's has bindings, and not a loop's body.
struct Scope {
    id: u64,
    bindings: Option<Vec<Binding>>,
}

thread_local! {
    static SCOPES: RefCell<Vec<Scope>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn open_scope(is_function: bool) {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let scope = Scope { id: NEXT.fetch_add(1, Relaxed), bindings: is_function.then(Vec::new) };
    SCOPES.with_borrow_mut(|scopes| scopes.push(scope));
}

pub(super) fn bindings() -> Vec<Binding> {
    SCOPES.with_borrow(|scopes| scopes.last().and_then(|x| x.bindings.clone()).unwrap_or_default())
}

pub(super) fn close_scope() {
    drop(SCOPES.with_borrow_mut(Vec::pop));
}

fn innermost() -> Option<u64> {
    SCOPES.with_borrow(|scopes| scopes.last().map(|scope| scope.id))
}

impl PartialEq for Variable {
    fn eq(&self, other: &Variable) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Variable {
    /// One that starts as `value`.
    pub fn new(value: Lazy) -> Variable {
        Variable(Arc::new(Shared { value: value.into(), birthplace: innermost() }))
    }

    /// What it holds now.
    pub fn get(&self) -> Lazy {
        let bound = self.bound(|x| x.written.as_ref().unwrap_or(&x.placeholder).clone());
        bound.unwrap_or_else(|| lock(&self.0.value).clone())
    }

    /// Has `write` change what it holds. The body of a loop or a branch cannot, unless it made the variable.
    pub fn update<T>(&self, write: impl FnOnce(&mut Lazy) -> T) -> Result<T, Error> {
        if innermost().is_none_or(|trace| Some(trace) == self.0.birthplace) {
            return Ok(write(&mut lock(&self.0.value)));
        }
        if OPEN_TRACES.get() > 1 || self.bound(|_| ()).is_none() {
            let cure = "the function of a loop, a branch or vmap sets a field or a variable from outside it. \
                        Carry its values instead, or loop in an ordinary function under jit.";
            return Err(Error::Trace(cure.into()));
        }
        let mut value = self.get();
        let result = write(&mut value);
        self.bound(|binding| binding.written = Some(value));
        Ok(result)
    }

    /// What `use_it` makes of its binding, if a function is being traced that did not make it.
    fn bound<T>(&self, use_it: impl FnOnce(&mut Binding) -> T) -> Option<T> {
        SCOPES.with_borrow_mut(|scopes| {
            if scopes.iter().any(|scope| Some(scope.id) == self.0.birthplace) {
                return None;
            }
            let bindings = scopes.first_mut()?.bindings.as_mut()?;
            let at = bindings.iter().position(|x| x.variable == *self).unwrap_or_else(|| {
                let value = lock(&self.0.value);
                let placeholder = Lazy::placeholder(value.dtype(), value.shape(), value.0.home);
                bindings.push(Binding { variable: self.clone(), placeholder, written: None });
                bindings.len() - 1
            });
            Some(use_it(&mut bindings[at]))
        })
    }
}
