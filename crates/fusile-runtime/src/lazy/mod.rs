//! Immutable array values that may not have been computed yet.
//!
//! This is the whole interface between the arrays that users hold and the compiler. Callers have
//! already checked shapes and promoted dtypes, and the functions here only assert as much.

pub(crate) mod backlog;
pub(crate) mod home;
mod isolate;
mod loan;
pub(crate) mod node;
mod same;
mod symbol;

pub use loan::Loan;
pub use node::Dense;

use crate::embedding::unlocked;
use crate::{Error, Memory, evaluate, immediate};
use fusile_ir::element_count;
use fusile_ir::{
    AxisOrder, AxisSet, DType, Elementwise, Format, Pick, Reduction, Routine, Scalar, Shape, View,
};
use home::Home;
use node::{Data, Node, Op};
use std::fmt;
use std::sync::Arc;

/// One version of an array. Cloning it is O(1).
#[derive(Clone)]
pub struct Lazy(pub(crate) Arc<Node>);

impl Lazy {
    /// An array with no axes.
    pub fn scalar(value: Scalar) -> Lazy {
        Node::computed(value.dtype(), Shape::new(), Home::Anywhere, Data::Scalar(value))
    }

    /// The array whose elements fill `memory` in `order`. A bool must be 0 or 1.
    pub fn from_memory(dtype: DType, shape: &[usize], order: AxisOrder, memory: Memory) -> Lazy {
        assert_eq!(memory.bytes().len(), element_count(shape) * dtype.size());
        assert_eq!(order.iter().len(), shape.len());
        Node::computed(
            dtype,
            shape.into(),
            Home::Anywhere,
            Data::of(dtype, Arc::new(memory), order),
        )
    }

    /// The `Int64` values from 0 up to `len`.
    pub fn iota(len: usize) -> Lazy {
        Lazy::record(DType::Int64, Shape::from_elem(len, 1), Op::Iota, &[])
    }

    /// `op` at each position. The operands have one shape, except that any may have no axes.
    pub fn elementwise(op: Elementwise, operands: &[&Lazy]) -> Lazy {
        assert_eq!(operands.len(), op.arity());
        let (conditions, values) = operands.split_at(usize::from(op == Elementwise::Where));
        let dtype = values[0].dtype();
        assert!(conditions.iter().all(|condition| condition.dtype() == DType::Bool));
        assert!(op.accepts(dtype) && values.iter().all(|value| value.dtype() == dtype));
        let mut shapes = operands.iter().map(|x| x.shape()).filter(|shape| !shape.is_empty());
        let shape = shapes.next().unwrap_or_default();
        assert!(shapes.all(|other| other.iter().eq(shape)));
        if op == Elementwise::Cast(dtype) {
            return values[0].clone();
        }
        Lazy::record(op.result(dtype), Shape::from_slice(shape), Op::Elementwise(op), operands)
    }

    /// The elements that `view` selects, as a value of their own.
    pub fn view(&self, view: &View) -> Lazy {
        assert_eq!(view.base_shape(), self.shape());
        if view.is_whole() {
            return self.clone();
        }
        Lazy::record(
            self.dtype(),
            Shape::from_slice(view.shape()),
            Op::View(view.clone().into()),
            &[self],
        )
    }

    /// Folds `axes` away. Only sums and products may fold no elements into a result.
    pub fn reduce(&self, op: Reduction, axes: AxisSet) -> Lazy {
        assert!(op.accepts(self.dtype()));
        let shape: Shape = axes.omit(self.shape()).collect();
        if axes.iter().any(|axis| self.shape()[axis] == 0) {
            assert!(matches!(op, Reduction::Sum | Reduction::Prod) || shape.contains(&0));
            let identity =
                Scalar::from_i64(op.result(self.dtype()), (op == Reduction::Prod).into());
            return Lazy::scalar(identity)
                .view(&View::whole(&[]).broadcast(&shape))
                .given(self.0.home);
        }
        Lazy::record(op.result(self.dtype()), shape, Op::Reduce(op, axes), &[self])
    }

    /// The fold of the elements along `axis`, up to and including each. Their dtype can be summed.
    pub fn scan(&self, op: Reduction, axis: usize) -> Lazy {
        assert!(Reduction::Sum.accepts(self.dtype()) && !op.finds_position());
        if self.shape()[axis] <= 1 {
            return self.clone();
        }
        Lazy::record(self.dtype(), Shape::from_slice(self.shape()), Op::Scan(op, axis), &[self])
    }

    /// The matrix products of two equal stacks of matrices. They have `format`, and are
    /// summed in `dtype`, which is that or else a wider one of its kind with at most 32 bits.
    pub fn product(a: &Lazy, b: &Lazy, format: Format, dtype: DType) -> Lazy {
        let [(stack, &[rows, inner]), (theirs, &[depth, columns])] =
            [a, b].map(|x| x.shape().split_last_chunk().expect("it has two axes"));
        assert!(stack == theirs && inner == depth);
        assert!([a.dtype(), b.dtype()] == [format.dtype(); 2] && Reduction::Sum.accepts(dtype));
        let shape: Shape = stack.iter().copied().chain([rows, columns]).collect();
        if inner == 0 {
            let zero = Lazy::scalar(Scalar::from_i64(dtype, 0));
            return zero.view(&View::whole(&[]).broadcast(&shape)).given(Home::of(&[a, b]));
        }
        Lazy::record(dtype, shape, Op::Product(format), &[a, b])
    }

    /// Joins `parts`, which have one dtype and differ in shape only along `axis`.
    pub fn concat(axis: usize, parts: &[&Lazy]) -> Lazy {
        let others = |part| AxisSet::from_iter([axis]).omit(Lazy::shape(part));
        let first = parts[0];
        assert!(parts.iter().all(|x| x.dtype() == first.dtype() && others(x).eq(others(first))));
        let mut shape = Shape::from_slice(first.shape());
        shape[axis] = parts.iter().map(|part| part.shape()[axis]).sum();
        let joined = match parts
            .iter()
            .copied()
            .filter(|part| part.shape()[axis] > 0)
            .collect::<Vec<_>>()[..]
        {
            [only] => only.clone(),
            ref parts => Lazy::record(first.dtype(), shape, Op::Concat(axis), parts),
        };
        joined.given(Home::of(parts))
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
        Lazy::record(self.dtype(), shape.into(), Op::Gather(picks.into()), &operands)
    }

    /// The result of `routine`, which has this dtype and shape. Unless it is empty, no operand is.
    pub fn call(routine: Routine, dtype: DType, shape: &[usize], operands: &[&Lazy]) -> Lazy {
        assert!(shape.contains(&0) || operands.iter().all(|operand| operand.size() > 0));
        Lazy::record(dtype, shape.into(), Op::Call(routine), operands)
    }

    /// Becomes the version in which the elements that `view` selects hold `value`, which has this
    /// dtype and either the view's shape or no axes. The view must not repeat an element.
    pub fn assign(&mut self, view: &View, value: &Lazy) {
        assert!(view.base_shape() == self.shape() && value.dtype() == self.dtype());
        assert!(value.shape().is_empty() || value.shape() == view.shape());
        let written = element_count(view.shape());
        if written == 0 {
            return;
        }
        if view.is_whole() || self.size() == 1 {
            let all = View::whole(value.shape()).broadcast(view.shape()).reshape(self.shape());
            *self = value.view(&all).given(self.0.home);
            return;
        }
        let follows_a_write = self.0.backlog.is_write && !self.is_computed();
        if self.assign_row(view, value).is_some() || immediate::assign(self, view, value) {
            return;
        }
        let shape = Shape::from_slice(self.shape());
        *self = Lazy::record(self.dtype(), shape, Op::Update(view.clone().into()), &[self, value]);
        // Elements read from a pending write are pending too, and would keep the next one from being done at once.
        let catches_up = written <= immediate::SHORT_ROW && self.is_to_catch_up();
        if catches_up {
            value.feed_a_loop();
        }
        if catches_up || follows_a_write && immediate::is_tiny_write(self, view) {
            // An error is met again on reading.
            let _ = evaluate(&[self]);
        }
    }

    fn record(dtype: DType, shape: Shape, op: Op, operands: &[&Lazy]) -> Lazy {
        operands.iter().for_each(|operand| operand.settle_if_due());
        let home = Home::of_result(dtype, operands);
        if let Some(data) = immediate::compute(dtype, &shape, &op, operands) {
            return Node::computed(dtype, shape, home, data);
        }
        let shrinks = matches!(op, Op::Reduce(..) | Op::Product(_) | Op::View(_));
        let node = Node::pending(dtype, shape, home, op, operands);
        if shrinks {
            node.watch();
        }
        node
    }

    /// The dtype of its elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// A number that two values share only when one is a clone of the other, unwritten since.
    #[inline]
    pub fn version(&self) -> u64 {
        self.0.version
    }

    /// Whether its elements exist yet.
    #[inline]
    pub fn is_computed(&self) -> bool {
        self.0.data.get().is_some()
    }

    /// Its element, if it has no axes and is already computed.
    #[inline]
    pub fn known_scalar(&self) -> Option<Scalar> {
        match self.0.data.get()? {
            Data::Scalar(value) => Some(*value),
            Data::Dense(_) | Data::Remote(..) => None,
        }
    }

    /// Its elements, computed and copied from a GPU if need be, in whichever order suited their
    /// kernel. A reshape to one axis gives row-major order.
    pub fn dense(&self) -> Result<Dense, Error> {
        evaluate(&[self])?;
        match self.0.data.get().expect("just evaluated") {
            Data::Dense(dense) => Ok(dense.clone()),
            Data::Remote(buffer, order) => {
                Ok(Dense { memory: unlocked(|| buffer.download())?.into(), order: order.clone() })
            }
            Data::Scalar(value) => {
                let mut memory = Memory::new(value.dtype().size())?;
                value.write(memory.bytes_mut());
                Ok(Dense { memory: Arc::new(memory), order: AxisOrder::row_major(0) })
            }
        }
    }

    /// How many elements it has.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        element_count(self.shape())
    }

    pub(crate) fn bytes(&self) -> usize {
        self.size().saturating_mul(self.dtype().size())
    }
}

impl fmt::Debug for Lazy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lazy(#{} {}{:?})", self.version(), self.dtype(), self.shape())
    }
}
