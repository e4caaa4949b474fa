//! Arrays whose dimensions have names and coordinates, as a file's and xarray's have.
//!
//! Putting one on a grid takes three steps, which files and operands share. [`label`] works out what
//! each dimension is, from the CF conventions. [`matching`] finds the grid's points among a
//! dimension's own, and [`placement`] fetches just those, in the grid's order. Where no grid is
//! given, [`infer`] makes one.

mod coordinate;
mod infer;
mod label;
mod matching;
mod placement;

pub use coordinate::Coordinate;
pub(crate) use coordinate::Role;
pub(crate) use infer::implied_grid;
pub(crate) use label::Label;
pub(crate) use matching::tolerance;
pub(crate) use placement::Placement;

use crate::region::Window;
use crate::{Grid, Location};
use fusile::{Array, Index, Result};

/// An array with a name for each dimension, and coordinates along them.
///
/// As an [`Operand`](crate::Operand) it is matched to the grid by those, so its dimensions may come
/// in any order and direction, and may reach beyond the grid. It is never interpolated: it must have
/// the points that are needed.
///
/// ```
/// use fusile::array;
/// use fusile_fields::{Center, Coordinate, Dimension, Field, Grid, Labelled};
///
/// let cells = [Dimension::periodic(2, 0.0..2.0), Dimension::flat(), Dimension::bounded(2, -20.0..0.0)];
/// let depth = Coordinate::new("level", [5.0, 15.0]).attribute("positive", "down");
/// let section = Labelled::new(array![[1.0, 2.0], [3.0, 4.0]], ["level", "x"])?.with(depth);
/// let c = Field::new(&Grid::rectilinear(cells)?, [Center; 3], section)?;
/// assert_eq!(c.values()?.to_vec::<f64>(), [3.0, 1.0, 4.0, 2.0]);
/// # Ok::<(), fusile::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Labelled {
    array: Array,
    dimensions: Vec<(String, usize)>,
    coordinates: Vec<Coordinate>,
}

impl Labelled {
    /// `array`, whose axes have these `names`.
    pub fn new(array: Array, names: impl IntoIterator<Item: Into<String>>) -> Result<Labelled> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        if names.len() != array.ndim() {
            fail!(Shape, "an array of shape {:?} cannot have the axes {names:?}", array.shape());
        }
        let dimensions = names.into_iter().zip(array.shape().iter().copied()).collect();
        Ok(Labelled { array, dimensions, coordinates: Vec::new() })
    }

    /// With one more coordinate. A dimension that has none must be just as long as the grid's axis.
    pub fn with(mut self, coordinate: Coordinate) -> Labelled {
        self.coordinates.push(coordinate);
        self
    }

    /// Its values at these points of `grid`, indexed `[x, y, z]`.
    pub(crate) fn at(&self, grid: &Grid, at: [Location; 3], window: &Window) -> Result<Array> {
        let labels = Label::all(&self.dimensions, &self.coordinates, grid.radius().is_some())?;
        Placement::at(&labels, grid, at, window)?.gather(|slab| {
            let slab: Vec<Index> = slab.iter().map(|range| range.clone().into()).collect();
            grid.adopt(&self.array.try_slice(slab)?)
        })
    }
}
