//! Functions and their control flow.

use super::types;
use crate::{Cpu, Vendor};
use fusile_ir::DType;
use fusile_ir::kernel::{Block, Function, Kernel, Op, Pure, Slot, Statement, Type, Value};
use fusile_ir::primitive::{Binary, Unary};
use std::collections::BTreeSet;

/// The room at `%lanes`, through which the lanes of a masked access are copied.
pub const STACK_BYTES: usize = 64;

const LONGEST_LOGIC: u8 = 10;

pub struct FunctionPrinter<'a> {
    pub kernel: &'a Kernel,
    function: &'a Function,
    /// Whose GPU it is for, if not for a CPU.
    pub vendor: Option<Vendor>,
    /// On a GPU, how many slots are the entry's parameters.
    pub by_value: usize,
    /// Whether a GPU's launch asks for the workgroup's memory.
    pub is_dynamic: bool,
    /// The narrowest element that the processor can load under a mask, in bytes.
    pub narrowest_masked: usize,
    pub declarations: &'a mut BTreeSet<String>,
    text: String,
    /// How each value is written as an operand: a register, or a constant.
    spellings: Vec<String>,
    /// How long a chain of scalar logic ends in each value.
    logic_depths: Vec<u8>,
    /// How many registers and labels have been made up.
    names: usize,
    /// The basic block being written.
    label: String,
}

impl<'a> FunctionPrinter<'a> {
    pub fn new(
        kernel: &'a Kernel,
        function: &'a Function,
        vendor: Option<Vendor>,
        declarations: &'a mut BTreeSet<String>,
    ) -> Self {
        let spellings = vec![String::new(); function.types.len()];
        FunctionPrinter {
            kernel,
            function,
            vendor,
            by_value: 0,
            is_dynamic: false,
            narrowest_masked: 1,
            declarations,
            text: String::new(),
            spellings,
            logic_depths: vec![0; function.types.len()],
            names: 0,
            label: "entry".into(),
        }
    }

    pub fn entry(mut self, signature: &str, attributes: &str, cpu: &Cpu) -> String {
        self.narrowest_masked = cpu.narrowest_masked();
        self.line(format!("%lanes = alloca [{} x i8], align 8", STACK_BYTES));
        for (number, _) in
            self.kernel.slots.iter().enumerate().filter(|slot| *slot.1 == Slot::Buffer)
        {
            let slot = self.slot(number);
            self.line(format!("%buffer{number} = load ptr, ptr {slot}"));
        }
        let header = format!(
            "define {signature}(ptr %arguments, ptr %scratch, i64 %first, i64 %end) {attributes}"
        );
        self.finish_entry(&header, ["%first", "%end"].map(String::from))
    }

    /// The entry, whose `parameters` are in the `header` or have been computed.
    pub fn finish_entry(mut self, header: &str, parameters: [String; 2]) -> String {
        self.define(&self.function.parameters, parameters);
        self.block(&self.function.body);
        format!("{header} {{\nentry:\n{}  ret void\n}}\n", self.text)
    }

    pub fn subroutine(mut self, number: usize) -> String {
        let (parameters, yields) = (self.parameters(), &self.function.body.yields);
        let result = self.tuple(yields);
        self.text = format!(
            "define private {result} @subroutine{number}({parameters}) noinline #0 {{\nentry:\n"
        );
        self.block(&self.function.body);
        let tuple =
            yields.iter().enumerate().fold("poison".into(), |tuple: String, (at, &value)| {
                self.instruction(format!(
                    "insertvalue {result} {tuple}, {}, {at}",
                    self.typed(value)
                ))
            });
        self.text + &format!("  ret {result} {tuple}\n}}\n")
    }

    fn parameters(&mut self) -> String {
        self.name(&self.function.parameters);
        self.list(&self.function.parameters)
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.function.type_of(value)
    }

    pub fn spelling(&self, value: Value) -> &str {
        &self.spellings[value.index()]
    }

    pub fn spellings(&self, values: &[Value]) -> Vec<String> {
        values.iter().map(|&value| self.spelling(value).into()).collect()
    }

    pub fn typed(&self, value: Value) -> String {
        format!("{} {}", types::name(self.type_of(value)), self.spelling(value))
    }

    fn list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.typed(value)).collect::<Vec<_>>().join(", ")
    }

    fn tuple(&self, values: &[Value]) -> String {
        format!(
            "{{{}}}",
            values.iter().map(|&x| types::name(self.type_of(x))).collect::<Vec<_>>().join(", ")
        )
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn name(&mut self, values: &[Value]) {
        values.iter().for_each(|value| self.spellings[value.index()] = self.fresh("%v"));
    }

    fn define(&mut self, values: &[Value], spellings: impl IntoIterator<Item = String>) {
        values.iter().zip(spellings).for_each(|(value, x)| self.spellings[value.index()] = x);
    }

    pub fn line(&mut self, line: String) {
        self.text.extend(["  ", &line, "\n"]);
    }

    /// Writes an instruction, and returns its register.
    pub fn instruction(&mut self, instruction: String) -> String {
        let register = self.fresh("%v");
        self.text.extend(["  ", &register, " = ", &instruction, "\n"]);
        register
    }

    /// The text of a call to `llvm.NAME`, with arguments as pairs of a type and an operand.
    pub fn intrinsic(&mut self, result: &str, name: &str, arguments: &[(&str, &str)]) -> String {
        let types: Vec<&str> = arguments.iter().map(|argument| argument.0).collect();
        self.declarations.insert(format!("declare {result} @llvm.{name}({})\n", types.join(", ")));
        let arguments: Vec<String> =
            arguments.iter().map(|(ty, operand)| format!("{ty} {operand}")).collect();
        format!("call {result} @llvm.{name}({})", arguments.join(", "))
    }

    /// Calls an [intrinsic](Self::intrinsic), and returns its register.
    pub fn call(&mut self, result: &str, name: &str, arguments: &[(&str, &str)]) -> String {
        let call = self.intrinsic(result, name, arguments);
        self.instruction(call)
    }

    /// Calls an [intrinsic](Self::intrinsic) that returns nothing.
    pub fn perform(&mut self, name: &str, arguments: &[(&str, &str)]) {
        let call = self.intrinsic("void", name, arguments);
        self.line(call);
    }

    /// The first `count` members of a structure of type `ty`.
    pub fn members(&mut self, ty: &str, whole: &str, count: usize) -> Vec<String> {
        (0..count).map(|at| self.instruction(format!("extractvalue {ty} {whole}, {at}"))).collect()
    }

    /// The address of a slot of the argument block.
    pub fn slot(&mut self, number: usize) -> String {
        self.instruction(format!("getelementptr i64, ptr %arguments, i64 {number}"))
    }

    /// Starts a basic block, and returns the one before.
    fn start(&mut self, label: &str) -> String {
        self.text.extend([label, ":\n"]);
        std::mem::replace(&mut self.label, label.into())
    }

    fn block(&mut self, block: &Block) {
        for statement in &block.statements {
            let results = self.statement(statement);
            self.define(&statement.results, results);
            if let (Op::Pure(pure), None) = (&statement.op, self.vendor) {
                self.cut_long_logic(pure, statement.results[0]);
            }
        }
    }

    /// Writes it, and returns its results as operands.
    fn statement(&mut self, Statement { results, op }: &Statement) -> Vec<String> {
        match op {
            Op::Pure(pure) => return vec![self.pure(pure, self.type_of(results[0]))],
            Op::Load(access) => return vec![self.load(access, self.type_of(results[0]))],
            Op::Exchange(pair) => return vec![self.exchange(*pair)],
            Op::Ballot(flag) => return vec![self.ballot(*flag)],
            Op::Atomic(op, access, value) => return vec![self.atomic(*op, access, *value)],
            Op::Matrix(instruction, op) => return vec![self.matrix(instruction, op)],
            Op::LoadTiles(access, transposes) => return vec![self.load_tiles(access, *transposes)],
            Op::Call(number, arguments) => {
                let (ty, arguments) = (self.tuple(results), self.list(arguments));
                let tuple =
                    self.instruction(format!("call {ty} @subroutine{number}({arguments}) cold"));
                return self.members(&ty, &tuple, results.len());
            }
            Op::If { condition, rare, arms } => {
                let types: Vec<Type> = results.iter().map(|&x| self.type_of(x)).collect();
                return self.branch(*condition, *rare, &types, |this, arm| {
                    this.block(&arms[arm]);
                    this.spellings(&arms[arm].yields)
                });
            }
            Op::Loop { state, initial, test, body } => {
                return self.repeat(state, initial, test, body);
            }
            Op::Store(access, value) => self.store(access, *value, false),
            Op::Stream(access, value) => self.store(access, *value, true),
            Op::Prefetch(access, dtype) => self.prefetch(access, *dtype),
            Op::Fence => self.line("fence seq_cst".into()),
            Op::Barrier => self.barrier(),
            Op::Copy(accesses, word) => self.copy(accesses, *word),
            Op::KeepOrder => self.keep_order(),
            Op::AwaitCopies(left) => self.await_copies(*left),
        }
        Vec::new()
    }

    /// Hides `result` from the optimiser if it ends a long chain of scalar logic. LLVM's x86 back end
    /// walks such chains as trees, which takes exponential time and memory when they share values.
    fn cut_long_logic(&mut self, pure: &Pure, result: Value) {
        use Binary::{And, Or, Xor};
        let ty = self.type_of(result);
        if let Pure::Hint(same, _) = pure {
            self.logic_depths[result.index()] = self.logic_depths[same.index()];
            return;
        }
        let is_logic = ty.dtype == DType::Bool
            || matches!(pure, Pure::Binary(And | Or | Xor, _) | Pure::Unary(Unary::Not, _));
        if ty.lanes > 1 || !is_logic {
            return;
        }
        let depth =
            pure.operands().iter().map(|x| self.logic_depths[x.index()] + 1).max().unwrap_or(0);
        self.logic_depths[result.index()] = depth % LONGEST_LOGIC;
        if depth == LONGEST_LOGIC {
            let hidden =
                format!("call {} asm \"\", \"=r,0\"({})", types::name(ty), self.typed(result));
            self.spellings[result.index()] = self.instruction(hidden);
        }
    }

    /// Runs `write(0)` or `write(1)`, which give operands of these `types`.
    pub fn branch(
        &mut self,
        condition: Value,
        rare: bool,
        types: &[Type],
        mut write: impl FnMut(&mut Self, usize) -> Vec<String>,
    ) -> Vec<String> {
        let [then, otherwise, join] = ["then", "else", "join"].map(|prefix| self.fresh(prefix));
        let weights = if rare { ", !prof !1" } else { "" };
        self.line(format!(
            "br {}, label %{then}, label %{otherwise}{weights}",
            self.typed(condition)
        ));
        let edges = [(0, then), (1, otherwise)].map(|(arm, label)| {
            self.start(&label);
            let yields = write(self, arm);
            self.line(format!("br label %{join}"));
            (yields, self.label.clone())
        });
        self.start(&join);
        types.iter().enumerate().map(|(at, &ty)| self.instruction(phi(ty, &edges, at))).collect()
    }

    fn repeat(
        &mut self,
        state: &[Value],
        initial: &[Value],
        test: &Block,
        body: &Block,
    ) -> Vec<String> {
        let [head, again, exit] = ["head", "body", "exit"].map(|prefix| self.fresh(prefix));
        self.line(format!("br label %{head}"));
        let before = self.start(&head);
        let top = self.text.len();
        self.name(state);
        self.block(test);
        self.line(format!("br {}, label %{again}, label %{exit}", self.typed(test.yields[0])));
        self.start(&again);
        self.block(body);
        self.line(format!("br label %{head}"));
        let after = self.start(&exit);
        let edges = [(self.spellings(initial), before), (self.spellings(&body.yields), after)];
        let define = |(at, &value): (usize, &Value)| {
            format!("  {} = {}\n", self.spelling(value), phi(self.type_of(value), &edges, at))
        };
        let phis: String = state.iter().enumerate().map(define).collect();
        self.text.insert_str(top, &phis);
        self.spellings(state)
    }
}

/// Joins operand `at` of two edges, each of which is some operands and the label that they come from.
fn phi(ty: Type, [(a, from_a), (b, from_b)]: &[(Vec<String>, String); 2], at: usize) -> String {
    format!("phi {} [{}, %{from_a}], [{}, %{from_b}]", types::name(ty), a[at], b[at])
}
