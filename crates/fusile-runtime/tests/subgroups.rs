//! Routines give the CPU's results whatever a subgroup's width, on a GPU with the least of everything.

use fusile_compiler::{Gpu, Target};
use fusile_ir::{AxisOrder, DType, Routine};
use fusile_runtime::gpu::sim;
use fusile_runtime::testing::register_backend;
use fusile_runtime::{Device, Lazy, Memory};

fn array(dtype: DType, shape: &[usize], bytes: &[u8], device: Device) -> Lazy {
    let mut memory = Memory::new(bytes.len()).unwrap();
    memory.bytes_mut().copy_from_slice(bytes);
    let mut array = Lazy::from_memory(dtype, shape, AxisOrder::row_major(shape.len()), memory);
    array.move_to(device).unwrap();
    array
}

fn results(device: Device) -> Vec<Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut results = Vec::new();
    for (dtype, shape) in [
        (DType::Int16, [2, 5000]),
        (DType::Float64, [1, 1100]),
        (DType::Float32, [1, 2048]),
        (DType::UInt64, [70, 3]),
    ] {
        // So few values that many tie, and none is a NaN.
        let len = shape[0] * shape[1] * dtype.size();
        let bytes: Vec<u8> = (0..len).map(|_| [0, 1, 0x80, 0xa7][rng.usize(..4)]).collect();
        let x = array(dtype, &shape, &bytes, device);
        results.push(Lazy::call(
            Routine::Sort { descending: true, stable: true },
            dtype,
            &shape,
            &[&x],
        ));
        results.push(Lazy::call(
            Routine::ArgSort { descending: false },
            DType::Int64,
            &shape,
            &[&x],
        ));
    }
    let flags: Vec<u8> = (0..9001).map(|_| rng.u8(..2)).collect();
    let count = flags.iter().filter(|&&flag| flag == 1).count();
    let flags = array(DType::Bool, &[flags.len()], &flags, device);
    results.push(Lazy::call(Routine::Nonzero, DType::Int64, &[count], &[&flags]));
    results.iter().map(|result| result.dense().unwrap().memory.bytes().to_vec()).collect()
}

#[test]
fn routines_assume_no_width() {
    let wanted = results(Device::Cpu);
    for subgroup in [4, 8, 16, 32, 64] {
        let gpu = Gpu { subgroup, ..Gpu::of(Target::Spirv) };
        let device = register_backend("least", sim::open_like("least", gpu));
        for (number, (got, wanted)) in results(device).iter().zip(&wanted).enumerate() {
            assert!(got == wanted, "result {number} differs with subgroups of {subgroup}");
        }
    }
}
