//! Arithmetic over a kernel's arguments: written once, and evaluated at each launch.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A real number that a launch determines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    /// The quotient, rounded toward zero.
    Quotient,
    Min,
    Max,
    /// 1 if the first is less, and otherwise 0.
    Less,
}

impl Operator {
    #[inline]
    fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Operator::Add => a + b,
            Operator::Sub => a - b,
            Operator::Mul => a * b,
            Operator::Div | Operator::Quotient if b == 0.0 => 0.0,
            Operator::Div => a / b,
            Operator::Quotient => (a / b) as i64 as f64,
            Operator::Min => a.min(b),
            Operator::Max => a.max(b),
            Operator::Less => f64::from(a < b),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Definition {
    /// The bits of an `f64`.
    Number(u64),
    Input(usize),
    Apply(Operator, [Term; 2]),
}

/// The terms of a formula that is being written. They are folded and shared.
#[derive(Default)]
pub struct Terms {
    definitions: Vec<Definition>,
    shared: FxHashMap<Definition, Term>,
}

impl Terms {
    fn define(&mut self, definition: Definition) -> Term {
        *self.shared.entry(definition).or_insert_with(|| {
            self.definitions.push(definition);
            Term(self.definitions.len() as u32 - 1)
        })
    }

    pub fn number(&mut self, value: f64) -> Term {
        self.define(Definition::Number(value.to_bits()))
    }

    pub fn input(&mut self, number: usize) -> Term {
        self.define(Definition::Input(number))
    }

    pub fn known(&self, term: Term) -> Option<f64> {
        match self.definitions[term.0 as usize] {
            Definition::Number(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn apply(&mut self, op: Operator, a: Term, b: Term) -> Term {
        use Operator::*;
        match (op, self.known(a), self.known(b)) {
            (_, Some(a), Some(b)) => self.number(op.apply(a, b)),
            (Add | Mul, Some(_), None) => self.apply(op, b, a),
            (Add | Sub, _, Some(0.0)) | (Mul | Div, _, Some(1.0)) => a,
            (Mul, _, Some(0.0)) => b,
            (Min | Max, ..) if a == b => a,
            _ => self.define(Definition::Apply(op, [a, b])),
        }
    }

    /// `a op b`, for a constant `b`.
    pub fn with(&mut self, op: Operator, a: Term, b: f64) -> Term {
        let b = self.number(b);
        self.apply(op, a, b)
    }

    /// The formula for `results`, without the terms that they do not need.
    pub fn formula<const N: usize>(&self, results: [Term; N]) -> Formula<N> {
        let mut is_needed = vec![false; self.definitions.len()];
        results.iter().for_each(|term| is_needed[term.0 as usize] = true);
        for (at, definition) in self.definitions.iter().enumerate().rev() {
            if let (true, Definition::Apply(_, operands)) = (is_needed[at], definition) {
                operands.iter().for_each(|term| is_needed[term.0 as usize] = true);
            }
        }
        let mut order: Vec<usize> = (0..is_needed.len()).filter(|&at| is_needed[at]).collect();
        order.sort_by_key(|&at| match self.definitions[at] {
            Definition::Number(_) => 0,
            Definition::Input(_) => 1,
            Definition::Apply(..) => 2,
        });
        let mut places = vec![0; is_needed.len()];
        (0..).zip(&order).for_each(|(place, &at)| places[at] = place);
        let place = |term: Term| places[term.0 as usize];

        let (numbers, inputs, steps) = Default::default();
        let mut formula = Formula { numbers, inputs, steps, results: results.map(place) };
        for at in order {
            match self.definitions[at] {
                Definition::Number(bits) => formula.numbers.push(f64::from_bits(bits)),
                Definition::Input(number) => formula.inputs.push(number),
                Definition::Apply(op, operands) => formula.steps.push((op, operands.map(place))),
            }
        }
        formula
    }
}

/// A straight-line program. Its values are the numbers, then the inputs, then the steps' results.
#[derive(Debug)]
pub struct Formula<const N: usize> {
    numbers: Vec<f64>,
    inputs: Vec<usize>,
    steps: Vec<(Operator, [u32; 2])>,
    results: [u32; N],
}

impl<const N: usize> Formula<N> {
    pub fn evaluate(&self, input: impl Fn(usize) -> f64) -> [f64; N] {
        let given = self.numbers.len() + self.inputs.len();
        let mut values = SmallVec::<[f64; 128]>::from_slice(&self.numbers);
        values.extend(self.inputs.iter().map(|&number| input(number)));
        values.resize(given + self.steps.len(), 0.0);
        let values = &mut values[..];
        for (at, &(op, [a, b])) in self.steps.iter().enumerate() {
            values[given + at] = op.apply(values[a as usize], values[b as usize]);
        }
        self.results.map(|at| values[at as usize])
    }
}
