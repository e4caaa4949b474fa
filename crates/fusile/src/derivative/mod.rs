//! Derivatives of functions of arrays.
//!
//! A function is [traced](traced) into a program, which is then recorded again: [beside its tangents](forward), or
//! [on a tape](tape) that is played backwards. Either way the result is ordinary array code. So it is fused like any
//! other, runs on any device, and can itself be differentiated, mapped or replayed.

mod arrays;
mod cotangent;
mod elementwise;
mod folds;
mod forward;
mod fourier;
mod indexing;
pub(crate) mod kernels;
mod loops;
mod matrices;
mod rules;
mod schedule;
mod site;
mod tape;
pub(crate) mod traced;
mod views;

pub use traced::checkpoint;

use crate::control::{arrays as from_values, values as to_values};
use crate::error::or_panic;
use crate::{Array, Error, Result, try_vmap};
use fusile_runtime::Lazy;
use fusile_runtime::trace::{Marker, Rule, mark};
use std::sync::Arc;
use traced::{Reverse, Traced, with_rule};

fallible! {
    /// The number that `function` gives at `primals`, and its gradient with respect to each.
    ///
    /// The function may write to arrays, and outside [`jit`](crate::jit) it may branch on comparisons. But reading an
    /// element that has a derivative is an error.
    ///
    /// ```
    /// use fusile::{Array, array, s, value_and_grad};
    ///
    /// let energy = |[mut u]: [Array; 1]| {
    ///     let mean = (u.slice(s![..-2]) + u.slice(s![2..])) / 2;
    ///     u.slice_mut(s![1..-1]).assign(mean);
    ///     u.square().sum(..)
    /// };
    /// let (value, [slopes]) = value_and_grad(energy, [&array![1.0, 9.0, 3.0]]);
    /// assert_eq!((value.item::<f64>(), slopes), (14.0, array![4.0, 0.0, 8.0]));
    /// ```
    fn value_and_grad / try_value_and_grad{N}(function: impl FnOnce([Array; N]) -> Array, primals: [&Array; N]) -> (Array, [Array; N]) =
        gradient(function, primals);

    /// That gradient alone.
    fn grad / try_grad{N}(function: impl FnOnce([Array; N]) -> Array, primals: [&Array; N]) -> [Array; N] =
        gradient(function, primals).map(|pair| pair.1);

    /// The results of `function` at `primals`, and how fast they change as those move along `tangents`.
    ///
    /// ```
    /// use fusile::{array, jvp};
    ///
    /// let ([cubes], [slopes]) = jvp(|[x]| [x.pow(3)], [&array![1.0, 2.0]], [&array![1.0, 0.5]]);
    /// assert_eq!((cubes, slopes), (array![1.0, 8.0], array![3.0, 6.0]));
    /// ```
    fn jvp / try_jvp{N, M}(function: impl FnOnce([Array; N]) -> [Array; M], primals: [&Array; N], tangents: [&Array; N]) -> ([Array; M], [Array; M]) =
        trace(function, primals).and_then(|x| x.push(&tangents.map(Array::value))).map(|(x, y)| (from_values(x), from_values(y)));

    /// The results of `function` at `primals`, and what takes their cotangents back to those.
    fn vjp / try_vjp{N, M}(function: impl FnOnce([Array; N]) -> [Array; M], primals: [&Array; N]) -> ([Array; M], Pullback<N, M>) =
        trace(function, primals).and_then(|x| x.reverse()).map(|(results, reverse)| (from_values(results), Pullback(reverse)));

    /// The derivative of each element of `function` with respect to each of `primal`, whose axes come last.
    ///
    /// ```
    /// use fusile::{array, hessian, jacobian};
    ///
    /// let x = array![2.0, 3.0];
    /// assert_eq!(jacobian(|x| x.cumulative_prod(0), &x), array![[1.0, 0.0], [3.0, 2.0]]);
    /// assert_eq!(hessian(|x| x.prod(..), &x), array![[0.0, 1.0], [1.0, 0.0]]);
    /// ```
    fn jacobian / try_jacobian(function: impl FnOnce(Array) -> Array, primal: &Array) -> Array = rows(function, primal);

    /// The Jacobian of that.
    fn hessian / try_hessian(function: impl FnOnce(Array) -> Array, primal: &Array) -> Array =
        columns(|x| rows(function, &x), primal);
}

/// The way back from a function's `M` results to its `N` primals: see [`vjp`].
#[derive(Clone)]
pub struct Pullback<const N: usize, const M: usize>(Reverse);

impl<const N: usize, const M: usize> Pullback<N, M> {
    fallible! {
        /// The cotangents of the primals, for these of the results.
        fn call / try_call(&self, cotangents: [&Array; M]) -> [Array; N] =
            self.0.clone().pull(&cotangents.map(Array::value)).map(from_values);
    }
}

fn trace<const N: usize, const M: usize>(
    function: impl FnOnce([Array; N]) -> [Array; M],
    primals: [&Array; N],
) -> Result<Traced> {
    Traced::at(primals.map(Array::value).into(), |all| {
        Ok([function(from_values(all)).map(|x| x.value()).into(), Vec::new()])
    })
}

fn gradient<const N: usize>(
    function: impl FnOnce([Array; N]) -> Array,
    primals: [&Array; N],
) -> Result<(Array, [Array; N])> {
    let ([value], Pullback(reverse)) = try_vjp(|all| [function(all)], primals)?;
    if value.ndim() > 0 || !value.dtype().is_float() {
        fail!(
            Type,
            "grad: the function must give one real number, not {}{:?}. Sum it, or use jacobian.",
            value.dtype(),
            value.shape()
        );
    }
    let slopes = reverse.pull(&[arrays::filled(1.0, value.type_()).value()])?;
    Ok((value, from_values(slopes)))
}

/// A stack with a 1 for each element of `like`, in its place.
fn basis(like: &Array) -> Result<Array> {
    Array::try_eye(like.len(), like.dtype())?
        .try_reshape(&[&[like.len()], like.shape()].concat()[..])
}

/// The Jacobian, in reverse mode.
fn rows(function: impl FnOnce(Array) -> Array, primal: &Array) -> Result<Array> {
    let ([value], pullback) = try_vjp(|[x]| [function(x)], [primal])?;
    let [rows] = try_vmap(|[unit]| pullback.call([&unit]), [&basis(&value)?])?;
    rows.try_reshape(&[value.shape(), primal.shape()].concat()[..])
}

/// The Jacobian, in forward mode.
fn columns(function: impl FnOnce(Array) -> Result<Array>, primal: &Array) -> Result<Array> {
    let traced = Traced::at::<Error>(vec![primal.value()], |all| {
        let [x] = from_values(all);
        Ok([vec![function(x)?.value()], Vec::new()])
    })?;
    let shape = [traced.results()?[0].shape(), primal.shape()].concat();
    let columns =
        crate::transform::map_any::<Error>(primal.len(), vec![basis(primal)?.value()], |unit| {
            traced.tangents(&unit)
        })?;
    Array::whole(columns[0].clone()).try_move_axes(0, -1)?.try_reshape(&shape[..])
}

/// `array` as a constant, to every derivative that is being taken. Its elements can be read.
pub fn stop_gradient(array: &Array) -> Array {
    Array::whole(mark(Marker::Proxy, vec![array.value()], 1).remove(0))
}

/// What `function` gives for `arguments`, with a derivative of its own. The `rule` takes the arguments, the results and
/// the cotangents of those, and gives the cotangents of the arguments. The function may read its arguments' elements.
///
/// ```
/// use fusile::{Array, custom_vjp, grad};
///
/// let outside = |[x]: [Array; 1]| [Array::scalar(x.item::<f64>().exp())];
/// let exp = |x| custom_vjp(outside, |_, [y], [cotangent]| [y * cotangent], [&x]);
/// let [slope] = grad(|[x]| { let [y] = exp(x); y }, [&Array::scalar(0.0)]);
/// assert_eq!(slope.item::<f64>(), 1.0);
/// ```
///
/// # Panics
///
/// When `try_custom_vjp` would return an error.
#[track_caller]
pub fn custom_vjp<const N: usize, const M: usize>(
    function: impl FnOnce([Array; N]) -> [Array; M],
    rule: impl Fn([Array; N], [Array; M], [Array; M]) -> [Array; N] + Send + Sync + 'static,
    arguments: [&Array; N],
) -> [Array; M] {
    let rule = move |arguments, results, cotangents| Ok(rule(arguments, results, cotangents));
    or_panic(try_custom_vjp(|arguments| Ok(function(arguments)), rule, arguments))
}

/// `custom_vjp`, for a function and a rule that can fail.
pub fn try_custom_vjp<const N: usize, const M: usize>(
    function: impl FnOnce([Array; N]) -> Result<[Array; M]>,
    rule: impl Fn([Array; N], [Array; M], [Array; M]) -> Result<[Array; N]> + Send + Sync + 'static,
    arguments: [&Array; N],
) -> Result<[Array; M]> {
    let rule: Rule = Arc::new(move |mut all| {
        let (cotangents, results) = (all.split_off(N + M), all.split_off(N));
        let pulled = rule(from_values(all), from_values(results), from_values(cotangents));
        pulled.map(to_values).map_err(|error| fusile_runtime::Error::Refused(error.to_string()))
    });
    let mut function = Some(function);
    let mut call =
        |all| function.take().expect("it is called once")(from_values(all)).map(to_values);
    at_every_level(&mut call, &rule, arguments.map(Array::value).into()).map(from_values)
}

fn at_every_level(
    function: &mut dyn FnMut(Vec<Lazy>) -> Result<Vec<Lazy>>,
    rule: &Rule,
    inputs: Vec<Lazy>,
) -> Result<Vec<Lazy>> {
    let forward = |inputs: Vec<Lazy>| {
        let outputs = at_every_level(function, rule, inputs.clone())?;
        Ok((outputs.clone(), [inputs, outputs].concat(), rule.clone()))
    };
    with_rule(&inputs, forward).unwrap_or_else(|| function(inputs))
}
