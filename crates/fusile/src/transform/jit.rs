//! Traces a function once for each signature, and replays it.

use crate::view::Lens;
use crate::{Array, Device, Explanation, Result};
use fusile_runtime::Lazy;
use fusile_runtime::trace::{Replay, Trace, is_tracing};
use std::sync::{Arc, Mutex, PoisonError};

/// How many signatures are kept.
const MOST_TRACES: usize = 32;

/// The lens of each argument, which includes its dtype and its shape, and its device.
type Signature = Vec<(Lens, Option<Device>)>;

/// A function of `N` arrays to `M` that is replayed: see [`jit`].
pub struct Jit<F, const N: usize, const M: usize> {
    function: F,
    /// The latest comes first.
    traces: Mutex<Vec<Arc<(Signature, Replay)>>>,
}

/// Makes `function` run as one compiled program.
///
/// It is called once for each signature of dtypes, shapes, views and devices, with placeholders. Later calls record
/// and plan nothing. So its results must depend only on its arguments, on what it has captured and on
/// [variables](crate::Variable), which fields are. It cannot read an element of a traced array. For a number that changes, pass an [`Array::scalar`].
///
/// ```
/// use fusile::{array, jit, s};
///
/// let smooth = jit(|[mut u]| {
///     for _ in 0..100 {
///         let mean = (u.slice(s![..-2]) + u.slice(s![2..])) / 2;
///         u.slice_mut(s![1..-1]).assign(mean);
///     }
///     [u]
/// });
/// let [line] = smooth.call([&array![0.0, 9.0, 2.0]]);
/// assert_eq!(line, array![0.0, 1.0, 2.0]);
/// ```
pub fn jit<F: Fn([Array; N]) -> [Array; M], const N: usize, const M: usize>(
    function: F,
) -> Jit<F, N, M> {
    Jit { function, traces: Mutex::default() }
}

impl<F: Fn([Array; N]) -> [Array; M], const N: usize, const M: usize> Jit<F, N, M> {
    fallible! {
        /// The function's results. An index out of range or a singular matrix is an error of this call's.
        fn call / try_call(&self, arguments: [&Array; N]) -> [Array; M] = self.replay(arguments);

        /// The plans with which it would run on `arguments`.
        fn explain / try_explain(&self, arguments: [&Array; N]) -> Explanation =
            self.traced(arguments).and_then(|x| Ok(x.1.explain(&mut arguments.map(|x| x.base.clone()).each_mut())?));
    }

    fn replay(&self, arguments: [&Array; N]) -> Result<[Array; M]> {
        if is_tracing() {
            return Ok((self.function)(arguments.map(Array::clone)));
        }
        let mut bases = arguments.map(|argument| argument.base.clone());
        let mut results = self.traced(arguments)?.1.run(&mut bases.each_mut())?.into_iter();
        Ok(std::array::from_fn(|_| Array::whole(results.next().expect("it has so many results"))))
    }

    fn traced(&self, arguments: [&Array; N]) -> Result<Arc<(Signature, Replay)>> {
        let traces = || self.traces.lock().unwrap_or_else(PoisonError::into_inner);
        let suits = |signature: &Signature| {
            signature
                .iter()
                .zip(arguments)
                .all(|((lens, device), x)| *lens == x.lens && Ok(*device) == x.base.device())
        };
        if let Some(known) = traces().iter().find(|x| suits(&x.0) && x.1.suits_its_variables(N)) {
            return Ok(known.clone());
        }
        let signature = arguments
            .iter()
            .map(|x| Ok((x.lens.clone(), x.base.device()?)))
            .collect::<Result<Signature>>()?;
        let mut trace = Trace::of_function();
        let placeholders = std::array::from_fn(|at| {
            let Array { base, lens } = arguments[at];
            Array {
                base: trace.parameter(base.dtype(), base.shape(), signature[at].1),
                lens: lens.clone(),
            }
        });
        let results: [Lazy; M] = (self.function)(placeholders).map(|result| result.value());
        let new = Arc::new((signature, Replay::new(trace.finish(&results), Vec::new())?));
        let mut traces = traces();
        traces.truncate(MOST_TRACES - 1);
        traces.insert(0, new.clone());
        Ok(new)
    }
}
