//! What can be said of each node before any is placed, found in one sweep from the inputs up.

use super::layout::Layout;
use crate::cost;
use crate::nest::SHORT;
use crate::size::{Size, Sizes};
use fusile_ir::graph::{Graph, Interest, Map, NodeId, Op};
use fusile_ir::{AxisOrder, Elementwise, Pick};

/// The work that computing one element of a node again would repeat. It includes the operands
/// that only this node uses; shared ones make their own choice, and count as loads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    pub instructions: f64,
    /// Elements read from memory.
    pub loads: f64,
}

#[derive(Default)]
pub struct Survey {
    pub shapes: Vec<Vec<Size>>,
    /// Roughly the number of elements in each node.
    pub volumes: Vec<f64>,
    /// Roughly the size of the largest array behind each node that no broadcast has inflated.
    pub footprints: Vec<f64>,
    pub layouts: Vec<Layout>,
    pub orders: Vec<AxisOrder>,
    pub efforts: Vec<Effort>,
    /// Whether each node is a concatenation, or elementwise work on one.
    pub has_pieces: Vec<bool>,
    /// The most reductions and scans on any path to each node, itself included. Two of the same height
    /// cannot depend on each other.
    pub heights: Vec<usize>,
    /// A hash set, in 64 bits, of the inputs behind each node.
    pub inputs: Vec<u64>,
    /// The first later write to something that each node is computed from.
    pub overwritten_by: Vec<Option<NodeId>>,
}

impl Survey {
    pub fn of(graph: &Graph, sizes: &Sizes) -> Survey {
        let mut readers = vec![0usize; graph.nodes.len()];
        let mut writers = vec![None; graph.nodes.len()];
        for id in graph.ids() {
            graph[id].operands.iter().for_each(|operand| readers[operand.index()] += 1);
            if let Op::Update(_) = graph[id].op {
                writers[graph[id].operands[0].index()] = Some(id);
            }
        }
        let is_row_major = row_major_nodes(graph);
        let mut survey = Survey::default();
        for id in graph.ids() {
            let node = &graph[id];
            let operands = || node.operands.iter().map(|operand| operand.index());
            let shape: Vec<Size> = node.shape.iter().map(|&extent| sizes.param(extent)).collect();
            let extents: Vec<f64> = shape.iter().map(|&extent| sizes.estimate(extent)).collect();
            let volume: f64 = extents.iter().product();
            survey.shapes.push(shape);
            survey.volumes.push(volume);

            let behind = operands().map(|x| survey.footprints[x]);
            let footprint = match node.op {
                Op::View(_) | Op::Elementwise(_) => behind.fold(1.0, f64::max).min(volume),
                _ => volume,
            };
            survey.footprints.push(footprint);

            let row_major = AxisOrder::row_major(extents.len());
            let layout = if is_row_major[id.index()] {
                Layout::dense(&extents, &row_major)
            } else {
                survey.layout(graph, id, &extents, sizes)
            };
            let order = match &node.op {
                Op::Input(order) => order.clone(),
                Op::Update(_) => survey.orders[node.operands[0].index()].clone(),
                _ if is_row_major[id.index()] => row_major,
                _ => layout.order(),
            };
            // A later evaluation may find a held node in its buffer, and must order its sums alike.
            let may_be_stored = node.interest != Interest::None;
            survey.layouts.push(if may_be_stored {
                Layout::dense(&extents, &order)
            } else {
                layout
            });
            survey.orders.push(order);
            survey.efforts.push(survey.effort(graph, id, &readers));
            survey.has_pieces.push(match node.op {
                Op::View(_) | Op::Elementwise(_) => operands().any(|x| survey.has_pieces[x]),
                _ => matches!(node.op, Op::Concat(_)),
            });

            let below = operands().map(|x| survey.heights[x]).max().unwrap_or(0);
            survey
                .heights
                .push(below + usize::from(matches!(node.op, Op::Reduce(..) | Op::Scan(..))));
            let own = u64::from(matches!(node.op, Op::Input(_))) << (id.index() % 64);
            survey.inputs.push(operands().fold(own, |set, x| set | survey.inputs[x]));
            let overwritten_by =
                operands().flat_map(|x| [writers[x], survey.overwritten_by[x]]).flatten();
            survey.overwritten_by.push(overwritten_by.filter(|&write| write > id).min());
        }
        survey
    }

    /// Roughly the fraction of `node` that a write to it through `maps` touches.
    pub fn written(&self, node: NodeId, maps: &[Map], sizes: &Sizes) -> f64 {
        let extents = maps[maps.len() - 1].shape.iter().map(|&x| sizes.estimate(sizes.param(x)));
        extents.product::<f64>() / self.volumes[node.index()]
    }

    /// What it costs to choose among the pieces of `node`.
    pub fn choice_cost(&self, graph: &Graph, node: NodeId) -> f64 {
        let Op::Concat(axis) = graph[node].op else { return cost::PIECEWISE };
        let len = |part: &NodeId| self.shapes[part.index()][axis].constant().unwrap_or(i64::MAX);
        let mut lens: Vec<i64> = graph[node].operands.iter().map(len).collect();
        lens.sort_unstable();
        match lens[..] {
            [.., edge, middle] if lens.len() <= 3 && edge <= SHORT && edge <= middle / 4 => {
                cost::BORDER
            }
            _ => cost::PIECEWISE,
        }
    }

    fn layout(&self, graph: &Graph, id: NodeId, extents: &[f64], sizes: &Sizes) -> Layout {
        let node = &graph[id];
        let mut operands = node.operands.iter().map(|operand| &self.layouts[operand.index()]);
        let mut first = || operands.next().expect("an operand").clone();
        match &node.op {
            Op::Input(order) => Layout::dense(extents, order),
            Op::Scalar(_) | Op::Iota => Layout::none(extents.len()),
            Op::View(maps) => maps.iter().fold(first(), |layout, map| layout.through(map, sizes)),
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

    fn effort(&self, graph: &Graph, id: NodeId, readers: &[usize]) -> Effort {
        let node = &graph[id];
        let volume = self.volumes[id.index()];
        let of_operand = |&operand: &NodeId| {
            let ratio = self.volumes[operand.index()] / volume;
            let is_broadcast = matches!(node.op, Op::View(_)) && ratio < 0.4;
            let repeats = node.operands.iter().filter(|&&other| other == operand).count();
            let own = self.efforts[operand.index()];
            let effort = match graph[operand].op {
                Op::Scalar(_) => own,
                _ if graph[operand].shape.is_empty() => Effort::default(),
                // A broadcast operand is small: it stays in cache, or is hoisted.
                _ if is_broadcast => Effort { instructions: cost::LOAD, loads: 0.0 },
                _ if readers[operand.index()] > repeats => {
                    Effort { instructions: cost::LOAD, loads: 1.0 }
                }
                _ => own,
            };
            let times = if matches!(node.op, Op::Concat(_) | Op::Reduce(..)) { ratio } else { 1.0 };
            (effort, times / repeats as f64)
        };
        let on_operands = |op: Elementwise| {
            cost::of(op, graph[node.operands[op.arity().min(node.operands.len()) - 1]].dtype)
        };
        let own = match node.op {
            // What is never computed twice is read from its buffer instead.
            Op::Input(_) | Op::Scan(..) | Op::Product(_) | Op::Call(..) | Op::Result(_) => {
                return Effort { instructions: cost::LOAD, loads: 1.0 };
            }
            Op::Scalar(_) | Op::View(_) => 0.0,
            Op::Iota => 1.0,
            Op::Elementwise(op) => on_operands(op),
            Op::Reduce(op, _) => {
                on_operands(op.step()) * self.volumes[node.operands[0].index()] / volume
            }
            Op::Concat(_) | Op::Update(_) => self.choice_cost(graph, id),
            Op::Gather(_) => cost::GATHER,
        };
        // With a thousand parts, comparing each with the others would be slow, and tells nothing.
        node.operands.iter().take(16).map(of_operand).fold(
            Effort { instructions: own, loads: 0.0 },
            |sum, (effort, times)| Effort {
                instructions: sum.instructions + effort.instructions * times,
                loads: sum.loads + effort.loads * times,
            },
        )
    }
}

/// Which nodes a routine reads or writes, or share a buffer with one that it reads.
fn row_major_nodes(graph: &Graph) -> Vec<bool> {
    let mut marks = vec![false; graph.nodes.len()];
    for id in graph.ids().rev() {
        match graph[id].op {
            Op::Call(..) | Op::Result(_) => {
                graph[id].operands.iter().chain([&id]).for_each(|x| marks[x.index()] = true)
            }
            Op::Update(_) => marks[graph[id].operands[0].index()] |= marks[id.index()],
            _ => {}
        }
    }
    marks
}
