//! Runs a kernel on lists of bits, and a test in a process of its own.

use fusile_compiler::Gpu;
use fusile_ir::kernel::{self, Access, Builder, Place, Type, Value};
use fusile_ir::primitive::{self, Comparison};
use fusile_ir::{DType, Scalar};
use fusile_runtime::gpu::backend::{Backend, Resource, Slot};
use std::process::Command;

pub fn at(slot: usize, index: Value) -> Access {
    Access { place: Place::Buffer(slot), index, mask: None }
}

pub fn upload(backend: &dyn Backend, dtype: DType, values: &[u64]) -> Box<Resource> {
    let mut bytes = vec![0; values.len() * dtype.size()];
    for (&bits, element) in values.iter().zip(bytes.chunks_mut(dtype.size())) {
        primitive::write(dtype, bits, element);
    }
    let buffer = backend.allocate(bytes.len()).unwrap();
    backend.write(&*buffer, &bytes).unwrap();
    buffer
}

pub fn download(backend: &dyn Backend, dtype: DType, buffer: &Resource, len: usize) -> Vec<u64> {
    let mut bytes = vec![0; len * dtype.size()];
    backend.read(buffer, &mut bytes).unwrap();
    bytes.chunks(dtype.size()).map(|element| primitive::read(dtype, element)).collect()
}

pub fn compile(backend: &dyn Backend, code: Builder, slots: Vec<kernel::Slot>) -> Box<Resource> {
    let kernel = code.finish(slots);
    kernel::verify(&kernel).unwrap();
    backend.compile(&kernel).unwrap()
}

/// The number of this thread in the launch.
pub fn position(code: &Builder, threads: usize) -> Value {
    let [group, thread] = code.thread();
    code.add(code.mul(group, code.index(threads as i64)), thread)
}

/// The values that `body` makes of each row of the `columns`, a column for each value. Every thread
/// runs it, on zeros if it has no row.
pub fn map(
    backend: &dyn Backend,
    columns: &[(DType, Vec<u64>)],
    body: impl FnOnce(&Builder, &[Value]) -> Vec<Value>,
) -> Vec<Vec<u64>> {
    let (threads, len) = (backend.gpu().threads, columns[0].1.len());
    let code = Builder::for_workgroup(threads, DType::Int32);
    let row = position(&code, threads);
    let mask = Some(code.compare(Comparison::Lt, row, code.index(len as i64)));
    let load =
        |slot: usize| code.load(Type::scalar(columns[slot].0), Access { mask, ..at(slot, row) });
    let results = body(&code, &(0..columns.len()).map(load).collect::<Vec<_>>());
    let dtypes: Vec<DType> = results.iter().map(|&value| code.type_of(value).dtype).collect();
    for (slot, value) in (columns.len()..).zip(results) {
        code.store(Access { mask, ..at(slot, row) }, value);
    }

    let inputs = columns.iter().map(|(dtype, values)| upload(backend, *dtype, values));
    let outputs = dtypes.iter().map(|dtype| backend.allocate(len * dtype.size()).unwrap());
    let buffers: Vec<_> = inputs.chain(outputs).collect();
    let code = compile(backend, code, vec![kernel::Slot::Buffer; buffers.len()]);
    let slots: Vec<Slot> = buffers.iter().map(|buffer| Slot::Buffer(&**buffer, 0)).collect();
    // SAFETY: every buffer has `len` elements, and the mask keeps to those.
    unsafe { backend.launch(&*code, len.div_ceil(threads) as u64, &slots) }.unwrap();
    let outputs = dtypes.iter().zip(&buffers[columns.len()..]);
    outputs.map(|(&dtype, buffer)| download(backend, dtype, &**buffer, len)).collect()
}

/// The real dtypes that `backend` has.
pub fn dtypes(backend: &dyn Backend) -> impl Iterator<Item = DType> {
    let has_float64 = backend.gpu().abilities.has_float64;
    DType::ALL.into_iter().filter(move |&x| !x.is_complex() && (has_float64 || x != DType::Float64))
}

/// `N` columns, whose rows have every pair of special values and then random ones.
pub fn samples<const N: usize>(dtype: DType, random: usize) -> [Vec<u64>; N] {
    let sign = 1 << (dtype.bits() - 1);
    let mut special = vec![0, 1, 2, 3, sign - 1, sign, sign + 1, u64::MAX, u64::MAX - 1];
    if dtype.is_float() {
        let infinity = primitive::float_bits(dtype, f64::INFINITY);
        let least_normal = 1 << infinity.trailing_zeros();
        let magnitudes = [0.3, 0.5, 1.0, 1.5, 2.5, 3.0, 1000.0];
        let magnitudes = magnitudes.map(|x| primitive::float_bits(dtype, x)).into_iter();
        let magnitudes = magnitudes.chain([least_normal - 1, least_normal, infinity - 1, infinity]);
        special.extend(magnitudes.flat_map(|bits| [bits, bits | sign]));
    }
    let mut rng = fastrand::Rng::with_seed(5);
    std::array::from_fn(|column| {
        let count = special.len();
        let picks = (0..count * count).map(|row| [row % count, row / count, row * 7 / 3 % count]);
        let random = (0..random).map(|_| match rng.u8(..3) {
            0 => rng.u64(..),
            _ if dtype.is_float() => {
                let x = (rng.f64() - 0.5) * f64::from(rng.i32(-8..30)).exp2();
                primitive::float_bits(dtype, x)
            }
            _ => (rng.i64(..) >> rng.u32(..64)) as u64,
        });
        let all = picks.map(|picks| special[picks[column % 3]]).chain(random);
        all.map(|bits| primitive::truncate(dtype, bits)).collect()
    })
}

/// Whether these bits are equal, or are both NaN.
pub fn same(dtype: DType, a: u64, b: u64) -> bool {
    let is_nan = |bits| dtype.is_float() && Scalar::from_parts(dtype, [bits, 0]).re().is_nan();
    a == b || is_nan(a) && is_nan(b)
}

/// Whether these bits are a subnormal that `gpu` may take for zero.
pub fn may_flush(gpu: &Gpu, dtype: DType, bits: u64) -> bool {
    let keeps = gpu.keeps_subnormals;
    match dtype {
        DType::Float32 => !keeps[0] && f32::from_bits(bits as u32).is_subnormal(),
        DType::Float64 => !keeps[1] && f64::from_bits(bits).is_subnormal(),
        _ => false,
    }
}

/// Runs `body` in a process of its own, with these variables.
pub fn alone(variables: &[(&str, &str)], body: impl FnOnce()) {
    const MARK: &str = "FUSILE_TEST_IS_ALONE";
    if std::env::var_os(MARK).is_some() {
        return body();
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap()]);
    let output = child.envs(variables.iter().copied()).env(MARK, "1").output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains("1 passed"), "{}: {said}", output.status);
}

/// The code that would compute `array`.
pub fn assembly(array: &fusile::Array) -> String {
    fusile::internal::testing::assembly(&[&fusile::internal::disassemble(array.clone()).0])
        .unwrap()
        .concat()
}
