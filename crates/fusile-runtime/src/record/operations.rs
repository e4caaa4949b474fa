//! Each operation's way in. Small work is [computed at once](crate::immediate), and the rest is recorded.

use super::{Lazy, backlog, budget, contagion, header, hoarding};
use crate::immediate::{self, Source};
use crate::node::{Call, Data, Edge, Edges, Handle, Home, Op};
use crate::profile::Phase;
use crate::session::Session;
use crate::{Device, Error, Memory};
use fusile_ir::{AxisOrder, AxisSet, DType, Elementwise, Format, Pick, Reduction, Roots, Routine};
use fusile_ir::{Scalar, Shape, View, Window, element_count};
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// An operand. Work that is done at once makes no node for a scalar or a view, and work that is
/// recorded reads a view in place however small it is.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// A number, which has no device.
    Scalar(Scalar),
    /// All of an array.
    Whole(&'a Lazy),
    /// What a view selects of an array.
    View(&'a Lazy, &'a View),
}

impl<'a> Input<'a> {
    /// The dtype of its elements.
    #[inline]
    pub fn dtype(self) -> DType {
        match self {
            Input::Scalar(value) => value.dtype(),
            Input::Whole(base) | Input::View(base, _) => base.dtype(),
        }
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(self) -> &'a [usize] {
        match self {
            Input::Scalar(_) => &[],
            Input::Whole(base) => base.shape(),
            Input::View(_, view) => view.shape(),
        }
    }

    #[inline]
    pub(super) fn base(self) -> Option<&'a Lazy> {
        let (Input::Whole(base) | Input::View(base, _)) = self else { return None };
        Some(base)
    }

    #[inline(always)]
    pub(super) fn source(self) -> Option<Source<'a>> {
        match self {
            Input::Scalar(value) => Some(Source::scalar(value)),
            Input::Whole(base) => Source::of(&base.0, None),
            Input::View(base, view) => Source::of(&base.0, Some(view)),
        }
    }
}

/// An operand of [`Lazy::apply_later`].
#[derive(Clone, Copy)]
pub enum Shown<'a> {
    /// A number.
    Scalar(Scalar),
    /// What a window selects of an array.
    Window(&'a Lazy, &'a Window),
}

impl<'a> Shown<'a> {
    #[inline]
    fn base(&self) -> Option<&'a Lazy> {
        let Shown::Window(base, _) = self else { return None };
        Some(base)
    }
}

#[inline]
fn whole<'a>(operands: &[&'a Lazy]) -> SmallVec<[Input<'a>; 3]> {
    operands.iter().map(|&operand| Input::Whole(operand)).collect()
}

/// What `compute` makes of the elements of `inputs`, if the host has them all.
#[inline(always)]
pub(super) fn with_sources<T>(
    inputs: &[Input],
    compute: impl FnOnce(&[Source]) -> Option<T>,
) -> Option<T> {
    let (_phase, mut sources) = (Phase::SmallSteps.enter(), SmallVec::<[Source; 4]>::new());
    for input in inputs {
        sources.push(input.source()?);
    }
    compute(&sources)
}

/// `op` of operands that it accepts, unless even one element is to be left to a kernel.
#[inline]
pub fn compute_element(op: Elementwise, operands: &[Scalar]) -> Option<Scalar> {
    let compute = || {
        fusile_loops::evaluate(op, operands).unwrap_or_else(|| fusile_maths::evaluate(op, operands))
    };
    budget().admits(1).then(compute)
}

impl Lazy {
    /// Whether arithmetic on so many computed `elements` is done at once.
    #[inline]
    pub fn is_small(elements: usize) -> bool {
        budget().admits(elements)
    }

    /// The array whose elements fill `memory` in `order`. A bool must be 0 or 1.
    pub fn from_memory(dtype: DType, shape: &[usize], order: AxisOrder, memory: Memory) -> Lazy {
        assert_eq!(memory.bytes().len(), element_count(shape) * dtype.size());
        assert_eq!(order.iter().len(), shape.len());
        hoarding::relieve();
        Lazy::computed(dtype, shape, Home::Anywhere, Data::of(dtype, Arc::new(memory), order))
    }

    /// The vector of `roots` on `device`, as complex numbers of `dtype`.
    pub fn roots(roots: Roots, dtype: DType, device: Device) -> Result<Lazy, Error> {
        let table = Session::current().evaluator.tables.get(roots, dtype, device)?;
        let data = table.into_data(dtype, AxisOrder::row_major(1));
        Ok(Lazy::computed(dtype, &[roots.count()], Home::On(device), data))
    }

    /// The array of `shape` that has `value` everywhere.
    pub(crate) fn filled(value: Scalar, shape: &[usize]) -> Lazy {
        Lazy::scalar(value).view(&View::whole(&[]).broadcast(shape))
    }

    /// The `Int64` values from 0 up to `len`.
    pub fn iota(len: usize) -> Lazy {
        Lazy::record(Op::Iota, DType::Int64, &[len], &[])
    }

    /// `op` at each position. The operands have one shape, except that any may have no axes.
    #[inline]
    pub fn elementwise(op: Elementwise, operands: &[&Lazy]) -> Lazy {
        Lazy::apply(op, &whole(operands))
    }

    /// [`elementwise`](Self::elementwise), for any kind of operand.
    pub fn apply(op: Elementwise, inputs: &[Input]) -> Lazy {
        assert_eq!(inputs.len(), op.arity());
        let (conditions, values) = inputs.split_at(usize::from(op == Elementwise::Where));
        let dtype = values[0].dtype();
        assert!(conditions.iter().all(|condition| condition.dtype() == DType::Bool));
        assert!(op.accepts(dtype) && values.iter().all(|value| value.dtype() == dtype));
        let mut shapes = inputs.iter().map(|x| x.shape()).filter(|shape| !shape.is_empty());
        let shape = shapes.next().unwrap_or_default();
        assert!(shapes.all(|other| other.iter().eq(shape)));
        match inputs {
            [Input::Whole(same)] if op == Elementwise::Cast(dtype) => Lazy::clone(same),
            _ => Lazy::record(Op::Elementwise(op), op.result(dtype), shape, inputs),
        }
    }

    /// The elements that `view` selects, as a value of their own.
    pub fn view(&self, view: &View) -> Lazy {
        assert_eq!(view.base_shape(), self.shape());
        if view.is_whole() {
            return self.clone();
        }
        self.settle_if_sampled(view);
        let (dtype, shape, budget) = (self.dtype(), view.shape(), budget().at(self.0.home));
        if budget.admits(element_count(shape))
            && let Some(data) = Source::of(&self.0, Some(view)).and_then(|x| budget.copy(&x))
        {
            return Lazy::at_once(dtype, shape, self.0.home, data, &[Input::Whole(self)]);
        }
        self.recorded_view(view)
    }

    /// [`apply`](Self::apply), for work that is not small. Each operand is a number, or what a window shows of a
    /// [settled](Self::is_settled) value. All have `dtype`, which `op` accepts, and the windows have `shape`.
    pub fn apply_later<const N: usize>(
        op: Elementwise,
        dtype: DType,
        shape: &[usize],
        operands: [Shown; N],
    ) -> Lazy {
        let _phase = Phase::Recording.enter();
        hoarding::relieve();
        operands.iter().filter_map(Shown::base).for_each(Lazy::settle_if_due);
        // Until the node counts as their reader, only these handles keep the views.
        let (mut edges, mut views) = (Edges::new(), [const { None }; N]);
        for (operand, view) in operands.into_iter().zip(&mut views) {
            edges.push(match operand {
                Shown::Scalar(value) => Edge::Scalar(value),
                Shown::Window(base, window) if window.is_whole() => Edge::to(&base.0),
                Shown::Window(base, window) => {
                    let (op, mut of_base) = (Op::View(window.view().into()), Edges::new());
                    of_base.push(Edge::to(&base.0));
                    Edge::to(
                        view.insert(
                            Lazy::with_edges(op, dtype, shape, Home::CPU, of_base).listed(),
                        ),
                    )
                }
            });
        }
        Lazy(
            Lazy::with_edges(Op::Elementwise(op), op.result(dtype), shape, Home::CPU, edges)
                .listed(),
        )
    }

    fn recorded_view(&self, view: &View) -> Lazy {
        Lazy::record(
            Op::View(view.clone().into()),
            self.dtype(),
            view.shape(),
            &[Input::Whole(self)],
        )
    }

    /// Folds `axes` away. A fold of no elements gives the identity.
    pub fn reduce(&self, op: Reduction, axes: AxisSet) -> Lazy {
        Lazy::fold(Input::Whole(self), op, axes)
    }

    /// [`reduce`](Self::reduce), for any kind of operand.
    pub fn fold(input: Input, op: Reduction, axes: AxisSet) -> Lazy {
        assert!(op.accepts(input.dtype()));
        let (dtype, shape) =
            (op.result(input.dtype()), axes.omit(input.shape()).collect::<Shape>());
        if axes.iter().any(|axis| input.shape()[axis] == 0) {
            return Lazy::filled(op.identity(dtype), &shape)
                .given(input.base().map_or(Home::Anywhere, |base| base.0.home));
        }
        Lazy::record(Op::Reduce(op, axes), dtype, &shape, &[input])
    }

    /// The fold of the elements along `axis`, up to and including each. Their dtype can be summed.
    pub fn scan(&self, op: Reduction, axis: usize) -> Lazy {
        assert!(Reduction::Sum.accepts(self.dtype()) && !op.finds_position());
        if self.shape()[axis] <= 1 {
            return self.clone();
        }
        Lazy::record(Op::Scan(op, axis), self.dtype(), self.shape(), &[Input::Whole(self)])
    }

    /// The matrix products of two equal stacks of matrices, with several rows and columns. They have `format`,
    /// and are summed in `dtype`, which is that or else a wider one of its kind with at most 32 bits.
    pub fn product(a: &Lazy, b: &Lazy, format: Format, dtype: DType) -> Lazy {
        let [(stack, &[rows, inner]), (theirs, &[depth, columns])] =
            [a, b].map(|x| x.shape().split_last_chunk().expect("it has two axes"));
        assert!(stack == theirs && inner == depth && rows != 1 && columns != 1);
        assert!([a.dtype(), b.dtype()] == [format.dtype(); 2] && Reduction::Sum.accepts(dtype));
        let shape: Shape = stack.iter().copied().chain([rows, columns]).collect();
        if inner == 0 {
            return Lazy::filled(Scalar::from_i64(dtype, 0), &shape).given(Lazy::home_of(&[a, b]));
        }
        Lazy::record(Op::Product(format), dtype, &shape, &whole(&[a, b]))
    }

    /// Joins `parts`, which have one dtype and differ in shape only along `axis`.
    pub fn concat(axis: usize, parts: &[Input]) -> Lazy {
        let others = |part| AxisSet::from_iter([axis]).omit(Input::shape(part));
        let first = parts[0];
        assert!(parts.iter().all(|&x| x.dtype() == first.dtype() && others(x).eq(others(first))));
        let mut shape = Shape::from_slice(first.shape());
        shape[axis] = parts.iter().map(|part| part.shape()[axis]).sum();
        let occupied: Vec<Input> = parts.iter().copied().filter(|x| x.shape()[axis] > 0).collect();
        let joined = match occupied[..] {
            [Input::Whole(only)] => only.clone(),
            [Input::View(base, view)] => base.view(view),
            _ => Lazy::record(Op::Concat(axis), first.dtype(), &shape, &occupied),
        };
        joined.given(Home::common(parts.iter().filter_map(|part| Some(part.base()?.0.home))))
    }

    /// The array of `shape` whose elements are read from this one as `picks` say. The `indices` are
    /// `Int64`, and have that shape or no axes. The caller checks their range.
    pub fn gather(&self, picks: &[Pick], indices: &[&Lazy], shape: &[usize]) -> Lazy {
        let fits = |(pick, &extent): (&Pick, &usize)| match *pick {
            Pick::Along(axis) => shape[usize::from(axis)] == extent,
            Pick::Indexed => extent > 0 || shape.contains(&0),
        };
        assert!(picks.len() == self.shape().len() && picks.iter().zip(self.shape()).all(fits));
        assert_eq!(picks.iter().filter(|&&pick| pick == Pick::Indexed).count(), indices.len());
        assert!(indices.iter().all(|x| x.dtype() == DType::Int64));
        assert!(indices.iter().all(|x| x.shape().is_empty() || x.shape() == shape));
        let operands: Vec<&Lazy> = [self].into_iter().chain(indices.iter().copied()).collect();
        Lazy::record(Op::Gather(picks.into()), self.dtype(), shape, &whole(&operands))
    }

    /// The only result of `routine`, which has this dtype and shape. Unless it is empty, no operand is.
    pub fn call(routine: Routine, dtype: DType, shape: &[usize], operands: &[&Lazy]) -> Lazy {
        if shape.contains(&0) {
            return Lazy::filled(Scalar::from_i64(dtype, 0), shape).given(Lazy::home_of(operands));
        }
        assert!(operands.iter().all(|operand| operand.0.size() > 0));
        Lazy::call_all(routine, &[(dtype, shape.into())], operands).remove(0)
    }

    /// The results of `routine`, which have these dtypes and shapes. If a result is empty so is an
    /// operand, and then every operand is computed.
    pub fn call_all(routine: Routine, results: &[(DType, Shape)], operands: &[&Lazy]) -> Vec<Lazy> {
        Lazy::call_on(Home::Anywhere, (routine, Vec::new()), results, &whole(operands))
    }

    /// [`call_all`](Self::call_all), at `home` at least, for a routine and the sizes that it takes.
    pub(crate) fn call_on(
        home: Home,
        (routine, sizes): (Routine, Vec<i64>),
        results: &[(DType, Shape)],
        inputs: &[Input],
    ) -> Vec<Lazy> {
        let home = Home::common([home, Lazy::prepare(inputs)]);
        if let Some(all) =
            with_sources(inputs, |all| budget().at(home).call(&routine, results, all))
        {
            let finished = results.iter().zip(all);
            return finished
                .map(|((dtype, shape), data)| Lazy::at_once(*dtype, shape, home, data, inputs))
                .collect();
        }
        let call = Op::Call(Box::new(Call { routine, sizes, later: Vec::new() }));
        let first = Lazy::unlisted(call, results[0].0, &results[0].1, home, inputs);
        let later: Vec<Lazy> = (results[1..].iter())
            .map(|(dtype, shape)| {
                Lazy::pending(Op::Result, *dtype, shape, home, &[Input::Whole(&first)])
            })
            .collect();
        first.0.look(|pending| {
            let Op::Call(call) = &mut pending.op else { unreachable!("it is a call") };
            call.later =
                later.iter().map(|x| (x.dtype(), x.shape().into(), Arc::downgrade(&x.0))).collect();
        });
        [Lazy(first.0.listed())].into_iter().chain(later).collect()
    }

    #[inline]
    pub(crate) fn record(op: Op, dtype: DType, shape: &[usize], inputs: &[Input]) -> Lazy {
        let (home, size) = (Lazy::prepare(inputs), element_count(shape));
        let budget = budget().at(home);
        let data = match size {
            0 => immediate::empty(dtype, shape),
            _ if budget.admits(size) => {
                if home == Home::CPU {
                    contagion::settle_formulas(inputs.iter().filter_map(|input| input.base()));
                }
                with_sources(inputs, |all| budget.compute(&op, dtype, shape, all))
            }
            _ => None,
        };
        match data {
            Some(data) => Lazy::at_once(dtype, shape, home, data, inputs),
            None => Lazy::pending(op, dtype, shape, home, inputs),
        }
    }

    /// The value that has been computed at once from `inputs`.
    #[inline]
    pub(super) fn at_once(
        dtype: DType,
        shape: &[usize],
        home: Home,
        data: Data,
        inputs: &[Input],
    ) -> Lazy {
        let value = Lazy::computed(dtype, shape, home.holding(dtype), data);
        if inputs.iter().filter_map(|input| input.base()).any(|base| base.0.is_cut_by_sharing()) {
            value.0.is_cut_by_sharing.store(true, Relaxed);
        }
        value
    }

    /// Computes whatever must not stay pending behind an operation on `inputs`, and returns its home.
    #[inline]
    fn prepare(inputs: &[Input]) -> Home {
        hoarding::relieve();
        let bases = || inputs.iter().filter_map(|input| input.base());
        for input in inputs {
            input.base().into_iter().for_each(Lazy::settle_if_due);
            if let Input::View(base, view) = input {
                base.settle_if_sampled(view);
            }
        }
        let home = Home::common(bases().map(|base| base.0.home));
        if let Some(device) = home.gpu() {
            // A failure is met again when the result is read.
            bases().for_each(|base| _ = base.fit_for(device));
        }
        home
    }

    /// A node for `op`, whatever its size.
    #[inline]
    pub(crate) fn pending(
        op: Op,
        dtype: DType,
        shape: &[usize],
        home: Home,
        inputs: &[Input],
    ) -> Lazy {
        let _phase = Phase::Recording.enter();
        Lazy(Lazy::unlisted(op, dtype, shape, home, inputs).0.listed())
    }

    #[inline(always)]
    fn unlisted(op: Op, dtype: DType, shape: &[usize], home: Home, inputs: &[Input]) -> Lazy {
        // Until the node counts as their reader, only these handles keep its operands from being overwritten.
        let (mut operands, mut views) = (Edges::new(), SmallVec::<[Lazy; 2]>::new());
        for input in inputs {
            operands.push(match *input {
                Input::Scalar(value) => Edge::Scalar(value),
                Input::Whole(base) => Edge::to(&base.0),
                Input::View(base, view) if view.is_whole() => Edge::to(&base.0),
                Input::View(base, view) => {
                    // One element is better passed as a scalar.
                    let is_element = view.shape().is_empty();
                    views.push(if is_element { base.view(view) } else { base.recorded_view(view) });
                    Edge::to(&views[views.len() - 1].0)
                }
            });
        }
        Lazy(Lazy::with_edges(op, dtype, shape, home.holding(dtype), operands))
    }

    #[inline(always)]
    fn with_edges(op: Op, dtype: DType, shape: &[usize], home: Home, operands: Edges) -> Handle {
        let summary = backlog::summarise(&op, shape, &operands);
        header(dtype, shape, home).pending(op, operands, summary)
    }
}
