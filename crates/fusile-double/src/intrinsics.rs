//! The vendors' intrinsics, defined for the host in LLVM's text.

use crate::matrix::{self, Copies, LOAD_TILES, LOAD_TRANSPOSED_TILES};
use crate::workgroup::{BALLOT, BARRIER, Fibre, SHUFFLE};

/// What the definitions know of the running thread, which is `%Thread` to them.
#[repr(C)]
pub struct Thread<'a> {
    /// Absent if the kernel never meets.
    pub fibre: Option<&'a Fibre<'a>>,
    pub number: u32,
    pub column: u32,
    pub row: u32,
    /// This is where AMD's hidden arguments start, too.
    pub columns: u32,
    pub copies: Copies,
}

/// Only one thread runs at a time, and it puts itself back when it is resumed.
pub const SUPPORT: &str = r"
%Thread = type { ptr, i32, i32, i32, i32, ptr, ptr }
@running = internal global ptr null
declare void @llvm.trap()

define internal i64 @meet(i32 %meeting, i64 %value, i32 %lane) {
  %self = load ptr, ptr @running
  %fibre = load ptr, ptr %self
  %host = load ptr, ptr %fibre
  %at = getelementptr ptr, ptr %fibre, i32 1
  %give_way = load ptr, ptr %at
  %answer = call i64 %give_way(ptr %host, i32 %meeting, i64 %value, i32 %lane)
  store ptr %self, ptr @running
  ret i64 %answer
}

define internal void @expect(i32 %got, i32 %wanted) {
  %same = icmp eq i32 %got, %wanted
  br i1 %same, label %fine, label %wrong
wrong:
  call void @llvm.trap()
  unreachable
fine:
  ret void
}
";

/// The definition of the intrinsic that has this `name` after the vendor's prefix. Its parameters are `%a0`,
/// `%a1` and so on.
pub fn define(vendor: &str, result: &str, name: &str, types: &[String]) -> Result<String, String> {
    let parameters: Vec<String> =
        types.iter().enumerate().map(|(at, ty)| format!("{ty} %a{at}")).collect();
    let (list, intrinsic) = (parameters.join(", "), format!("{vendor}.{name}"));

    let read = |number| field(number) + "%x = load i32, ptr %at\nret i32 %x";
    let (whole_warp, low_half) =
        (expect("i32 %a0", -1), "%low = trunc i64 %x to i32\nret i32 %low");
    let call_copies = |number, arguments: &str| {
        field(5)
            + &format!(
                "%entry = getelementptr ptr, ptr %at, i32 {number}\n%function = load ptr, ptr %entry\n\
             call void %function(ptr %at{arguments})\nret void"
            )
    };
    let load_tiles = |meeting| {
        let row = format!("%row = load <4 x i32>, {}, align 16\n", parameters[0]);
        row + &exchange(meeting, &["<4 x i32> %row".into()], result, 0)
    };
    let body = match &*intrinsic {
        "nvvm.read.ptx.sreg.tid.x" | "amdgcn.workitem.id.x" => read(1),
        "nvvm.read.ptx.sreg.ctaid.x" | "amdgcn.workgroup.id.x" => read(2),
        "nvvm.read.ptx.sreg.ctaid.y" | "amdgcn.workgroup.id.y" => read(3),
        "nvvm.read.ptx.sreg.nctaid.x" => read(4),
        "amdgcn.implicitarg.ptr" => {
            field(4) + &format!("%x = addrspacecast ptr %at to {result}\nret {result} %x")
        }
        "nvvm.barrier0" | "nvvm.barrier.cta.sync.aligned.all" | "amdgcn.s.barrier" => {
            meet(BARRIER, "i1 0", "0") + "ret void"
        }
        "amdgcn.sched.barrier" => "ret void".into(),
        "nvvm.shfl.sync.idx.i32" => {
            let lane = expect("i32 %a3", 31) + "%lane = and i32 %a2, 31\n";
            whole_warp + &lane + &meet(SHUFFLE, "i32 %a1", "%lane") + low_half
        }
        "amdgcn.ds.bpermute" => {
            let lane = "%word = lshr i32 %a0, 2\n%lane = and i32 %word, 63\n";
            lane.to_string() + &meet(SHUFFLE, "i32 %a1", "%lane") + low_half
        }
        // LLVM makes these of an exchange whose lane is the same for all, at any type of up to 64 bits.
        _ if name.starts_with("readlane.") || name.starts_with("readfirstlane.") => {
            let lane = if types.len() == 2 { "%a1" } else { "0" };
            format!(
                "%room = alloca i64\nstore i64 0, ptr %room\nstore {result} %a0, ptr %room\n\
                 %value = load i64, ptr %room\n%x = call i64 @meet(i32 {SHUFFLE}, i64 %value, i32 {lane})\n\
                 store i64 %x, ptr %room\n%y = load {result}, ptr %room\nret {result} %y"
            )
        }
        "nvvm.vote.ballot.sync" => whole_warp + &meet(BALLOT, "i1 %a1", "0") + low_half,
        "amdgcn.ballot.i64" => meet(BALLOT, "i1 %a0", "0") + "ret i64 %x",
        "nvvm.cp.async.cg.shared.global.16.s" => call_copies(0, &format!(", {list}")),
        "nvvm.cp.async.commit.group" => call_copies(1, ""),
        "nvvm.cp.async.wait.group" => call_copies(2, ", i32 %a0"),
        "nvvm.ldmatrix.sync.aligned.m8n8.x4.b16.p3" => load_tiles(LOAD_TILES),
        "nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16.p3" => load_tiles(LOAD_TRANSPOSED_TILES),
        _ => {
            let (meeting, sums) = matrix::multiplication(&intrinsic)
                .ok_or(format!("the double has no llvm.{intrinsic}"))?;
            // The tables hold only while AMD's modifiers are zero.
            let (operands, modifiers) =
                parameters.split_at(if vendor == "amdgcn" { 3 } else { parameters.len() });
            let checks: String = modifiers.iter().map(|modifier| expect(modifier, 0)).collect();
            checks + &exchange(meeting, operands, result, sums)
        }
    };
    Ok(format!("define internal {result} @gpu.{name}({list}) {{\n{body}\n}}"))
}

/// Makes `%at` the address of a field of the running thread.
fn field(number: u32) -> String {
    format!(
        "%self = load ptr, ptr @running\n%at = getelementptr %Thread, ptr %self, i32 0, i32 {number}\n"
    )
}

fn expect(operand: &str, wanted: i32) -> String {
    format!("call void @expect({operand}, i32 {wanted})\n")
}

/// Makes `%x` a meeting's answer.
fn meet(meeting: u32, value: &str, lane: &str) -> String {
    format!(
        "%value = zext {value} to i64\n%x = call i64 @meet(i32 {meeting}, i64 %value, i32 {lane})\n"
    )
}

/// Brings `operands` to a meeting, side by side, and returns the `result` that is then at `offset`.
fn exchange(meeting: u32, operands: &[String], result: &str, offset: usize) -> String {
    let types: Vec<&str> = operands.iter().map(|operand| type_of(operand)).collect();
    let record = format!("<{{{}}}>", types.join(", "));
    let store = |(at, operand)| {
        format!(
            "%at{at} = getelementptr {record}, ptr %registers, i32 0, i32 {at}\n\
             store {operand}, ptr %at{at}, align 1\n"
        )
    };
    format!(
        "%registers = alloca {record}\n{}%value = ptrtoint ptr %registers to i64\n\
         call i64 @meet(i32 {meeting}, i64 %value, i32 0)\n\
         %at = getelementptr i8, ptr %registers, i32 {offset}\n\
         %x = load {result}, ptr %at, align 1\nret {result} %x",
        operands.iter().enumerate().map(store).collect::<String>()
    )
}

/// The type in such as `i32 %x`.
fn type_of(operand: &str) -> &str {
    operand.rsplit_once(" %").map_or(operand, |halves| halves.0)
}
