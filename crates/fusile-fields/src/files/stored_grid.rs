//! The grid that Fusile's own files describe in their attributes.

use super::dataset::Dataset;
use super::{FORMAT, WATER, dimension_name, named};
use crate::labelled::{Placement, tolerance};
use crate::region::WHOLE;
use crate::{Axis, Center, Dimension, Face, Grid, Topology};
use fusile::{DType, Result};
use netcdf_reader::NcAttrValue;

/// Whether Fusile wrote `dataset`. One from a later version is an error.
pub fn is_described(dataset: &Dataset) -> Result<bool> {
    match dataset.attribute(FORMAT.0).and_then(NcAttrValue::as_f64) {
        Some(version) if version > FORMAT.1.into() => {
            fail!(Format, "has format {version}, which needs a later version of Fusile")
        }
        version => Ok(version.is_some()),
    }
}

pub fn read(dataset: &Dataset) -> Result<Grid> {
    let [x, y, z] = Axis::ALL.map(|axis| dimension(dataset, axis));
    let dtype = attribute(dataset, "grid_dtype", |value| DType::from_name(&value.as_string()?))?;
    let grid = match dataset.attribute("grid_radius").and_then(NcAttrValue::as_f64) {
        Some(radius) => Grid::latitude_longitude([x?, y?, z?], radius)?,
        None => Grid::rectilinear([x?, y?, z?])?,
    };
    let grid = grid.with_dtype(dtype)?;
    if dataset.attribute(WATER).is_none() {
        return Ok(grid);
    }
    let Some(water) = dataset.water() else {
        fail!(
            Format,
            "no longer has the variable '{WATER}', which says where land is. Pass a grid."
        );
    };
    let placement = Placement::at(&dataset.labels(water, false)?, &grid, [Center; 3], &WHOLE)?;
    grid.with_water(&dataset.gather(water, &placement, &grid)?)
}

fn dimension(dataset: &Dataset, axis: Axis) -> Result<Dimension> {
    let topologies = [Topology::Periodic, Topology::Bounded, Topology::Flat];
    let topology =
        attribute(dataset, &format!("{axis}_topology"), |x| named(&topologies, &x.as_string()?))?;
    if topology == Topology::Flat {
        return Ok(Dimension::flat());
    }
    let [start, end] =
        attribute(dataset, &format!("{axis}_interval"), |x| x.as_f64_vec()?.try_into().ok())?;
    let spacing = attribute(dataset, &format!("{axis}_spacing"), NcAttrValue::as_string)?;

    let name = dimension_name(axis, Face);
    let faces = dataset.variable(&name).map(|variable| dataset.all_values(variable));
    let mut faces = faces.transpose()?.unwrap_or_default();
    faces.sort_by(f64::total_cmp);
    faces.extend((topology == Topology::Periodic).then_some(end));
    let cells = faces.len().saturating_sub(1);
    let dimension = match &*spacing {
        "regular" => Dimension::regular(topology, cells, start..end),
        // The attribute has the ends exactly, even if the coordinates were rounded.
        _ => {
            let inner = faces.iter().copied().take(cells).skip(1);
            Dimension::stretched(topology, [start].into_iter().chain(inner).chain([end]))
        }
    };
    let is_there = |(index, face): (isize, &f64)| {
        let slack = tolerance(&faces, dimension.spacing(Face, index));
        (face - dimension.coordinate(Face, index)).abs() <= slack
    };
    if cells == 0 || !(0..).zip(&faces).all(is_there) {
        fail!(Format, "'{name}' no longer has all the faces from {start} to {end}. Pass a grid.");
    }
    Ok(dimension)
}

fn attribute<T>(
    dataset: &Dataset,
    name: &str,
    read: impl FnOnce(&NcAttrValue) -> Option<T>,
) -> Result<T> {
    let Some(value) = dataset.attribute(name).and_then(read) else {
        fail!(Format, "lacks a valid attribute '{name}', which Fusile writes to describe the grid");
    };
    Ok(value)
}
