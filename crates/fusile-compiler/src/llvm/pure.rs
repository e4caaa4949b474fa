//! Arithmetic.

use super::function::FunctionPrinter;
use super::types;
use fusile_ir::DType;
use fusile_ir::kernel::{Pure, Type, Value};
use fusile_ir::primitive::{Binary, Comparison, Unary};

impl FunctionPrinter<'_> {
    /// Writes whatever `pure` takes, and returns its result as an operand.
    pub fn pure(&mut self, pure: &Pure, ty: Type) -> String {
        let name = types::name(ty);
        let instruction = match *pure {
            Pure::Constant(bits) => return types::constant(ty, bits),
            Pure::LaneNumbers => return types::vector(types::element(ty.dtype), 0..ty.lanes),
            Pure::Argument(slot) => return self.argument(slot, ty),
            Pure::Lookup(table, index) => return self.lookup(table, index, ty),
            Pure::Hint(a, _) => return self.spelling(a).into(),
            Pure::Unary(op, a) => self.unary(op, a),
            Pure::Binary(op, operands) => self.binary(op, operands),
            Pure::Compare(op, operands) => self.compare(op, operands),
            Pure::Fma(operands) => self.overloaded("fma", &operands),
            Pure::Select([condition, a, b]) => {
                format!("select {}, {}, {}", self.typed(condition), self.typed(a), self.typed(b))
            }
            Pure::Convert(a) => self.convert(a, ty),
            Pure::Bitcast(a) => format!("bitcast {} to {name}", self.typed(a)),
            Pure::Splat(a) => {
                let first = self
                    .instruction(format!("insertelement {name} poison, {}, i64 0", self.typed(a)));
                format!(
                    "shufflevector {name} {first}, {name} poison, <{} x i32> zeroinitializer",
                    ty.lanes
                )
            }
            Pure::Pack(ref scalars) => return self.pack(ty, &self.spellings(scalars)),
            Pure::Shuffle(pair, ref picks) if ty.lanes == 1 => {
                let (pick, width) = (usize::from(picks[0]), self.type_of(pair[0]).lanes);
                format!("extractelement {}, i64 {}", self.typed(pair[pick / width]), pick % width)
            }
            Pure::Shuffle([a, b], ref picks) => {
                let picks = types::vector("i32", picks.iter().map(|&lane| lane.into()));
                format!(
                    "shufflevector {}, {}, <{} x i32> {picks}",
                    self.typed(a),
                    self.typed(b),
                    ty.lanes
                )
            }
            Pure::Any(a) => {
                let bits = format!("i{}", self.type_of(a).lanes);
                format!(
                    "icmp ne {bits} {}, 0",
                    self.instruction(format!("bitcast {} to {bits}", self.typed(a)))
                )
            }
        };
        self.instruction(instruction)
    }

    /// The vector that has these operands for its lanes.
    pub fn pack(&mut self, ty: Type, lanes: &[String]) -> String {
        let (name, element) = (types::name(ty), types::element(ty.dtype));
        lanes.iter().enumerate().fold("poison".into(), |vector, (at, lane)| {
            self.instruction(format!("insertelement {name} {vector}, {element} {lane}, i64 {at}"))
        })
    }

    /// A call to an intrinsic whose operands and result all have one type.
    fn overloaded(&mut self, intrinsic: &str, operands: &[Value]) -> String {
        let ty = self.type_of(operands[0]);
        let name = types::name(ty);
        let operands = self.spellings(operands);
        let arguments: Vec<(&str, &str)> =
            operands.iter().map(|operand| (&*name, &**operand)).collect();
        self.intrinsic(&name, &format!("{intrinsic}.{}", types::suffix(ty)), &arguments)
    }

    fn unary(&mut self, op: Unary, a: Value) -> String {
        let ty = self.type_of(a);
        let intrinsic = match op {
            Unary::CountOnes => "ctpop",
            Unary::Neg if ty.dtype.is_float() => return format!("fneg {}", self.typed(a)),
            Unary::Neg => {
                return format!("sub {} zeroinitializer, {}", types::name(ty), self.spelling(a));
            }
            Unary::Not => {
                return format!("xor {}, {}", self.typed(a), types::constant(ty, u64::MAX));
            }
            Unary::Abs => "fabs",
            Unary::Sqrt => "sqrt",
            Unary::Floor => "floor",
            Unary::Ceil => "ceil",
            Unary::Trunc => "trunc",
            Unary::RoundEven => "nearbyint",
        };
        self.overloaded(intrinsic, &[a])
    }

    fn binary(&mut self, op: Binary, [a, b]: [Value; 2]) -> String {
        let ty = self.type_of(a);
        let mut right = self.spelling(b).to_string();
        let opcode = match op {
            Binary::Add => by_kind(ty.dtype, ["fadd", "add", "add"]),
            Binary::Sub => by_kind(ty.dtype, ["fsub", "sub", "sub"]),
            Binary::Mul => by_kind(ty.dtype, ["fmul", "mul", "mul"]),
            Binary::Div => by_kind(ty.dtype, ["fdiv", "sdiv", "udiv"]),
            Binary::Rem if ty.dtype.is_signed() => "srem",
            Binary::Rem => "urem",
            Binary::And => "and",
            Binary::Or => "or",
            Binary::Xor => "xor",
            Binary::Min | Binary::Max => {
                let less =
                    self.compare(Comparison::Lt, if op == Binary::Min { [a, b] } else { [b, a] });
                let (less, flags) = (self.instruction(less), types::name(ty.of(DType::Bool)));
                return format!("select {flags} {less}, {}, {}", self.typed(a), self.typed(b));
            }
            Binary::Shl | Binary::Shr => {
                let width = types::constant(ty, u64::from(ty.dtype.bits() - 1));
                right = self.instruction(format!("and {}, {width}", self.typed(b)));
                if op == Binary::Shl {
                    "shl"
                } else if ty.dtype.is_signed() {
                    "ashr"
                } else {
                    "lshr"
                }
            }
        };
        format!("{opcode} {}, {right}", self.typed(a))
    }

    fn compare(&self, op: Comparison, [a, b]: [Value; 2]) -> String {
        let opcodes = match op {
            Comparison::Eq => ["fcmp oeq", "icmp eq", "icmp eq"],
            Comparison::Ne => ["fcmp une", "icmp ne", "icmp ne"],
            Comparison::Lt => ["fcmp olt", "icmp slt", "icmp ult"],
            Comparison::Le => ["fcmp ole", "icmp sle", "icmp ule"],
        };
        format!(
            "{} {}, {}",
            by_kind(self.type_of(a).dtype, opcodes),
            self.typed(a),
            self.spelling(b)
        )
    }

    fn convert(&mut self, a: Value, ty: Type) -> String {
        let (from, to, name, typed) =
            (self.type_of(a).dtype, ty.dtype, types::name(ty), self.typed(a));
        let half = types::lanes_of("half", ty.lanes);
        let opcode = match (from.is_float(), to.is_float()) {
            _ if from == DType::Float16 => {
                return format!(
                    "fpext {half} {} to {name}",
                    self.instruction(format!("bitcast {typed} to {half}"))
                );
            }
            _ if to == DType::Float16 => {
                return format!(
                    "bitcast {half} {} to {name}",
                    self.instruction(format!("fptrunc {typed} to {half}"))
                );
            }
            (true, false) => {
                // Out of range it would be poison, which is worse than arbitrary.
                let opcode = if to.is_signed() { "fptosi" } else { "fptoui" };
                return format!(
                    "freeze {name} {}",
                    self.instruction(format!("{opcode} {typed} to {name}"))
                );
            }
            (false, true) if from.is_signed() => "sitofp",
            (false, true) => "uitofp",
            _ if from == DType::Bool || from.size() < to.size() => {
                by_kind(from, ["fpext", "sext", "zext"])
            }
            _ if from.size() > to.size() => by_kind(from, ["fptrunc", "trunc", "trunc"]),
            _ => "bitcast",
        };
        format!("{opcode} {typed} to {name}")
    }
}

/// The spelling for floats, signed integers, or the rest.
fn by_kind(dtype: DType, [float, signed, other]: [&'static str; 3]) -> &'static str {
    match () {
        _ if dtype.is_float() => float,
        _ if dtype.is_signed() => signed,
        _ => other,
    }
}
