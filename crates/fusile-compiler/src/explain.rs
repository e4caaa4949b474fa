//! A plan in words.

use crate::Target;
use crate::fuse::Fused;
use crate::nest::{Buffer, Expr, Method, Source};
use crate::plan::{Account, Argument, Command, Pass, Plan, Step};
use fusile_ir::graph::{Graph, NodeId, Op, Symbols};
use fusile_ir::kernel::Slot;

use std::fmt::{self, Write};

/// The most kinds of operation that are named for one kernel.
const MOST_NAMED: usize = 12;

impl Account {
    /// Takes in one of the step's kernels.
    pub(crate) fn add(&mut self, Fused { nest, outputs, call, .. }: &Fused, graph: &Graph) {
        if let Some(call) = call {
            self.reads
                .extend(call.operands.iter().filter(|&&x| !matches!(graph[x].op, Op::Scalar(_))));
            self.operations.push((call.routine.name().to_owned().into(), 1));
        }
        for id in nest.reachable(&nest.roots()) {
            let name = match nest[id] {
                Expr::Apply(op, _) => op.name(),
                Expr::Fold(ref fold) if fold.product.is_some() => "matmul",
                Expr::Fold(ref fold) => fold.op.name(),
                Expr::Scan(_) => "scan",
                Expr::Tile(ref tile) if matches!(tile.method, Method::Fourier(_)) => "fft",
                Expr::Select(..) => "piecewise choice",
                Expr::Gather { node, .. } => {
                    self.reads.push(node);
                    "gather"
                }
                Expr::Load { source: Source::Buffer(Buffer::Node(node)), .. } => {
                    self.reads.push(node);
                    continue;
                }
                _ => continue,
            };
            match self.operations.iter_mut().find(|known| known.0 == name) {
                Some(known) => known.1 += 1,
                None => self.operations.push((name.into(), 1)),
            }
        }
        self.reads.sort_unstable();
        self.reads.dedup();
        self.reads.retain(|&read| self.outputs.iter().all(|output| output.0 != read));
        self.outputs.extend(outputs);
    }

    /// The nodes that it computes: all from its outputs back to what it reads.
    pub fn nodes(&self, graph: &Graph) -> Vec<NodeId> {
        let mut nodes: Vec<NodeId> = self.outputs.iter().map(|output| output.0).collect();
        for id in graph.ids().rev() {
            if nodes.contains(&id) {
                // A write leaves its base to the step that made that.
                let operands = graph[id]
                    .operands
                    .iter()
                    .skip(usize::from(matches!(graph[id].op, Op::Update(_))));
                nodes.extend(operands.filter(|operand| !self.reads.contains(operand)));
            }
        }
        nodes
    }

    /// Its operations and the shape of its first output, on one short line, or a user's name for it.
    pub fn title(&self, graph: &Graph, symbols: &Symbols) -> String {
        if let Op::Call(routine @ fusile_ir::Routine::User(_), _) = &graph[self.outputs[0].0].op {
            return routine.name().into();
        }
        let mut names: Vec<&str> = self.operations.iter().rev().take(4).map(|x| &*x.0).collect();
        names.extend((self.operations.len() > names.len()).then_some("..."));
        let names = if names.is_empty() { "copy".into() } else { names.join(", ") };
        format!("{names} -> {}", type_name(graph, symbols, self.outputs[0].0))
    }
}

/// Such as "in0 float32[3, 4]".
fn node_name(graph: &Graph, symbols: &Symbols, node: NodeId) -> String {
    let letter = if matches!(graph[node].op, Op::Input(_)) { "in" } else { "t" };
    format!("{letter}{} {}", node.0, type_name(graph, symbols, node))
}

/// Such as "float32[3, 4]".
fn type_name(graph: &Graph, symbols: &Symbols, node: NodeId) -> String {
    let shape: Vec<String> =
        graph[node].shape.iter().map(|&x| symbols.value(x).to_string()).collect();
    format!("{}[{}]", graph[node].dtype, shape.join(", "))
}

impl Pass {
    /// What each slot of its argument block holds.
    pub fn describe_arguments(&self, graph: &Graph, symbols: &Symbols) -> Vec<String> {
        let describe = |(slot, argument): (&Slot, &Argument)| match (slot, argument) {
            (_, Argument::Buffer { buffer, offset }) => {
                let name = match *buffer {
                    Buffer::Node(node) => node_name(graph, symbols, node),
                    Buffer::Partial(number) => format!("partial result {number}"),
                };
                format!("address of byte {} of {name}", offset.evaluate(&symbols.0))
            }
            (Slot::Scalar(dtype), Argument::Size(size)) => {
                format!("{dtype} {}", size.evaluate(&symbols.0))
            }
            (Slot::Scalar(dtype), Argument::Scalar { number, part }) => {
                format!("{dtype} scalar {number}{}", ["", ", imaginary part"][*part])
            }
            (Slot::Buffer, _) => unreachable!("it holds an address"),
        };
        self.kernel.slots.iter().zip(&self.arguments).map(describe).collect()
    }
}

impl<K> Plan<K> {
    /// Describes the plan for `graph`, given the symbols that its guards returned. `cost` gives the
    /// lines that say what a pass takes, and how it would be split. `origin` names the user's lines for some nodes.
    /// The `device` has its name, and its target if it is a GPU.
    pub fn explain(
        &self,
        out: &mut impl Write,
        graph: &Graph,
        symbols: &Symbols,
        (device, target): (impl fmt::Display, Option<Target>),
        cost: impl Fn(&Step<K>, &Pass<K>) -> String,
        origin: impl Fn(Vec<NodeId>) -> String,
    ) -> fmt::Result {
        let name = |node| node_name(graph, symbols, node);
        let list =
            |items: Vec<String>| if items.is_empty() { "nothing".into() } else { items.join(", ") };
        writeln!(out, "{} on {device}", counted(self.steps.len(), "kernel"))?;
        for (number, step) in self.steps.iter().enumerate() {
            let Account { outputs, reads, operations, rewrites } = &step.account;
            writeln!(out, "kernel {}", number + 1)?;
            let lines = origin(step.account.nodes(graph));
            if !lines.is_empty() {
                writeln!(out, "  from      {lines}")?;
            }
            writeln!(out, "  reads     {}", list(reads.iter().map(|&node| name(node)).collect()))?;
            let named =
                operations.iter().take(MOST_NAMED).map(|(name, count)| format!("{count} {name}"));
            let rest = (operations.len() > MOST_NAMED).then(|| "and more".into());
            writeln!(out, "  computes  {}", list(named.chain(rest).collect()))?;
            for &(node, reason) in outputs {
                let donor = step.allocates.iter().find(|x| x.node == node).and_then(|x| x.reuses);
                let place = donor.map_or(String::new(), |donor| format!(" over {}", name(donor)));
                writeln!(out, "  writes    {}{place}, because {reason}", name(node))?;
            }
            if !rewrites.is_empty() {
                writeln!(out, "  rewrites  {}", rewrites.join(", "))?;
            }
            if target.is_some() && step.call.is_some() {
                writeln!(out, "  visits    the host, since {device} has no kernel for it")?;
            }
            for command in step.commands() {
                match command {
                    Command::Pass(pass) => {
                        let (notes, bytes) = (&pass.notes, 8 * pass.arguments.len());
                        write!(
                            out,
                            "  pass      {notes}; {bytes} argument bytes\n{}",
                            cost(step, pass)
                        )?
                    }
                    Command::Library(call) => {
                        let vendor = target.and_then(Target::vendor).expect("it has libraries");
                        let (library, name) = (call.function.library(vendor), call.function.name());
                        writeln!(out, "  library   {library}'s {name}")?
                    }
                }
            }
        }
        Ok(())
    }
}

/// Such as "1 kernel" or "2 kernels".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
