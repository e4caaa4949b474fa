//! Operators. Between Python's own numbers they have Python's meaning, and give such a number.

use crate::syntax::{Operator, UnaryOperator};
use crate::value::{FromValue, Value};
use crate::{Outcome, indexing};
use fusile::internal::{self, Elementwise, Function, Operand};
use fusile::{Complex, Number};

const TOO_LARGE: &str = "the result is too large for an integer; use a float";

pub fn unary(sign: UnaryOperator, operand: &Value) -> Outcome<Value> {
    let function = match sign {
        UnaryOperator::Plus => Function::Positive,
        UnaryOperator::Minus => Function::Core(Elementwise::Negative),
        UnaryOperator::Invert => Function::Core(Elementwise::Invert),
    };
    let Some(n) = integer(operand) else { return apply(function, &[operand]) };
    Ok(Value::Number(Number::Integer(match sign {
        UnaryOperator::Plus => n,
        UnaryOperator::Minus => n.checked_neg().ok_or(TOO_LARGE)?,
        UnaryOperator::Invert => !n,
    })))
}

pub fn binary(op: Operator, left: &Value, right: &Value) -> Outcome<Value> {
    use Operator::*;
    if op == MatrixMultiply {
        return Ok(Value::Array(left.to_array(None)?.try_matmul(&right.to_array(None)?)?));
    }
    let (Value::Number(a), Value::Number(b)) = (left, right) else {
        return apply(function(op), &[left, right]);
    };
    let is_zero = |x: &Value| f64::from_value(x).is_ok_and(|x| x == 0.0);
    let is_negative = |x: &Value| f64::from_value(x).is_ok_and(|x| x < 0.0);
    if matches!(op, Divide | FloorDivide | Remainder) && is_zero(right)
        || op == Power && is_zero(left) && is_negative(right)
    {
        return Err("division by zero".into());
    }
    match (integer(left), integer(right), *a, *b) {
        (.., Number::Bool(_), Number::Bool(_)) if matches!(op, And | Or | Xor) => {
            apply(function(op), &[left, right])
        }
        (Some(a), Some(b), ..) => between_integers(op, a, b).map(Value::Number),
        (.., Number::Float(power))
            if op == Power && is_negative(left) && power.fract().abs() > 0.0 =>
        {
            let base = Complex::from(f64::from_value(left)?);
            apply(function(op), &[&Value::Number(base.into()), right])
        }
        _ => apply(function(op), &[left, right]),
    }
}

fn integer(value: &Value) -> Option<i128> {
    match value {
        Value::Number(Number::Bool(truth)) => Some((*truth).into()),
        Value::Number(Number::Integer(integer)) => Some(*integer),
        _ => None,
    }
}

/// A divisor is not 0.
fn between_integers(op: Operator, a: i128, b: i128) -> Outcome<Number> {
    use Operator::*;
    let remainder = || a.wrapping_rem(b);
    let rounded_up = || remainder() != 0 && (a < 0) != (b < 0);
    let count = u32::try_from(b).unwrap_or(u32::MAX - u32::from(b % 2 == 0));
    let exact = match op {
        Equal => return Ok((a == b).into()),
        NotEqual => return Ok((a != b).into()),
        Less => return Ok((a < b).into()),
        LessEqual => return Ok((a <= b).into()),
        Greater => return Ok((a > b).into()),
        GreaterEqual => return Ok((a >= b).into()),
        Divide => return Ok((a as f64 / b as f64).into()),
        Power if b < 0 => return Ok((a as f64).powf(b as f64).into()),
        ShiftLeft | ShiftRight if b < 0 => return Err("a shift count cannot be negative".into()),
        Or => Some(a | b),
        Xor => Some(a ^ b),
        And => Some(a & b),
        ShiftLeft => 2i128.checked_pow(count).and_then(|factor| a.checked_mul(factor)),
        ShiftRight => Some(a >> count.min(i128::BITS - 1)),
        Add => a.checked_add(b),
        Subtract => a.checked_sub(b),
        Multiply => a.checked_mul(b),
        FloorDivide => a.checked_div(b).map(|quotient| quotient - i128::from(rounded_up())),
        Remainder => Some(remainder() + if rounded_up() { b } else { 0 }),
        Power => a.checked_pow(count),
        MatrixMultiply => unreachable!("it takes arrays"),
    };
    Ok(exact.ok_or(TOO_LARGE)?.into())
}

fn apply(function: Function, values: &[&Value]) -> Outcome<Value> {
    let has_array =
        values.iter().any(|value| matches!(value, Value::Array(_) | Value::Selection(_)));
    if !has_array && values.iter().any(|value| value.items().is_some()) {
        // Python would repeat or join them, and NumPy would compute: neither is safe to assume.
        return Err("a list or a tuple is not an array; put it in array(...)".into());
    }
    if let Some(selection) = indexing::map_selections(function, values)? {
        return Ok(selection);
    }
    let operands: Vec<Operand> =
        values.iter().map(|x| Operand::from_value(x)).collect::<Outcome<_>>()?;
    let result = Value::Array(internal::apply(function, &operands)?);
    if has_array { Ok(result) } else { Number::from_value(&result).map(Value::Number) }
}

fn function(op: Operator) -> Function {
    Function::Core(match op {
        Operator::Greater => return Function::Greater,
        Operator::GreaterEqual => return Function::GreaterEqual,
        Operator::Equal => Elementwise::Equal,
        Operator::NotEqual => Elementwise::NotEqual,
        Operator::Less => Elementwise::Less,
        Operator::LessEqual => Elementwise::LessEqual,
        Operator::Or => Elementwise::Or,
        Operator::Xor => Elementwise::Xor,
        Operator::And => Elementwise::And,
        Operator::ShiftLeft => Elementwise::ShiftLeft,
        Operator::ShiftRight => Elementwise::ShiftRight,
        Operator::Add => Elementwise::Add,
        Operator::Subtract => Elementwise::Subtract,
        Operator::Multiply => Elementwise::Multiply,
        Operator::Divide => Elementwise::Divide,
        Operator::FloorDivide => Elementwise::FloorDivide,
        Operator::Remainder => Elementwise::Remainder,
        Operator::Power => Elementwise::Pow,
        Operator::MatrixMultiply => unreachable!("it is not elementwise"),
    })
}
