//! Gathers and scatters, which are each other's transposes, and sorts.

use super::arrays::{filled, or_zeros};
use super::cotangent::Cotangent;
use super::site::{Site, Tangents};
use crate::indexing::write::scatter;
use crate::reduce::accumulator;
use crate::{Array, DType, where_};
use fusile_ir::program::Combine;
use fusile_ir::{AxisSet, Pick, Routine, Shape, element_count};
use fusile_runtime::Lazy;

/// Adds the `cotangent` of a gather's result to that of its `source`. Whole rows go together where they can.
pub fn pull_gather(picks: &[Pick], site: &Site, cotangent: Array, source: &mut Cotangent) {
    let (extents, shape) = (site.operand_type(0).1, site.result_type(0).1);
    let varying: Vec<AxisSet> = (1..site.operands.len()).map(|at| site.varying_axes(at)).collect();
    let is_of_a_row = |&(&pick, axis): &(&Pick, usize)| {
        pick == Pick::Along(axis as u8)
            && !varying.iter().any(|axes| axes.contains(axis))
            && picks.iter().filter(|&&other| other == pick).count() == 1
    };
    let row = picks.iter().rev().zip((0..shape.len()).rev()).take_while(is_of_a_row).count();
    let (axes, outer) = (picks.len() - row, &shape[..shape.len() - row]);

    let (mut indices, mut number) = (1..site.operands.len(), Array::scalar(0i64));
    for (pick, &extent) in picks[..axes].iter().zip(extents) {
        let position = match *pick {
            Pick::Along(axis) => {
                let others = (0..outer.len()).filter(|&other| other != usize::from(axis)).collect();
                Array::whole(Lazy::iota(extent)).unreduced(others, outer)
            }
            Pick::Indexed => {
                let all = site.operand(indices.next().expect("each has an operand"));
                let each = all.viewed(|view| {
                    (outer.len()..all.ndim()).rev().fold(view, |x, axis| x.index(axis, 0))
                });
                // A gather may look out of range at what it will not use, but a scatter may not.
                counted_from_the_start(&each, extent).maximum(0).minimum(extent - 1)
            }
        };
        number = number * extent + position;
    }
    source.add_rows(extents, axes, number.broadcast_to(outer), cotangent);
}

fn counted_from_the_start(indices: &Array, extent: usize) -> Array {
    where_(indices.less(0), indices + extent, indices)
}

/// The rows of a scatter's target.
struct Rows {
    axes: usize,
    count: usize,
    width: usize,
    /// A vector.
    indices: Array,
}

impl Rows {
    fn of(axes: u8, site: &Site) -> Rows {
        let (leading, row) = site.operand_type(0).1.split_at(axes.into());
        let indices = site.operand(1).reshape([-1]);
        Rows {
            axes: axes.into(),
            count: element_count(leading),
            width: element_count(row),
            indices,
        }
    }

    /// A matrix, with the row of `target` for each index.
    fn read(&self, target: &Array) -> Array {
        let (rows, shape) =
            (target.reshape([self.count, self.width]), [self.indices.len(), self.width]);
        let indices = self.indices.expand_dims(1).broadcast_to(shape).value();
        Array::whole(rows.value().gather(&[Pick::Indexed, Pick::Along(1)], &[&indices], &shape))
    }

    /// The same matrix, of a scatter's `values`.
    fn of_values(&self, values: &Array) -> Array {
        values
            .reshape([values.len() / self.width, self.width])
            .broadcast_to([self.indices.len(), self.width])
    }

    fn written(&self, target: &Array, values: &Array, combine: Option<Combine>) -> Array {
        Array::whole(scatter(&target.value(), self.axes, &self.indices, &values.value(), combine))
    }

    /// Whether each index is the last to name its row.
    fn winners(&self) -> Array {
        let (turns, blank) =
            (Lazy::iota(self.indices.len()), Array::zeros(self.count, DType::Int64));
        let last = scatter(&blank.value(), 1, &self.indices, &turns, None);
        Array::whole(last.gather(&[Pick::Indexed], &[&self.indices.value()], turns.shape()))
            .equal(Array::whole(turns))
    }
}

/// The cotangents of a scatter that replaces rows, or if it `adds` of one that does that.
pub fn pull_scatter(axes: u8, adds: bool, site: &Site, cotangent: Array) -> Tangents {
    let (rows, (dtype, shape)) = (Rows::of(axes, site), site.operand_type(2));
    let of_values = site.is_active[2].then(|| {
        let mut each = rows.read(&cotangent);
        if !adds && rows.indices.len() > 1 {
            each = where_(rows.winners().expand_dims(1), each, 0.0);
        }
        let is_for_all = element_count(shape) < each.len();
        each.summed(AxisSet::leading(is_for_all.into())).reshape(shape)
    });
    let zeros = filled(0.0, (dtype, &site.operand_type(0).1[rows.axes..]));
    let of_target = site.is_active[0]
        .then(|| if adds { cotangent } else { rows.written(&cotangent, &zeros, None) });
    vec![of_target, None, of_values]
}

/// The tangent of a scatter that keeps extremes. Those that tie share it equally.
pub fn push_extremes(axes: u8, site: &Site, tangents: Tangents) -> Array {
    let (rows, result) = (Rows::of(axes, site), site.result(0));
    let [of_target, of_values] =
        [0, 2].map(|at| or_zeros(tangents[at].clone(), site.operand_type(at)));
    let (stays, wins) =
        (site.operand(0).equal(result), rows.of_values(site.operand(2)).equal(rows.read(result)));
    let sum = |old: Array, new: Array| rows.written(&old, &new, Some(Combine::Add));
    let wide = accumulator(result.dtype());
    let ties = sum(stays.astype(wide), wins.astype(wide));
    sum(where_(stays, of_target, 0.0), where_(wins, rows.of_values(&of_values), 0.0))
        .scaled(&(1.0 / ties))
}

/// The tangent of a sort. Equal elements keep their order.
pub fn push_sort(descending: bool, rows: &Array, tangent: &Array) -> Array {
    let order =
        Lazy::call(Routine::ArgSort { descending }, DType::Int64, rows.shape(), &[&rows.value()]);
    let picks: Vec<Pick> =
        (0..rows.ndim() as u8 - 1).map(Pick::Along).chain([Pick::Indexed]).collect();
    Array::whole(tangent.value().gather(&picks, &[&order], &Shape::from_slice(rows.shape())))
}
