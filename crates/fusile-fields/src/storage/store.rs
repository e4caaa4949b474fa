//! What a stored field holds, and whether that is up to date.
//!
//! Storage holds an immutable array, and a write replaces it. So nothing can read a half-written
//! field, and Fusile decides when the old array's memory can be reused. A computed field
//! remembers the version of each stored field behind it, and so knows when it is up to date.

use crate::boundary::Walls;
use crate::lower::Copies;
use crate::shore::Shores;
use crate::{Field, Grid};
use fusile::internal::trace::innermost_trace;
use fusile::{Array, Result, Variable, Version};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) struct Store {
    pub name: Option<String>,
    pub walls: Walls,
    pub shores: Shores,
    pub(super) storage: Storage,
    pub copies: Copies,
    /// If it is computed, the values of every field that can be set and that it depends on.
    pub(super) inputs: Option<Vec<Variable>>,
}

#[derive(Clone, Default)]
pub(crate) struct Storage {
    /// The values of the field that it was made for, if that can be set.
    pub(super) variable: Option<Variable>,
    /// On a split grid, something that every write replaces. The values may stay as they are on some ranks, but all
    /// must see the same things as stale.
    pub(super) revision: Option<Variable>,
    /// What was last computed in it.
    computed: Arc<Mutex<Option<(Stamp, Array)>>>,
}

/// What some values were made for and from: a field, and the version of each of its inputs.
#[derive(PartialEq)]
pub(crate) struct Stamp {
    field: u64,
    versions: Vec<Version>,
    /// What ranks exchange in a trace means nothing outside it.
    trace: Option<u64>,
}

impl Stamp {
    fn of(field: &Field, arrays: impl Iterator<Item = Array>) -> Stamp {
        let trace = innermost_trace().filter(|_| field.grid().is_split());
        Stamp { field: field.0.id, versions: arrays.map(|array| array.version()).collect(), trace }
    }
}

impl Storage {
    pub(super) fn settable(grid: &Grid, values: &Array) -> Storage {
        let revision = grid.is_split().then(|| Variable::new(&Array::scalar(false)));
        Storage { variable: Some(Variable::new(values)), revision, ..Storage::default() }
    }

    fn revise(&self) -> Result<()> {
        self.revision.iter().try_for_each(|revision| revision.set(&Array::scalar(false)))
    }

    fn computed(&self) -> MutexGuard<'_, Option<(Stamp, Array)>> {
        self.computed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store {
    pub fn is_computed(&self) -> bool {
        self.inputs.is_some()
    }

    /// What holds its values, if it can be set.
    pub(super) fn variable(&self) -> Option<&Variable> {
        self.storage.variable.as_ref().filter(|_| !self.is_computed())
    }

    pub fn held(&self) -> Option<Array> {
        let computed = || Some(self.storage.computed().as_ref()?.1.clone());
        self.storage.variable.as_ref().map(Variable::get).or_else(computed)
    }

    /// The values of `field`, whose store this is, or else the stamp to compute them under.
    pub fn current(&self, field: &Field) -> Result<Array, Stamp> {
        let shared = self.storage.variable.as_ref().map(Variable::get);
        let Some(inputs) = &self.inputs else { return Ok(shared.expect("it can be set")) };
        let stamp = Stamp::of(field, inputs.iter().map(Variable::get));
        match &*self.storage.computed() {
            Some((known, values))
                if *known == stamp && shared.is_none_or(|x| x.version() == values.version()) =>
            {
                Ok(values.clone())
            }
            _ => Err(stamp),
        }
    }

    /// The stamp of what `field` holds, given this rank's `values`.
    pub fn stamp(&self, field: &Field, values: &Array) -> Stamp {
        Stamp::of(field, self.storage.revision.iter().map(Variable::get).chain([values.clone()]))
    }

    pub fn keep_computed(&self, values: &Array, stamp: Stamp) -> Result<()> {
        self.replace(values)?;
        *self.storage.computed() = Some((stamp, values.clone()));
        Ok(())
    }

    /// Has it hold `values`, which are this rank's part.
    pub fn replace(&self, values: &Array) -> Result<()> {
        self.forget()?;
        self.storage.variable.iter().try_for_each(|variable| variable.set(values))
    }

    /// Drops what followed from its values, which are about to change.
    pub(super) fn forget(&self) -> Result<()> {
        *self.storage.computed() = None;
        self.copies.clear();
        self.storage.revise()
    }
}
