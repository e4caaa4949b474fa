//! Traces a function, and writes it as a library for C.

use crate::{Array, Result, Variable};
use fusile_runtime::trace::{self, Port, Replay, Trace};
use std::path::Path;

/// A shared library and its C header, which need neither Fusile nor LLVM. Writing one takes a C compiler.
///
/// ```
/// use fusile::{Array, DType, Library};
///
/// let mut library = Library::new("centre", None)?;
/// for n in 1..=4 {
///     library.add(&[("n", n)], &[("x", &Array::zeros(n, DType::Float64))], |[x]| {
///         let mean = x.mean(..);
///         *x -= &mean;
///         vec![mean]
///     })?;
/// }
/// # let directory = tempfile::tempdir().unwrap();
/// library.write(&directory)?;
/// let header = std::fs::read_to_string(directory.path().join("centre.h")).unwrap();
/// assert!(header.contains("int centre(int64_t n, double *x, double *result);"));
/// # Ok::<(), fusile::Error>(())
/// ```
pub struct Library {
    inner: trace::Library,
    variables: Vec<(trace::Variable, String)>,
}

impl Library {
    /// For a function called `name`, on a class of `cpu`: `x86-64`, `x86-64-v3`, `x86-64-v4` or `aarch64`. With
    /// none it is this machine's.
    pub fn new(name: &str, cpu: Option<&str>) -> Result<Library> {
        Ok(Library { inner: trace::Library::new(name, cpu)?, variables: Vec::new() })
    }

    /// Makes a parameter of `variable`, if the function uses it. Any other keeps the value that it has now.
    pub fn expose(&mut self, name: &str, variable: &Variable) {
        self.variables.push((variable.0.clone(), name.into()));
    }

    /// Traces `function` for arguments like the `examples`, to which it may write. The library does that when it
    /// is given these `sizes`. Every case has the same names and dtypes.
    pub fn add<const N: usize>(
        &mut self,
        sizes: &[(&str, usize)],
        examples: &[(&str, &Array); N],
        function: impl FnOnce(&mut [Array; N]) -> Vec<Array>,
    ) -> Result<()> {
        self.add_any(sizes, examples, |all| {
            Ok(function(all.try_into().expect("there are so many")))
        })
    }

    /// [`add`](Self::add), for any number of arguments and a function that can fail.
    pub fn add_any<E: From<crate::Error>>(
        &mut self,
        sizes: &[(&str, usize)],
        examples: &[(&str, &Array)],
        function: impl FnOnce(&mut [Array]) -> Result<Vec<Array>, E>,
    ) -> Result<(), E> {
        let (mut trace, cpu) = (Trace::of_function(), Some(crate::Device::Cpu));
        let placeholder =
            |x: &(_, &Array)| Array::whole(trace.parameter(x.1.dtype(), x.1.shape(), cpu));
        let before: Vec<Array> = examples.iter().map(placeholder).collect();
        let mut after = before.clone();
        let returned = function(&mut after)?;
        let written: Vec<usize> =
            (0..before.len()).filter(|&at| before[at].version() != after[at].version()).collect();
        let results: Vec<_> =
            written.iter().map(|&at| &after[at]).chain(&returned).map(Array::value).collect();
        let ports = examples.iter().map(|example| Port::Named(example.0.into())).collect();
        let added = Replay::new(trace.finish(&results), written)
            .and_then(|replay| self.inner.add(sizes, &replay, ports, &self.variables));
        Ok(added.map_err(crate::Error::from)?)
    }

    /// Writes `libNAME.so` and `NAME.h` in `directory`, with the compiler that `CC` names, or else `cc`.
    pub fn write(&self, directory: impl AsRef<Path>) -> Result<()> {
        Ok(self.inner.write(directory.as_ref())?)
    }
}
