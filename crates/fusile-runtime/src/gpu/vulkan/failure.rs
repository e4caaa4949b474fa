//! A driver's error codes, as errors for people.

use super::{CLAIM, instance};
use crate::Error;
use crate::gpu::backend::lost;
use ash::vk;
use std::sync::OnceLock;

/// Whether a device still works.
pub struct Health {
    name: String,
    /// After this, the contents of its buffers cannot be trusted.
    fatal: OnceLock<Error>,
}

impl Health {
    pub fn new(name: String) -> Health {
        Health { name, fatal: OnceLock::new() }
    }

    /// Fails if the device is lost, or the validation layer has complained.
    pub fn status(&self) -> Result<(), Error> {
        CLAIM.stake()?;
        self.fatal.get().cloned().map_or_else(instance::complaints, Err)
    }

    pub fn unsuitable(&self, lack: &str) -> Error {
        Error::Device(format!("{} cannot be used: {lack}", self.name))
    }

    /// The outcome of a call that changes nothing when it fails.
    pub fn check<T>(&self, outcome: Result<T, vk::Result>) -> Result<T, Error> {
        outcome.map_err(|code| match code {
            vk::Result::ERROR_DEVICE_LOST => self.lose(code),
            _ if is_out_of_memory(code) => {
                Error::Device(format!("{}: the driver is out of memory ({code:?})", self.name))
            }
            _ => instance::complaints().err().unwrap_or_else(|| {
                Error::Device(format!("{}: the driver failed ({code:?})", self.name))
            }),
        })
    }

    /// The outcome of a call whose failure loses commands that were already accepted.
    pub fn insist<T>(&self, outcome: Result<T, vk::Result>) -> Result<T, Error> {
        outcome.map_err(|code| self.lose(code))
    }

    fn lose(&self, code: vk::Result) -> Error {
        self.fatal.get_or_init(|| lost(&self.name, format_args!("{code:?}"))).clone()
    }
}

pub fn is_out_of_memory(code: vk::Result) -> bool {
    [
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY,
        vk::Result::ERROR_OUT_OF_HOST_MEMORY,
        vk::Result::ERROR_TOO_MANY_OBJECTS,
    ]
    .contains(&code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_device_stays_lost_and_other_failures_pass() {
        let health = Health::new("vulkan:0 (card)".into());
        let fail = |code| health.check::<()>(Err(code)).unwrap_err().to_string();
        assert_eq!(
            fail(vk::Result::ERROR_OUT_OF_HOST_MEMORY),
            "vulkan:0 (card): the driver is out of memory (ERROR_OUT_OF_HOST_MEMORY)"
        );
        assert_eq!(health.status(), Ok(()));
        let lost = fail(vk::Result::ERROR_DEVICE_LOST);
        assert!(lost.starts_with("vulkan:0 (card) is lost (ERROR_DEVICE_LOST)"), "{lost}");
        assert_eq!(health.status().unwrap_err().to_string(), lost);
    }

    #[test]
    fn commands_that_could_not_be_submitted_lose_the_device() {
        let health = Health::new("vulkan:0 (card)".into());
        let error = health.insist::<()>(Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)).unwrap_err();
        assert_eq!(health.status(), Err(error));
    }
}
