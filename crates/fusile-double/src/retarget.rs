//! Makes a GPU's LLVM module one for the host. Its instructions stay as they are: the vendor's
//! intrinsics get definitions, and the kernel gets a caller.

use crate::intrinsics::{SUPPORT, define, type_of};
use fusile_compiler::llvm::ENTRY;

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
            parameters = Some(list.split_terminator(", ").map(|x| type_of(x).into()).collect());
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

impl Retargeted {
    /// The module, with an entry called `name` that takes the parameters and a
    /// [`Thread`](crate::intrinsics::Thread).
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
