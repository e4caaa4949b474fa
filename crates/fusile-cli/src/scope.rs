//! Evaluates a syntax tree. Operations on arrays are only recorded, so this is quick.

use crate::call::{self, Given};
use crate::functions::Function;
use crate::mistake::{Locate, Mistake, Span};
use crate::syntax::{Expression, Form, Literal, Step};
use crate::value::{FromValue, Value, dtype_named};
use crate::{Outcome, indexing, operators};
use fusile::{Array, Complex, DType, Index, Number};
use std::collections::BTreeMap;
use std::error::Error;
use std::f64::consts::{E, PI};

/// The names that the command line has bound. They hide the built-in ones.
#[derive(Default)]
pub struct Scope(BTreeMap<String, Value>);

impl Scope {
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn insert(&mut self, name: &str, value: Value) {
        self.0.insert(name.into(), value);
    }

    /// The arrays that are bound, in the order of their names.
    pub fn arrays(&self) -> Vec<(String, Array)> {
        let array = |(name, value): (&String, &Value)| match value {
            Value::Array(array) => Some((name.clone(), array.clone())),
            _ => None,
        };
        self.0.iter().filter_map(array).collect()
    }

    /// The value of a whole argument: a number, a shape, a dtype, or else an array.
    pub fn result(&self, expression: &Expression) -> Result<Value, Mistake> {
        let value = self.evaluate(expression)?;
        match &value {
            Value::Number(_) | Value::DType(_) => Ok(value),
            Value::Tuple(items) if items.iter().all(|x| matches!(x, Value::Number(_))) => Ok(value),
            Value::Tuple(items)
                if items.len() > 1 && matches!(expression.form, Form::Chain(..)) =>
            {
                let count = items.len();
                Err(expression
                    .span
                    .mistake(format!("this gives {count} arrays. Take one, as with [0].")))
            }
            _ => value.to_array(None).map(Value::Array).at(expression.span),
        }
    }

    fn evaluate(&self, expression: &Expression) -> Result<Value, Mistake> {
        let all = |items: &[Expression]| -> Result<Vec<Value>, Mistake> {
            items.iter().map(|item| self.evaluate(item)).collect()
        };
        Ok(match &expression.form {
            Form::Literal(literal) => literal_value(*literal),
            Form::Name(name) => self.look_up(name).at(expression.span)?,
            Form::Tuple(items) => Value::Tuple(all(items)?),
            Form::List(items) => Value::List(all(items)?),
            Form::Slice(bounds) => {
                let [start, stop, step] = bounds.each_ref().map(|bound| self.bound(bound.as_ref()));
                Value::Index(Index::Range { start: start?, stop: stop?, step: step?.unwrap_or(1) })
            }
            Form::Unary(sign, operand) => {
                operators::unary(*sign, &self.evaluate(operand)?).at(expression.span)?
            }
            Form::Chain(first, steps) => {
                let mut value = self.evaluate(first)?;
                let mut previous = first.span;
                for (span, step) in steps {
                    value = self.step(value, step, *span, previous)?;
                    previous = *span;
                }
                value
            }
        })
    }

    fn step(
        &self,
        value: Value,
        step: &Step,
        span: Span,
        previous: Span,
    ) -> Result<Value, Mistake> {
        match step {
            Step::Operator(op, right) => {
                operators::binary(*op, &value, &self.evaluate(right)?).at(span)
            }
            Step::Attribute(name) => attribute(&value, name).at(span),
            Step::Index(index) => indexing::index(&value, &self.evaluate(index)?).at(span),
            Step::Call(arguments) => {
                let mut given = Vec::new();
                for argument in arguments {
                    let (keyword, span) = (argument.keyword, argument.value.span);
                    given.push(Given { keyword, span, value: self.evaluate(&argument.value)? });
                }
                call::call(value, given, previous.to(span))
            }
        }
    }

    fn bound(&self, bound: Option<&Expression>) -> Result<Option<isize>, Mistake> {
        let Some(bound) = bound else { return Ok(None) };
        match self.evaluate(bound)? {
            Value::None => Ok(None),
            value => isize::from_value(&value).map(Some).at(bound.span),
        }
    }

    fn look_up(&self, name: &str) -> Outcome<Value> {
        self.0.get(name).cloned().or_else(|| built_in(name)).ok_or_else(|| {
            let hint = similar(name, self.0.keys().map(String::as_str))
                .unwrap_or_else(|| format!(". Bind it with {name}=FILE or {name}=EXPRESSION"));
            format!("unknown name '{name}'{hint}").into()
        })
    }
}

fn literal_value(literal: Literal) -> Value {
    match literal {
        Literal::Integer(integer) => Value::Number(integer.into()),
        Literal::Float(real) => Value::Number(real.into()),
        Literal::Imaginary(im) => Value::Number(Complex::new(0.0, im).into()),
        Literal::Text(text) => Value::Text(text.into()),
        Literal::Ellipsis => Value::Index(Index::Ellipsis),
    }
}

fn built_in(name: &str) -> Option<Value> {
    Some(match name {
        "np" | "numpy" => Value::Module,
        "None" | "newaxis" => Value::None,
        "Ellipsis" => Value::Index(Index::Ellipsis),
        "True" | "False" => Value::Number(Number::Bool(name == "True")),
        "pi" => Value::Number(PI.into()),
        "e" => Value::Number(E.into()),
        "inf" => Value::Number(f64::INFINITY.into()),
        "nan" => Value::Number(f64::NAN.into()),
        _ => match dtype_named(name) {
            Some(dtype) => Value::DType(dtype),
            None => Value::Function(Function::named(name)?, None),
        },
    })
}

fn attribute(value: &Value, name: &str) -> Outcome<Value> {
    let missing = |owner| -> Box<dyn Error> {
        let hint = similar(name, std::iter::empty()).unwrap_or_default();
        format!("{owner} has no '{name}'{hint}").into()
    };
    let array = || Array::from_value(value);
    Ok(match (value, name) {
        (Value::Module, _) => built_in(name).ok_or_else(|| missing("np"))?,
        (Value::Archive(archive), _) => Value::Array(archive.borrow_mut().load(name)?),
        (_, "T") => Value::Array(array()?.t()),
        (_, "mT") => Value::Array(array()?.try_matrix_transpose()?),
        (_, "real") => Value::Array(array()?.real()),
        (_, "imag") => Value::Array(array()?.imag()),
        (_, "shape") => {
            Value::Tuple(array()?.shape().iter().copied().map(Value::integer).collect())
        }
        (_, "ndim") => Value::integer(array()?.ndim()),
        (_, "size") => Value::integer(array()?.len()),
        (_, "dtype") => Value::DType(array()?.dtype()),
        _ => {
            let owner = match value {
                Value::Selection(_) => value.clone(),
                _ => Value::Array(array()?),
            };
            let function = Function::named(name).ok_or_else(|| missing("an array"))?;
            Value::Function(function, Some(owner.into()))
        }
    })
}

/// A hint at the name that was probably meant, among `bound` and the built-in ones.
fn similar<'a>(name: &str, bound: impl Iterator<Item = &'a str>) -> Option<String> {
    let built_in =
        Function::names().chain(DType::ALL.map(DType::name)).chain(["True", "False", "None"]);
    let is_close = |known: &&str| {
        known.eq_ignore_ascii_case(name) || name.len() > 2 && strsim::osa_distance(name, known) == 1
    };
    let meant = bound.chain(built_in.map(|known| -> &'a str { known })).find(is_close)?;
    Some(format!(". Did you mean '{meant}'?"))
}
