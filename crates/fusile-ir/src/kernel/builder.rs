//! Writes kernels, optimising as it goes so that emitters need no middle end.
//!
//! A pure value is folded if it can be, shared with an equal one, and placed in the outermost
//! block where its operands exist, which hoists it out of loops. Scalars are splatted where they
//! meet vectors. Loads stay where they are put.

use super::prune::drop_unused;
use super::{
    Access, Block, Function, Hint, Kernel, Op, Pure, Slot, Statement, Type, Value, Values,
    Workgroup,
};
use crate::DType;
use crate::primitive::{self, Binary, Comparison, Unary};
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// A kernel under construction.
pub struct Builder {
    function: RefCell<Draft>,
    subroutines: RefCell<Vec<(&'static str, Function)>>,
    tables: RefCell<Vec<&'static [u64]>>,
    index: Type,
    pub(super) workgroup: RefCell<Option<Workgroup>>,
}

struct Draft {
    parameters: Values,
    types: Vec<Type>,
    /// How many blocks enclose the one that defines each value.
    depths: Vec<usize>,
    constants: FxHashMap<Value, u64>,
    /// The blocks being written, outermost first.
    open: Vec<Block>,
    /// An entry outlives its block harmlessly: so does one of its operands, which nothing can name.
    shared: FxHashMap<(Type, Pure), Value>,
}

impl Draft {
    fn new(parameters: &[Type]) -> Draft {
        Draft {
            parameters: (0..parameters.len() as u32).map(Value).collect(),
            types: parameters.to_vec(),
            depths: vec![0; parameters.len()],
            constants: FxHashMap::default(),
            open: vec![Block::default()],
            shared: FxHashMap::default(),
        }
    }

    fn define(&mut self, ty: Type, depth: usize) -> Value {
        self.types.push(ty);
        self.depths.push(depth);
        Value(self.types.len() as u32 - 1)
    }

    fn finish(mut self, yields: Values) -> Function {
        let body = Block { yields, ..self.open.pop().expect("the function's block") };
        drop_unused(Function { parameters: self.parameters, body, types: self.types })
    }
}

impl Default for Builder {
    fn default() -> Builder {
        Builder::new(Type::INDEX, None)
    }
}

impl Builder {
    fn new(index: Type, workgroup: Option<Workgroup>) -> Builder {
        Builder {
            function: Draft::new(&[index; 2]).into(),
            subroutines: RefCell::default(),
            tables: RefCell::default(),
            index,
            workgroup: workgroup.into(),
        }
    }

    /// Starts a GPU kernel, whose positions and counts are of `index`.
    pub fn for_workgroup(threads: usize, index: DType) -> Builder {
        Builder::new(Type::scalar(index), Some(Workgroup { threads, arrays: Vec::new() }))
    }

    /// The type of positions and counts.
    pub fn index_type(&self) -> Type {
        self.index
    }

    /// In a GPU kernel, the number of the workgroup and that of the thread in it.
    pub fn thread(&self) -> [Value; 2] {
        [Value(0), Value(1)]
    }

    /// The kernel, whose argument block has these slots.
    pub fn finish(self, slots: Vec<Slot>) -> Kernel {
        Kernel {
            slots,
            workgroup: self.workgroup.into_inner(),
            entry: self.function.into_inner().finish(Values::new()),
            subroutines: self.subroutines.into_inner().into_iter().map(|named| named.1).collect(),
            tables: self.tables.into_inner(),
        }
    }

    /// The first unit of work to do, and the one after the last.
    pub fn units(&self) -> [Value; 2] {
        [Value(0), Value(1)]
    }

    /// The type of `value`.
    pub fn type_of(&self, value: Value) -> Type {
        self.function.borrow().types[value.index()]
    }

    /// The bits in every lane of `value`, if they are known.
    pub fn known(&self, value: Value) -> Option<u64> {
        self.function.borrow().constants.get(&value).copied()
    }

    /// `pure`, exactly as given.
    pub fn pure(&self, ty: Type, pure: Pure) -> Value {
        let draft = &mut *self.function.borrow_mut();
        let key = (ty, pure);
        if let Some(&value) = draft.shared.get(&key) {
            return value;
        }
        let depth = key.1.operands().iter().map(|x| draft.depths[x.index()]).max().unwrap_or(0);
        let value = draft.define(ty, depth);
        if let Pure::Constant(bits) = key.1 {
            draft.constants.insert(value, bits);
        }
        let results = Values::from_elem(value, 1);
        draft.open[depth].statements.push(Statement { results, op: Op::Pure(key.1.clone()) });
        draft.shared.insert(key, value);
        value
    }

    /// These bits in every lane.
    pub fn constant(&self, ty: Type, bits: u64) -> Value {
        self.pure(ty, Pure::Constant(primitive::truncate(ty.dtype, bits)))
    }

    /// A constant position or count.
    pub fn index(&self, value: i64) -> Value {
        self.constant(self.index, value as u64)
    }

    /// `value` with this many lanes: it has them already, or is a scalar.
    pub fn splat(&self, value: Value, lanes: usize) -> Value {
        let ty = self.type_of(value);
        match self.known(value) {
            _ if ty.lanes == lanes => value,
            Some(bits) => self.constant(Type { lanes, ..ty }, bits),
            None => self.pure(Type { lanes, ..ty }, Pure::Splat(value)),
        }
    }

    /// The values at a common width, and the type of the last.
    fn widen<const N: usize>(&self, values: [Value; N]) -> ([Value; N], Type) {
        let lanes = values.iter().map(|&value| self.type_of(value).lanes).max().unwrap_or(1);
        (
            values.map(|value| self.splat(value, lanes)),
            Type { lanes, ..self.type_of(values[N - 1]) },
        )
    }

    /// `op(a)`.
    pub fn unary(&self, op: Unary, a: Value) -> Value {
        let ty = self.type_of(a);
        match self.known(a) {
            Some(a) => self.constant(ty, op.apply(ty.dtype, a)),
            None => self.pure(ty, Pure::Unary(op, a)),
        }
    }

    /// `op(a, b)`.
    pub fn binary(&self, op: Binary, a: Value, b: Value) -> Value {
        use Binary::*;
        let ([a, b], ty) = self.widen([a, b]);
        let ones = primitive::truncate(ty.dtype, u64::MAX);
        match (op, self.known(a), self.known(b)) {
            (_, Some(a), Some(b)) => return self.constant(ty, op.apply(ty.dtype, a, b)),
            // No identity holds for every float.
            _ if ty.dtype.is_float() => {}
            (Add | Mul | And | Or | Xor, Some(_), None) => return self.binary(op, b, a),
            (Add | Sub | Or | Xor | Shl | Shr, _, Some(0)) | (Mul | Div, _, Some(1)) => return a,
            (Mul | And, _, Some(0)) => return b,
            (And, _, Some(bits)) if bits == ones => return a,
            _ => {}
        }
        self.pure(ty, Pure::Binary(op, [a, b]))
    }

    /// `a + b`.
    pub fn add(&self, a: Value, b: Value) -> Value {
        self.binary(Binary::Add, a, b)
    }

    /// `a - b`.
    pub fn sub(&self, a: Value, b: Value) -> Value {
        self.binary(Binary::Sub, a, b)
    }

    /// `a * b`.
    pub fn mul(&self, a: Value, b: Value) -> Value {
        self.binary(Binary::Mul, a, b)
    }

    /// `op(a, b)`, as bools.
    pub fn compare(&self, op: Comparison, a: Value, b: Value) -> Value {
        let ([a, b], ty) = self.widen([a, b]);
        match (self.known(a), self.known(b)) {
            (Some(a), Some(b)) => {
                self.constant(ty.of(DType::Bool), op.apply(ty.dtype, a, b).into())
            }
            _ => self.pure(ty.of(DType::Bool), Pure::Compare(op, [a, b])),
        }
    }

    /// `a * b + c` with one rounding.
    pub fn fma(&self, a: Value, b: Value, c: Value) -> Value {
        let (operands, ty) = self.widen([a, b, c]);
        self.pure(ty, Pure::Fma(operands))
    }

    /// `if condition { a } else { b }`, lane by lane.
    pub fn select(&self, condition: Value, a: Value, b: Value) -> Value {
        let ([condition, a, b], ty) = self.widen([condition, a, b]);
        match self.known(condition) {
            Some(0) => b,
            None if a != b => self.pure(ty, Pure::Select([condition, a, b])),
            _ => a,
        }
    }

    /// `a` converted to `to`.
    pub fn convert(&self, to: DType, a: Value) -> Value {
        let ty = self.type_of(a);
        match self.known(a) {
            _ if ty.dtype == to => a,
            Some(bits) => self.constant(ty.of(to), primitive::convert(ty.dtype, to, bits)),
            None => self.pure(ty.of(to), Pure::Convert(a)),
        }
    }

    /// The bits of `a` as `to`, in as many lanes as they fill.
    pub fn bitcast(&self, to: DType, a: Value) -> Value {
        let from = self.type_of(a);
        let ty = Type { dtype: to, lanes: from.bytes() / to.size() };
        match self.known(a) {
            _ if from == ty => a,
            Some(bits) if from.lanes == ty.lanes => self.constant(ty, bits),
            _ => self.pure(ty, Pure::Bitcast(a)),
        }
    }

    /// The lanes at `picks`, of `a` followed by `b`.
    pub fn shuffle(&self, a: Value, b: Value, picks: impl IntoIterator<Item = usize>) -> Value {
        let picks: Box<[u16]> = picks.into_iter().map(|lane| lane as u16).collect();
        self.pure(Type { lanes: picks.len(), ..self.type_of(a) }, Pure::Shuffle([a, b], picks))
    }

    /// Whether any lane is true.
    pub fn any(&self, lanes: Value) -> Value {
        match self.type_of(lanes).lanes {
            1 => lanes,
            _ => self.pure(Type::scalar(DType::Bool), Pure::Any(lanes)),
        }
    }

    /// `value`, with a hint for the cost model.
    pub fn hint(&self, value: Value, hint: Hint) -> Value {
        match self.known(value) {
            Some(_) => value,
            None => self.pure(self.type_of(value), Pure::Hint(value, hint)),
        }
    }

    /// `value`, as one that exists only in the innermost open block. So nothing that is computed from
    /// it is hoisted out of a branch.
    pub fn pin(&self, value: Value) -> Value {
        self.append(Op::Pure(Pure::Hint(value, Hint::Pinned)), &[self.type_of(value)])[0]
    }

    /// `table[index]`, lane by lane.
    pub fn lookup(&self, table: &'static [u64], index: Value) -> Value {
        let tables = &mut *self.tables.borrow_mut();
        let number = tables.iter().position(|&known| known == table).unwrap_or_else(|| {
            tables.push(table);
            tables.len() - 1
        });
        self.pure(self.type_of(index).of(DType::UInt64), Pure::Lookup(number, index))
    }

    /// Appends `op` to the innermost open block, and returns its results.
    pub fn append(&self, op: Op, results: &[Type]) -> Values {
        let draft = &mut *self.function.borrow_mut();
        let depth = draft.open.len() - 1;
        let results: Values = results.iter().map(|&ty| draft.define(ty, depth)).collect();
        draft.open[depth].statements.push(Statement { results: results.clone(), op });
        results
    }

    /// Reads a `ty`.
    pub fn load(&self, ty: Type, access: Access) -> Value {
        let mask = access.mask.map(|mask| self.splat(mask, ty.lanes));
        self.append(Op::Load(Access { mask, ..access }), &[ty])[0]
    }

    /// Writes `value`.
    pub fn store(&self, access: Access, value: Value) {
        self.append(Op::Store(access, value), &[]);
    }

    fn types_of(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.type_of(value)).collect()
    }

    fn block(&self, write: impl FnOnce() -> Values) -> Block {
        self.function.borrow_mut().open.push(Block::default());
        let yields = write();
        Block { yields, ..self.function.borrow_mut().open.pop().expect("just pushed") }
    }

    /// `if condition { then() } else { otherwise }`, for a scalar condition.
    pub fn when(
        &self,
        condition: Value,
        rare: bool,
        otherwise: &[Value],
        then: impl FnOnce() -> Values,
    ) -> Values {
        let arms = [self.block(then), self.block(|| otherwise.into())];
        self.append(Op::If { condition, rare, arms }, &self.types_of(otherwise))
    }

    /// `if condition { then() }`, for its effects.
    pub fn only_if(&self, condition: Value, then: impl FnOnce()) {
        self.when(condition, false, &[], || {
            then();
            Values::new()
        });
    }

    /// `if condition { write(true) } else { write(false) }`, for its effects.
    pub fn either(&self, condition: Value, mut write: impl FnMut(bool)) {
        let arms = [true, false].map(|holds| {
            self.block(|| {
                write(holds);
                Values::new()
            })
        });
        self.append(Op::If { condition, rare: false, arms }, &[]);
    }

    /// `for at in (start..end).step_by(step) { state = body(at, state) }`, giving the last state.
    pub fn count(
        &self,
        [start, end]: [Value; 2],
        step: Value,
        initial: &[Value],
        body: impl FnOnce(Value, &[Value]) -> Values,
    ) -> Values {
        let last = self.repeat(
            &[&[start], initial].concat(),
            |state| self.compare(Comparison::Lt, state[0], end),
            |state| {
                [self.add(state[0], step)].into_iter().chain(body(state[0], &state[1..])).collect()
            },
        );
        last[1..].into()
    }

    /// `while test(state) { state = body(state) }`, giving the last state.
    pub fn repeat(
        &self,
        initial: &[Value],
        test: impl FnOnce(&[Value]) -> Value,
        body: impl FnOnce(&[Value]) -> Values,
    ) -> Values {
        let types = self.types_of(initial);
        let state: Values = {
            let draft = &mut *self.function.borrow_mut();
            types.iter().map(|&ty| draft.define(ty, draft.open.len())).collect()
        };
        let test = self.block(|| Values::from_elem(test(&state), 1));
        // The test's values are not visible in the body, although both see the state.
        for statement in &test.statements {
            if let Op::Pure(pure) = &statement.op {
                let key = (self.type_of(statement.results[0]), pure.clone());
                self.function.borrow_mut().shared.remove(&key);
            }
        }
        let body = self.block(|| body(&state));
        self.append(Op::Loop { state, initial: initial.into(), test, body }, &types)
    }

    /// Calls the subroutine `name`, which `write` defines the first time it meets these types.
    pub fn call(
        &self,
        name: &'static str,
        arguments: &[Value],
        write: impl FnOnce(&[Value]) -> Values,
    ) -> Values {
        let types = self.types_of(arguments);
        let matches = |(known, function): &(&str, Function)| {
            *known == name && function.types[..function.parameters.len()] == types
        };
        let found = self.subroutines.borrow().iter().position(matches);
        let number = found.unwrap_or_else(|| {
            let caller = self.function.replace(Draft::new(&types));
            let parameters = self.function.borrow().parameters.clone();
            let yields = write(&parameters);
            let subroutines = &mut *self.subroutines.borrow_mut();
            subroutines.push((name, self.function.replace(caller).finish(yields)));
            subroutines.len() - 1
        });
        let callee = &self.subroutines.borrow()[number].1;
        let results: Vec<Type> = callee.body.yields.iter().map(|&x| callee.type_of(x)).collect();
        self.append(Op::Call(number, arguments.into()), &results)
    }
}
