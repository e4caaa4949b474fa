//! Which process may call the driver, and what is waited for at its end.

use super::Device;
use crate::gpu::process::{Claim, Settle};
use crate::lock;

pub static CLAIM: Claim = Claim::new("Vulkan");

/// Whether the driver may be called.
pub fn owns_devices() -> bool {
    CLAIM.holds()
}

impl Settle for Device {
    fn settle(&self) {
        let _ = self.wait(lock(&self.state).queue.submitted());
    }
}
