//! Kernels that you write, for what array operations cannot say.
//!
//! A kernel is a parallel loop. It is vectorised across one of its axes, and split among threads by
//! the same cost model as array code.
//!
//! ```
//! use fusile::kernel::Kernel;
//! use fusile::{Array, DType, arguments, array};
//!
//! let collatz = Kernel::new("collatz", |k| {
//!     let (steps, start) = (k.array("steps", DType::Int32, 1), k.array("start", DType::Int64, 1));
//!     let [i] = k.parallel([steps.extent(0)]);
//!     let (n, count) = (k.local(start.load(&i)), k.local(0));
//!     k.while_(
//!         || n.get().greater(1),
//!         || {
//!             k.if_else(n.get() & 1, || n.set(3 * n.get() + 1), || n.set(n.get() >> 1));
//!             count.set(count.get() + 1);
//!         },
//!     );
//!     steps.store(&i, count.get());
//! });
//!
//! let mut steps = Array::zeros(3, DType::Int32);
//! collatz.run(arguments![&mut steps, &array![1i64, 6, 27]]);
//! assert_eq!(steps, array![0, 8, 111]);
//! ```

mod body;
pub(crate) mod trace;

pub use body::{Body, Indices, Local, Parameter};
pub use fusile_ir::program::Combine;

use crate::derivative::kernels::run_differentiably;
use crate::error::or_panic;
use crate::view::{Lens, Part};
use crate::{Array, Explanation, Number, Result, ViewMut};
use fusile_ir::View;
use fusile_ir::program::Program;
use fusile_runtime::trace::is_differentiating;
use fusile_runtime::{Lazy, UserKernel, UserOperand};
use std::sync::Arc;

/// A parallel loop, which is compiled when it is first run. Clones share their code.
#[derive(Clone)]
pub struct Kernel(Arc<UserKernel>);

/// What a launch gives one parameter. [`arguments!`](crate::arguments) makes a list of them.
///
/// An array that the kernel stores to takes a `&mut Array` or a [`ViewMut`]. A scalar takes a number,
/// or an array with no axes.
pub struct Argument<'a>(pub(crate) Passed<'a>);

pub(crate) enum Passed<'a> {
    Number(Number),
    Read(Array),
    Written(&'a mut Lazy, Lens),
}

/// The arguments of a [`Kernel`](crate::kernel::Kernel), in the order of its parameters.
#[macro_export]
macro_rules! arguments {
    ($($argument:expr),* $(,)?) => {
        [$($crate::kernel::Argument::from($argument)),*]
    };
}

impl<T: Copy + Into<Number>> From<T> for Argument<'_> {
    fn from(number: T) -> Self {
        Argument(Passed::Number(number.into()))
    }
}

impl From<Array> for Argument<'_> {
    fn from(array: Array) -> Self {
        Argument(Passed::Read(array))
    }
}

impl From<&Array> for Argument<'_> {
    fn from(array: &Array) -> Self {
        array.clone().into()
    }
}

impl<'a> From<ViewMut<'a>> for Argument<'a> {
    fn from(view: ViewMut<'a>) -> Self {
        Argument(Passed::Written(view.base, view.lens))
    }
}

impl<'a> From<&'a mut Array> for Argument<'a> {
    fn from(array: &'a mut Array) -> Self {
        array.view_mut().into()
    }
}

/// An argument that suits its parameter.
enum Bound<'a> {
    Scalar(fusile_ir::Scalar),
    Input(Lazy, View),
    Output(&'a mut Lazy, View),
    /// A conjugate or a part of a complex array, which is written to a copy and then assigned.
    Staged {
        copy: Lazy,
        whole: View,
        base: &'a mut Lazy,
        lens: Lens,
    },
}

impl Bound<'_> {
    fn operand(&mut self) -> UserOperand<'_> {
        match self {
            Bound::Scalar(value) => UserOperand::Scalar(*value),
            Bound::Input(base, view) => UserOperand::Input(base.clone(), view),
            Bound::Output(base, view) => UserOperand::Output(base, view),
            Bound::Staged { copy, whole, .. } => UserOperand::Output(copy, whole),
        }
    }
}

impl Kernel {
    /// Records the kernel that `write` describes. The `name` appears in errors and profiles.
    ///
    /// # Panics
    /// On a mistake in the body.
    #[track_caller]
    pub fn new(name: &str, write: impl FnOnce(&Body)) -> Kernel {
        let body = Body(trace::Tracer::new(name).into());
        write(&body);
        Kernel::of(or_panic(body.0.into_inner().finish()))
    }

    pub(crate) fn of(program: Program) -> Kernel {
        Kernel(Arc::new(UserKernel::new(program)))
    }

    pub(crate) fn program(&self) -> &Program {
        self.0.program()
    }

    fallible! {
        /// Computes the arguments, and runs the loop. After an error, such as an index out of range,
        /// every array is as it was.
        fn run / try_run['a](&self, arguments: impl IntoIterator<Item = Argument<'a>>) -> () = self.launch(arguments);
        /// How it would be run: its checks, its cost and its split. Nothing is written.
        fn explain / try_explain['a](&self, arguments: impl IntoIterator<Item = Argument<'a>>) -> Explanation =
            self.bind(arguments).and_then(|mut bound| Ok(self.0.explain(&operands(&mut bound))?));
    }

    fn launch<'a>(&self, arguments: impl IntoIterator<Item = Argument<'a>>) -> Result<()> {
        let mut bound = self.bind(arguments)?;
        let (all, run) =
            (&mut operands(&mut bound), |all: &mut [UserOperand]| Ok(self.0.run(all)?));
        let is_traced = |x: &UserOperand| x.array().is_some_and(|(base, _)| base.is_traced());
        if all.iter().any(is_traced) && is_differentiating() {
            run_differentiably(self.program(), all, run)
        } else {
            run(all)
        }?;
        bound.into_iter().try_for_each(|argument| match argument {
            Bound::Staged { copy, base, lens, .. } => crate::view::write::store(base, &lens, copy),
            _ => Ok(()),
        })
    }

    fn bind<'a>(
        &self,
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) -> Result<Vec<Bound<'a>>> {
        let Program { name, parameters, .. } = self.program();
        let arguments: Vec<Argument> = arguments.into_iter().collect();
        if arguments.len() != parameters.len() {
            fail!(Type, "{name}: takes {} arguments, not {}", parameters.len(), arguments.len());
        }
        arguments
            .into_iter()
            .enumerate()
            .map(|(at, argument)| self.bind_one(at, argument.0))
            .collect()
    }

    fn bind_one<'a>(&self, at: usize, passed: Passed<'a>) -> Result<Bound<'a>> {
        let (kernel, parameter) = (&self.program().name, &self.program().parameters[at]);
        let (name, dtype, is_written) =
            (&parameter.name, parameter.dtype, self.program().stores(at).is_some());
        let lens = match (&passed, parameter.rank) {
            (Passed::Number(number), None) => {
                return Ok(Bound::Scalar(number.to_scalar(kernel, dtype)?));
            }
            (Passed::Number(number), Some(_)) => {
                fail!(Type, "{kernel}: {name} must be an array, not {number}")
            }
            (Passed::Read(Array { lens, .. }) | Passed::Written(_, lens), _) => lens,
        };
        let rank = parameter.rank.unwrap_or(0);
        if lens.dtype() != dtype || lens.shape().len() != rank {
            let (given, shape) = (lens.dtype(), lens.shape());
            fail!(
                Type,
                "{kernel}: {name} must be {dtype} with {rank} axes, not {given} of shape {shape:?}"
            );
        }
        let array = match passed {
            Passed::Written(base, lens) if is_written => {
                lens.check_writable(kernel)?;
                return Ok(match lens.part {
                    Part::Whole => Bound::Output(base, lens.view),
                    _ => Bound::Staged {
                        copy: lens.read(base),
                        whole: View::whole(lens.shape()),
                        base,
                        lens,
                    },
                });
            }
            _ if is_written => fail!(
                Value,
                "{kernel}: stores to {name}, so that must be an array that can be written to"
            ),
            Passed::Written(base, lens) => Array { base: base.clone(), lens },
            Passed::Read(array) => array,
            Passed::Number(_) => unreachable!("it is an array"),
        };
        if parameter.rank.is_none() && !array.base.is_traced() {
            return Ok(Bound::Scalar(crate::export::item(&array)?));
        }
        // Of pending work, only the part that is shown need be computed.
        let is_part =
            !array.base.is_computed() && array.len() < fusile_ir::element_count(array.base.shape());
        let array = if is_part || array.lens.part != Part::Whole { array.copy() } else { array };
        Ok(Bound::Input(array.base, array.lens.view))
    }
}

fn operands<'a>(bound: &'a mut [Bound]) -> Vec<UserOperand<'a>> {
    bound.iter_mut().map(Bound::operand).collect()
}
