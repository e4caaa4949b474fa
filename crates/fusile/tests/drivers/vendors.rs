//! The CUDA and ROCm backend, on the test double of their drivers.

use crate::harness::{alone, download, upload};
use crate::queue::{increment, launch};
use crate::{maths, primitives, queue, threads};
use fusile::internal::testing::register_backend;
use fusile_ir::DType::{Float32, Float64, UInt32};
use fusile_runtime::Error;
use fusile_runtime::gpu::backend::{Backend, Slot};
use fusile_runtime::gpu::vendor::{CUDA, ROCM, Vendor};
use libloading::Library;
use std::ffi::{CStr, c_char, c_int};
use std::sync::LazyLock;

static VENDORS: [&Vendor; 2] = [&CUDA, &ROCM];

// The double's devices, of either vendor. Only a second one shows that a device is really chosen.
const FIRST: usize = 0;
const SECOND: usize = 1;
const THIRD: usize = 2;
const SMALL: usize = 3;
const UNSUPPORTED: usize = 4;

const INVALID_VALUE: c_int = 1;
const OUT_OF_MEMORY: c_int = 2;

static DOUBLE: LazyLock<Library> = LazyLock::new(|| {
    let path = std::env::var_os("FUSILE_CUDA").expect("these tests need scripts/doubles");
    // SAFETY: it has no initialisers.
    unsafe { Library::new(path) }.unwrap()
});

fn symbol<Function: Copy>(name: &str) -> Function {
    // SAFETY: each caller gives the type that the double defines it with.
    *unsafe { DOUBLE.get(name) }.unwrap()
}

/// Makes this thread's next `call` fail.
fn fail(call: &'static CStr, failure: c_int) {
    symbol::<extern "C" fn(*const c_char, c_int)>("double_fail")(call.as_ptr(), failure);
}

/// How often this thread has made `call` since it last asked.
fn calls(call: &'static CStr) -> u64 {
    symbol::<extern "C" fn(*const c_char) -> u64>("double_calls")(call.as_ptr())
}

fn both(index: usize) -> [Box<dyn Backend>; 2] {
    LazyLock::force(&DOUBLE);
    VENDORS.map(|vendor| vendor.open(index).unwrap())
}

#[track_caller]
fn assert_says<T>(outcome: Result<T, Error>, words: &[&str]) {
    let error = outcome.err().expect("it fails").to_string();
    assert!(words.iter().all(|word| error.contains(word)), "{error}");
}

#[test]
fn primitives_have_their_bits() {
    for backend in both(FIRST) {
        primitives::have_their_bits(&*backend);
        primitives::are_not_rewritten(&*backend);
    }
}

#[test]
fn maths_has_the_bits_of_the_cpu() {
    for backend in both(SECOND) {
        let (gpu, device) = (backend.gpu(), register_backend("double", backend));
        for dtype in [Float32, Float64] {
            maths::has_the_bits_of_the_cpu(device, &gpu, dtype);
        }
    }
}

#[test]
fn kernels_run() {
    for backend in both(THIRD) {
        threads::scalars_arrive_exactly(&*backend);
        threads::cooperate(&*backend);
        threads::loop_branch_and_call(&*backend);
        threads::reverse_with_vectors(&*backend);
        threads::skipped_loads_touch_nothing(&*backend);
        queue::a_grid_folds_onto_two_axes(&*backend);
    }
}

#[test]
fn commands_take_effect_whole_and_in_order() {
    for backend in both(SECOND) {
        queue::large_and_odd_transfers_are_whole(&*backend);
        queue::commands_keep_their_order_across_threads_and_reuse(&*backend);
    }
}

#[test]
fn spare_memory_is_given_back_before_running_out() {
    both(SMALL).iter().for_each(|x| queue::spare_memory_is_given_back_before_running_out(&**x));
    let last_error = symbol::<extern "C" fn() -> c_int>("hipGetLastError");
    assert_eq!(last_error(), 0, "HIP's other users would be told of it");
}

#[test]
fn each_card_gets_the_code_that_it_runs() {
    let targets =
        [["sm_90", "gfx90a"], ["sm_80", "gfx942"], ["sm_90", "gfx908"], ["sm_80", "gfx90a"]];
    for (index, targets) in targets.into_iter().enumerate() {
        for (backend, target) in both(index).iter().zip(targets) {
            assert!(backend.describe().ends_with(target), "{}", backend.describe());
        }
    }
    let [cuda, rocm] = both(FIRST).map(|backend| backend.describe());
    assert_eq!(cuda, "a test double of sm_90, 16 GiB, CUDA 12.9, code for sm_90");
    assert_eq!(rocm, "a test double of gfx90a, 16 GiB, HIP 7.1, code for gfx90a");
    assert_eq!(calls(c"context") + calls(c"create_stream"), 0, "listing a card takes none of it");

    assert_says(CUDA.open(UNSUPPORTED), &["compute capability 7.5", "8.0 or later", "'vulkan'"]);
    assert_says(ROCM.open(UNSUPPORTED), &["of gfx1100,", "gfx942", "'vulkan'"]);
    assert_says(CUDA.open(5), &["there is no cuda:5: CUDA has 5 devices"]);
}

#[test]
fn a_thread_is_left_with_the_device_that_it_had() {
    for backend in both(SECOND) {
        download(&*backend, UInt32, &*upload(&*backend, UInt32, &[1]), 1);
    }
    let (mut device, mut context) = (-1, 0);
    symbol::<extern "C" fn(&mut c_int) -> c_int>("hipGetDevice")(&mut device);
    let status = symbol::<extern "C" fn(&mut u64) -> c_int>("cuCtxPopCurrent_v2")(&mut context);
    assert_eq!((device, context, status), (0, 0, 201));
}

#[test]
fn a_loop_allocates_once_and_seldom_waits() {
    for backend in both(FIRST) {
        let (backend, code) = (&*backend, increment(&*backend));
        let _earlier =
            [c"allocate", c"allocate_pinned", c"await_stream", c"await_event"].map(calls);
        (0..100).for_each(|_| launch(backend, &*code, &*upload(backend, UInt32, &[0; 5]), 5));
        let made = [c"allocate", c"allocate_pinned", c"await_stream", c"await_event"].map(calls);
        assert_eq!(made, [1, 0, 0, 0]);
    }
}

#[test]
fn a_module_is_unloaded_once_its_launches_have_run() {
    for backend in both(FIRST) {
        let counts = upload(&*backend, UInt32, &[0]);
        launch(&*backend, &*increment(&*backend), &*counts, 1);
        backend.allocate(1 << 20).unwrap();
        assert_eq!(calls(c"unload_module"), 0);
        assert_eq!(download(&*backend, UInt32, &*counts, 1), [1]);
        assert_eq!(calls(c"unload_module"), 1);
    }
}

#[test]
fn a_refused_call_is_named_and_changes_nothing() {
    let names = ["CUDA_ERROR_INVALID_VALUE", "hipErrorInvalidValue"];
    for (backend, name) in both(FIRST).iter().zip(names) {
        let (backend, words) = (&**backend, &["(a test double of", "the driver failed", name]);
        for call in [c"create_stream", c"allocate_pinned", c"allocate"] {
            fail(call, INVALID_VALUE);
            assert_says(backend.allocate(4), words);
        }
        let (code, counts) = (increment(backend), upload(backend, UInt32, &[7]));
        for call in [c"copy_in", c"copy_out", c"launch"] {
            fail(call, INVALID_VALUE);
        }
        assert_says(backend.write(&*counts, &[0; 4]), words);
        assert_says(backend.read(&*counts, &mut [0; 4]), words);
        let slots = [Slot::Buffer(&*counts, 0), Slot::Scalar(1)];
        // SAFETY: the buffer has one word.
        assert_says(unsafe { backend.launch(&*code, 1, &slots) }, words);
        for call in [c"load_module", c"function"] {
            fail(call, INVALID_VALUE);
            assert_says(backend.compile(&queue::increment_kernel(backend)), words);
        }
        launch(backend, &*code, &*counts, 1);
        assert_eq!(download(backend, UInt32, &*counts, 1), [8]);
    }
}

#[test]
fn refused_ptx_comes_with_the_drivers_log() {
    alone(&[("FUSILE_PTXAS", "cat")], || {
        let backend = &*CUDA.open(FIRST).unwrap();
        let refusal = backend.compile(&queue::increment_kernel(backend));
        assert_says(refusal, &["(CUDA_ERROR_INVALID_PTX): cat:", "--gpu-name"]);
    });
}

#[test]
fn loading_and_launching_make_room_too() {
    for backend in both(FIRST) {
        let counts = upload(&*backend, UInt32, &[7]);
        for call in [c"load_module", c"function", c"launch"] {
            fail(call, OUT_OF_MEMORY);
        }
        backend.allocate(1 << 20).unwrap();
        calls(c"free");
        launch(&*backend, &*increment(&*backend), &*counts, 1);
        assert_eq!((calls(c"free"), download(&*backend, UInt32, &*counts, 1)), (1, vec![8]));
    }
}

#[test]
fn a_fault_loses_its_device_and_no_other() {
    alone(&[], || {
        let names = ["(CUDA_ERROR_ILLEGAL_ADDRESS)", "(hipErrorIllegalAddress)"];
        for ((backend, other), name) in both(FIRST).iter().zip(both(SECOND)).zip(names) {
            let (code, counts) = (increment(&**backend), upload(&**backend, UInt32, &[0]));
            fail(c"kernel", 700);
            launch(&**backend, &*code, &*counts, 1);
            // The call that fails is not the one at fault.
            fail(c"allocate", 700);
            assert_says(backend.allocate(1 << 20), &["is lost", name]);
            assert_says(backend.read(&*counts, &mut [0; 4]), &["is lost", name]);
            assert_eq!(download(&*other, UInt32, &*upload(&*other, UInt32, &[3]), 1), [3]);
        }
    });
}

#[test]
fn a_timed_launch_is_measured_without_a_wait() {
    for backend in both(FIRST) {
        let (code, counts) = (increment(&*backend), upload(&*backend, UInt32, &[0; 99]));
        let slots = [Slot::Buffer(&*counts, 0), Slot::Scalar(99)];
        let _earlier = [c"await_stream", c"await_event", c"destroy_event"].map(calls);
        // SAFETY: the buffer has that many words.
        let timing = unsafe { backend.launch_timed(&*code, 99, &slots) }.unwrap().unwrap();
        assert_eq!([c"await_stream", c"await_event"].map(calls), [0, 0]);
        assert!(!timing.elapsed().unwrap().is_zero());
        drop(timing);
        assert_eq!(calls(c"destroy_event"), 2);
    }
}

#[test]
fn a_process_may_end_while_the_device_works() {
    alone(&[], || both(FIRST).into_iter().for_each(queue::leave_working));
}

#[test]
fn a_forked_child_is_refused() {
    for (backend, vendor) in both(FIRST).into_iter().zip(VENDORS) {
        queue::a_forked_child_is_refused(backend, || vendor.open(FIRST));
    }
}

#[test]
fn a_missing_or_wrong_library_is_explained() {
    alone(&[("FUSILE_CUDA", "/nowhere"), ("FUSILE_HIP", "libc.so.6")], || {
        assert_says(CUDA.count(), &["FUSILE_CUDA names a library that cannot be loaded: /nowhere"]);
        assert_says(ROCM.count(), &["libc.so.6 is not HIP's library: it lacks hipInit"]);
    });
}

#[test]
fn hip_is_found_in_rocms_new_layout_or_its_refusal_is_given() {
    let root = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("rocm");
    let library = root.join("core-7.14/lib/libamdhip64.so.8");
    std::fs::create_dir_all(library.parent().unwrap()).unwrap();
    std::fs::write(library, "no library").unwrap();
    alone(&[("FUSILE_HIP", ""), ("ROCM_PATH", root.to_str().unwrap())], || {
        assert_says(
            ROCM.count(),
            &["core-7.14/lib/libamdhip64.so.8, cannot be loaded", "too short"],
        );
    });
}

#[test]
fn a_driver_with_no_device_is_explained() {
    alone(&[], || {
        fail(c"initialise", 100);
        assert_says(CUDA.count(), &["CUDA finds no device (CUDA_ERROR_NO_DEVICE)", "NVIDIA GPU"]);
    });
}

/// This also shows that the real library has every function under the name that is asked for.
#[test]
fn the_real_hip_library_finds_no_device() {
    let library = std::env::var("FUSILE_REAL_HIP").expect("this test needs scripts/test");
    alone(&[("FUSILE_HIP", &library), ("HIP_VISIBLE_DEVICES", "-1")], || {
        assert_says(ROCM.count(), &["HIP finds no device (hipError", "/dev/kfd"]);
        assert_says("rocm".parse::<fusile::Device>(), &["cannot use device 'rocm'", "Use 'cpu'"]);
    });
}
