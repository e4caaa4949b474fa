//! The Vulkan backend: its kernels, its memory and its queue.

use crate::harness::{at, compile, download, upload};
use crate::{maths, primitives, threads};
use fusile::internal::testing::register_backend;
use fusile_ir::DType::{Float32, Float64, Int32, UInt32};
use fusile_ir::kernel::{self, Builder, Pure, Type};
use fusile_ir::primitive::{Binary, Comparison};
use fusile_runtime::Error;
use fusile_runtime::gpu::backend::{Backend, Resource, Slot};
use fusile_runtime::gpu::vulkan::{self, Limits};

pub fn open(limits: Limits) -> Box<dyn Backend> {
    vulkan::open_with(0, limits).unwrap_or_else(|error| panic!("{error} See scripts/vulkan."))
}

fn direct_and_staged() -> [Box<dyn Backend>; 2] {
    [false, true].map(|stages| open(Limits { stages, ..Limits::default() }))
}

/// A kernel that adds 1 to the first `slot 1` elements of a buffer, one for each workgroup.
pub fn increment(backend: &dyn Backend) -> Box<Resource> {
    let code = Builder::for_workgroup(backend.gpu().subgroup, Int32);
    let ([group, thread], len) = (code.thread(), code.pure(Type::scalar(Int32), Pure::Argument(1)));
    let is_first = code.compare(Comparison::Eq, thread, code.index(0));
    code.only_if(
        code.binary(Binary::And, is_first, code.compare(Comparison::Lt, group, len)),
        || {
            code.atomic(Binary::Add, at(0, group), code.constant(Type::scalar(UInt32), 1));
        },
    );
    compile(backend, code, vec![kernel::Slot::Buffer, kernel::Slot::Scalar(Int32)])
}

pub fn launch(backend: &dyn Backend, increment: &Resource, buffer: &Resource, len: usize) {
    let slots = [Slot::Buffer(buffer, 0), Slot::Scalar(len as u64)];
    // SAFETY: every caller's buffer has `len` words.
    unsafe { backend.launch(increment, len as u64, &slots) }.unwrap();
}

#[test]
fn primitives_have_their_bits() {
    let backend = open(Limits::default());

    primitives::have_their_bits(&*backend);
    primitives::are_not_rewritten(&*backend);
}

#[test]
fn kernels_run() {
    for backend in direct_and_staged() {
        threads::scalars_arrive_exactly(&*backend);
        threads::cooperate(&*backend);
        threads::loop_branch_and_call(&*backend);
        threads::long_loops_run_to_their_end(&*backend);
        threads::reverse_with_vectors(&*backend);
    }
}

#[test]
fn a_grid_folds_onto_two_axes() {
    let (backend, len) = (open(Limits::default()), 2 * 65_535 + 2);
    let counts = upload(&*backend, UInt32, &vec![0; len + 9]);
    launch(&*backend, &*increment(&*backend), &*counts, len);
    assert!(download(&*backend, UInt32, &*counts, len + 9) == [vec![1; len], vec![0; 9]].concat());
}

#[test]
fn large_and_odd_transfers_are_whole() {
    let bytes: Vec<u8> = (0..(17 << 20) + 3).map(|at| (at % 251) as u8).collect();
    for backend in direct_and_staged() {
        let (buffer, mut back) = (backend.allocate(bytes.len()).unwrap(), vec![0; bytes.len()]);
        backend.write(&*buffer, &bytes).unwrap();
        backend.read(&*buffer, &mut back).unwrap();
        assert!(back == bytes);
    }
}

/// Each buffer and kernel is dropped with work queued, and the next takes its place.
#[test]
fn commands_keep_their_order_across_threads_and_reuse() {
    let work = |backend: &dyn Backend, start: u64| {
        let total = upload(backend, UInt32, &[start; 50]);
        for _ in 0..3 {
            let code = increment(backend);
            for _ in 0..200 {
                launch(backend, &*code, &*upload(backend, UInt32, &[9; 50]), 50);
                launch(backend, &*code, &*total, 50);
            }
            let fresh = upload(backend, UInt32, &[start; 50]);
            drop(code);
            assert_eq!(download(backend, UInt32, &*fresh, 50), [start; 50]);
        }
        assert_eq!(download(backend, UInt32, &*total, 50), [start + 600; 50]);
    };
    for backend in direct_and_staged() {
        let backend = &*backend;
        std::thread::scope(|scope| {
            (0..3).for_each(|n| drop(scope.spawn(move || work(backend, n))))
        });
    }
}

#[test]
fn spare_memory_is_given_back_before_running_out() {
    let backend = open(Limits { memory: Some(10 << 20), ..Limits::default() });
    let code = increment(&*backend);
    let busy = backend.allocate(6 << 20).unwrap();
    launch(&*backend, &*code, &*busy, 1);
    for bytes in [7 << 20, 1 << 50, usize::MAX] {
        assert_eq!(backend.allocate(bytes).err(), Some(Error::OutOfMemory { bytes }));
    }
    drop(busy);
    backend.allocate(7 << 20).unwrap();
}

#[test]
fn a_missing_device_is_named() {
    let count = vulkan::count().unwrap();
    let error = vulkan::open(count).err().unwrap().to_string();
    assert!(
        error.starts_with(&format!("there is no vulkan:{count}: Vulkan has {count} ")),
        "{error}"
    );
}

#[test]
fn maths_has_the_bits_of_the_cpu() {
    for misrounds in [false, true] {
        let backend = open(Limits { misrounds, ..Limits::default() });
        let (gpu, device) = (backend.gpu(), register_backend("vulkan", backend));
        for dtype in [Float32, Float64] {
            maths::has_the_bits_of_the_cpu(device, &gpu, dtype);
        }
    }
}
