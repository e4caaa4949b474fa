//! Runs the passes that rewrite a nest, and watches what they do.
//!
//! A pass is a plain function. The driver tells whether it changed the nest by comparing, notes its
//! name for `explain` if so, and adds the result to the dump if one was asked for. Under debug
//! assertions it also verifies the result, so that a broken nest is blamed on the pass that broke it.

use crate::nest::{Buffer, Nest, Store, Var, Vars};
use crate::plan::{Argument, LibraryCall, Pass};
use crate::size::{Size, Sizes};
use crate::target::Function;
use std::fmt::Write;

/// The work of one step of a plan, as it is scheduled.
#[derive(Default)]
pub struct Schedule<'d> {
    /// The kernels to launch, in order.
    pub passes: Vec<Pass>,
    pub library_calls: Vec<LibraryCall>,
    /// The size in bytes of each [`Buffer::Partial`].
    pub partials: Vec<Size>,
    /// The names of the passes that changed a nest.
    pub rewrites: Vec<&'static str>,
    /// Where to print each nest that a pass has changed or made.
    pub dump: Option<&'d mut String>,
}

/// All of a nest that a pass can change. Equal expressions are shared, so their ids tell enough.
#[derive(PartialEq)]
struct Outline {
    loops: Vars,
    stores: Vec<Store>,
    vector_loops: Vec<(Var, usize)>,
}

impl Outline {
    fn of(nest: &Nest) -> Outline {
        let (loops, stores) = (nest.loops.clone(), nest.stores.clone());
        Outline { loops, stores, vector_loops: nest.vector_loops().collect() }
    }
}

impl Schedule<'_> {
    /// Has a library do `function` next, on `buffers` from these offsets in bytes, and with these `extents`.
    pub fn call_library(
        &mut self,
        sizes: &Sizes,
        function: Function,
        buffers: impl IntoIterator<Item = (Buffer, Size)>,
        extents: impl IntoIterator<Item = Size>,
    ) {
        let buffer =
            |(buffer, offset)| Argument::Buffer { buffer, offset: sizes.polynomial(offset) };
        let extents = extents.into_iter().map(|extent| Argument::Size(sizes.polynomial(extent)));
        let arguments = buffers.into_iter().map(buffer).chain(extents).collect();
        self.library_calls.push(LibraryCall { after: self.passes.len(), function, arguments });
    }

    /// Runs `pass` on `nest`, and returns whether it changed anything.
    pub fn rewrite<'a>(
        &mut self,
        name: &'static str,
        nest: &mut Nest<'a>,
        pass: impl FnOnce(&mut Nest<'a>),
    ) -> bool {
        let before = Outline::of(nest);
        pass(nest);
        let has_changed = Outline::of(nest) != before;
        if has_changed {
            self.note(name, [&*nest]);
        }
        has_changed
    }

    /// Runs a `pass` that may move work out of `nest`, into buffers that it adds to the partials.
    /// Returns the nests that fill those, which must run first and in order.
    pub fn split<'a>(
        &mut self,
        name: &'static str,
        nest: &mut Nest<'a>,
        pass: impl FnOnce(&mut Nest<'a>, &mut Vec<Size>) -> Vec<Nest<'a>>,
    ) -> Vec<Nest<'a>> {
        let before = Outline::of(nest);
        let earlier = pass(nest, &mut self.partials);
        if Outline::of(nest) != before {
            self.note(name, earlier.iter().chain([&*nest]));
        }
        earlier
    }

    /// Verifies and dumps the `nests` that the pass `name` has left.
    pub fn inspect<'n>(&mut self, name: &str, nests: impl IntoIterator<Item = &'n Nest<'n>>) {
        for nest in nests {
            if cfg!(debug_assertions)
                && let Err(fault) = nest.verify()
            {
                panic!("{name} left a malformed nest: {fault}\n{nest}");
            }
            if let Some(dump) = &mut self.dump {
                write!(dump, "\nafter {name}:\n{nest}").expect("a string takes any text");
            }
        }
    }

    fn note<'n>(&mut self, name: &'static str, nests: impl IntoIterator<Item = &'n Nest<'n>>) {
        self.inspect(name, nests);
        if !self.rewrites.contains(&name) {
            self.rewrites.push(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nest::Expr;
    use fusile_ir::DType;
    use fusile_ir::graph::Symbols;

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic = "drop_loops left a malformed nest: a store uses a variable outside its loop"]
    fn a_pass_is_blamed_for_the_nest_that_it_breaks() {
        let sizes = Sizes::new(&Symbols::default());
        let mut nest = Nest::new(&sizes);
        let var = nest.new_var(4.into(), None);
        let value = nest.add(Expr::Position(var.into()), DType::Int64);
        nest.loops.push(var);
        nest.stores.push(Store { buffer: Buffer::Partial(0), address: var.into(), value });
        Schedule::default().rewrite("drop_loops", &mut nest, |nest| nest.loops.clear());
    }
}
