//! The functions that an expression can call, under NumPy's names and the Array API's.
//!
//! Elementwise functions and reductions come from the library's tables. The others are listed here.

mod creation;
mod manipulation;
mod ordering;
mod products;
mod scans;
mod statistics;

use crate::Outcome;
use crate::call::{Call, usage};
use crate::indexing::map_selections;
use crate::value::Value;
use fusile::Array;
use fusile::internal::{self, Operand, Statistic};

#[derive(Clone, Copy)]
pub enum Function {
    Elementwise(internal::Function),
    /// With whether it skips NaN.
    Reduction(Statistic, bool),
    Listed(&'static Entry),
    Tuple(&'static Entry<Vec<Array>>),
    /// Python's `len`, the one function that gives no array.
    Len,
}

/// A function's name, its parameters as [`Call`] reads them, and what it does.
type Entry<T = Array> = (&'static str, &'static str, fn(&Call) -> Outcome<T>);

const TABLES: &[&[Entry]] =
    &[creation::TABLE, manipulation::TABLE, ordering::TABLE, products::TABLE, scans::TABLE];

/// NumPy's other names for the listed functions.
const SYNONYMS: [(&str, &[&str]); 4] = [
    ("asarray", &["array", "copy"]),
    ("concat", &["concatenate"]),
    ("ravel", &["flatten"]),
    ("transpose", &["permute_dims"]),
];

impl Function {
    fn all() -> impl Iterator<Item = Function> {
        let elementwise = internal::Function::all().map(Function::Elementwise);
        let reductions = Statistic::forms().map(|(one, skips)| Function::Reduction(one, skips));
        let listed = TABLES.iter().copied().flatten().map(Function::Listed);
        let tuples = ordering::TUPLES.iter().map(Function::Tuple);
        elementwise.chain(reductions).chain(listed).chain(tuples).chain([Function::Len])
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        Function::all().flat_map(|function| [&[function.name()], function.synonyms()].concat())
    }

    pub fn named(name: &str) -> Option<Function> {
        Function::all().find(|one| one.name() == name || one.synonyms().contains(&name))
    }

    /// A line for each function, in alphabetical order: how to call it, and what the tables say of it.
    pub fn listing() -> Vec<String> {
        let mut lines: Vec<String> = Function::all().map(Function::summary).collect();
        lines.sort();
        lines
    }

    fn summary(self) -> String {
        let mut line = usage(self.name(), &self.parameters());
        if !self.synonyms().is_empty() {
            line += &format!(", or {}", self.synonyms().join(" or "));
        }
        match self {
            Function::Elementwise(function) => format!("{line}: {}", function.row().doc),
            Function::Reduction(statistic, false) => format!("{line}: {}", statistic.row().doc),
            Function::Reduction(statistic, true) => {
                format!("{line}: `{}`, passing over NaN.", statistic.name(false))
            }
            Function::Listed(_) | Function::Tuple(_) | Function::Len => line,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Function::Elementwise(function) => function.name(),
            Function::Reduction(statistic, skips_nan) => statistic.name(skips_nan),
            Function::Listed((name, ..)) | Function::Tuple((name, ..)) => name,
            Function::Len => "len",
        }
    }

    fn synonyms(self) -> &'static [&'static str] {
        match self {
            Function::Elementwise(function) => function.row().synonyms,
            Function::Reduction(statistic, false) => statistic.row().synonyms,
            _ => SYNONYMS.iter().find(|(name, _)| *name == self.name()).map_or(&[], |pair| pair.1),
        }
    }

    pub fn parameters(self) -> Vec<&'static str> {
        match self {
            Function::Elementwise(function) => function.row().operands.to_vec(),
            Function::Reduction(statistic, _) => statistics::parameters(statistic),
            Function::Listed((_, parameters, _)) | Function::Tuple((_, parameters, _)) => {
                parameters.split(' ').collect()
            }
            Function::Len => vec!["a"],
        }
    }

    pub fn run(self, call: &Call) -> Outcome<Value> {
        match self {
            Function::Elementwise(function) => {
                let values = function.row().operands.iter().map(|name| call.need(name));
                let values: Vec<Value> = values.collect::<Outcome<_>>()?;
                if let Some(selection) = map_selections(function, &Vec::from_iter(&values))? {
                    return Ok(selection);
                }
                let operands = function.row().operands.iter().map(|name| call.need(name));
                let operands: Vec<Operand> = operands.collect::<Outcome<_>>()?;
                Ok(Value::Array(internal::apply(function, &operands)?))
            }
            Function::Reduction(statistic, skips_nan) => {
                statistics::reduce(call, statistic, skips_nan).map(Value::Array)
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
    fn no_two_functions_share_a_name() {
        let mut names: Vec<_> = Function::names().collect();
        names.sort();
        assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
    }

    #[test]
    fn the_manual_names_every_listed_function() {
        let manual = include_str!("../../../../docs/command-line.md");
        let words: Vec<&str> = manual.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        for name in Function::names() {
            let function = Function::named(name).expect("it has this name");
            let is_tabled = matches!(function, Function::Elementwise(_) | Function::Reduction(..));
            assert!(is_tabled || words.contains(&name), "docs/command-line.md lacks {name}");
        }
    }
}
