//! What `fusile.fields` wraps. Axes, sides, locations and topologies arrive as positions in their
//! lists, and the Python side has checked them.

pub mod callback;
mod field;
mod files;
mod grid;
mod operand;
mod options;
mod physics;
mod ranks;
mod solvers;

pub use field::Field;

use fusile_fields::{Axis, Center, Face, Location, Reduced};
use pyo3::prelude::*;

const LOCATIONS: [Location; 3] = [Center, Face, Reduced];

fn location(positions: [usize; 3]) -> [Location; 3] {
    positions.map(|position| LOCATIONS[position])
}

fn axis(position: usize) -> Axis {
    Axis::ALL[position]
}

fn position<T: PartialEq>(list: &[T], item: T) -> usize {
    list.iter().position(|known| *known == item).expect("the list has them all")
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(callback::_take_callbacks, module)?)?;
    module.add_class::<grid::Grid>()?;
    module.add_class::<ranks::Ranks>()?;
    module.add_class::<field::Field>()?;
    module.add_class::<operand::Part>()?;
    module.add_class::<operand::Values>()?;
    module.add_class::<solvers::Poisson>()?;
    module.add_class::<solvers::FreeSurface>()?;
    module.add_class::<physics::Scheme>()?;
    module.add_class::<operand::Formula>()?;
    module.add_class::<operand::Labelled>()?;
    module.add_class::<files::Reader>()?;
    module.add_class::<files::Writer>()
}
