//! Runs a script, a stored node at a time. As with a plan, a failure leaves every node computed or computable.

use super::super::cpu_step::run_routine;
use super::super::snapshot::{Snapshot, lines_of};
use super::{Place, Script, views};
use crate::embedding::Watch;
use crate::interpret::{self, Expression, Folding, Overlap, Scanning, Sharing, Strided, Value};
use crate::node::Storage;
use crate::profile::{self, Phase};
use crate::stats::{self, Counter};
use crate::{Error, Memory};
use fusile_compiler::Call;
use fusile_ir::graph::{Graph, Interest, Map, NodeId, Op, Symbols};
use fusile_ir::{AxisOrder, DType, Elementwise, Routine, Strides, element_count};
use smallvec::SmallVec;
use std::sync::Arc;

/// Elements in memory, and the buffer that keeps them there. A scalar's is the run's own.
#[derive(Clone)]
struct Array {
    at: Strided,
    memory: Option<Arc<Memory>>,
}

impl Array {
    fn filling(memory: Arc<Memory>, dtype: DType, shape: &[usize], order: &AxisOrder) -> Array {
        Array {
            at: Strided::dense(dtype, memory.raw().as_ptr().cast(), shape, order),
            memory: Some(memory),
        }
    }

    /// # Safety
    /// Every element must be written before it is read.
    unsafe fn new(dtype: DType, shape: &[usize], order: &AxisOrder) -> Result<Array, Error> {
        // SAFETY: as the caller promises.
        let memory =
            unsafe { Memory::for_result(element_count(shape).saturating_mul(dtype.size())) }?;
        Ok(Array::filling(memory, dtype, shape, order))
    }
}

/// Its methods are unsafe because they trust the script: the graph is well formed, so every array has its
/// shape, and an array is let go of or overwritten only after its last read.
struct Run<'a> {
    script: &'a Script,
    graph: &'a Graph,
    symbols: &'a Symbols,
    /// Those of the nodes that are in memory, while they are needed.
    arrays: Vec<Option<Array>>,
    /// Those of the inlined nodes, each in its one expression.
    values: Vec<Option<Value>>,
    watch: Watch,
}

impl Script {
    /// Computes the graph that it was made for.
    pub fn run(&self, snapshot: &mut Snapshot) -> Result<(), Error> {
        let _phase = Phase::Interpreting.enter();
        let Snapshot { graph, symbols, scalars, bindings, .. } = snapshot;
        let elements: Vec<[u64; 2]> = scalars.iter().map(|scalar| scalar.words()).collect();
        let mut arrays = Vec::with_capacity(graph.nodes.len());
        for (id, binding) in graph.ids().zip(&mut *bindings) {
            // Letting go of the other nodes frees each intermediate as soon as its readers are done.
            binding.pending.take_if(|_| self.places[id.index()] != Place::Stored);
            binding.memory.iter_mut().try_for_each(|input| input.bring_to(None))?;
            let dtype = graph[id].dtype;
            arrays.push(match (&graph[id].op, binding.memory.take()) {
                (Op::Input(order), Some(Storage::Host(memory))) => {
                    Some(Array::filling(memory, dtype, self.shape(id), order))
                }
                (&Op::Scalar(number), _) => {
                    let start = elements[number as usize].as_ptr().cast_mut().cast();
                    Some(Array {
                        at: Strided { dtype, start, strides: Strides::new() },
                        memory: None,
                    })
                }
                _ => None,
            });
        }
        let mut expiring: Vec<NodeId> =
            graph.ids().filter(|id| self.places[id.index()] != Place::Inlined).collect();
        expiring.sort_unstable_by_key(|id| std::cmp::Reverse(self.last_reads[id.index()]));

        let values = vec![None; graph.nodes.len()];
        let mut run = Run { script: self, graph, symbols, arrays, values, watch: Watch::default() };
        for id in graph.ids() {
            match (self.places[id.index()], &graph[id].op) {
                (Place::Alias, Op::View(maps)) => {
                    // SAFETY: the script is this graph's.
                    run.arrays[id.index()] = Some(unsafe { run.view(graph[id].operands[0], maps) }?)
                }
                (Place::Stored, op) if !matches!(op, Op::Result(_)) => {
                    run.watch.check()?;
                    profile::name(|| {
                        let title = format!(
                            "{} -> {}{:?}, interpreted",
                            graph.name(id),
                            graph[id].dtype,
                            self.shape(id)
                        );
                        let is_part = |part: &NodeId| {
                            *part == id
                                || self.places[part.index()] == Place::Inlined
                                    && self.last_reads[part.index()] == id
                        };
                        (title, lines_of(bindings, graph.ids().filter(is_part)))
                    });
                    // SAFETY: likewise.
                    unsafe { run.step(id, &expiring) }?;
                    for result in graph.results(id) {
                        let memory = run.array(result).memory.clone().expect("it is stored");
                        let order = &self.layouts.orders[result.index()];
                        bindings[result.index()].complete(
                            graph[result].interest,
                            Storage::Host(memory),
                            order,
                        );
                    }
                }
                _ => {}
            }
            while let Some(expired) = expiring.pop_if(|next| self.last_reads[next.index()] <= id) {
                run.arrays[expired.index()] = None;
            }
        }
        stats::count(Counter::Launches, 1);
        stats::count(Counter::Interpreted, 1);
        Ok(())
    }
}

impl Run<'_> {
    fn array(&self, id: NodeId) -> &Array {
        self.arrays[id.index()].as_ref().expect("it is in memory")
    }

    fn sharing(&mut self) -> Sharing<'_> {
        Sharing::Threads(Some(&mut self.watch))
    }

    /// Whether the step of `writer` may overwrite `base`.
    fn is_spare(&self, base: NodeId, writer: NodeId) -> bool {
        self.graph[base].interest == Interest::None
            && self.script.last_reads[base.index()] == writer
    }

    /// Gives the stored node `id` its array. Those that it is the last to read end the `expiring`.
    unsafe fn step(&mut self, id: NodeId, expiring: &[NodeId]) -> Result<(), Error> {
        let (script, node) = (self.script, &self.graph[id]);
        let (shape, order) = (script.shape(id), &script.layouts.orders[id.index()]);
        // SAFETY: as `Run` says. Each operation writes all of its result.
        unsafe {
            let result = match &node.op {
                Op::Update(maps) => self.update(id, maps)?,
                Op::Call(routine, _) => return self.call(id, routine),
                Op::Elementwise(_) | Op::View(_) | Op::Iota => self.map(id, expiring)?,
                _ => {
                    let result = Array::new(node.dtype, shape, order)?;
                    self.fill(id, &result.at)?;
                    result
                }
            };
            self.arrays[id.index()] = Some(result);
        }
        Ok(())
    }

    unsafe fn fill(&mut self, id: NodeId, result: &Strided) -> Result<(), Error> {
        let (script, graph, Script { layouts, orders, .. }) =
            (self.script, self.graph, self.script);
        let (shape, order, operands) =
            (script.shape(id), &layouts.orders[id.index()], &graph[id].operands[..]);
        // SAFETY: as `Run` says.
        unsafe {
            match graph[id].op {
                Op::Reduce(op, axes) => {
                    let (operand, at) = (operands[0], operands[0].index());
                    let (folding, mut expression) = Folding::new(
                        (op, graph[operand].dtype),
                        (script.shape(operand), axes),
                        [&layouts.orders[at], order],
                        Some((&layouts.layouts[at], layouts.volumes[at])),
                        *orders,
                    );
                    self.read(operand, &mut expression)?;
                    folding.run(&mut expression, result, &mut self.sharing())
                }
                Op::Scan(op, axis) => {
                    self.store(operands[0], result, order)?;
                    let scanning = Scanning::new((op, result.dtype), (shape, axis), order, *orders);
                    scanning.expect("it is supported").run(result, &mut self.sharing())
                }
                Op::Concat(axis) => operands
                    .iter()
                    .try_fold(0, |start, &part| {
                        self.store(part, &result.moved(axis, start), order)?;
                        Ok(start + script.shape(part)[axis])
                    })
                    .map(drop),
                Op::Product(_) => {
                    let (a, b) = (
                        self.cast(operands[0], result.dtype)?,
                        self.cast(operands[1], result.dtype)?,
                    );
                    let len = script.shape(operands[0])[shape.len() - 1];
                    interpret::multiply(
                        [&a.at, &b.at],
                        (shape, len),
                        result,
                        *orders,
                        &mut self.sharing(),
                    )
                }
                Op::Gather(ref picks) => {
                    let arrays: SmallVec<[Strided; 3]> =
                        operands.iter().map(|&x| self.array(x).at.clone()).collect();
                    let source = (&arrays[0], script.shape(operands[0]));
                    interpret::gather(
                        source,
                        (picks, &arrays[1..]),
                        (result, shape, order),
                        &mut self.sharing(),
                    )
                }
                _ => unreachable!("it has a step of its own"),
            }
        }
    }

    /// Writes over a spare operand that lies as the result will, since that is in cache. Otherwise takes a new buffer.
    unsafe fn map(&mut self, id: NodeId, expiring: &[NodeId]) -> Result<Array, Error> {
        let (script, dtype) = (self.script, self.graph[id].dtype);
        let (shape, order) = (script.shape(id), &script.layouts.orders[id.index()]);
        let mut expression = Expression::over(shape, order);
        // SAFETY: as `Run` says.
        unsafe {
            self.inline(id, &mut expression)?;
            let is_donor = |&&donor: &&NodeId| {
                donor != id
                    && script.places[donor.index()] != Place::Alias
                    && self.is_spare(donor, id)
                    && (self.graph[donor].dtype, script.shape(donor)) == (dtype, shape)
                    && !shape.is_empty()
                    && self.array(donor).at.strides == order.strides_of(shape, dtype.size())
                    && expression.overlap(&self.array(donor).at) != Overlap::Shifted
            };
            let mut last_read =
                expiring.iter().rev().take_while(|x| script.last_reads[x.index()] <= id);
            if let Some(donor) = last_read.find(is_donor).map(|&donor| self.array(donor).clone()) {
                // Half a write in place could be neither finished nor undone.
                return expression
                    .store(&donor.at, true, &mut Sharing::Threads(None))
                    .map(|()| donor);
            }
            let result = Array::new(dtype, shape, order)?;
            expression.store(&result.at, false, &mut self.sharing()).map(|()| result)
        }
    }

    /// Writes `operand` to `target`, going through it in `order`.
    unsafe fn store(
        &mut self,
        operand: NodeId,
        target: &Strided,
        order: &AxisOrder,
    ) -> Result<(), Error> {
        let mut expression = Expression::over(self.script.shape(operand), order);
        // SAFETY: as `Run` says.
        unsafe {
            self.read(operand, &mut expression)?;
            expression.store(target, false, &mut self.sharing())
        }
    }

    /// A dense copy of `array`, as `dtype`.
    unsafe fn copy(
        &mut self,
        array: &Strided,
        dtype: DType,
        shape: &[usize],
        order: &AxisOrder,
    ) -> Result<Array, Error> {
        let mut expression = Expression::over(shape, order);
        // SAFETY: as `Run` says.
        unsafe {
            let (copy, elements) = (Array::new(dtype, shape, order)?, expression.load(array));
            if dtype != array.dtype {
                expression.apply(Elementwise::Cast(dtype), &[elements]);
            }
            expression.store(&copy.at, false, &mut self.sharing()).map(|()| copy)
        }
    }

    /// The array of `id` as `dtype`.
    unsafe fn cast(&mut self, id: NodeId, dtype: DType) -> Result<Array, Error> {
        let (array, script) = (self.array(id).clone(), self.script);
        if array.at.dtype == dtype {
            return Ok(array);
        }
        // SAFETY: as `Run` says.
        unsafe { self.copy(&array.at, dtype, script.shape(id), &script.layouts.orders[id.index()]) }
    }

    /// What `maps` show of the array of `source`. Where strides cannot say, it is copied, as NumPy's reshape would.
    unsafe fn view(&mut self, source: NodeId, maps: &[Map]) -> Result<Array, Error> {
        let (mut array, mut shape) =
            (self.array(source).clone(), self.script.shapes[source.index()].clone());
        for map in maps {
            array.at = loop {
                match views::through(&array.at, &shape, map, self.symbols) {
                    Some(view) => break view,
                    None => {
                        let order = AxisOrder::row_major(shape.len());
                        // SAFETY: as `Run` says.
                        array = unsafe { self.copy(&array.at, array.at.dtype, &shape, &order) }?
                    }
                }
            };
            shape = views::shape_of(map, self.symbols);
        }
        Ok(array)
    }

    /// `array`, as the expression that reads it `via` some inlined views sees it.
    fn seen(&self, mut array: Strided, mut via: Option<NodeId>) -> Strided {
        while let Some(view) = via.filter(|_| !array.strides.is_empty()) {
            let (node, source) = (&self.graph[view], self.graph[view].operands[0]);
            let Op::View(maps) = &node.op else { unreachable!("it is a view") };
            array = views::through(&array, self.script.shape(source), &maps[0], self.symbols)
                .expect("it is affine");
            via = self.script.vias[view.index()];
        }
        array
    }

    /// Makes `operand` the result of `expression`.
    unsafe fn read(&mut self, operand: NodeId, expression: &mut Expression) -> Result<(), Error> {
        // SAFETY: as `Run` says.
        unsafe {
            match self.script.places[operand.index()] {
                Place::Inlined => self.inline(operand, expression)?,
                _ => _ = expression.load(&self.array(operand).at),
            }
        }
        Ok(())
    }

    /// Adds to `expression` the work of `top`, and of the nodes that are inlined under it.
    unsafe fn inline(&mut self, top: NodeId, expression: &mut Expression) -> Result<(), Error> {
        let (script, graph) = (self.script, self.graph);
        let (mut members, mut next) = (SmallVec::<[NodeId; 16]>::from_elem(top, 1), 0);
        while let Some(&member) = members.get(next) {
            for &operand in &graph[member].operands {
                let is_inlined = script.places[operand.index()] == Place::Inlined;
                if is_inlined && self.values[operand.index()].replace(Value::default()).is_none() {
                    members.push(operand);
                }
            }
            next += 1;
        }
        members.sort_unstable();
        for id in members {
            let (operands, via) = (&graph[id].operands, script.vias[id.index()]);
            // SAFETY: as `Run` says.
            let value = unsafe {
                match (&graph[id].op, operands.first().and_then(|first| self.values[first.index()]))
                {
                    (&Op::Elementwise(op), _) => {
                        let load = |&operand: &NodeId| {
                            self.values[operand.index()].unwrap_or_else(|| {
                                expression.load(&self.seen(self.array(operand).at.clone(), via))
                            })
                        };
                        let operands: SmallVec<[Value; 3]> = operands.iter().map(load).collect();
                        expression.apply(op, &operands)
                    }
                    (Op::View(_), Some(inlined)) => inlined,
                    (Op::View(maps), None) => {
                        // It is to be stored, and until then its own place keeps any copy that was made for it.
                        let view = self.view(operands[0], maps)?;
                        expression.load(&self.arrays[id.index()].insert(view).at)
                    }
                    _ => {
                        let numbers = Strided {
                            dtype: DType::Int64,
                            start: std::ptr::null_mut(),
                            strides: Strides::from_elem(1, 1),
                        };
                        expression.count(&self.seen(numbers, via))
                    }
                }
            };
            self.values[id.index()] =
                Some(value).filter(|_| script.places[id.index()] == Place::Inlined);
        }
        Ok(())
    }

    /// Writes in the buffer of the base if nothing else needs that, and otherwise in a copy.
    unsafe fn update(&mut self, id: NodeId, maps: &[Map]) -> Result<Array, Error> {
        let (script, dtype, [base, value]) =
            (self.script, self.graph[id].dtype, [0, 1].map(|at| self.graph[id].operands[at]));
        let (mut result, shape) =
            (self.array(base).clone(), views::shape_of(&maps[maps.len() - 1], self.symbols));
        // SAFETY: as `Run` says.
        unsafe {
            if !self.is_spare(base, id) {
                result = self.copy(
                    &result.at,
                    dtype,
                    script.shape(id),
                    &script.layouts.orders[id.index()],
                )?;
            }
            let target =
                views::through_all(result.at.clone(), script.shape(id), maps, self.symbols)
                    .expect("it is supported");
            let order = AxisOrder::by_strides(&target.strides);
            let mut expression = Expression::over(&shape, &order);
            self.read(value, &mut expression)?;
            let (overlap, staged);
            overlap = expression.overlap(&target);
            if overlap == Overlap::Shifted {
                staged = Array::new(dtype, &shape, &order)?;
                expression.store(&staged.at, false, &mut self.sharing())?;
                expression = Expression::over(&shape, &order);
                expression.load(&staged.at);
            }
            // Half a write in place could be neither finished nor undone.
            expression.store(&target, overlap == Overlap::Aligned, &mut Sharing::Threads(None))?;
        }
        Ok(result)
    }

    unsafe fn call(&mut self, id: NodeId, routine: &Routine) -> Result<(), Error> {
        let (script, graph, operands) = (self.script, self.graph, self.graph[id].operands.to_vec());
        for result in graph.results(id) {
            let (dtype, shape, first) = (graph[result].dtype, script.shape(result), operands[0]);
            let bytes = element_count(shape).saturating_mul(dtype.size());
            let is_spare = |memory: &Arc<Memory>| {
                routine.works_in_place()
                    && self.is_spare(first, id)
                    && !operands[1..].contains(&first)
                    && (graph[first].dtype.size(), memory.raw().len()) == (dtype.size(), bytes)
            };
            let memory = match self.array(first).memory.clone().filter(is_spare) {
                Some(memory) => memory,
                None => Memory::new(bytes)?.into(),
            };
            self.arrays[result.index()] =
                Some(Array::filling(memory, dtype, shape, &AxisOrder::row_major(shape.len())));
        }
        let call =
            Call { routine: routine.clone(), operands, results: graph.results(id).collect() };
        // SAFETY: the results' buffers are new or spare.
        unsafe {
            run_routine(&call, graph, self.symbols, |node| {
                self.array(node).memory.as_deref().expect("it has a buffer")
            })
        }
    }
}
