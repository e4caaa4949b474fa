//! Chooses the order of each node's axes in memory, which is also the order of its kernel's loops.
//!
//! A result follows whichever layout most of the data behind it has, so `2 * a.T` reads and writes
//! in sequence, and of `a.T + b.T + c` only `c` needs transposing.

use crate::size::{Exact, Measure, SHORT};
use fusile_ir::graph::{Graph, Interest, Map, NodeId, Op, Param, Symbols};
use fusile_ir::{AxisOrder, Pick, Routine};
use smallvec::SmallVec;

type Estimates = SmallVec<[f64; 4]>;

/// How the data behind a node lies in memory.
#[derive(Clone, Debug)]
pub struct Layout {
    /// Roughly the stride of each axis, or 0 where the data does not depend on it.
    pub strides: Estimates,
    /// Roughly how many elements lie that way.
    pub weight: f64,
}

impl Layout {
    /// The layout of a node that reads no memory.
    fn none(rank: usize) -> Layout {
        Layout { strides: Estimates::from_elem(0.0, rank), weight: 0.0 }
    }

    fn dense(extents: &[f64], order: &AxisOrder) -> Layout {
        let mut layout = Layout { weight: 1.0, ..Layout::none(extents.len()) };
        for axis in order.iter().rev().filter(|&axis| extents[axis] > 1.0) {
            layout.strides[axis] = layout.weight;
            layout.weight *= extents[axis];
        }
        layout
    }

    /// That of an array of `shape` that lies at `strides`.
    pub fn strided(shape: &[usize], strides: &[isize]) -> Layout {
        let mut layout = Layout { weight: 1.0, ..Layout::none(shape.len()) };
        for (axis, (&extent, &stride)) in shape.iter().zip(strides).enumerate() {
            if extent > 1 && stride != 0 {
                layout.strides[axis] = stride.unsigned_abs() as f64;
                let extent = extent as i64;
                layout.weight *= if extent <= SHORT { extent as f64 } else { Exact.class(extent) };
            }
        }
        layout
    }

    pub(crate) fn through(&self, map: &Map, estimate: impl Fn(Param) -> f64) -> Layout {
        let mut layout = Layout::none(map.shape.len());
        let mut source = self.strides.as_slice();
        for coordinate in &map.coordinates {
            let covered =
                source.split_off(..coordinate.span).expect("coordinates cover the source");
            let unit = covered.iter().rfind(|&&stride| stride > 0.0).unwrap_or(&0.0);
            for &(axis, step) in &coordinate.steps {
                layout.strides[axis] += unit * estimate(step);
            }
        }
        let moving = map.shape.iter().zip(&layout.strides).filter(|(_, stride)| **stride > 0.0);
        let reach: f64 = moving.map(|(&extent, _)| estimate(extent)).product();
        Layout { weight: self.weight.min(reach), ..layout }
    }

    /// The layout that most of the data in `candidates` has. A tie goes to row-major order.
    pub fn vote<'a>(rank: usize, candidates: impl Iterator<Item = &'a Layout>) -> Layout {
        let mut tallies = SmallVec::<[(AxisOrder, f64, &Layout); 2]>::new();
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
        let is_row_major = |order: &AxisOrder| order.iter().is_sorted();
        let winner = tallies
            .iter()
            .max_by(|a, b| a.1.total_cmp(&b.1).then(is_row_major(&a.0).cmp(&is_row_major(&b.0))));
        winner.map_or(Layout::none(rank), |(_, votes, leader)| Layout {
            weight: *votes,
            strides: Estimates::from_slice(&leader.strides),
        })
    }

    /// The axes from the largest stride down. Those with none keep their places.
    pub fn order(&self) -> AxisOrder {
        let axes = 0..self.strides.len();
        if self.strides.iter().filter(|&&stride| stride > 0.0).is_sorted_by(|a, b| a >= b) {
            return AxisOrder::row_major(axes.len());
        }
        let mut moving: SmallVec<[usize; 4]> =
            axes.clone().filter(|&axis| self.strides[axis] > 0.0).collect();
        moving.sort_by(|&a, &b| self.strides[b].total_cmp(&self.strides[a]));
        let mut moving = moving.into_iter();
        axes.filter_map(|axis| if self.strides[axis] > 0.0 { moving.next() } else { Some(axis) })
            .collect()
    }
}

/// What the order of sums follows from, for each node of a graph.
#[derive(Default)]
pub struct Layouts {
    /// How the data behind it lies.
    pub layouts: Vec<Layout>,
    /// The order of its axes, if it gets a buffer.
    pub orders: Vec<AxisOrder>,
    /// Roughly the number of its elements.
    pub volumes: Vec<f64>,
}

impl Layouts {
    /// Those that a plan for these `symbols` would have.
    pub fn planned(graph: &Graph, symbols: &Symbols) -> Layouts {
        Layouts::of(graph, |param| match param.symbol {
            Some(symbol) => Exact.class(symbols.0[symbol as usize]),
            None => param.plus.abs().into(),
        })
    }

    pub(crate) fn of(graph: &Graph, estimate: impl Fn(Param) -> f64) -> Layouts {
        let (is_row_major, mut all) = (row_major_nodes(graph), Layouts::default());
        for id in graph.ids() {
            let node = &graph[id];
            let extents: Estimates = node.shape.iter().map(|&extent| estimate(extent)).collect();
            all.volumes.push(extents.iter().product());
            let row_major = AxisOrder::row_major(extents.len());
            let layout = match is_row_major[id.index()] {
                true => Layout::dense(&extents, &row_major),
                false => all.layout(graph, id, &extents, &estimate),
            };
            let order = match &node.op {
                Op::Input(order) => order.clone(),
                Op::Update(_) => all.orders[node.operands[0].index()].clone(),
                _ if is_row_major[id.index()] => row_major,
                _ => layout.order(),
            };
            // A later evaluation may find a held node in its buffer, and must order its sums alike.
            let may_be_stored = node.interest != Interest::None;
            all.layouts.push(if may_be_stored { Layout::dense(&extents, &order) } else { layout });
            all.orders.push(order);
        }
        all
    }

    fn layout(
        &self,
        graph: &Graph,
        id: NodeId,
        extents: &[f64],
        estimate: &impl Fn(Param) -> f64,
    ) -> Layout {
        let node = &graph[id];
        let mut operands = node.operands.iter().map(|operand| &self.layouts[operand.index()]);
        let mut first = || operands.next().expect("an operand").clone();
        match &node.op {
            Op::Input(order) => Layout::dense(extents, order),
            Op::Scalar(_) | Op::Iota => Layout::none(extents.len()),
            Op::View(maps) => {
                maps.iter().fold(first(), |layout, map| layout.through(map, estimate))
            }
            Op::Reduce(_, axes) => {
                let whole = first();
                let weight = whole.weight.min(self.volumes[id.index()]);
                Layout { strides: axes.omit(&whole.strides).collect(), weight }
            }
            Op::Update(_) => Layout::dense(extents, &self.orders[node.operands[0].index()]),
            Op::Elementwise(_) | Op::Scan(..) | Op::Concat(_) => {
                Layout::vote(extents.len(), operands)
            }
            // Indices vote as any operand does, unless whole stretches of the source are copied.
            Op::Gather(picks) if picks.iter().all(|&pick| pick == Pick::Indexed) => {
                Layout::vote(extents.len(), operands.skip(1))
            }
            Op::Product(_) | Op::Gather(_) | Op::Call(..) | Op::Result(_) => {
                Layout::dense(extents, &AxisOrder::row_major(extents.len()))
            }
        }
    }
}

/// Which nodes a routine reads or writes, or share a buffer with one that it reads.
fn row_major_nodes(graph: &Graph) -> Vec<bool> {
    let mut marks = vec![false; graph.nodes.len()];
    for id in graph.ids().rev() {
        match graph[id].op {
            Op::Call(Routine::ShortFourier(_), _) => {}
            Op::Call(..) | Op::Result(_) => {
                graph[id].operands.iter().chain([&id]).for_each(|x| marks[x.index()] = true)
            }
            Op::Update(_) => marks[graph[id].operands[0].index()] |= marks[id.index()],
            _ => {}
        }
    }
    marks
}
