//! Square brackets, on arrays, sequences and archives.

use crate::Outcome;
use crate::value::{FromValue, Value};
use fusile::internal::{self, Function, Operand};
use fusile::{Array, DType, Index, Number, Subscript};

pub fn index(value: &Value, index: &Value) -> Outcome<Value> {
    match value {
        Value::Archive(archive) => {
            Ok(Value::Array(archive.borrow_mut().load(&String::from_value(index)?)?))
        }
        Value::Tuple(items) | Value::List(items) => {
            let index = basic_index(index)?;
            let positions = Array::try_arange(0, items.len(), 1)?.try_slice([index])?;
            let mut chosen =
                positions.try_to_vec::<i64>()?.into_iter().map(|at| items[at as usize].clone());
            Ok(match index {
                Index::At(_) => chosen.next().expect("one position"),
                _ => Value::Tuple(chosen.collect()),
            })
        }
        Value::Array(_) | Value::Selection(_) => {
            let array = value.to_array(None)?;
            let key: Vec<Subscript> = match index {
                Value::Tuple(items) => items.iter().map(subscript).collect::<Outcome<_>>()?,
                _ => vec![subscript(index)?],
            };
            Ok(match &key[..] {
                [Subscript::Array(mask)] if mask.dtype() == DType::Bool && mask.ndim() > 0 => {
                    Value::Selection(array.try_select(mask)?)
                }
                _ => Value::Array(array.try_get(key)?),
            })
        }
        _ => value.is_not("something to index"),
    }
}

fn basic_index(value: &Value) -> Outcome<Index> {
    match value {
        Value::Index(index) => Ok(*index),
        Value::None => Ok(Index::NewAxis),
        _ => isize::from_value(value).map(Index::At),
    }
}

fn subscript(value: &Value) -> Outcome<Subscript> {
    match value {
        Value::Array(array) if array.ndim() == 0 && array.dtype() != DType::Bool => {}
        Value::Array(_) | Value::Selection(_) | Value::Number(Number::Bool(_)) => {
            return Ok(integers(value)?.into());
        }
        _ if value.items().is_some() => return Ok(integers(value)?.into()),
        _ => {}
    }
    Ok(basic_index(value)?.into())
}

/// `value` as an array. An empty sequence, which has no dtype to go by, holds integers.
pub fn integers(value: &Value) -> Outcome<Array> {
    value.to_array(value.items().is_some_and(<[_]>::is_empty).then_some(DType::Int64))
}

/// `function` of `values` as a selection, if one is and the others can stand beside its values.
pub fn map_selections(function: Function, values: &[&Value]) -> Outcome<Option<Value>> {
    let Some(Value::Selection(first)) = values.iter().find(|x| matches!(x, Value::Selection(_)))
    else {
        return Ok(None);
    };
    let beside = |value: &&Value| match value {
        Value::Selection(other) => {
            other.is_by(first.mask(), first.values().shape()).then(|| other.values().clone().into())
        }
        _ => Operand::from_value(value).ok().filter(|operand| first.admits(operand)),
    };
    let Some(operands) = values.iter().map(beside).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    Ok(Some(Value::Selection(first.with_values(internal::apply(function, &operands)?))))
}
