//! The matrix instructions of each target. A new one is a new row.
//!
//! A row has an instruction's types, shape and rate, and which bit of a lane's or a register's number
//! moves along which axis. Plain multiply-adds on 4×4 sums a lane are one more row. A product's node
//! keeps its operands narrow, so that the choice of instruction does not depend on what was cached.

use super::family::{Target, Vendor};
use super::fragment::{DEPTH, Layout, SIDE, along};
use fusile_ir::DType::{self, BFloat16, Float16, Float32, Float64, Int8};
use fusile_ir::Format::{self, Of, Tf32};
use fusile_ir::kernel::MatrixInstruction;
use std::sync::LazyLock;

/// The bytes of each row or column of a factor that are multiplied as one block: two whole sectors
/// of the cache.
pub const BLOCK_BYTES: usize = 64;

/// Each intrinsic with its factors and shape, and its operations a cycle on one core of each of the
/// vendor's targets. That is 0 where a target lacks it.
type Rows<const TARGETS: usize> = &'static [(&'static str, Format, [usize; 3], [usize; TARGETS])];

/// For gfx908, gfx90a and gfx942. Of two tiles, the one with the smaller side comes first.
#[rustfmt::skip]
const AMD: Rows<3> = &[
    ("amdgcn.mfma.f32.16x16x4f32",      Of(Float32),  [16, 16, 4],  [256,  256,  256]),
    ("amdgcn.mfma.f32.32x32x2f32",      Of(Float32),  [32, 32, 2],  [256,  256,  256]),
    ("amdgcn.mfma.f32.16x16x16f16",     Of(Float16),  [16, 16, 16], [1024, 1024, 2048]),
    ("amdgcn.mfma.f32.32x32x8f16",      Of(Float16),  [32, 32, 8],  [1024, 1024, 2048]),
    ("amdgcn.mfma.f32.16x16x16bf16.1k", Of(BFloat16), [16, 16, 16], [0,    1024, 2048]),
    ("amdgcn.mfma.f32.32x32x8bf16.1k",  Of(BFloat16), [32, 32, 8],  [0,    1024, 2048]),
    ("amdgcn.mfma.i32.16x16x16i8",      Of(Int8),     [16, 16, 16], [1024, 1024, 0]),
    ("amdgcn.mfma.i32.32x32x8i8",       Of(Int8),     [32, 32, 8],  [1024, 1024, 0]),
    ("amdgcn.mfma.i32.16x16x32.i8",     Of(Int8),     [16, 16, 32], [0,    0,    4096]),
    ("amdgcn.mfma.i32.32x32x16.i8",     Of(Int8),     [32, 32, 16], [0,    0,    4096]),
    ("amdgcn.mfma.f64.16x16x4f64",      Of(Float64),  [16, 16, 4],  [0,    256,  256]),
];

/// For sm_80 and sm_90. The rates are the peaks of the A100 and the H100.
#[rustfmt::skip]
const NVIDIA: Rows<2> = &[
    ("nvvm.mma.m16n8k16.row.col.f32.f32", Of(Float16),  [16, 8, 16], [2048, 4096]),
    ("nvvm.mma.m16n8k16.row.col.bf16",    Of(BFloat16), [16, 8, 16], [2048, 4096]),
    ("nvvm.mma.m16n8k8.row.col.tf32",     Tf32,         [16, 8, 8],  [1024, 2048]),
    ("nvvm.mma.m16n8k32.row.col.s8",      Of(Int8),     [16, 8, 32], [4096, 8192]),
    ("nvvm.mma.m8n8k4.row.col.f64",       Of(Float64),  [8, 8, 4],   [128,  256]),
];

/// Vulkan does not tell a rate, so this is the model's guess.
const COOPERATIVE_RATE: usize = 1024;

/// The rate of plain multiply-adds, on 128 lanes.
const PLAIN_RATE: usize = 256;

/// The side of the square of sums that a lane has, where there is no matrix instruction.
const PATCH: usize = 4;

const ROWS: usize = 0;
const COLUMNS: usize = 1;

/// A matrix instruction, and how to use it well.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MatrixCore {
    /// Its types and shape.
    pub instruction: MatrixInstruction,
    /// Operations a cycle on one of the GPU's cores. A multiply-add is two.
    pub rate: usize,
    /// The layouts of the two factors and the sums, unless only the driver knows them.
    pub(crate) layouts: Option<[Layout; 3]>,
}

impl MatrixCore {
    /// One that a Vulkan driver offers, if the schedule can use it.
    pub fn cooperative(factors: Format, shape: [usize; 3], lanes: usize) -> Option<MatrixCore> {
        let instruction = MatrixInstruction { intrinsic: None, factors, shape, lanes };
        let ([rows, columns, depth], size) = (shape, factors.dtype().size());
        // Fragments fit in a block, start on words, and give each lane one at least.
        let fits = shape
            .iter()
            .all(|len| len.is_power_of_two() && (4..=BLOCK_BYTES).contains(&(len * size)))
            && rows.min(columns) * depth.min(rows).min(columns) * size >= 4 * lanes;
        fits.then_some(MatrixCore { instruction, rate: COOPERATIVE_RATE, layouts: None })
    }

    /// Plain multiply-adds of `dtype` in the shape of an instruction, if its elements are whole words.
    /// So the one schedule serves a GPU that has no instruction for them.
    pub(crate) fn plain(dtype: DType, lanes: usize) -> Option<&'static MatrixCore> {
        static ALL: LazyLock<Vec<MatrixCore>> = LazyLock::new(|| {
            let dtypes = DType::ALL.into_iter().filter(|x| !x.is_complex() && x.size() >= 4);
            dtypes.flat_map(|dtype| [4, 8, 16, 32, 64].map(|lanes| patches(dtype, lanes))).collect()
        });
        ALL.iter().find(|x| (x.instruction.factors, x.instruction.lanes) == (Of(dtype), lanes))
    }

    /// Whether it is [no real instruction](Self::plain).
    pub(crate) fn is_plain(&self) -> bool {
        self.instruction.intrinsic.is_none() && self.layouts.is_some()
    }

    /// Those that every device of `target` has.
    pub(crate) fn all_of(target: Target) -> &'static [MatrixCore] {
        static ALL: LazyLock<Vec<Vec<MatrixCore>>> =
            LazyLock::new(|| Target::ALL.iter().map(|&target| list(target)).collect());
        &ALL[target as usize]
    }
}

fn list(target: Target) -> Vec<MatrixCore> {
    match target {
        Target::Spirv | Target::Msl => Vec::new(),
        Target::Sm80 => column(NVIDIA, 0, Vendor::Nvidia),
        Target::Sm90 => column(NVIDIA, 1, Vendor::Nvidia),
        Target::Gfx908 => column(AMD, 0, Vendor::Amd),
        Target::Gfx90a => column(AMD, 1, Vendor::Amd),
        Target::Gfx942 => column(AMD, 2, Vendor::Amd),
    }
}

fn column<const TARGETS: usize>(rows: Rows<TARGETS>, at: usize, vendor: Vendor) -> Vec<MatrixCore> {
    let present = rows.iter().filter(|row| row.3[at] != 0);
    let cores = present.map(|&(intrinsic, factors, shape, rates)| {
        let size = factors.dtype().size();
        let (lanes, layouts) = match vendor {
            Vendor::Amd => (64, mfma(shape, size)),
            Vendor::Nvidia => (32, mma(shape, size)),
        };
        let instruction = MatrixInstruction { intrinsic: Some(intrinsic), factors, shape, lanes };
        MatrixCore { instruction, rate: rates[at], layouts: Some(layouts) }
    });
    cores.collect()
}

/// Lanes go along the side first, and then take runs of the other axis.
fn mfma([side, _, depth]: [usize; 3], size: usize) -> [Layout; 3] {
    let (groups, run) = (64 / side, side * depth / 64);
    let factor = || Layout {
        elements: along(DEPTH, 1..run),
        lanes: [along(SIDE, 1..side), along(DEPTH, run..depth)].concat(),
    };
    let run = if size == 8 { 1 } else { 4 };
    let sums = Layout {
        elements: [along(ROWS, 1..run), along(ROWS, run * groups..side)].concat(),
        lanes: [along(COLUMNS, 1..side), along(ROWS, run..run * groups)].concat(),
    };
    [factor(), factor(), sums]
}

/// A register holds a piece of 8 lines, with 4 lanes on each. More of them go along the side first.
fn mma([rows, _, depth]: [usize; 3], size: usize) -> [Layout; 3] {
    let run = 4usize.div_ceil(size);
    let factor = |side| Layout {
        elements: [along(DEPTH, 1..run), along(SIDE, 8..side), along(DEPTH, 4 * run..depth)]
            .concat(),
        lanes: [along(DEPTH, run..4 * run), along(SIDE, 1..8)].concat(),
    };
    let sums = Layout {
        elements: [along(COLUMNS, 1..2), along(ROWS, 8..rows)].concat(),
        lanes: [along(COLUMNS, 2..8), along(ROWS, 1..8)].concat(),
    };
    [factor(rows), factor(8), sums]
}

/// One step of the sum, for a square of results in each lane. Lanes share their factors.
fn patches(dtype: DType, lanes: usize) -> MatrixCore {
    let down = 1 << (lanes.ilog2() / 2);
    let (rows, columns) = (PATCH * down, PATCH * lanes / down);
    let sums = Layout {
        elements: [along(COLUMNS, 1..PATCH), along(ROWS, 1..PATCH)].concat(),
        lanes: [along(COLUMNS, PATCH..columns), along(ROWS, PATCH..rows)].concat(),
    };
    let [left, right] = [ROWS, COLUMNS].map(|side| Layout {
        elements: along(SIDE, 1..PATCH),
        lanes: sums.lanes.iter().map(|step| [step[side], 0]).collect(),
    });
    let shape = [rows, columns, 1];
    let instruction = MatrixInstruction { intrinsic: None, factors: Of(dtype), shape, lanes };
    MatrixCore { instruction, rate: PLAIN_RATE, layouts: Some([left, right, sums]) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fusile_ir::kernel::simulate::matrix::listings;

    #[test]
    fn the_rows_are_the_vendors() {
        let count: usize = Target::ALL.iter().map(|&x| MatrixCore::all_of(x).len()).sum();
        assert_eq!(count, listings().len());
        for listing in listings() {
            let target = Target::ALL.iter().find(|x| x.name() == listing.target).unwrap();
            let core =
                MatrixCore::all_of(*target).iter().find(|x| x.instruction == listing.instruction);
            let rate = core.expect(listing.mnemonic).rate;
            assert!(listing.rate.is_none_or(|theirs| theirs == rate), "{}", listing.mnemonic);
        }
    }
}
