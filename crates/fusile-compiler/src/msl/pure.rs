//! Operations with no effect, as expressions.

use super::function::FunctionPrinter;
use super::names::{name, scalar_name, type_name};
use fusile_ir::DType::{self, *};
use fusile_ir::kernel::{Pure, Type};
use fusile_ir::primitive::{Binary, Comparison, Unary, sign_extend};

/// The type in which integers wrap. A narrower one would be promoted to `int`, which must not overflow.
fn wrapping(dtype: DType) -> &'static str {
    if dtype.size() == 8 { "ulong" } else { "uint" }
}

impl FunctionPrinter<'_> {
    pub fn pure(&self, pure: &Pure, ty: Type) -> String {
        let x: Vec<String> = pure.operands().iter().copied().map(name).collect();
        let (dtype, result) = (ty.dtype, type_name(ty));
        match *pure {
            Pure::Constant(bits) => constant(dtype, bits),
            Pure::Argument(slot) => match dtype {
                Bool => format!("uchar({}) != 0", self.slot(slot)),
                Float32 => format!("as_type<float>(uint({}))", self.slot(slot)),
                _ => format!("{result}({})", self.slot(slot)),
            },
            Pure::Hint(..) | Pure::Any(_) => x[0].clone(),
            Pure::Unary(op, _) => unary(op, dtype, &x[0]),
            Pure::Binary(op, _) => binary(op, dtype, &x[0], &x[1]),
            Pure::Compare(op, _) => x.join(match op {
                Comparison::Eq => " == ",
                Comparison::Ne => " != ",
                Comparison::Lt => " < ",
                Comparison::Le => " <= ",
            }),
            Pure::Fma(_) => format!("fma({})", x.join(", ")),
            Pure::Select(_) => format!("{} ? {} : {}", x[0], x[1], x[2]),
            Pure::Convert(a) => match (self.function.type_of(a).dtype, dtype) {
                (Float16, _) => format!("float(as_type<half>({}))", x[0]),
                (_, Float16) => format!("as_type<ushort>(half({}))", x[0]),
                _ => format!("{result}({})", x[0]),
            },
            Pure::Bitcast(_) => format!("as_type<{result}>({})", x[0]),
            Pure::Pack(_) => format!("{result}({})", x.join(", ")),
            Pure::Shuffle([a, _], ref picks) => {
                let (pick, lanes) = (usize::from(picks[0]), self.function.type_of(a).lanes);
                format!("{}[{}]", x[pick / lanes], pick % lanes)
            }
            Pure::Lookup(table, _) => format!("table{table}[{}]", x[0]),
            Pure::LaneNumbers | Pure::Splat(_) => unreachable!("{pure:?} is for CPUs"),
        }
    }
}

fn constant(dtype: DType, bits: u64) -> String {
    match dtype {
        Bool => (bits != 0).to_string(),
        Float32 => format!("as_type<float>({bits:#010x}u) /* {:?} */", f32::from_bits(bits as u32)),
        // The least has no literal.
        Int64 if bits == 1 << 63 => format!("long({bits:#x}ul)"),
        _ if dtype.is_signed() => sign_extend(dtype, bits).to_string(),
        UInt64 => format!("{bits}ul"),
        _ => format!("{bits}u"),
    }
}

fn unary(op: Unary, dtype: DType, a: &str) -> String {
    let result = scalar_name(dtype);
    match op {
        Unary::Neg if dtype.is_float() => format!("-{a}"),
        Unary::Neg => format!("{result}(-{}({a}))", wrapping(dtype)),
        Unary::Not if dtype == Bool => format!("!{a}"),
        Unary::Not => format!("{result}(~{a})"),
        Unary::Abs => format!("fabs({a})"),
        Unary::Sqrt => format!("precise::sqrt({a})"),
        Unary::Floor => format!("floor({a})"),
        Unary::Ceil => format!("ceil({a})"),
        Unary::Trunc => format!("trunc({a})"),
        Unary::RoundEven => format!("rint({a})"),
        Unary::CountOnes => format!("popcount({a})"),
    }
}

fn binary(op: Binary, dtype: DType, a: &str, b: &str) -> String {
    let (result, wide, last) = (scalar_name(dtype), wrapping(dtype), dtype.bits() - 1);
    let symbol = match op {
        Binary::Min => return format!("{a} < {b} ? {a} : {b}"),
        Binary::Max => return format!("{a} > {b} ? {a} : {b}"),
        Binary::Shl => return format!("{result}({wide}({a}) << ({b} & {last}))"),
        Binary::Shr => return format!("{a} >> ({b} & {last})"),
        Binary::Add => '+',
        Binary::Sub => '-',
        Binary::Mul => '*',
        Binary::Div => '/',
        Binary::Rem => '%',
        Binary::And => '&',
        Binary::Or => '|',
        Binary::Xor => '^',
    };
    if dtype.is_integer() && result != wide && matches!(op, Binary::Add | Binary::Sub | Binary::Mul)
    {
        format!("{result}({wide}({a}) {symbol} {wide}({b}))")
    } else {
        format!("{a} {symbol} {b}")
    }
}
