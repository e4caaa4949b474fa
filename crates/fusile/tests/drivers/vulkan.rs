//! The Vulkan backend: its kernels, its memory and its queue.

use crate::{maths, primitives, queue, threads};
use fusile::Array;
use fusile::internal::testing::{register_backend, thread_stats};
use fusile_ir::DType::{Float32, Float64};
use fusile_runtime::gpu::backend::Backend;
use fusile_runtime::gpu::vulkan::{self, Limits};

pub fn open(limits: Limits) -> Box<dyn Backend> {
    vulkan::open_with(0, limits).unwrap_or_else(|error| panic!("{error} See scripts/vulkan."))
}

fn direct_and_staged() -> [Box<dyn Backend>; 2] {
    [false, true].map(|stages| open(Limits { stages, ..Limits::default() }))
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
        threads::skipped_loads_touch_nothing(&*backend);
    }
}

#[test]
fn a_grid_folds_onto_two_axes() {
    queue::a_grid_folds_onto_two_axes(&*open(Limits::default()));
}

#[test]
fn commands_take_effect_whole_and_in_order() {
    for backend in direct_and_staged() {
        queue::large_and_odd_transfers_are_whole(&*backend);
        queue::commands_keep_their_order_across_threads_and_reuse(&*backend);
    }
}

#[test]
fn spare_memory_is_given_back_before_running_out() {
    let backend = open(Limits { memory: Some(10 << 20), ..Limits::default() });
    queue::spare_memory_is_given_back_before_running_out(&*backend);
}

#[test]
fn a_long_launch_is_cut_into_pieces_with_the_same_result() {
    let program = |device| {
        let x =
            Array::linspace(0, 9, 1 << 20).astype(Float32).reshape([1024, 1024]).to_device(device);
        let before = thread_stats().gpu_launches;
        let results = [x.sin() + x.t(), x.cumulative_sum(1), x.sort(0)].map(|x| x.to_vec::<f32>());
        (results, thread_stats().gpu_launches - before)
    };
    let [whole, cut] = [None, Some(1e-3)].map(|watchdog| {
        program(register_backend("vulkan", open(Limits { watchdog, ..Limits::default() })))
    });
    assert!(whole.0 == cut.0 && cut.1 > 2 * whole.1, "{} launches, then {}", whole.1, cut.1);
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
