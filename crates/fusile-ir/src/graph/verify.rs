//! Checks that a graph is well formed. The planner relies on all of these:
//!
//! 1. A node's operands come before it, and no node is empty.
//! 2. A node has as many operands as its operation takes, of dtypes that the operation accepts, and
//!    has the dtype and the shape that follow from theirs.
//! 3. The coordinates of a map cover the axes of its source, and stay within them.
//! 4. A call's later results follow it directly, numbered from 1.
//! 5. An input that a call reads is row-major, and only a user's kernel reads a scalar.
//! 6. An operand whose buffer a result [takes over](crate::Routine::donor) has no other reader, and
//!    nobody has an interest in it.
//! 7. Someone has an interest in each operand of a held node.

use super::{Graph, Interest, Map, Node, NodeId, Op, Param, Symbols};
use crate::{DType, Elementwise, Pick, Routine};

/// What is wrong with a node, if anything is.
type Check = Result<(), &'static str>;

fn require(holds: bool, fault: &'static str) -> Check {
    if holds { Ok(()) } else { Err(fault) }
}

impl Graph {
    /// Checks the graph's invariants, for these values of its symbols.
    ///
    /// # Errors
    /// Names the first node that breaks one, and how.
    pub fn verify(&self, symbols: &Symbols) -> Result<(), String> {
        let verifier = Verifier { graph: self, symbols };
        self.ids().try_for_each(|id| verifier.node(id).map_err(|fault| format!("{id}: {fault}")))
    }
}

struct Verifier<'a> {
    graph: &'a Graph,
    symbols: &'a Symbols,
}

impl Verifier<'_> {
    fn values(&self, params: &[Param]) -> Vec<i64> {
        params.iter().map(|&param| self.symbols.value(param)).collect()
    }

    fn shape(&self, node: &Node) -> Vec<i64> {
        self.values(&node.shape)
    }

    /// Whether `node` has `shape`, or has no axes and so is broadcast.
    fn spreads_to(&self, node: &Node, shape: &[i64]) -> bool {
        node.shape.is_empty() || self.shape(node) == shape
    }

    fn node(&self, id: NodeId) -> Check {
        let (node, shape) = (&self.graph[id], self.shape(&self.graph[id]));
        require(node.operands.iter().all(|&x| x < id), "an operand does not come before it")?;
        require(shape.iter().all(|&extent| extent > 0), "it is empty")?;
        let operands: Vec<&Node> = node.operands.iter().map(|&x| &self.graph[x]).collect();
        let is_kept = |operand: &&Node| operand.interest != Interest::None;
        require(
            node.interest != Interest::Held || operands.iter().all(is_kept),
            "it outlasts an operand",
        )?;
        let gives = |dtype: DType, expected: &[i64]| {
            require(node.dtype == dtype, "its dtype does not follow from its operands")?;
            require(shape == expected, "its shape does not follow from its operands")
        };
        match (&node.op, &operands[..]) {
            (Op::Input(order), []) => {
                let mut axes: Vec<usize> = order.iter().collect();
                axes.sort_unstable();
                require(axes.into_iter().eq(0..shape.len()), "its order is not one of its axes")
            }
            (Op::Scalar(_), []) => gives(node.dtype, &vec![1; shape.len()]),
            (Op::Iota, []) => require(shape.len() == 1, "an iota has one axis"),
            (&Op::Elementwise(op), [.., last]) if operands.len() == op.arity() => {
                let (conditions, values) = operands.split_at(usize::from(op == Elementwise::Where));
                let agree = conditions.iter().all(|x| x.dtype == DType::Bool)
                    && values.iter().all(|x| x.dtype == last.dtype);
                require(agree && op.accepts(last.dtype), "its operands' dtypes do not suit it")?;
                let spread = operands.iter().all(|x| self.spreads_to(x, &shape));
                require(spread, "its operands' shapes differ")?;
                gives(op.result(last.dtype), &shape)
            }
            (Op::View(maps), [source]) => gives(source.dtype, &self.viewed(source, maps)?),
            (&Op::Reduce(op, axes), [x]) => {
                require(op.accepts(x.dtype), "its operand's dtype does not suit it")?;
                require(axes.iter().all(|axis| axis < x.shape.len()), "an axis is out of range")?;
                gives(op.result(x.dtype), &axes.omit(&self.shape(x)).collect::<Vec<_>>())
            }
            (&Op::Scan(op, axis), [x]) => {
                require(op.accepts(x.dtype), "its operand's dtype does not suit it")?;
                require(axis < shape.len(), "its axis is out of range")?;
                gives(op.result(x.dtype), &self.shape(x))
            }
            (Op::Product(format), [a, b]) => {
                require([a.dtype, b.dtype] == [format.dtype(); 2], "a factor lacks its format")?;
                gives(node.dtype, &self.multiplied(a, b).ok_or("its factors' shapes do not match")?)
            }
            (&Op::Concat(axis), [first, ..]) => {
                require(
                    operands.iter().all(|x| x.dtype == first.dtype),
                    "its parts' dtypes differ",
                )?;
                gives(first.dtype, &self.joined(&operands, axis).ok_or("its parts' shapes differ")?)
            }
            (Op::Update(maps), [base, value]) => {
                let fits = self.spreads_to(value, &self.viewed(base, maps)?);
                require(fits && value.dtype == base.dtype, "its value does not suit its view")?;
                gives(base.dtype, &self.shape(base))
            }
            (Op::Gather(picks), [source, indices @ ..]) => {
                self.gather(picks, source, indices, &shape)?;
                gives(source.dtype, &shape)
            }
            (Op::Call(routine, _), _) => self.call(id, routine),
            (&Op::Result(number), [call]) => {
                let results = self.graph.results(node.operands[0]);
                let follows = results.enumerate().skip(1).any(|result| result == (number, id));
                require(matches!(call.op, Op::Call(..)) && follows, "it does not follow its call")
            }
            _ => Err("it has the wrong number of operands"),
        }
    }

    /// The shape of `source` as seen through `maps`.
    fn viewed(&self, source: &Node, maps: &[Map]) -> Result<Vec<i64>, &'static str> {
        require(!maps.is_empty(), "it has no map")?;
        maps.iter().try_fold(self.shape(source), |source, map| {
            let (shape, mut axes) = (self.values(&map.shape), &source[..]);
            for coordinate in &map.coordinates {
                let covered = axes.split_off(..coordinate.span).ok_or("a map has too many axes")?;
                let mut reach = [self.symbols.value(coordinate.offset); 2];
                for &(axis, step) in &coordinate.steps {
                    let extent =
                        shape.get(axis).ok_or("a map steps along an axis that it lacks")?;
                    let distance = self.symbols.value(step) * (extent - 1);
                    reach[usize::from(distance > 0)] += distance;
                }
                let is_inside = reach[0] >= 0 && reach[1] < covered.iter().product();
                require(is_inside, "a map reaches outside its source")?;
            }
            require(axes.is_empty(), "a map has too few axes").map(|()| shape)
        })
    }

    fn multiplied(&self, a: &Node, b: &Node) -> Option<Vec<i64>> {
        let (a, b) = (self.shape(a), self.shape(b));
        let (stack, &[rows, inner]) = a.split_last_chunk()?;
        let (other_stack, &[depth, columns]) = b.split_last_chunk()?;
        (stack == other_stack && inner == depth).then(|| [stack, &[rows, columns]].concat())
    }

    fn joined(&self, parts: &[&Node], axis: usize) -> Option<Vec<i64>> {
        parts[1..].iter().try_fold(self.shape(parts[0]), |mut whole, part| {
            let mut part = self.shape(part);
            let len = whole.get(axis)? + part.get(axis)?;
            (whole[axis], part[axis]) = (len, len);
            (whole == part).then_some(whole)
        })
    }

    fn gather(&self, picks: &[Pick], source: &Node, indices: &[&Node], shape: &[i64]) -> Check {
        let indexed = picks.iter().filter(|&&pick| pick == Pick::Indexed).count();
        let is_whole = |(&pick, extent): (&Pick, i64)| match pick {
            Pick::Along(axis) => shape.get(usize::from(axis)) == Some(&extent),
            Pick::Indexed => true,
        };
        let covers =
            picks.len() == source.shape.len() && picks.iter().zip(self.shape(source)).all(is_whole);
        require(covers, "its picks do not match its source's axes")?;
        let is_index = |x: &&Node| x.dtype == DType::Int64 && self.spreads_to(x, shape);
        require(
            indices.len() == indexed && indices.iter().all(is_index),
            "its indices do not suit it",
        )
    }

    fn call(&self, id: NodeId, routine: &Routine) -> Check {
        let graph = self.graph;
        for operand in graph[id].operands.iter().map(|&x| &graph[x]) {
            match &operand.op {
                _ if matches!(routine, Routine::ShortFourier(_)) => {}
                Op::Input(order) => {
                    let moving = order.iter().filter(|&axis| self.shape(operand)[axis] > 1);
                    require(moving.is_sorted(), "an operand is not row-major")?;
                }
                Op::Scalar(_) => {
                    require(matches!(routine, Routine::User(_)), "an operand is a scalar")?;
                }
                _ => {}
            }
        }
        for number in (0..graph.results(id).count()).filter_map(|result| routine.donor(result)) {
            let donor = *graph[id].operands.get(number).ok_or("a donor is not an operand")?;
            // A call's later results name it, but do not read it.
            let readers = graph.nodes.iter().filter(|node| !matches!(node.op, Op::Result(_)));
            let reads = readers.flat_map(|node| &node.operands).filter(|&&x| x == donor).count();
            require(reads == 1, "a donor has another reader")?;
            require(graph[donor].interest == Interest::None, "a donor is still needed")?;
        }
        Ok(())
    }
}
