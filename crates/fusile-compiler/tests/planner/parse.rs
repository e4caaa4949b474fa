//! Reads a graph as it is printed. A call is a sort, and a test may put in another routine.

use fusile_ir::graph::{Graph, Interest, Map, Node, NodeId, Op, Param, Symbols};
use fusile_ir::{Coordinate, DType, Elementwise, Format, Pick, Reduction, Routine};
use std::fmt::Debug;
use std::str::FromStr;

pub fn parse(text: &str) -> (Graph, Symbols) {
    let mut symbols = Symbols::default();
    let nodes = text.lines().map(|line| node(line.trim(), &mut symbols)).collect();
    (Graph { nodes }, symbols)
}

fn node(line: &str, symbols: &mut Symbols) -> Node {
    let (declaration, definition) = line.split_once(" = ").expect("a definition");
    let dtype = DType::from_name(between(declaration, ' ', '[')).expect("a dtype");
    let shape = list(between(declaration, '[', ']')).map(|x| symbols.param(number(x))).collect();
    let operands = list(between(definition, '(', ')')).map(|x| NodeId(number(&x[1..]))).collect();
    let attributes: Vec<&str> =
        definition.split('{').skip(1).filter_map(|x| x.split('}').next()).collect();
    let name = definition.split(['(', ' ']).next().expect("a name");
    let interest = match line.rsplit(' ').next() {
        Some("wanted") => Interest::Wanted,
        Some("held") => Interest::Held,
        _ => Interest::None,
    };
    Node { op: op(name, &attributes, dtype, symbols), dtype, shape, operands, interest }
}

fn op(name: &str, attributes: &[&str], dtype: DType, symbols: &mut Symbols) -> Op {
    let reduction =
        |name| Reduction::ALL.into_iter().find(|op| op.name() == name).expect("a reduction");
    let pick = |text: &str| {
        if text == "indexed" { Pick::Indexed } else { Pick::Along(number(&text[1..])) }
    };
    match (name, attributes) {
        ("input", &[order]) => Op::Input(list(order).map(number::<usize>).collect()),
        ("scalar", &[slot]) => Op::Scalar(number(slot)),
        ("iota", []) => Op::Iota,
        ("astype", []) => Op::Elementwise(Elementwise::Cast(dtype)),
        ("view", maps) => Op::View(maps.iter().map(|text| map(text, symbols)).collect()),
        ("update", maps) => Op::Update(maps.iter().map(|text| map(text, symbols)).collect()),
        ("reduce", &[op, axes]) => {
            Op::Reduce(reduction(op), list(axes).map(number::<usize>).collect())
        }
        ("scan", &[op, axis]) => Op::Scan(reduction(op), number(axis)),
        ("product", []) => Op::Product(Format::Of(dtype)),
        ("concat", &[axis]) => Op::Concat(number(axis)),
        ("gather", &[picks]) => Op::Gather(list(picks).map(pick).collect()),
        ("call", ["sort"]) => {
            Op::Call(Routine::Sort { descending: false, stable: true }, Box::default())
        }
        ("result", &[position]) => Op::Result(number(position)),
        _ => {
            Op::Elementwise(Elementwise::ALL.into_iter().find(|op| op.name() == name).expect(name))
        }
    }
}

fn map(text: &str, symbols: &mut Symbols) -> Map {
    let (shape, coordinates) = text.split_once("->").expect("a map");
    Map {
        shape: list(between(shape, '[', ']')).map(|x| symbols.param(number(x))).collect(),
        coordinates: list(coordinates).map(|x| coordinate(x, symbols)).collect(),
    }
}

fn coordinate(text: &str, symbols: &mut Symbols) -> Coordinate<Param> {
    let (sum, span) = text.split_once(" over ").unwrap_or((text, "1"));
    let mut coordinate =
        Coordinate { span: number(span), offset: symbols.param(0), steps: Default::default() };
    for term in sum.split(" + ") {
        match term.split_once('i') {
            Some((step, axis)) => {
                let step = step.strip_suffix('*').map_or(1, number);
                coordinate.steps.push((number(axis), symbols.param(step)));
            }
            None => coordinate.offset = symbols.param(number(term)),
        }
    }
    coordinate
}

/// What lies between the first `open` and the next `close`, if anything.
fn between(text: &str, open: char, close: char) -> &str {
    text.split_once(open)
        .and_then(|(_, rest)| rest.split_once(close))
        .map_or("", |(inside, _)| inside)
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn number<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().expect(text)
}
