//! Prints a graph, one node on each line:
//!
//! ```text
//! %0: float32[64, 48] = input {0, 1} held
//! %1: float32[47, 64] = view(%0) {[47, 64] -> i1, 1 + i0}
//! %2: float32[47] = reduce(%1) {sum} {1} wanted
//! ```
//!
//! Operands are in parentheses, and each attribute is in braces. An input's is the order of its axes
//! in memory. A map gives its own shape, and then where its element `i0, i1, ...` lies in its source.

use super::{Graph, Interest, Map, Node, NodeId, Op, Param, Symbols};
use crate::{Coordinate, Elementwise, Format, Pick};
use std::fmt::{self, Display};

impl Graph {
    /// What its text calls the operation of `id`.
    pub fn name(&self, id: NodeId) -> &'static str {
        Printer { graph: self, symbols: None }.op(&self[id].op).0
    }

    /// The graph's text, with the values of `symbols` in place of their names.
    pub fn display<'a>(&'a self, symbols: &'a Symbols) -> impl Display + 'a {
        Printer { graph: self, symbols: Some(symbols) }
    }
}

impl Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printer { graph: self, symbols: None }.fmt(f)
    }
}

impl Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

struct Printer<'a> {
    graph: &'a Graph,
    symbols: Option<&'a Symbols>,
}

impl Display for Printer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for id in self.graph.ids() {
            let Node { op, dtype, shape, operands, interest } = &self.graph[id];
            let (name, attributes) = self.op(op);
            write!(f, "{id}: {dtype}[{}] = {name}", self.params(shape))?;
            if !operands.is_empty() {
                write!(f, "({})", list(operands))?;
            }
            attributes.iter().try_for_each(|attribute| write!(f, " {{{attribute}}}"))?;
            f.write_str(match interest {
                Interest::None => "\n",
                Interest::Held => " held\n",
                Interest::Wanted => " wanted\n",
            })?;
        }
        Ok(())
    }
}

impl Printer<'_> {
    /// The name of `op`, and its attributes.
    fn op(&self, op: &Op) -> (&'static str, Vec<String>) {
        let maps = |maps: &[Map]| maps.iter().map(|map| self.map(map)).collect();
        let pick = |pick: &Pick| match pick {
            Pick::Along(axis) => format!("i{axis}"),
            Pick::Indexed => "indexed".into(),
        };
        match op {
            Op::Input(order) => ("input", vec![list(order.iter())]),
            Op::Scalar(number) => ("scalar", vec![number.to_string()]),
            Op::Iota => ("iota", Vec::new()),
            Op::Elementwise(Elementwise::PowHalves(halves)) => ("pow", vec![format!("{halves}/2")]),
            Op::Elementwise(op) => (op.name(), Vec::new()),
            Op::View(stack) => ("view", maps(stack)),
            Op::Reduce(op, axes) => ("reduce", vec![op.name().into(), list(axes.iter())]),
            Op::Scan(op, axis) => ("scan", vec![op.name().into(), axis.to_string()]),
            Op::Product(Format::Of(_)) => ("product", Vec::new()),
            Op::Product(Format::Tf32) => ("product", vec!["tf32".into()]),
            Op::Concat(axis) => ("concat", vec![axis.to_string()]),
            Op::Update(stack) => ("update", maps(stack)),
            Op::Gather(picks) => ("gather", vec![list(picks.iter().map(pick))]),
            Op::Call(routine, sizes) => {
                let sizes = (!sizes.is_empty()).then(|| self.params(sizes));
                ("call", [routine.name().into()].into_iter().chain(sizes).collect())
            }
            Op::Result(number) => ("result", vec![number.to_string()]),
        }
    }

    fn map(&self, Map { shape, coordinates }: &Map) -> String {
        format!(
            "[{}] -> {}",
            self.params(shape),
            list(coordinates.iter().map(|x| self.position(x)))
        )
    }

    fn position(&self, Coordinate { span, offset, steps }: &Coordinate<Param>) -> String {
        let step = |&(axis, step): &(usize, Param)| match self.param(step).as_str() {
            "1" => format!("i{axis}"),
            step => format!("{step}*i{axis}"),
        };
        let offset = Some(self.param(*offset)).filter(|offset| offset != "0" || steps.is_empty());
        let terms: Vec<String> = offset.into_iter().chain(steps.iter().map(step)).collect();
        let axes = if *span == 1 { String::new() } else { format!(" over {span}") };
        terms.join(" + ") + &axes
    }

    fn params(&self, params: &[Param]) -> String {
        list(params.iter().map(|&param| self.param(param)))
    }

    fn param(&self, param: Param) -> String {
        match (self.symbols, param) {
            (Some(symbols), _) => symbols.value(param).to_string(),
            (None, Param { symbol: None, plus }) => plus.to_string(),
            (None, Param { symbol: Some(symbol), plus: 0 }) => format!("s{symbol}"),
            (None, Param { symbol: Some(symbol), plus }) => format!("(s{symbol}{plus:+})"),
        }
    }
}

fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
