//! Checks each request for a view that moves elements, and composes it onto a [`Lens`].

use super::Lens;
use crate::arguments::{distinct_axes, resolve_axis};
use crate::shape::{broadcasts_to, check_rank, shape_from};
use crate::{Axes, Integers, Result};
use fusile_ir::{AxisSet, Shape, View, element_count};

impl Lens {
    pub(crate) fn map(mut self, change: impl FnOnce(View) -> View) -> Lens {
        self.view = change(self.view);
        self
    }

    fn rank(&self) -> usize {
        self.shape().len()
    }

    /// Reverses the order of the axes.
    pub fn t(self) -> Lens {
        let axes: Shape = (0..self.rank()).rev().collect();
        self.map(|view| view.permute(&axes))
    }

    /// Reorders the axes.
    pub fn permute_dims(self, axes: impl Integers) -> Result<Lens> {
        let (axes, shape) = (axes.list(), self.shape());
        if axes.len() != shape.len() {
            fail!(Shape, "permute_dims: {axes:?} must name each axis of {shape:?} once");
        }
        let axes = distinct_axes("permute_dims", &axes, self.rank())?;
        Ok(self.map(|view| view.permute(&axes)))
    }

    /// Exchanges two axes.
    pub fn swap_axes(self, first: isize, second: isize) -> Result<Lens> {
        let resolve = |axis| resolve_axis("swap_axes", axis, self.rank());
        let mut axes: Shape = (0..self.rank()).collect();
        axes.swap(resolve(first)?, resolve(second)?);
        Ok(self.map(|view| view.permute(&axes)))
    }

    /// Moves some axes, leaving the others in order.
    pub fn move_axes(self, from: impl Integers, to: impl Integers) -> Result<Lens> {
        let from = distinct_axes("move_axes", &from.list(), self.rank())?;
        let to = distinct_axes("move_axes", &to.list(), self.rank())?;
        if from.len() != to.len() {
            fail!(Value, "move_axes: the axes {from:?} need one place each, not {to:?}");
        }
        let mut others = (0..self.rank()).filter(|axis| !from.contains(axis));
        let moved_to = |place| to.iter().position(|&axis| axis == place).map(|k| from[k]);
        let axes: Shape = (0..self.rank())
            .filter_map(|place| moved_to(place).or_else(|| others.next()))
            .collect();
        Ok(self.map(|view| view.permute(&axes)))
    }

    /// Exchanges the last two axes.
    pub fn matrix_transpose(self) -> Result<Lens> {
        self.transpose_matrices("matrix_transpose")
    }

    /// Exchanges the last two axes, and conjugates.
    pub fn adjoint(self) -> Result<Lens> {
        self.conj().transpose_matrices("adjoint")
    }

    fn transpose_matrices(self, operation: &str) -> Result<Lens> {
        self.require_matrices(operation)?;
        self.swap_axes(-2, -1)
    }

    fn require_matrices(&self, operation: &str) -> Result<()> {
        if self.rank() < 2 {
            fail!(
                Shape,
                "{operation}: needs at least two axes, but the shape is {:?}",
                self.shape()
            );
        }
        Ok(())
    }

    /// Reverses the elements along `axes`.
    pub fn flip(self, axes: impl Into<Axes>) -> Result<Lens> {
        let axes = axes.into().resolve("flip", self.rank())?;
        Ok(self.map(|view| axes.iter().fold(view, View::flip)))
    }

    /// Inserts axes of extent 1, at these positions in the result.
    pub fn expand_dims(self, axes: impl Integers) -> Result<Lens> {
        let axes = axes.list();
        let rank = self.rank() + axes.len();
        check_rank("expand_dims", rank)?;
        let axes = distinct_axes("expand_dims", &axes, rank)?.into_iter().collect();
        Ok(self.insert_axes(axes))
    }

    pub(crate) fn insert_axes(self, axes: AxisSet) -> Lens {
        self.map(|view| axes.iter().fold(view, View::insert_axis))
    }

    /// Removes axes of extent 1.
    pub fn squeeze(self, axes: impl Into<Axes>) -> Result<Lens> {
        let (axes, shape) = (axes.into(), self.shape());
        let axes = match axes.listed {
            Some(_) => axes.resolve("squeeze", shape.len())?,
            None => (0..shape.len()).filter(|&axis| shape[axis] == 1).collect(),
        };
        if let Some(axis) = axes.iter().find(|&axis| shape[axis] != 1) {
            fail!(Shape, "squeeze: axis {axis} of {shape:?} does not have extent 1");
        }
        Ok(self.map(|view| axes.iter().rev().fold(view, |view, axis| view.index(axis, 0))))
    }

    /// Regroups the elements, in row-major order. One extent may be -1.
    pub fn reshape(self, shape: impl Integers) -> Result<Lens> {
        let (asked, present) = (shape.list(), self.shape());
        let count = element_count(present);
        let mut extents = asked.clone();
        let unknown = extents.iter().position(|&extent| extent == -1);
        if let Some(axis) = unknown {
            extents[axis] = 1;
        }
        if extents.contains(&-1) {
            fail!(Shape, "reshape: only one extent of {asked:?} can be -1");
        }
        let mut shape = shape_from("reshape", &extents)?;
        let fits = match (unknown, element_count(&shape)) {
            (None, known) => known == count,
            (Some(_), 0) => false,
            (Some(axis), known) => {
                shape[axis] = count / known;
                count.is_multiple_of(known)
            }
        };
        if !fits {
            fail!(
                Shape,
                "reshape: cannot arrange the {count} elements of {present:?} as {asked:?}"
            );
        }
        Ok(self.map(|view| view.reshape(&shape)))
    }

    /// Repeats the elements to fill `shape`.
    pub fn broadcast_to(mut self, shape: impl Integers) -> Result<Lens> {
        let (shape, present) = (shape_from("broadcast_to", &shape.list())?, self.shape());
        if !broadcasts_to(present, &shape) {
            fail!(
                Shape,
                "broadcast_to: cannot broadcast {present:?} to {shape:?}. \
                 Counting from the last axis, each extent must be 1 or stay as it is."
            );
        }
        self.broadcast |= element_count(present) < element_count(&shape);
        Ok(self.map(|view| view.broadcast(&shape)))
    }

    /// Replaces two axes by their diagonal, which comes last.
    pub fn diagonal(self, offset: isize, rows: isize, columns: isize) -> Result<Lens> {
        self.require_matrices("diagonal")?;
        let axes = distinct_axes("diagonal", &[rows, columns], self.rank())?;
        Ok(self.map(|view| view.diagonal(axes[0], axes[1], offset)))
    }
}
