//! Functions, their statements, and memory.

use super::ENTRY;
use super::names::{name, scalar_name, type_name};
use crate::Gpu;
use fusile_ir::DType;
use fusile_ir::kernel::{Access, Block, Function, Kernel, Op, Place, Statement, Type, Value};
use fusile_ir::primitive::Binary;

pub struct FunctionPrinter<'a> {
    kernel: &'a Kernel,
    gpu: &'a Gpu,
    pub function: &'a Function,
    text: String,
    depth: usize,
}

fn stored(ty: Type) -> String {
    type_name(if ty.dtype == DType::Bool { ty.of(DType::UInt8) } else { ty })
}

impl<'a> FunctionPrinter<'a> {
    pub fn new(kernel: &'a Kernel, gpu: &'a Gpu, function: &'a Function) -> Self {
        FunctionPrinter { kernel, gpu, function, text: String::from("\n"), depth: 0 }
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(std::iter::repeat_n("    ", self.depth));
        self.text += line.as_ref();
        self.text.push('\n');
    }

    fn indented(&mut self, write: impl FnOnce(&mut Self)) {
        self.depth += 1;
        write(self);
        self.depth -= 1;
    }

    fn declaration(&self, value: Value) -> String {
        format!("{} {}", type_name(self.function.type_of(value)), name(value))
    }

    fn define(&mut self, value: Value, expression: impl AsRef<str>) {
        self.line(format!("{} = {};", self.declaration(value), expression.as_ref()));
    }

    fn declare(&mut self, values: &[Value]) {
        values.iter().for_each(|&value| self.line(format!("{};", self.declaration(value))));
    }

    fn assign(&mut self, targets: &[Value], sources: &[Value]) {
        for (&target, &source) in targets.iter().zip(sources) {
            self.line(format!("{} = {};", name(target), name(source)));
        }
    }

    /// Its results are parameters, after the others.
    pub fn subroutine(mut self, number: usize) -> String {
        let Function { parameters, body, .. } = self.function;
        let inputs = parameters.iter().map(|&value| self.declaration(value));
        let outputs = body.yields.iter().enumerate().map(|(at, &value)| {
            format!("thread {}& result{at}", type_name(self.function.type_of(value)))
        });
        let parameters = inputs.chain(outputs).collect::<Vec<_>>().join(", ");
        self.line(format!("static void subroutine{number}({parameters}) {{"));
        self.indented(|this| {
            this.block(body);
            for (at, &value) in body.yields.iter().enumerate() {
                this.line(format!("result{at} = {};", name(value)));
            }
        });
        self.text + "}\n"
    }

    pub fn entry(mut self) -> String {
        let workgroup = self.kernel.workgroup.as_ref().expect("it is a GPU kernel");
        self.line(format!("[[max_total_threads_per_threadgroup({})]]", workgroup.threads));
        self.line(format!("kernel void {ENTRY}("));
        self.indented(|this| {
            this.line("constant ulong* arguments [[buffer(0)]],");
            this.line("uint2 group [[threadgroup_position_in_grid]],");
            this.line("uint2 grid [[threadgroups_per_grid]],");
            this.line("uint subgroup [[simdgroup_index_in_threadgroup]],");
            this.line("uint lane [[thread_index_in_simdgroup]]");
        });
        self.line(") {");
        self.indented(|this| {
            for (number, &(dtype, len)) in workgroup.arrays.iter().enumerate() {
                let element = stored(Type::scalar(dtype));
                this.line(format!("threadgroup {element} shared{number}[{}];", len.max(1)));
            }
            let (parameters, index) =
                (&this.function.parameters, type_name(this.kernel.index_type()));
            this.define(parameters[0], format!("{index}(ulong(group[1]) * grid[0] + group[0])"));
            this.define(parameters[1], format!("{index}(subgroup * {} + lane)", this.gpu.subgroup));
            this.block(&this.function.body);
        });
        self.text + "}\n"
    }

    fn block(&mut self, block: &Block) {
        block.statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, Statement { results, op }: &Statement) {
        let result = || self.function.type_of(results[0]);
        match op {
            Op::Pure(pure) => self.define(results[0], self.pure(pure, result())),
            Op::Load(access) => {
                let test = if result().dtype == DType::Bool { " != 0" } else { "" };
                let loaded = self.element(access, result()) + test;
                match access.mask.map(name) {
                    None => self.define(results[0], loaded),
                    Some(mask) => {
                        let zero = format!("{}(0)", type_name(result()));
                        self.define(results[0], format!("{mask} ? {loaded} : {zero}"));
                    }
                }
            }
            Op::Store(access, value) => {
                let guard =
                    access.mask.map_or(String::new(), |mask| format!("if ({}) ", name(mask)));
                let element = self.element(access, self.function.type_of(*value));
                self.line(format!("{guard}{element} = {};", name(*value)));
            }
            Op::Atomic(op, access, value) => {
                let op = if *op == Binary::Add { "add" } else { "max" };
                let space =
                    if let Place::Shared(_) = access.place { "threadgroup" } else { "device" };
                let element = self.element(access, result());
                let cell = format!("reinterpret_cast<{space} atomic_uint*>(&{element})");
                let operands = format!("{cell}, {}, memory_order_relaxed", name(*value));
                self.define(results[0], format!("atomic_fetch_{op}_explicit({operands})"));
            }
            Op::Barrier => {
                self.line(
                    "threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device);",
                );
            }
            Op::Exchange(pair) => {
                let [value, lane] = pair.map(name);
                self.define(results[0], format!("simd_shuffle({value}, ushort({lane}))"));
            }
            Op::Ballot(flag) => {
                // The bits past the last lane are undefined.
                let lanes = u64::MAX >> (64 - self.gpu.subgroup);
                let votes = format!("simd_vote::vote_t(simd_ballot({}))", name(*flag));
                self.define(results[0], format!("{votes} & {lanes:#x}ul"));
            }
            Op::Call(number, arguments) => {
                self.declare(results);
                let arguments: Vec<_> =
                    arguments.iter().chain(results).copied().map(name).collect();
                self.line(format!("subroutine{number}({});", arguments.join(", ")));
            }
            Op::If { condition, arms, .. } => self.branch(*condition, arms, results),
            Op::Loop { state, initial, test, body } => {
                results.iter().zip(initial).for_each(|(&x, &first)| self.define(x, name(first)));
                self.repeat(state, test, body, results);
            }
            Op::KeepOrder => {}
            fusile_ir::matrix_ops!() => unreachable!("Metal is given no matrix instructions"),
            Op::Stream(..) | Op::Prefetch(..) | Op::Fence => unreachable!("{op:?} is for CPUs"),
        }
    }

    fn branch(&mut self, condition: Value, arms: &[Block; 2], results: &[Value]) {
        self.declare(results);
        let arm = |this: &mut Self, arm: &Block| {
            this.block(arm);
            this.assign(results, &arm.yields);
        };
        self.line(format!("if ({}) {{", name(condition)));
        self.indented(|this| arm(this, &arms[0]));
        if arms[1] != Block::default() {
            self.line("} else {");
            self.indented(|this| arm(this, &arms[1]));
        }
        self.line("}");
    }

    /// Each turn works on a copy of `results`, so that they can be assigned in any order.
    fn repeat(&mut self, state: &[Value], test: &Block, body: &Block, results: &[Value]) {
        self.line("while (true) {");
        self.indented(|this| {
            state.iter().zip(results).for_each(|(&x, &latest)| this.define(x, name(latest)));
            this.block(test);
            this.line(format!("if (!{}) break;", name(test.yields[0])));
            this.block(body);
            this.assign(results, &body.yields);
        });
        self.line("}");
    }

    /// The 64 bits of a slot.
    pub fn slot(&self, slot: usize) -> String {
        let by_value = self.gpu.slots_by_value(self.kernel.slots.len());
        match slot.checked_sub(by_value) {
            None => format!("arguments[{slot}]"),
            Some(spilled) => format!("at<ulong>(arguments[{by_value}], {spilled})"),
        }
    }

    fn element(&self, access: &Access, ty: Type) -> String {
        let (index, whole) = (name(access.index), stored(ty));
        match access.place {
            Place::Buffer(slot) if ty.lanes == 1 => {
                format!("at<{whole}>({}, {index})", self.slot(slot))
            }
            Place::Buffer(slot) => {
                format!("at<{whole}, {}>({}, {index})", scalar_name(ty.dtype), self.slot(slot))
            }
            Place::Shared(number) => format!("shared{number}[{index}]"),
            Place::Scratch => unreachable!("scratch memory is for CPUs"),
        }
    }
}
