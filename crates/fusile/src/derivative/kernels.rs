//! The derivatives of users' kernels.
//!
//! A kernel's iterations do not depend on one another, so they can all go in step. Then each of its values is a
//! vector, a branch is a mask, a load is a gather and a store is a scatter. That array code gives the derivatives,
//! and the kernel itself still gives the values.

use super::traced::with_derivative_of;
use crate::control::{loop_over, loop_while};
use crate::indexing::write::scatter;
use crate::reduce::accumulator;
use crate::{Array, DType, Error, Kind, Result, stop_gradient, where_};
use fusile_ir::program::{Action, Block, Combine, Expr, Program, Statement, ValueId};
use fusile_ir::{Pick, element_count};
use fusile_runtime::{Lazy, UserOperand};

/// Has `run` launch `program` on `operands`, and gives what it stores their derivatives.
pub fn run_differentiably(
    program: &Program,
    operands: &mut [UserOperand],
    run: impl FnOnce(&mut [UserOperand]) -> Result<()>,
) -> Result<()> {
    let (mut arrays, mut bases) = (Vec::new(), Vec::new());
    for operand in operands.iter_mut() {
        let (base, view): (&mut Lazy, _) = match operand {
            UserOperand::Scalar(number) => {
                (&mut Lazy::scalar(*number), &fusile_ir::View::whole(&[]))
            }
            UserOperand::Input(base, view) => (base, *view),
            UserOperand::Output(base, view) => (base, *view),
        };
        arrays.push(Array::whole(base.view(view)));
        let constant = stop_gradient(&Array::whole(base.clone())).base;
        bases.push(std::mem::replace(base, constant));
    }
    let stored = run(operands).and_then(|()| InStep::run(program, &arrays));
    for (at, (operand, mut old)) in operands.iter_mut().zip(bases).enumerate() {
        let UserOperand::Output(base, view) = operand else { continue };
        **base = match &stored {
            Ok(stored) if old.dtype().kind() >= Kind::Float => {
                old.assign(view, &stored[at].value());
                with_derivative_of(base.clone(), || old)
            }
            Ok(_) => base.clone(),
            Err(_) => old,
        };
    }
    stored.map(drop)
}

#[derive(Clone)]
struct InStep<'a> {
    program: &'a Program,
    given: &'a [Array],
    extents: Vec<usize>,
    /// Each has one element for each iteration, or no axes.
    values: Vec<Option<Array>>,
    locals: Vec<Option<Array>>,
    /// Each parameter as a vector. One more element at its end takes the stores of idle iterations.
    arrays: Vec<Array>,
}

impl<'a> InStep<'a> {
    /// What `program` leaves in each of the parameters that it is `given`.
    fn run(program: &'a Program, given: &'a [Array]) -> Result<Vec<Array>> {
        let arrays = given.iter().map(|x| x.reshape([x.len()]).padded(0, [0, 1], 0.0)).collect();
        let (values, locals) = (vec![None; program.values.len()], vec![None; program.locals]);
        let mut all = InStep { program, given, extents: Vec::new(), values, locals, arrays };
        all.block(&program.prologue, &Array::scalar(true))?;
        let extent = |&id: &ValueId| Ok(all.value(id).try_item::<i64>()?.max(0) as usize);
        all.extents = program.extents.iter().map(extent).collect::<Result<_>>()?;
        if all.count() > 0 {
            all.block(&program.body, &Array::scalar(true))?;
        }
        Ok(all
            .arrays
            .iter()
            .zip(given)
            .map(|(x, like)| x.part(0, 0..like.len()).reshape(like.shape()))
            .collect())
    }

    fn count(&self) -> usize {
        element_count(&self.extents)
    }

    fn value(&self, id: ValueId) -> &Array {
        self.values[id].as_ref().expect("it has been defined")
    }

    /// Runs `block` for the iterations that are `active`.
    fn block(&mut self, block: &Block, active: &Array) -> Result<()> {
        for statement in block {
            match *statement {
                Statement::Define(id) => self.values[id] = Some(self.define(id)),
                Statement::Declare(local, id) => {
                    self.locals[local] = Some(self.value(id).broadcast_to([self.count()]))
                }
                Statement::Set(local, id) => {
                    self.locals[local] =
                        self.locals[local].as_ref().map(|old| where_(active, self.value(id), old));
                }
                Statement::Store(site, id) => self.store(site, id, active)?,
                Statement::If(condition, ref body) => {
                    self.block(body, &(active & self.value(condition)))?
                }
                Statement::For(counter, ref body) => self.count_through(counter, body, active)?,
                Statement::While { ref test, condition, ref body } => {
                    self.repeat((test, condition), body, active)?
                }
            }
        }
        Ok(())
    }

    fn define(&self, id: ValueId) -> Array {
        match self.program.values[id].0 {
            Expr::Constant(number) => Array::whole(Lazy::scalar(number)),
            Expr::Scalar(parameter) => self.given[parameter].clone(),
            Expr::Extent(array, axis) => Array::scalar(self.given[array].shape()[axis] as i64),
            Expr::Index(axis) => {
                let others = (0..self.extents.len()).filter(|&other| other != axis).collect();
                Array::whole(Lazy::iota(self.extents[axis]))
                    .unreduced(others, &self.extents)
                    .reshape([self.count()])
            }
            Expr::Apply(op, ref operands) => {
                let operands: Vec<Lazy> =
                    operands.iter().map(|&id| self.value(id).value()).collect();
                Array::whole(Lazy::elementwise(op, &operands.iter().collect::<Vec<_>>()))
            }
            Expr::Local(local) => self.locals[local].clone().expect("it has been declared"),
            Expr::Load(site) => {
                let (array, positions) =
                    (&self.arrays[self.program.sites[site].array], self.positions(site).value());
                Array::whole(array.value().gather(
                    &[Pick::Indexed],
                    &[&positions],
                    positions.shape(),
                ))
            }
            Expr::Counter { .. } => unreachable!("its loop defines it"),
        }
    }

    /// Where `site` is in its array. An idle iteration's indices may be out of range.
    fn positions(&self, site: usize) -> Array {
        let site = &self.program.sites[site];
        let axes = site.indices.iter().zip(self.given[site.array].shape());
        let flat = axes.fold(Array::scalar(0i64), |outer, (&index, &extent)| {
            outer * extent + self.value(index)
        });
        flat.maximum(0).minimum(self.given[site.array].len())
    }

    fn store(&mut self, site: usize, id: ValueId, active: &Array) -> Result<()> {
        let (array, dtype) = (self.program.sites[site].array, self.value(id).dtype());
        let Action::Store(combine) = self.program.sites[site].action else {
            unreachable!("it is a store")
        };
        // An array that is merged into is never read, so one of integers has no bearing on any derivative.
        if combine.is_some() && dtype.kind() < Kind::Float {
            return Ok(());
        }
        if combine == Some(Combine::Multiply)
            || dtype.is_complex() && combine.is_some_and(|x| x != Combine::Add)
        {
            let why = format!(
                "the kernel '{}' merges in a way that has no derivative. Give it one with custom_vjp, or pass it stop_gradient of its arguments.",
                self.program.name
            );
            return Err(fusile_runtime::Error::Trace(why).into());
        }
        let positions = where_(active, self.positions(site), self.given[array].len())
            .broadcast_to([self.count()]);
        let wide = if combine.is_some() { accumulator(dtype) } else { dtype };
        let [old, new] = [&self.arrays[array], &self.value(id).broadcast_to([self.count()])]
            .map(|x| x.astype(wide).value());
        self.arrays[array] =
            Array::whole(scatter(&old, 1, &positions, &new, combine)).astype(dtype);
        Ok(())
    }

    /// All that a loop may change.
    fn state(&mut self) -> impl Iterator<Item = &mut Array> {
        let stored =
            self.arrays.iter_mut().enumerate().filter(|x| self.program.stores(x.0).is_some());
        self.locals.iter_mut().flatten().chain(stored.map(|x| x.1))
    }

    fn save(&mut self) -> Vec<Lazy> {
        self.state().map(|array| array.value()).collect()
    }

    fn restore(&mut self, state: Vec<Lazy>) {
        self.state().zip(state).for_each(|(array, value)| *array = Array::whole(value));
    }

    /// The state after `work`, which starts from `state`. The locals that it declares end with it.
    fn round(
        &self,
        state: Vec<Lazy>,
        work: impl FnOnce(&mut InStep) -> Result<()>,
    ) -> Result<Vec<Lazy>> {
        let mut inner = self.clone();
        inner.restore(state);
        work(&mut inner)?;
        inner
            .locals
            .iter_mut()
            .zip(&self.locals)
            .filter(|pair| pair.1.is_none())
            .for_each(|pair| *pair.0 = None);
        Ok(inner.save())
    }

    fn count_through(&mut self, counter: ValueId, body: &Block, active: &Array) -> Result<()> {
        let Expr::Counter { start, end, step } = self.program.values[counter].0 else {
            unreachable!("it is a counter")
        };
        let [start, end] = [start, end].map(|id| self.value(id).astype(DType::Int64));
        let rounds = -(&start - end).floor_divide(step);
        let most =
            if rounds.ndim() == 0 { rounds.clone() } else { where_(active, &rounds, 0).max(..) };
        let first = self.save();
        let round = |done: Lazy, state| {
            self.round(state, |inner| {
                let done = Array::whole(done);
                inner.values[counter] =
                    Some((start + &done * step).astype(self.program.values[counter].1));
                inner.block(body, &(active & done.less(rounds)))
            })
        };
        let last = loop_over::<Error>("kernel", [Array::scalar(0i64), most], round, first)?;
        self.restore(last);
        Ok(())
    }

    /// Whether each iteration goes on is carried last.
    fn repeat(
        &mut self,
        (test, condition): (&Block, ValueId),
        body: &Block,
        active: &Array,
    ) -> Result<()> {
        let tested = |all: &mut InStep, active: &Array| {
            all.block(test, active)
                .map(|()| (active & all.value(condition)).broadcast_to([all.count()]).value())
        };
        let first = [self.save(), vec![tested(self, active)?]].concat();
        let round = |mut state: Vec<Lazy>| {
            let mut active = state.pop().expect("it is last");
            let next = self.round(state, |inner| {
                let before = Array::whole(active.clone());
                inner.block(body, &before)?;
                tested(inner, &before).map(|after| active = after)
            })?;
            Ok([next, vec![active]].concat())
        };
        let goes_on = |all: &[Lazy]| Ok(Array::whole(all[all.len() - 1].clone()).any(..));
        let last = loop_while::<Error>(("kernel", None), goes_on, round, first)?;
        self.restore(last);
        Ok(())
    }
}
