//! Positions as affine functions of loop variables, and what can be proved about them.

use super::Nest;
use crate::size::Size;
use smallvec::SmallVec;
use std::ops::{BitOr, Sub};

/// A loop variable of one nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(pub(super) u8);

/// A list of loops, outermost first.
pub type Vars = SmallVec<[Var; 8]>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct VarSet([u64; 4]);

impl VarSet {
    pub fn of(vars: &[Var]) -> VarSet {
        let mut set = VarSet::default();
        vars.iter().for_each(|var| set.0[usize::from(var.0 / 64)] |= 1 << (var.0 % 64));
        set
    }

    pub fn contains(self, var: Var) -> bool {
        self.0[usize::from(var.0 / 64)] >> (var.0 % 64) & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self == VarSet::default()
    }

    pub fn is_within(self, other: VarSet) -> bool {
        (self - other).is_empty()
    }

    pub fn meets(self, other: VarSet) -> bool {
        self - other != self
    }
}

impl BitOr for VarSet {
    type Output = VarSet;

    fn bitor(self, other: VarSet) -> VarSet {
        VarSet(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl Sub for VarSet {
    type Output = VarSet;

    fn sub(self, other: VarSet) -> VarSet {
        VarSet(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }
}

impl FromIterator<VarSet> for VarSet {
    fn from_iter<I: IntoIterator<Item = VarSet>>(sets: I) -> VarSet {
        sets.into_iter().fold(VarSet::default(), BitOr::bitor)
    }
}

/// Something that varies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    Var(Var),
    /// One axis of a flat position: see [`Delinearised`](super::Delinearised).
    Component {
        of: usize,
        axis: usize,
    },
}

/// An offset plus multiples of atoms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Index {
    pub offset: Size,
    /// Sorted, with no coefficient 0.
    pub terms: SmallVec<[(Atom, Size); 2]>,
}

impl Index {
    pub fn fixed(offset: impl Into<Size>) -> Index {
        Index { offset: offset.into(), terms: SmallVec::new() }
    }

    pub fn of(atom: Atom) -> Index {
        Index { offset: Size::ZERO, terms: [(atom, Size::ONE)].into_iter().collect() }
    }

    pub fn has_component_of(&self, components: usize) -> bool {
        self.terms
            .iter()
            .any(|term| matches!(term.0, Atom::Component { of, .. } if of == components))
    }

    /// The coefficient of `var` itself, leaving components aside.
    pub fn step(&self, var: Var) -> Size {
        self.terms.iter().find(|term| term.0 == Atom::Var(var)).map_or(Size::ZERO, |term| term.1)
    }
}

impl From<Var> for Index {
    fn from(var: Var) -> Index {
        Index::of(Atom::Var(var))
    }
}

/// The claim that an index is not negative. A lone variable in it has coefficient 1 or -1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bound(pub Index);

/// Bounds that must all hold.
pub type Condition = Vec<Bound>;

/// A stretch of one variable's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub var: Var,
    pub start: Size,
    pub end: Size,
}

impl Nest<'_> {
    /// `sum + index * factor`.
    pub fn add_scaled(&self, mut sum: Index, index: &Index, factor: impl Into<Size>) -> Index {
        let (sizes, factor) = (self.sizes, factor.into());
        sum.offset = sizes.add(sum.offset, sizes.mul(index.offset, factor));
        for &(atom, step) in &index.terms {
            let step = sizes.mul(step, factor);
            match sum.terms.binary_search_by_key(&atom, |term| term.0) {
                Ok(at) => sum.terms[at].1 = sizes.add(sum.terms[at].1, step),
                Err(at) => sum.terms.insert(at, (atom, step)),
            }
        }
        sum.terms.retain(|term| term.1 != Size::ZERO);
        sum
    }

    pub fn shifted(&self, index: &Index, by: impl Into<Size>) -> Index {
        Index { offset: self.sizes.add(index.offset, by), terms: index.terms.clone() }
    }

    /// How far `to` lies after `from`, if that is a constant.
    pub fn gap(&self, from: &Index, to: &Index) -> Option<i64> {
        (from.terms == to.terms).then(|| self.sizes.sub(to.offset, from.offset).constant())?
    }

    /// The sum of each index times its stride.
    pub fn address(&self, index: &[Index], strides: &[Size]) -> Index {
        let add = |sum, (index, &stride)| self.add_scaled(sum, index, stride);
        self.recombine(index.iter().zip(strides).fold(Index::fixed(0), add))
    }

    /// The strides of a dense array whose axes lie in `order`, slowest first.
    pub fn strides(
        &self,
        shape: &[Size],
        order: impl DoubleEndedIterator<Item = usize>,
    ) -> Vec<Size> {
        let (mut strides, mut stride) = (vec![Size::ZERO; shape.len()], Size::ONE);
        for axis in order.rev() {
            strides[axis] = stride;
            stride = self.sizes.mul(stride, shape[axis]);
        }
        strides
    }

    /// The position of `index` in a row-major walk of `shape`.
    pub fn flatten(&self, index: &[Index], shape: &[Size]) -> Index {
        self.address(index, &self.strides(shape, 0..shape.len()))
    }

    pub fn vars_of(&self, index: &Index) -> VarSet {
        let vars = |&(atom, _): &(Atom, Size)| match atom {
            Atom::Var(var) => VarSet::of(&[var]),
            Atom::Component { of, .. } => self.delinearised[of].vars,
        };
        index.terms.iter().map(vars).collect()
    }

    /// How far `index` moves when `var` steps by one, if that is always the same.
    pub fn stride(&self, index: &Index, var: Var) -> Option<Size> {
        let through_component = |&(atom, _): &(Atom, Size)| matches!(atom, Atom::Component { of, .. } if self.delinearised[of].vars.contains(var));
        (!index.terms.iter().any(through_component)).then(|| index.step(var))
    }

    /// Whether `index` is a multiple of `width` wherever `var` is.
    pub fn is_aligned(&self, index: &Index, var: Var, width: usize) -> bool {
        let mut others = index.terms.iter().filter(|term| term.0 != Atom::Var(var));
        self.sizes.divides(width, index.offset) && others.all(|x| self.sizes.divides(width, x.1))
    }

    /// The least and greatest values that `index` can take, with some variables kept to `spans`.
    pub fn range(&self, index: &Index, spans: &[Span]) -> [Size; 2] {
        let sizes = self.sizes;
        let mut range = [index.offset; 2];
        for &(atom, step) in &index.terms {
            let (start, end) = match atom {
                Atom::Var(var) => match spans.iter().find(|span| span.var == var) {
                    Some(span) => (span.start, span.end),
                    None => (Size::ZERO, self.extent(var)),
                },
                Atom::Component { of, axis } => (Size::ZERO, self.delinearised[of].shape[axis]),
            };
            let mut ends = [start, sizes.sub(end, 1)];
            if sizes.less(step, 0) {
                ends.reverse();
            }
            range = [0, 1].map(|side| sizes.add(range[side], sizes.mul(ends[side], step)));
        }
        range
    }

    /// Whether `bound` holds always, or never, with some variables kept to `spans`.
    pub fn decide(&self, bound: &Bound, spans: &[Span]) -> Option<bool> {
        let [least, greatest] = self.range(&bound.0, spans);
        if self.sizes.less(least, 0) {
            self.sizes.less(greatest, 0).then_some(false)
        } else {
            Some(true)
        }
    }

    /// What is left to test of `bounds`, or `None` if they never all hold.
    pub fn condition(&self, bounds: impl IntoIterator<Item = Bound>) -> Option<Condition> {
        let mut condition = Condition::new();
        for mut bound in bounds {
            if let Some(holds) = self.decide(&bound, &[]) {
                holds.then_some(())?;
                continue;
            }
            if let [(_, step)] = &mut bound.0.terms[..] {
                let stride = self.sizes.abs(*step);
                bound.0.offset = self.sizes.div_floor(bound.0.offset, stride);
                *step = if stride == *step { 1 } else { -1 }.into();
            }
            if !condition.contains(&bound) {
                condition.push(bound);
            }
        }
        Some(condition)
    }

    /// `index < end`.
    pub fn below(&self, index: &Index, end: Size) -> Bound {
        Bound(self.add_scaled(Index::fixed(self.sizes.sub(end, 1)), index, -1))
    }

    /// `0 <= index < end`.
    pub fn within(&self, index: &Index, end: Size) -> [Bound; 2] {
        [Bound(index.clone()), self.below(index, end)]
    }

    /// Whether `a` and `b` differ for all values of their variables, taken independently.
    pub fn never_equal(&self, a: &Index, b: &Index) -> bool {
        let sizes = self.sizes;
        let ([a_least, a_greatest], [b_least, b_greatest]) =
            (self.range(a, &[]), self.range(b, &[]));
        if sizes.less(a_greatest, b_least) || sizes.less(b_greatest, a_least) {
            return true;
        }
        // They interleave if one step divides all the others, but not the gap between them.
        let steps: Vec<Size> =
            a.terms.iter().chain(&b.terms).map(|term| sizes.abs(term.1)).collect();
        steps.iter().copied().min_by(|&x, &y| sizes.compare(x, y)).is_some_and(|period| {
            let divides = |size| sizes.div_exact(size, period).is_some();
            steps.iter().copied().all(divides) && !divides(sizes.sub(a.offset, b.offset))
        })
    }
}
