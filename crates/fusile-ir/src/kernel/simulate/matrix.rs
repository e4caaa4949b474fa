//! What matrix instructions compute, by their vendors' own tables.
//!
//! The compiler has formulas for the same layouts and never sees these, so each checks the other.
//! Registers are passed as bytes: all of lane 0's, then all of lane 1's, and so on.

use crate::kernel::{MatrixInstruction, Role};
use crate::primitive::{self, float_bits, float_value, sign_extend};
use crate::{DType, Format};
use std::sync::OnceLock;

const INSTRUCTIONS: &str = include_str!("../../../matrix-cores/instructions.csv");

macro_rules! embed {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("../../../matrix-cores/", $name)))),*]
    };
}

const LAYOUTS: &[(&str, &str)] = embed! {
    "mma_m16n8k16_bf16.csv"
    "mma_m16n8k16_f16.csv"
    "mma_m16n8k32_s8.csv"
    "mma_m16n8k8_tf32.csv"
    "mma_m8n8k4_f64.csv"
    "v_mfma_f32_16x16x16bf16_1k.csv"
    "v_mfma_f32_16x16x16f16.csv"
    "v_mfma_f32_16x16x4f32.csv"
    "v_mfma_f32_32x32x2f32.csv"
    "v_mfma_f32_32x32x8bf16_1k.csv"
    "v_mfma_f32_32x32x8f16.csv"
    "v_mfma_f64_16x16x4f64.csv"
    "v_mfma_i32_16x16x16i8.csv"
    "v_mfma_i32_16x16x32_i8.csv"
    "v_mfma_i32_32x32x16_i8.csv"
    "v_mfma_i32_32x32x8i8.csv"
};

/// A row of the vendors' list of instructions.
pub struct Listing {
    /// The target that has it.
    pub target: &'static str,
    /// Its name in assembly.
    pub mnemonic: &'static str,
    /// Its types and shape.
    pub instruction: MatrixInstruction,
    /// Operations a cycle on one core, if the vendor says.
    pub rate: Option<usize>,
    layout: &'static str,
    unit: OnceLock<Unit>,
}

/// Every instruction of every target.
pub fn listings() -> &'static [Listing] {
    static ALL: OnceLock<Vec<Listing>> = OnceLock::new();
    ALL.get_or_init(|| records(INSTRUCTIONS).map(|fields| Listing::parse(&fields)).collect())
}

/// The only quoted field, which is split too, lies between those that are used.
fn records(csv: &str) -> impl Iterator<Item = Vec<&str>> {
    csv.lines().skip(1).map(|line| line.split(',').collect())
}

fn number(field: &str) -> usize {
    field.parse().expect("the tables are well formed")
}

impl Listing {
    fn parse(fields: &[&'static str]) -> Listing {
        let [target, mnemonic, factors, _, m, n, k, lanes, _, rate, intrinsic, .., file] = *fields
        else {
            unreachable!("the tables are well formed")
        };
        let factors = match factors {
            "i8" => Format::Of(DType::Int8),
            "f16" => Format::Of(DType::Float16),
            "bf16" => Format::Of(DType::BFloat16),
            "tf32" => Format::Tf32,
            "f32" => Format::Of(DType::Float32),
            _ => Format::Of(DType::Float64),
        };
        let (intrinsic, shape) = (intrinsic.strip_prefix("llvm."), [m, n, k].map(number));
        Listing {
            target,
            mnemonic,
            instruction: MatrixInstruction { intrinsic, factors, shape, lanes: number(lanes) },
            rate: rate.parse().ok(),
            layout: LAYOUTS.iter().find(|known| known.0 == file).expect("it is embedded").1,
            unit: OnceLock::new(),
        }
    }

    /// What executes it.
    pub fn unit(&self) -> &Unit {
        self.unit.get_or_init(|| {
            let mut unit = Unit::row_major(self.instruction);
            for fields in records(self.layout) {
                let role = Role::ALL["ABD".find(fields[0]).expect("it names a matrix")];
                let [row, column, lane, register, bit] =
                    [1, 2, 3, 5, 6].map(|at| number(fields[at]));
                let byte = lane * self.instruction.fragment(role).bytes() + 4 * register + bit / 8;
                unit.bytes[role as usize][row * self.instruction.extents(role)[1] + column] = byte;
            }
            unit
        })
    }
}

/// Executes one instruction.
#[derive(Clone)]
pub struct Unit {
    instruction: MatrixInstruction,
    /// Where each element of each matrix lies in the registers, row by row.
    bytes: [Vec<usize>; 3],
}

impl Unit {
    /// With the layouts that the simulator gives to cooperative matrices.
    pub(super) fn row_major(instruction: MatrixInstruction) -> Unit {
        let bytes = Role::ALL.map(|role| {
            let [rows, columns] = instruction.extents(role);
            (0..rows * columns).map(|at| at * instruction.dtype(role).size()).collect()
        });
        Unit { instruction, bytes }
    }

    /// Adds the product of the `factors` to `sums`. Hardware may round otherwise.
    pub fn multiply_add(&self, factors: [&[u8]; 2], sums: &mut [u8]) {
        let (format, [_, columns, depth]) = (self.instruction.factors, self.instruction.shape);
        let [a, b] = [0, 1].map(|side| {
            let element = |&byte: &usize| factor(format, &factors[side][byte..]);
            self.bytes[side].iter().map(element).collect::<Vec<f64>>()
        });
        let dtype = self.instruction.dtype(Role::Sums);
        for (row, bytes) in a.chunks(depth).zip(self.bytes[2].chunks(columns)) {
            for (column, &byte) in bytes.iter().enumerate() {
                let terms = row.iter().enumerate().map(|(k, a)| a * b[k * columns + column]);
                let (product, sum) = (terms.sum::<f64>(), primitive::read(dtype, &sums[byte..]));
                let sum = match dtype {
                    DType::Int32 => sum.wrapping_add(product as i64 as u64),
                    _ => float_bits(dtype, float_value(dtype, sum) + product),
                };
                primitive::write(dtype, sum, &mut sums[byte..]);
            }
        }
    }
}

#[inline(always)]
fn factor(format: Format, bytes: &[u8]) -> f64 {
    let bits = primitive::read(format.dtype(), bytes);
    match format {
        Format::Tf32 => float_value(DType::Float32, bits & !0x1fff),
        Format::Of(DType::Int8) => sign_extend(DType::Int8, bits) as f64,
        Format::Of(dtype) => float_value(dtype, bits),
    }
}

/// The registers that [`Op::LoadTiles`](crate::kernel::Op::LoadTiles) fills, given the 16 bytes at
/// each lane's address.
pub fn deal_tiles(rows: &[u8], transposes: bool) -> Vec<u8> {
    let half_word = |at: usize| {
        let (lane, tile, half) = (at / 8, at / 2 % 4, at % 2);
        let (down, across) = (lane / 4, lane % 4 * 2 + half);
        let (row, column) = if transposes { (across, down) } else { (down, across) };
        rows.as_chunks::<2>().0[(8 * tile + row) * 8 + column]
    };
    (0..256).flat_map(half_word).collect()
}
