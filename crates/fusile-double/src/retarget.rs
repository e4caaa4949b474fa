//! Makes a GPU's LLVM module one for the host. Its instructions stay as they are: the vendor's
//! intrinsics get definitions, and the kernel gets a caller.

use crate::workgroup::{BALLOT, BARRIER, Fibre, SHUFFLE};
use fusile_compiler::llvm::ENTRY;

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
}

/// Only one thread runs at a time, and it puts itself back when it is resumed.
const SUPPORT: &str = r"
%Thread = type { ptr, i32, i32, i32, i32 }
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

/// A module that lacks only its entry.
pub struct Retargeted {
    text: String,
    /// The types of the kernel's parameters.
    pub parameters: Vec<String>,
    /// Whether its threads need each other.
    pub meets: bool,
}

/// Fails if `module` calls an intrinsic that is not `vendor`'s, or that has no definition here.
pub fn retarget(module: &str, vendor: &str, convention: &str) -> Result<Retargeted, String> {
    let (mut text, mut parameters) = (String::new(), None);
    let (intrinsic, header) =
        (format!("@llvm.{vendor}."), format!("define {convention} void @{ENTRY}("));
    for line in module.lines() {
        if let Some(rest) = line.strip_prefix(&header) {
            let list = rest.rsplit_once(')').ok_or("the kernel has no parameter list")?.0;
            parameters = Some(list.split_terminator(", ").map(type_of).collect());
            text += &format!("define internal void @{ENTRY}({list}) {{");
        } else if let Some((result, rest)) =
            line.strip_prefix("declare ").and_then(|line| line.split_once(&intrinsic))
        {
            text += &define(vendor, result.trim(), rest)?;
        } else {
            text += &line.replace(&intrinsic, "@gpu.");
        }
        text.push('\n');
    }
    if text.contains("@llvm.nvvm.") || text.contains("@llvm.amdgcn.") {
        return Err("it calls the other vendor's intrinsics".into());
    }
    let parameters = parameters.ok_or(format!("it has no {convention}"))?;
    Ok(Retargeted { meets: text.contains("@meet("), text: SUPPORT.to_string() + &text, parameters })
}

fn type_of(parameter: &str) -> String {
    parameter.rsplit_once(" %").map_or(parameter, |halves| halves.0).into()
}

/// The definition for a declaration, which goes on with `signature` after the vendor's prefix. Its
/// parameters are `%a0`, `%a1` and so on.
fn define(vendor: &str, result: &str, signature: &str) -> Result<String, String> {
    let (name, types) = signature.split_once('(').ok_or("a declaration has no parameters")?;
    let types: Vec<&str> =
        types.strip_suffix(')').unwrap_or(types).split_terminator(", ").collect();
    let field = |number: u32| {
        format!(
            "%self = load ptr, ptr @running\n%at = getelementptr %Thread, ptr %self, i32 0, i32 {number}\n"
        )
    };
    let read = |number| field(number) + "%x = load i32, ptr %at\nret i32 %x";
    let meet = |meeting: u32, value: &str, lane: &str| {
        format!(
            "%value = zext {value} to i64\n%x = call i64 @meet(i32 {meeting}, i64 %value, i32 {lane})\n"
        )
    };
    let (whole_warp, low_half) =
        ("call void @expect(i32 %a0, i32 -1)\n", "%low = trunc i64 %x to i32\nret i32 %low");
    let body = match (vendor, name) {
        ("nvvm", "read.ptx.sreg.tid.x") | ("amdgcn", "workitem.id.x") => read(1),
        ("nvvm", "read.ptx.sreg.ctaid.x") | ("amdgcn", "workgroup.id.x") => read(2),
        ("nvvm", "read.ptx.sreg.ctaid.y") | ("amdgcn", "workgroup.id.y") => read(3),
        ("nvvm", "read.ptx.sreg.nctaid.x") => read(4),
        ("amdgcn", "implicitarg.ptr") => {
            field(4) + &format!("%x = addrspacecast ptr %at to {result}\nret {result} %x")
        }
        ("nvvm", "barrier0") | ("amdgcn", "s.barrier") => meet(BARRIER, "i1 0", "0") + "ret void",
        ("nvvm", "shfl.sync.idx.i32") => {
            let checks = format!("{whole_warp}call void @expect(i32 %a3, i32 31)\n");
            checks + "%lane = and i32 %a2, 31\n" + &meet(SHUFFLE, "i32 %a1", "%lane") + low_half
        }
        ("amdgcn", "ds.bpermute") => {
            let lane = "%word = lshr i32 %a0, 2\n%lane = and i32 %word, 63\n";
            lane.to_string() + &meet(SHUFFLE, "i32 %a1", "%lane") + low_half
        }
        ("nvvm", "vote.ballot.sync") => {
            whole_warp.to_string() + &meet(BALLOT, "i1 %a1", "0") + low_half
        }
        ("amdgcn", "ballot.i64") => meet(BALLOT, "i1 %a0", "0") + "ret i64 %x",
        _ => return Err(format!("the double has no llvm.{vendor}.{name}")),
    };
    let parameters: Vec<_> =
        types.iter().enumerate().map(|(at, ty)| format!("{ty} %a{at}")).collect();
    Ok(format!("define internal {result} @gpu.{name}({}) {{\n{body}\n}}", parameters.join(", ")))
}

impl Retargeted {
    /// The module, with an entry called `name` that takes the parameters and a [`Thread`].
    pub fn with_entry(&self, name: &str) -> String {
        let (mut loads, mut arguments) = (String::new(), Vec::new());
        for (at, ty) in self.parameters.iter().enumerate() {
            loads += &format!("%at{at} = getelementptr i64, ptr %words, i32 {at}\n");
            loads += &format!("%a{at} = load {ty}, ptr %at{at}\n");
            arguments.push(format!("{ty} %a{at}"));
        }
        format!(
            "{}\ndefine void @{name}(ptr %words, ptr %thread, i64 %0, i64 %1) {{\nentry:\n\
             store ptr %thread, ptr @running\n{loads}call void @{ENTRY}({})\nret void\n}}\n",
            self.text,
            arguments.join(", ")
        )
    }
}
