//! What NVPTX and AMDGPU add to a CPU's text: a kernel's signature, address spaces, and operations
//! among threads.

use super::function::FunctionPrinter;
use super::{ENTRY, types};
use crate::Vendor::{self, Amd, Nvidia};
use fusile_ir::DType;
use fusile_ir::kernel::{Access, Kernel, Place, Slot, Type, Value};
use fusile_ir::primitive::Binary;

// Both vendors number their address spaces alike.
pub const GLOBAL: &str = "ptr addrspace(1)";
pub const SHARED: &str = "ptr addrspace(3)";
pub const CONSTANT: &str = "ptr addrspace(4)";

const WHOLE_WARP: (&str, &str) = ("i32", "-1");

/// The definitions of the workgroup's arrays. If they are `dynamic`, they are parts of what the launch asks for.
pub fn arrays(kernel: &Kernel, dynamic: bool) -> String {
    if dynamic {
        return "@shared = external addrspace(3) global [0 x i8], align 16\n".into();
    }
    let arrays = kernel.workgroup.iter().flat_map(|workgroup| &workgroup.arrays).enumerate();
    let define = |(number, (dtype, len)): (usize, &(DType, usize))| {
        let bytes = (dtype.size() * len).max(1);
        format!("@shared{number} = internal addrspace(3) global [{bytes} x i8] undef, align 16\n")
    };
    arrays.map(define).collect()
}

/// Attributes 0, of subroutines, and 1, of the entry, with the metadata that the module needs.
pub fn attributes(kernel: &Kernel, vendor: Vendor) -> String {
    let threads = kernel.workgroup.as_ref().expect("it is a GPU kernel").threads;
    // Unless told the size, a back end saves registers for 1,024 threads.
    let (size, flags) = match vendor {
        Nvidia => (format!("\"nvvm.maxntid\"=\"{threads}\""), ""),
        // Later versions of the code object need ROCm 6.3.
        Amd => (
            format!("\"amdgpu-flat-work-group-size\"=\"{threads},{threads}\""),
            "!llvm.module.flags = !{!3}\n!3 = !{i32 1, !\"amdhsa_code_object_version\", i32 500}\n",
        ),
    };
    format!(
        "attributes #0 = {{ nounwind }}\nattributes #1 = {{ nounwind {size} }}\n!2 = !{{}}\n{flags}"
    )
}

impl FunctionPrinter<'_> {
    pub fn gpu_vendor(&self) -> Vendor {
        self.vendor.expect("it is a GPU kernel")
    }

    /// The address of the workgroup's array with this number.
    pub fn shared(&self, array: usize) -> String {
        match self.kernel.workgroup.as_ref().filter(|_| self.is_dynamic) {
            Some(all) => {
                format!("getelementptr (i8, {SHARED} @shared, i32 {})", all.offset_of(array))
            }
            None => format!("@shared{array}"),
        }
    }

    pub fn gpu_entry(mut self, by_value: usize, is_dynamic: bool) -> String {
        (self.by_value, self.is_dynamic) = (by_value, is_dynamic);
        let mut parameters: Vec<String> =
            (0..by_value).map(|slot| format!("{} %slot{slot}", self.slot_type(slot))).collect();
        parameters.extend((by_value < self.kernel.slots.len()).then(|| format!("{GLOBAL} %spill")));
        let convention = if self.gpu_vendor() == Amd { "amdgpu_kernel" } else { "ptx_kernel" };
        let header = format!("define {convention} void @{ENTRY}({}) #1", parameters.join(", "));

        let index = types::name(self.kernel.index_type());
        let [thread, column, row, columns] = self.coordinates().map(|x| match &*index {
            "i32" => x,
            _ => self.instruction(format!("zext i32 {x} to {index}")),
        });
        let start = self.instruction(format!("mul {index} {row}, {columns}"));
        let group = self.instruction(format!("add {index} {start}, {column}"));
        self.finish_entry(&header, [group, thread])
    }

    /// The thread's number, its workgroup's column and row, and how many columns the grid has.
    fn coordinates(&mut self) -> [String; 4] {
        if self.gpu_vendor() == Nvidia {
            return ["tid.x", "ctaid.x", "ctaid.y", "nctaid.x"]
                .map(|name| self.call("i32", &format!("nvvm.read.ptx.sreg.{name}"), &[]));
        }
        let [thread, column, row] = ["workitem.id.x", "workgroup.id.x", "workgroup.id.y"]
            .map(|name| self.call("i32", &format!("amdgcn.{name}"), &[]));
        let hidden = self.call(CONSTANT, "amdgcn.implicitarg.ptr", &[]);
        [thread, column, row, self.instruction(format!("load i32, {CONSTANT} {hidden}"))]
    }

    fn slot_type(&self, slot: usize) -> &'static str {
        if self.kernel.slots[slot] == Slot::Buffer { GLOBAL } else { "i64" }
    }

    /// A spilled slot is read where it is used, so that thousands of addresses do not claim registers.
    pub fn gpu_slot(&mut self, slot: usize) -> String {
        let Some(spilled) = slot.checked_sub(self.by_value) else { return format!("%slot{slot}") };
        let address =
            self.instruction(format!("getelementptr i64, {GLOBAL} %spill, i32 {spilled}"));
        let ty = self.slot_type(slot);
        self.instruction(format!("load {ty}, {GLOBAL} {address}, align 8, !invariant.load !2"))
    }

    /// The scalar in the low bits of a slot, as it would be in memory.
    pub fn gpu_argument(&mut self, slot: usize, ty: Type) -> String {
        let (mut bits, width) = (self.gpu_slot(slot), 8 * ty.bytes());
        if width < 64 {
            bits = self.instruction(format!("trunc i64 {bits} to i{width}"));
        }
        self.instruction(format!("bitcast i{width} {bits} to {}", types::name(ty)))
    }

    pub fn barrier(&mut self) {
        if self.gpu_vendor() == Nvidia {
            return self.perform("nvvm.barrier0", &[]);
        }
        self.line("fence syncscope(\"workgroup\") release".into());
        self.perform("amdgcn.s.barrier", &[]);
        self.line("fence syncscope(\"workgroup\") acquire".into());
    }

    pub fn exchange(&mut self, pair: [Value; 2]) -> String {
        let [value, lane] = pair.map(|x| self.spelling(x).to_string());
        if self.gpu_vendor() == Nvidia {
            let arguments = [WHOLE_WARP, ("i32", &value), ("i32", &lane), ("i32", "31")];
            return self.call("i32", "nvvm.shfl.sync.idx.i32", &arguments);
        }
        let byte = self.instruction(format!("shl i32 {lane}, 2"));
        self.call("i32", "amdgcn.ds.bpermute", &[("i32", &byte), ("i32", &value)])
    }

    pub fn ballot(&mut self, flag: Value) -> String {
        let flag = self.spelling(flag).to_string();
        if self.gpu_vendor() == Amd {
            return self.call("i64", "amdgcn.ballot.i64", &[("i1", &flag)]);
        }
        let votes = self.call("i32", "nvvm.vote.ballot.sync", &[WHOLE_WARP, ("i1", &flag)]);
        self.instruction(format!("zext i32 {votes} to i64"))
    }

    pub fn atomic(&mut self, op: Binary, access: &Access, value: Value) -> String {
        let scope = match (self.gpu_vendor(), access.place) {
            (Nvidia, Place::Shared(_)) => "block",
            (Nvidia, _) => "device",
            (Amd, Place::Shared(_)) => "workgroup",
            (Amd, _) => "agent",
        };
        let op = if op == Binary::Add { "add" } else { "umax" };
        let ((kind, pointer), value) = (self.address(access, DType::UInt32), self.typed(value));
        self.instruction(format!(
            "atomicrmw {op} {kind} {pointer}, {value} syncscope(\"{scope}\") monotonic"
        ))
    }
}
