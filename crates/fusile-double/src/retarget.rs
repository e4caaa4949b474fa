//! Makes a GPU's optimised LLVM module one for the host. Its instructions stay as they are: the vendor's
//! intrinsics get definitions, and the kernel gets a caller.

use crate::intrinsics::{SUPPORT, define};
use fusile_compiler::llvm::ENTRY;

/// More shared memory than any launch may ask for.
pub const MOST_DYNAMIC: usize = 256 << 10;

/// A module that lacks only its entry.
pub struct Retargeted {
    text: String,
    /// The types of the kernel's parameters.
    pub parameters: Vec<String>,
    /// Whether its threads need each other.
    pub meets: bool,
    /// Whether its shared memory comes with the launch.
    is_dynamic: bool,
}

/// Fails if `module` calls an intrinsic that is not `vendor`'s, or that has no definition here.
pub fn retarget(module: &str, vendor: &str, convention: &str) -> Result<Retargeted, String> {
    let (mut text, mut parameters, mut is_dynamic) = (String::new(), None, false);
    let (intrinsic, header) =
        (format!("@llvm.{vendor}."), format!("define {convention} void @{ENTRY}("));
    for line in module.lines() {
        if let Some(rest) = line.strip_prefix(&header) {
            let list = parameters_in(rest);
            parameters = Some(pieces(list, ',').into_iter().map(bare_type).collect());
            text += &format!("define internal void @{ENTRY}({list}) {{");
        } else if let Some((result, rest)) =
            line.strip_prefix("declare ").and_then(|line| line.split_once(&intrinsic))
        {
            let (name, rest) = rest.split_once('(').ok_or("a declaration has no parameters")?;
            let types: Vec<String> =
                pieces(parameters_in(rest), ',').into_iter().map(bare_type).collect();
            text += &define(vendor, &bare_type(result), name, &types)?;
        } else if line.starts_with("target ") || line.starts_with("source_filename") {
            continue;
        } else if let Some((group, _)) =
            line.split_once('{').filter(|_| line.starts_with("attributes #"))
        {
            // What they say of the processor and of memory is untrue of the definitions here.
            text += &format!("{group}{{ nounwind }}");
        } else if line.starts_with("@shared = external") {
            is_dynamic = true;
            text += &format!(
                "@shared = internal addrspace(3) global [{MOST_DYNAMIC} x i8] zeroinitializer, align 1024"
            );
        } else {
            text += &line.replace(&intrinsic, "@gpu.");
        }
        text.push('\n');
    }
    if text.contains("@llvm.nvvm.") || text.contains("@llvm.amdgcn.") {
        return Err("it calls the other vendor's intrinsics".into());
    }
    let parameters = parameters.ok_or(format!("it has no {convention}"))?;
    Ok(Retargeted {
        meets: text.contains("@meet("),
        is_dynamic,
        text: SUPPORT.to_string() + &text,
        parameters,
    })
}

/// The parts of `text` between the `separator`s that no bracket encloses.
fn pieces(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let splits = |x: char| {
        depth += i32::from("(<{".contains(x)) - i32::from(")>}".contains(x));
        x == separator && depth == 0
    };
    text.split(splits).filter(|piece| !piece.is_empty()).collect()
}

/// The list that `rest` starts with, just after its opening bracket.
fn parameters_in(rest: &str) -> &str {
    let mut depth = 1;
    let closes = |x: char| {
        depth += i32::from(x == '(') - i32::from(x == ')');
        depth == 0
    };
    rest.split(closes).next().unwrap_or(rest)
}

/// The type of a parameter or a result, without its attributes and name.
fn bare_type(text: &str) -> String {
    let is_type = |word: &&str| {
        ["void", "ptr", "half", "bfloat", "float", "double"].contains(word)
            || ["<", "{", "addrspace"].iter().any(|start| word.starts_with(start))
            || word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok())
    };
    pieces(text, ' ').into_iter().filter(is_type).collect::<Vec<_>>().join(" ")
}

impl Retargeted {
    /// The module, with an entry called `name` that takes the parameters and a
    /// [`Thread`](crate::intrinsics::Thread), and leaves the address of any dynamic memory at a third.
    pub fn with_entry(&self, name: &str) -> String {
        let (mut loads, mut arguments) = (String::new(), Vec::new());
        for (at, ty) in self.parameters.iter().enumerate() {
            loads += &format!("%at{at} = getelementptr i64, ptr %words, i32 {at}\n");
            loads += &format!("%a{at} = load {ty}, ptr %at{at}\n");
            arguments.push(format!("{ty} %a{at}"));
        }
        if self.is_dynamic {
            loads += "store ptr addrspace(3) @shared, ptr %dynamic\n";
        }
        format!(
            "{}\ndefine void @{name}(ptr %words, ptr %thread, ptr %dynamic, i64 %0) {{\nentry:\n\
             store ptr %thread, ptr @running\n{loads}call void @{ENTRY}({})\nret void\n}}\n",
            self.text,
            arguments.join(", ")
        )
    }
}
