//! What an expression can stand for, and how each becomes the argument that a function needs.

use crate::Outcome;
use crate::functions::Function;
use fusile::internal::{self, AxisOrder, Operand};
use fusile::{Array, Axes, DType, Index, Npz, Number, Selection};
use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

#[derive(Clone)]
pub enum Value {
    Array(Array),
    /// `x[mask]`, or a function of such, which a reduction can take without gathering it.
    Selection(Selection),
    /// One of Python's own numbers, which are weak.
    Number(Number),
    Tuple(Vec<Value>),
    List(Vec<Value>),
    /// A slice, or `...`.
    Index(Index),
    Text(String),
    DType(DType),
    None,
    /// With the array whose method it is, if it is one.
    Function(Function, Option<Box<Value>>),
    Archive(Rc<RefCell<Npz>>),
    /// `np`.
    Module,
}

impl Value {
    pub fn integer(n: usize) -> Value {
        Value::Number(n.into())
    }

    pub fn archive(archive: Npz) -> Value {
        Value::Archive(Rc::new(RefCell::new(archive)))
    }

    pub fn items(&self) -> Option<&[Value]> {
        match self {
            Value::Tuple(items) | Value::List(items) => Some(items),
            _ => None,
        }
    }

    /// What it is, for a message.
    pub fn describe(&self) -> String {
        match self {
            Value::Array(array) => {
                format!("an array of {} with the shape {:?}", array.dtype(), array.shape())
            }
            Value::Selection(_) => "an array that a mask selected".into(),
            Value::Number(_) => format!("the number {self}"),
            Value::Tuple(_) => "a tuple".into(),
            Value::List(_) => "a list".into(),
            Value::Index(Index::Ellipsis) => "'...'".into(),
            Value::Index(_) => "a slice".into(),
            Value::Text(text) => format!("the string {text:?}"),
            Value::DType(dtype) => format!("the dtype {dtype}"),
            Value::None => "None".into(),
            Value::Function(function, _) => format!("the function {}, uncalled", function.name()),
            Value::Archive(archive) => {
                let archive = archive.borrow();
                let names: Vec<_> = archive.names().collect();
                format!("an archive; take one of {names:?} from it with [\"name\"] or .name")
            }
            Value::Module => "the module np".into(),
        }
    }

    pub fn is_not<T>(&self, wanted: &str) -> Outcome<T> {
        Err(format!("expected {wanted}, not {}", self.describe()).into())
    }

    /// NumPy's `asarray`.
    pub fn to_array(&self, dtype: Option<DType>) -> Outcome<Array> {
        let array = match self {
            Value::Array(array) => array.clone(),
            Value::Selection(selection) => selection.try_to_array()?,
            Value::Number(number) => {
                internal::from_scalar(internal::to_scalar("asarray", *number, dtype)?)
            }
            Value::Tuple(items) | Value::List(items) => sequence_to_array(items, dtype)?,
            _ => return self.is_not("an array"),
        };
        Ok(array.astype(dtype.unwrap_or(array.dtype())))
    }
}

fn sequence_to_array(items: &[Value], dtype: Option<DType>) -> Outcome<Array> {
    let arrays = items.iter().map(|item| item.to_array(dtype)).collect::<Outcome<Vec<_>>>()?;
    if !items.iter().all(|item| matches!(item, Value::Number(_))) {
        return Ok(fusile::try_stack(&arrays, 0)?);
    }
    let common = arrays.iter().map(Array::dtype).reduce(DType::promote);
    let dtype = dtype.or(common).unwrap_or(DType::Float64);
    let fill = |bytes: &mut [u8]| {
        bytes.chunks_exact_mut(dtype.size()).zip(&arrays).try_for_each(|(slot, element)| {
            internal::item(&element.astype(dtype)).map(|scalar| scalar.write(slot))
        })
    };
    Ok(internal::from_bytes("asarray", dtype, &[items.len()], AxisOrder::row_major(1), fill)?)
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Array(array) => array.fmt(f),
            Value::Number(Number::Integer(integer)) => integer.fmt(f),
            Value::Number(_) => self.to_array(None).expect("it has a default dtype").fmt(f),
            Value::Tuple(items) => f.write_str(&internal::python_tuple(items)),
            Value::DType(dtype) => dtype.fmt(f),
            _ => f.write_str(&self.describe()),
        }
    }
}

/// A kind of argument.
pub trait FromValue: Sized {
    fn from_value(value: &Value) -> Outcome<Self>;
}

impl FromValue for Value {
    fn from_value(value: &Value) -> Outcome<Value> {
        Ok(value.clone())
    }
}

impl FromValue for Array {
    fn from_value(value: &Value) -> Outcome<Array> {
        value.to_array(None)
    }
}

impl FromValue for Operand<'static> {
    fn from_value(value: &Value) -> Outcome<Self> {
        match value {
            Value::Number(number) => Ok(Operand::Weak(*number)),
            _ => Ok(value.to_array(None)?.into()),
        }
    }
}

impl FromValue for Number {
    fn from_value(value: &Value) -> Outcome<Number> {
        match value {
            Value::Number(number) => Ok(*number),
            Value::Array(x) if x.ndim() == 0 => Ok(internal::to_number(internal::item(x)?)),
            _ => value.is_not("a number"),
        }
    }
}

impl FromValue for f64 {
    fn from_value(value: &Value) -> Outcome<f64> {
        Ok(internal::to_scalar("float", Number::from_value(value)?, Some(DType::Float64))?.re())
    }
}

impl FromValue for bool {
    fn from_value(value: &Value) -> Outcome<bool> {
        match value {
            Value::Number(Number::Bool(truth)) => Ok(*truth),
            Value::Number(Number::Integer(integer)) => Ok(*integer != 0),
            _ => value.is_not("True or False"),
        }
    }
}

/// Saturating keeps whatever was out of range out of range.
impl FromValue for isize {
    fn from_value(value: &Value) -> Outcome<isize> {
        match Number::from_value(value) {
            Ok(Number::Integer(n)) => Ok(n.clamp(isize::MIN as i128, isize::MAX as i128) as isize),
            Err(error) if matches!(value, Value::Array(x) if x.ndim() == 0) => Err(error),
            _ => value.is_not("an integer"),
        }
    }
}

impl FromValue for usize {
    fn from_value(value: &Value) -> Outcome<usize> {
        isize::from_value(value)?.try_into().or_else(|_| value.is_not("a count of 0 or more"))
    }
}

impl FromValue for String {
    fn from_value(value: &Value) -> Outcome<String> {
        match value {
            Value::Text(text) => Ok(text.clone()),
            _ => value.is_not("a string"),
        }
    }
}

impl FromValue for DType {
    fn from_value(value: &Value) -> Outcome<DType> {
        let dtype = match value {
            Value::DType(dtype) => Some(*dtype),
            Value::Text(name) => dtype_named(name),
            _ => None,
        };
        dtype.map_or_else(|| value.is_not("a dtype, such as float32"), Ok)
    }
}

pub fn dtype_named(name: &str) -> Option<DType> {
    match name {
        "int" => Some(DType::Int64),
        "float" | "double" => Some(DType::Float64),
        "complex" => Some(DType::Complex128),
        "bool_" => Some(DType::Bool),
        _ => DType::from_name(name),
    }
}

/// A tuple or a list, or one item alone.
impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &Value) -> Outcome<Vec<T>> {
        value.items().unwrap_or(std::slice::from_ref(value)).iter().map(T::from_value).collect()
    }
}

impl FromValue for Axes {
    fn from_value(value: &Value) -> Outcome<Axes> {
        Ok(Vec::<isize>::from_value(value)?.into())
    }
}
