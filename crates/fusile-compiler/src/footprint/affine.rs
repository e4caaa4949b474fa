//! The integers that a value can be in each iteration.

use fusile_ir::{DType, Elementwise};
use smallvec::SmallVec;

/// In the iteration at `p`, the value lies from `steps·p + low` to `steps·p + high`.
#[derive(Clone, Debug, PartialEq)]
pub struct Affine {
    /// One for each axis of the parallel loop.
    pub steps: SmallVec<[i64; 3]>,
    /// The least value in the first iteration.
    pub low: i64,
    /// The greatest.
    pub high: i64,
}

/// The extents of the parallel loop, none of which is 0.
#[derive(Clone, Copy)]
pub struct Space<'a>(pub &'a [i64]);

impl Space<'_> {
    pub fn between(self, low: i64, high: i64) -> Affine {
        Affine { steps: SmallVec::from_elem(0, self.0.len()), low, high }
    }

    pub fn index(self, axis: usize) -> Affine {
        let mut index = self.between(0, 0);
        index.steps[axis] = 1;
        index
    }

    /// The least and the greatest value in any iteration, unless they overflow.
    pub fn range(self, value: &Affine) -> Option<[i64; 2]> {
        value.steps.iter().zip(self.0).try_fold(
            [value.low, value.high],
            |[low, high], (&step, &extent)| {
                let travel = step.checked_mul(extent - 1)?;
                Some([low.checked_add(travel.min(0))?, high.checked_add(travel.max(0))?])
            },
        )
    }

    /// Any element of `dtype`, if an `i64` holds them all.
    pub fn any(self, dtype: DType) -> Option<Affine> {
        let spare = 64 - dtype.real().bits();
        match dtype {
            DType::Bool => Some(self.between(0, 1)),
            _ if dtype.is_signed() => Some(self.between(i64::MIN >> spare, i64::MAX >> spare)),
            _ if dtype.is_integer() => Some(self.between(0, (u64::MAX >> spare).try_into().ok()?)),
            _ => None,
        }
    }

    /// `value`, unless `dtype` would make it wrap.
    pub fn within(self, value: Affine, dtype: DType) -> Option<Affine> {
        let ([low, high], all) =
            (self.range(&value)?, self.any(dtype).unwrap_or(self.between(0, i64::MAX)));
        (dtype.is_integer() && all.low <= low && high <= all.high).then_some(value)
    }

    /// What either may be.
    pub fn union(self, a: &Affine, b: &Affine) -> Option<Affine> {
        if a.steps == b.steps {
            return Some(Affine { low: a.low.min(b.low), high: a.high.max(b.high), ..a.clone() });
        }
        let (a, b) = (self.range(a)?, self.range(b)?);
        Some(self.between(a[0].min(b[0]), a[1].max(b[1])))
    }

    /// The counter of a loop from `start` towards `end`.
    pub fn counter(self, start: &Affine, end: &Affine, step: i32) -> Option<Affine> {
        let last = sum(end, &self.between(1, 1), -i64::from(step.signum()))?;
        let (first, last) = if step > 0 { (start, &last) } else { (&last, start) };
        let mut counter = match first.steps == last.steps {
            true => Affine { high: last.high, ..first.clone() },
            false => self.between(self.range(first)?[0], self.range(last)?[1]),
        };
        counter.high = counter.high.max(counter.low);
        Some(counter)
    }

    /// The result of `op` on integers, before it wraps. An operand that is `None` may be anything.
    pub fn apply(self, op: Elementwise, operands: &[Option<&Affine>]) -> Option<Affine> {
        use Elementwise::*;
        let range = |at: usize| self.range(operands[at]?);
        let exact = |at: usize| range(at).filter(|[low, high]| low == high).map(|range| range[0]);
        let zero = self.between(0, 0);
        let [low, high] = match op {
            Cast(_) => return operands[0].cloned(),
            Negative => return sum(&zero, operands[0]?, -1),
            Add => return sum(operands[0]?, operands[1]?, 1),
            Subtract => return sum(operands[0]?, operands[1]?, -1),
            Where => return self.union(operands[1]?, operands[2]?),
            Multiply if exact(1).is_some() => return sum(&zero, operands[0]?, exact(1)?),
            Multiply if exact(0).is_some() => return sum(&zero, operands[1]?, exact(0)?),
            Multiply => {
                let (a, b) = (range(0)?, range(1)?);
                let corner = |at: usize| a[at / 2].checked_mul(b[at % 2]);
                let corners = [corner(0)?, corner(1)?, corner(2)?, corner(3)?];
                [*corners.iter().min()?, *corners.iter().max()?]
            }
            Minimum => [range(0)?[0].min(range(1)?[0]), range(0)?[1].min(range(1)?[1])],
            Maximum => [range(0)?[0].max(range(1)?[0]), range(0)?[1].max(range(1)?[1])],
            Remainder => [0, range(1).filter(|divisor| divisor[0] > 0)?[1] - 1],
            And => [0, (0..2).filter_map(range).filter(|x| x[0] >= 0).map(|x| x[1]).min()?],
            FloorDivide => {
                let divisor = exact(1).filter(|&divisor| divisor > 0)?;
                range(0)?.map(|end| end.div_euclid(divisor))
            }
            _ => return None,
        };
        Some(self.between(low, high))
    }
}

/// `a + b * factor`.
fn sum(a: &Affine, b: &Affine, factor: i64) -> Option<Affine> {
    let term = |a: i64, b: i64| a.checked_add(b.checked_mul(factor)?);
    let [low, high] = if factor < 0 { [b.high, b.low] } else { [b.low, b.high] };
    let steps = a.steps.iter().zip(&b.steps).map(|(&a, &b)| term(a, b)).collect::<Option<_>>()?;
    Some(Affine { steps, low: term(a.low, low)?, high: term(a.high, high)? })
}
