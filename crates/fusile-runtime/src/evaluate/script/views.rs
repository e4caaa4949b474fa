//! A graph's views of arrays in memory.

use crate::interpret::Strided;
use fusile_ir::graph::{Map, Symbols};
use fusile_ir::{Shape, Strides};

/// Whether strides can express `maps` over an array that lies in any way.
pub fn is_affine(maps: &[Map]) -> bool {
    matches!(maps, [map] if map.coordinates.iter().all(|coordinate| coordinate.span == 1))
}

pub fn shape_of(map: &Map, symbols: &Symbols) -> Shape {
    map.shape.iter().map(|&extent| symbols.value(extent) as usize).collect()
}

/// What `map` shows of `array`, which has `shape`, unless it merges axes that do not step evenly.
pub fn through(array: &Strided, shape: &[usize], map: &Map, symbols: &Symbols) -> Option<Strided> {
    let (mut view, mut first) =
        (Strided { strides: Strides::from_elem(0, map.shape.len()), ..*array }, 0);
    for coordinate in &map.coordinates {
        let mut moving = (first..first + coordinate.span).rev().filter(|&axis| shape[axis] > 1);
        first += coordinate.span;
        let Some(fastest) = moving.next() else { continue };
        let unit = array.stride(fastest);
        moving.try_fold(unit * shape[fastest] as isize, |expected, axis| {
            (array.stride(axis) == expected).then(|| expected * shape[axis] as isize)
        })?;
        view.start = view.start.wrapping_offset(unit * symbols.value(coordinate.offset) as isize);
        for &(axis, step) in &coordinate.steps {
            view.strides[axis] += unit * symbols.value(step) as isize;
        }
    }
    Some(view)
}

/// The same, through each of `maps` in turn.
pub fn through_all(
    array: Strided,
    shape: &[usize],
    maps: &[Map],
    symbols: &Symbols,
) -> Option<Strided> {
    let next = |(array, shape): (Strided, Shape), map| {
        Some((through(&array, &shape, map, symbols)?, shape_of(map, symbols)))
    };
    Some(maps.iter().try_fold((array, shape.into()), next)?.0)
}
