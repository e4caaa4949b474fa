//! What every backend promises of its memory, its queue and its process.

use crate::harness::{at, download, upload};
use fusile_ir::DType::{Int32, UInt32};
use fusile_ir::kernel::{self, Builder, Kernel, Pure, Type};
use fusile_ir::primitive::{Binary, Comparison};
use fusile_runtime::Error;
use fusile_runtime::gpu::backend::{Backend, Resource, Slot};

/// A kernel that adds 1 to the first `slot 1` elements of a buffer, one for each workgroup.
pub fn increment_kernel(backend: &dyn Backend) -> Kernel {
    let code = Builder::for_workgroup(backend.gpu().subgroup, Int32);
    let ([group, thread], len) = (code.thread(), code.pure(Type::scalar(Int32), Pure::Argument(1)));
    let is_first = code.compare(Comparison::Eq, thread, code.index(0));
    code.only_if(
        code.binary(Binary::And, is_first, code.compare(Comparison::Lt, group, len)),
        || {
            code.atomic(Binary::Add, at(0, group), code.constant(Type::scalar(UInt32), 1));
        },
    );
    code.finish(vec![kernel::Slot::Buffer, kernel::Slot::Scalar(Int32)])
}

pub fn increment(backend: &dyn Backend) -> Box<Resource> {
    backend.compile(&increment_kernel(backend)).unwrap()
}

pub fn launch(backend: &dyn Backend, increment: &Resource, buffer: &Resource, len: usize) {
    let slots = [Slot::Buffer(buffer, 0), Slot::Scalar(len as u64)];
    // SAFETY: every caller's buffer has `len` words.
    unsafe { backend.launch(increment, len as u64, &slots) }.unwrap();
}

pub fn a_grid_folds_onto_two_axes(backend: &dyn Backend) {
    let len = 2 * 65_535 + 2;
    let counts = upload(backend, UInt32, &vec![0; len + 9]);
    let code = increment(backend);
    [0, len].into_iter().for_each(|groups| launch(backend, &*code, &*counts, groups));
    assert!(download(backend, UInt32, &*counts, len + 9) == [vec![1; len], vec![0; 9]].concat());
}

pub fn large_and_odd_transfers_are_whole(backend: &dyn Backend) {
    let bytes: Vec<u8> = (0..(17 << 20) + 3).map(|at| (at % 251) as u8).collect();
    let (buffer, mut back) = (backend.allocate(bytes.len()).unwrap(), vec![0; bytes.len()]);
    backend.write(&*buffer, &bytes).unwrap();
    backend.read(&*buffer, &mut back).unwrap();
    assert!(back == bytes);
}

/// Each buffer and kernel is dropped with work queued, and the next takes its place.
pub fn commands_keep_their_order_across_threads_and_reuse(backend: &dyn Backend) {
    let work = |start: u64| {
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
    std::thread::scope(|scope| (0..3).for_each(|n| drop(scope.spawn(move || work(n)))));
}

/// The device has 10 MiB.
pub fn spare_memory_is_given_back_before_running_out(backend: &dyn Backend) {
    let code = increment(backend);
    let busy = backend.allocate(6 << 20).unwrap();
    launch(backend, &*code, &*busy, 1);
    for bytes in [7 << 20, 1 << 50, usize::MAX] {
        assert_eq!(backend.allocate(bytes).err(), Some(Error::OutOfMemory { bytes }));
    }
    drop(busy);
    backend.allocate(7 << 20).unwrap();
}

/// Gives the device work that nothing waits for.
pub fn leave_working(backend: Box<dyn Backend>) {
    let (code, counts) = (increment(&*backend), upload(&*backend, UInt32, &[0; 50_000]));
    (0..8).for_each(|_| launch(&*backend, &*code, &*counts, 50_000));
    std::mem::forget((backend, code, counts));
}

pub fn a_forked_child_is_refused(
    backend: Box<dyn Backend>,
    open: impl Fn() -> Result<Box<dyn Backend>, Error>,
) {
    let buffer = backend.allocate(4).unwrap();
    // SAFETY: the child only allocates, which the C library allows, and ends without unwinding.
    let status = unsafe {
        let child = libc::fork();
        if child == 0 {
            let read = backend.read(&*buffer, &mut [0; 4]);
            drop((buffer, backend));
            let refuses = |error: Error| error.to_string().contains("forked");
            let is_right = read.is_err_and(refuses) && open().is_err_and(refuses);
            libc::_exit(i32::from(!is_right));
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        status
    };
    assert_eq!(status, 0);
}
