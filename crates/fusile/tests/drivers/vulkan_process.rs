//! What Vulkan does once for a process, or at its end.

use crate::harness::{alone, at};
use crate::queue;
use crate::vulkan::open;
use fusile_ir::DType::{Float32, Int32};
use fusile_ir::kernel::{Builder, Pure, Slot, Type};
use fusile_ir::primitive::Binary;
use fusile_runtime::gpu::vulkan::{self, Limits};

fn assert_absent(words: &str) {
    let error = vulkan::count().unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

#[test]
fn a_missing_loader_is_explained() {
    alone(&[("FUSILE_VULKAN", "/nowhere")], || assert_absent("Install its loader"));
}

#[test]
fn a_missing_driver_is_explained() {
    alone(&[("VK_DRIVER_FILES", "/nowhere")], || assert_absent("Install your GPU's Vulkan driver"));
}

#[test]
fn validation_is_never_skipped() {
    let variables = [("FUSILE_VULKAN_VALIDATE", "1"), ("VK_LAYER_PATH", "/nowhere")];
    alone(&variables, || assert_absent("validation layer is missing"));
}

#[test]
fn validation_passes_every_module_through_spirv_val() {
    alone(&[("FUSILE_VULKAN_VALIDATE", "1")], || {
        let backend = open(Limits::default());
        let code = Builder::for_workgroup(backend.gpu().threads, Int32);
        let ill_typed = code.pure(Type::scalar(Float32), Pure::Binary(Binary::Add, code.thread()));
        code.store(at(0, code.index(0)), ill_typed);
        let kernel = code.finish(vec![Slot::Buffer]);
        for _ in 0..2 {
            let error = backend.compile(&kernel).err().unwrap().to_string();
            assert!(error.contains("spirv-val") && error.contains("FAdd"), "{error}");
        }
    });
}

#[test]
fn a_process_may_end_while_the_device_works() {
    alone(&[], || queue::leave_working(open(Limits::default())));
}

#[test]
fn a_forked_child_is_refused() {
    let backend = open(Limits::default());
    queue::a_forked_child_is_refused(backend, || vulkan::open(0));
}
