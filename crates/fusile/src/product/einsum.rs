//! Einstein's notation: its subscripts, and the order in which the operands are contracted.

use super::result_dtype;
use super::term::{Label, Term, merge_twins};
use crate::operand::result_type;
use crate::reduce::accumulator;
use crate::shape::check_shape;
use crate::view::Lens;
use crate::{Array, DType, Result};
use fusile_ir::MAX_RANK;
use std::borrow::Borrow;
use std::collections::BTreeMap;

fallible! {
    /// The sum of products that `subscripts` describes, as in NumPy. The operands are contracted
    /// in pairs, the cheapest first, and each pair as a matrix product where it is one.
    ///
    /// ```
    /// use fusile::{array, einsum};
    ///
    /// let (a, v) = (array![[1, 2], [3, 4]], array![1, 10]);
    /// assert_eq!(einsum("ij,jk,k->i", &[&a, &a, &v]), array![107, 235]);
    /// assert_eq!(einsum("ii", &[a]).item::<i32>(), 5);
    /// ```
    fn einsum / try_einsum(subscripts: &str, operands: &[impl Borrow<Array>]) -> Array =
        einsum_as(subscripts, operands, None);
}

/// [`einsum`], accumulated in `dtype` if that is given.
pub fn einsum_as(
    subscripts: &str,
    operands: &[impl Borrow<Array>],
    dtype: Option<DType>,
) -> Result<Array> {
    let operands: Vec<&Array> = operands.iter().map(Borrow::borrow).collect();
    let common = result_type(operands.iter().map(|x| x.dtype()), std::iter::empty());
    let dtype = result_dtype("einsum", common, dtype)?;
    let shapes: Vec<&[usize]> = operands.iter().map(|x| x.shape()).collect();
    let (inputs, output) = parse(subscripts, &shapes)?;
    let extents = extents(&inputs, &shapes)?;
    let shape: Vec<usize> = output.iter().map(|label| extents[label]).collect();
    check_shape("einsum", &shape)?;

    let working = accumulator(dtype);
    let term = |(x, labels): (&&Array, &Vec<Label>)| Term::new(&x.astype(dtype), labels);
    let mut terms: Vec<Term> = operands.iter().zip(&inputs).map(term).collect::<Result<_>>()?;
    while let Some([first, second]) = cheapest_pair(&terms, &extents) {
        let (b, a) = (terms.remove(second), terms.remove(first));
        let needed = terms.iter().flat_map(|term| &term.labels).chain(&output);
        let product = a.contract("einsum", b, &needed.copied().collect::<Vec<_>>(), working)?;
        terms.insert(first, product);
    }
    let last = terms.pop().expect("there is an operand");
    Ok(last.summed(|label| output.contains(&label), working)?.arranged(&output)?.astype(dtype))
}

/// The view that `subscripts` describes of what `lens` shows, if they sum over nothing.
pub fn einsum_view(subscripts: &str, mut lens: Lens) -> Result<Option<Lens>> {
    let (mut inputs, output) = parse(subscripts, &[lens.shape()])?;
    extents(&inputs, &[lens.shape()])?;
    let mut labels = inputs.remove(0);
    if !labels.iter().all(|label| output.contains(label)) {
        return Ok(None);
    }
    while let Some([first, second]) = merge_twins(&mut labels) {
        lens = lens.diagonal(0, first, second)?;
    }
    let axis = |label: &Label| labels.iter().position(|own| own == label);
    lens.permute_dims(output.iter().filter_map(axis).collect::<Vec<usize>>()).map(Some)
}

/// The two terms that take the fewest multiplications, of those that share a label if any do.
fn cheapest_pair(terms: &[Term], extents: &BTreeMap<Label, usize>) -> Option<[usize; 2]> {
    let rank = |pair: &[usize; 2]| {
        let [a, b] = pair.map(|at| &terms[at].labels);
        let all = a.iter().chain(b.iter().filter(|label| !a.contains(label)));
        let work = all.fold(1usize, |work, label| work.saturating_mul(extents[label]));
        (!a.iter().any(|label| b.contains(label)), work)
    };
    (0..terms.len())
        .flat_map(|second| (0..second).map(move |first| [first, second]))
        .min_by_key(rank)
}

/// The labels of each operand's axes, and of the result's. A letter's is its code. The axes under
/// `...` come before all letters, and count back from [`MAX_RANK`] so that they broadcast.
fn parse(subscripts: &str, shapes: &[&[usize]]) -> Result<(Vec<Vec<Label>>, Vec<Label>)> {
    let text = subscripts.replace(' ', "");
    let (inputs, output) = text.split_once("->").map_or((&*text, None), |(a, b)| (a, Some(b)));
    let (named, given) = (inputs.split(',').count(), shapes.len());
    if named != given {
        fail!(Value, "einsum: '{subscripts}' names {named} operands, but there are {given}");
    }
    let labels = |word: &str, unnamed: usize| {
        let (before, after) = word.split_once("...").unwrap_or((word, ""));
        if let Some(stray) = before.chars().chain(after.chars()).find(|c| !c.is_ascii_alphabetic())
        {
            fail!(
                Value,
                "einsum: '{stray}' has no meaning in '{subscripts}'. Label axes with letters."
            );
        }
        let dots = (MAX_RANK - unnamed..MAX_RANK).filter(|_| word.contains("..."));
        let [before, after] = [before, after].map(|letters| letters.bytes().map(Label::from));
        Ok(before.chain(dots).chain(after).collect::<Vec<Label>>())
    };
    let input = |(word, shape): (&str, &&[usize])| {
        let labels = labels(word, shape.len().saturating_sub(word.replace("...", "").len()))?;
        if labels.len() != shape.len() {
            fail!(
                Shape,
                "einsum: '{word}' must label each axis of {shape:?}. '...' stands for any number."
            );
        }
        Ok(labels)
    };
    let inputs: Vec<Vec<Label>> =
        inputs.split(',').zip(shapes).map(input).collect::<Result<_>>()?;

    let mut counts = BTreeMap::new();
    inputs.iter().flatten().for_each(|&label| *counts.entry(label).or_insert(0) += 1);
    let Some(word) = output else {
        let free = counts.into_iter().filter(|&(label, count)| label < MAX_RANK || count == 1);
        return Ok((inputs, free.map(|(label, _)| label).collect()));
    };
    let unnamed = counts.range(..MAX_RANK).count();
    if unnamed > 0 && !word.contains("...") {
        fail!(
            Value,
            "einsum: the result of '{subscripts}' needs a '...' for its operands' unlabelled axes"
        );
    }
    let output = labels(word, unnamed)?;
    for (at, label) in output.iter().enumerate() {
        if !counts.contains_key(label) || output[..at].contains(label) {
            let name = spelling(*label);
            fail!(
                Value,
                "einsum: in '{subscripts}', the result's '{name}' must label an operand's axis, and come once"
            );
        }
    }
    Ok((inputs, output))
}

/// The extent along each label. One of 1 broadcasts, though not within an operand.
fn extents(inputs: &[Vec<Label>], shapes: &[&[usize]]) -> Result<BTreeMap<Label, usize>> {
    let mut extents = BTreeMap::new();
    for (labels, &shape) in inputs.iter().zip(shapes) {
        for (&label, &extent) in labels.iter().zip(shape) {
            let known = extents.entry(label).or_insert(1);
            let twin = labels.iter().zip(shape).find(|x| *x.0 == label && *x.1 != extent);
            let rival = (*known != 1 && extent != 1 && *known != extent).then_some(*known);
            if let Some(other) = twin.map(|x| *x.1).or(rival) {
                let name = spelling(label);
                fail!(
                    Shape,
                    "einsum: '{name}' has extent {extent} in {shape:?}, but {other} elsewhere"
                );
            }
            *known = if extent == 1 { *known } else { extent };
        }
    }
    Ok(extents)
}

fn spelling(label: Label) -> String {
    if label < MAX_RANK { "...".into() } else { char::from(label as u8).into() }
}
