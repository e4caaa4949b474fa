//! Every matrix instruction of every target: its results, its code, and what it takes of a core.

use crate::harness::assembly;
use fusile::internal::testing::{Config, configure, register_backend, thread_stats};
use fusile::{Array, DType, Device, Target, eval, explain, internal};
use fusile_compiler::{Gpu, MatrixCore};
use fusile_ir::Format;
use fusile_ir::kernel::simulate::matrix::listings;
use fusile_ir::kernel::{Kernel, MatrixInstruction, Role};
use fusile_runtime::Error;
use fusile_runtime::gpu::backend::{Backend, Resource, Slot};
use fusile_runtime::gpu::sim;
use fusile_runtime::gpu::vendor::{CUDA, ROCM};
use std::collections::HashSet;

/// A GPU that admits to only one of its matrix instructions.
struct Narrowed(Box<dyn Backend>, &'static MatrixCore);

impl Backend for Narrowed {
    fn gpu(&self) -> Gpu {
        Gpu { matrix_cores: std::slice::from_ref(self.1), ..self.0.gpu() }
    }

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Resource>, Error> {
        self.0.allocate(bytes)
    }

    fn write(&self, buffer: &Resource, bytes: &[u8]) -> Result<(), Error> {
        self.0.write(buffer, bytes)
    }

    fn read(&self, buffer: &Resource, bytes: &mut [u8]) -> Result<(), Error> {
        self.0.read(buffer, bytes)
    }

    fn compile(&self, kernel: &Kernel) -> Result<Box<Resource>, Error> {
        self.0.compile(kernel)
    }

    unsafe fn launch(&self, code: &Resource, groups: u64, slots: &[Slot]) -> Result<(), Error> {
        // SAFETY: the contract is the same.
        unsafe { self.0.launch(code, groups, slots) }
    }

    fn finish(&self) -> Result<(), Error> {
        self.0.finish()
    }
}

fn narrowed(backend: Box<dyn Backend>, core: &'static MatrixCore) -> (Device, MatrixInstruction) {
    (register_backend("narrowed", Box::new(Narrowed(backend, core))), core.instruction)
}

/// A simulated device for each row of each target.
fn rows() -> impl Iterator<Item = (Target, (Device, MatrixInstruction))> {
    Target::ALL.iter().flat_map(|&target| {
        Gpu::of(target).matrix_cores.iter().map(move |x| (target, narrowed(sim::open(target), x)))
    })
}

/// Seeded integers whose products have exact sums, stored by columns if they are `transposed`.
fn integers([rows, columns]: [usize; 2], transposed: bool, dtype: DType, device: Device) -> Array {
    let mut rng = fastrand::Rng::with_seed((rows + 2 * columns) as u64 + u64::from(transposed));
    let limit = if dtype == DType::Int8 { 128 } else { 32 };
    let values: Vec<i32> = (0..rows * columns).map(|_| rng.i32(-limit..limit)).collect();
    let shape = if transposed { [columns, rows] } else { [rows, columns] };
    let stored = Array::from_slice(shape, &values).astype(dtype).to_device(device);
    eval(&[&stored]);
    if transposed { stored.t() } else { stored }
}

/// A pending product of `[m, n, k]`, in the dtypes of `instruction`.
fn product(
    device: Device,
    instruction: MatrixInstruction,
    [m, n, k]: [usize; 3],
    transposed: [bool; 2],
) -> Array {
    let (format, dtype) = (instruction.factors, instruction.dtype(Role::Sums));
    let a = integers([m, k], transposed[0], format.dtype(), device);
    let b = integers([k, n], transposed[1], format.dtype(), device);
    internal::matmul(&a, &b, Some(dtype), format == Format::Tf32).unwrap()
}

/// Checks a product against the CPU's. Returns its bank conflicts.
#[track_caller]
fn check(
    (device, instruction): (Device, MatrixInstruction),
    shape: [usize; 3],
    transposed: [bool; 2],
) -> u64 {
    let (got, before) = (product(device, instruction, shape, transposed), thread_stats());
    let is_right =
        got.to_device(Device::Cpu) == product(Device::Cpu, instruction, shape, transposed);
    assert!(is_right, "{instruction}: {shape:?}, transposed {transposed:?}");
    thread_stats().bank_conflicts - before.bank_conflicts
}

const ORIENTATIONS: [[bool; 2]; 4] = [[false; 2], [true; 2], [false, true], [true, false]];

/// With no whole words, with whole words, and with whole runs; each in small tiles and in large.
const RAGGED: [[usize; 3]; 6] =
    [[37, 29, 71], [44, 36, 76], [48, 80, 80], [251, 245, 35], [252, 244, 36], [240, 272, 80]];

/// The size of a GPU is shrunk along with the thresholds, so that these fill it.
fn in_miniature() {
    configure(Config { miniature: true, ..Config::default() });
}

/// Tries each of the `shapes` with `count` of the orientations, on the simulator.
fn every_row_is_right(shapes: &[[usize; 3]], count: usize) {
    in_miniature();
    let (mut seen, mut orientations) = (HashSet::new(), ORIENTATIONS.into_iter().cycle());
    for row in rows().map(|row| row.1).chain(plain_rows()).filter(|row| seen.insert(row.1)) {
        for &shape in shapes {
            for transposed in orientations.by_ref().take(count) {
                let conflicts = check(row, shape, transposed);
                let is_small = row.1.intrinsic.is_none() && shape[0] < 64;
                assert!(conflicts == 0 || is_small, "{}: {shape:?}, {transposed:?}", row.1);
            }
        }
    }
}

fn plain(dtype: DType, lanes: usize) -> MatrixInstruction {
    MatrixInstruction { intrinsic: None, factors: Format::Of(dtype), shape: [1; 3], lanes }
}

/// Dtypes that these targets have no instruction for.
fn plain_rows() -> [(Device, MatrixInstruction); 3] {
    [
        (Target::Sm80, DType::Float32),
        (Target::Gfx908, DType::Float64),
        (Target::Gfx90a, DType::Int32),
    ]
    .map(|(target, dtype)| (Device::Sim(target), plain(dtype, Gpu::of(target).subgroup)))
}

#[test]
fn every_row_is_right_at_ragged_sizes_with_no_bank_conflict() {
    every_row_is_right(&RAGGED[..3], 4);
    every_row_is_right(&RAGGED[3..], 1);
}

#[test]
#[ignore = "long"]
fn every_row_is_right_in_large_tiles_of_any_orientation() {
    every_row_is_right(&RAGGED[3..], 4);
}

#[test]
fn without_an_instruction_the_same_schedule_has_multiply_adds() {
    for (device, instruction) in plain_rows() {
        let plan =
            explain(&[product(device, instruction, [2048, 2048, 64], [false; 2])]).to_string();
        assert!(
            plan.contains("128x128 tiles on multiply-adds") && plan.contains(" 0 spills"),
            "{plan}"
        );
    }
}

#[test]
fn every_row_is_right_in_the_module_that_is_emitted() {
    in_miniature();
    let mut seen = HashSet::new();
    for (vendor, index) in [(&CUDA, 0), (&ROCM, 0), (&ROCM, 1), (&ROCM, 2)] {
        for core in vendor.open(index).unwrap().gpu().matrix_cores {
            if seen.insert(core.instruction) {
                let row = narrowed(vendor.open(index).unwrap(), core);
                check(row, [37, 29, 71], [true; 2]);
                check(row, [80, 48, 80], [false; 2]);
            }
        }
    }
    assert!(listings().iter().all(|listing| seen.contains(&listing.instruction)));
}

#[test]
fn cooperative_matrices_of_the_usual_shapes_are_right() {
    in_miniature();
    let (half, byte) = (Format::Of(DType::Float16), Format::Of(DType::Int8));
    let offers = [
        (half, [16, 16, 16], 64),
        (half, [16, 8, 8], 32),
        (byte, [16, 16, 32], 32),
        (byte, [8; 3], 8),
    ];
    for (format, shape, subgroup) in offers {
        let core = Box::leak(Box::new(MatrixCore::cooperative(format, shape, subgroup).unwrap()));
        let row =
            narrowed(sim::open_like("spirv", Gpu { subgroup, ..Gpu::of(Target::Spirv) }), core);
        assert_uses(row, [64; 3], [false; 2]);
        for (shape, transposed) in RAGGED.into_iter().zip(ORIENTATIONS.into_iter().cycle()) {
            check(row, shape, transposed);
        }
    }
}

#[test]
fn multiply_adds_suit_any_subgroup() {
    in_miniature();
    for (subgroup, dtype) in [(4, DType::Float32), (8, DType::Float64), (16, DType::UInt32)] {
        let backend = sim::open_like("spirv", Gpu { subgroup, ..Gpu::of(Target::Spirv) });
        let row = (register_backend("narrow", backend), plain(dtype, subgroup));
        check(row, [131, 125, 21], [false; 2]);
        check(row, [132, 128, 20], [true; 2]);
    }
}

#[test]
fn the_software_driver_runs_cooperative_matrices() {
    let cores = fusile_runtime::gpu::vulkan::open(0).unwrap().gpu().matrix_cores;
    assert!(!cores.is_empty());
    for core in cores {
        let row = (Device::Vulkan(0), core.instruction);
        assert_uses(row, [80, 48, 80], [false; 2]);
        check(row, [80, 48, 80], [false; 2]);
    }
}

/// Checks that a product's plan has the instruction, and keeps all in registers. Returns the product.
#[track_caller]
fn assert_uses(
    (device, instruction): (Device, MatrixInstruction),
    shape: [usize; 3],
    transposed: [bool; 2],
) -> Array {
    let pending = product(device, instruction, shape, transposed);
    let plan = explain(&[&pending]).to_string();
    assert!(plan.contains(&format!("tiles on {instruction}")), "{plan}");
    let is_lean = plan.contains(" 0 spills, 0 scratch bytes; occupancy ");
    assert!(is_lean || instruction.intrinsic.is_none(), "{plan}");
    pending
}

/// Checks that the code has the instruction by its vendor's name, and no other of the kind.
#[track_caller]
fn assert_compiles_to(
    target: Target,
    row: (Device, MatrixInstruction),
    shape: [usize; 3],
    transposed: [bool; 2],
) -> String {
    let code = assembly(&assert_uses(row, shape, transposed));
    for listing in listings().iter().filter(|listing| listing.target == target.name()) {
        let is_used = code.split_whitespace().any(|word| word == listing.mnemonic);
        assert_eq!(is_used, listing.instruction == row.1, "{} on {target}", listing.mnemonic);
    }
    code
}

#[test]
fn every_row_compiles_to_its_instruction_with_no_spill() {
    in_miniature();
    for (target, row) in rows() {
        assert_compiles_to(target, row, [256, 256, 64], [false; 2]);
    }
}

#[test]
#[ignore = "long"]
fn no_row_spills_at_any_size_or_orientation() {
    in_miniature();
    for (target, row) in rows() {
        for (shape, transposed) in RAGGED[3..].iter().flat_map(|&x| ORIENTATIONS.map(|y| (x, y))) {
            assert_compiles_to(target, row, shape, transposed);
        }
    }
}

/// A 1024-cube, on the first instruction that the `target` has for `dtype`, which a plain `@` prefers.
fn large_product(target: Target, dtype: DType) {
    let mut instructions = Gpu::of(target).matrix_cores.iter().map(|core| core.instruction);
    let row = (Device::Sim(target), instructions.find(|x| x.factors == Format::Of(dtype)).unwrap());
    let code = assert_compiles_to(target, row, [1024; 3], [false; 2]);
    assert_eq!(code.contains("cp.async") && code.contains("ldmatrix"), target == Target::Sm90);
    assert_eq!(check(row, [1024; 3], [false; 2]), 0);
}

#[test]
#[ignore = "long"]
fn a_large_product_of_halves_is_right() {
    large_product(Target::Sm90, DType::Float16);
}

#[test]
#[ignore = "long"]
fn other_large_products_are_right() {
    large_product(Target::Sm90, DType::Int8);
    for dtype in [DType::Float32, DType::Float16, DType::Int8] {
        large_product(Target::Gfx90a, dtype);
    }
}

#[test]
fn the_larger_tile_wins_where_instructions_are_the_limit() {
    let plan = |[m, n, k]: [usize; 3]| {
        let [a, b] =
            [[m, k], [k, n]].map(|x| integers(x, false, DType::Int8, Device::Sim(Target::Gfx942)));
        explain(&[a.matmul_as(&b, DType::Int32)]).to_string()
    };
    // At an odd size each element is fetched alone, unless both sides repay a padded copy.
    assert!(
        plan([8192, 128, 1024]).contains("16x16x32")
            && plan([8191, 127, 1023]).contains("32x32x16")
    );
}

#[test]
fn the_schedule_for_odd_dtypes_has_bank_conflicts_to_count() {
    let x = integers([64; 2], false, DType::Int16, Device::Sim(Target::Sm80));
    let before = thread_stats().bank_conflicts;
    eval(&[x.matmul(&x)]);
    assert!(thread_stats().bank_conflicts > before);
}
