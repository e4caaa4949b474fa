//! A [`Machine`] that prints what it is asked to do as Rust.
//!
//! A formula is printed twice. Its *usual* form has no branch or loop, so that the compiler can
//! vectorise it, and says whether it would have needed one. Its *exact* form takes them.

use fusile_ir::primitive::{Binary, Comparison, Unary};
use fusile_ir::{Algebra, DType, Elementwise, Kind, Scalar};
use fusile_maths::{Abilities, Element, Machine};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};

#[derive(Clone, Copy)]
pub enum Value {
    Variable(DType, usize),
    Constant(DType, u64),
}

/// The fields of an operand or a result. An array's element has one, and a fold's state may have more.
type Fields = Vec<Element<Value>>;

pub struct Formula<'a> {
    /// The dtype of each field of each operand.
    pub operands: &'a [Vec<DType>],
    pub body: &'a dyn Fn(&Printer, &[Fields]) -> Fields,
}

#[derive(Default)]
pub struct Printer {
    is_exact: bool,
    statements: RefCell<String>,
    variables: Cell<usize>,
    /// Whether the usual form has left anything out.
    is_partial: Cell<bool>,
    /// The rare paths that the exact form calls, by name.
    subroutines: RefCell<BTreeMap<String, String>>,
}

/// The functions so far.
#[derive(Default)]
pub struct Library {
    /// The types that implement `Function`. Each has a module, so that they are compiled side by side.
    functions: BTreeMap<String, String>,
    subroutines: BTreeMap<String, String>,
}

impl Library {
    /// The `Map` of `formula`.
    pub fn map(&mut self, formula: &Formula) -> String {
        format!("Map::of::<{}>()", self.function(formula))
    }

    /// The name of a type that implements `Function` by `formula`.
    pub fn function(&mut self, formula: &Formula) -> String {
        let (usual, exact) = (Printer::default(), Printer { is_exact: true, ..Printer::default() });
        let (body, instructions) = (formula.print(&usual), usual.variables.get());
        let exact_body = match usual.is_partial.get() {
            true => formula.print(&exact),
            false => "Self::usual(a, b, c, &mut false)".into(),
        };
        self.subroutines.extend(exact.subroutines.into_inner());
        let [a, b, c] =
            [0, 1, 2].map(|at| formula.operands.get(at).map_or("()".into(), |x| stored(x)));
        let (result, is_partial) = (stored(&formula.result()), usual.is_partial.get());
        let definition = format!(
            "impl Function for F {{
                type A = {a}; type B = {b}; type C = {c}; type Result = {result};
                const INSTRUCTIONS: usize = {instructions};
                const IS_PARTIAL: bool = {is_partial};
                #[inline(always)]
                fn usual(a: {a}, b: {b}, c: {c}, is_rare: &mut bool) -> {result} {{\n{body}\n}}
                fn exact(a: {a}, b: {b}, c: {c}) -> {result} {{\n{exact_body}\n}}
            }}"
        );
        let module = format!("function_{}", self.functions.len());
        format!("{}::F", self.functions.entry(definition).or_insert(module))
    }
}

impl Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (definition, module) in &self.functions {
            writeln!(f, "mod {module} {{ use super::*; pub struct F; {definition} }}")?;
        }
        self.subroutines.values().try_for_each(|subroutine| writeln!(f, "{subroutine}"))
    }
}

impl Formula<'_> {
    /// The dtype of each field of its result.
    pub fn result(&self) -> Vec<DType> {
        let printer = &Printer::default();
        self.apply(printer).into_iter().map(|field| Algebra::dtype(&printer, field)).collect()
    }

    fn apply(&self, printer: &Printer) -> Fields {
        let operand = |(fields, name): (&Vec<DType>, &str)| {
            let (count, mut next) = (reals(fields), 0..);
            let mut part = |dtype| {
                let index =
                    if count > 1 { format!("[{}]", next.next().unwrap()) } else { "".into() };
                // Another library's bools need not be 0 or 1.
                let test = if dtype == DType::Bool { " != 0" } else { "" };
                printer.define(dtype, format!("{name}{index}{test}"))
            };
            let field = |dtype: &DType| match dtype.is_complex() {
                true => Element::Complex(part(dtype.real()), part(dtype.real())),
                false => Element::Real(part(*dtype)),
            };
            fields.iter().map(field).collect()
        };
        let operands: Vec<Fields> =
            self.operands.iter().zip(["a", "b", "c"]).map(operand).collect();
        (self.body)(printer, &operands)
    }

    fn print(&self, printer: &Printer) -> String {
        let parts: Vec<Value> = self.apply(printer).into_iter().flat_map(Element::parts).collect();
        let result = match parts[..] {
            [flag] if printer.dtype(flag) == DType::Bool => format!("{flag} as u8"),
            [only] => only.to_string(),
            _ => format!("[{}]", list(&parts)),
        };
        printer.statements.take() + &result
    }
}

fn reals(fields: &[DType]) -> usize {
    fields.iter().copied().map(fusile_maths::parts).sum()
}

/// The type in memory of `fields`, whose parts all have one dtype.
fn stored(fields: &[DType]) -> String {
    let part = rust_type(if fields[0] == DType::Bool { DType::UInt8 } else { fields[0].real() });
    match reals(fields) {
        1 => part,
        count => format!("[{part}; {count}]"),
    }
}

/// A half float is held as its bits.
fn rust_type(dtype: DType) -> String {
    match dtype.kind() {
        Kind::Bool => "bool".into(),
        Kind::Signed => format!("i{}", dtype.bits()),
        Kind::Float if !dtype.is_half() => format!("f{}", dtype.bits()),
        _ => format!("u{}", dtype.bits()),
    }
}

/// `bits`, which is an integer, as `dtype`.
fn from_bits(dtype: DType, bits: impl Display) -> String {
    match dtype {
        DType::Bool => format!("({bits} != 0)"),
        DType::Float32 | DType::Float64 => format!("{}::from_bits({bits} as _)", rust_type(dtype)),
        _ => format!("({bits} as {})", rust_type(dtype)),
    }
}

fn list(values: &[impl Display]) -> String {
    values.iter().map(|value| format!("{value},")).collect()
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Value::Variable(_, number) => write!(f, "v{number}"),
            Value::Constant(dtype @ (DType::Float32 | DType::Float64), bits) => {
                write!(f, "(const {{ {} }})", from_bits(dtype, format!("{bits:#x}_u64")))
            }
            Value::Constant(dtype, bits) => {
                f.write_str(&from_bits(dtype, format!("{bits:#x}_u64")))
            }
        }
    }
}

impl Printer {
    pub fn expand(&self, op: Elementwise, operands: &[Element<Value>]) -> Element<Value> {
        fusile_maths::expand(self, op, operands)
    }

    fn line(&self, line: String) {
        writeln!(self.statements.borrow_mut(), "{line}").unwrap();
    }

    fn variable(&self, dtype: DType) -> Value {
        Value::Variable(dtype, self.variables.replace(self.variables.get() + 1))
    }

    fn define(&self, dtype: DType, expression: String) -> Value {
        let variable = self.variable(dtype);
        self.line(format!("let {variable}: {} = {expression};", rust_type(dtype)));
        variable
    }

    fn leave_out(&self, condition: Value) {
        self.is_partial.set(true);
        self.line(format!("*is_rare |= {condition};"));
    }

    fn like<const N: usize>(&self, values: [Value; N]) -> [Value; N] {
        values.map(|value| self.variable(self.dtype(value)))
    }

    /// The name of a function that does as `body` does, on such `arguments`.
    fn subroutine<const A: usize, const N: usize>(
        &self,
        name: &str,
        arguments: [Value; A],
        body: fn(&Self, [Value; A]) -> [Value; N],
    ) -> String {
        let name =
            arguments.iter().fold(name.into(), |name, &x| format!("{name}_{}", self.dtype(x)));
        let (outer, parameters) = (self.statements.take(), self.like(arguments));
        let results = body(self, parameters);
        let text = format!(
            "fn {name}({}) -> ({}) {{\n{}({})\n}}",
            list(&parameters.map(|x| format!("{x}: {}", rust_type(self.dtype(x))))),
            list(&results.map(|x| rust_type(self.dtype(x)))),
            self.statements.replace(outer),
            list(&results)
        );
        self.subroutines.borrow_mut().insert(name.clone(), text);
        name
    }
}

impl Machine for Printer {
    type Value = Value;

    fn dtype(&self, value: Value) -> DType {
        let (Value::Variable(dtype, _) | Value::Constant(dtype, _)) = value;
        dtype
    }

    fn constant(&self, dtype: DType, bits: u64) -> Value {
        Value::Constant(dtype, bits)
    }

    fn unary(&self, op: Unary, a: Value) -> Value {
        let method = match op {
            Unary::Neg if self.dtype(a).is_float() => {
                return self.define(self.dtype(a), format!("-{a}"));
            }
            Unary::Not => return self.define(self.dtype(a), format!("!{a}")),
            Unary::Neg => "wrapping_neg",
            Unary::Abs => "abs",
            Unary::Sqrt => "sqrt",
            Unary::Floor => "floor",
            Unary::Ceil => "ceil",
            Unary::Trunc => "trunc",
            Unary::RoundEven => "round_ties_even",
            Unary::CountOnes => "count_ones",
        };
        self.define(self.dtype(a), format!("{a}.{method}()"))
    }

    fn binary(&self, op: Binary, a: Value, b: Value) -> Value {
        let arithmetic = |sign, method| match self.dtype(a).is_float() {
            true => format!("{a} {sign} {b}"),
            false => format!("{a}.wrapping_{method}({b})"),
        };
        let expression = match op {
            Binary::Add => arithmetic("+", "add"),
            Binary::Sub => arithmetic("-", "sub"),
            Binary::Mul => arithmetic("*", "mul"),
            Binary::Div => arithmetic("/", "div"),
            Binary::Rem => arithmetic("%", "rem"),
            Binary::Min => format!("select({a} < {b}, {a}, {b})"),
            Binary::Max => format!("select({a} > {b}, {a}, {b})"),
            Binary::And => format!("{a} & {b}"),
            Binary::Or => format!("{a} | {b}"),
            Binary::Xor => format!("{a} ^ {b}"),
            Binary::Shl => format!("{a}.wrapping_shl({b} as u32)"),
            Binary::Shr => format!("{a}.wrapping_shr({b} as u32)"),
        };
        self.define(self.dtype(a), expression)
    }

    fn compare(&self, op: Comparison, a: Value, b: Value) -> Value {
        let sign = match op {
            Comparison::Eq => "==",
            Comparison::Ne => "!=",
            Comparison::Lt => "<",
            Comparison::Le => "<=",
        };
        self.define(DType::Bool, format!("{a} {sign} {b}"))
    }

    fn fma(&self, a: Value, b: Value, c: Value) -> Value {
        self.define(self.dtype(a), format!("{a}.mul_add({b}, {c})"))
    }

    fn select(&self, condition: Value, a: Value, b: Value) -> Value {
        self.define(self.dtype(a), format!("select({condition}, {a}, {b})"))
    }

    fn convert(&self, to: DType, a: Value) -> Value {
        let via = if self.dtype(a) == DType::Bool { " as u8" } else { "" };
        self.define(to, format!("{a}{via} as {}", rust_type(to)))
    }

    fn bitcast(&self, to: DType, a: Value) -> Value {
        let is_float = matches!(self.dtype(a), DType::Float32 | DType::Float64);
        self.define(to, from_bits(to, format!("{a}{}", if is_float { ".to_bits()" } else { "" })))
    }

    fn lookup(&self, table: &'static [u64], index: Value) -> Value {
        self.define(DType::UInt64, format!("(&{table:?})[{index} as usize]"))
    }

    fn patch<const A: usize, const N: usize>(
        &self,
        condition: Value,
        usual: [Value; N],
        name: &'static str,
        arguments: [Value; A],
        rare: fn(&Self, [Value; A]) -> [Value; N],
    ) -> [Value; N] {
        if !self.is_exact {
            self.leave_out(condition);
            return usual;
        }
        let (name, results) = (self.subroutine(name, arguments, rare), self.like(usual));
        let (arguments, usual) = (list(&arguments), list(&usual));
        self.line(format!(
            "let ({}) = if {condition} {{ {name}({arguments}) }} else {{ ({usual}) }};",
            list(&results)
        ));
        results
    }

    fn repeat<const N: usize>(
        &self,
        initial: [Value; N],
        condition: impl Fn([Value; N]) -> Value,
        step: impl Fn([Value; N]) -> [Value; N],
    ) -> [Value; N] {
        if !self.is_exact {
            self.leave_out(condition(initial));
            return initial;
        }
        let state = self.like(initial);
        let mutable = list(&state.map(|variable| format!("mut {variable}")));
        self.line(format!("let ({mutable}) = ({}); loop {{", list(&initial)));
        self.line(format!("if !{} {{ break }}", condition(state)));
        self.line(format!("({}) = ({}); }}", list(&state), list(&step(state))));
        state
    }

    /// Stable Rust has no half floats.
    fn abilities(&self) -> Abilities {
        Abilities { converts_float16: false, ..Abilities::EXACT }
    }
}

impl Algebra for &Printer {
    type Value = Element<Value>;

    fn dtype(&self, value: Element<Value>) -> DType {
        match value {
            Element::Real(value) => Machine::dtype(*self, value),
            Element::Complex(re, _) => Elementwise::Complex.result(Machine::dtype(*self, re)),
        }
    }

    fn constant(&mut self, value: Scalar) -> Element<Value> {
        let parts = value.parts().map(|bits| Value::Constant(value.dtype().real(), bits));
        Element::from_parts(&parts[..fusile_maths::parts(value.dtype())])
    }

    fn apply(&mut self, op: Elementwise, operands: &[Element<Value>]) -> Element<Value> {
        self.expand(op, operands)
    }
}
