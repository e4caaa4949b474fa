//! Land: which cells hold water, and how much.

use super::{Description, Grid};
use crate::region::{Region, WHOLE};
use crate::room::listed;
use crate::{Axis, Center, Location, Operand, Reduced};
use fusile::{Array, DType, Result};
use std::collections::VecDeque;
use std::sync::Arc;

/// How cells are fitted to a sea floor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cells {
    /// A cell is all water if its centre is above the floor, and otherwise all land.
    Full,
    /// The deepest cell is cut at the floor. A very thin one would limit the time step, so one with
    /// less than this fraction of its height is rounded to that, or to nothing.
    Partial(f64),
}

impl Cells {
    /// The wet fraction of a cell between two heights. A floor that is NaN is land.
    fn water(self, [low, high]: [f64; 2], floor: f64) -> f64 {
        let above = (high - floor) / (high - low);
        match self {
            Cells::Full => f64::from(low.midpoint(high) > floor),
            Cells::Partial(thinnest) if above >= thinnest / 2.0 => above.clamp(thinnest, 1.0),
            Cells::Partial(_) => 0.0,
        }
    }
}

/// The wet fraction of each cell's height, in row-major order.
pub(super) struct Land {
    pub water: Vec<f64>,
    pub has_partial_cells: bool,
    array: Array,
}

// Fractions are never NaN, and this lets grids that share their land compare it by address.
impl Eq for Land {}

impl PartialEq for Land {
    fn eq(&self, other: &Land) -> bool {
        self.water == other.water
    }
}

impl Grid {
    /// The same cells, with land below a `bottom` as well. That is the height of the sea floor: a
    /// number, an array over `x` and `y`, or a formula of them.
    ///
    /// ```
    /// use fusile::array;
    /// use fusile_fields::{Cells, Center, Dimension, Field, Grid};
    ///
    /// let slice = Grid::rectilinear([Dimension::bounded(3, 0.0..3.0), Dimension::flat(), Dimension::bounded(2, -2.0..0.0)])?;
    /// let beach = slice.with_bottom(array![-2.0, -0.25, 1.0], Cells::Partial(0.2))?;
    /// let volume = Field::new(&beach, [Center; 3], 1.0)?.integral(..)?;
    /// assert_eq!(volume.values()?.item::<f64>(), 2.25);
    /// # Ok::<(), fusile::Error>(())
    /// ```
    pub fn with_bottom(&self, bottom: impl Into<Operand>, cells: Cells) -> Result<Grid> {
        if matches!(cells, Cells::Partial(thinnest) if !(thinnest > 0.0 && thinnest <= 1.0)) {
            fail!(Value, "grid: the thinnest cell must be a fraction above 0, unlike {cells:?}");
        }
        let floors = self.sample(bottom.into(), [Center, Center, Reduced])?;
        let levels = self[Axis::Z].cells();
        let water = |at: usize| {
            cells.water(self[Axis::Z].share(Center, (at % levels) as isize), floors[at / levels])
        };
        self.flooded(listed((0..floors.len().saturating_mul(levels)).map(water))?)
    }

    /// The same cells, with land where `is_land` is true at their centres as well.
    pub fn with_land(&self, is_land: impl Into<Operand>) -> Result<Grid> {
        let is_land = self.sample(is_land.into(), [Center; 3])?;
        self.flooded(listed(is_land.iter().map(|&x| f64::from(x == 0.0)))?)
    }

    /// The same cells, each with no more [water](Self::water) than this.
    pub fn with_water(&self, water: &Array) -> Result<Grid> {
        let water = self.sample(water.into(), [Center; 3])?;
        if let Some(stray) = water.iter().find(|x| !(0.0..=1.0).contains(*x)) {
            fail!(Value, "grid: a cell's water is a fraction from 0 to 1, not {stray}");
        }
        self.flooded(water)
    }

    /// The fraction of each cell's height that is water, if the grid has any land.
    pub fn water(&self) -> Option<&Array> {
        Some(&self.land()?.array)
    }

    pub(crate) fn has_partial_cells(&self) -> bool {
        self.land().is_some_and(|land| land.has_partial_cells)
    }

    /// The number of each cell's body of water, and how many there are. Land has the number after the last.
    pub(crate) fn basins(&self) -> Result<(Vec<u32>, u32)> {
        const UNSEEN: u32 = u32::MAX;
        let (water, size) = (&self.land().expect("it has land").water, self.size());
        let strides = [size[1] * size[2], size[2], 1];
        let (mut basins, mut count) = (listed(water.iter().map(|_| UNSEEN))?, 0);
        for source in 0..water.len() {
            if water[source] == 0.0 || basins[source] != UNSEEN {
                continue;
            }
            basins[source] = count;
            let mut frontier = VecDeque::from([source]);
            while let Some(cell) = frontier.pop_front() {
                for (axis, step) in Axis::ALL.into_iter().flat_map(|axis| [(axis, -1), (axis, 1)]) {
                    let index = cell / strides[axis] % size[axis];
                    let Some(next) = self.inside(axis, Center, index as isize + step) else {
                        continue;
                    };
                    let next = cell - index * strides[axis] + next * strides[axis];
                    if water[next] > 0.0 && basins[next] == UNSEEN {
                        basins[next] = count;
                        frontier.push_back(next);
                    }
                }
            }
            count += 1;
        }
        basins.iter_mut().for_each(|basin| *basin = count.min(*basin));
        Ok((basins, count))
    }

    /// Whether there is land above any water.
    pub(crate) fn has_ceilings(&self) -> bool {
        let columns =
            self.land().into_iter().flat_map(|land| land.water.chunks(self[Axis::Z].cells()));
        columns.flat_map(|column| column.windows(2)).any(|pair| pair[0] > 0.0 && pair[1] == 0.0)
    }

    pub(super) fn land(&self) -> Option<&Land> {
        self.0.0.land.as_deref()
    }

    /// How many cells it has along each axis.
    pub(crate) fn size(&self) -> [usize; 3] {
        Axis::ALL.map(|axis| self[axis].cells())
    }

    /// The indices of all the points at `location`.
    pub(crate) fn interior(&self, location: [Location; 3]) -> Region {
        Axis::ALL.map(|axis| 0..self[axis].points(location[axis]) as isize)
    }

    /// The grid of `description`, with this one's land in its own dtype and on its own device.
    pub(super) fn recast(&self, description: Description) -> Result<Grid> {
        let open = Grid::of(Description { land: None, ..description });
        match self.land() {
            Some(land) => open.flooded(listed(land.water.iter().copied())?),
            None => Ok(open),
        }
    }

    /// The values of `operand` at every point of `location`, whatever land there is already.
    fn sample(&self, operand: Operand, location: [Location; 3]) -> Result<Vec<f64>> {
        let open = Grid::of(Description { land: None, ..self.0.0.clone() });
        let field = operand.place(&open, location, &WHOLE)?;
        field.check_grid("grid", &open)?;
        let values = field.at(location)?.lower(&open.interior(location))?.full()?;
        values.try_to_device(fusile::Device::Cpu)?.astype(DType::Float64).try_to_vec()
    }

    fn flooded(&self, mut water: Vec<f64>) -> Result<Grid> {
        for (at, fraction) in water.iter_mut().enumerate() {
            *fraction = fraction.min(self.land().map_or(1.0, |land| land.water[at]));
            // A grid must equal the one that its own `water` gives.
            if self.dtype() == DType::Float32 {
                *fraction = f64::from(*fraction as f32);
            }
        }
        if water.iter().all(|&x| x == 0.0) {
            fail!(
                Value,
                "grid: every cell is land. A bottom is a height, which under the sea is negative."
            );
        }
        if water.iter().all(|&x| x == 1.0) {
            return Ok(self.clone());
        }
        let has_partial_cells = water.iter().any(|&x| 0.0 < x && x < 1.0);
        let land = Land { array: self.array(&self.size(), &water)?, has_partial_cells, water };
        Ok(Grid::of(Description { land: Some(Arc::new(land)), ..self.0.0.clone() }))
    }
}
