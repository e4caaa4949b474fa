//! Reductions and scans. None divides by an element, so zeros are no special case.

use super::site::Site;
use crate::reduce::accumulator;
use crate::{Array, where_};
use fusile_ir::Reduction::{self, *};
use fusile_ir::{AxisSet, Shape};

/// The derivative of the reduction at `site` with respect to each element, unless that is 1.
fn weights(op: Reduction, axes: AxisSet, site: &Site) -> Option<Array> {
    let (x, y) = (|| site.operand(0), || site.result(0).unreduced(axes, site.operand_type(0).1));
    match op {
        Sum | SumInTurn => None,
        // Those that tie share it equally.
        Min | Max => {
            let hits = x().equal(y()).astype(accumulator(x().dtype().real()));
            let shares = 1.0 / hits.summed(axes);
            Some(hits.scaled(&shares.unreduced(axes, hits.shape())).astype(x().dtype().real()))
        }
        LogSumExp => Some((x() - y()).exp()),
        Prod | ScaledProd => Some(products_of_the_others(x(), axes)),
        ArgMin | ArgMax => unreachable!("a position is never active"),
    }
}

/// For each element, the product of the others along `axes`.
pub fn products_of_the_others(x: &Array, axes: AxisSet) -> Array {
    let (folded, last): (Shape, Shape) = axes.iter().zip(x.ndim() - axes.iter().count()..).unzip();
    let moved = x.move_axes(&folded[..], &last[..]);
    let lines = moved.reshape([-1, folded.iter().map(|&axis| x.shape()[axis] as isize).product()]);
    let before = |lines: Array| Array::whole(lines.shifted(1, 1, 1.0).value().scan(Prod, 1));
    let products = before(lines.clone()) * before(lines.flip(1)).flip(1);
    products.reshape(moved.shape()).move_axes(&last[..], &folded[..])
}

pub fn push_reduction(op: Reduction, axes: AxisSet, site: &Site, tangent: Array) -> Array {
    weights(op, axes, site).map_or(tangent.clone(), |weights| tangent.scaled(&weights)).summed(axes)
}

pub fn pull_reduction(op: Reduction, axes: AxisSet, site: &Site, cotangent: Array) -> Array {
    let spread = cotangent.unreduced(axes, site.operand_type(0).1);
    weights(op, axes, site).map_or(spread.clone(), |weights| spread.scaled(&weights))
}

/// Each element of a scan's tangent is a multiple of the one before, plus a term of its own.
pub fn push_scan(op: Reduction, axis: usize, site: &Site, tangent: Array) -> Array {
    let (x, y) = (|| site.operand(0), || site.result(0));
    let (mut kept, mut sum) = match op {
        Sum | SumInTurn => return Array::whole(tangent.value().scan(Sum, axis)),
        Prod | ScaledProd => (x().clone(), tangent.scaled(&y().shifted(axis, 1, 1.0))),
        // Of those that tie, the first has it.
        Min | Max => {
            let stays = y().equal(y().shifted(axis, 1, f64::NAN));
            (stays.astype(tangent.dtype()), where_(stays, 0.0, tangent))
        }
        LogSumExp => (
            (y().shifted(axis, 1, f64::NEG_INFINITY) - y()).exp(),
            tangent.scaled(&(x() - y()).exp()),
        ),
        ArgMin | ArgMax => unreachable!("a position is never active"),
    };
    let len = sum.shape()[axis];
    for distance in (0..).map(|round| 1 << round).take_while(|&distance| distance < len) {
        sum = &sum + sum.shifted(axis, distance, 0.0).scaled(&kept);
        kept = kept.shifted(axis, distance, 0.0).scaled(&kept);
    }
    sum
}

pub fn pull_running_sum(axis: usize, cotangent: Array) -> Array {
    Array::whole(cotangent.flip(axis as isize).value().scan(Sum, axis)).flip(axis as isize)
}
