//! The native side of `fusile.kernel`: a [tracer](trace), and the launch of what it recorded.

mod trace;

use crate::array::{Array, Contents, Guard, Writing};
use crate::error::Result;
use crate::import::Input;
use fusile::DType;
use fusile::internal::{self, Lazy, Lens, Scalar, embedding::unlocked};
use fusile::kernel::{Argument, Kernel};
use pyo3::prelude::*;

/// A kernel, for arguments of one signature.
#[pyclass(frozen, name = "_Kernel", module = "fusile")]
struct Traced {
    kernel: Kernel,
    is_written: Vec<bool>,
}

/// An argument, in a form that needs no interpreter.
enum Detached<'a> {
    Given(Argument<'static>),
    Written(&'a Array),
    /// A copy to write to, since another argument that is written has the same base.
    Staged(&'a Array, Lazy),
}

#[pymethods]
impl Traced {
    /// Whether it stores to each parameter.
    #[getter]
    fn written(&self) -> Vec<bool> {
        self.is_written.clone()
    }

    fn run(&self, arguments: Vec<Input>) -> Result<()> {
        let mut detached = self.detach(&arguments)?;
        launch(&mut detached, |arguments| self.kernel.try_run(arguments))?;
        detached.into_iter().try_for_each(|argument| match argument {
            Detached::Staged(array, copy) => array.store(&array.lens, copy),
            Detached::Written(array) => Ok(array.slot.announce_change()?),
            Detached::Given(_) => Ok(()),
        })
    }

    fn explain(&self, arguments: Vec<Input>) -> Result<(String, usize, String)> {
        let mut detached = self.detach(&arguments)?;
        let plan = launch(&mut detached, |arguments| self.kernel.try_explain(arguments))?;
        Ok((plan.to_string(), plan.kernels(), format!("{plan:#}")))
    }
}

impl Traced {
    fn detach<'a>(&self, arguments: &'a [Input]) -> Result<Vec<Detached<'a>>> {
        let written =
            |at: usize| arguments[at].array().filter(|_| self.is_written.get(at) == Some(&true));
        let writes_shared =
            (0..arguments.len()).filter_map(written).any(|array| array.slot.enter().is_shared());
        let detach = |at: usize| {
            let Some(array) = written(at) else {
                return Ok(Detached::Given(match &arguments[at] {
                    // The kernel's checks could not see that two slots share memory.
                    Input::Array(array) if writes_shared => array.get().isolated()?.into(),
                    Input::Array(array) => array.get().value().into(),
                    Input::Weak(number) => (*number).into(),
                }));
            };
            array.check_writable()?;
            let others = (0..arguments.len()).filter(|&other| other != at).filter_map(written);
            let mut siblings = others.filter(|other| other.slot == array.slot).peekable();
            if siblings.peek().is_none() {
                return Ok(Detached::Written(array));
            }
            for sibling in siblings {
                let (ours, theirs) = (&array.lens, &sibling.lens);
                if unlocked(|| overlap(ours, theirs))? {
                    raise!(PyValueError, "two arguments that the kernel stores to share elements");
                }
            }
            Ok(Detached::Staged(array, array.lens.read(&array.base())))
        };
        (0..arguments.len()).map(detach).collect()
    }
}

/// Whether two views of one base show a common element.
fn overlap(a: &Lens, b: &Lens) -> fusile::Result<bool> {
    let mut marks =
        internal::disassemble(fusile::Array::zeros(a.view().base_shape(), DType::Bool).copy()).0;
    marks.assign(a.view(), &Lazy::scalar(Scalar::from_i64(DType::Bool, 1)));
    let seen = marks.view(b.view());
    internal::assemble(seen.clone(), Lens::whole(&seen)).any(..).try_item()
}

/// Calls `run` with the arguments, while the slots that it may write are locked and other threads run.
fn launch<T: Send>(
    detached: &mut [Detached],
    run: impl FnOnce(Vec<Argument>) -> fusile::Result<T> + Send,
) -> fusile::Result<T> {
    let written = |(at, argument): (usize, &Detached<'_>)| match argument {
        Detached::Written(array) => Some((&raw const *array.slot, at)),
        _ => None,
    };
    let mut order: Vec<_> = detached.iter().enumerate().filter_map(written).collect();
    // Every thread locks in the same order, so none can wait for another in a circle.
    order.sort_unstable();
    let _writing = Writing::begin();
    // Each with whether its write lands at once.
    let mut guards: Vec<Option<(Guard<Contents>, bool)>> = detached.iter().map(|_| None).collect();
    let begun = order.into_iter().try_for_each(|(_, at)| {
        let Detached::Written(array) = detached[at] else { unreachable!("it is written") };
        let mut contents = array.slot.enter();
        let lands_at_once = contents.begin_write(0)?;
        guards[at] = Some((contents, lands_at_once));
        Ok(())
    });
    let arguments = detached.iter_mut().zip(&mut guards).map(|(argument, guard)| match argument {
        Detached::Given(given) => std::mem::replace(given, false.into()),
        Detached::Written(array) => internal::writable_argument(
            guard.as_mut().expect("it is locked").0.version(),
            array.lens.clone(),
        ),
        Detached::Staged(_, copy) => {
            let lens = Lens::whole(copy);
            internal::writable_argument(copy, lens)
        }
    });
    let result =
        begun.map(|()| arguments.collect()).and_then(|arguments| unlocked(|| run(arguments)));
    let end = |result: fusile::Result<T>,
               (contents, lands_at_once): &mut (Guard<Contents>, bool)| {
        contents.end_write(*lands_at_once, Ok(())).and(result)
    };
    guards.iter_mut().flatten().fold(result, end)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Traced>()?;
    module.add_class::<trace::Local>()?;
    module.add_class::<trace::Tracer>()
}
