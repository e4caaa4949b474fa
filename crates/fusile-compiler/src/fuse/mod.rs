//! Decides which nodes get a buffer, and builds the loop nest that fills each.
//!
//! Fusion works back from the results. Each node collects its *uses*: the distinct positions at
//! which each kernel reads it, as functions of that kernel's loops. With all of them known, it is
//! [placed](placement): inlined into each use, computed a [tile](tiles) at a time, or stored by a
//! kernel of its own. Whatever computes it then makes [uses](uses) of its operands. A second sweep
//! [assembles](assemble) the expressions, operands first.
//!
//! Every write is first assumed to happen in place. The uses of the buffer it overwrites then show
//! whether that is safe, and if it is not, fusion runs again with a [remedy](writes).

mod assemble;
mod gather;
mod placement;
mod product;
mod scan;
mod survey;
mod tiles;
mod transform;
mod uses;
mod writes;

use crate::nest::{Buffer, Condition, Index, Nest, Var, VarSet, Vars};
use crate::plan::{Call, Reason};
use crate::size::{Size, Sizes};

use crate::tuning::FusionTuning;
use fusile_ir::Format;
use fusile_ir::graph::{Graph, NodeId, Op};
use fusile_ir::{AxisOrder, Routine};
use rustc_hash::FxHashMap;
use survey::Survey;
use uses::{Use, UseId};
use writes::Write;

/// What a kernel does to the buffers of its outputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// The kernel writes every element.
    Fills,
    /// The kernel writes some elements, and other kernels of this plan write the rest.
    Contributes,
    /// The kernel writes some elements, in the buffer that held this node until now.
    Overwrites(NodeId),
}

/// One fused kernel.
pub struct Fused<'a> {
    pub nest: Nest<'a>,
    pub outputs: Vec<(NodeId, Reason)>,
    pub effect: Effect,
    /// The routine that does its work, if the nest is empty.
    pub call: Option<Call>,
}

/// A graph's kernels, and what the planner needs to give them buffers.
pub struct Fusion<'a> {
    /// In the order that they must run.
    pub kernels: Vec<Fused<'a>>,
    pub shapes: Vec<Vec<Size>>,
    pub orders: Vec<AxisOrder>,
}

pub fn fuse<'a>(graph: &Graph, sizes: &'a Sizes, tuning: &FusionTuning) -> Fusion<'a> {
    let survey = Survey::of(graph, sizes);
    let mut writes = writes::first_guess(graph, &survey, sizes, tuning);
    let mut forced = FxHashMap::default();
    loop {
        let mut fuser = Fuser::new(graph, sizes, tuning, &survey, &writes);
        fuser.forced.clone_from(&forced);
        graph.ids().rev().for_each(|node| fuser.visit(node));
        let remedies = fuser.remedies();
        if !remedies.is_empty() {
            writes.extend(remedies);
            continue;
        }
        let (exprs, known) = (fuser.express_all(), forced.len());
        forced.extend(
            fuser.repeating_factors(&exprs).map(|factor| (factor, Reason::RepeatingFactor)),
        );
        if forced.len() == known {
            let kernels = fuser.assemble(&exprs);
            return Fusion { kernels, shapes: survey.shapes, orders: survey.orders };
        }
    }
}

/// A kernel that is still collecting work.
struct Draft<'a> {
    fused: Fused<'a>,
    /// The index of the element that one iteration produces.
    index: Vec<Index>,
    /// The loops that `index` is over.
    scope: Vars,
    stores: Vec<(NodeId, Vec<Index>, UseId)>,
    /// Roughly the instructions in the kernel so far.
    weight: f64,
    /// The inputs that the kernel reads.
    buffers: Vec<NodeId>,
    /// The loops of its folds, by what lets folds share them.
    fold_loops: FxHashMap<(usize, Vec<Size>), Vars>,
    /// The variables that sweep a band of its outermost loop.
    bands: Vec<Var>,
    /// The loops over the rows and columns of its matrix products, and what those multiply.
    matrix: Option<(VarSet, Format)>,
    order: Option<scan::ScanLoop>,
    /// How many of its loops pick a line of its [transforms](transform), and the bytes that those take.
    lines: Option<(usize, usize)>,
}

impl Draft<'_> {
    /// Whether its schedule will cut rows into pieces, each of which would repeat work done for the row.
    fn cuts_rows(&self) -> bool {
        self.matrix.is_some()
            || self.lines.is_some()
            || self.order.as_ref().is_some_and(|order| order.is_outer)
    }
}

struct Fuser<'a, 'g> {
    graph: &'g Graph,
    sizes: &'a Sizes,
    tuning: &'g FusionTuning,
    survey: &'g Survey,
    writes: &'g FxHashMap<NodeId, Write>,
    /// The kernels so far. The last to run comes first.
    drafts: Vec<Draft<'a>>,
    uses: Vec<Use>,
    uses_of: Vec<Vec<UseId>>,
    known_uses: FxHashMap<(NodeId, usize, Vec<Index>, Condition), UseId>,
    tiles: Vec<tiles::Tiling>,
    /// Nodes that a write needs in a buffer, whatever the cost.
    forced: FxHashMap<NodeId, Reason>,
    /// The kernel of each write that is done in place.
    overwriters: FxHashMap<NodeId, usize>,
}

impl<'a, 'g> Fuser<'a, 'g> {
    fn new(
        graph: &'g Graph,
        sizes: &'a Sizes,
        tuning: &'g FusionTuning,
        survey: &'g Survey,
        writes: &'g FxHashMap<NodeId, Write>,
    ) -> Self {
        Fuser {
            graph,
            sizes,
            tuning,
            survey,
            writes,
            drafts: Vec::new(),
            uses: Vec::new(),
            uses_of: vec![Vec::new(); graph.nodes.len()],
            known_uses: FxHashMap::default(),
            tiles: Vec::new(),
            forced: FxHashMap::default(),
            overwriters: FxHashMap::default(),
        }
    }

    /// Places `node`, all of whose uses are known.
    fn visit(&mut self, node: NodeId) {
        use placement::Placement;
        match self.place(node) {
            Placement::Inline => {
                self.uses_of[node.index()].clone().into_iter().for_each(|id| self.expand(id))
            }
            Placement::Tile(shape) => self.tile(node, shape, &self.uses_of[node.index()].clone()),
            Placement::Store(reason) => self.store(node, reason),
        }
    }

    fn store(&mut self, node: NodeId, reason: Reason) {
        match &self.graph[node].op {
            Op::Update(maps) if self.is_scattered(node) => self.scatter(node, maps, reason),
            &Op::Concat(axis) if self.is_scattered(node) => self.store_parts(node, axis, reason),
            Op::Call(Routine::ShortFourier(_), _) => self.store_transform(node, reason),
            Op::Call(routine, _) => self.call(node, routine, reason),
            // Its call's step stores it.
            Op::Result(_) => _ = self.forced.insert(self.graph[node].operands[0], reason),
            _ => {
                let sibling = self.find_sibling(node).filter(|_| reason != Reason::ScanOperand);
                let kernel = sibling.unwrap_or_else(|| {
                    let order = self.survey.orders[node.index()].clone();
                    self.open_kernel(self.shape(node), &order, Effect::Fills)
                });
                let index = self.drafts[kernel].index.clone();
                let definition = self.output(kernel, (node, reason), index, node);
                self.expand(definition);
            }
        }
    }

    /// Makes the step that calls `routine`, and has each of its operands stored.
    fn call(&mut self, node: NodeId, routine: &Routine, reason: Reason) {
        let kernel = self.open_kernel(&[], &AxisOrder::row_major(0), Effect::Contributes);
        let operands = self.graph[node].operands.to_vec();
        for &operand in &operands {
            let index = vec![Index::fixed(0); self.shape(operand).len()];
            self.demand(Use::unconditional(operand, kernel, index, Vars::new()));
            self.forced.insert(operand, Reason::RoutineOperand);
        }
        let fused = &mut self.drafts[kernel].fused;
        let results: Vec<NodeId> = self.graph.results(node).collect();
        fused.outputs.extend(results.iter().map(|&result| (result, reason)));
        fused.call = Some(Call { routine: routine.clone(), operands, results });
    }

    /// Starts a kernel that loops over `shape`.
    fn open_kernel(&mut self, shape: &[Size], order: &AxisOrder, effect: Effect) -> usize {
        let mut nest = Nest::new(self.sizes);
        let mut index = vec![Index::fixed(0); shape.len()];
        for axis in order.iter().filter(|&axis| shape[axis] != Size::ONE) {
            let var = nest.new_var(shape[axis], None);
            nest.loops.push(var);
            index[axis] = var.into();
        }
        self.drafts.push(Draft {
            scope: nest.loops.clone(),
            fused: Fused { nest, outputs: Vec::new(), effect, call: None },
            index,
            stores: Vec::new(),
            weight: 0.0,
            buffers: Vec::new(),
            fold_loops: FxHashMap::default(),
            bands: Vec::new(),
            matrix: None,
            order: None,
            lines: None,
        });
        self.drafts.len() - 1
    }

    /// Has `kernel` store each element of `value` at `position` in the output's buffer.
    fn output(
        &mut self,
        kernel: usize,
        output: (NodeId, Reason),
        position: Vec<Index>,
        value: NodeId,
    ) -> UseId {
        let (index, scope) = (self.drafts[kernel].index.clone(), self.drafts[kernel].scope.clone());
        let value = self.demand(Use::unconditional(value, kernel, index, scope));
        self.drafts[kernel].fused.outputs.push(output);
        self.drafts[kernel].stores.push((output.0, position, value));
        value
    }

    fn shape(&self, node: NodeId) -> &'g [Size] {
        &self.survey.shapes[node.index()]
    }

    fn nest(&self, kernel: usize) -> &Nest<'a> {
        &self.drafts[kernel].fused.nest
    }

    fn nest_mut(&mut self, kernel: usize) -> &mut Nest<'a> {
        &mut self.drafts[kernel].fused.nest
    }

    /// The offset of `node`'s element at `index`, in its buffer.
    fn address(&mut self, kernel: usize, node: NodeId, index: &[Index]) -> Index {
        let (shape, order) = (self.shape(node), &self.survey.orders[node.index()]);
        let nest = self.nest_mut(kernel);
        let strides = nest.strides(shape, order.iter());
        let address = nest.address(index, &strides);
        nest.strides.insert(Buffer::Node(node), strides);
        address
    }
}
