//! `bincount` and the histograms: a scatter-add into bins.

use super::bounds::{Bounds, all_positions};
use super::take::along_axis;
use super::write::scatter;
use crate::elementwise::cast;
use crate::export::item;
use crate::shape::check_shape;
use crate::{Array, DType, Device, Kind, Result, Side, try_eval, try_where};
use fusile_ir::Scalar;
use fusile_ir::program::Combine;
use fusile_runtime::Lazy;

/// The bins of a histogram, and how it counts. Each bin holds its lower edge, and the last its
/// upper edge too.
///
/// ```
/// use fusile::{Histogram, array};
///
/// let x = array![0.5, 1.0, 1.5, 4.0];
/// let (counts, edges) = x.histogram(&Histogram::equal(2).range(0.0, 2.0));
/// assert_eq!((counts, edges), (array![1, 2], array![0.0, 1.0, 2.0]));
/// assert_eq!(x.histogram(&Histogram::edges(array![0, 1, 4])).0, array![1, 3]);
/// ```
#[derive(Clone, Debug)]
pub struct Histogram {
    bins: Bins,
    range: Option<[f64; 2]>,
    weights: Option<Array>,
    density: bool,
}

#[derive(Clone, Debug)]
enum Bins {
    Equal(usize),
    Edges(Array),
}

impl Histogram {
    /// `count` bins of equal width, from the least element to the greatest.
    pub fn equal(count: usize) -> Histogram {
        Histogram { bins: Bins::Equal(count), range: None, weights: None, density: false }
    }

    /// The bins between these edges, which must not decrease.
    pub fn edges(edges: Array) -> Histogram {
        Histogram { bins: Bins::Edges(edges), ..Histogram::equal(0) }
    }

    /// Makes equal bins span this range. Elements outside it are left out.
    pub fn range(self, first: f64, last: f64) -> Histogram {
        Histogram { range: Some([first, last]), ..self }
    }

    /// Counts each element as its weight, in place of 1.
    pub fn weights(self, weights: Array) -> Histogram {
        Histogram { weights: Some(weights), ..self }
    }

    /// Scales the counts so that their integral over the bins is 1.
    pub fn density(self) -> Histogram {
        Histogram { density: true, ..self }
    }
}

impl Array {
    fallible! {
        /// How often each of 0, 1, 2 and so on occurs in this vector, or else the `Float64` sum of
        /// its `weights`. The result reaches the greatest element, and has at least `min_len`.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![1, 3, 1].bincount(None, 0), array![0, 2, 0, 1]);
        /// ```
        fn bincount / try_bincount(&self, weights: Option<&Array>, min_len: usize) -> Array =
            bincount(self, weights, min_len);
        /// How many elements fall in each bin, and the bins' edges.
        fn histogram / try_histogram(&self, bins: &Histogram) -> (Array, Array) = histogram(self, bins);
    }
}

fallible! {
    /// How many of the points with these `coordinates` fall in each cell of the grid with these
    /// `edges`, or the sum of their `weights`, as `Float64`. With `density`, the integral is 1.
    ///
    /// ```
    /// use fusile::{array, histogram2d};
    ///
    /// let (x, y, edges) = (array![0.5, 0.5, 2.0], array![0.5, 0.7, 0.0], array![0, 1, 2]);
    /// assert_eq!(histogram2d([&x, &y], [&edges; 2], None, false), array![[2, 0], [1, 0]]);
    /// ```
    fn histogram2d / try_histogram2d(
        coordinates: [&Array; 2], edges: [&Array; 2], weights: Option<&Array>, density: bool
    ) -> Array = count_in_plane(coordinates, edges, weights, density);
}

/// For each of `len` bins, how many of `bins` name it, or the sum of their `weights` as `dtype`.
fn tally(bins: &Array, weights: Option<(&Array, DType)>, len: usize) -> Lazy {
    let values = match weights {
        Some((weights, dtype)) => cast(weights.value(), dtype),
        None => Lazy::scalar(Scalar::from_i64(DType::Int64, 1)),
    };
    let zeros = Array::splat(Scalar::from_i64(values.dtype(), 0), &[len]).value();
    if bins.is_empty() {
        zeros.beside(&bins.base)
    } else {
        scatter(&zeros, 1, bins, &values, Some(Combine::Add))
    }
}

fn check_weights(operation: &str, x: &Array, weights: Option<&Array>) -> Result<()> {
    if let Some(weights) = weights.map(Array::shape).filter(|&shape| shape != x.shape()) {
        fail!(Shape, "{operation}: the weights {weights:?} must have the shape {:?}", x.shape());
    }
    crate::device::common(operation, weights.into_iter().chain([x]).map(|x| &x.base)).map(drop)
}

fn bincount(x: &Array, weights: Option<&Array>, min_len: usize) -> Result<Array> {
    if x.ndim() != 1 {
        fail!(Shape, "bincount: needs a vector, not the shape {:?}", x.shape());
    }
    if x.dtype().kind() >= Kind::Float {
        fail!(Type, "bincount: counts integers, not {}. Use histogram.", x.dtype());
    }
    check_weights("bincount", x, weights)?;
    if weights.is_some_and(|weights| weights.dtype().is_complex()) {
        fail!(Type, "bincount: the weights must be real");
    }
    let bounds = if x.is_empty() { Bounds::below(0) } else { Bounds::exact(x)? };
    if bounds.least < 0 {
        fail!(Value, "bincount: cannot count the negative number {}", bounds.least);
    }
    let len = min_len.max((bounds.greatest as usize).wrapping_add(1));
    check_shape("bincount", &[len])?;
    Ok(Array::whole(tally(x, weights.map(|weights| (weights, DType::Float64)), len)))
}

fn histogram(x: &Array, how: &Histogram) -> Result<(Array, Array)> {
    check_weights("histogram", x, how.weights.as_ref())?;
    if x.dtype().is_complex() {
        fail!(Type, "histogram: not defined on {}. Take the real part.", x.dtype());
    }
    // Each element's bin, counting from 1. Those below the first edge get 0.
    let (bins, edges) = match &how.bins {
        Bins::Equal(count) => {
            let device =
                how.weights.as_ref().filter(|_| x.base.device() == Ok(None)).unwrap_or(x).device();
            let edges = equal_edges(x, *count, how.range)?.try_to_device(device)?;
            // On a GPU, `Float64` is slow or absent.
            let find = if device == Device::Cpu { find_equal_bins } else { find_bins };
            (find(&x.astype(edges.dtype()), &edges)?, edges)
        }
        Bins::Edges(edges) => (find_bins(x, edges)?, edges.clone()),
    };
    let len = edges.len() - 1;
    let weights = how.weights.as_ref().map(|weights| match weights.dtype() {
        dtype if dtype.kind() < Kind::Float => (weights, DType::Int64),
        dtype if bins.device().supports(DType::Float64) => (weights, dtype.promote(DType::Float64)),
        dtype => (weights, dtype.promote(DType::Float32)),
    });
    let counts = Array::whole(tally(&bins, weights, len + 2)).stretch(0, 1, len);
    let counts = counts.astype(how.weights.as_ref().map_or(DType::Int64, Array::dtype));
    if !how.density {
        return Ok((counts, edges));
    }
    let widths = edges.stretch(0, 1, len).try_sub(edges.stretch(0, 0, len))?.astype(DType::Float64);
    Ok((counts.try_div(widths)?.try_div(counts.try_sum(..)?)?, edges))
}

fn count_in_plane(
    [x, y]: [&Array; 2],
    edges: [&Array; 2],
    weights: Option<&Array>,
    density: bool,
) -> Result<Array> {
    if x.ndim() != 1 || x.shape() != y.shape() {
        let (x, y) = (x.shape(), y.shape());
        fail!(Shape, "histogram2d: needs two vectors of one length, not {x:?} and {y:?}");
    }
    if [x, y].into_iter().chain(weights).any(|x| x.dtype().is_complex()) {
        fail!(Type, "histogram2d: the coordinates and the weights must be real");
    }
    check_weights("histogram2d", x, weights)?;
    // A border of bins takes the points that are outside.
    let [height, width] = edges.map(|edges| edges.len() + 1);
    check_shape("histogram2d", &[height, width])?;
    let bins = find_bins(x, edges[0])?.try_mul(width)?.try_add(find_bins(y, edges[1])?)?;
    let counts = tally(&bins, weights.map(|weights| (weights, DType::Float64)), height * width);
    let counts = Array::whole(counts).try_reshape([height, width])?.astype(DType::Float64);
    let counts = counts.stretch(0, 1, height - 2).stretch(1, 1, width - 2);
    if !density {
        return Ok(counts);
    }
    let areas = edges[0].try_diff(1, 0)?.try_outer(&edges[1].try_diff(1, 0)?)?;
    counts.try_div(areas)?.try_div(counts.try_sum(..)?)
}

/// NumPy's edges, which it computes in the dtype of the data unless the range is given.
fn equal_edges(x: &Array, count: usize, range: Option<[f64; 2]>) -> Result<Array> {
    if count == 0 {
        fail!(Value, "histogram: needs at least one bin");
    }
    check_shape("histogram", &[count.saturating_add(2)])?;
    let dtype = if x.dtype().is_float() { x.dtype() } else { DType::Float64 };
    let ([first, last], working) = match range {
        Some(range) => (range, DType::Float64),
        None if x.is_empty() => ([0.0, 1.0], DType::Float64),
        None => {
            let ends = [x.try_min(..)?, x.try_max(..)?];
            try_eval(&ends)?;
            ([item(&ends[0])?.re(), item(&ends[1])?.re()], dtype)
        }
    };
    if !(first.is_finite() && last.is_finite() && first <= last) {
        fail!(Value, "histogram: the range from {first} to {last} must be finite and not decrease");
    }
    let margin = if first == last { 0.5 } else { 0.0 };
    let [first, last] = [first - margin, last + margin].map(|end| {
        Array::whole(Lazy::scalar(Scalar::from_f64(working, end)).adopted_by(Some(Device::Cpu)))
    });
    let (numbers, step) = (all_positions(count + 1), last.try_sub(&first)?.try_div(count)?);
    let edges = numbers.astype(working).try_mul(step)?.try_add(first)?;
    let edges = try_where(numbers.try_equal(count)?, last, edges)?.astype(dtype);
    try_eval(&[&edges])?;
    if !edges.stretch(0, 0, count).try_less(edges.stretch(0, 1, count))?.try_all(..)?.try_item()? {
        fail!(Value, "histogram: the range is too narrow for {count} bins of {dtype}");
    }
    Ok(edges)
}

/// Arithmetic finds the bin to within one, and its edges settle it.
fn find_equal_bins(x: &Array, edges: &Array) -> Result<Array> {
    let count = edges.len() - 1;
    let [first, last] = [0, count].map(|at| item(&edges.stretch(0, at, 1)).map(Scalar::re));
    let (first, last) = (first?, last?);
    let scaled = x.astype(DType::Float64).try_sub(first)?.try_div(last - first)?.try_mul(count)?;
    let guess = scaled.astype(DType::Int64).try_clip(0, count - 1)?.try_reshape(-1)?;
    let edge =
        |after| along_axis(&edges.stretch(0, after, count), &guess, 0).try_reshape(x.shape());
    let (lower, upper) = (edge(0)?, edge(1)?);
    let is_above = x.try_greater_equal(upper)?.try_logical_and(x.try_not_equal(last)?)?;
    guess.try_reshape(x.shape())?.try_add(x.try_greater_equal(lower)?)?.try_add(is_above)
}

fn find_bins(x: &Array, edges: &Array) -> Result<Array> {
    let &[len @ (1..)] = edges.shape() else {
        fail!(Shape, "histogram: the edges must be a vector, not the shape {:?}", edges.shape());
    };
    let falls = edges.stretch(0, 0, len - 1).try_greater(edges.stretch(0, 1, len - 1))?;
    if falls.try_any(..)?.try_item()? {
        fail!(Value, "histogram: the edges must not decrease");
    }
    let is_last_edge = x.try_equal(edges.stretch(0, len - 1, 1).try_squeeze(0)?)?;
    edges.try_searchsorted(x, Side::Right)?.try_sub(is_last_edge)
}
