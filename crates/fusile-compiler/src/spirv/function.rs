//! Functions, their control flow, and operations among threads.

use super::globals::Globals;
use super::writer::{Writer, ids};
use crate::Gpu;
use fusile_ir::DType::{self, UInt32, UInt64};
use fusile_ir::kernel::{self, Block, Function, Statement, Type, Value};
use fusile_ir::primitive::Binary;
use rspirv::dr::Operand;
use rspirv::spirv::{
    BuiltIn, Capability, Decoration, FunctionControl, LoopControl, MemorySemantics, Op, Scope,
    SelectionControl, StorageClass, Word,
};
use rustc_hash::FxHashMap;

pub struct FunctionPrinter<'a> {
    pub out: &'a mut Writer,
    pub globals: &'a Globals<'a>,
    pub function: &'a Function,
    /// The variable of each table that it has read.
    pub tables: FxHashMap<usize, Word>,
    /// The type of each value that is a cooperative matrix.
    pub matrix_types: FxHashMap<Value, Word>,
    /// An index that is zero, though the driver must take it to differ from thread to thread.
    pub varying_zero: Option<Word>,
    values: Vec<Word>,
}

impl<'a> FunctionPrinter<'a> {
    pub fn new(out: &'a mut Writer, globals: &'a Globals, function: &'a Function) -> Self {
        let values = vec![0; function.types.len()];
        FunctionPrinter {
            out,
            globals,
            function,
            tables: FxHashMap::default(),
            matrix_types: FxHashMap::default(),
            varying_zero: None,
            values,
        }
    }

    pub fn id(&self, value: Value) -> Word {
        self.values[value.index()]
    }

    pub fn ids(&self, values: &[Value]) -> Vec<Word> {
        values.iter().map(|&value| self.id(value)).collect()
    }

    pub fn dtype(&self, value: Value) -> DType {
        self.function.type_of(value).dtype
    }

    fn types(&mut self, values: &[Value]) -> Vec<Word> {
        let ty = |&value: &Value| match self.matrix_types.get(&value) {
            Some(&matrix) => matrix,
            None => self.out.ty(self.function.type_of(value)),
        };
        values.iter().map(ty).collect()
    }

    fn define(&mut self, values: &[Value], ids: Vec<Word>) {
        values.iter().zip(ids).for_each(|(value, id)| self.values[value.index()] = id);
    }

    /// Opens a function and its first block, and gives it and its parameters.
    fn begin(&mut self, result: Word, parameters: &[Word]) -> (Word, Vec<Word>) {
        let builder = &mut self.out.builder;
        let ty = builder.type_function(result, parameters.iter().copied());
        let id = builder.begin_function(result, None, FunctionControl::NONE, ty);
        let declare = |&ty| builder.function_parameter(ty).expect("a function is open");
        let parameters = parameters.iter().map(declare).collect();
        let [first] = self.labels();
        self.out.begin_block(first);
        (id.expect("no function was open"), parameters)
    }

    fn end(&mut self, op: Op, results: &[Word]) {
        self.out.effect(op, ids(results));
        self.out.builder.select_block(None).expect("no block is always valid");
        self.out.builder.end_function().expect("a function is open");
    }

    /// It returns a structure.
    pub fn subroutine(mut self) -> Word {
        let Function { parameters, body, .. } = self.function;
        let (result, types) = (self.structure(&body.yields), self.types(parameters));
        let (id, arguments) = self.begin(result, &types);
        self.define(parameters, arguments);
        let yields = self.block(body);
        let whole = self.out.instruction(Op::CompositeConstruct, result, ids(&yields));
        self.end(Op::ReturnValue, &[whole]);
        id
    }

    fn structure(&mut self, members: &[Value]) -> Word {
        let members = self.types(members);
        self.out.builder.type_struct(members)
    }

    pub fn entry(mut self, gpu: &Gpu) -> Word {
        let void = self.out.builder.type_void();
        let (id, _) = self.begin(void, &[]);
        let [group, grid] =
            [BuiltIn::WorkgroupId, BuiltIn::NumWorkgroups].map(|x| self.input(x, 3));
        let [column, row, columns] =
            [(group, 0), (group, 1), (grid, 0)].map(|(x, axis)| self.out.extract(UInt32, x, axis));
        // Vulkan does not say that consecutive invocations make up a subgroup.
        let [team, lane] =
            [BuiltIn::SubgroupId, BuiltIn::SubgroupLocalInvocationId].map(|x| self.input(x, 1));
        let width = self.out.word(gpu.subgroup as u32);
        let index = self.globals.kernel.index_type().dtype;
        let numbers = [[row, columns, column], [team, width, lane]].map(|parts| {
            let [high, radix, low] = parts.map(|part| self.convert(UInt32, index, part));
            let start = self.out.compute(Op::IMul, index, &[high, radix]);
            self.out.compute(Op::IAdd, index, &[start, low])
        });
        if gpu.strays_on_uniform_loads {
            // No grid has a third axis, but only the launch says so.
            let layer = self.out.extract(UInt32, group, 2);
            let zero = self.out.compute(Op::BitwiseAnd, UInt32, &[layer, lane]);
            self.varying_zero = Some(self.convert(UInt32, index, zero));
        }
        self.define(&self.function.parameters, numbers.into());
        self.block(&self.function.body);
        self.end(Op::Return, &[]);
        id
    }

    pub fn input(&mut self, which: BuiltIn, lanes: usize) -> Word {
        let ty = self.out.ty(Type { dtype: UInt32, lanes });
        let variable = self.out.inputs.get(&which).copied().unwrap_or_else(|| {
            let variable = self.out.global(StorageClass::Input, ty);
            self.out.builder.decorate(variable, Decoration::BuiltIn, [Operand::BuiltIn(which)]);
            self.out.inputs.insert(which, variable);
            variable
        });
        self.out.instruction(Op::Load, ty, ids(&[variable]))
    }

    fn block(&mut self, block: &Block) -> Vec<Word> {
        for statement in &block.statements {
            let results = self.statement(statement);
            self.define(&statement.results, results);
        }
        self.ids(&block.yields)
    }

    fn statement(&mut self, Statement { results, op }: &Statement) -> Vec<Word> {
        use kernel::Op::*;
        let result = || self.function.type_of(results[0]);
        match op {
            Pure(pure) => vec![self.pure(pure, result())],
            Load(access) => vec![self.load(access, result())],
            Store(access, value) => {
                self.store(access, *value);
                Vec::new()
            }
            Atomic(op, access, value) => {
                let op = if *op == Binary::Add { Op::AtomicIAdd } else { Op::AtomicUMax };
                vec![self.atomic(op, access, *value)]
            }
            Barrier => {
                self.barrier();
                Vec::new()
            }
            Exchange([value, lane]) => {
                self.out.require(Capability::GroupNonUniformShuffle);
                let operands =
                    [self.out.word(Scope::Subgroup as u32), self.id(*value), self.id(*lane)];
                vec![self.out.compute(Op::GroupNonUniformShuffle, UInt32, &operands)]
            }
            Ballot(flag) => vec![self.ballot(self.id(*flag))],
            Call(number, arguments) => {
                let operands = [vec![self.globals.subroutines[*number]], self.ids(arguments)];
                let ty = self.structure(results);
                let whole = self.out.instruction(Op::FunctionCall, ty, ids(&operands.concat()));
                let members = results.iter().enumerate();
                members.map(|(at, &x)| self.out.extract(self.dtype(x), whole, at)).collect()
            }
            If { condition, rare, arms } => {
                let control =
                    if *rare { SelectionControl::DONT_FLATTEN } else { SelectionControl::NONE };
                let types = self.types(results);
                self.branch(self.id(*condition), control, &types, |this, arm| {
                    this.block(&arms[arm])
                })
            }
            Loop { state, initial, test, body } => {
                for (value, first) in state.iter().zip(initial).chain(results.iter().zip(initial)) {
                    let ty = self.matrix_types.get(first).copied();
                    self.matrix_types.extend(ty.map(|ty| (*value, ty)));
                }
                self.repeat(state, initial, test, body)
            }
            Matrix(instruction, op) => self.matrix(instruction, op, results),
            KeepOrder => Vec::new(),
            LoadTiles(..) | Copy(..) | AwaitCopies(_) => unreachable!("{op:?} is NVIDIA's"),
            Stream(..) | Prefetch(..) | Fence => unreachable!("{op:?} is for CPUs"),
        }
    }

    fn labels<const N: usize>(&mut self) -> [Word; N] {
        std::array::from_fn(|_| self.out.builder.id())
    }

    /// Runs `write(0)` or `write(1)`, which give values of these `types`.
    pub fn branch(
        &mut self,
        condition: Word,
        control: SelectionControl,
        types: &[Word],
        mut write: impl FnMut(&mut Self, usize) -> Vec<Word>,
    ) -> Vec<Word> {
        let [then, otherwise, merge] = self.labels();
        let structure = vec![Operand::IdRef(merge), Operand::SelectionControl(control)];
        self.out.effect(Op::SelectionMerge, structure);
        self.out.effect(Op::BranchConditional, ids(&[condition, then, otherwise]));
        let [(a, from_a), (b, from_b)] = [(0, then), (1, otherwise)].map(|(arm, label)| {
            self.out.begin_block(label);
            let yields = write(self, arm);
            self.out.effect(Op::Branch, ids(&[merge]));
            (yields, self.out.label)
        });
        self.out.begin_block(merge);
        let join =
            |(at, &ty)| self.out.instruction(Op::Phi, ty, ids(&[a[at], from_a, b[at], from_b]));
        types.iter().enumerate().map(join).collect()
    }

    fn repeat(
        &mut self,
        state: &[Value],
        initial: &[Value],
        test: &Block,
        body: &Block,
    ) -> Vec<Word> {
        let [header, testing, working, latch, exit] = self.labels();
        let (types, before) = (self.types(state), self.out.label);
        // The header names the next state before the body has computed it.
        let next: Vec<Word> = state.iter().map(|_| self.out.builder.id()).collect();
        self.out.effect(Op::Branch, ids(&[header]));

        self.out.begin_block(header);
        for at in 0..state.len() {
            let sources = ids(&[self.id(initial[at]), before, next[at], latch]);
            self.values[state[at].index()] = self.out.instruction(Op::Phi, types[at], sources);
        }
        let structure = [ids(&[exit, latch]), vec![Operand::LoopControl(LoopControl::NONE)]];
        self.out.effect(Op::LoopMerge, structure.concat());
        self.out.effect(Op::Branch, ids(&[testing]));

        self.out.begin_block(testing);
        let goes_on = self.block(test)[0];
        self.out.effect(Op::BranchConditional, ids(&[goes_on, working, exit]));

        self.out.begin_block(working);
        let yields = self.block(body);
        self.out.effect(Op::Branch, ids(&[latch]));

        self.out.begin_block(latch);
        for at in 0..state.len() {
            self.out.append(Op::CopyObject, Some(types[at]), Some(next[at]), ids(&[yields[at]]));
        }
        self.out.effect(Op::Branch, ids(&[header]));

        self.out.begin_block(exit);
        self.ids(state)
    }

    fn barrier(&mut self) {
        let semantics = MemorySemantics::ACQUIRE_RELEASE
            | MemorySemantics::WORKGROUP_MEMORY
            | MemorySemantics::UNIFORM_MEMORY
            | MemorySemantics::MAKE_AVAILABLE
            | MemorySemantics::MAKE_VISIBLE;
        let scope = Scope::Workgroup as u32;
        let operands = [scope, scope, semantics.bits()].map(|x| self.out.word(x));
        self.out.effect(Op::ControlBarrier, ids(&operands));
    }

    fn ballot(&mut self, flag: Word) -> Word {
        self.out.require(Capability::GroupNonUniformBallot);
        let [four, two] = [4, 2].map(|lanes| self.out.ty(Type { dtype: UInt32, lanes }));
        let scope = self.out.word(Scope::Subgroup as u32);
        let all = self.out.instruction(Op::GroupNonUniformBallot, four, ids(&[scope, flag]));
        let low = [0, 1].map(|word| self.out.extract(UInt32, all, word));
        let low = self.out.instruction(Op::CompositeConstruct, two, ids(&low));
        self.out.compute(Op::Bitcast, UInt64, &[low])
    }
}
