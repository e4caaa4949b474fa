//! Masked loads and stores, for a processor that has none of their width.
//!
//! LLVM would write out a test and an access for each lane, which is slow to run and to compile. But
//! memory is protected a page at a time. If some lane is wanted and the vector lies in one page, all of
//! it can be loaded, and the rest thrown away. Other lanes are copied one by one, through the stack.
//!
//! The tests are in functions of their own, because wide masks are taken apart if they cross a branch.

use super::function::{FunctionPrinter, STACK_BYTES};
use super::types;
use fusile_ir::kernel::Type;

/// No system has smaller pages.
const PAGE: usize = 4096;

/// Blocks that copy the lanes that `%wanted` has bits for, and return `%to`.
fn copy_lanes(ty: Type) -> String {
    let (element, bits) = (format!("i{}", 8 * ty.dtype.size()), format!("i{}", ty.lanes));
    let widen = if ty.lanes < 64 { "zext" } else { "bitcast" };
    format!(
        "test:
  %left = phi {bits} [%wanted, %entry], [%rest, %copy]
  %is_done = icmp eq {bits} %left, 0
  br i1 %is_done, label %exit, label %copy
copy:
  %wide = {widen} {bits} %left to i64
  %lane = call i64 @llvm.cttz.i64(i64 %wide, i1 true)
  %source = getelementptr {element}, ptr %from, i64 %lane
  %target = getelementptr {element}, ptr %to, i64 %lane
  %value = load {element}, ptr %source
  store {element} %value, ptr %target
  %less = sub {bits} %left, 1
  %rest = and {bits} %left, %less
  br label %test
exit:
  ret ptr %to"
    )
}

/// Gives an address from which a whole vector can be loaded, with the wanted lanes of `%from`.
fn locate(ty: Type) -> String {
    format!(
        "%address = ptrtoint ptr %from to i64
  %offset = and i64 %address, {}
  %is_within = icmp ule i64 %offset, {}
  %is_any = icmp ne i{} %wanted, 0
  %is_safe = and i1 %is_within, %is_any
  br i1 %is_safe, label %whole, label %test
whole:
  ret ptr %from",
        PAGE - 1,
        PAGE - ty.bytes(),
        ty.lanes
    )
}

/// Copies the wanted lanes, by words if they are all.
fn deposit(ty: Type) -> String {
    let word = |at| {
        format!(
            "  %from{at} = getelementptr i64, ptr %from, i64 {at}
  %to{at} = getelementptr i64, ptr %to, i64 {at}
  %word{at} = load volatile i64, ptr %from{at}
  store i64 %word{at}, ptr %to{at}, align 1\n"
        )
    };
    format!(
        "%is_all = icmp eq i{} %wanted, -1
  br i1 %is_all, label %whole, label %test
whole:
{}  ret ptr %to",
        ty.lanes,
        (0..ty.bytes() / 8).map(word).collect::<String>()
    )
}

impl FunctionPrinter<'_> {
    /// Whether a masked access to a run of `ty` is better done here than by LLVM.
    pub fn lacks_masks(&self, ty: Type) -> bool {
        ty.dtype.size() < self.narrowest_masked && ty.lanes >= 8 && ty.bytes() <= STACK_BYTES
    }

    /// The lanes at `pointer` that `mask` has, and zeros in the others.
    pub fn load_lanes(&mut self, pointer: &str, mask: &str, ty: Type) -> String {
        let (name, lanes) = (types::name(ty), ty.lanes);
        let place = self.call_helper("locate", locate(ty), ["%lanes", pointer], mask, ty);
        // Being volatile, it is not assumed to lie within one object.
        let all = self.instruction(format!("load volatile {name}, ptr {place}, align 1"));
        self.instruction(format!(
            "select <{lanes} x i1> {mask}, {name} {all}, {name} zeroinitializer"
        ))
    }

    /// Stores the lanes of `data` that `mask` has.
    pub fn store_lanes(&mut self, pointer: &str, data: &str, mask: &str, ty: Type) {
        self.line(format!("store {} {data}, ptr %lanes, align 1", types::name(ty)));
        self.call_helper("deposit", deposit(ty), [pointer, "%lanes"], mask, ty);
    }

    /// Calls the function that begins with `entry`, and goes on to [`copy_lanes`].
    fn call_helper(
        &mut self,
        name: &str,
        entry: String,
        [to, from]: [&str; 2],
        mask: &str,
        ty: Type,
    ) -> String {
        let (lanes, size) = (ty.lanes, ty.dtype.size());
        let function = format!("preserve_allcc ptr @{name}_{lanes}x{size}");
        let parameters = format!("ptr %to, ptr %from, i{lanes} %wanted");
        self.declarations.extend([
            "declare i64 @llvm.cttz.i64(i64, i1)\n".into(),
            format!("define private {function}({parameters}) noinline #0 {{\nentry:\n  {entry}\n{}\n}}\n", copy_lanes(ty)),
        ]);
        let bits = self.instruction(format!("bitcast <{lanes} x i1> {mask} to i{lanes}"));
        self.instruction(format!("call {function}(ptr {to}, ptr {from}, i{lanes} {bits})"))
    }
}
