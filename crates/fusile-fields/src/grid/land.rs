//! Land: which cells hold water, and how much.

use super::columns::Columns;
use super::{Description, Grid};
use crate::location::with;
use crate::region::{self, Region, WHOLE};
use crate::room::{list_for, listed};
use crate::{Axis, Center, Location, Operand, Reduced};
use fusile::{Array, DType, Device, Result};
use std::sync::Arc;

/// Land is sampled in slabs of about so many points, since one rank may have no room for all.
const SLAB_POINTS: usize = 1 << 20;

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
        let heights = listed(
            (0..self[Axis::Z].cells() as isize).map(|level| self[Axis::Z].share(Center, level)),
        )?;
        self.flooded(bottom.into(), [Center, Center, Reduced], |floor, level| {
            Ok(cells.water(heights[level], floor))
        })
    }

    /// The same cells, with land where `is_land` is true at their centres as well.
    pub fn with_land(&self, is_land: impl Into<Operand>) -> Result<Grid> {
        self.flooded(is_land.into(), [Center; 3], |is_land, _| Ok(f64::from(is_land == 0.0)))
    }

    /// The same cells, each with no more [water](Self::water) than this.
    pub fn with_water(&self, water: &Array) -> Result<Grid> {
        self.flooded(water.into(), [Center; 3], |fraction, _| match fraction {
            0.0..=1.0 => Ok(fraction),
            _ => fail!(Value, "grid: a cell's water is a fraction from 0 to 1, not {fraction}"),
        })
    }

    /// The fraction of each cell's height that is water, if the grid has any land.
    pub fn water(&self) -> Result<Option<Array>> {
        self.has_land().then(|| self.water_over(&self.interior([Center; 3]))).transpose()
    }

    /// Whether any cell is not all water.
    pub fn has_land(&self) -> bool {
        self.land().is_some()
    }

    /// That fraction in these `cells`, of a grid with land.
    pub(crate) fn water_over(&self, cells: &Region) -> Result<Array> {
        self.array(&region::shape(cells), &self.painted(cells, 0.0, |_, fraction| fraction)?)
    }

    pub(crate) fn has_partial_cells(&self) -> bool {
        self.land().is_some_and(|land| land.has_partial_cells)
    }

    /// For each of these `cells`, of whole columns, `dry` or what `wet` makes of its column and run, and its fraction.
    pub(super) fn painted<T: Copy>(
        &self,
        cells: &Region,
        dry: T,
        wet: impl Fn((usize, usize), f64) -> T,
    ) -> Result<Vec<T>> {
        let (land, [_, rows, levels]) = (self.land().expect("it has land"), self.size());
        let mut entries =
            list_for(region::shape(cells).into_iter().fold(1, usize::saturating_mul))?;
        for (x, y) in
            cells[Axis::X].clone().flat_map(|x| cells[Axis::Y].clone().map(move |y| (x, y)))
        {
            let (column, start) = (x as usize * rows + y as usize, entries.len());
            entries.resize(start + levels, dry);
            for (number, (run, fraction)) in land.runs(column).enumerate() {
                entries[start..][run].fill(wet((column, number), fraction));
            }
        }
        Ok(entries)
    }

    /// Whether there is land above any water.
    pub(crate) fn has_ceilings(&self) -> bool {
        self.land().is_some_and(Columns::has_ceilings)
    }

    pub(super) fn land(&self) -> Option<&Columns> {
        self.0.description.land.as_deref()
    }

    /// How many cells it has along each axis.
    pub(crate) fn size(&self) -> [usize; 3] {
        Axis::ALL.map(|axis| self[axis].cells())
    }

    /// The indices of all the points at `location`.
    pub(crate) fn interior(&self, location: [Location; 3]) -> Region {
        Axis::ALL.map(|axis| 0..self[axis].points(location[axis]) as isize)
    }

    /// The point that `index` stands for, unless it is beyond a wall.
    pub(super) fn inside(&self, axis: Axis, location: Location, index: isize) -> Option<usize> {
        let points = self[axis].points(location) as isize;
        match self[axis].topology() {
            _ if (0..points).contains(&index) => Some(index as usize),
            crate::Topology::Periodic => Some(index.rem_euclid(points) as usize),
            _ => None,
        }
    }

    /// The grid of `description`, whose land is rounded to its dtype.
    pub(super) fn recast(&self, description: Description) -> Result<Grid> {
        let grid = Grid::of(description);
        if grid.has_partial_cells() && grid.dtype() != self.dtype() {
            grid.with_land(0)
        } else {
            Ok(grid)
        }
    }

    /// It, with no more water in a cell than `water` makes of `operand` at `location` there, and of its level.
    fn flooded(
        &self,
        operand: Operand,
        location: [Location; 3],
        water: impl Fn(f64, usize) -> Result<f64>,
    ) -> Result<Grid> {
        let open = Grid::of(Description { land: None, split: None, ..self.0.description.clone() });
        let field = operand.place(&open, location, &WHOLE)?.brought_to(&open)?;
        field.check_grid("grid", &open)?;
        let (field, all, [width, rows, levels]) =
            (field.at(location)?, open.interior(location), self.size());
        let (mut columns, samples) =
            (Columns::new(width.saturating_mul(rows), levels)?, all[Axis::Z].len());
        let mut fractions = list_for(levels)?;
        let thickness = (SLAB_POINTS / rows / samples).max(1);
        for start in (0..width).step_by(thickness) {
            let slab =
                with(all.clone(), Axis::X, start as isize..width.min(start + thickness) as isize);
            let values =
                field.lower(&slab)?.full()?.try_to_device(Device::Cpu)?.astype(DType::Float64);
            for values in values.try_to_vec::<f64>()?.chunks(samples) {
                for level in 0..levels {
                    let most =
                        self.land().map_or(1.0, |land| land.fraction(columns.count(), level));
                    let fraction = water(values[level.min(samples - 1)], level)?.min(most);
                    // A grid must equal the one that its own `water` gives.
                    fractions.push(if self.dtype() == DType::Float32 {
                        f64::from(fraction as f32)
                    } else {
                        fraction
                    });
                }
                columns.push(fractions.drain(..));
            }
        }
        if columns.all_runs().next().is_none() {
            fail!(
                Value,
                "grid: every cell is land. A bottom is a height, which under the sea is negative."
            );
        }
        let has_land = columns.has_partial_cells || columns.dry_cells() > 0;
        Ok(Grid::of(Description {
            land: has_land.then(|| Arc::new(columns)),
            ..self.0.description.clone()
        }))
    }
}
