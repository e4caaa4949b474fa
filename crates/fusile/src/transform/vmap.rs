//! Maps a function over an axis, with no loop.

use super::control::arrays;
use crate::{Array, Result};
use fusile_runtime::Lazy;
use fusile_runtime::trace::{Batched, Trace};

fallible! {
    /// The results of `function` for each member of the `stacks`, which lie along their first axes, and are stacked
    /// likewise. The function is called once, with placeholders. What it captures is the same for all members.
    ///
    /// ```
    /// use fusile::{array, vmap};
    ///
    /// let weights = array![1.0, 10.0];
    /// let [dots] = vmap(|[row]| [row.sort(0).matmul(&weights)], [&array![[1.0, 2.0], [4.0, 3.0]]]);
    /// assert_eq!(dots, array![21.0, 43.0]);
    /// ```
    fn vmap / try_vmap{N, M}(function: impl FnOnce([Array; N]) -> [Array; M], stacks: [&Array; N]) -> [Array; M] =
        map(function, stacks);
}

fn map<const N: usize, const M: usize>(
    function: impl FnOnce([Array; N]) -> [Array; M],
    stacks: [&Array; N],
) -> Result<[Array; M]> {
    let counts = stacks.map(|stack| stack.shape().first().copied());
    let Some(count) = counts.first().copied().flatten().filter(|&count| counts == [Some(count); N])
    else {
        fail!(
            Shape,
            "vmap: the shapes {:?} must have a first axis of one extent",
            stacks.map(Array::shape)
        );
    };
    let member = |all| Ok(function(arrays(all)).map(|result| result.value()).into());
    map_any::<crate::Error>(count, stacks.map(Array::value).into(), member).map(arrays)
}

/// [`vmap`], for any number of stacks of `count` members, and another language's errors.
pub fn map_any<E: From<crate::Error>>(
    count: usize,
    stacks: Vec<Lazy>,
    function: impl FnOnce(Vec<Lazy>) -> Result<Vec<Lazy>, E>,
) -> Result<Vec<Lazy>, E> {
    let mut trace = Trace::begin();
    let member = |x: &Lazy| Ok(trace.parameter(x.dtype(), &x.shape()[1..], x.device()?));
    let results = function(stacks.iter().map(member).collect::<Result<_>>()?)?;
    let stacks = stacks.into_iter().map(Batched::Stacked).collect();
    Ok(trace.finish(&results).map(count, stacks).map_err(crate::Error::from)?)
}
