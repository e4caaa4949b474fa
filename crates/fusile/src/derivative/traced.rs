//! A function that has been traced at a point, for any number of values and another language's errors.

use super::arrays::or_zeros;
use super::forward::push_program;
use super::schedule::Schedule;
use super::tape::Tape;
use crate::{Array, Error, Kind, Result};
use fusile_ir::{DType, Shape};
use fusile_runtime::Lazy;
use fusile_runtime::trace::{Closure, Level, Marker, Rule, Trace, Variable, mark, overrule};

/// A function and the point at which it is differentiated.
pub struct Traced {
    closure: Closure,
    level: Level,
    primals: Vec<Lazy>,
    /// How many results are differentiated. The others follow, and then the new values of the `variables`.
    outputs: usize,
    variables: Vec<Variable>,
}

/// What takes cotangents of a function's outputs back to its primals.
#[derive(Clone)]
pub struct Reverse {
    tape: Tape,
    /// An array like each, and so on its device.
    primals: Vec<Lazy>,
    outputs: Vec<(DType, Shape)>,
}

/// `given` as the tangent or the cotangent of an array of this type. An integer has none.
fn fit(name: &str, given: &Lazy, (dtype, shape): (DType, &[usize])) -> Result<Option<Array>> {
    if given.shape() != shape {
        fail!(Shape, "{name}: is given the shape {:?} for an array of {shape:?}", given.shape());
    }
    if given.dtype().is_complex() && !dtype.is_complex() {
        fail!(Type, "{name}: is given {} for an array of {dtype}", given.dtype());
    }
    Ok((dtype.kind() >= Kind::Float).then(|| Array::whole(given.clone()).astype(dtype)))
}

fn filled_in(tangent: Option<Array>, like: &Lazy) -> Lazy {
    or_zeros(tangent, (like.dtype(), like.shape())).value().beside(like)
}

impl Traced {
    /// Traces `function`, which gives its outputs and any other results.
    pub fn at<E: From<Error>>(
        primals: Vec<Lazy>,
        function: impl FnOnce(Vec<Lazy>) -> Result<[Vec<Lazy>; 2], E>,
    ) -> Result<Traced, E> {
        if let Some(exact) = primals.iter().find(|primal| primal.dtype().kind() < Kind::Float) {
            let why = format_args!(
                "cannot differentiate with respect to {}. Pass a float, or an array of them.",
                exact.dtype()
            );
            return Err(Error::new(crate::ErrorKind::Type, why).into());
        }
        let (trace, parameters) = Trace::of_derivative(&primals);
        let [outputs, others] = function(parameters)?;
        let (variables, values): (_, Vec<Lazy>) = trace.changed_variables().into_iter().unzip();
        let (level, count) = (trace.level(), outputs.len());
        let closure = trace.finish(&[outputs, others, values].concat());
        Ok(Traced { closure, level, primals, outputs: count, variables })
    }

    /// Sets the variables as the function did, and leaves its other `results`.
    fn settle(&self, mut results: Vec<Lazy>) -> Result<Vec<Lazy>> {
        let values = results.split_off(results.len() - self.variables.len());
        self.variables
            .iter()
            .zip(values)
            .try_for_each(|(variable, new)| variable.update(|value| *value = new))?;
        Ok(results)
    }

    /// All its results.
    pub fn results(&self) -> Result<Vec<Lazy>> {
        self.settle(self.closure.call(self.primals.clone())?)
    }

    fn duals(&self, tangents: &[Lazy]) -> Result<(Vec<Lazy>, Vec<Lazy>)> {
        let dual = |(x, tangent): (&Lazy, _)| {
            Ok((x.clone(), fit("jvp", tangent, (x.dtype(), x.shape()))?))
        };
        let constants = self.closure.captured.iter().map(|value| Ok((value.clone(), None)));
        let arguments =
            self.primals.iter().zip(tangents).map(dual).chain(constants).collect::<Result<_>>()?;
        let duals = push_program(&self.closure.program, self.level, arguments)?;
        let tangents =
            duals[..self.outputs].iter().map(|(value, x)| filled_in(x.clone(), value)).collect();
        Ok((duals.into_iter().map(|dual| dual.0).collect(), tangents))
    }

    /// All its results, and the tangents of its outputs for these `tangents` of the primals.
    pub fn push(&self, tangents: &[Lazy]) -> Result<(Vec<Lazy>, Vec<Lazy>)> {
        let (results, tangents) = self.duals(tangents)?;
        Ok((self.settle(results)?, tangents))
    }

    /// Those tangents alone. It sets no variable, and so can be mapped.
    pub fn tangents(&self, tangents: &[Lazy]) -> Result<Vec<Lazy>> {
        Ok(self.duals(tangents)?.1)
    }

    /// All its results, and the way back from its outputs.
    pub fn reverse(&self) -> Result<(Vec<Lazy>, Reverse)> {
        let Closure { program, captured, .. } = &self.closure;
        let is_active = (0..program.parameters).map(|number| number < self.primals.len()).collect();
        let schedule = Schedule::of(program, is_active, 0..self.outputs, self.level, true).into();
        let (tape, results) = Tape::record(
            program,
            &schedule,
            self.primals.iter().chain(captured).cloned().map(Some).collect(),
        )?;
        let results: Vec<Lazy> =
            results.into_iter().map(|x| x.expect("the first pass gives them all")).collect();
        let outputs =
            results[..self.outputs].iter().map(|x| (x.dtype(), x.shape().into())).collect();
        Ok((self.settle(results)?, Reverse { tape, primals: self.primals.clone(), outputs }))
    }
}

impl Reverse {
    /// The cotangents of the primals, for these `cotangents` of the outputs.
    ///
    /// Where ranks share the work, each has a copy of every primal and output. So one copy of the outputs counts,
    /// and a primal's cotangent is the sum of its copies'.
    pub fn pull(self, cotangents: &[Lazy]) -> Result<Vec<Lazy>> {
        let fitted = cotangents
            .iter()
            .zip(&self.outputs)
            .map(|(x, (dtype, shape))| fit("vjp", x, (*dtype, shape)));
        let (mut seeds, ranks) = (fitted.collect::<Result<Vec<_>>>()?, self.tape.ranks()?);
        if ranks.as_ref().is_some_and(|ranks| ranks.rank() > 0) {
            seeds.fill(None);
        }
        let total = |(cotangent, primal)| {
            let own = filled_in(cotangent, primal);
            ranks
                .as_ref()
                .map_or(Ok(own.clone()), |ranks| Ok(ranks.sum(&Array::whole(own))?.value()))
        };
        self.tape.pull(seeds, Vec::new())?.into_iter().zip(&self.primals).map(total).collect()
    }
}

/// The outputs of a function that has its own rule, unless no derivative is being taken of `inputs`. It is `forward`
/// that gives them, with its residuals and that rule.
pub fn with_rule<E>(
    inputs: &[Lazy],
    forward: impl FnOnce(Vec<Lazy>) -> Result<(Vec<Lazy>, Vec<Lazy>, Rule), E>,
) -> Option<Result<Vec<Lazy>, E>> {
    inputs.iter().any(Lazy::is_traced).then_some(())?;
    overrule(|level| {
        let detach = |x: &Lazy| mark(Marker::Detach(level), vec![x.clone()], 1).remove(0);
        let (outputs, residuals, rule) = forward(inputs.iter().map(detach).collect())?;
        let (count, marker) = (outputs.len(), Marker::Custom { level, inputs: inputs.len(), rule });
        Ok(mark(marker, [&outputs, inputs, &residuals].concat(), count))
    })
}

/// What `work` gives. Reverse mode does that again on its way back, and so stores nothing from within it.
///
/// ```
/// use fusile::{array, checkpoint, grad};
///
/// let [slope] = grad(|[x]| (0..3).fold(x, |x, _| checkpoint(|| &x * &x)).sum(..), [&array![1.0]]);
/// assert_eq!(slope, array![8.0]);
/// ```
pub fn checkpoint<T>(work: impl FnOnce() -> T) -> T {
    let boundary = |opens| drop(mark(Marker::Checkpoint { opens }, Vec::new(), 0));
    boundary(true);
    let result = work();
    boundary(false);
    result
}

/// `value`, with the derivatives of the `proxy` that has its type. That is recorded only in a trace.
pub fn with_derivative_of(value: Lazy, proxy: impl FnOnce() -> Lazy) -> Lazy {
    if value.is_traced() { mark(Marker::Proxy, vec![value, proxy()], 1).remove(0) } else { value }
}
