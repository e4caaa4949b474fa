//! Square brackets, on arrays, sequences and archives.

use crate::Outcome;
use crate::value::{FromValue, Value};
use fusile::{Array, Index};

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
        Value::Array(array) => {
            let indices = match index {
                Value::Tuple(items) => items.iter().map(basic_index).collect::<Outcome<_>>()?,
                _ => vec![basic_index(index)?],
            };
            Ok(Value::Array(array.try_slice(indices)?))
        }
        _ => value.is_not("something to index"),
    }
}

fn basic_index(value: &Value) -> Outcome<Index> {
    let is_advanced =
        matches!(value, Value::Array(array) if array.ndim() > 0) || value.items().is_some();
    match value {
        Value::Index(index) => Ok(*index),
        Value::None => Ok(Index::NewAxis),
        _ if is_advanced => Err("an index is an integer, a slice, None or '...': this version of \
            Fusile cannot index with an array or a list. To apply a mask, use where()"
            .into()),
        _ => isize::from_value(value).map(Index::At),
    }
}
