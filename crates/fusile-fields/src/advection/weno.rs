//! Weighted essentially non-oscillatory reconstruction, with the weights of WENO-Z (Borges, Carmona, Costa
//! and Don, 2008; Castro, Costa and Don, 2011).
//!
//! A wide stencil is a blend of narrow ones. Where the field is smooth they get their ideal weights, which give
//! the full order, and one that straddles a front gets almost none. The weights depend only on ratios, so
//! the result does not depend on the field's unit.

use super::scheme::combination;
use fusile::{Array, Result};

/// A narrow stencil. Its lists are the weights of its differences.
struct Candidate {
    ideal: f64,
    /// Its correction to the upwind point, over the family's divisor.
    correction: &'static [i32],
    /// Its estimates of the first, second and third derivatives there.
    derivatives: &'static [&'static [i32]],
}

struct Family {
    candidates: &'static [Candidate],
    divisor: f64,
    /// What the square of each derivative adds to a candidate's roughness, as Jiang and Shu define it.
    roughness: &'static [f64],
    /// The sum of roughnesses that cancels to a high order where the field is smooth.
    contrast: &'static [i32],
}

const fn candidate(
    ideal: f64,
    correction: &'static [i32],
    derivatives: &'static [&'static [i32]],
) -> Candidate {
    Candidate { ideal, correction, derivatives }
}

const THIRD: Family = Family {
    candidates: &[candidate(1.0, &[1], &[&[1]]), candidate(2.0, &[1], &[&[1]])],
    divisor: 2.0,
    roughness: &[1.0],
    contrast: &[],
};

const FIFTH: Family = Family {
    candidates: &[
        candidate(1.0, &[-2, 5], &[&[-1, 3], &[1, -1]]),
        candidate(6.0, &[1, 2], &[&[1, 1], &[1, -1]]),
        candidate(3.0, &[4, -1], &[&[3, -1], &[1, -1]]),
    ],
    divisor: 6.0,
    roughness: &[1.0, 13.0 / 3.0],
    contrast: &[1, 0, -1],
};

const SEVENTH: Family = Family {
    candidates: &[
        candidate(1.0, &[3, -10, 13], &[&[2, -7, 11], &[1, -3, 2], &[1, -2, 1]]),
        candidate(12.0, &[-1, 4, 3], &[&[-1, 5, 2], &[0, 1, -1], &[1, -2, 1]]),
        candidate(18.0, &[1, 6, -1], &[&[2, 5, -1], &[1, -1, 0], &[1, -2, 1]]),
        candidate(4.0, &[9, -4, 1], &[&[11, -7, 2], &[2, -3, 1], &[1, -2, 1]]),
    ],
    divisor: 12.0,
    roughness: &[1.0, 39.0, 781.0 / 20.0],
    contrast: &[1, 3, -3, -1],
};

/// No roughness counts as less than this much of the contrast, so that no weight overflows.
const SMOOTHEST: f64 = 1e-12;

/// Keeps 0 / 0 out of a constant field. It is a normal number in `Float32`.
const TINY: f64 = 1e-37;

/// At the third order, none counts as less than this much of the median. More would overshoot a front.
const OF_THE_MEDIAN: f64 = 1e-3;

/// The correction to the upwind point, given 3, 5 or 7 differences in the direction of the flow.
pub(super) fn correction(differences: &[Array]) -> Result<Array> {
    let family = [&THIRD, &FIFTH, &SEVENTH][differences.len() / 2 - 1];
    let stencils = || family.candidates.iter().enumerate().map(|(at, x)| (x, &differences[at..]));
    let roughness = |(candidate, differences): (&Candidate, &[Array])| {
        let mut squares =
            candidate.derivatives.iter().map(|x| combination(x, differences)?.try_pow(2));
        let first = squares.next().expect("it has a slope");
        squares.zip(&family.roughness[1..]).fold(first, |sum, (x, &k)| sum?.try_add(x?.try_mul(k)?))
    };
    let roughnesses = stencils().map(roughness).collect::<Result<Vec<_>>>()?;
    let (contrast, typical) = match &roughnesses[..] {
        // Three points cannot tell a smooth peak from a front, and would lose an order at each. A fourth can
        // (Baeza, Bürger, Mulet and Zorío, 2020): at a peak only one of three slopes is small.
        [a, b] => {
            let median = a.try_maximum(b)?.try_minimum(differences[2].try_pow(2)?)?;
            let median = median.try_maximum(a.try_minimum(b)?)?;
            let contrast = combination(&[1, -2, 1], differences)?.try_pow(2)?;
            (contrast, Some(median.try_mul(OF_THE_MEDIAN)?))
        }
        all => (combination(family.contrast, all)?.abs(), None),
    };
    let least = contrast.try_mul(SMOOTHEST)?.try_add(TINY)?;
    let least = typical.map_or(Ok(least.clone()), |typical| least.try_add(typical))?;

    let mut terms = stencils().zip(&roughnesses).map(|((candidate, differences), roughness)| {
        let ratio = contrast.try_div(roughness.try_add(&least)?)?;
        let weight = ratio.try_pow(2)?.try_add(1.0)?.try_mul(candidate.ideal)?;
        Ok::<_, fusile::Error>([
            weight.try_mul(combination(candidate.correction, differences)?)?,
            weight,
        ])
    });
    let first = terms.next().expect("there are candidates")?;
    let [sum, weight] = terms.try_fold(first, |[sum, total], term| {
        term.and_then(|[term, weight]| Ok([sum.try_add(term)?, total.try_add(weight)?]))
    })?;
    sum.try_div(weight.try_mul(family.divisor)?)
}
