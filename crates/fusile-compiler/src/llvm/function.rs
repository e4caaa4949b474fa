//! Functions and their control flow.

use super::types;
use fusile_ir::DType;
use fusile_ir::kernel::{Block, Function, Kernel, Op, Pure, Slot, Statement, Type, Value};
use fusile_ir::primitive::{Binary, Unary};
use std::collections::BTreeSet;

const LONGEST_LOGIC: u8 = 10;

pub struct FunctionPrinter<'a> {
    kernel: &'a Kernel,
    function: &'a Function,
    declarations: &'a mut BTreeSet<String>,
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
        declarations: &'a mut BTreeSet<String>,
    ) -> Self {
        let spellings = vec![String::new(); function.types.len()];
        FunctionPrinter {
            kernel,
            function,
            declarations,
            text: String::new(),
            spellings,
            logic_depths: vec![0; function.types.len()],
            names: 0,
            label: "entry".into(),
        }
    }

    pub fn entry(mut self, name: &str) -> String {
        let parameters = self.parameters();
        self.text = format!(
            "define void @{name}(ptr %arguments, ptr %scratch, {parameters}) #0 {{\nentry:\n"
        );
        for (number, _) in
            self.kernel.slots.iter().enumerate().filter(|slot| *slot.1 == Slot::Buffer)
        {
            let slot = self.slot(number);
            self.line(format!("%buffer{number} = load ptr, ptr {slot}"));
        }
        self.block(&self.function.body);
        self.text + "  ret void\n}\n"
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
        for Statement { results, op } in &block.statements {
            match op {
                Op::Barrier | Op::Exchange(_) | Op::Ballot(_) | Op::Atomic(..) => {
                    unreachable!("it is for a CPU")
                }
                Op::Pure(pure) => {
                    self.spellings[results[0].index()] = self.pure(pure, self.type_of(results[0]));
                    self.cut_long_logic(pure, results[0]);
                }
                Op::Load(access) => {
                    self.spellings[results[0].index()] = self.load(access, self.type_of(results[0]))
                }
                Op::Store(access, value) => self.store(access, *value, false),
                Op::Stream(access, value) => self.store(access, *value, true),
                Op::Prefetch(access, dtype) => self.prefetch(access, *dtype),
                Op::Fence => self.line("fence seq_cst".into()),
                Op::Call(number, arguments) => {
                    let ty = self.tuple(results);
                    let tuple = self.instruction(format!(
                        "call {ty} @subroutine{number}({}) cold",
                        self.list(arguments)
                    ));
                    for (at, result) in results.iter().enumerate() {
                        self.spellings[result.index()] =
                            self.instruction(format!("extractvalue {ty} {tuple}, {at}"));
                    }
                }
                Op::If { condition, rare, arms } => self.branch(*condition, *rare, arms, results),
                Op::Loop { state, initial, test, body } => {
                    self.repeat(state, initial, test, body);
                    for (result, value) in results.iter().zip(state) {
                        self.spellings[result.index()] = self.spelling(*value).into();
                    }
                }
            }
        }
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

    fn branch(&mut self, condition: Value, rare: bool, arms: &[Block; 2], results: &[Value]) {
        let [then, otherwise, join] = ["then", "else", "join"].map(|prefix| self.fresh(prefix));
        let weights = if rare { ", !prof !1" } else { "" };
        self.line(format!(
            "br {}, label %{then}, label %{otherwise}{weights}",
            self.typed(condition)
        ));
        let [first, second] = [(&arms[0], then), (&arms[1], otherwise)].map(|(arm, label)| {
            self.start(&label);
            self.block(arm);
            self.line(format!("br label %{join}"));
            self.label.clone()
        });
        self.start(&join);
        self.name(results);
        self.text += &self.phis(results, [(&arms[0].yields, &first), (&arms[1].yields, &second)]);
    }

    fn repeat(&mut self, state: &[Value], initial: &[Value], test: &Block, body: &Block) {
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
        self.text.insert_str(top, &self.phis(state, [(initial, &before), (&body.yields, &after)]));
    }

    fn phis(&self, results: &[Value], edges: [(&[Value], &str); 2]) -> String {
        let phi = |(at, &result): (usize, &Value)| {
            let [a, b] =
                edges.map(|(values, label)| format!("[{}, %{label}]", self.spelling(values[at])));
            format!(
                "  {} = phi {} {a}, {b}\n",
                self.spelling(result),
                types::name(self.type_of(result))
            )
        };
        results.iter().enumerate().map(phi).collect()
    }
}
