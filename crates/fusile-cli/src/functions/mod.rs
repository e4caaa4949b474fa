//! The functions that an expression can call, under NumPy's names and the Array API's.

mod creation;
mod manipulation;
mod ordering;
mod products;
mod scans;
mod statistics;

use crate::Outcome;
use crate::call::Call;
use crate::indexing::map_selections;
use crate::value::Value;
use fusile::Array;
use fusile::internal::{self, Operand};

#[derive(Clone, Copy)]
pub enum Function {
    Elementwise(internal::Function),
    Listed(&'static Entry),
    Tuple(&'static Entry<Vec<Array>>),
    /// Python's `len`, the one function that gives no array.
    Len,
}

/// A function's name, its parameters as [`Call`] reads them, and what it does.
type Entry<T = Array> = (&'static str, &'static str, fn(&Call) -> Outcome<T>);

const TABLES: &[&[Entry]] = &[
    creation::TABLE,
    manipulation::TABLE,
    ordering::TABLE,
    products::TABLE,
    scans::TABLE,
    statistics::TABLE,
];

/// NumPy's other names for the functions.
const SYNONYMS: [(&str, &str); 23] = [
    ("absolute", "abs"),
    ("amax", "max"),
    ("amin", "min"),
    ("arccos", "acos"),
    ("arccosh", "acosh"),
    ("arcsin", "asin"),
    ("arcsinh", "asinh"),
    ("arctan", "atan"),
    ("arctan2", "atan2"),
    ("arctanh", "atanh"),
    ("array", "asarray"),
    ("bitwise_not", "bitwise_invert"),
    ("concatenate", "concat"),
    ("conjugate", "conj"),
    ("copy", "asarray"),
    ("flatten", "ravel"),
    ("invert", "bitwise_invert"),
    ("left_shift", "bitwise_left_shift"),
    ("mod", "remainder"),
    ("permute_dims", "transpose"),
    ("power", "pow"),
    ("right_shift", "bitwise_right_shift"),
    ("true_divide", "divide"),
];

impl Function {
    fn all() -> impl Iterator<Item = Function> {
        let listed = TABLES.iter().copied().flatten().map(Function::Listed);
        let listed = listed.chain(ordering::TUPLES.iter().map(Function::Tuple));
        internal::Function::all().map(Function::Elementwise).chain(listed).chain([Function::Len])
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        Function::all().map(Function::name).chain(SYNONYMS.map(|(synonym, _)| synonym))
    }

    pub fn named(name: &str) -> Option<Function> {
        let name =
            SYNONYMS.iter().find(|(synonym, _)| *synonym == name).map_or(name, |pair| pair.1);
        Function::all().find(|function| function.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Function::Elementwise(function) => function.name(),
            Function::Listed((name, ..)) | Function::Tuple((name, ..)) => name,
            Function::Len => "len",
        }
    }

    pub fn parameters(self) -> &'static str {
        match self {
            Function::Elementwise(function) => {
                ["x", "x1 x2", "condition x y"][function.arity() - 1]
            }
            Function::Listed((_, parameters, _)) | Function::Tuple((_, parameters, _)) => {
                parameters
            }
            Function::Len => "a",
        }
    }

    pub fn run(self, call: &Call) -> Outcome<Value> {
        match self {
            Function::Elementwise(function) => {
                let values = self.parameters().split(' ').map(|name| call.need(name));
                let values: Vec<Value> = values.collect::<Outcome<_>>()?;
                if let Some(selection) = map_selections(function, &Vec::from_iter(&values))? {
                    return Ok(selection);
                }
                let operands = self.parameters().split(' ').map(|name| call.need(name));
                let operands: Vec<Operand> = operands.collect::<Outcome<_>>()?;
                Ok(Value::Array(internal::apply(function, &operands)?))
            }
            Function::Listed((.., run)) => run(call).map(Value::Array),
            Function::Tuple((.., run)) => {
                Ok(Value::Tuple(run(call)?.into_iter().map(Value::Array).collect()))
            }
            Function::Len => match call.need::<Array>("a")?.shape().first() {
                Some(&extent) => Ok(Value::integer(extent)),
                None => Err("len: the array has no axes".into()),
            },
        }
    }
}

/// The first argument of most functions.
fn array(call: &Call) -> Outcome<Array> {
    call.need("a")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_finds_a_function_and_is_documented() {
        let manual = include_str!("../../../../docs/command-line.md");
        let words: Vec<&str> = manual.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        for name in Function::names() {
            assert!(Function::named(name).is_some(), "{name}");
            assert!(words.contains(&name), "docs/command-line.md does not mention {name}");
        }
    }
}
