//! Loops and branches that depend on data, or that are too long to unroll.
//!
//! A body is called once, with placeholders, and must give arrays of the dtypes and shapes that it carries. In a
//! [traced](crate::jit) function the loop becomes part of the program, and elsewhere it runs at once.
//!
//! ```
//! use fusile::{Array, array, control};
//!
//! let two = Array::scalar(2.0);
//! let [root] = control::while_loop(|[x]| (x * x - &two).abs().greater(1e-12), |[x]| [(&x + &two / &x) / 2], [two.clone()]);
//! assert!((root.item::<f64>() - 2f64.sqrt()).abs() < 1e-12);
//!
//! let ([total], [before]) = control::scan(|[sum], [x]| ([&sum + x], [sum]), [Array::scalar(0)], [&array![1, 2, 3]]);
//! assert_eq!((total.item::<i32>(), before), (6, array![0, 1, 3]));
//! ```

use crate::error::or_panic;
use crate::indexing::write::scatter;
use crate::{Array, DType, Result};
use fusile_ir::{Pick, Scalar, Shape};
use fusile_runtime::Lazy;
use fusile_runtime::trace::{self, Closure, Trace, branch, repeat};
use std::ops::Range;

/// What is `carried`, after `body` has replaced it for as long as `goes_on` gives true.
///
/// # Panics
///
/// When `try_while_loop` would return an error. So do the other loops, and [`cond`].
#[track_caller]
pub fn while_loop<const N: usize>(
    goes_on: impl Fn(&[Array; N]) -> Array,
    body: impl FnOnce([Array; N]) -> [Array; N],
    carried: [Array; N],
) -> [Array; N] {
    or_panic(try_while_loop(|all| Ok(goes_on(all)), |all| Ok(body(all)), carried))
}

/// `while_loop`, returning its own errors and its functions'.
pub fn try_while_loop<const N: usize>(
    goes_on: impl Fn(&[Array; N]) -> Result<Array>,
    body: impl FnOnce([Array; N]) -> Result<[Array; N]>,
    carried: [Array; N],
) -> Result<[Array; N]> {
    let goes_on = |all: &[Lazy]| goes_on(&arrays(all.to_vec()));
    let body = |all| body(arrays(all)).map(values);
    loop_while(("while_loop", None), goes_on, body, values(carried)).map(arrays)
}

/// What is `carried`, after `body` has replaced it for each number of `range`, which it gets as an `Int64`.
#[track_caller]
pub fn fori_loop<const N: usize>(
    range: Range<i64>,
    body: impl FnOnce(Array, [Array; N]) -> [Array; N],
    carried: [Array; N],
) -> [Array; N] {
    or_panic(try_fori_loop(range, |index, all| Ok(body(index, all)), carried))
}

/// `fori_loop`, returning its own errors and its body's.
pub fn try_fori_loop<const N: usize>(
    range: Range<i64>,
    body: impl FnOnce(Array, [Array; N]) -> Result<[Array; N]>,
    carried: [Array; N],
) -> Result<[Array; N]> {
    let body = |index, all| body(Array::whole(index), arrays(all)).map(values);
    let ends = [range.start, range.end].map(Array::scalar);
    loop_over("fori_loop", ends, body, values(carried)).map(arrays)
}

/// Has `body` replace what is `carried` for each member of the `stacks`, which lie along their first axes. Returns
/// the last of that, and stacks of the body's other results.
#[track_caller]
pub fn scan<const N: usize, const K: usize, const M: usize>(
    body: impl FnOnce([Array; N], [Array; K]) -> ([Array; N], [Array; M]),
    carried: [Array; N],
    stacks: [&Array; K],
) -> ([Array; N], [Array; M]) {
    or_panic(try_scan(|all, members| Ok(body(all, members)), carried, stacks))
}

/// `scan`, returning its own errors and its body's.
pub fn try_scan<const N: usize, const K: usize, const M: usize>(
    body: impl FnOnce([Array; N], [Array; K]) -> Result<([Array; N], [Array; M])>,
    carried: [Array; N],
    stacks: [&Array; K],
) -> Result<([Array; N], [Array; M])> {
    let body = |all, members| {
        body(arrays(all), arrays(members)).map(|(next, others)| [values(next), values(others)])
    };
    loop_along((None, false), body, values(carried), &stacks.map(Array::value))
        .map(|[last, all]| (arrays(last), arrays(all)))
}

/// The results of `if_true` or of `if_false`, as the one element of `condition` says. Only that one is run.
#[track_caller]
pub fn cond<const N: usize>(
    condition: &Array,
    if_true: impl FnOnce() -> [Array; N],
    if_false: impl FnOnce() -> [Array; N],
) -> [Array; N] {
    or_panic(try_cond(condition, || Ok(if_true()), || Ok(if_false())))
}

/// `cond`, returning its own errors and its branches'.
pub fn try_cond<const N: usize>(
    condition: &Array,
    if_true: impl FnOnce() -> Result<[Array; N]>,
    if_false: impl FnOnce() -> Result<[Array; N]>,
) -> Result<[Array; N]> {
    choose(condition, || if_true().map(values), || if_false().map(values)).map(arrays)
}

/// Fails with what `complain` says of the `evidence`, unless `condition` holds. Each has one element. In a traced
/// function it is each replay that fails, before any later work.
///
/// ```
/// use fusile::{Array, control};
///
/// let step = Array::scalar(-1.0);
/// let error = control::require(&step.greater(0), [&step], |[step]| format!("a step cannot be {step}"));
/// assert_eq!(error.unwrap_err().to_string(), "a step cannot be -1");
/// ```
pub fn require<const N: usize>(
    condition: &Array,
    evidence: [&Array; N],
    complain: impl Fn([f64; N]) -> String + Send + Sync + 'static,
) -> Result<()> {
    let number = |x: &&Array| Ok(crate::stop_gradient(x).try_reshape([0; 0])?.value());
    let evidence = evidence.iter().map(number).collect::<Result<Vec<_>>>()?;
    Ok(trace::require(&flag("require", condition)?, &evidence, move |numbers| {
        trace::Error::Refused(complain(std::array::from_fn(|at| numbers[at].re())))
    })?)
}

pub(crate) fn values<const N: usize>(arrays: [Array; N]) -> Vec<Lazy> {
    arrays.map(|x| x.value()).into()
}

pub(crate) fn arrays<const N: usize>(values: Vec<Lazy>) -> [Array; N] {
    let mut values = values.into_iter();
    std::array::from_fn(|_| Array::whole(values.next().expect("there are so many")))
}

/// The truth of `condition`, which has one element.
fn flag(name: &str, condition: &Array) -> Result<Lazy> {
    if condition.len() != 1 {
        fail!(
            Shape,
            "{name}: a condition is one truth value, not an array of shape {:?}",
            condition.shape()
        );
    }
    Ok(condition.try_reshape([0; 0])?.astype(DType::Bool).value())
}

/// Refuses values that have other types than their `models`, which `name` calls `those`.
fn require_alike(name: &str, values: &[Lazy], models: &[Lazy], those: &str) -> Result<()> {
    let types = |all: &[Lazy]| {
        all.iter().map(|x| format!("{}{:?}", x.dtype(), x.shape())).collect::<Vec<_>>().join(", ")
    };
    if types(values) != types(models) {
        fail!(
            Type,
            "{name}: gives ({}), but {those} ({}). Cast or broadcast to make them alike.",
            types(values),
            types(models)
        );
    }
    Ok(())
}

/// [`while_loop`], for any number of values and another language's errors. The caller may know its `rounds`.
#[doc(hidden)]
pub fn loop_while<E: From<crate::Error> + From<trace::Error>>(
    (name, rounds): (&str, Option<usize>),
    goes_on: impl Fn(&[Lazy]) -> Result<Array, E>,
    body: impl FnOnce(Vec<Lazy>) -> Result<Vec<Lazy>, E>,
    carried: Vec<Lazy>,
) -> Result<Vec<Lazy>, E> {
    repeat(&flag(name, &goes_on(&carried)?)?, carried, rounds, |old| {
        let next = body(old.clone())?;
        require_alike(name, &next, &old, "it was given")?;
        Ok([vec![flag(name, &goes_on(&next)?)?], next].concat())
    })
}

/// [`fori_loop`] likewise, between any two integers.
#[doc(hidden)]
pub fn loop_over<E: From<crate::Error> + From<trace::Error>>(
    name: &str,
    [start, end]: [Array; 2],
    body: impl FnOnce(Lazy, Vec<Lazy>) -> Result<Vec<Lazy>, E>,
    mut carried: Vec<Lazy>,
) -> Result<Vec<Lazy>, E> {
    let known = |end: &Array| end.base.known_scalar().and_then(Scalar::integer).map(|x| x as i64);
    let ends = known(&start).zip(known(&end));
    let rounds = ends.map(|(start, end)| end.saturating_sub(start).max(0) as usize);
    let bounds = ends.filter(|(start, end)| start < end);
    let count = |index: &Lazy| Array::whole(index.clone());
    let body = |mut all: Vec<Lazy>| {
        let index = all.pop().expect("the index is last");
        // An array that it indexes then needs no check.
        bounds.into_iter().for_each(|(start, end)| index.set_bounds([start, end - 1]));
        let mut next = body(index.clone(), all.clone())?;
        require_alike(name, &next, &all, "it was given")?;
        next.push(count(&index).try_add(1)?.value());
        Ok::<_, E>(next)
    };
    carried.push(start.astype(DType::Int64).value());
    let mut last = loop_while(
        (name, rounds),
        |all| Ok::<_, E>(count(&all[all.len() - 1]).try_less(&end)?),
        body,
        carried,
    )?;
    last.pop();
    Ok(last)
}

/// [`scan`] likewise, which may be told its `length`, and to go backwards.
#[doc(hidden)]
pub fn loop_along<E: From<crate::Error>>(
    (length, is_reversed): (Option<usize>, bool),
    body: impl FnOnce(Vec<Lazy>, Vec<Lazy>) -> Result<[Vec<Lazy>; 2], E>,
    carried: Vec<Lazy>,
    stacks: &[Lazy],
) -> Result<[Vec<Lazy>; 2], E> {
    let length = common_length(length, stacks)?;
    // What the loop must carry is known only once the body has been traced.
    let mut trace = Trace::begin();
    let placeholders = carried.iter().map(|value| trace.parameter_like(value)).collect();
    let member = |x: &Lazy| Ok(trace.parameter(x.dtype(), &x.shape()[1..], x.device()?));
    let members = stacks.iter().map(member).collect::<Result<_>>()?;
    let [next, others] = body(placeholders, members)?;
    require_alike("scan", &next, &carried, "it was given")?;
    let (step, count) = (trace.finish(&[&next[..], &others].concat()), carried.len());

    let blank = |x: &Lazy| {
        let shape: Shape = [length].iter().chain(x.shape()).copied().collect();
        Array::splat(Scalar::from_i64(x.dtype(), 0), &shape).base.beside(x)
    };
    let round = |index: Lazy, mut all: Vec<Lazy>| -> Result<Vec<Lazy>> {
        let at = if is_reversed {
            Array::scalar(length as i64 - 1).try_sub(Array::whole(index))?.value()
        } else {
            index
        };
        let filled = all.split_off(count);
        all.extend(stacks.iter().map(|stack| row(stack, &at)));
        let mut next = step.call(all)?;
        let rows = next.split_off(count);
        next.extend(filled.iter().zip(rows).map(|(stack, row)| with_row(stack, &at, &row)));
        Ok(next)
    };
    let mut all: Vec<Lazy> = carried.into_iter().chain(others.iter().map(blank)).collect();
    if length > 0 {
        all = loop_over("scan", [0, length as i64].map(Array::scalar), round, all)?;
    }
    let filled = all.split_off(count);
    Ok([all, filled])
}

fn common_length(length: Option<usize>, stacks: &[Lazy]) -> Result<usize> {
    let lengths: Vec<_> =
        stacks.iter().map(|x| x.shape().first().copied()).chain(length.map(Some)).collect();
    match lengths[..] {
        [first @ Some(length), ..] if lengths.iter().all(|&other| other == first) => Ok(length),
        _ => fail!(
            Shape,
            "scan: needs one length, from the first axes of {:?} or given",
            stacks.iter().map(Lazy::shape).collect::<Vec<_>>()
        ),
    }
}

/// The member of `stack` whose number is `at`.
pub(crate) fn row(stack: &Lazy, at: &Lazy) -> Lazy {
    let picks: Vec<Pick> = [Pick::Indexed]
        .into_iter()
        .chain((1..stack.shape().len()).map(|x| Pick::Along(x as u8 - 1)))
        .collect();
    stack.gather(&picks, &[at], &stack.shape()[1..])
}

pub(crate) fn with_row(stack: &Lazy, at: &Lazy, row: &Lazy) -> Lazy {
    if row.shape().contains(&0) {
        stack.clone()
    } else {
        scatter(stack, 1, &Array::whole(at.clone()), row, None)
    }
}

/// [`cond`] likewise.
#[doc(hidden)]
pub fn choose<E: From<crate::Error>>(
    condition: &Array,
    if_true: impl FnOnce() -> Result<Vec<Lazy>, E>,
    if_false: impl FnOnce() -> Result<Vec<Lazy>, E>,
) -> Result<Vec<Lazy>, E> {
    fn traced<E>(branch: impl FnOnce() -> Result<Vec<Lazy>, E>) -> Result<(Closure, Vec<Lazy>), E> {
        let (trace, results) = (Trace::begin(), branch()?);
        Ok((trace.finish(&results), results))
    }
    let condition = flag("cond", condition)?;
    if !condition.is_traced() {
        return if Array::whole(condition).try_item()? { if_true() } else { if_false() };
    }
    let (first, second) = (traced(if_true)?, traced(if_false)?);
    require_alike("cond", &first.1, &second.1, "its other branch gives")?;
    Ok(branch(&condition, [&first.0, &second.0]).map_err(crate::Error::from)?)
}
