//! Prints a nest: its loops, its expressions with operands first, and its stores.
//!
//! ```text
//! for i0 < 64
//!   e0: float32 = %0[48*i0 + i1]
//!   e1: float32 = sum(e0) along for i1 < 48 lanes 8
//!   %1[i0] = e1
//! ```
//!
//! `%0` is a node's buffer and `p0` a buffer of partial results. `i1 < 48 by 16*i2` keeps `i1` to the
//! block of 16 that `i2` counts. `d0.1` is the second component of the delinearised position `d0`.
//! Sizes are those of the evaluation at hand.

use super::{Atom, Bound, Buffer, Expr, ExprId, Index, Method, Nest, Source, Var, Window};
use crate::size::Size;
use fusile_ir::Elementwise;
use std::fmt::{self, Display};

impl Display for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "i{}", self.0)
    }
}

impl Display for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Buffer::Node(node) => node.fmt(f),
            Buffer::Partial(number) => write!(f, "p{number}"),
        }
    }
}

impl Display for Nest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let printer = Printer { nest: self, live: self.reachable(&self.roots()) };
        writeln!(
            f,
            "{}",
            if self.loops.is_empty() { "once".into() } else { printer.loops(&self.loops) }
        )?;
        if let Some([row, column]) = self.triangle {
            writeln!(f, "  needed if {column} <= {row}")?;
        }
        let indices = self.live_indices();
        for (of, position) in self.delinearised.iter().enumerate() {
            if indices.iter().any(|index| index.has_component_of(of)) {
                let shape =
                    join(position.shape.iter().map(|&extent| self.sizes.show(extent)), ", ");
                writeln!(f, "  d{of} = {} in [{shape}]", printer.index(&position.flat))?;
            }
        }
        for &id in &printer.live {
            writeln!(f, "  {}: {} = {}", printer.name(id), self.dtype(id), printer.expr(id))?;
        }
        self.stores.iter().try_for_each(|store| {
            let (address, value) = (printer.index(&store.address), printer.name(store.value));
            writeln!(f, "  {}[{address}] = {value}", store.buffer)
        })
    }
}

pub(super) struct Printer<'n> {
    pub nest: &'n Nest<'n>,
    /// Expressions are numbered by their places here, so that dead ones leave no gaps.
    pub live: Vec<ExprId>,
}

impl Printer<'_> {
    pub fn name(&self, id: ExprId) -> String {
        format!("e{}", self.live.iter().position(|&live| live == id).expect("it is live"))
    }

    fn expr(&self, id: ExprId) -> String {
        let expr = &self.nest[id];
        let operands = join(expr.operands().into_iter().map(|x| self.name(x)), ", ");
        let text = match expr {
            Expr::Constant(value) if value.dtype().is_complex() => {
                format!("{}{:+}j", value.re(), value.im())
            }
            Expr::Constant(value) => value.re().to_string(),
            Expr::Scalar(number) => format!("scalar {number}"),
            Expr::Position(index) => self.index(index),
            Expr::Load { source: Source::Buffer(buffer), address, .. } => {
                format!("{buffer}[{}]", self.index(address))
            }
            Expr::Load { source: Source::Tile(_, number), address, .. } => {
                format!("{operands}.{number}[{}]", self.index(address))
            }
            Expr::Gather { node, address, .. } => {
                format!("{node}[{} + {operands}]", self.index(address))
            }
            Expr::Apply(Elementwise::PowHalves(halves), _) => {
                format!("pow({operands}, {halves}/2)")
            }
            Expr::Apply(op, _) => format!("{}({operands})", op.name()),
            Expr::Select(..) => format!("select({operands})"),
            Expr::Fold(fold) => {
                let name = if fold.product.is_some() { "product" } else { fold.op.name() };
                let order =
                    fold.order.map_or("", |x| if x.is_along { " along" } else { " in turn" });
                format!("{name}({operands}){order} {}", self.loops(&fold.vars))
            }
            Expr::Scan(scan) => {
                format!("scan {}({operands}) along {}", scan.op.name(), self.index(&scan.along))
            }
            Expr::Field(_, field) => format!("field {field} of {operands}"),
            Expr::Tile(tile) => {
                let (address, len) = (self.index(&tile.address), self.nest.sizes.show(tile.len));
                let (method, loops) = (method(tile.method), self.loops(&tile.vars));
                format!("{method} tile({operands}) at [{address}] of {len} {loops}")
            }
        };
        let bound = |Bound(index): &Bound| format!("{} >= 0", self.index(index));
        match expr.bounds() {
            [] => text,
            bounds => format!("{text} if {}", join(bounds.iter().map(bound), " and ")),
        }
    }

    fn loops(&self, vars: &[Var]) -> String {
        let (nest, sizes) = (self.nest, self.nest.sizes);
        let range = |&var: &Var| {
            let mut text = format!("{var} < {}", sizes.show(nest.extent(var)));
            if let Some(Window { block, len, reach }) = nest.window(var) {
                text += &format!(" by {}*{block}", sizes.show(len));
                text.extend((reach != [0, 0]).then(|| format!(" reaching {reach:?}")));
            }
            text.extend(nest.vector_lanes(var).map(|lanes| format!(" lanes {lanes}")));
            text.extend((nest.serial == Some(var)).then_some(" serial"));
            text
        };
        format!("for {}", join(vars.iter().map(range), ", "))
    }

    fn index(&self, Index { offset, terms }: &Index) -> String {
        let sizes = self.nest.sizes;
        let term = |&(atom, step): &(Atom, Size)| {
            let atom = match atom {
                Atom::Var(var) => var.to_string(),
                Atom::Component { of, axis } => format!("d{of}.{axis}"),
            };
            if step == Size::ONE { atom } else { format!("{}*{atom}", sizes.show(step)) }
        };
        let offset = (*offset != Size::ZERO || terms.is_empty()).then(|| sizes.show(*offset));
        join(terms.iter().map(term).chain(offset), " + ").replace("+ -", "- ")
    }
}

fn method(method: Method) -> String {
    match method {
        Method::Product(patch) => format!("{}x{} product", patch.rows, patch.columns()),
        other => format!("{other:?}").to_lowercase(),
    }
}

fn join(items: impl Iterator<Item = String>, separator: &str) -> String {
    items.collect::<Vec<_>>().join(separator)
}
