//! Prints a kernel as LLVM IR.
//!
//! The text is meant to go straight to code generation: it is already vectorised, hoisted and free
//! of redundancy, and it carries no fast-math flags. It is valid for LLVM 18 and later.

mod function;
mod memory;
mod pure;
mod types;

use function::FunctionPrinter;
use fusile_ir::kernel::Kernel;
use std::collections::BTreeSet;

/// A module that defines `void name(const u64 *arguments, u8 *scratch, i64 first, i64 end)`.
pub fn print(kernel: &Kernel, name: &str) -> String {
    let (mut text, mut declarations) = (String::new(), BTreeSet::new());
    for (number, table) in kernel.tables.iter().enumerate() {
        let entries: Vec<String> =
            table.iter().map(|&entry| format!("i64 {}", entry as i64)).collect();
        text += &format!(
            "@table{number} = private constant [{} x i64] [{}]\n",
            table.len(),
            entries.join(", ")
        );
    }
    for (number, subroutine) in kernel.subroutines.iter().enumerate() {
        text += &FunctionPrinter::new(kernel, subroutine, &mut declarations).subroutine(number);
    }
    text += &FunctionPrinter::new(kernel, &kernel.entry, &mut declarations).entry(name);
    text.extend(declarations);
    // Without these, x86 splits 512-bit vectors in two on processors that merely prefer less.
    text += "attributes #0 = { nounwind \"min-legal-vector-width\"=\"512\" \"prefer-vector-width\"=\"512\" }\n";
    text + "!0 = !{i32 1}\n!1 = !{!\"branch_weights\", i32 1, i32 100000}\n"
}
