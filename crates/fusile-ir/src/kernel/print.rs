//! The kernel IR as text, for people.

use super::{
    Access, Block, Function, Kernel, Lines, MatrixInstruction, MatrixOp, Op, Place, Pure, Slot,
    Statement, Type, Value,
};
use crate::Scalar;
use std::fmt::{self, Display, Formatter};

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.lanes == 1 { self.dtype.fmt(f) } else { write!(f, "{}x{}", self.dtype, self.lanes) }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.place {
            Place::Buffer(slot) => write!(f, "${slot}[{}]", self.index)?,
            Place::Scratch => write!(f, "scratch[{}]", self.index)?,
            Place::Shared(array) => write!(f, "shared{array}[{}]", self.index)?,
        }
        self.mask.map_or(Ok(()), |mask| write!(f, " if {mask}"))
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let slot = |(number, slot): (usize, &Slot)| match slot {
            Slot::Buffer => format!("${number}: buffer"),
            Slot::Scalar(dtype) => format!("${number}: {dtype}"),
        };
        writeln!(f, "arguments {}", list(self.slots.iter().enumerate().map(slot)))?;
        if let Some(workgroup) = &self.workgroup {
            let arrays = workgroup.arrays.iter().map(|(dtype, len)| format!("{dtype}[{len}]"));
            writeln!(f, "{} threads, sharing [{}]", workgroup.threads, list(arrays))?;
        }
        for (number, subroutine) in self.subroutines.iter().enumerate() {
            subroutine.print(f, &format!("subroutine{number}"))?;
        }
        self.entry.print(f, "entry")
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Function {
    fn print(&self, f: &mut Formatter<'_>, name: &str) -> fmt::Result {
        writeln!(f, "{name}({})", self.declare(&self.parameters))?;
        self.print_block(f, &self.body, 1)
    }

    fn declare(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| format!("{value}: {}", self.type_of(value))))
    }

    fn print_block(&self, f: &mut Formatter<'_>, block: &Block, depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for statement in &block.statements {
            writeln!(f, "{indent}{}", self.headline(statement))?;
            let (first, word, second) = match &statement.op {
                Op::If { arms: [then, otherwise], .. } => (then, "else", otherwise),
                Op::Loop { test, body, .. } => (test, "do", body),
                _ => continue,
            };
            self.print_block(f, first, depth + 1)?;
            writeln!(f, "{indent}{word}")?;
            self.print_block(f, second, depth + 1)?;
        }
        if block.yields.is_empty() {
            Ok(())
        } else {
            writeln!(f, "{indent}yield {}", list(&block.yields))
        }
    }

    /// A statement without its blocks.
    pub(super) fn headline(&self, Statement { results, op }: &Statement) -> String {
        let action = match op {
            Op::Pure(pure) => describe(pure, self.type_of(results[0])),
            Op::Load(access) => format!("load {access}"),
            Op::Store(access, value) => format!("store {value} to {access}"),
            Op::Stream(access, value) => format!("stream {value} to {access}"),
            Op::Prefetch(access, dtype) => format!("prefetch {dtype} {access}"),
            Op::Fence => "fence".into(),
            Op::Barrier => "barrier".into(),
            Op::Exchange([value, lane]) => format!("{value} of lane {lane}"),
            Op::Ballot(flag) => format!("ballot {flag}"),
            Op::Atomic(op, access, value) => {
                format!("atomic {op:?} {value} to {access}").to_lowercase()
            }
            Op::Matrix(instruction, op) => describe_matrix(instruction, op),
            Op::LoadTiles(access, false) => format!("load tiles {access}"),
            Op::LoadTiles(access, true) => format!("load transposed tiles {access}"),
            Op::Copy([from, to], _) => format!("start to copy {from} to {to}"),
            Op::AwaitCopies(left) => format!("await all but {left} batches of copies"),
            Op::KeepOrder => "keep order".into(),
            Op::Call(number, arguments) => format!("subroutine{number}({})", list(arguments)),
            Op::If { condition, rare, .. } => {
                format!("if {}{condition}", if *rare { "rarely " } else { "" })
            }
            Op::Loop { state, initial, .. } => {
                format!("from {} = {} while", list(state), list(initial))
            }
        };
        if results.is_empty() { action } else { format!("{} = {action}", self.declare(results)) }
    }
}

fn describe(pure: &Pure, ty: Type) -> String {
    let name = match pure {
        Pure::Constant(bits) => {
            let value = Scalar::from_parts(ty.dtype, [*bits, 0]);
            return value.integer().map_or_else(|| format!("{:?}", value.re()), |n| n.to_string());
        }
        Pure::LaneNumbers => return "lane numbers".into(),
        Pure::Argument(slot) => return format!("${slot}"),
        Pure::Unary(op, _) => format!("{op:?}"),
        Pure::Binary(op, _) => format!("{op:?}"),
        Pure::Compare(op, _) => format!("{op:?}"),
        Pure::Fma(_) => "fma".into(),
        Pure::Select(_) => "select".into(),
        Pure::Convert(_) => "convert".into(),
        Pure::Bitcast(_) => "bitcast".into(),
        Pure::Splat(_) => "splat".into(),
        Pure::Pack(_) => "pack".into(),
        Pure::Shuffle(_, picks) => format!("shuffle {picks:?}"),
        Pure::Any(_) => "any".into(),
        Pure::Hint(_, hint) => format!("{hint:?}"),
        Pure::Lookup(table, _) => format!("table{table}"),
    };
    format!("{} {}", name.to_lowercase(), list(pure.operands()))
}

fn describe_matrix(instruction: &MatrixInstruction, op: &MatrixOp) -> String {
    let place = |Lines { start, pitch, are_rows }: &Lines| {
        format!("{start}, {} {pitch} apart", if *are_rows { "rows" } else { "columns" })
    };
    match op {
        MatrixOp::Zero => "zero sums".into(),
        MatrixOp::MultiplyAdd(operands) => format!("{instruction} {}", list(operands)),
        MatrixOp::Load(role, lines) => format!("load {role:?} {}", place(lines)).to_lowercase(),
        MatrixOp::Store(lines, sums) => format!("store {sums} to {}", place(lines)),
    }
}

impl Display for MatrixInstruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let ([rows, columns, depth], dtype) = (self.shape, self.factors.dtype());
        match self.intrinsic {
            Some(intrinsic) => f.write_str(intrinsic),
            None => write!(f, "cooperative {rows}x{columns}x{depth} {dtype} matrices"),
        }
    }
}
