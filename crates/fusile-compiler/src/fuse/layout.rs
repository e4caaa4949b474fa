//! Chooses the order of each node's axes in memory, which is also the order of its kernel's loops.
//!
//! A result follows whichever layout most of the data behind it has, so `2 * a.T` reads and writes
//! in sequence, and of `a.T + b.T + c` only `c` needs transposing.

use crate::size::Sizes;
use fusile_ir::AxisOrder;
use fusile_ir::graph::Map;

/// How the data behind a node lies in memory.
#[derive(Clone, Debug)]
pub struct Grain {
    /// Roughly the stride of each axis, or 0 where the data does not depend on it.
    pub strides: Vec<f64>,
    /// Roughly how many elements lie that way.
    pub weight: f64,
}

impl Grain {
    /// Of a node that reads no memory.
    pub fn none(rank: usize) -> Grain {
        Grain { strides: vec![0.0; rank], weight: 0.0 }
    }

    pub fn dense(extents: &[f64], order: &AxisOrder) -> Grain {
        let mut grain = Grain { weight: 1.0, ..Grain::none(extents.len()) };
        for axis in order.iter().rev().filter(|&axis| extents[axis] > 1.0) {
            grain.strides[axis] = grain.weight;
            grain.weight *= extents[axis];
        }
        grain
    }

    pub fn through(&self, map: &Map, sizes: &Sizes) -> Grain {
        let mut grain = Grain::none(map.shape.len());
        let mut source = self.strides.as_slice();
        for coordinate in &map.coordinates {
            let covered =
                source.split_off(..coordinate.span).expect("coordinates cover the source");
            let unit = covered.iter().rfind(|&&stride| stride > 0.0).unwrap_or(&0.0);
            for &(axis, step) in &coordinate.steps {
                grain.strides[axis] += unit * sizes.estimate(sizes.param(step));
            }
        }
        let moving = map.shape.iter().zip(&grain.strides).filter(|(_, stride)| **stride > 0.0);
        let reach: f64 = moving.map(|(&extent, _)| sizes.estimate(sizes.param(extent))).product();
        Grain { weight: self.weight.min(reach), ..grain }
    }

    /// The grain that most of the data in `candidates` has. A tie goes to row-major order.
    pub fn vote<'a>(rank: usize, candidates: impl Iterator<Item = &'a Grain>) -> Grain {
        let mut parties: Vec<(AxisOrder, f64, &Grain)> = Vec::new();
        for grain in candidates.filter(|grain| grain.strides.len() == rank) {
            let order = grain.order();
            match parties.iter_mut().find(|party| party.0 == order) {
                Some((_, votes, leader)) => {
                    *votes += grain.weight;
                    *leader = if grain.weight > leader.weight { grain } else { leader };
                }
                None => parties.push((order, grain.weight, grain)),
            }
        }
        let row_major = AxisOrder::row_major(rank);
        let winner = parties
            .iter()
            .max_by(|a, b| a.1.total_cmp(&b.1).then((a.0 == row_major).cmp(&(b.0 == row_major))));
        winner.map_or(Grain::none(rank), |(_, votes, leader)| Grain {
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
