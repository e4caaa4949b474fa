//! Arithmetic, reductions and products.

use super::{Any, formed, lent, lent_if_small, wrap};
use crate::array::{Access, Array, Form, Slot, Value};
use crate::error::Result;
use crate::number::element;
use fusile::Number;
use fusile::internal::{
    self, AxisOrder, AxisSet, Elementwise, Function, Held, Known, Lazy, Plain, Reduced, Statistic,
    WINDOW_RANK, Window,
};

/// `function` of one operand, if NumPy would give it in row-major order.
#[inline(always)]
pub fn unary(function: Function, x: &Any) -> Option<Lazy> {
    let x = formed(x)?;
    // SAFETY: a plain case only computes.
    match unsafe { lent_if_small(x) } {
        Some(x) => function.at_once([Plain::Array(x)]),
        None => later(function, [Ok(x)]),
    }
}

/// The same of two.
#[inline(always)]
pub fn binary(function: Function, left: &Any, right: &Any) -> Option<Lazy> {
    let known;
    // SAFETY: a plain case only computes. Converting a scalar could run Python, so that comes first.
    let operands = unsafe {
        match (formed(left), formed(right)) {
            (Some(a), Some(b)) => match lent_if_small(a).and_then(|a| Some([a, lent_if_small(b)?]))
            {
                Some([a, b]) => return function.at_once([Plain::Array(a), Plain::Array(b)]),
                None => [Ok(a), Ok(b)],
            },
            (Some(a), None) => {
                known = element::known(right)?;
                match lent_if_small(a) {
                    Some(a) => return function.at_once([Plain::Array(a), Plain::Known(&known)]),
                    None => [Ok(a), Err(&known)],
                }
            }
            (None, Some(b)) => {
                known = element::known(left)?;
                match lent_if_small(b) {
                    Some(b) => return function.at_once([Plain::Known(&known), Plain::Array(b)]),
                    None => [Err(&known), Ok(b)],
                }
            }
            (None, None) => return None,
        }
    };
    later(function, operands)
}

/// `where(condition, x, y)`, likewise.
pub fn choose(operands: [&Any; 3]) -> Option<Lazy> {
    let (known, mut plain) = (operands.map(element::known), [Plain::NONE; 3]);
    for ((plain, known), operand) in plain.iter_mut().zip(&known).zip(operands) {
        // SAFETY: a plain case only computes.
        *plain = known
            .as_ref()
            .map(Plain::Known)
            .or_else(|| unsafe { lent(formed(operand)?) }.map(Plain::Array))?;
    }
    Function::Core(Elementwise::Where).at_once(plain)
}

/// Records `function` of arrays and scalars. That may evaluate, so the arrays are held and not lent.
#[inline(never)]
fn later<const N: usize>(
    function: Function,
    operands: [std::result::Result<&Form, &Known>; N],
) -> Option<Lazy> {
    let (mut bases, mut held) =
        ([const { None }; N], [Held::Known(&Known::Weak(Number::Bool(false))); N]);
    for ((held, base), operand) in held.iter_mut().zip(&mut bases).zip(operands) {
        *held = match operand {
            Ok(array) => {
                // SAFETY: the reference is not kept.
                let version = unsafe { array.slot.peek() }.filter(|base| base.is_settled())?;
                Held::Array(base.insert(version.clone()), array.window()?)
            }
            Err(known) => Held::Known(known),
        };
    }
    function.later(held)
}

/// `left @ right`.
#[inline]
pub fn matmul(left: &Any, right: &Any) -> Option<Reduced> {
    // SAFETY: a product only computes.
    unsafe { internal::matmul_at_once(lent(formed(left)?)?, lent(formed(right)?)?) }
}

/// The Euclidean norm of a real vector.
#[inline]
pub fn norm(x: &Any) -> Option<Reduced> {
    let Reduced::Scalar(squares) = matmul(x, x)? else { return None };
    let root = || Function::Core(Elementwise::Sqrt).of_known([Known::Strong(squares)]);
    squares.dtype().is_float().then(root)?.map(Reduced::Scalar)
}

/// `statistic` of `x`, over the axes that `choose` gives for its rank. It `keeps` those with extent 1, or not.
#[inline]
pub fn reduce<'py>(
    statistic: Statistic,
    x: &Any<'py>,
    keeps: bool,
    choose: impl FnOnce(usize) -> Option<AxisSet>,
) -> Option<Result<Value<'py>>> {
    let (py, x) = (x.py(), formed(x)?);
    let shape = x.window().filter(|window| window.keeps_order())?.shape();
    let axes =
        choose(shape.len()).filter(|&axes| !keeps || axes != AxisSet::leading(shape.len()))?;
    // SAFETY: a fold only computes.
    match statistic.at_once(unsafe { lent(x) }?, axes)? {
        Reduced::Array(result) if keeps => {
            let mut kept = [1; WINDOW_RANK];
            (0..shape.len())
                .filter(|&axis| !axes.contains(axis))
                .for_each(|axis| kept[axis] = shape[axis]);
            let window = Window::whole(result.shape())?.reshaped(&kept[..shape.len()])?;
            let (dtype, order) = (result.dtype(), AxisOrder::row_major(result.shape().len()));
            Some(Array::wrap_window(
                py,
                Slot::new(result, order),
                (&window, dtype),
                Access::Writable,
                true,
            ))
        }
        result => Some(wrap(py, result)),
    }
}
