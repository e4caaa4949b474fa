//! Integers that are known while planning, yet stay arguments in the plan.
//!
//! The planner computes with [`Size`]s: polynomials over the graph's symbols. It may ask any
//! question about them, and gets the answer for the evaluation at hand; each answer is noted as a
//! [guard](Guards). It can never see a value itself, so a plan cannot assume more than it checks.
//!
//! Costs use size classes a factor of two wide, which are guarded too. So any sizes that pass the
//! guards would have led to the same plan, and results do not depend on which plans are cached.

mod guards;
mod measure;
mod polynomial;

pub use guards::Guards;
pub use measure::{Exact, Measure};
pub use polynomial::Polynomial;

use fusile_ir::graph::{Param, Symbols};
use guards::Derived;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// The longest loop that is unrolled, and the longest stride that is read as whole vectors.
///
/// Both need the number while planning, and only those up to [`Symbols::REACH`] are constants in a
/// graph. Folds and scans this short take their elements in row-major order, as
/// a [`ScalarFold`](crate::ScalarFold) does.
pub const SHORT: i64 = Symbols::REACH;

/// An extent, offset or stride. Two are `==` when they are the same polynomial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Size {
    Constant(i64),
    Variable(u32),
}

impl Size {
    pub const ZERO: Size = Size::Constant(0);
    pub const ONE: Size = Size::Constant(1);

    pub fn constant(self) -> Option<i64> {
        match self {
            Size::Constant(value) => Some(value),
            Size::Variable(_) => None,
        }
    }
}

impl From<i64> for Size {
    fn from(value: i64) -> Size {
        Size::Constant(value)
    }
}

/// A product with more terms than this gets a symbol of its own, or strides of high rank would
/// have exponentially many.
const MOST_TERMS: usize = 16;

/// The arithmetic of one planning run.
pub struct Sizes(RefCell<Tables>);

#[derive(Default)]
struct Tables {
    symbols: Vec<i64>,
    derived: Vec<Derived>,
    /// Each variable size, with its value.
    variables: Vec<(Polynomial, i64)>,
    numbers: FxHashMap<Polynomial, u32>,
    /// What is assumed of polynomials that have no constant term.
    ranges: BTreeMap<Size, RangeInclusive<i64>>,
}

impl Sizes {
    pub fn new(symbols: &Symbols) -> Sizes {
        Sizes(Tables { symbols: symbols.0.to_vec(), ..Tables::default() }.into())
    }

    pub fn guards(&self) -> Guards {
        let tables = self.0.borrow();
        let ranges =
            tables.ranges.iter().map(|(&size, range)| (self.polynomial(size), range.clone()));
        Guards { derived: tables.derived.clone(), ranges: ranges.collect() }
    }

    pub fn polynomial(&self, size: Size) -> Polynomial {
        match size {
            Size::Constant(value) => Polynomial::constant(value),
            Size::Variable(number) => self.0.borrow().variables[number as usize].0.clone(),
        }
    }

    fn intern(&self, polynomial: Polynomial) -> Size {
        if let Some(value) = polynomial.as_constant() {
            return Size::Constant(value);
        }
        let Tables { symbols, variables, numbers, .. } = &mut *self.0.borrow_mut();
        Size::Variable(*numbers.entry(polynomial).or_insert_with_key(|polynomial| {
            variables.push((polynomial.clone(), polynomial.evaluate(symbols)));
            variables.len() as u32 - 1
        }))
    }

    fn derive(&self, new: Derived) -> Size {
        let symbol = {
            let Tables { symbols, derived, .. } = &mut *self.0.borrow_mut();
            let number = derived.iter().position(|known| *known == new).unwrap_or_else(|| {
                symbols.push(new.evaluate(symbols));
                derived.push(new);
                derived.len() - 1
            });
            symbols.len() - derived.len() + number
        };
        self.intern(Polynomial::symbol(symbol as u32))
    }

    fn value(&self, size: Size) -> i64 {
        match size {
            Size::Constant(value) => value,
            Size::Variable(number) => self.0.borrow().variables[number as usize].1,
        }
    }

    fn assume(&self, size: Size, range: RangeInclusive<i64>) {
        if size.constant().is_some() {
            return;
        }
        let (variable, constant) = self.split_constant(size);
        let shift = |end: i64| {
            if end.unsigned_abs() >= i64::MAX as u64 { end } else { end.saturating_sub(constant) }
        };
        let ranges = &mut self.0.borrow_mut().ranges;
        let known = ranges.entry(variable).or_insert(i64::MIN..=i64::MAX);
        *known = shift(*range.start()).max(*known.start())..=shift(*range.end()).min(*known.end());
    }

    /// The value of `size` as text, for a dump. It records no guard, so no plan may depend on it.
    pub fn show(&self, size: Size) -> String {
        self.value(size).to_string()
    }

    pub fn param(&self, param: Param) -> Size {
        let symbol =
            param.symbol.map_or(Size::ZERO, |symbol| self.intern(Polynomial::symbol(symbol)));
        self.add(symbol, i64::from(param.plus))
    }

    /// The part that has symbols, and the constant term.
    pub fn split_constant(&self, size: Size) -> (Size, i64) {
        let (variable, constant) = self.polynomial(size).split_constant();
        (self.intern(variable), constant)
    }

    pub fn add(&self, a: Size, b: impl Into<Size>) -> Size {
        match (a, b.into()) {
            (Size::Constant(a), Size::Constant(b)) => a.wrapping_add(b).into(),
            (Size::ZERO, other) | (other, Size::ZERO) => other,
            (a, b) => self.intern(self.polynomial(a).plus(&self.polynomial(b))),
        }
    }

    pub fn sub(&self, a: Size, b: impl Into<Size>) -> Size {
        self.add(a, self.mul(b.into(), -1))
    }

    pub fn mul(&self, a: Size, b: impl Into<Size>) -> Size {
        match (a, b.into()) {
            (Size::Constant(a), Size::Constant(b)) => a.wrapping_mul(b).into(),
            (Size::ZERO, _) | (_, Size::ZERO) => Size::ZERO,
            (Size::ONE, other) | (other, Size::ONE) => other,
            (a, b) => {
                let (left, right) = (self.polynomial(a), self.polynomial(b));
                let product = left.times(&right);
                if product.terms() > MOST_TERMS.max(left.terms()).max(right.terms()) {
                    self.derive(Derived::Alias(product))
                } else {
                    self.intern(product)
                }
            }
        }
    }

    pub fn product(&self, factors: impl IntoIterator<Item = Size>) -> Size {
        factors.into_iter().fold(Size::ONE, |product, factor| self.mul(product, factor))
    }

    /// `a / b` rounded down, for a positive `b`.
    pub fn div_floor(&self, a: Size, b: impl Into<Size>) -> Size {
        let b = b.into();
        if let (Size::Constant(a), Size::Constant(b)) = (a, b) {
            return a.div_euclid(b).into();
        }
        // Long division keeps the result a polynomial, in which later terms can cancel.
        let (mut quotient, mut rest) = (Size::ZERO, a);
        for _ in 0..4 {
            let step = self.leading_quotient(rest, b);
            (quotient, rest) = (self.add(quotient, step), self.sub(rest, self.mul(step, b)));
        }
        match rest {
            Size::ZERO => quotient,
            Size::Constant(_) if !self.less(rest, 0) && self.less(rest, b) => quotient,
            _ => self.derive(Derived::Quotient(self.polynomial(a), self.polynomial(b))),
        }
    }

    /// `a / b` rounded up, for a positive `b`.
    pub fn div_ceil(&self, a: Size, b: impl Into<Size>) -> Size {
        self.add(self.div_floor(self.sub(a, 1), b), 1)
    }

    /// How many times `b` goes into `a`, judging by `b`'s leading term alone. It assumes nothing.
    pub fn leading_quotient(&self, a: Size, b: Size) -> Size {
        self.intern(self.polynomial(a).leading_quotient(&self.polynomial(b)))
    }

    /// `a / b`, if the positive `b` divides `a`.
    pub fn div_exact(&self, a: Size, b: Size) -> Option<Size> {
        let quotient = self.div_floor(a, b);
        self.equal(self.mul(quotient, b), a).then_some(quotient)
    }

    pub fn divides(&self, divisor: usize, size: Size) -> bool {
        self.div_exact(size, (divisor as i64).into()).is_some()
    }

    pub fn less(&self, a: Size, b: impl Into<Size>) -> bool {
        let difference = self.sub(a, b);
        let less = self.value(difference) < 0;
        self.assume(difference, if less { i64::MIN..=-1 } else { 0..=i64::MAX });
        less
    }

    pub fn compare(&self, a: Size, b: impl Into<Size>) -> Ordering {
        let b = b.into();
        match () {
            _ if self.less(a, b) => Ordering::Less,
            _ if self.less(b, a) => Ordering::Greater,
            _ => Ordering::Equal,
        }
    }

    pub fn equal(&self, a: Size, b: impl Into<Size>) -> bool {
        self.compare(a, b).is_eq()
    }

    pub fn abs(&self, a: Size) -> Size {
        if self.less(a, 0) { self.mul(a, -1) } else { a }
    }

    /// Roughly the magnitude of `size`, for weighing costs: all values within a factor of two
    /// share an estimate, and so a plan.
    pub fn estimate(&self, size: Size) -> f64 {
        if let Some(value) = size.constant() {
            return value.unsigned_abs() as f64;
        }
        // Classing `n` and `n - 2` by `n` keeps them from falling on two sides of a boundary.
        let (variable, _) = self.split_constant(size);
        self.class(if self.polynomial(variable).is_symbol() { variable } else { size })
    }

    /// The power of two nearest to the magnitude of `size`. Unlike an [estimate](Self::estimate), it
    /// follows from the value alone, whichever symbols the graph has for it.
    pub fn class(&self, size: Size) -> f64 {
        let size = self.abs(size);
        let centre = centre(self.value(size));
        let start = |centre: i64| centre - centre / 3;
        let end = centre.checked_mul(2).map_or(i64::MAX, |next| start(next) - 1);
        self.assume(size, if centre == 1 { 0..=1 } else { start(centre)..=end });
        centre as f64
    }
}

/// Classes are centred on the powers of two, which are the commonest extents.
#[inline]
fn centre(magnitude: i64) -> i64 {
    1 << (magnitude.saturating_add(magnitude / 2) | 1).ilog2()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan_with(values: &[i64]) -> (Sizes, Vec<Size>) {
        let mut symbols = Symbols::default();
        let params: Vec<Param> = values.iter().map(|&value| symbols.param(value)).collect();
        let sizes = Sizes::new(&symbols);
        let values = params.into_iter().map(|param| sizes.param(param)).collect();
        (sizes, values)
    }

    fn admits(sizes: &Sizes, symbols: &[i64]) -> bool {
        sizes.guards().check(&Symbols(symbols.into())).is_some()
    }

    #[test]
    fn neighbouring_extents_cancel_without_a_guard() {
        let (sizes, n) = plan_with(&[194, 192]);
        assert_eq!(sizes.sub(n[0], n[1]), Size::Constant(2));
        assert_eq!(sizes.div_exact(sizes.mul(n[0], n[1]), n[1]), Some(n[0]));
        assert!(admits(&sizes, &[77]));
    }

    #[test]
    fn an_answer_holds_wherever_the_guards_do() {
        let (sizes, n) = plan_with(&[100, 300]);
        assert!(sizes.div_exact(n[1], n[0]).is_some() && sizes.less(n[0], 150));
        assert!(admits(&sizes, &[149, 596]));
        assert!(!admits(&sizes, &[149, 597]) && !admits(&sizes, &[150, 600]));
    }

    #[test]
    fn values_share_guards_exactly_when_they_share_an_estimate() {
        let estimate = |value| {
            let (sizes, n) = plan_with(&[value]);
            (sizes.estimate(n[0]), sizes)
        };
        for value in 9..200 {
            let (class, sizes) = estimate(value);
            for other in 9..400 {
                assert_eq!(
                    admits(&sizes, &[other]),
                    estimate(other).0 == class,
                    "{value}, {other}"
                );
            }
        }
    }
}
