//! What can be said of each node before any is placed, found in one sweep from the inputs up.

use crate::cost;
use crate::layout::{Layout, Layouts};
use crate::nest::SHORT;
use crate::size::{Size, Sizes};
use fusile_ir::graph::{Graph, Map, NodeId, Op};
use fusile_ir::{AxisOrder, Elementwise};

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
    /// The cost of the dearest choice among pieces, for a concatenation or elementwise work on some. Otherwise 0.
    pub choices: Vec<f64>,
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
        let Layouts { layouts, orders, volumes } =
            Layouts::of(graph, |param| sizes.estimate(sizes.param(param)));
        let mut survey = Survey { layouts, orders, volumes, ..Survey::default() };
        for id in graph.ids() {
            let node = &graph[id];
            let operands = || node.operands.iter().map(|operand| operand.index());
            let volume = survey.volumes[id.index()];
            survey.shapes.push(node.shape.iter().map(|&extent| sizes.param(extent)).collect());

            let behind = operands().map(|x| survey.footprints[x]);
            let footprint = match node.op {
                Op::View(_) | Op::Elementwise(_) => behind.fold(1.0, f64::max).min(volume),
                _ => volume,
            };
            survey.footprints.push(footprint);

            survey.efforts.push(survey.effort(graph, id, &readers));
            survey.choices.push(match node.op {
                Op::View(_) | Op::Elementwise(_) => {
                    operands().map(|x| survey.choices[x]).fold(0.0, f64::max)
                }
                Op::Concat(_) => survey.choice_cost(graph, id),
                _ => 0.0,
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
