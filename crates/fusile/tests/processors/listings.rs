//! What LLVM makes of kernels for AVX-512 and for macOS, which this machine may be unable to run.

use crate::work::{KINDS, Work, results};
use crate::{scheduled_for, through};
use fusile::DType;
use fusile::internal::testing::Foreign;
use fusile_compiler::{Cpu, llvm};
use fusile_ir::kernel::{Binding, Kernel, interpret};
use std::cell::RefCell;
use std::ops::Range;

thread_local! {
    static KERNELS: RefCell<Vec<Kernel>> = const { RefCell::new(Vec::new()) };
}

fn note(
    kernel: &Kernel,
    slots: &[Binding],
    scratch: usize,
    units: Range<i64>,
) -> Result<(), String> {
    KERNELS.with_borrow_mut(|all| all.extend((!all.contains(kernel)).then(|| kernel.clone())));
    interpret(kernel, slots, scratch, units)
}

/// The assembly of each kernel that `work` runs on `machine`.
fn listings(machine: Foreign, work: Work, dtype: DType) -> Vec<String> {
    through(note, scheduled_for(machine.cpu, true), || results(work, dtype));
    let print = |kernel| machine.assembly(&llvm::print(kernel, "kernel", &machine.cpu)).unwrap();
    let kernels = KERNELS.take();
    assert!(!kernels.is_empty());
    kernels.iter().map(print).collect()
}

/// The first call, by this instruction, to a function that `text` does not define.
fn library_call<'a>(text: &'a str, call: &str) -> Option<&'a str> {
    let mut callees = text.lines().filter_map(|line| line.trim().strip_prefix(call));
    callees.find(|callee| !text.contains(&format!("\n{}:", callee.trim())))
}

/// Whether it moves one lane of a vector, or does arithmetic on one float.
fn is_for_one_lane(instruction: &str) -> bool {
    let starts = |all: &[&str]| all.iter().any(|start| instruction.starts_with(start));
    let is_scalar = instruction.ends_with("ss") || instruction.ends_with("sd");
    starts(&["vpinsr", "vpextr", "vinsertps", "vextractps"])
        || is_scalar && starts(&["vadd", "vsub", "vmul", "vdiv", "vsqrt", "vfm", "vfnm", "vcvt"])
}

fn avx512_is_used_whole(processor: &'static str) {
    let machine = Foreign { cpu: Cpu::X86_64_V4, triple: "x86_64-unknown-linux-gnu", processor };
    for (name, work, dtypes) in KINDS {
        for &dtype in dtypes {
            let (case, texts) = (format!("{name} in {dtype}"), listings(machine, work, dtype));
            for text in &texts {
                assert_eq!(library_call(text, "callq\t"), None, "{case}");
            }
            // Accesses by indices are scheduled an element at a time.
            if name == "indirection" {
                continue;
            }
            let all = texts.concat();
            let needs_masks = ["edges", "user kernels"].contains(&name);
            assert!(all.contains("{%k") || !needs_masks, "{case} uses no mask: {all}");
            // A fold does end a lane at a time, but only once.
            let whole = all.lines().filter(|line| line.contains("%zmm")).count();
            let instructions = all.lines().filter_map(|line| line.split_whitespace().next());
            let single = instructions.filter(|x| is_for_one_lane(x)).count();
            assert!(4 * single < whole, "{case}: {single} for a lane, to {whole}: {all}");
        }
    }
}

#[test]
fn avx512_code_is_whole_vectors_under_masks() {
    avx512_is_used_whole("skylake-avx512");
}

#[test]
#[ignore = "long"]
fn so_it_is_on_later_processors() {
    ["sapphirerapids", "znver4"].into_iter().for_each(avx512_is_used_whole);
}

#[test]
fn code_for_macos_calls_no_library() {
    let machine =
        Foreign { cpu: Cpu::AARCH64, triple: "arm64-apple-macosx13.0.0", processor: "apple-m1" };
    let mut all = String::new();
    for (name, work, dtypes) in KINDS {
        for text in listings(machine, work, dtypes[0]) {
            assert_eq!(library_call(&text, "bl\t"), None, "{name}");
            all += &text;
        }
    }
    // The work does reach the functions that stand in for masked loads and stores.
    assert!(all.contains("locate_") && all.contains("deposit_"));
}
