//! Computes a graph in the [interpreter](crate::interpret), with no plan.
//!
//! A script takes a fraction of a microsecond for each node to make, where a plan takes hundreds. It has one
//! rule of fusion: an elementwise node is computed inside its reader if it is read at only one place, through
//! any views that do not repeat it. Everything else gets a buffer, as it would in NumPy.
//!
//! It completes the same nodes that a plan would, with the same layouts and the same bits. So nothing that
//! follows can tell which of the two ran.

mod run;
mod views;

use super::snapshot::Snapshot;
use crate::interpret::{self, Folding, Scanning, Strided};
use fusile_compiler::{Layouts, Orders};
use fusile_ir::graph::{Graph, Interest, NodeId, Op};
use fusile_ir::{Routine, Shape, element_count};

/// Where an expression reads a node.
#[derive(Clone, Copy, PartialEq)]
struct Site {
    /// The node whose step computes the expression, and which of its operands that is.
    sink: NodeId,
    operand: usize,
    /// The nearest view on the way there.
    via: Option<NodeId>,
    /// The elements in the expression.
    count: usize,
}

/// What a node's readers need of it, from the least to the most.
#[derive(Clone, Copy, PartialEq)]
enum Demand {
    None,
    At(Site),
    /// Its elements in memory, which for a view may be another node's.
    Memory,
    /// A dense buffer of its own.
    Buffer,
}

/// How a node is computed.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// It is an input or a scalar.
    Given,
    /// Inside the expression of its site.
    Inlined,
    /// It is a view of memory.
    Alias,
    /// By a step of its own, or by that of its call.
    Stored,
}

pub struct Script {
    shapes: Vec<Shape>,
    layouts: Layouts,
    places: Vec<Place>,
    /// The nearest view through which each inlined node is read.
    vias: Vec<Option<NodeId>>,
    /// The last step that reads each node, or a view of it.
    last_reads: Vec<NodeId>,
    orders: Orders,
    /// Roughly how long it takes on one thread, leaving aside routines, which a plan calls too.
    pub nanoseconds: f64,
}

/// The fixed rates of that estimate.
const CYCLES_A_NANOSECOND: f64 = 3.0;
const CYCLES_A_NODE: f64 = 1000.0;
const CYCLES_A_ROW: f64 = 128.0;
const BYTES_A_CYCLE: f64 = 6.4;

impl Script {
    /// The script for `snapshot`, unless it has work that only a kernel can do with the right bits.
    pub fn of(snapshot: &Snapshot, orders: Orders) -> Option<Script> {
        let Snapshot { graph, symbols, .. } = snapshot;
        let shape =
            |id| graph[id].shape.iter().map(|&extent| symbols.value(extent) as usize).collect();
        let mut script = Script {
            shapes: graph.ids().map(shape).collect(),
            layouts: Layouts::planned(graph, symbols),
            places: vec![Place::Given; graph.nodes.len()],
            vias: vec![None; graph.nodes.len()],
            last_reads: graph.ids().collect(),
            orders,
            nanoseconds: 0.0,
        };
        if !graph.ids().all(|id| script.supports(snapshot, id)) {
            return None;
        }
        script.nanoseconds = script.place(graph) / CYCLES_A_NANOSECOND;
        Some(script)
    }

    fn supports(&self, Snapshot { graph, symbols, .. }: &Snapshot, id: NodeId) -> bool {
        let (node, shape, order) = (&graph[id], self.shape(id), &self.layouts.orders[id.index()]);
        match node.op {
            Op::Reduce(op, _) => Folding::exists(op, graph[node.operands[0]].dtype),
            Op::Scan(op, axis) => {
                Scanning::new((op, node.dtype), (shape, axis), order, self.orders).is_some()
            }
            Op::Update(ref maps) => {
                let whole = Strided::dense(node.dtype, std::ptr::null_mut(), shape, order);
                views::through_all(whole, shape, maps, symbols).is_some()
            }
            Op::Call(Routine::User(_), _) => false,
            _ => true,
        }
    }

    fn shape(&self, id: NodeId) -> &[usize] {
        &self.shapes[id.index()]
    }

    fn count(&self, id: NodeId) -> usize {
        element_count(self.shape(id))
    }

    /// Places each node, working back from the results. Returns the cycles that they take.
    fn place(&mut self, graph: &Graph) -> f64 {
        let (mut demands, writers) = (vec![Demand::None; graph.nodes.len()], writers(graph));
        let mut cycles = CYCLES_A_NODE * graph.nodes.len() as f64;
        for id in graph.ids().rev() {
            let (node, demand) = (&graph[id], demands[id.index()]);
            // Storing it first lets the write have the buffer that it reads.
            let blocks_a_write = |&operand: &NodeId| {
                writers[operand.index()].is_some_and(|writer| {
                    id < writer
                        && writer < self.last_reads[id.index()]
                        && self.count(id) <= self.count(writer)
                })
            };
            let needs_buffer = node.interest == Interest::Wanted
                || demand == Demand::Buffer
                || node.operands.iter().any(blocks_a_write);
            let own = |operand, count| Site { sink: id, operand, via: None, count };
            let (place, site) = match (&node.op, demand) {
                (Op::Input(_) | Op::Scalar(_), _) => continue,
                (Op::Elementwise(_) | Op::Iota | Op::View(_), Demand::At(site))
                    if !needs_buffer =>
                {
                    (Place::Inlined, Some(site))
                }
                (Op::View(_), _) if !needs_buffer => (Place::Alias, None),
                _ => (Place::Stored, Some(own(0, self.count(id)))),
            };
            (self.places[id.index()], self.vias[id.index()]) =
                (place, site.and_then(|site| site.via));

            let time = if place == Place::Stored { id } else { self.last_reads[id.index()] };
            for (number, &operand) in node.operands.iter().enumerate() {
                let is_broadcast = self.shape(operand).is_empty() && !self.shape(id).is_empty();
                let wanted = match (&node.op, site) {
                    (Op::Call(..), _) => Demand::Buffer,
                    (Op::Update(_), _) if number == 0 => Demand::Buffer,
                    (_, _) if is_broadcast => Demand::Memory,
                    (Op::Elementwise(_), Some(site)) => Demand::At(site),
                    (Op::View(maps), Some(site))
                        if views::is_affine(maps) && self.count(id) <= self.count(operand) =>
                    {
                        Demand::At(Site { via: Some(id), ..site })
                    }
                    (Op::Reduce(..) | Op::Scan(..) | Op::Concat(_) | Op::Update(_), _) => {
                        Demand::At(own(number, self.count(operand)))
                    }
                    _ => Demand::Memory,
                };
                demands[operand.index()] = demands[operand.index()].and(wanted);
                self.last_reads[operand.index()] = self.last_reads[operand.index()].max(time);
            }
            cycles += self.cycles(graph, id, site.map_or(0, |site| site.count));
        }
        // Only now is it known whether what lies under each view is in memory.
        for id in graph.ids().filter(|&id| matches!(graph[id].op, Op::View(_))) {
            let is_of_memory = self.places[graph[id].operands[0].index()] != Place::Inlined;
            if self.places[id.index()] == Place::Inlined && is_of_memory {
                self.places[id.index()] = Place::Alias;
            }
        }
        cycles
    }

    /// Roughly what computing so many elements of `id` takes.
    fn cycles(&self, graph: &Graph, id: NodeId, count: usize) -> f64 {
        let (node, count) = (&graph[id], count as f64);
        let last = node.operands.last().map_or(id, |&operand| operand);
        let traffic =
            |count: f64, of: NodeId| 2.0 * count * graph[of].dtype.size() as f64 / BYTES_A_CYCLE;
        let stored =
            if self.places[id.index()] == Place::Stored { traffic(count, id) } else { 0.0 };
        match node.op {
            Op::Elementwise(op) => stored + count * interpret::cycles(op, graph[last].dtype),
            Op::Reduce(..) => {
                let read = self.count(last) as f64;
                stored + traffic(read, last) / 2.0 + read.min(CYCLES_A_ROW * count)
            }
            Op::Product(_) => {
                let len = self.shape(last)[node.shape.len() - 2];
                stored + interpret::product_cycles(count * len as f64, node.dtype)
            }
            Op::Update(_) => traffic(self.count(last) as f64, id),
            Op::Scan(..) | Op::Gather(_) => stored + 3.0 * count,
            // Its elements are fetched, and unless its rows are long they are copied together too.
            Op::View(_) => stored + traffic(self.count(id) as f64, id) / 2.0,
            Op::Call(..) | Op::Result(_) => 0.0,
            _ => stored,
        }
    }
}

impl Demand {
    fn and(self, other: Demand) -> Demand {
        match (self, other) {
            _ if self == other || self == Demand::None => other,
            (Demand::Buffer, _) | (_, Demand::Buffer) => Demand::Buffer,
            _ => Demand::Memory,
        }
    }
}

/// For each node that nobody holds, the write that could take over its buffer.
fn writers(graph: &Graph) -> Vec<Option<NodeId>> {
    let mut writers = vec![None; graph.nodes.len()];
    for id in graph.ids() {
        if let Op::Update(_) | Op::Call(Routine::Scatter { .. }, _) = graph[id].op {
            let base = graph[id].operands[0];
            writers[base.index()] = Some(id).filter(|_| graph[base].interest == Interest::None);
        }
    }
    writers
}
