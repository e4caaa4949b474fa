//! Grids.

use super::callback::detached;
use super::operand::Operand;
use super::ranks::Ranks;
use super::{LOCATIONS, axis, position};
use crate::array::{Array, Value};
use crate::dtype::{self, Spec};
use crate::error::Result;
use fusile::internal::require_room;
use fusile_fields::{Axis, Cells, Dimension, Face, Partition, Topology};
use pyo3::prelude::*;

const TOPOLOGIES: [Topology; 3] = [Topology::Periodic, Topology::Bounded, Topology::Flat];

/// A number in a vector, and again as an object in a list.
const BYTES_A_FLOAT: usize = 48;

#[pyclass(frozen, eq, name = "_Grid", module = "fusile._core")]
#[derive(PartialEq)]
pub struct Grid(pub fusile_fields::Grid);

#[pymethods]
impl Grid {
    /// Each axis is its topology, its cells, and either its ends or all its faces.
    #[new]
    fn new(
        axes: [(usize, usize, Vec<f64>); 3],
        radius: Option<f64>,
        dtype: Spec,
        device: Option<&str>,
    ) -> Result<Grid> {
        let dimensions =
            axes.map(|(topology, cells, faces)| match (TOPOLOGIES[topology], &faces[..]) {
                (Topology::Flat, _) => Dimension::flat(),
                (topology, &[start, end]) => Dimension::regular(topology, cells, start..end),
                (topology, _) => Dimension::stretched(topology, faces),
            });
        let grid = match radius {
            Some(radius) => fusile_fields::Grid::latitude_longitude(dimensions, radius)?,
            None => fusile_fields::Grid::rectilinear(dimensions)?,
        };
        let device = crate::arguments::device(device)?.unwrap_or(grid.device());
        Ok(Grid(grid.with_dtype(dtype.0)?.with_device(device)?))
    }

    /// Cells are full unless a `thinnest` one is given.
    fn with_bottom(&self, bottom: Operand, thinnest: Option<f64>) -> Result<Grid> {
        let cells = thinnest.map_or(Cells::Full, Cells::Partial);
        detached(|| self.0.with_bottom(bottom.0, cells)).map(Grid)
    }

    fn with_land(&self, is_land: Operand) -> Result<Grid> {
        detached(|| self.0.with_land(is_land.0)).map(Grid)
    }

    fn with_water(&self, water: &Bound<PyAny>) -> Result<Grid> {
        let water = crate::import::convert(water, None)?.isolated()?;
        detached(|| self.0.with_water(&water)).map(Grid)
    }

    fn water<'py>(&self, py: Python<'py>) -> Result<Option<Value<'py>>> {
        self.0.water()?.map(|x| Array::row_major(x).read_only().wrap(py)).transpose()
    }

    fn has_land(&self) -> bool {
        self.0.has_land()
    }

    /// By default there is neither a number of ranks along each axis, nor the `cells` of each rank.
    fn split(
        &self,
        ranks: &Ranks,
        counts: Option<[usize; 2]>,
        cells: Option<[Vec<usize>; 2]>,
    ) -> Result<Grid> {
        let partition = cells.map(Partition::Cells).or(counts.map(Partition::Ranks));
        detached(|| self.0.split(&ranks.0, partition.unwrap_or(Partition::Best))).map(Grid)
    }

    fn partition(&self) -> [Vec<usize>; 2] {
        self.0.partition()
    }

    fn is_split(&self) -> bool {
        self.0.communicator().is_some()
    }

    fn size(&self) -> [usize; 3] {
        Axis::ALL.map(|axis| self.0[axis].cells())
    }

    fn topology(&self) -> [usize; 3] {
        Axis::ALL.map(|axis| position(&TOPOLOGIES, self.0[axis].topology()))
    }

    fn radius(&self) -> Option<f64> {
        self.0.radius()
    }

    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, numpy::PyArrayDescr>> {
        dtype::descr(py, self.0.dtype()).cloned()
    }

    fn device(&self) -> String {
        self.0.device().to_string()
    }

    /// The arguments of `new` for each axis.
    fn axes(&self) -> [(usize, usize, Vec<f64>); 3] {
        Axis::ALL.map(|axis| {
            let (dimension, cells) = (&self.0[axis], self.0[axis].cells());
            let face = |index| dimension.coordinate(Face, index);
            let mut faces = vec![dimension.interval().start];
            faces.extend((1..cells as isize).take_while(|_| !dimension.is_regular()).map(face));
            faces.push(dimension.interval().end);
            (position(&TOPOLOGIES, dimension.topology()), cells, faces)
        })
    }

    /// The coordinate and the spacing of each point along an axis.
    fn points(&self, along: usize, location: usize) -> Result<(Vec<f64>, Vec<f64>)> {
        let (cells, location) = (&self.0[axis(along)], LOCATIONS[location]);
        require_room(cells.points(location), 2 * BYTES_A_FLOAT)?;
        let point = |index| (cells.coordinate(location, index), cells.spacing(location, index));
        Ok((0..cells.points(location) as isize).map(point).unzip())
    }

    fn coordinates(
        &self,
        along: usize,
        location: usize,
        start: isize,
        stop: isize,
    ) -> Result<Vec<f64>> {
        require_room((start..stop).len(), BYTES_A_FLOAT)?;
        let coordinate = |index| self.0[axis(along)].coordinate(LOCATIONS[location], index);
        Ok((start..stop).map(coordinate).collect())
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}
