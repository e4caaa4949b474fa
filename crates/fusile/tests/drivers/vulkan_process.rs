//! What Vulkan does once for a process, or at its end.

use crate::harness::{at, upload};
use crate::vulkan::{increment, launch, open};
use fusile_ir::DType::{Float32, Int32, UInt32};
use fusile_ir::kernel::{Builder, Pure, Slot, Type};
use fusile_ir::primitive::Binary;
use fusile_runtime::Error;
use fusile_runtime::gpu::vulkan::{self, Limits};
use std::process::Command;

/// Runs `body` in a process of its own, with these variables.
fn alone(variables: &[(&str, &str)], body: impl FnOnce()) {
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
    alone(&[], || {
        let backend = open(Limits::default());
        let (code, counts) = (increment(&*backend), upload(&*backend, UInt32, &[0; 50_000]));
        (0..8).for_each(|_| launch(&*backend, &*code, &*counts, 50_000));
        std::mem::forget((backend, code, counts));
    });
}

#[test]
fn a_forked_child_is_refused() {
    let backend = open(Limits::default());
    let buffer = backend.allocate(4).unwrap();
    // SAFETY: the child only allocates, which the C library allows, and ends without unwinding.
    let status = unsafe {
        let child = libc::fork();
        if child == 0 {
            let read = backend.read(&*buffer, &mut [0; 4]);
            drop((buffer, backend));
            let refuses = |error: Error| error.to_string().contains("forked");
            let is_right = read.is_err_and(refuses) && vulkan::open(0).is_err_and(refuses);
            libc::_exit(i32::from(!is_right));
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        status
    };
    assert_eq!(status, 0);
}
