//! Prints a GPU kernel in the Metal Shading Language, version 3.
//!
//! The argument block is the only binding, and a buffer is a device address in it, so the limit of
//! 31 buffers never applies. The text is also C++, given a few definitions, which is how it is tested.

mod function;
mod names;
mod pure;

use crate::Gpu;
use function::FunctionPrinter;
use fusile_ir::kernel::Kernel;

/// The name of the kernel function. Its grid may have two axes.
pub const ENTRY: &str = "fused";

const PRELUDE: &str = "\
#include <metal_stdlib>
#pragma METAL fp math_mode(safe)
#pragma STDC FP_CONTRACT OFF
#pragma clang fp contract(off)
using namespace metal;

template <typename T, typename Lane = T> device T& at(ulong buffer, long index) {
    return *reinterpret_cast<device T*>(buffer + ulong(index) * sizeof(Lane));
}
";

/// The source of a library, which must be compiled with fast-math off. `kernel` has no `Float64`.
pub fn source(kernel: &Kernel, gpu: &Gpu) -> String {
    let mut text = String::from(PRELUDE);
    for (number, table) in kernel.tables.iter().enumerate() {
        let entries: String = table.iter().map(|entry| format!("    {entry:#x}ul,\n")).collect();
        text += &format!("\nconstant ulong table{number}[] = {{\n{entries}}};\n");
    }
    for (number, subroutine) in kernel.subroutines.iter().enumerate() {
        text += &FunctionPrinter::new(kernel, gpu, subroutine).subroutine(number);
    }
    text + &FunctionPrinter::new(kernel, gpu, &kernel.entry).entry()
}
