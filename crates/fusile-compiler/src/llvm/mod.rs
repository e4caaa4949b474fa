//! Prints a kernel as LLVM IR, for a CPU or for NVIDIA's or AMD's GPUs.
//!
//! A CPU's text is meant to go straight to code generation: it is already vectorised, hoisted and
//! free of redundancy. No text carries fast-math flags, and all is valid for LLVM 18 and later.
//!
//! NVIDIA's and AMD's text does pass through LLVM's middle end, which those back ends expect.

mod function;
mod gpu;
mod masked;
mod matrix;
mod memory;
mod pure;
mod types;

use crate::{Cpu, Gpu, Target, Vendor};
use function::FunctionPrinter;
use fusile_ir::kernel::Kernel;
use std::collections::BTreeSet;

/// The name of a GPU module's kernel.
pub const ENTRY: &str = "fusile";

/// Without the widths, x86 splits 512-bit vectors in two on processors that merely prefer less.
const CPU_ATTRIBUTES: &str =
    r#"nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512""#;

const METADATA: &str = "!0 = !{i32 1}\n!1 = !{!\"branch_weights\", i32 1, i32 100000}\n";

/// A module that defines `void name(const u64 *arguments, u8 *scratch, i64 first, i64 end)`.
pub fn print(kernel: &Kernel, name: &str, cpu: &Cpu) -> String {
    cpu_module(kernel, &format!("void @{name}"), cpu)
}

/// The same, for a shared library that does not export it.
pub fn print_hidden(kernel: &Kernel, name: &str, cpu: &Cpu) -> String {
    cpu_module(kernel, &format!("hidden void @{name}"), cpu)
}

fn cpu_module(kernel: &Kernel, signature: &str, cpu: &Cpu) -> String {
    let mut declarations = BTreeSet::new();
    let mut text = functions(kernel, None, &mut declarations, |x| x.entry(signature, "#0", cpu));
    text.extend(declarations);
    text + METADATA + &format!("attributes #0 = {{ {CPU_ATTRIBUTES} }}\n")
}

/// A module in which `kernels` are `@kernel0` and so on, to be inlined. Their caller must have the attributes `#0`.
pub fn print_inlined<'a>(kernels: impl Iterator<Item = &'a Kernel>, cpu: &Cpu) -> String {
    let (mut text, mut declarations) = (String::new(), BTreeSet::new());
    for (number, kernel) in kernels.enumerate() {
        let signature = format!("private void @kernel{number}");
        let entry = |x: FunctionPrinter| x.entry(&signature, "alwaysinline #0", cpu);
        text += &functions(kernel, None, &mut declarations, entry)
            .replace("@table", &format!("@kernel{number}.table"))
            .replace("@subroutine", &format!("@kernel{number}.subroutine"));
    }
    text.extend(declarations);
    // A loop that copies must not become a call to the C library.
    text + METADATA + &format!("attributes #0 = {{ {CPU_ATTRIBUTES} \"no-builtins\" }}\n")
}

/// A module that defines [`ENTRY`], for a `target` that has a [vendor](Target::vendor).
///
/// It has an 8-byte parameter for each slot that is [passed by value](Gpu::slots_by_value). Its grid
/// may have two axes, and its workgroups have one.
pub fn gpu_module(kernel: &Kernel, target: Target) -> String {
    let vendor = target.vendor().expect("LLVM compiles for it");
    let (gpu, workgroup) = (Gpu::of(target), kernel.workgroup.as_ref().expect("it is for a GPU"));
    let (by_value, is_dynamic) =
        (gpu.slots_by_value(kernel.slots.len()), gpu.dynamic_bytes(workgroup) > 0);
    let (mut text, mut declarations) = (gpu::arrays(kernel, is_dynamic), BTreeSet::new());
    text +=
        &functions(kernel, Some(vendor), &mut declarations, |x| x.gpu_entry(by_value, is_dynamic));
    text.extend(declarations);
    text + METADATA + &gpu::attributes(kernel, vendor)
}

fn functions(
    kernel: &Kernel,
    vendor: Option<Vendor>,
    declarations: &mut BTreeSet<String>,
    entry: impl FnOnce(FunctionPrinter) -> String,
) -> String {
    let mut text = String::new();
    let space = if vendor.is_some() { "addrspace(4) " } else { "" };
    for (number, table) in kernel.tables.iter().enumerate() {
        let entries: Vec<String> =
            table.iter().map(|&entry| format!("i64 {}", entry as i64)).collect();
        text += &format!(
            "@table{number} = private {space}constant [{} x i64] [{}]\n",
            table.len(),
            entries.join(", ")
        );
    }
    for (number, subroutine) in kernel.subroutines.iter().enumerate() {
        let printer = FunctionPrinter::new(kernel, subroutine, vendor, declarations);
        text += &printer.subroutine(number);
    }
    text + &entry(FunctionPrinter::new(kernel, &kernel.entry, vendor, declarations))
}
