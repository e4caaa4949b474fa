//! A call's arrays and numbers, as views of slots. Each slot is one parameter of the program.
//!
//! NumPy's arrays that overlap become views of one slot, so the way in which they do is part of the signature.

use crate::array::{Access, Array, Shared, Slot};
use crate::error::{Result, TraceError};
use crate::import::borrowed::{is_any, overlapping, recall};
use crate::import::{can_be_together, together};
use crate::number::scalar;
use crate::region::Region;
use fusile::internal::{AxisOrder, Lazy, Lens, Scalar};
use fusile::{DType, Device};
use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::types::PyFloat;
use smallvec::SmallVec;

/// What the caller has.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Fusile,
    NumPy,
    Python,
}

/// All that a trace may depend on of one input.
pub struct Form {
    /// The number of its slot.
    pub slot: usize,
    lens: Lens,
    order: AxisOrder,
    access: Access,
    origin: Origin,
}

pub struct Signature {
    pub forms: Vec<Form>,
    /// That of each slot.
    pub devices: Vec<Option<Device>>,
}

/// An input that is Fusile's, or one that stands for another library's.
pub enum Input<'a> {
    Own(&'a Array),
    Made(Box<Array>, Origin),
}

impl Input<'_> {
    #[inline]
    pub fn array(&self) -> &Array {
        match self {
            Input::Own(array) => array,
            Input::Made(array, _) => array,
        }
    }

    #[inline]
    pub fn origin(&self) -> Origin {
        if let Input::Made(_, origin) = self { *origin } else { Origin::Fusile }
    }
}

pub struct Inputs<'a>(pub SmallVec<[Input<'a>; 8]>);

impl<'a> Inputs<'a> {
    /// There are none if Fusile cannot hold one of the `objects`.
    #[inline]
    pub fn of<'py: 'a>(
        objects: impl Iterator<Item = &'a Bound<'py, PyAny>>,
    ) -> Result<Option<Inputs<'a>>> {
        let (mut inputs, mut foreign) = (SmallVec::<[Option<Input>; 8]>::new(), Vec::new());
        let number = |value, origin| Some(Input::Made(Array::scalar(value).into(), origin));
        for object in objects {
            inputs.push(if let Ok(array) = object.cast::<Array>() {
                Some(Input::Own(array.get().formed()?))
            } else if let Ok(array) = object.cast::<PyUntypedArray>() {
                let Some(region) = Region::of(array).filter(Region::can_be_shared) else {
                    return Ok(None);
                };
                foreign.push((inputs.len(), region, object));
                None
            } else if let Ok(float) = object.cast_exact::<PyFloat>() {
                number(Scalar::from_f64(DType::Float64, float.value()), Origin::Python)
            } else {
                number(scalar::from_numpy(object).expect("a guard has let it in"), Origin::NumPy)
            });
        }
        if !foreign.is_empty() {
            share(&foreign, |at, array| {
                inputs[at] = Some(Input::Made(array.into(), Origin::NumPy))
            })?;
        }
        Ok(Some(Inputs(inputs.into_iter().flatten().collect())))
    }

    /// The distinct slots, in the order that they are met, and the number of each input's.
    #[inline]
    pub fn slots(&self) -> (SmallVec<[&Shared<Slot>; 8]>, SmallVec<[usize; 8]>) {
        let mut slots = SmallVec::<[&Shared<Slot>; 8]>::new();
        let mut numbers = SmallVec::new();
        for slot in self.0.iter().map(|input| &input.array().slot) {
            numbers.push(slots.iter().position(|&known| known == slot).unwrap_or_else(|| {
                slots.push(slot);
                slots.len() - 1
            }));
        }
        (slots, numbers)
    }
}

/// Makes a view of each of NumPy's arrays, given with its number among the inputs.
fn share(
    arrays: &[(usize, Region, &Bound<PyAny>)],
    mut found: impl FnMut(usize, Array),
) -> Result<()> {
    for (at, region, _) in arrays.iter().filter(|array| array.1.len() == 0) {
        // SAFETY: it has no elements to read.
        found(*at, unsafe { region.copy() }?);
    }
    for (group, span) in overlapping(&arrays.iter().map(|array| array.1.span()).collect::<Vec<_>>())
    {
        if is_any() {
            recall(span, None);
        }
        let regions: Vec<&Region> = group.iter().map(|&at| &arrays[at].1).collect();
        for members in group.chunks(if can_be_together(&regions) { group.len() } else { 1 }) {
            let members = || members.iter().map(|&at| &arrays[at]);
            let (regions, keepers): (Vec<_>, _) =
                members().map(|(_, region, x)| (region, (*x).clone().unbind())).unzip();
            // SAFETY: the arrays keep their regions, and a group's spans overlap.
            members()
                .zip(unsafe { together(&regions, keepers, None) }?)
                .for_each(|(member, view)| found(member.0, view));
        }
    }
    Ok(())
}

impl Signature {
    /// That of `inputs`, whose slots have these `numbers` and `values`.
    pub fn of(inputs: &Inputs, numbers: &[usize], values: &[Lazy]) -> Result<Signature> {
        let form = |(input, &slot): (&Input, _)| {
            let array = input.array();
            Form {
                slot,
                lens: array.lens.clone(),
                order: array.slot.order.clone(),
                access: array.access,
                origin: input.origin(),
            }
        };
        let devices =
            values.iter().map(|value| Ok(value.device()?)).collect::<fusile::Result<_>>()?;
        Ok(Signature { forms: inputs.0.iter().zip(numbers).map(form).collect(), devices })
    }

    /// The number of the first of `inputs` that does not have its form.
    #[inline]
    pub fn first_misfit(
        &self,
        inputs: &Inputs,
        numbers: &[usize],
        values: &[Lazy],
    ) -> Option<usize> {
        let fits = |(form, (input, &slot)): (&Form, (&Input, _))| {
            let array = input.array();
            (form.slot, form.access, form.origin) == (slot, array.access, input.origin())
                && form.lens == *array.lens
                && form.order == array.slot.order
                && values[slot].device() == Ok(self.devices[slot])
        };
        self.forms.iter().zip(inputs.0.iter().zip(numbers)).position(|pair| !fits(pair))
    }
}

/// Refuses a slot that `is_written` and lies in the memory of another, where the program would not see the write.
pub fn require_apart(slots: &[&Shared<Slot>], is_written: impl Fn(usize) -> bool) -> Result<()> {
    let spans: SmallVec<[_; 8]> =
        slots.iter().map(|slot| slot.enter().shared_span().unwrap_or(0..0)).collect();
    let meets = |one: usize, other: usize| {
        one != other && spans[one].start < spans[other].end && spans[other].start < spans[one].end
    };
    if (0..slots.len())
        .any(|one| is_written(one) && (0..slots.len()).any(|other| meets(one, other)))
    {
        let cure = "jit: an array that is written shares memory with one of another dtype, or of another library. Pass a copy of one.";
        return Err(TraceError::new_err(cure).into());
    }
    Ok(())
}
