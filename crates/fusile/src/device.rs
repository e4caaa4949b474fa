//! Which device an array is on.

use crate::{Array, Device, Result};
use fusile_runtime::Lazy;

impl Array {
    /// The device that computes and holds it. New arrays go to the one that `FUSILE_DEVICE` names.
    pub fn device(&self) -> Device {
        self.base.device().ok().flatten().or_else(|| default_device().ok()).unwrap_or_default()
    }

    fallible! {
        /// The same elements on `device`. The operands of an operation must all be on one.
        ///
        /// ```
        /// use fusile::{Device, Target, array};
        ///
        /// let here = array![1f32, 2.0, 3.0].to_device(Device::Cpu);
        /// let there = here.to_device(Device::Sim(Target::Sm80));
        /// assert_eq!((&there * &there).sum(..).item::<f32>(), 14.0);
        /// assert!(here.try_add(&there).is_err());
        /// ```
        fn to_device / try_to_device(&self, device: Device) -> Array = place(self.clone(), device);
    }
}

/// The device that `FUSILE_DEVICE` names.
pub fn default_device() -> Result<Device> {
    Ok(fusile_runtime::default_device()?)
}

/// Overrides `FUSILE_DEVICE`, which is possible only before there are arrays.
pub fn set_default_device(device: Device) -> Result<()> {
    Ok(fusile_runtime::set_default_device(device)?)
}

/// `array` on `device`.
pub fn place(array: Array, device: Device) -> Result<Array> {
    if array.base.device()? == Some(device) {
        return Ok(array);
    }
    let mut value = array.value();
    // With no other holder, it is given its device in place.
    drop(array);
    value.move_to(device)?;
    Ok(Array::whole(value))
}

/// A new array for the user, on the default device. Those that operations make for their own use
/// have no device, and go wherever they are needed.
pub(crate) fn placed(array: Result<Array>) -> Result<Array> {
    place(array?, default_device()?)
}

/// The device that an operation on `values` runs on, if any of them has one. It is an error if they
/// are on two, or if one needs a dtype that its device lacks.
#[inline]
pub(crate) fn common<'a>(
    operation: &str,
    values: impl IntoIterator<Item = &'a Lazy>,
) -> Result<Option<Device>> {
    let values: smallvec::SmallVec<[&Lazy; 4]> = values.into_iter().collect();
    match Lazy::common_device(&values) {
        Ok(device) => Ok(device),
        Err(error) => fail!(Device, "{operation}: {error}"),
    }
}
