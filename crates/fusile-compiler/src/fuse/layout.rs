//! Chooses the order of each node's axes in memory, which is also the order of its kernel's loops.
//!
//! A result follows whichever layout most of the data behind it has, so `2 * a.T` reads and writes
//! in sequence, and of `a.T + b.T + c` only `c` needs transposing.

use crate::size::Sizes;
use fusile_ir::AxisOrder;
use fusile_ir::graph::Map;

/// How the data behind a node lies in memory.
#[derive(Clone, Debug)]
pub struct Layout {
    /// Roughly the stride of each axis, or 0 where the data does not depend on it.
    pub strides: Vec<f64>,
    /// Roughly how many elements lie that way.
    pub weight: f64,
}

impl Layout {
    /// The layout of a node that reads no memory.
    pub fn none(rank: usize) -> Layout {
        Layout { strides: vec![0.0; rank], weight: 0.0 }
    }

    pub fn dense(extents: &[f64], order: &AxisOrder) -> Layout {
        let mut layout = Layout { weight: 1.0, ..Layout::none(extents.len()) };
        for axis in order.iter().rev().filter(|&axis| extents[axis] > 1.0) {
            layout.strides[axis] = layout.weight;
            layout.weight *= extents[axis];
        }
        layout
    }

    pub fn through(&self, map: &Map, sizes: &Sizes) -> Layout {
        let mut layout = Layout::none(map.shape.len());
        let mut source = self.strides.as_slice();
        for coordinate in &map.coordinates {
            let covered =
                source.split_off(..coordinate.span).expect("coordinates cover the source");
            let unit = covered.iter().rfind(|&&stride| stride > 0.0).unwrap_or(&0.0);
            for &(axis, step) in &coordinate.steps {
                layout.strides[axis] += unit * sizes.estimate(sizes.param(step));
            }
        }
        let moving = map.shape.iter().zip(&layout.strides).filter(|(_, stride)| **stride > 0.0);
        let reach: f64 = moving.map(|(&extent, _)| sizes.estimate(sizes.param(extent))).product();
        Layout { weight: self.weight.min(reach), ..layout }
    }

    /// The layout that most of the data in `candidates` has. A tie goes to row-major order.
    pub fn vote<'a>(rank: usize, candidates: impl Iterator<Item = &'a Layout>) -> Layout {
        let mut tallies: Vec<(AxisOrder, f64, &Layout)> = Vec::new();
        for layout in candidates.filter(|layout| layout.strides.len() == rank) {
            let order = layout.order();
            match tallies.iter_mut().find(|tally| tally.0 == order) {
                Some((_, votes, leader)) => {
                    *votes += layout.weight;
                    *leader = if layout.weight > leader.weight { layout } else { leader };
                }
                None => tallies.push((order, layout.weight, layout)),
            }
        }
        let row_major = AxisOrder::row_major(rank);
        let winner = tallies
            .iter()
            .max_by(|a, b| a.1.total_cmp(&b.1).then((a.0 == row_major).cmp(&(b.0 == row_major))));
        winner.map_or(Layout::none(rank), |(_, votes, leader)| Layout {
            weight: *votes,
            ..(*leader).clone()
        })
    }

    /// The axes from the largest stride down. Those with none keep their places.
    pub fn order(&self) -> AxisOrder {
        let axes = 0..self.strides.len();
        let mut moving: Vec<usize> =
            axes.clone().filter(|&axis| self.strides[axis] > 0.0).collect();
        moving.sort_by(|&a, &b| self.strides[b].total_cmp(&self.strides[a]));
        let mut moving = moving.into_iter();
        axes.filter_map(|axis| if self.strides[axis] > 0.0 { moving.next() } else { Some(axis) })
            .collect()
    }
}
