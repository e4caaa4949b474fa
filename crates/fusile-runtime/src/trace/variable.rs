//! Values that change behind a function's back, as a field's do.
//!
//! A function's trace makes a parameter of each that is read, and a result of each that is written. Meanwhile only
//! that trace sees the writes.

use crate::record::Lazy;
use crate::{Error, lock};
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

/// A value that can be replaced. Its clones share it.
#[derive(Clone)]
pub struct Variable(Arc<Shared>);

pub(super) struct Shared {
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

/// What an open trace does with variables.
pub(super) enum Scope {
    /// It makes parameters and results of them.
    Function(Vec<Binding>),
    /// It may set only its own.
    Body,
    /// It leaves them to the scopes around it, but notes what each that it sets had before.
    Derivative(Vec<(Weak<Shared>, Lazy)>),
}

thread_local! {
    /// Each with a number that is its own.
    static SCOPES: RefCell<Vec<(u64, Scope)>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn open_scope(scope: Scope) {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    SCOPES.with_borrow_mut(|scopes| scopes.push((NEXT.fetch_add(1, Relaxed), scope)));
}

pub(super) fn bindings() -> Vec<Binding> {
    SCOPES.with_borrow(|scopes| match scopes.last() {
        Some((_, Scope::Function(bindings))) => bindings.clone(),
        _ => Vec::new(),
    })
}

/// The variables that the innermost scope has set, if it is a derivative's, and what they had before.
fn overwritten() -> Vec<(Variable, Lazy)> {
    SCOPES.with_borrow(|scopes| match scopes.last() {
        Some((_, Scope::Derivative(noted))) => noted
            .iter()
            .filter_map(|(x, old)| Some((Variable(x.upgrade()?), old.clone())))
            .collect(),
        _ => Vec::new(),
    })
}

/// Those variables, and what they have now.
pub(super) fn changes() -> Vec<(Variable, Lazy)> {
    overwritten().into_iter().map(|(variable, _)| (variable.clone(), variable.get())).collect()
}

pub(super) fn close_scope() {
    for (variable, old) in overwritten() {
        variable.update(|value| *value = old).expect("it has been set from this scope");
    }
    drop(SCOPES.with_borrow_mut(Vec::pop));
}

/// A number for this thread's innermost open trace, which no other has.
pub fn innermost_trace() -> Option<u64> {
    SCOPES.with_borrow(|scopes| Some(scopes.last()?.0))
}

/// The number of the innermost scope that is no derivative's, and whether it is a function's.
fn innermost() -> Option<(u64, bool)> {
    SCOPES.with_borrow(|scopes| {
        let (id, scope) = scopes.iter().rfind(|x| !matches!(x.1, Scope::Derivative(_)))?;
        Some((*id, matches!(scope, Scope::Function(_))))
    })
}

impl PartialEq for Variable {
    fn eq(&self, other: &Variable) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Variable {
    /// One that starts as `value`.
    pub fn new(value: Lazy) -> Variable {
        let birthplace = innermost().map(|scope| scope.0);
        let variable = Variable(Arc::new(Shared { value: value.into(), birthplace }));
        variable.note_change();
        variable
    }

    /// What it holds now.
    pub fn get(&self) -> Lazy {
        let bound = self.bound(|x| x.written.as_ref().unwrap_or(&x.placeholder).clone());
        bound.unwrap_or_else(|| lock(&self.0.value).clone())
    }

    /// Has `write` change what it holds. The body of a loop or a branch cannot, unless it made the variable.
    pub fn update<T>(&self, write: impl FnOnce(&mut Lazy) -> T) -> Result<T, Error> {
        let Some((_, is_function)) = innermost().filter(|scope| Some(scope.0) != self.0.birthplace)
        else {
            self.note_change();
            return Ok(write(&mut lock(&self.0.value)));
        };
        if !is_function {
            let cure = "the function of a loop, a branch or vmap sets a field or a variable from outside it. \
                        Carry its values instead, or loop in an ordinary function under jit.";
            return Err(Error::Trace(cure.into()));
        }
        self.note_change();
        let mut value = self.get();
        let result = write(&mut value);
        self.bound(|binding| binding.written = Some(value));
        Ok(result)
    }

    /// Has the innermost scope note its value, if that is a derivative's and has not yet.
    fn note_change(&self) {
        let is_new = SCOPES.with_borrow_mut(|scopes| {
            let Some((_, Scope::Derivative(noted))) = scopes.last_mut() else { return false };
            noted.retain(|x| x.0.strong_count() > 0);
            noted.iter().all(|x| x.0.as_ptr() != Arc::as_ptr(&self.0))
        });
        if let Some(old) = is_new.then(|| self.get()) {
            SCOPES.with_borrow_mut(|scopes| {
                if let Some((_, Scope::Derivative(noted))) = scopes.last_mut() {
                    noted.push((Arc::downgrade(&self.0), old));
                }
            });
        }
    }

    /// What `use_it` makes of its binding, if a function is being traced that did not make it.
    fn bound<T>(&self, use_it: impl FnOnce(&mut Binding) -> T) -> Option<T> {
        SCOPES.with_borrow_mut(|scopes| {
            if scopes.iter().any(|scope| Some(scope.0) == self.0.birthplace) {
                return None;
            }
            let (_, Scope::Function(bindings)) = scopes.first_mut()? else { return None };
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
