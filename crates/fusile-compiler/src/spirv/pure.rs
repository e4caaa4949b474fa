//! Operations with no effect.

use super::function::FunctionPrinter;
use super::writer::ids;
use fusile_ir::DType::{self, Bool, Float16, Float32, Float64, UInt16, UInt32, UInt64};
use fusile_ir::Kind;
use fusile_ir::kernel::{Pure, Type};
use fusile_ir::primitive::{Binary, Comparison, Unary};
use rspirv::spirv::{BuiltIn, GlslStd450Op as Glsl, Op, Word};

const PAIR: Type = Type { dtype: Float32, lanes: 2 };

impl FunctionPrinter<'_> {
    pub fn pure(&mut self, pure: &Pure, ty: Type) -> Word {
        let (x, dtype) = (self.ids(pure.operands()), ty.dtype);
        match *pure {
            Pure::Constant(bits) => self.out.constant(dtype, bits),
            Pure::Argument(slot) => self.argument(slot, dtype),
            Pure::Hint(..) => x[0],
            Pure::Unary(op, _) => self.unary(op, dtype, x[0]),
            Pure::Binary(op, _) => self.binary(op, dtype, x[0], x[1]),
            Pure::Compare(op, [a, _]) => self.compare(op, self.dtype(a), x[0], x[1]),
            Pure::Fma(_) => {
                let result = self.out.glsl(Glsl::Fma, ty, &x);
                self.out.exactly(result)
            }
            Pure::Select(_) => self.out.compute(Op::Select, dtype, &x),
            Pure::Convert(a) => self.convert(self.dtype(a), dtype, x[0]),
            Pure::Bitcast(a) => self.bitcast(self.dtype(a), dtype, x[0]),
            Pure::Pack(_) => {
                let ty = self.out.ty(ty);
                self.out.instruction(Op::CompositeConstruct, ty, ids(&x))
            }
            Pure::Shuffle([a, _], ref picks) => {
                let (pick, lanes) = (usize::from(picks[0]), self.function.type_of(a).lanes);
                self.out.extract(dtype, x[pick / lanes], pick % lanes)
            }
            Pure::Any(_) => x[0],
            Pure::Lookup(table, index) => self.lookup(table, index),
            Pure::LaneNumbers | Pure::Splat(_) => unreachable!("{pure:?} is for CPUs"),
        }
    }

    fn unary(&mut self, op: Unary, dtype: DType, a: Word) -> Word {
        let extended = match op {
            Unary::Neg if dtype.is_float() => {
                let result = self.out.compute(Op::FNegate, dtype, &[a]);
                return self.out.exactly(result);
            }
            Unary::Neg => return self.out.compute(Op::SNegate, dtype, &[a]),
            Unary::Not if dtype == Bool => return self.out.compute(Op::LogicalNot, dtype, &[a]),
            Unary::Not => return self.out.compute(Op::Not, dtype, &[a]),
            Unary::CountOnes => return self.out.compute(Op::BitCount, dtype, &[a]),
            Unary::Trunc | Unary::RoundEven if dtype == Float64 => return self.whole(op, a),
            Unary::Abs => Glsl::FAbs,
            Unary::Sqrt => Glsl::Sqrt,
            Unary::Floor => Glsl::Floor,
            Unary::Ceil => Glsl::Ceil,
            Unary::Trunc => Glsl::Trunc,
            Unary::RoundEven => Glsl::RoundEven,
        };
        let result = self.out.glsl(extended, Type::scalar(dtype), &[a]);
        self.out.exactly(result)
    }

    /// `Trunc` or `RoundEven` of a `Float64`, both of which Mesa's lavapipe gets wrong.
    fn whole(&mut self, op: Unary, a: Word) -> Word {
        let magnitude = self.unary(Unary::Abs, Float64, a);
        let whole = if op == Unary::Trunc {
            self.unary(Unary::Floor, Float64, magnitude)
        } else {
            let unit_spacing = self.out.constant(Float64, f64::EPSILON.recip().to_bits());
            let sum = self.binary(Binary::Add, Float64, magnitude, unit_spacing);
            let rounded = self.binary(Binary::Sub, Float64, sum, unit_spacing);
            let is_small = self.compare(Comparison::Lt, Float64, magnitude, unit_spacing);
            self.out.compute(Op::Select, Float64, &[is_small, rounded, magnitude])
        };
        let [a, whole] = [a, whole].map(|x| self.bitcast(Float64, UInt64, x));
        let sign_bit = self.out.constant(UInt64, 1 << 63);
        let sign = self.binary(Binary::And, UInt64, a, sign_bit);
        let signed = self.binary(Binary::Or, UInt64, whole, sign);
        self.bitcast(UInt64, Float64, signed)
    }

    fn binary(&mut self, op: Binary, dtype: DType, mut a: Word, mut b: Word) -> Word {
        use Binary::*;
        if op == Div && dtype.is_float() {
            [a, b] = [a, b].map(|x| self.opaque(dtype, x));
        }
        if let Shl | Shr = op {
            let last = self.out.constant(dtype, u64::from(dtype.bits() - 1));
            b = self.out.compute(Op::BitwiseAnd, dtype, &[b, last]);
        }
        let instruction = match (op, dtype.kind()) {
            (Min | Max, _) => {
                let [low, high] = if op == Min { [a, b] } else { [b, a] };
                let wins = self.compare(Comparison::Lt, dtype, low, high);
                let result = self.out.compute(Op::Select, dtype, &[wins, a, b]);
                return if dtype.is_float() { self.out.exactly(result) } else { result };
            }
            // Vulkan leaves `OpSRem` undefined for negative operands.
            (Rem, Kind::Signed) => {
                let quotient = self.binary(Div, dtype, a, b);
                let multiple = self.binary(Mul, dtype, quotient, b);
                return self.binary(Sub, dtype, a, multiple);
            }
            (Add, Kind::Float) => Op::FAdd,
            (Sub, Kind::Float) => Op::FSub,
            (Mul, Kind::Float) => Op::FMul,
            (Div, Kind::Float) => Op::FDiv,
            (And, Kind::Bool) => Op::LogicalAnd,
            (Or, Kind::Bool) => Op::LogicalOr,
            (Xor, Kind::Bool) => Op::LogicalNotEqual,
            (Div, Kind::Signed) => Op::SDiv,
            (Shr, Kind::Signed) => Op::ShiftRightArithmetic,
            (Add, _) => Op::IAdd,
            (Sub, _) => Op::ISub,
            (Mul, _) => Op::IMul,
            (Div, _) => Op::UDiv,
            (Rem, _) => Op::UMod,
            (And, _) => Op::BitwiseAnd,
            (Or, _) => Op::BitwiseOr,
            (Xor, _) => Op::BitwiseXor,
            (Shl, _) => Op::ShiftLeftLogical,
            (Shr, _) => Op::ShiftRightLogical,
        };
        let result = self.out.compute(instruction, dtype, &[a, b]);
        if dtype.is_float() { self.out.exactly(result) } else { result }
    }

    /// The same float, of which the driver can prove nothing. Lavapipe takes `0 / x` to be 0 and
    /// `x / 0` to be anything, if it finds the zero.
    fn opaque(&mut self, dtype: DType, a: Word) -> Word {
        let unsigned = if dtype == Float64 { UInt64 } else { UInt32 };
        // Grids have two axes.
        let group = self.input(BuiltIn::WorkgroupId, 3);
        let zero = self.out.extract(UInt32, group, 2);
        let (bits, zero) = (self.bitcast(dtype, unsigned, a), self.convert(UInt32, unsigned, zero));
        let same = self.binary(Binary::Xor, unsigned, bits, zero);
        self.bitcast(unsigned, dtype, same)
    }

    fn compare(&mut self, op: Comparison, dtype: DType, a: Word, b: Word) -> Word {
        use Comparison::*;
        let instruction = match (op, dtype.kind()) {
            (Lt | Le, Kind::Bool) => {
                let not_a = self.unary(Unary::Not, Bool, a);
                return self.binary(
                    if op == Lt { Binary::And } else { Binary::Or },
                    Bool,
                    not_a,
                    b,
                );
            }
            (Eq, Kind::Bool) => Op::LogicalEqual,
            (Ne, Kind::Bool) => Op::LogicalNotEqual,
            (Eq, Kind::Float) => Op::FOrdEqual,
            (Ne, Kind::Float) => Op::FUnordNotEqual,
            (Lt, Kind::Float) => Op::FOrdLessThan,
            (Le, Kind::Float) => Op::FOrdLessThanEqual,
            (Lt, Kind::Signed) => Op::SLessThan,
            (Le, Kind::Signed) => Op::SLessThanEqual,
            (Eq, _) => Op::IEqual,
            (Ne, _) => Op::INotEqual,
            (Lt, _) => Op::ULessThan,
            (Le, _) => Op::ULessThanEqual,
        };
        let result = self.out.compute(instruction, Bool, &[a, b]);
        if dtype.is_float() { self.out.exactly(result) } else { result }
    }

    pub fn convert(&mut self, from: DType, to: DType, a: Word) -> Word {
        let instruction = match (from.kind(), to.kind()) {
            _ if from == to => return a,
            _ if from == Float16 => return self.widen_half(a),
            _ if to == Float16 => return self.narrow_to_half(a),
            (Kind::Bool, _) => {
                let one = fusile_ir::primitive::convert(Bool, to, 1);
                let [one, zero] = [one, 0].map(|bits| self.out.constant(to, bits));
                return self.out.compute(Op::Select, to, &[a, one, zero]);
            }
            (Kind::Float, Kind::Float) => Op::FConvert,
            (Kind::Float, Kind::Signed) => Op::ConvertFToS,
            (Kind::Float, _) => Op::ConvertFToU,
            (Kind::Signed, Kind::Float) => Op::ConvertSToF,
            (_, Kind::Float) => Op::ConvertUToF,
            _ if from.size() == to.size() => return a,
            (Kind::Signed, _) => Op::SConvert,
            _ => Op::UConvert,
        };
        let result = self.out.compute(instruction, to, &[a]);
        if from.is_float() || to.is_float() { self.out.exactly(result) } else { result }
    }

    /// Through a packed pair, which needs no arithmetic on halves.
    fn widen_half(&mut self, half: Word) -> Word {
        let packed = self.convert(UInt16, UInt32, half);
        let pair = self.out.glsl(Glsl::UnpackHalf2x16, PAIR, &[packed]);
        self.out.extract(Float32, pair, 0)
    }

    fn narrow_to_half(&mut self, single: Word) -> Word {
        let ty = self.out.ty(PAIR);
        let pair = self.out.instruction(Op::CompositeConstruct, ty, ids(&[single, single]));
        let packed = self.out.glsl(Glsl::PackHalf2x16, Type::scalar(UInt32), &[pair]);
        self.convert(UInt32, UInt16, packed)
    }

    pub fn bitcast(&mut self, from: DType, to: DType, a: Word) -> Word {
        let is_same_type = self.out.scalar(from) == self.out.scalar(to);
        if is_same_type { a } else { self.out.compute(Op::Bitcast, to, &[a]) }
    }
}
