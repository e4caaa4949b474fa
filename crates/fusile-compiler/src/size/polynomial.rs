//! Integer polynomials over a graph's symbols, in canonical form.

use smallvec::SmallVec;

/// A product of symbols, sorted. The empty one is 1.
type Monomial = SmallVec<[u32; 4]>;

/// A sum of monomials with coefficients that are not 0, from the lowest degree up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polynomial(Vec<(Monomial, i64)>);

impl Polynomial {
    pub(super) fn constant(value: i64) -> Polynomial {
        Polynomial::from_terms([(Monomial::new(), value)])
    }

    pub(super) fn symbol(symbol: u32) -> Polynomial {
        Polynomial(vec![(Monomial::from_elem(symbol, 1), 1)])
    }

    fn from_terms(terms: impl IntoIterator<Item = (Monomial, i64)>) -> Polynomial {
        let mut terms: Vec<_> = terms.into_iter().collect();
        terms.sort_unstable_by(|a, b| (a.0.len(), &a.0).cmp(&(b.0.len(), &b.0)));
        terms.dedup_by(|next, kept| {
            let alike = next.0 == kept.0;
            if alike {
                kept.1 = kept.1.wrapping_add(next.1);
            }
            alike
        });
        terms.retain(|term| term.1 != 0);
        Polynomial(terms)
    }

    pub(super) fn plus(&self, other: &Polynomial) -> Polynomial {
        Polynomial::from_terms(self.0.iter().chain(&other.0).cloned())
    }

    pub(super) fn times(&self, other: &Polynomial) -> Polynomial {
        Polynomial::from_terms(self.0.iter().flat_map(|(left, a)| {
            other.0.iter().map(move |(right, b)| {
                let mut product: Monomial = left.iter().chain(right).copied().collect();
                product.sort_unstable();
                (product, a.wrapping_mul(*b))
            })
        }))
    }

    /// Its terms that have symbols, and the one that has none.
    pub(super) fn split_constant(&self) -> (Polynomial, i64) {
        match self.0.split_first() {
            Some(((monomial, constant), rest)) if monomial.is_empty() => {
                (Polynomial(rest.to_vec()), *constant)
            }
            _ => (self.clone(), 0),
        }
    }

    pub(super) fn as_constant(&self) -> Option<i64> {
        let (variable, constant) = self.split_constant();
        variable.0.is_empty().then_some(constant)
    }

    pub(super) fn is_symbol(&self) -> bool {
        matches!(&self.0[..], [(monomial, 1)] if monomial.len() == 1)
    }

    pub(super) fn terms(&self) -> usize {
        self.0.len()
    }

    /// The terms that `divisor`'s leading term divides, divided by it: one step of long division.
    pub(super) fn leading_quotient(&self, divisor: &Polynomial) -> Polynomial {
        let (factors, scale) = divisor.0.last().expect("a divisor is not 0");
        Polynomial::from_terms(self.0.iter().filter_map(|(monomial, coefficient)| {
            let mut rest = monomial.clone();
            for factor in factors {
                rest.remove(rest.iter().position(|symbol| symbol == factor)?);
            }
            (coefficient % scale == 0).then_some((rest, coefficient / scale))
        }))
    }

    /// Its value, wrapping.
    #[inline]
    pub fn evaluate(&self, symbols: &[i64]) -> i64 {
        self.0.iter().fold(0i64, |sum, (monomial, coefficient)| {
            let factors = monomial.iter().map(|&symbol| symbols[symbol as usize]);
            sum.wrapping_add(factors.fold(*coefficient, i64::wrapping_mul))
        })
    }
}
