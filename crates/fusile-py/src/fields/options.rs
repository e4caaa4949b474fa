//! The options of stored fields.

use super::axis;
use super::operand::Operand;
use crate::error::Result;
use fusile_fields::{Axis, Condition, Shore, Side};
use pyo3::prelude::*;

/// A name; each boundary's number, kind of condition and data; and each window's axis, start and stop.
/// The six walls come first, and then the shores.
#[derive(FromPyObject)]
pub struct Options(Option<String>, Vec<(usize, String, Vec<Operand>)>, Vec<(usize, isize, isize)>);

pub const SHORES: [Shore; 2] = [Shore::Floor, Shore::Coast];

impl Options {
    pub fn build(self) -> Result<fusile_fields::Options> {
        let Options(name, boundaries, windows) = self;
        let mut options = name.as_deref().map(fusile_fields::Options::named).unwrap_or_default();
        for (number, kind, data) in boundaries {
            let condition = match (&*kind, &data[..]) {
                ("Value", [value]) => Condition::value(value.0.clone()),
                ("Gradient", [gradient]) => Condition::gradient(gradient.0.clone()),
                ("Flux", [flux]) => Condition::flux(flux.0.clone()),
                ("NormalFlow", [flow]) => Condition::normal_flow(flow.0.clone()),
                ("Outflow", []) => Condition::outflow(),
                ("Mixed", [a, b]) => Condition::mixed(a.0.clone(), b.0.clone()),
                _ => raise!(PyTypeError, "{kind} is not a boundary condition"),
            };
            options = match Axis::ALL.get(number / 2) {
                Some(&along) => options.wall(along, [Side::Low, Side::High][number % 2], condition),
                None => options.shore(SHORES[number % 2], condition),
            };
        }
        let crop = |options: fusile_fields::Options, (along, start, stop)| {
            options.window(axis(along), start..stop)
        };
        Ok(windows.into_iter().fold(options, crop))
    }
}
