//! Emitted MSL, run as C++.

use crate::{maths, primitives, stand_in, threads};
use fusile::internal::testing::register_backend;
use fusile::{Array, DType, Device, Element, eval, fft, linalg, where_};

/// Metal's limit on arguments that are passed by value.
const ROOM: usize = 4096;

fn device(argument_bytes: usize) -> Device {
    register_backend("msl", stand_in::open(argument_bytes))
}

fn counting_device(argument_bytes: usize) -> (Device, stand_in::Work) {
    let work = stand_in::Work::default();
    (register_backend("msl", stand_in::open_counting(argument_bytes, work.clone())), work)
}

/// Seeded integers from `-limit` to `limit`, whose sums are exact in any order.
fn integers<const RANK: usize>(shape: [usize; RANK], limit: i64, dtype: DType) -> Array {
    let mut rng = fastrand::Rng::with_seed(shape[0] as u64);
    let values: Vec<i64> = (0..shape.iter().product()).map(|_| rng.i64(-limit..=limit)).collect();
    Array::from_slice(shape, &values).astype(dtype)
}

#[track_caller]
fn agrees_with_the_cpu(device: Device, x: &Array, program: impl Fn(&Array) -> Vec<Array>) {
    eval(&[x]);
    let got = program(&x.to_device(device));
    eval(&got);
    for (number, (got, expected)) in got.iter().zip(program(x)).enumerate() {
        assert_eq!((got.device(), got.dtype()), (device, expected.dtype()));
        assert!(got.to_device(Device::Cpu) == expected, "result {number} is {got}, not {expected}");
    }
}

#[test]
fn primitives_have_their_bits() {
    primitives::have_their_bits(&*stand_in::open(ROOM));
    primitives::are_not_rewritten(&*stand_in::open(ROOM));
}

#[test]
fn kernels_run() {
    let backend = stand_in::open(ROOM);
    threads::scalars_arrive_exactly(&*backend);
    threads::cooperate(&*backend);
    threads::loop_branch_and_call(&*backend);
    threads::reverse_with_vectors(&*backend);
    threads::skipped_loads_touch_nothing(&*backend);
}

#[test]
fn interleaved_scalars_arrive_exactly_by_value_and_spilled() {
    fn chosen<T: Element>(mask: &Array, value: T) -> Array {
        let other = Array::zeros([3], Array::scalar(value).dtype()).to_device(mask.device());
        where_(mask, Array::scalar(value), other)
    }
    for (device, work) in [ROOM, 24].map(counting_device) {
        let mask = Array::from([true, false, true]).to_device(device);
        let results = [
            chosen(&mask, -7i8),
            chosen(&mask, i64::MAX),
            chosen(&mask, i32::MIN + 1),
            chosen(&mask, u64::MAX - 1),
            chosen(&mask, 0.1f32),
            chosen(&mask, i64::MIN + 3),
        ];
        *work.lock().unwrap() = [0, 0];
        eval(&results);
        assert_eq!(*work.lock().unwrap(), [1, 1]);
        assert_eq!(results[0].to_vec::<i8>(), [-7, 0, -7]);
        assert_eq!(results[1].to_vec::<i64>(), [i64::MAX, 0, i64::MAX]);
        assert_eq!(results[2].to_vec::<i32>(), [i32::MIN + 1, 0, i32::MIN + 1]);
        assert_eq!(results[3].to_vec::<u64>(), [u64::MAX - 1, 0, u64::MAX - 1]);
        assert_eq!(results[4].to_vec::<f32>(), [0.1, 0.0, 0.1]);
        assert_eq!(results[5].to_vec::<i64>(), [i64::MIN + 3, 0, i64::MIN + 3]);
    }
}

#[test]
fn elementwise_work_is_right() {
    let device = device(ROOM);
    agrees_with_the_cpu(device, &integers([70, 70], 999, DType::Float32), |x| {
        vec![x + 2 * x.t(), (x / 7).astype(DType::Float16), x.flip(1).less(x)]
    });
    agrees_with_the_cpu(device, &integers([4096], i64::MAX, DType::Int64), |x| {
        let narrow = x.astype(DType::Int32);
        vec![x * x, x % 1000, narrow.floor_divide(-7), x.astype(DType::BFloat16)]
    });
}

#[test]
fn maths_has_the_bits_of_the_cpu() {
    maths::has_the_bits_of_the_cpu(device(ROOM), &stand_in::open(ROOM).gpu(), DType::Float32);
}

#[test]
fn reductions_and_products_are_right() {
    let device = device(ROOM);
    agrees_with_the_cpu(device, &integers([130, 700], 9, DType::Float32), |x| {
        vec![x.sum(..), x.sum(0), x.argmax(1), x - x.max(fusile::keepdims(1))]
    });
    agrees_with_the_cpu(device, &integers([100, 45], 9, DType::Float32), |x| {
        vec![x.matmul(&x.t()), x.t().matmul(x)]
    });
}

/// The kernels that `program` compiles on a fresh device, and how many it launches.
fn work(x: &Array, program: impl Fn(&Array) -> Vec<Array>) -> [u64; 2] {
    let (device, work) = counting_device(ROOM);
    agrees_with_the_cpu(device, x, program);
    *work.lock().unwrap()
}

#[test]
fn sorts_are_right_and_one_kernel_serves_every_pass() {
    let [narrow, wide] = [DType::Int16, DType::Int64]
        .map(|dtype| work(&integers([9001], i64::MAX, dtype), |x| vec![x.sort(0)]));

    // Wide keys are first surveyed for bytes that never differ, by two kernels.
    assert!(wide[1] > 2 * narrow[1] && wide[0] == narrow[0] + 2, "{narrow:?}, then {wide:?}");
    agrees_with_the_cpu(device(ROOM), &integers([3, 5000], 99, DType::Float32), |x| {
        vec![x.argsort(fusile::descending(1))]
    });
}

#[test]
fn scans_are_right_and_longer_ones_compile_no_more() {
    let [short, long] = [100_001, 1_500_001]
        .map(|len| work(&integers([len], 1 << 40, DType::Int64), |x| vec![x.cumulative_sum(0)]));

    assert!(short[1] > 1 && long[0] <= short[0], "{short:?}, then {long:?}");
}

#[test]
fn float64_is_refused() {
    let error = Array::from([1.0f64]).try_to_device(device(ROOM)).unwrap_err().to_string();
    assert!(error.contains("'msl' has no float64"), "{error}");
}

#[test]
fn decompositions_and_transforms_are_right() {
    let (a, device) = (integers([40, 40], 9, DType::Float32), device(ROOM));
    let program = |a: &Array| {
        let rows = a.reshape([25, 64]);
        [
            linalg::solve(&(a + 50 * Array::eye(40, DType::Float32).to_device(a.device())), a),
            fft::fft(&rows, 1),
        ]
    };
    for (got, expected) in program(&a.to_device(device)).iter().zip(program(&a)) {
        let error = (got.to_device(Device::Cpu) - &expected).abs().max(..) / expected.abs().max(..);
        assert!(error.item::<f32>() < 1e-5, "{error}");
    }
}
